tasks: {path: tasks.jsonl, kind: number, limit: 2}
models:
  small: {model: openai/simulated, base_url: "http://localhost:29417/v1", max_tokens: 200, price: {input: 1, output: 4}}
arms:
  role-play: {protocol: role-play, agents: [small, small], rounds: 1}
  pipeline: {protocol: pipeline, agents: [small, small, small, small], rounds: 1}
  orchestrator: {protocol: orchestrator, agents: [small, small, small], rounds: 2}
  evidence-board: {protocol: evidence-board, agents: [small, small], evidence: partitioned}
  board-alone: {protocol: evidence-board, agents: small, baselines: []}
baselines: [vote]
