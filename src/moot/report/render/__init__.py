"""Renderers that turn blocks into terminal output, HTML and Markdown."""
