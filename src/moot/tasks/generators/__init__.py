"""Generators of fresh tasks that no model has memorised."""
