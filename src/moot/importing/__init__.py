"""Turning transcripts that were recorded elsewhere into a study folder."""
