"""What else differs between two arms, and so may be the cause of a difference in place of discussion."""

from collections.abc import Mapping, Sequence

from moot.records.turn import Outcome
from moot.schema.manifest import ArmRecord, ModelEntry
from moot.util.words import join_names


def _selector(setup: ArmRecord) -> tuple[str, str | None]:
    return "plurality" if setup.selector == "auto" else setup.selector, setup.judge


def shares_first_prompt(first: Sequence[Outcome], second: Sequence[Outcome]) -> bool:
    """Equal first requests are one call, so arms that open alike have calls in common."""
    opened = {key for outcome in first[:20] for turn in outcome.turns for key in turn.calls[:1]}
    return any(key in opened for outcome in second[:200] for turn in outcome.turns for key in turn.calls[:1])


def confounds(first: ArmRecord, second: ArmRecord, models: Mapping[str, ModelEntry], *, open_alike: bool) -> list[str]:
    def seated(setup: ArmRecord) -> set[str]:
        return {models[seat.model].identity if seat.model in models else seat.model for seat in setup.seats}

    def each(setup: ArmRecord, field: str) -> set[str]:
        return {repr(getattr(seat, field)) for seat in setup.seats}

    differing = {
        "models": seated(first) != seated(second),
        "temperature": each(first, "temperature") != each(second, "temperature"),
        "reply length": each(first, "max_tokens") != each(second, "max_tokens"),
        "personas": each(first, "persona") != each(second, "persona"),
        "tools": each(first, "tools") != each(second, "tools"),
        "evidence": (first.evidence, each(first, "evidence")) != (second.evidence, each(second, "evidence")),
    }
    # Any of those makes the first requests differ, whatever their wording.
    differing["first prompt"] = first.prompt != second.prompt or not (open_alike or any(differing.values()))
    differing["selector"] = _selector(first) != _selector(second)
    return [name for name, differs in differing.items() if differs]


def sentence(names: Sequence[str], other: str) -> str:
    cause = "so that, and not discussion, may be the cause of any difference"
    return f"It differs from {other} in {join_names(names)}, {cause}."
