tasks: {path: generated/social, limit: 2, max_turns: 2}
models:
  small: {model: openai/simulated, base_url: "http://localhost:29417/v1", max_tokens: 200, price: {input: 1, output: 4}}
  large: {model: openai/simulated-large, base_url: "http://localhost:29417/v1", max_tokens: 200, price: {input: 2, output: 8}}
grader: large
user: large
arms:
  team: {protocol: maker-checker, agents: [small, small]}
