tasks: {path: tasks.jsonl, kind: number, limit: 2}
models:
  small: {model: openai/simulated, base_url: "http://localhost:29417/v1", max_tokens: 200, price: {input: 1, output: 4}}
arms:
  alone: {protocol: cot, agents: [{model: small, tools: [{command: [python, server.py]}]}]}
baselines: []
