# M3MAD-Bench's seven benchmarks of text. It needs the task files that prepare.py writes. See README.md.
models:
  main: {model: vllm/Qwen/Qwen2.5-14B-Instruct, base_url: "http://localhost:8000/v1", temperature: 0.5, max_tokens: 2048}

tasks:
  - data/MMLU.jsonl
  - data/MMLU-Pro.jsonl
  - data/MATH.jsonl
  - data/GSM-Hard.jsonl
  - data/MedQA.jsonl
  - data/MedMCQA.jsonl
  - data/GPQA.jsonl
arms:
  direct: {protocol: direct, agents: [main], baselines: []}
  cot: {protocol: cot, agents: [main], baselines: []}
  self-consistency: {protocol: vote, agents: [main], samples: 5, selector: synthesis, baselines: []}
  llm-debate: {protocol: debate, agents: [main, main, main], rounds: 1, selector: synthesis}
  div-mad: {protocol: multi-persona, agents: [main, main], rounds: 2}
  dmad:
    protocol: debate
    agents:
      - {model: main, persona: "Reason in small steps, each following from the last."}
      - {model: main, persona: "Begin by naming the general principles that the question rests on, and then apply them."}
      - {model: main, persona: "Set the solution out as a short Python program, and work out what it would print."}
    rounds: 2
    selector: judge
baselines: [vote]
