"""Former names, kept until their importers have moved."""

from moot.report.formatting import format_interval as span
from moot.report.formatting import format_money as money
from moot.report.formatting import format_percent as percent
from moot.report.formatting import format_points as points
from moot.report.sections.verdict import verdict_sentence

__all__ = ["money", "percent", "points", "span", "verdict_sentence"]
