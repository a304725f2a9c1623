"""Resolving a study file into arms and baselines that can be run."""
