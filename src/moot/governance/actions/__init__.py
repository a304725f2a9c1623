"""Deciding whether a proposed action may run, and running it once."""
