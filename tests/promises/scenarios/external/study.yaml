tasks: {path: tasks.jsonl, kind: number, fields: [risk], limit: 3}
models:
  small: {model: openai/simulated, base_url: "http://localhost:29417/v1", max_tokens: 200, price: {input: 1, output: 4}}
prompt: Be brief.
arms:
  command: {protocol: external, agents: small, command: [python, program.py], watch: notes.txt}
  function: {protocol: external, agents: small, function: "function:team"}
  silent: {protocol: external, agents: small, function: "function:silent", baselines: []}
  routed-command:
    protocol: routed
    agents: [small, small, small]
    team: {protocol: external, command: [python, program.py]}
    sensitive: {field: risk, values: [high]}
    baselines: []
  routed-function:
    protocol: routed
    agents: [small, small, small]
    team: {protocol: external, function: "function:team"}
    sensitive: {field: risk, values: [high]}
    baselines: []
baselines:
  - {protocol: external, command: [python, program.py, --alone]}
  - vote
