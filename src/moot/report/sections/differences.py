"""Paired differences: against each baseline, by source, by slice, and which way each one points."""

from collections.abc import Sequence

from moot.analysis.intervals import Interval
from moot.report.blocks import Block, Cell, Chart, Charts, Fold, Heading, Row, Table, Text, without_blank_columns
from moot.report.charts.forest import Estimate, forest
from moot.report.sections.verdict import gap_name, judged, leading, verdict_of, verdicts
from moot.report.words import UNITS, amount, level, percent, points, span
from moot.schema.result import BaselineResult, Comparison, StudyResult
from moot.util.words import join_names, pluralise

_MOST_IN_FULL = 4
_MOST_SLICES_DRAWN = 20
_MOST_SLICES = 200
_AXIS = "Difference in accuracy, in points"


def paired(result: StudyResult) -> list[Block]:
    compared, first = judged(result), leading(result)
    if first is None or not result.tasks:
        return []
    few = len(compared) <= _MOST_IN_FULL
    estimates = []
    for c in compared:
        several = len(c.baselines) > 1
        estimates.append(Estimate(gap_name(c) if few or not several else c.team, c.difference, c.interval))
        if several and few:
            estimates += [Estimate(f"less {b.name}", b.difference, b.interval, main=False) for b in c.baselines]
    levels = join_names([level(c.confidence) for c in compared])
    caption = f"Intervals at {levels}. Right of zero favours the team; wholly inside the band is equivalent."
    if any(len(c.baselines) > 1 for c in compared):
        caption += " The verdict's interval also allows for there being several baselines."
    charts = forest("Against the margin", _AXIS, estimates, result.margin, caption)
    detail = _directions(result, compared)
    return [
        *([verdicts(result)] if len(compared) > 1 else []),
        Charts([*charts, *(chart for c in (compared if few else [first]) for chart in _gains(c))]),
        *([Heading("Effect directions"), *detail] if few else [Fold("Effect directions", detail)]),
    ]


def _gains(comparison: Comparison) -> list[Chart]:
    parts = [Estimate(join_names(gain.sources).capitalize(), gain.value, gain.interval) for gain in comparison.gains]
    caption = "Each step adds one thing to the one before it, so the parts sum to the gain over a single sample."
    return forest(f"Where the gain of {comparison.team} comes from", _AXIS, parts, caption=caption)


def direction(interval: Interval | None, margin: float, first: str, second: str) -> str:
    if interval is None:
        return "Not measured"
    low, high = interval
    if -margin < low and high < margin:
        return "= Within the margin"
    return f"▲ Favours {first}" if low > 0 else f"▼ Favours {second}" if high < 0 else "◇ Unclear"


def _directions(result: StudyResult, compared: Sequence[Comparison]) -> list[Block]:
    def row(c: Comparison, b: BaselineResult) -> Row:
        points_at = [
            Cell(points(at.difference), f"{amount(at.runs)} runs") if (at := b.other_units.get(unit)) else Cell("-")
            for unit in UNITS
        ]
        way = direction(b.interval, result.margin, c.team, b.name)
        return [
            Cell(f"{c.team} against {b.name}", "" if c.name == c.team else c.name),
            "Not comparable" if c.verdict == "not comparable" else way,
            Cell(points(b.difference), span(b.interval) if b.interval else ""),
            f"{b.better:,}",
            f"{b.worse:,}",
            *points_at,
        ]

    headings = ["Contrast", "Direction", "Points", "Tasks better", "Tasks worse"]
    headings += [f"At equal {unit}" for unit in UNITS.values()]
    caption = "A direction reads one interval alone, and other units only describe: neither is a verdict."
    rows = [row(c, b) for c in compared for b in c.baselines]
    first = leading(result)
    others = [
        Text(" ".join([c.reason, *c.notes]), lead=f"{c.name}: {verdict_of(result, c)}.")
        for c in compared
        if c is not first
    ]
    return [without_blank_columns(headings, rows, left=2, caption=caption), *others]


def slices(result: StudyResult) -> list[Block]:
    every = next(iter(result.arms.values())).slices if result.arms else {}
    if not every:
        return []
    largest = set(sorted(every, key=lambda name: -every[name].tasks)[:_MOST_SLICES])
    names, compared = [name for name in every if name in largest], {c.team: c.slices for c in result.comparisons}

    def figure(team: str, name: str) -> Cell:
        gap = compared[team][name].difference if team in compared else None
        return Cell(percent(result.arms[team].slices[name].accuracy), "" if gap is None else f"{points(gap)} points")

    rows: list[Row] = [
        [name, f"{every[name].tasks:,}", *(figure(team, name) for team in result.arms)] for name in names
    ]
    caption = "Accuracy, and the difference from the best baseline." if compared else "Accuracy."
    if len(names) < len(every):
        caption += f" The {len(names)} largest of {pluralise(len(every), 'slice')}; the JSON result has them all."
    charts = []
    if (first := leading(result)) and len(names) <= _MOST_SLICES_DRAWN:
        estimates = [Estimate(name, s.difference, s.interval, main=False) for name, s in first.slices.items()]
        charts = forest(
            f"{first.team} less {first.against}, by slice", _AXIS, estimates, result.margin, "95% intervals."
        )
    return [
        Text("Slices describe, and get no verdict: among many, some will stand out by chance.", quiet=True),
        Charts(charts),
        Table(["Slice", "Tasks", *result.arms], rows, caption=caption),
    ]
