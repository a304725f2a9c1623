"""Comparing a team with its baselines: the scores so far, the checks on the comparison, and the verdict."""
