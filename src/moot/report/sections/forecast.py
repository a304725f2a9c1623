"""A study's forecast, for `moot plan`."""

from moot.forecast.plan import Plan, PlannedSpend
from moot.forecast.search_cost import SearchCost
from moot.report.blocks import Block, Bullets, DataTable, Heading, Paragraph, Row, TableCell
from moot.report.formatting import UNKNOWN, format_amount, format_money
from moot.schema.result import Charged
from moot.study.candidates import format_rough
from moot.util.text import pluralise


def forecast_blocks(plan: Plan) -> list[list[Block]]:
    """The blocks in groups, as `print_blocks` takes them."""
    return [
        [Heading(_headline(plan)), Paragraph(_basis(plan))],
        [Bullets(plan.warnings, "warning")],
        [_total_table(plan), _arm_table(plan), _power_table(plan)],
        [Paragraph(f"Assumed: {assumption}", style="quiet") for assumption in plan.assumptions],
    ]


def search_notice(cost: SearchCost, *, has_tools: bool) -> str:
    """What a search says before its first paid call."""

    def amount(spend: PlannedSpend, *, up: bool = False) -> str:
        return format_rough(spend.cost or spend.total_tokens or 0, "cost" if spend.cost else "total_tokens", up=up)

    likely = cost.remaining or cost.likely
    opening = "Resuming the search. The rest" if cost.remaining else "The search"
    text = f"{opening} will probably cost about {amount(likely)} in {_format_rough(likely.calls)} calls"
    if cost.if_shorter:
        text = (
            f"{opening} will probably cost between {amount(likely)} and {amount(cost.if_shorter)}, since shorter "
            "replies let more designs fit the budget"
        )
    text += f", and at most about {amount(cost.most, up=True)} if every reply runs to its limit."
    text += " Agents with tools may take more steps than that assumes, so only a cap is a firm limit." * has_tools
    return " ".join([text, *cost.warnings])


def _headline(plan: Plan) -> str:
    tasks = pluralise(plan.tasks, "task") + (f" and {plan.development:,} for development" if plan.development else "")
    if (paid := plan.paid) is None:
        return f"{plan.name}: {tasks}, at a cost that only a pilot can tell."
    text = f"{plan.name}: {tasks} will take about {_format_spend(paid)}."
    if left := plan.remaining:
        text += f" Given what is stored, about {_format_spend(left)} remain." if left.calls else " All are stored."
    return text


def _format_spend(spend: PlannedSpend) -> str:
    parts = [f"{_format_rough(spend.calls)} calls"]
    parts += [f"{_format_rough(spend.total_tokens)} tokens"] if spend.total_tokens is not None else []
    parts += [format_money(spend.cost)] if spend.cost is not None else []
    parts += [_format_hours(spend.hours)] if spend.hours is not None else []
    return ", ".join(parts)


def _basis(plan: Plan) -> str:
    if plan.basis == "pilot":
        return f"From a pilot of {pluralise(plan.sampled, 'task')}. The totals include calls that are stored already."
    return (
        "From a rehearsal with no model call, so it is rough. --pilot 30 measures it, and the run reuses those calls."
    )


def _total_table(plan: Plan) -> DataTable:
    def row(name: str, spend: PlannedSpend, *, nested: bool = False) -> Row:
        counts = map(_format_rough, (spend.calls, spend.input_tokens, spend.output_tokens))
        return [TableCell(name, nested=nested), *counts, format_money(spend.cost), _format_hours(spend.hours)]

    rows = [row("expected", plan.paid)] if plan.paid else []
    rows += [row(name, spend, nested=True) for name, spend in plan.stages.items() if len(plan.stages) > 1]
    rows += [row(f"model {name}", spend, nested=True) for name, spend in plan.models.items() if len(plan.models) > 1]
    rows += [row("the simulated user", plan.user, nested=True)] if plan.user else []
    rows += [row("not stored yet", plan.remaining)] if plan.remaining else []
    rows += [row("if every reply runs to max_tokens", plan.at_max_tokens)] if plan.at_max_tokens else []
    unpriced = plan.paid is not None and plan.paid.cost is None
    caption = "For a cost, give each model `price: {input: ..., output: ...}`." if unpriced else ""
    if plan.paid and plan.at_max_tokens and plan.at_max_tokens.calls < plan.paid.calls and not plan.remaining:
        caption = (
            f"Long replies use up the budget or the cap sooner, so the last row has fewer calls. {caption}".strip()
        )
    return DataTable(["paid in all", "calls", "in", "out", "cost", "time"], rows, caption=caption)


def _arm_table(plan: Plan) -> DataTable:
    def row(name: str, charged: Charged | None, *, nested: bool = False) -> Row:
        label = TableCell(name, nested=nested)
        if charged is None:
            return [label, *[UNKNOWN] * 4]
        counts = map(format_amount, (charged.calls, charged.input_tokens, charged.output_tokens))
        return [label, *counts, format_money(charged.cost)]

    rows = []
    for name, arm in plan.arms.items():
        rows.append(row(name, arm.charged))
        rows += [row(f"{b.name} x{format_amount(b.runs)}", b.charged, nested=True) for b in arm.baselines]
    return DataTable(["charged for the mean task", "calls", "in", "out", "cost"], rows)


def _power_table(plan: Plan) -> DataTable:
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
    return DataTable(headings, rows, caption="Each with a chance of four in five.")


def _format_rough(count: int | None) -> str:
    return UNKNOWN if count is None else f"{float(f'{count:.3g}'):,.0f}"


def _format_hours(hours: float | None) -> str:
    if hours is None:
        return "-"
    return f"{hours:,.1f} hours" if hours >= 1.5 else pluralise(max(round(60 * hours), 1), "minute")
