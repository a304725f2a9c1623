"""A compact record of every run, with only what budget matching needs: its vote, its score and its cost."""

import math
from array import array
from collections.abc import Sequence
from sys import intern

import numpy as np
from numpy.typing import NDArray

from moot.records.turn import Outcome

COLUMNS = (
    "calls", "input_tokens", "output_tokens", "total_tokens", "reasoning_tokens", "cost",
    "tool_operations", "documents", "runs", "replies", "cut_off", "seconds",
)  # fmt: skip
COLUMN = {name: number for number, name in enumerate(COLUMNS)}

Amounts = NDArray[np.float64]
"""One value for each of COLUMNS. NaN is unknown, and stays so in any sum."""


def _outcome_amounts(outcome: Outcome, *, runs: int = 1) -> list[float]:
    """The outcome's value for each of COLUMNS. Pass `runs=0` for a selector's pick, to count only its own calls."""
    usage, turns = outcome.usage, [turn for turn in outcome.turns if runs or turn.calls]
    measured = (
        usage.calls, usage.input_tokens, usage.output_tokens, usage.total_tokens, usage.reasoning_tokens, usage.cost,
        sum(len(turn.tools) for turn in turns),
        len({(turn.agent, document) for turn in turns for document in turn.evidence}),
        runs,
        len(turns),
        sum(math.nan if turn.finish == "unknown" else turn.finish == "length" for turn in turns),
        sum(turn.seconds for turn in turns),
    )  # fmt: skip
    return [math.nan if amount is None else amount for amount in measured]


class Pool:
    """The runs of one arm on one task, in the order of their draws. A team's pool holds one."""

    __slots__ = ("_amounts", "_opening", "broken", "scores", "varied_at", "votes")

    def __init__(self) -> None:
        self.votes: list[str | None] = []
        self.scores: list[float] = []
        self.broken = False
        """Whether a run is missing. Later runs are then ignored, so that the pool is always the first draws."""
        self.varied_at: int | None = None
        """The index of the first run whose text differs from that of run 0."""
        self._amounts = array("d")
        self._opening = 0

    def __len__(self) -> int:
        return len(self.votes)

    def add(self, outcome: Outcome, *, runs: int = 1) -> None:
        self.broken = self.broken or outcome.status == "missing"
        if self.broken:
            return
        if not self.votes:
            self._opening = outcome.opening
        elif self.varied_at is None and outcome.opening != self._opening:
            self.varied_at = len(self.votes)
        self.votes.append(None if outcome.vote is None else intern(outcome.vote))
        self.scores.append(outcome.score or 0.0)
        self._amounts.extend(_outcome_amounts(outcome, runs=runs))

    def weighted(self, weights: Sequence[float] | Amounts) -> Amounts:
        """The weighted sum of the amounts of the first `len(weights)` runs."""
        rows = np.frombuffer(self._amounts, count=len(weights) * len(COLUMNS)).reshape(-1, len(COLUMNS))
        total: Amounts = np.dot(weights, rows)
        return total


class RunPools:
    """Every pool so far, by key, task position and repeat. A selector's picks are also keyed by `size`."""

    def __init__(self) -> None:
        self._pools: dict[tuple[str, int], dict[tuple[int, int], Pool]] = {}

    def pool(self, key: str, position: int, repeat: int, size: int = 0) -> Pool:
        pools = self._pools.setdefault((key, size), {})
        if (position, repeat) not in pools:
            pools[position, repeat] = Pool()
        return pools[position, repeat]
