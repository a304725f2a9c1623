"""Drafting a Cedar policy from written rules, and checking it before a person adopts it."""
