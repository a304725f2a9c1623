"""Protocols decide who speaks when and sees what. The published ones are in `methods/`, one to a file."""
