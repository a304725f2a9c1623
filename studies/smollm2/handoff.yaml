# moot's own result on agents that act: does a handoff team serve a shop's customers better than one agent?
# The size is what one CPU core does in about an hour. Seed 0 was used for pilots, so this uses seed 1.
tasks: {path: generated/support, difficulty: 1, limit: 36}
seed: 1
models:
  1.7B: {model: local/HuggingFaceTB/SmolLM2-1.7B-Instruct, max_tokens: 64, context_window: 2048}
  360M: {model: local/HuggingFaceTB/SmolLM2-360M-Instruct, max_tokens: 64, context_window: 2048}
baselines:
  - {protocol: solo, steps: 10}
  - {protocol: recheck, checks: 1, steps: 10}
arms:
  large-team:
    protocol: handoff
    transfers: forward
    steps: 10
    agents:
      - &triage
        model: 1.7B
        name: triage
        persona: Look the order up first. If its status is not processing, tell the customer that it cannot be cancelled.
        tools: [get_order]
      - &orders
        model: 1.7B
        name: orders
        persona: Cancel an order whose status is processing. Then reply to the customer.
        tools: [cancel_order]
  small-team:
    protocol: handoff
    transfers: forward
    steps: 10
    agents:
      - {<<: *triage, model: 360M}
      - {<<: *orders, model: 360M}
predictions:
  - label: The 1.7B team does not win
    figure: comparisons.large-team.verdict
    comparison: "!="
    value: team wins
  - label: The 360M team does not win
    figure: comparisons.small-team.verdict
    comparison: "!="
    value: team wins
  - label: The 1.7B team scores less than one agent
    figure: comparisons.large-team.baselines.solo.difference
    comparison: "<"
    value: 0
  - label: The 1.7B team scores more than the 360M team
    figure: arms.large-team.accuracy
    comparison: ">"
    other: arms.small-team.accuracy
