"""Live traffic, in words and for the terminal."""

from collections.abc import Iterator, Sequence

from rich.console import RenderableType

from moot.report.layout import line, table
from moot.report.words import UNITS, amount, money, percent, spent
from moot.schema.traffic_result import Behaviour, Traffic
from moot.util.words import pluralise

_NOTHING = Behaviour(runs=0)


def traffic_sentence(traffic: Traffic) -> str:
    endings = ", ".join(f"{count:,} {ending}" for ending, count in traffic.endings.items())
    errors = ", ".join(f"{code} ({count:,})" for code, count in traffic.errors.items())
    paid = traffic.paid
    return (
        f"{pluralise(traffic.requests, 'request')} from {traffic.first} to {traffic.last}: {endings}."
        + (f" A fallback replied to {traffic.fallbacks:,}." if traffic.fallbacks else "")
        + (f" Errors: {errors}." if errors else "")
        + f" They took {pluralise(paid.calls, 'call')}, {amount(paid.input_tokens)} input and "
        + f"{amount(paid.output_tokens)} output tokens{f', {money(paid.cost)}' if paid.cost else ''}."
    )


def traffic_rows(traffic: Traffic) -> list[list[str]]:
    """Each figure's name, its live value and the study's."""
    sides = traffic.live, traffic.studied or _NOTHING
    rows = [
        ["escalated", *(percent(side.escalation.value) for side in sides)],
        ["first answers agree", *(percent(side.agreement.value) for side in sides)],
        [f"mean {UNITS[traffic.unit]}", *(spent(side.cost, traffic.unit) if side.runs else "-" for side in sides)],
        *(
            [
                f"final answer from agent {seat + 1} ({model}) alone",
                *(percent(side.unique[seat].value if seat < len(side.unique) else None) for side in sides),
            ]
            for seat, model in enumerate(traffic.models)
        ),
    ]
    return [row for row in rows if set(row[1:]) != {"-"}]


def blocks(served: Sequence[Traffic]) -> Iterator[list[RenderableType]]:
    for traffic in served:
        headings = ["", f"live ({traffic.live.runs:,})", f"study ({(traffic.studied or _NOTHING).runs:,})"]
        yield [
            line(f"Live traffic to {traffic.arm}", "bold"),
            line(traffic_sentence(traffic)),
            *([table(headings, rows)] if (rows := traffic_rows(traffic)) else []),
            *(line(f"Warning: {warning}", "yellow") for warning in traffic.warnings),
        ]
