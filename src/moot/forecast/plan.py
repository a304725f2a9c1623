"""The forecast of a study. The JSON of `moot plan` is these fields, by these names."""

from typing import Literal

from msgspec import Struct

from moot.schema.result import Charged

FORMAT = 1


class Spend(Struct, frozen=True):
    """What would really be paid, after sharing, with any calls that are stored already."""

    calls: int
    input_tokens: int | None
    output_tokens: int | None
    total_tokens: int | None
    cost: float | None
    hours: float | None


class PlannedBaseline(Struct, frozen=True):
    name: str
    runs: float | None
    charged: Charged


class PlannedArm(Struct, frozen=True):
    protocol: str
    charged: Charged | None
    """For the mean task. None for an arm that only a pilot can measure."""
    baselines: list[PlannedBaseline]


class Power(Struct, frozen=True, kw_only=True):
    """For a team against its baselines, or for a contrast."""

    name: str
    tasks: int
    """How many its verdict would rest on."""
    variance: float
    """Of the difference on one task: about the share of tasks on which just one side is right."""
    measured: bool
    detectable_gain: float | None
    """The smallest true gain that would be shown four times in five. None if no gain could be."""
    tasks_to_detect_margin: int
    tasks_for_equivalence: int


class Plan(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    name: str
    basis: Literal["rehearsal", "pilot"]
    sampled: int
    """How many tasks were played."""
    tasks: int
    development: int
    margin: float
    paid: Spend | None
    """None if some arm could not be played."""
    at_max_tokens: Spend | None
    """If every reply ran to its `max_tokens`, and every run of a baseline were drawn."""
    stages: dict[str, Spend]
    models: dict[str, Spend]
    arms: dict[str, PlannedArm]
    power: list[Power]
    assumptions: list[str]
    warnings: list[str]
