tasks:
  kind: code
  rows:
    - question: Write a function add_one(x) that adds one.
      entry_point: add_one
      public_tests: ["assert add_one(1) == 2"]
      tests: ["assert add_one(5) == 6"]
models:
  small: {model: openai/simulated, base_url: "http://localhost:29417/v1", max_tokens: 200, price: {input: 1, output: 4}}
arms:
  team: {protocol: debate, agents: [small, {model: small, tools: python}], rounds: 1, baselines: [vote]}
  pipeline: {protocol: pipeline, agents: [small, small], rounds: 1}
  routed: {protocol: routed, agents: [small, small], verifier: tests, rounds: 1}
baselines: []
