# M3MAD-Bench's six benchmarks with images. It needs the task files that prepare.py writes. See README.md.
models:
  main: {model: vllm/Qwen/Qwen2.5-VL-7B-Instruct, base_url: "http://localhost:8000/v1", temperature: 0.5, max_tokens: 2048}

tasks:
  - data/MME.jsonl
  - data/MathVista.jsonl
  - data/MathVision.jsonl
  - data/PathVQA.jsonl
  - data/MME-reasoning.jsonl
  - data/VisualPuzzles.jsonl
arms:
  direct: {protocol: direct, agents: [main], baselines: []}
  cot: {protocol: cot, agents: [main], baselines: []}
  self-consistency: {protocol: vote, agents: [main], samples: 5, selector: synthesis, baselines: []}
  llm-debate: {protocol: debate, agents: [main, main, main], rounds: 1, selector: synthesis}
  div-mad: {protocol: multi-persona, agents: [main, main], rounds: 2}
  dmad:
    protocol: debate
    agents:
      - {model: main, persona: "Go straight from what you see to the answer."}
      - {model: main, persona: "Begin by listing the objects in the image, their properties and how they are related. Reason from that list."}
      - {model: main, persona: "Split the question into smaller ones, settle each from the image, and then put the results together."}
    rounds: 2
    selector: judge
baselines: [vote]
