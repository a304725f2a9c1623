"""What each probe did to an arm, and what came of it."""

from collections.abc import Sequence

from moot.analysis.diagnostics.glossary import Scale
from moot.analysis.figures import Figure
from moot.report.blocks import Block, Cell, Heading, Row, Table, Text
from moot.report.probes import alike
from moot.report.sections.figures import between, value
from moot.schema.probe_result import Condition, ProbeResult
from moot.util.words import pluralise


def probes(found: Sequence[ProbeResult]) -> list[Block]:
    return [block for probe in found for block in _blocks(probe)]


def _blocks(probe: ProbeResult) -> list[Block]:
    extent = f"On {pluralise(probe.tasks, 'task')}" + ("." if probe.complete else f" of {probe.planned:,}: unfinished.")
    return [
        Heading(f"{probe.name} on {probe.arm}"),
        Text(probe.sentence),
        Text(f"{probe.about} {extent} Under each figure is its 95% interval.", quiet=True),
        *map(_table, alike(probe)),
        *(Text(note, quiet=True) for note in probe.notes),
    ]


def _table(conditions: Sequence[Condition]) -> Table:
    rates = list(conditions[0].figures)
    gaps = list(dict.fromkeys(name for condition in conditions for name in condition.differences))
    rows: list[Row] = [
        [
            Cell(c.name, f"{c.missing:,} missing" if c.missing else ""),
            *(_cell(c.figures[name], "rate") for name in rates),
            *(_cell(c.differences.get(name), "difference") for name in gaps),
        ]
        for c in conditions
    ]
    names = ["condition", *rates, *(f"{name}, in points" for name in gaps)]
    return Table([name.replace("_", " ").capitalize() for name in names], rows)


def _cell(figure: Figure | None, scale: Scale) -> Cell:
    """With no way to the explorer, which holds the arm's own turns and not those under a probe."""
    if figure is None or not figure.of:
        return Cell("-")
    return Cell(f"{value(figure.value, scale)} of {figure.of:,}", between(figure.interval, scale))
