"""What a docket stores: sources, roles, claims, actions, the log of events, and the board built from it."""
