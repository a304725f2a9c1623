"""Freezing a study before it runs, and holding its result to its predictions and limits."""
