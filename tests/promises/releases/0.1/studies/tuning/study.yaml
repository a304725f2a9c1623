tasks: {path: tasks.jsonl, kind: number}
models:
  small: {model: openai/simulated, base_url: "http://localhost:29417/v1", max_tokens: 200, price: {input: 1, output: 4}}
arms:
  team: {protocol: debate, agents: [small, small], rounds: 1}
baselines: [vote]
tuning:
  development: 2
  arms:
    team: {stance: [neutral, stubborn]}
predictions:
  - {figure: arms.team.accuracy, comparison: ">", value: 0.2}
limits:
  - {figure: arms.team.diagnosis.right_to_wrong, at_most: 0.9}
