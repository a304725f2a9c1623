tasks:
  - name: pictured
    kind: exact
    rows: [{question: "Name frozen water of this colour.", image: square.png, answer: ice}]
  - name: rounded
    tolerance: 10%
    rows: [{question: "What is 7 plus one?", answer: 8.4}]
  - {path: generated/hidden-profile, limit: 1}
models:
  small: {model: openai/simulated, base_url: "http://localhost:29417/v1", identity: simulated, vision: true, max_tokens: 200}
arms:
  team: {protocol: debate, agents: [small, small], rounds: 1}
baselines: [vote]
