tasks: {path: tasks.jsonl, kind: number, fields: [risk], limit: 3}
models:
  small: {model: openai/simulated, base_url: "http://localhost:29417/v1", max_tokens: 200, price: {input: 1, output: 4}}
  large: {model: openai/simulated-large, base_url: "http://localhost:29417/v1", max_tokens: 200, price: {input: 2, output: 8}}
arms:
  judge: {protocol: debate, agents: [small, large], rounds: 1, selector: judge, judge: large, baselines: [vote]}
  synthesis: {protocol: vote, agents: small, samples: 3, selector: synthesis}
  weighted: {protocol: vote, agents: small, samples: 3, selector: weighted}
  own-selector: {protocol: debate, agents: [small, small], rounds: 1, selector: "choosing:shortest", baselines: [vote]}
  own-verifier: {protocol: vote, agents: small, samples: 3, selector: {verifier: "choosing:is_even"}}
baselines: []
match: cost
