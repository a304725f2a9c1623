"""A study's forecast as the terminal shows it."""

from collections.abc import Iterator

from rich.console import RenderableType

from moot.forecast.plan import Plan, Spend
from moot.report.layout import line, show_blocks, table
from moot.report.words import UNKNOWN, amount, money
from moot.schema.result import Charged
from moot.util.words import pluralise


def show(plan: Plan) -> None:
    show_blocks(_blocks(plan))


def _blocks(plan: Plan) -> Iterator[list[RenderableType]]:
    yield [line(_headline(plan), "bold"), line(_basis(plan))]
    yield [line(f"Warning: {warning}", "yellow") for warning in plan.warnings]
    yield _totals(plan)
    yield _arms(plan)
    yield _power(plan)
    yield [line(f"Assumed: {assumption}", "dim") for assumption in plan.assumptions]


def _headline(plan: Plan) -> str:
    tasks = pluralise(plan.tasks, "task") + (f" and {plan.development:,} for development" if plan.development else "")
    if (paid := plan.paid) is None:
        return f"{plan.name}: {tasks}, at a cost that only a pilot can tell."
    parts = [f"{_rough(paid.calls)} calls"]
    parts += [f"{_rough(paid.total_tokens)} tokens"] if paid.total_tokens is not None else []
    parts += [money(paid.cost)] if paid.cost is not None else []
    parts += [_duration(paid.hours)] if paid.hours is not None else []
    return f"{plan.name}: {tasks} will take about {', '.join(parts)}."


def _basis(plan: Plan) -> str:
    if plan.basis == "pilot":
        return f"From a pilot of {pluralise(plan.sampled, 'task')}. The totals include calls that are stored already."
    return (
        "From a rehearsal with no model call, so it is rough. --pilot 30 measures it, and the run reuses those calls."
    )


def _totals(plan: Plan) -> list[RenderableType]:
    rows: list[tuple[str, Spend]] = [("expected", plan.paid)] if plan.paid else []
    rows += [(f"  {name}", spend) for name, spend in plan.stages.items() if len(plan.stages) > 1]
    rows += [(f"  model {name}", spend) for name, spend in plan.models.items() if len(plan.models) > 1]
    rows += [("if every reply runs to max_tokens", plan.at_max_tokens)] if plan.at_max_tokens else []
    cells = [
        [name, *map(_rough, (s.calls, s.input_tokens, s.output_tokens)), money(s.cost), _duration(s.hours)]
        for name, s in rows
    ]
    unpriced = plan.paid is not None and plan.paid.cost is None
    hint = [line("For a cost, give each model `price: {input: ..., output: ...}`.", "dim")] if unpriced else []
    return [table(["paid in all", "calls", "in", "out", "cost", "time"], cells), *hint] if rows else []


def _arms(plan: Plan) -> list[RenderableType]:
    def row(name: str, charged: Charged | None) -> list[str]:
        if charged is None:
            return [name, *[UNKNOWN] * 4]
        return [name, *map(amount, (charged.calls, charged.input_tokens, charged.output_tokens)), money(charged.cost)]

    rows = []
    for name, arm in plan.arms.items():
        rows.append(row(name, arm.charged))
        rows += [row(f"  {rival.name} x{amount(rival.runs)}", rival.charged) for rival in arm.baselines]
    return [table(["charged for the mean task", "calls", "in", "out", "cost"], rows)]


def _power(plan: Plan) -> list[RenderableType]:
    rows = [
        [
            power.name,
            f"{power.tasks:,}",
            "none" if power.detectable_gain is None else f"{100 * power.detectable_gain:.1f} points",
            f"{power.tasks_to_detect_margin:,}",
            f"{power.tasks_for_equivalence:,}",
        ]
        for power in plan.power
    ]
    margin = f"{100 * plan.margin:g} points"
    headings = ["verdict for", "tasks", "smallest detectable gain", f"tasks to detect {margin}", "tasks to show a tie"]
    return [table(headings, rows), line("Each with a chance of four in five.", "dim")] if rows else []


def _rough(count: int | None) -> str:
    return UNKNOWN if count is None else f"{float(f'{count:.3g}'):,.0f}"


def _duration(hours: float | None) -> str:
    if hours is None:
        return "-"
    return f"{hours:,.1f} hours" if hours >= 1.5 else pluralise(max(round(60 * hours), 1), "minute")
