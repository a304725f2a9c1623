# The 360M team of handoff.yaml on more tasks. There, runs that used up their steps were repeating themselves, so here
# that is accepted as a design's own failure.
tasks: {path: generated/support, difficulty: 1, limit: 96}
seed: 2
models:
  360M: {model: local/HuggingFaceTB/SmolLM2-360M-Instruct, max_tokens: 64, context_window: 2048}
allow: [step_limits]
baselines:
  - {protocol: solo, steps: 10}
  - {protocol: recheck, checks: 1, steps: 10}
arms:
  team:
    protocol: handoff
    transfers: forward
    steps: 10
    agents:
      - model: 360M
        name: triage
        persona: Look the order up first. If its status is not processing, tell the customer that it cannot be cancelled.
        tools: [get_order]
      - model: 360M
        name: orders
        persona: Cancel an order whose status is processing. Then reply to the customer.
        tools: [cancel_order]
predictions:
  - label: The team does not win
    figure: comparisons.team.verdict
    comparison: "!="
    value: team wins
  - label: The team scores less than one agent
    figure: comparisons.team.baselines.solo.difference
    comparison: "<"
    value: 0
  - label: The team scores less than doing nothing
    figure: arms.team.accuracy
    comparison: "<"
    other: do_nothing
