tasks:
  environment: {command: [python, server.py], state: dump, writes: [add]}
  rows: [{question: Add one., actions: [{name: add, arguments: {number: 1}}]}]
models:
  small: {model: openai/simulated, base_url: "http://localhost:29417/v1", max_tokens: 200, price: {input: 1, output: 4}}
arms:
  alone: {protocol: solo, agents: [small]}
