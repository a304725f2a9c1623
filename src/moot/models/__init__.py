"""Calling models: OpenAI-compatible servers, other providers, the embedded engine and users' own functions."""
