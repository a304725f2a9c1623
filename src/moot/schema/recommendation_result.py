"""The `recommendation` of a result, or why it has none, and the ranking of its designs."""

from typing import Any, Literal

from msgspec import Struct

from moot.analysis.intervals import Interval

DesignKind = Literal["arm", "baseline", "routed"]


class DesignOption(Struct, frozen=True, kw_only=True):
    """One design that could be deployed."""

    name: str
    """What `moot serve --arm` takes."""
    kind: DesignKind
    about: str
    accuracy: float
    cost: float
    """For the mean task, in the matched unit."""
    difference: float
    """Its score less the best design's."""
    interval: Interval | None
    """None for the best design itself."""


class Budget(Struct, frozen=True, kw_only=True):
    """The most to spend on the mean task in production."""

    cost: float | None = None
    tokens: int | None = None


WhyNot = Literal[
    "over budget", "breaks a limit", "worse", "scored lower", "no shown gain", "cannot be served", "not measured"
]
"""Why a design was not chosen.

`worse` means that an interval shows it, allowing for the number of rivals. `scored lower` means that none does, but the
design is too far behind to risk.
"""


class RankedDesign(Struct, frozen=True, kw_only=True):
    name: str
    kind: DesignKind
    description: str
    """What it does, in everyday words that can follow "you should"."""
    tasks: int
    """How many tasks its figures come from. A routing policy's leave out those that it was tuned on."""
    accuracy: float | None
    """As measured, with no allowance for having been picked."""
    interval: Interval | None
    dollars: float | None
    """For the mean task, as it would be billed, with any discount for cached prompts."""
    tokens: float | None
    """Input and output, for the mean task."""
    frontier: bool
    """Whether no other design scored as much for less, or more for the same."""
    servable: bool
    """Whether `moot serve --arm NAME` runs it."""
    why_not: WhyNot | None
    """Why it was not chosen. None for the choice, and for a design with no fault of its own when there is no choice."""
    limits: list[str] = []
    """The labels of the limits that it is not shown to keep."""


NoRecommendationCause = Literal[
    "no tasks", "failed check", "over budget", "limits", "unknown cost", "no better than nothing", "people disagree"
]


class NoRecommendation(Struct, frozen=True, kw_only=True):
    cause: NoRecommendationCause
    reason: str
    """Whole sentences in everyday words, with what to do."""
    cheapest: str | None = None
    """If nothing is within the budget, the name of the cheapest design that keeps the limits."""
    ranked_by: str = "total_tokens"
    ranking: list[RankedDesign] = []


class Recommendation(Struct, frozen=True, kw_only=True):
    """Within the budget and the limits, the cheapest design that the evidence cannot separate from the best."""

    unit: str
    choice: DesignOption
    best: DesignOption
    """The design with the highest score within the budget and the limits."""
    unproven: DesignOption | None
    """The cheapest design below the choice that scored within the margin, but whose interval passes it."""
    most_lost: float
    """The most accuracy that the choice could lose to another design within the budget and the limits."""
    arm: dict[str, Any] | None
    """The choice, as an entry of `arms:`. None for an arm that cannot be written out, such as an imported one."""
    yaml: str | None
    """The same, ready to paste under `arms:`."""
    notes: list[str]
    expected_accuracy: float = 0.0
    """The accuracy to quote for the choice. It allows for the luck of having been picked."""
    expected_interval: Interval = (0.0, 1.0)
    provisional: bool = False
    """Whether more tasks could well change the choice."""
    ranked_by: str = "total_tokens"
    """`cost` if every design's price is known, else `total_tokens`, or failing that the matched unit."""
    ranking: list[RankedDesign] = []
    """The choice, then the others that are within the budget and the limits, then the rest, each by accuracy."""
