tasks: {path: generated/support, difficulty: 3, limit: 2, max_turns: 2}
models:
  small: {model: openai/simulated, base_url: "http://localhost:29417/v1", max_tokens: 200, price: {input: 1, output: 4}}
arms:
  team:
    protocol: handoff
    agents: &agents
      - {model: small, name: triage, persona: You sort requests., tools: [get_order, list_orders]}
      - {model: small, name: orders}
  led: {protocol: supervisor, agents: *agents, baselines: []}
  checked: {protocol: maker-checker, agents: [small, small], baselines: []}
baselines: [{protocol: solo}, {protocol: recheck}, {protocol: action-vote}]
