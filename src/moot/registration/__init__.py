"""Preregistering a study, and checking its result against its predictions and limits."""
