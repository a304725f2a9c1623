"""Accuracy against spend, and the budget."""

from collections.abc import Iterator, Mapping

from moot.analysis.pools import COLUMN
from moot.report import words
from moot.report.blocks import Block, Cell, Chart, Charts, Row, Text, without_blank_columns
from moot.report.charts import axes
from moot.report.charts.canvas import Look
from moot.report.charts.plot import Point, Series, plot
from moot.report.subject import Subject
from moot.report.words import UNITS, amount, money, percent
from moot.schema.result import ArmResult, BaselineResult, Charged, StudyResult, Timing

_MOST_NAMED = 4
_Curve = list[tuple[Charged, float]]


def accuracy_against_spend(subject: Subject) -> list[Block]:
    result, matched = subject.result, subject.manifest.rules.match
    curves = _curves(subject)
    units = sorted(UNITS, key=lambda unit: unit != matched)
    charts = [chart for unit in units for chart in _chart(result, curves, unit, unit == matched and bool(curves))]
    if not charts:
        return [Text("What the arms spent is unknown.")] if result.tasks else []
    named = len(result.arms) <= _MOST_NAMED
    about = f"Each arm is a point, {'with its 95% interval' if named else 'numbered as in the budget table'}."
    if curves:
        about += (
            " Each baseline is a curve, from one run up to the matched budget. A team earns its cost only where it"
            " stands above the curves; the paired differences say whether a gap is more than chance."
        )
    return [Text(about, quiet=True), Charts(charts)]


def _curves(subject: Subject) -> dict[str, _Curve]:
    """Teams share baselines at different sizes, so each is drawn once, as far as any team took it."""
    longest: dict[tuple[str, str, str], tuple[str, BaselineResult]] = {}
    for match, comparison in zip(subject.manifest.matches, subject.result.comparisons, strict=True):
        for rival, baseline in zip(match.rivals, comparison.baselines, strict=True):
            key = rival.pool.key, rival.rule, baseline.selector
            if key not in longest or (baseline.runs or 0) > (longest[key][1].runs or 0):
                longest[key] = match.team, baseline
    names = [baseline.name for _, baseline in longest.values()]
    curves = {}
    for team, baseline in longest.values():
        if baseline.accuracy is not None:
            smaller = [(p.charged, p.accuracy) for p in baseline.curve if p.runs < (baseline.runs or 0) - 1e-6]
            name = baseline.name if names.count(baseline.name) == 1 else f"{baseline.name} for {team}"
            curves[name] = [*smaller, (baseline.charged, baseline.accuracy)]
    return curves


def _chart(result: StudyResult, curves: dict[str, _Curve], unit: str, matched: bool) -> Iterator[Chart]:
    named = len(result.arms) <= _MOST_NAMED
    teams = {
        name: Point(spend, arm.accuracy, arm.interval if named else None, "" if named else str(number), name)
        for number, (name, arm) in enumerate(result.arms.items(), start=1)
        if arm.accuracy is not None and (spend := getattr(arm.charged, unit)) is not None
    }
    groups = {name: [point] for name, point in teams.items()} if named else {"arms": list(teams.values())}
    series = [Series(name, group, Look(number), joined=False) for number, (name, group) in enumerate(groups.items())]
    for name, curve in curves.items():
        along = [Point(spend, rate) for charged, rate in curve if (spend := getattr(charged, unit)) is not None]
        series.append(Series(name, along, Look(len(series), filled=False)))
    spends = [point.x for one in series for point in one.points]
    if any(spends):
        title = f"{UNITS[unit].capitalize()}{' in US dollars' if unit == 'cost' else ''} for one task"
        across = axes.amounts(title, spends, "$" if unit == "cost" else "")
        yield plot(f"By {UNITS[unit]}{', the matched unit' if matched else ''}", across, "Accuracy", series)


def baseline_seconds(subject: Subject) -> dict[tuple[str, str], float]:
    """The serial time of each team's baselines, where times were recorded."""
    lines = subject.loaded.scoreboard.rivals.items()
    return {key: seconds for key, line in lines if (seconds := float(line.mean_charge()[COLUMN["seconds"]])) > 0}


def budget(result: StudyResult, serial: Mapping[tuple[str, str], float] | None = None) -> list[Block]:
    rivals = {comparison.team: comparison.baselines for comparison in result.comparisons}
    rows: list[Row] = []
    for number, (name, arm) in enumerate(result.arms.items(), start=1):
        label = name if len(result.arms) <= _MOST_NAMED else f"{number}. {name}"
        rows.append([Cell(label, arm.protocol), *_figures(arm), *_times(result.timing.get(name))])
        for rival in rivals.get(name, ()):
            runs = f"{amount(rival.runs)} runs{' *' if rival.estimated else ''}"
            rows.append(
                [Cell(f"↳ {rival.name}", runs), *_figures(rival), *_times(None, (serial or {}).get((name, rival.name)))]
            )
    headings = ["Arm", "Accuracy", "Calls", "Input tokens", "Output tokens", "Reasoning tokens", "Cost"]
    headings += ["Tool operations", "No answer", "Missing", "Cut off", "Serial time", "Parallel time", "Calls at once"]
    caption = (
        "What each would be charged for the mean task if it ran alone. No answer and missing count tasks; cut off is a "
        "share of replies. Times are the models' own: one call after another, or each as soon as it can start."
    )
    if any(rival.estimated for listed in rivals.values() for rival in listed):
        caption += " * Runs that could not change a vote were not drawn, and are charged at the mean."
    table = without_blank_columns(headings, rows if result.tasks else [], caption=caption)
    return [table, Text(words.paid_sentence(result.paid), quiet=True)]


def _figures(arm: ArmResult | BaselineResult) -> list[str]:
    charged = arm.charged
    return [
        percent(arm.accuracy),
        *map(amount, (charged.calls, charged.input_tokens, charged.output_tokens)),
        amount(charged.reasoning_tokens) if charged.reasoning_tokens else "-",
        money(charged.cost),
        amount(charged.tool_operations),
        f"{arm.unanswered:,}",
        f"{arm.missing:,}",
        percent(arm.cut_off),
    ]


def _times(timing: Timing | None, serial: float | None = None) -> list[str]:
    if timing is None:
        return [_seconds(serial) if serial else "-", "-", "-"]
    return [_seconds(timing.serial_seconds), _seconds(timing.parallel_seconds), str(timing.peak_concurrency)]


def _seconds(time: float | None) -> str:
    return words.UNKNOWN if time is None else f"{time:,.{1 if time >= 1 else 3}f} s"
