"""The registration with its predictions and limits, and the tuning."""

import json
from collections.abc import Collection, Iterator
from datetime import datetime

from moot.report.blocks import Block, Bullets, DataTable, Heading, Paragraph, TextStyle, note_paragraphs
from moot.report.formatting import UNITS, first_items, format_percent, format_spend, quote
from moot.schema.figure_paths import design_figure
from moot.schema.registration_result import Limit, Prediction, Registration, Tuning
from moot.util.errors import did_you_mean
from moot.util.text import pluralise

_MAX_MISSES = 2
_MAX_CHANGES = 12
_OUTCOMES = {True: "held", False: "failed", None: "not measured"}


def registration_blocks(registration: Registration | None, *, so_far: bool = False) -> list[Block]:
    """`so_far` marks the outcomes as those of an unfinished study."""
    if registration is None:
        return []
    tables = prediction_table(registration, so_far=so_far), limit_table(registration, so_far=so_far)
    return [*_history(registration), *tables]


def _history(registration: Registration) -> list[Block]:
    """When the study was registered, and each deviation or amendment since."""
    if registration.hash is None or registration.registered_at is None:
        text = "Not registered, so nothing shows that the predictions and limits came before the result."
        return [Paragraph(text, style="caution")]
    calls, deviations = registration.calls_before, registration.deviations
    style: TextStyle = "caution" if deviations or calls or registration.earlier else "plain"
    text = (
        f"Registered as {registration.hash[:12]} on {_format_date(registration.registered_at)}, "
        + (f"after {pluralise(calls, 'call')} had been made in this folder. " if calls else "before any call. ")
        + (f"{pluralise(len(deviations), 'deviation')}:" if deviations else "No deviation.")
    )
    blocks: list[Block] = [Paragraph(text, style=style), _change_list(deviations)]
    for old in reversed(registration.earlier):
        when = f"after {pluralise(old.calls_before, 'call')}" if old.calls_before else "before any call"
        text = f"Registered earlier as {old.hash[:12]} on {_format_date(old.registered_at)}, {when}; then amended:"
        blocks += [Paragraph(text, style=style), _change_list(old.changes)]
    return blocks


def _change_list(changes: list[str]) -> Bullets:
    return Bullets(first_items(changes, _MAX_CHANGES, "and {} more, which --json lists."), "caution")


def prediction_table(registration: Registration | None, *, so_far: bool = False) -> DataTable:
    rows = [
        [_label(p), _OUTCOMES[p.held], f"{p.comparison} {_format_json(p.value)}", _format_json(p.observed)]
        for p in (registration.predictions if registration else ())
    ]
    headings = ["Prediction", "Outcome so far" if so_far else "Outcome", "Predicted", "Observed"]
    return DataTable(headings, rows, text_columns=2)


def limit_table(registration: Registration | None, *, so_far: bool = False) -> DataTable:
    rows = []
    for limit in registration.limits if registration else ():
        allowed = f">= {_format_json(limit.at_least)}" if limit.at_most is None else f"<= {_format_json(limit.at_most)}"
        measured = _format_json(limit.observed), _format_json(limit.bound)
        rows.append([_label(limit), limit.arm or "-", _limit_outcome(limit), allowed, *measured])
    headings = ["Limit on harm", "Arm", "Outcome so far" if so_far else "Outcome", "Allowed", "Observed", "Bound"]
    caption = "A limit is judged on the bound: the worse end of the figure's interval."
    return DataTable(headings, rows, text_columns=3, caption=caption)


def _limit_outcome(limit: Limit) -> str:
    if limit.met:
        return "met"
    if limit.observed is None or limit.bound is None:
        return "failed: not measured"
    return "failed: too few tasks to show it" if limit.excess <= 0 else "failed"


def describe_misses(registration: Registration | None, harms: Collection[str] = ()) -> Iterator[str]:
    """For each limit that failed, a sentence on the nearest miss. `harms` names those that the runs reported."""
    failed = [limit for limit in registration.limits if limit.fails] if registration else []
    for label in list(dict.fromkeys(limit.label for limit in failed))[:_MAX_MISSES]:
        nearest = min((limit for limit in failed if limit.label == label), key=lambda limit: limit.excess)
        # With no label of its own, a limit has the path of its figure.
        what = quote(label.removeprefix(f"arms.{nearest.arm}."))
        if nearest.observed is None:
            group, _, name = (design_figure(nearest.figure or "") or "").partition(".")
            is_unknown = group == "harms" and name not in harms
            hint = f" No run reported such a harm. {did_you_mean(name, harms)}" if is_unknown else ""
            yield f"{what} could not be measured.{hint}"
            continue
        side, allowed = ("least", nearest.at_least) if nearest.at_most is None else ("most", nearest.at_most)
        who = quote(nearest.arm) if nearest.arm else "the study"
        hope = " That is within the limit, so more tasks may show it." * (nearest.excess < 0)
        bound, seen = (
            f"{100 * value:.3g}%" if nearest.answer and value else _format_json(value)
            for value in (allowed, nearest.observed)
        )
        yield f"{what} must be at {side} {bound}, and was {seen} for {who}.{hope}"


def only_lacks_proof(registration: Registration | None, arm: str, labels: Collection[str]) -> bool:
    """Whether none of the arm's own figures was seen to be outside these limits, which it failed for lack of proof."""
    limits = [limit for limit in registration.limits if limit.arm == arm and limit.fails] if registration else []
    is_broken = any(limit.observed is not None and limit.excess > 0 for limit in limits)
    return set(labels) <= {limit.label for limit in limits} and not is_broken


def tuning_blocks(tuning: Tuning | None) -> list[Block]:
    if tuning is None:
        return []
    rows = []
    for search in tuning.searches:
        chosen = search.trials[search.chosen]
        name = f"{search.baseline} for {search.team}" if search.baseline else search.team
        settings = ", ".join(f"{key}: {_format_json(value)[:80]}" for key, value in chosen.settings.items())
        effort = format_spend(search.effort, tuning.unit)
        rows.append([name, settings, str(len(search.trials)), format_percent(chosen.accuracy), effort])
    split = f"Tuned on {pluralise(tuning.development, 'development task')}, and judged on {tuning.held_out:,} held out."
    headings = ["Tuned", "Chosen", "Trials", "Development accuracy", f"Effort ({UNITS[tuning.unit]})"]
    table = DataTable(headings, rows, text_columns=2)
    return [Heading("Tuning"), Paragraph(split), table, *note_paragraphs(tuning.notes)]


def _label(claim: Prediction | Limit) -> str:
    return claim.label if claim.footing == "registered" else f"{claim.label} ({claim.footing})"


def _format_json(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    if isinstance(value, list):
        return f"[{', '.join(map(_format_json, value))}]"
    return "-" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _format_date(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d at %H:%M %Z}"
