"""The designs that the study weighed: as one chart, as the ranked table, and those that a search dropped."""

from dataclasses import replace

from moot.report.blocks import Block, Charts, DataTable, Fold, Row
from moot.report.charts import axes, frontier
from moot.report.charts.frontier import DesignPoint
from moot.report.formatting import UNITS, format_dollars, format_percent, format_spend, quote
from moot.report.score_words import score_title
from moot.report.sections.ranking import ranking_table
from moot.schema.recommendation_result import RankedDesign
from moot.schema.result import StudyResult, designs_of, ranking_of
from moot.schema.search_result import SearchCandidate
from moot.util.text import pluralise

_MAX_ROWS = 9
_TOP_ROWS = 3
_MAX_DRAWN = 24


def option_blocks(result: StudyResult) -> list[Block]:
    ranking = ranking_of(result) if result.tasks else []
    return [*_chart(result), *_tables(result, ranking), *dropped_blocks(result)] if ranking else dropped_blocks(result)


def _tables(result: StudyResult, ranking: list[RankedDesign]) -> list[Block]:
    if len(ranking) <= _MAX_ROWS:
        return [ranking_table(result)]

    def table(names: list[str]) -> DataTable:
        return replace(ranking_table(result, len(names), first=names), caption="")

    # The many sizes of a baseline must not crowd out the designs that the study was about.
    first = [d.name for place, d in enumerate(ranking) if place < _TOP_ROWS or d.kind == "arm"][:_MAX_ROWS]
    rest = [design.name for design in ranking if design.name not in first]
    return [table(first), Fold(pluralise(len(rest), "more option"), [table(rest)])]


def _chart(result: StudyResult) -> list[Block]:
    outcome = result.recommendation or result.no_recommendation
    assert outcome
    unit, ranking = outcome.ranked_by, outcome.ranking
    scale = 1000 if unit == "cost" else 1
    best_baseline = next((design for design in ranking if design.kind == "baseline"), None)
    points = []
    for design in sorted(ranking, key=lambda design: design.kind != "arm"):
        kind, cost = _kind(result, design), _cost(result, design, unit)
        chosen = kind == frontier.RECOMMENDED
        matters = chosen or design.frontier or design.kind == "arm" or design is best_baseline
        if design.accuracy is not None and cost is not None and (matters or len(ranking) <= _MAX_DRAWN):
            interval = result.recommendation.expected_interval if result.recommendation and chosen else None
            point = DesignPoint(design.name, cost * scale, design.accuracy, kind, design.frontier, interval)
            points.append(replace(point, interval=None, measured=False) if design.name == result.reference else point)
    if not any(point.cost for point in points):
        return []
    dropped = _dropped(result, unit, scale)
    limits = {"cost": result.budget.cost, "total_tokens": result.budget.tokens} if result.budget else {}
    costs, budget = [point.cost for point in (*points, *dropped)], limits.get(unit)
    budget = budget and budget * scale
    title = "US dollars for 1,000 tasks" if unit == "cost" else f"{UNITS[unit].capitalize()} for one task"
    x_axis = axes.amounts(title, [*costs, budget] if budget else costs, "$" if unit == "cost" else "")
    caption = _caption(points, len(ranking) - len(points), has_dropped=bool(dropped))
    score = score_title(result)
    if result.reference:
        caption += f" Each option was judged against {quote(result.reference)}, which is drawn at 50% by definition."
    return [Charts([frontier.frontier_chart([*points, *dropped], x_axis, budget, caption, score)])]


def _caption(points: list[DesignPoint], undrawn: int, *, has_dropped: bool) -> str:
    sentences = {
        "Higher and further left is better.": True,
        "The grey steps show the best score for the money.": sum(p.frontier for p in points) > 1,
        "The bar is the choice's likely range.": any(point.interval for point in points),
        "The table has 95% intervals.": True,
        "Hollow points are rough: each is placed by its gap from a finalist on a few other tasks.": has_dropped,
        f"The table also has {pluralise(undrawn, 'option')} not drawn here.": undrawn,
    }
    return " ".join(sentence for sentence, applies in sentences.items() if applies)


def _cost(result: StudyResult, design: RankedDesign, unit: str) -> float | None:
    if unit in ("cost", "total_tokens"):
        return design.dollars if unit == "cost" else design.tokens
    measured = designs_of(result).get(design.name)
    return getattr(measured.charged, unit) if measured else None


def _kind(result: StudyResult, design: RankedDesign) -> str:
    if result.recommendation and design.name == result.recommendation.choice.name:
        return frontier.RECOMMENDED
    if design.why_not in ("over budget", "breaks a limit"):
        return frontier.RULED_OUT
    return frontier.BASELINE if design.kind == "baseline" else frontier.DESIGN


def _not_finalists(result: StudyResult) -> list[SearchCandidate]:
    """The candidates of a search that have no figures from the held-out tasks."""
    tested = result.arms if result.tasks else {}
    return [c for c in result.search.candidates if c.name not in tested] if result.search else []


def _dropped(result: StudyResult, unit: str, scale: int) -> list[DesignPoint]:
    """Each is placed by its gap from the first finalist, since its own tasks may have been easier or harder."""
    if not result.search or result.search.unit != unit:
        return []
    first = next((d.accuracy for d in ranking_of(result) if d.name == result.search.candidates[0].name), None)
    return [
        DesignPoint(c.name, c.cost * scale, min(max(first + c.difference, 0.0), 1.0), frontier.DROPPED)
        for c in _not_finalists(result)
        if first is not None and c.difference is not None and c.cost is not None
    ]


def dropped_blocks(result: StudyResult) -> list[Block]:
    if (search := result.search) is None:
        return []
    priced = search.unit == "cost"
    rows: list[Row] = [
        [
            *(c.name, c.description, c.reason, f"{c.tasks:,}", format_percent(c.accuracy)),
            format_dollars(c.cost and 1000 * c.cost) if priced else format_spend(c.cost, search.unit),
        ]
        for c in _not_finalists(result)
    ]
    cost = "Cost of 1,000 tasks" if priced else f"{UNITS[search.unit].capitalize()} for one task"
    table = DataTable(
        ["Option", "What it does", "What became of it", "Tasks", "Right", cost],
        rows,
        text_columns=3,
        caption="For one that ran no task, the cost is the least that it could be." * any(r[3] == "0" for r in rows),
    )
    title = f"{pluralise(len(rows), 'option')} that the search dropped before its final test"
    return [Fold(title if result.tasks else "What the search has tried so far", [table], open=not result.tasks)]
