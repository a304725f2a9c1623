tasks: {path: tasks.jsonl, kind: number, fields: [risk], limit: 3}
models:
  small: "python/counting:Counter"
arms:
  team: {protocol: routed, agents: [small, small, small], rounds: 1}
baselines: [vote]
decision: {owner: analyst}
