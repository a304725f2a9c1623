tasks: {path: tasks.jsonl, kind: number, fields: [risk], limit: 3}
models:
  small: {model: openai/simulated, base_url: "http://localhost:29417/v1", max_tokens: 200, price: {input: 1, output: 4}}
arms:
  default: {protocol: routed, agents: [small, small, small], baselines: [vote]}
  other-team: {protocol: routed, agents: [small, small], team: {protocol: critique, rounds: 1}, confidence: 0.8}
  own-team: {protocol: routed, agents: [small, small], team: "relay:relay", sensitive: {field: risk, values: [high]}}
  guarded:
    protocol: routed
    agents: [small, small]
    rounds: 1
    patience: 1
    verifier: "checks:is_even"
    sensitive: {function: "checks:is_delicate"}
    person: {pattern: "is 3 plus"}
  careful:
    protocol: routed
    agents: [small, {model: small, tools: calculator}]
    rounds: 1
    sources: check
    tools: on-request
baselines: []
