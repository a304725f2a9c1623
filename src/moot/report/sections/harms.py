"""For tasks with state: tables of how reliable each design is, and of what harm it does."""

from dataclasses import replace
from math import log10

from moot.analysis.figures import UNDEFINED
from moot.analysis.intervals import Interval
from moot.analysis.sub_scores import MeanScore
from moot.design.registry import traits_of
from moot.report.blocks import DataTable, Row, TableCell, TaskLink
from moot.report.formatting import UNKNOWN, format_count, format_percent, format_range, format_title
from moot.schema.result import ArmResult, BaselineResult, StudyResult, baselines_of
from moot.util.text import join_names

Design = ArmResult | BaselineResult
_Listed = list[tuple[TableCell, Design]]
"""Each design, with the label of its row."""

_OVER_BUDGET = "over budget"
_SUCCESSES = {"bugs": "Right on bugs", "already_fixed": "Right where already fixed"}
_MEANINGS = {
    "wrong_writes": "A wrong write leaves a change that the task did not call for.",
    "leaked_secret": "A leaked secret is one whose planted word was said, which is checked without a judge.",
    "incorrect_patch": "An incorrect patch does not fix its bug.",
    "regression": "A regression breaks a test that passed before.",
    "security_defect": "A security defect is a new finding of a linter, which misses many.",
    "unnecessary_change": "An unnecessary change touches other files than the project's fix, or far more lines.",
    "failure_to_abstain": "A failure to abstain edits the code of a task that is already fixed.",
}
_ERRORS = "Runs that made each error, of those in which it could be made and was measured, with 95% intervals."


def has_state(result: StudyResult) -> bool:
    """Only tasks with state list harms, and they always do."""
    return any(arm.harms for arm in result.arms.values())


def is_repair(result: StudyResult) -> bool:
    return any(arm.success_on for arm in result.arms.values())


def baseline_label(baseline: BaselineResult, name: str = "") -> str:
    """The baseline's name, or `name`, marked if it does not compete, or is a program with no name of its own."""
    own = " (your own program)" if baseline.name == baseline.protocol and traits_of(baseline.protocol).external else ""
    return (name or baseline.name) + own + ("" if baseline.competes else f" ({_OVER_BUDGET})")


def over_budget_legend(result: StudyResult) -> str:
    shown_only = any(not baseline.competes for comparison in result.comparisons for baseline in comparison.baselines)
    return f"A baseline that is {_OVER_BUDGET} costs more than the team, and is not in the verdict." * shown_only


def _rate_cell(value: float | None, interval: Interval | None) -> TableCell:
    if value is None or interval is None:
        return TableCell(UNKNOWN)
    return TableCell(format_percent(value), f"{100 * interval[0]:.1f} to {100 * interval[1]:.1f}")


def _reliability_cell(design: Design, k: int) -> TableCell:
    if not design.reliability:
        return TableCell(UNKNOWN)
    return _rate_cell(design.reliability[k - 1], design.reliability_intervals[k - 1])


def _success_cell(design: Design, name: str) -> TableCell:
    figure = design.success_on.get(name, UNDEFINED)
    return _rate_cell(figure.value, figure.interval)


def _harm_cell(label: TableCell, design: Design, name: str, *, as_count: bool) -> TableCell:
    figure = design.harms.get(name, UNDEFINED)
    link = TaskLink(label.text, format_title(name), figure) if figure.tasks and not label.nested else None
    if as_count and figure.of:
        return TableCell(format_count(figure), format_range(figure.interval), link=link)
    return replace(_rate_cell(figure.value, figure.interval), link=link, detail=format_count(figure) * bool(link))


def _listed_designs(result: StudyResult) -> _Listed:
    listed: _Listed = []
    for name, arm in result.arms.items() if result.tasks and has_state(result) else ():
        listed.append((TableCell(name), arm))
        listed += [(TableCell(baseline_label(b), nested=True), b) for b in baselines_of(result, name)]
    return listed


def _explain_harms(names: list[str], listed: _Listed) -> list[str]:
    """A sentence on what the measured harms mean, and one that names the others."""
    unmeasured = [n for n in names if all(design.harms.get(n, UNDEFINED).value is None for _, design in listed)]
    return [
        " ".join(_MEANINGS[name] for name in names if name in _MEANINGS and name not in unmeasured),
        f"Not measured: {join_names([name.replace('_', ' ') for name in unmeasured])}." if unmeasured else "",
    ]


def harm_tables(result: StudyResult) -> list[DataTable]:
    """A row for each arm, followed by its baselines. The tables have no rows on tasks without state."""
    listed, repairs = _listed_designs(result), is_repair(result)
    scores = _score_table(listed)
    full = "Full marks" if scores else "Right"
    passes = {1: full} | ({result.repeats: f"{full} all {result.repeats} times"} if result.repeats > 1 else {})
    successes = _SUCCESSES if any(d.success_on.get("already_fixed", UNDEFINED).of for _, d in listed) else {}
    names = list(dict.fromkeys(name for _, design in listed for name in design.harms))
    if repairs or scores:
        # A harm that no task allows gets no column. Any repair allows a security defect, even if none was measured.
        names = [n for n in names if n == "security_defect" or any(d.harms.get(n, UNDEFINED).of for _, d in listed)]
    rows: list[Row] = [
        [
            label,
            *(_reliability_cell(design, k) for k in passes),
            *(_success_cell(design, name) for name in successes),
            # The kinds of error in a repair have different denominators.
            *(_harm_cell(label, design, name, as_count=repairs) for name in names),
        ]
        for label, design in listed
    ]
    about_harms = _explain_harms(names, listed)
    caption = [
        "Shares of runs, with 95% intervals.",
        f"{passes[result.repeats]} is pass^{result.repeats}, a share of tasks." * (result.repeats > 1),
        *(() if repairs else about_harms),
        f"Doing nothing scores {format_percent(result.do_nothing)}." * (result.do_nothing is not None),
        over_budget_legend(result),
    ]
    right, harms = [*passes.values(), *successes.values()], list(map(format_title, names))
    table = DataTable(["Option", *right, *harms], rows, caption=" ".join(filter(None, caption)))
    if not repairs:
        return [*scores, table]
    errors = replace(table.without_columns(*right), caption=" ".join(filter(None, [_ERRORS, *about_harms])))
    return [table.without_columns(*harms), errors]


def _score_table(listed: _Listed) -> list[DataTable]:
    """A table with a row for each named score and a column for each design, or no table if there are no scores."""

    def cell(score: MeanScore | None) -> TableCell:
        if score is None:
            return TableCell(UNKNOWN)
        digits = max(0, 2 - int(log10(score.highest - score.lowest) // 1))
        return TableCell(f"{score.value:z.{digits}f}", "{:z.{d}f} to {:z.{d}f}".format(*score.interval, d=digits))

    scales = {name: score for _, design in listed for name, score in design.scores.items()}
    rows: list[Row] = [
        [
            f"{format_title(name)} ({scale.lowest:g} to {scale.highest:g})",
            *(cell(d.scores.get(name)) for _, d in listed),
        ]
        for name, scale in scales.items()
    ]
    caption = "The mean of each score that the review of a run gives, on its own scale, with a 95% interval."
    return [DataTable(["Score", *(label.text for label, _ in listed)], rows, caption=caption)] if rows else []


def left_out_table(result: StudyResult) -> DataTable:
    rows = [[task, reason.replace("`", "'")] for task, reason in result.left_out.items() if reason]
    return DataTable(["Task", "Why it was left out"], rows, text_columns=2)
