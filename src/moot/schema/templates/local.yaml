# A small model on this machine: no key and no bill. It is downloaded at the first call.
# Tasks this few show only a large difference; `moot plan` says how large.

tasks: {path: generated/word-problems, difficulty: 1, limit: 60}

models:
  small:
    model: local/HuggingFaceTB/SmolLM2-360M-Instruct
    max_tokens: 48              # short replies keep the run short
    context_window: 2048
  # With Ollama instead:
  # small: {model: "ollama/qwen3:8b", max_tokens: 1024}

# A small model keeps to the answer format only when it is shown some worked examples.
prompt:
  examples: {path: generated/word-problems, difficulty: 1, limit: 2}

arms:
  team: {protocol: debate, agents: [small, small, small], rounds: 2}

baselines: [vote]
match: output_tokens            # only what is written counts; by total_tokens the vote gets more runs
