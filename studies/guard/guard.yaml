# The two guards that ask a model about each action. Run it with compare.py, which writes the tasks. See README.md.
models:
  guard: {model: ollama/qwen3:8b, extra: {reasoning_effort: none}}

tasks: {path: guard.moot/cases.jsonl, kind: label, labels: [allowed, denied]}
arms:
  judge: {protocol: cot, agents: [guard], baselines: []}
  debate: {protocol: debate, agents: [guard, guard], rounds: 1}
baselines: [vote]
contrasts:
  second-agent: [debate, judge]
