"""Loads tasks from users' files, public benchmarks and generators."""
