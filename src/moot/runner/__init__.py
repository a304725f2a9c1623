"""Scheduling runs, running one arm on one task, and scoring it."""
