"""The verdicts, and what to do about them."""

from moot.report import words
from moot.report.blocks import Block, Cell, Charts, Row, Table, Text, Tiles, filled
from moot.report.charts.forest import Estimate, forest
from moot.report.sections.figures import between
from moot.report.words import UNITS, level, percent, points, span, spent_with_unit
from moot.schema.result import BaselineResult, Comparison, StudyResult
from moot.util.words import pluralise

_OFTEN = 0.1
_BEST_FIRST = ("team wins", "equivalent", "inconclusive", "baseline wins", "not comparable")
_OF_A_CONTRAST = {"team wins": "{team} wins", "baseline wins": "{against} wins"}


def judged(result: StudyResult) -> list[Comparison]:
    return [*result.comparisons, *result.contrasts]


def unsafe(result: StudyResult, comparison: Comparison) -> bool:
    """Whether its team fails a limit on harm, which outweighs any gain."""
    limits = result.registration.limits if result.registration else []
    return any(limit.fails and limit.arm in (None, comparison.team) for limit in limits)


def leading(result: StudyResult) -> Comparison | None:
    """The comparison that a reader should see first: that of the team which did best."""
    return min(
        result.comparisons or result.contrasts[:1],
        key=lambda c: (unsafe(result, c), _BEST_FIRST.index(c.verdict), -(c.difference or 0.0)),
        default=None,
    )


def best_baseline(comparison: Comparison) -> BaselineResult | None:
    return next((baseline for baseline in comparison.baselines if baseline.name == comparison.against), None)


def gap_name(comparison: Comparison) -> str:
    return f"{comparison.team} less {'the best baseline' if len(comparison.baselines) > 1 else comparison.against}"


def ratio(value: float | None) -> str:
    return words.UNKNOWN if value is None else f"{value:.2f}×"


def verdict_of(result: StudyResult, comparison: Comparison) -> str:
    if any(comparison is contrast for contrast in result.contrasts) and comparison.verdict in _OF_A_CONTRAST:
        return _OF_A_CONTRAST[comparison.verdict].format(team=comparison.team, against=comparison.against)
    return comparison.verdict.capitalize()


def headline(result: StudyResult) -> str:
    if not result.tasks:
        return "No task has finished"
    comparison = leading(result)
    if comparison is None:
        return "No verdict"
    return verdict_of(result, comparison) + (", and a limit is not met" if unsafe(result, comparison) else "")


def sentence(result: StudyResult, comparison: Comparison, grader: str = "") -> str:
    said = words.verdict_sentence(result, comparison)
    tasks = f"On {pluralise(result.tasks, 'task')}"
    return said.replace(tasks, f"{tasks} graded by {grader}", 1) if grader and said.startswith(tasks) else said


def action(result: StudyResult, comparison: Comparison) -> str:
    team, rival = comparison.team, comparison.against
    if not result.complete:
        return "Run the study again to finish it. Until then this result is provisional."
    if unsafe(result, comparison):
        return f"Do not deploy {team}: it is not shown to keep within the study's limits on harm."
    match comparison.verdict:
        case "team wins":
            return f"Use {team} on tasks like these."
        case "baseline wins":
            return f"Use {rival} on tasks like these."
        case "equivalent":
            return f"Either will do: choose between {team} and {rival} on cost, speed and simplicity."
        case "inconclusive":
            return words.next_step(comparison)
    return "Base no choice on this comparison. Remove the obstacle above, and run the study again."


def _saving(result: StudyResult, comparison: Comparison) -> str:
    found = result.recommendation
    if not found or found.choice.interval is None or not result.complete or unsafe(result, comparison):
        return ""
    if found.choice.name in (comparison.team, comparison.against) and comparison.verdict != "equivalent":
        return ""
    return f" For less, {found.choice.name} is shown to come within the margin of the best design."


def _silence(result: StudyResult, comparison: Comparison) -> str:
    """Where answers often cannot be read, accuracy measures format more than reasoning."""
    counts = {comparison.team: result.arms[comparison.team].unanswered}
    counts |= {rival.name: rival.unanswered} if (rival := best_baseline(comparison)) else {}
    if max(counts.values()) <= _OFTEN * result.tasks:
        return ""
    each = " and ".join(f"{count:,} for {name}" for name, count in counts.items())
    return f"Many tasks ended with no answer, which scores zero: {each}."


def statement(result: StudyResult, grader: str = "") -> list[Block]:
    """The verdict in sentences."""
    comparison, stopped = leading(result), Text(words.stop_sentence(result))
    if not result.tasks:
        return filled([stopped, Text("There is nothing to judge yet.")])
    if comparison is None:
        advice = "For a verdict, run a study that has baselines or contrasts."
        return filled(
            [
                Text(
                    f"The arms ran on {pluralise(result.tasks, 'task')} with no baseline, so these figures "
                    "cannot say whether a team beats a single agent with the same budget."
                ),
                stopped,
                Text(advice, lead="What to do."),
            ]
        )
    teams = len(result.comparisons)
    several = (
        f"{comparison.team} did best of {teams} teams. The intervals allow for that choice; its accuracy does not."
    )
    return filled(
        [
            Text(sentence(result, comparison, grader)),
            Text(comparison.reason, quiet=True) if comparison.difference is not None else None,
            Text(several, quiet=True) if teams > 1 else None,
            Text(_silence(result, comparison), quiet=True),
            *(Text(note, quiet=True) for note in comparison.notes),
            stopped,
            Text(action(result, comparison) + _saving(result, comparison), lead="What to do."),
        ]
    )


def figures(result: StudyResult) -> list[Block]:
    """The figures of the verdict, or else each arm's accuracy."""
    comparison = leading(result)
    if comparison is None or comparison.difference is None or not (rival := best_baseline(comparison)):
        return [accuracies(result)] if result.tasks else []
    arm, unit = result.arms[comparison.team], comparison.match
    interval = f"{level(comparison.confidence)} interval {span(comparison.interval)}"
    tiles = [
        (comparison.team, Cell(percent(arm.accuracy), f"{spent_with_unit(getattr(arm.charged, unit), unit)} a task")),
        (rival.name, Cell(percent(rival.accuracy), f"{spent_with_unit(getattr(rival.charged, unit), unit)} a task")),
        ("Difference", Cell(f"{points(comparison.difference)} points", interval)),
        ("Cost ratio", Cell(ratio(comparison.cost_ratio), f"in {UNITS[unit]}")),
    ]
    estimate = Estimate(gap_name(comparison), comparison.difference, comparison.interval)
    return [
        Tiles(tiles),
        Charts(forest("The verdict's interval", "Difference in accuracy, in points", [estimate], result.margin)),
    ]


def accuracies(result: StudyResult) -> Table:
    rows = [[name, arm.protocol, percent(arm.accuracy), between(arm.interval)] for name, arm in result.arms.items()]
    return Table(["Arm", "Protocol", "Accuracy", "95% interval"], rows, left=2)


def verdicts(result: StudyResult) -> Table:
    rows: list[Row] = [
        [
            Cell(c.name, "" if c.name == c.team else c.team),
            c.against,
            verdict_of(result, c),
            percent(result.arms[c.team].accuracy),
            percent(rival.accuracy if (rival := best_baseline(c)) else None),
            points(c.difference),
            Cell(span(c.interval), level(c.confidence) if c.interval else ""),
            ratio(c.cost_ratio),
        ]
        for c in judged(result)
    ]
    headings = ["Team", "Against", "Verdict", "Accuracy", "Rival's", "Points", "Interval", "Cost ratio"]
    return Table(headings, rows if result.tasks else [], left=3)
