"""Probes as the terminal shows them. Intervals of rates, and the tasks behind them, are in the JSON and the report."""

from collections.abc import Iterator
from itertools import groupby

from moot.analysis.figures import Figure
from moot.report.words import percent, points, span
from moot.schema.probe_result import Condition, ProbeResult
from moot.util.words import pluralise

Grid = tuple[list[str], list[list[str]]]
"""Headings and rows."""


def title(probe: ProbeResult) -> str:
    done = "" if probe.complete else f"{probe.tasks:,} of "
    return f"Probe {probe.name} of {probe.arm}, on {done}{pluralise(probe.planned, 'task')}"


def alike(probe: ProbeResult) -> Iterator[list[Condition]]:
    """The conditions that were tried, with neighbours that have the same rates together."""
    tried = [c for c in probe.conditions if c.missing or any(figure.of for figure in c.figures.values())]
    return (list(group) for _, group in groupby(tried, key=lambda condition: list(condition.figures)))


def grids(probe: ProbeResult) -> Iterator[Grid]:
    for conditions in alike(probe):
        rates = list(conditions[0].figures)
        trials = [condition.figures[rates[0]].of if rates else 0 for condition in conditions]
        columns = {"": list(map(_label, conditions)), "of": [f"{count:,}" for count in trials]}
        for name in rates:
            columns[name] = [_rate(c.figures[name], count) for c, count in zip(conditions, trials, strict=True)]
        for name in dict.fromkeys(name for condition in conditions for name in condition.differences):
            columns[name] = [_difference(condition.differences.get(name)) for condition in conditions]
        if any(condition.missing for condition in conditions):
            columns["missing"] = [f"{condition.missing:,}" for condition in conditions]
        headings = [name.replace("_", " ") for name in columns]
        yield headings, [list(row) for row in zip(*columns.values(), strict=True)]


def _label(condition: Condition) -> str:
    _, colon, part = condition.name.partition(": ")
    return f"  {part}" if colon else condition.name


def _rate(figure: Figure, usual: int) -> str:
    return percent(figure.value) + ("" if figure.of in (0, usual) else f" of {figure.of:,}")


def _difference(figure: Figure | None) -> str:
    return f"{points(figure.value)} ({span(figure.interval)})" if figure and figure.of else "-"
