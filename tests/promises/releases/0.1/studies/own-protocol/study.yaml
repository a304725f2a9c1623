tasks: {path: tasks.jsonl, kind: number, fields: [risk], limit: 3}
models:
  small: {model: openai/simulated, base_url: "http://localhost:29417/v1", max_tokens: 200, price: {input: 1, output: 4}}
prompt:
  system: Be brief.
  examples: {rows: [{question: "What is 90 plus one?", answer: 91}]}
  templates:
    cot: "{task}\n\nShow your sums. {format}"
    relay.challenge: "Find the mistake here:\n\n{peers}\n\n{task}\n\n{format}"
arms:
  relay: {protocol: "relay:relay", agents: [small, small], laps: 1}
  undecorated: {protocol: "relay.py:twice", agents: [small, small], baselines: []}
  reworded:
    protocol: debate
    agents: [small, small]
    rounds: 1
    prompt: {templates: {debate.reconsider: "Your colleagues wrote:\n\n{peers}\n\n{question}\n\n{format}"}}
    baselines: []
baselines: [vote, {protocol: "relay:twice"}]
repeats: 2
