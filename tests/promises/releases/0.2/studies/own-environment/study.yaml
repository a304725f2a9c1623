tasks:
  environment: "counter:Counter"
  max_turns: 2
  rows:
    - {question: Add one., scenario: You want one more., setup: {total: 0}, actions: [{name: add, arguments: {number: 1}}]}
    - {question: Leave it., setup: {total: 2}, state: {total: 2}, must_say: [unknown]}
models:
  small: {model: openai/simulated, base_url: "http://localhost:29417/v1", max_tokens: 200, price: {input: 1, output: 4}}
user: small
repeats: 2
arms:
  team: {protocol: maker-checker, agents: [small, small]}
  own: {protocol: external, function: "counter:program", agents: [small], baselines: []}
baselines: [solo]
