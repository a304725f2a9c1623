"""Extracting the answer from a model's reply, and scoring it against the gold."""
