tasks: {path: tasks.jsonl, kind: number, limit: 2}
models:
  small: {model: openai/simulated, base_url: "http://localhost:29417/v1", max_tokens: 200, price: {input: 1, output: 4}}
arms:
  team:
    protocol: debate
    rounds: 1
    evidence: partitioned
    agents:
      - {model: small, tools: ["counting:successor", calculator]}
      - {model: small, tools: [search, {function: "counting:unlucky", timeout: 300}]}
baselines: [vote]
