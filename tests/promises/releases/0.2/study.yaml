tasks: {path: tasks.jsonl, kind: number}
models:
  small: {model: openai/simulated, base_url: "http://localhost:39081/v1", max_tokens: 100, price: {input: 1, output: 4}}
prompt: {system: Be brief.}
arms:
  team: {protocol: debate, agents: [small, small, {model: small, persona: You doubt.}], rounds: 1}
  judged: {protocol: vote, agents: small, samples: 3, selector: judge, baselines: []}
baselines: [vote, self-revision]
contrasts: {talking: [team, judged]}
match: output_tokens
cap: {cost: 5}
margin: 0.05
seed: 7
probes:
  planted-peers: {limit: 2, source: peers, reasoning: false}
predictions:
  - {figure: arms.team.accuracy, comparison: ">", value: 0.5}
decision: {owner: analyst}
serve: {retention_days: 0}
