"""Figures and verdicts in words, the same in every kind of report."""

import math

from moot.analysis.intervals import Interval
from moot.records.stops import CAP_REACHED, RUN_OFFLINE
from moot.schema.result import Comparison, Paid, StudyResult
from moot.util.words import pluralise

UNKNOWN = "unknown"
UNITS = {
    "total_tokens": "total tokens",
    "output_tokens": "output tokens",
    "reasoning_tokens": "reasoning tokens",
    "calls": "calls",
    "cost": "cost",
}
_REMEDIES = {CAP_REACHED: "with a higher `cap`", RUN_OFFLINE: "without --offline"}


def percent(rate: float | None) -> str:
    return "-" if rate is None else f"{100 * rate:.1f}%"


def points(difference: float | None) -> str:
    """A difference of rates. One that is not zero is never shown as zero, since its sign may decide a verdict."""
    if difference is None:
        return "-"
    if abs(difference) < 1e-9:
        return "0.0"
    return f"{100 * difference:+.1f}" if abs(difference) >= 0.0005 else f"{100 * difference:+.1g}"


def span(interval: Interval | None) -> str:
    return "-" if interval is None else f"{points(interval[0])} to {points(interval[1])}"


def amount(value: float | None) -> str:
    if value is None:
        return UNKNOWN
    return f"{value:,.0f}" if value >= 100 or value == int(value) else f"{value:.1f}"


def money(dollars: float | None) -> str:
    if dollars is None:
        return UNKNOWN
    if dollars >= 0.1 or not dollars:
        return f"${dollars:,.2f}"
    return f"${dollars:.{max(6, 1 - math.floor(math.log10(dollars)))}f}".rstrip("0")


def spent(cost: float | None, unit: str) -> str:
    return money(cost) if unit == "cost" else amount(cost)


def spent_with_unit(cost: float | None, unit: str) -> str:
    return spent(cost, unit) + ("" if unit == "cost" else f" {UNITS[unit]}")


def level(confidence: float) -> str:
    return f"{100 * confidence:.4g}%"


def verdict_sentence(result: StudyResult, comparison: Comparison) -> str:
    """What was measured, bounded by the protocol, the tasks and the budget."""
    if comparison.difference is None:
        return comparison.reason
    arm, unit = result.arms[comparison.team], UNITS[comparison.match]
    best = next(baseline for baseline in comparison.baselines if baseline.name == comparison.against)
    ratio = comparison.cost_ratio
    budget = f"at an unknown ratio of {unit}" if ratio is None else f"using {ratio:.2f} times its {unit}"
    which = ", the best baseline" if len(comparison.baselines) > 1 else ""
    protocol = "" if arm.protocol == comparison.team else f" ({arm.protocol})"
    where = " on the tasks that both finished" if arm.missing or best.missing else ""
    return (
        f"On {pluralise(result.tasks, 'task')}, {comparison.team}{protocol} scored {percent(arm.accuracy)} against "
        f"{percent(best.accuracy)} for {best.name}{which}, {budget}: a difference of "
        f"{points(comparison.difference)} points{where} "
        f"({level(comparison.confidence)} interval {span(comparison.interval)})."
    )


def next_step(comparison: Comparison, *, choose: bool = True) -> str:
    """What an inconclusive study can do about it."""
    parts = []
    if comparison.more_tasks:
        more = pluralise(comparison.more_tasks, "more task")
        parts.append(f"About {more} would probably settle even a close call; a wide gap needs far fewer.")
    if choose and (choice := comparison.provisional):
        name = comparison.team if choice.choice == "team" else comparison.against
        parts.append(f"Until then use {name}, which loses at most {100 * choice.most_lost:.1f} points.")
    return " ".join(parts)


def paid_sentence(paid: Paid) -> str:
    tokens = f"{amount(paid.input_tokens)} input and {amount(paid.output_tokens)} output tokens"
    cost = f", {money(paid.cost)}" if paid.cost else ""
    return f"Paid in this folder: {pluralise(paid.calls, 'call')}, {tokens}{cost}."


def stop_sentence(result: StudyResult) -> str:
    if not result.stopped:
        return ""
    remedy = next((f" {remedy}" for reason, remedy in _REMEDIES.items() if result.stopped.endswith(reason)), "")
    resume = "" if result.complete else f" Run it again{remedy} to resume."
    return f"Stopped with {result.tasks:,} of {pluralise(result.planned, 'task')} judged: {result.stopped}.{resume}"
