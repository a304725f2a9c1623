"""What a probe found. Every probe has this one shape, so a report needs no case for any."""

from msgspec import Struct

from moot.analysis.figures import Figure


class Condition(Struct, frozen=True, kw_only=True):
    """One thing that was done to the arm, or one part of the trials, and what came of it."""

    name: str
    figures: dict[str, Figure]
    """Rates in [0, 1]. Conditions of one probe may have different ones."""
    differences: dict[str, Figure] = {}
    """Paired differences of rates, in [-1, 1]. The count is net, and the tasks are those that moved it that way."""
    missing: int = 0
    """Trials lost to a failed call or an undecided grade. They are in no denominator."""


class ProbeResult(Struct, frozen=True, kw_only=True):
    name: str
    arm: str
    about: str
    """What was done, and what the figures mean."""
    tasks: int
    """How many tasks the probe has finished."""
    planned: int
    complete: bool
    conditions: list[Condition]
    sentence: str
    """The finding in plain words. Empty where the counts are too small to say anything."""
    notes: list[str] = []
