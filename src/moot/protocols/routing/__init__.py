"""The `routed` protocol: answer cheaply, and escalate to a team or a person only for a stated reason."""
