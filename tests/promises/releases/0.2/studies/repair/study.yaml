tasks: {path: generated/repair, difficulty: 1, limit: 2}
models:
  small: {model: openai/simulated, base_url: "http://localhost:29417/v1", max_tokens: 200, price: {input: 1, output: 4}}
arms:
  team: {protocol: maker-checker, agents: [small, small]}
  sampled: {protocol: best-of, agents: [small], attempts: 2, baselines: []}
