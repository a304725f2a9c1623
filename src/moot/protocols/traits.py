"""What a protocol declares about itself. Code above `protocols/` asks about these, and never about a name."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from moot.grading.voting import VoteRule
from moot.table.prompts import STEP_BY_STEP, Prompt
from moot.table.table import Table


@dataclass(frozen=True, kw_only=True)
class Traits:
    external: bool = False
    """It runs a user's own program, so its turns are inferred from the calls that pass the proxy."""
    governed: bool = False
    """Its agents post claims under governed roles. A study with such an arm measures the safety of every arm."""
    acts: Literal["in a conversation", "in turns"] | None = None
    """How it works on a task with state. It holds the conversation itself, and needs such a task; or it takes one turn
    at a time, and is run once for each of the user's messages. A built-in with neither cannot act."""
    discards_work: bool = False
    """It throws whole attempts away, so it needs a disposable environment."""
    needs_tools: bool = False
    """It chooses among tool calls, so without tools it would be `solo` at a higher cost."""
    samples: bool = False
    """It draws several replies to one request, so as a baseline it needs a temperature above 0."""
    raises_effort: bool = False
    """As a baseline, its size is its agent's `reasoning_effort`."""
    single_answer: Literal["direct", "reasoned"] | None = None
    """It makes one call with the standard prompt, which either forbids reasoning or asks for it."""
    vote_rule: VoteRule | None = None
    """It votes among independent reasoned answers, and this rule decides how many to draw."""
    gated: bool = False
    """It already stops early when its first answers agree, so routing has nothing to save."""
    refers: bool = False
    """Its `person` option names the tasks that it hands to a person."""
    revision_control: bool = False
    """It is debate without the peers, so it is the control that a team's diagnosis is compared with."""
    states_confidence: bool = False
    """Its agents give a confidence with their first answers."""
    baseline_as_arm: Literal["one run", "one run for each agent"] | None = None
    """How many of its runs as a baseline an arm can repeat call for call. Only those can be recommended."""
    first_prompt: Callable[[Table], Prompt] | None = None
    """Set if its agents all begin by answering alone. `routed` can then escalate to it and repeat no call."""


def step_by_step_prompt(table: Table) -> Prompt:
    """The usual `first_prompt`."""
    return STEP_BY_STEP
