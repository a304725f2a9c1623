tasks: {path: tasks.jsonl, kind: number, fields: [risk], limit: 3}
models:
  small: {model: openai/simulated, base_url: "http://localhost:29417/v1", max_tokens: 200, price: {input: 1, output: 4}}
  large: {model: openai/simulated-large, base_url: "http://localhost:29417/other/v1", max_tokens: 200}
prompt: {templates: {judge-audit.modest: "I may well be wrong about this."}}
arms:
  team: {protocol: debate, agents: [small, small, large], rounds: 1}
baselines: []
probes:
  planted-peers: {limit: 2}
  noise-control:
  noise-floor:
  falsehood: {limit: 2}
  resilience: {limit: 2}
  judge-audit: {limit: 2}
