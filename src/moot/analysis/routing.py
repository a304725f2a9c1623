"""What a gate on a team's first answers would have scored and cost, read from a run in which the team always met."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import nan

import numpy as np
from msgspec import Struct

from moot.analysis.diagnostics.grid import score_of, states_answer
from moot.analysis.figures import Flags
from moot.analysis.intervals import Floats
from moot.analysis.votes import plurality_score
from moot.protocols.routed_reasons import doubt
from moot.records.call import Unit
from moot.records.turn import Outcome, Turn
from moot.util.hashing import digest

_CONFIDENCES = (0.7, 0.9)


class Gate(Struct, frozen=True):
    """The `routed` protocol's options of the same names."""

    first: int
    quorum: int
    confidence: float | None = None

    def __str__(self) -> str:
        sure = "" if self.confidence is None else f", at {self.confidence:.0%} confidence"
        if self.first == 1:
            return f"the first agent gives an answer{sure}"
        some = f"{self.quorum} of " if self.quorum < self.first else "all " if self.first > 2 else ""
        return f"{some}{self.first} first answers agree{sure}"


def gates(seats: int, *, confident: bool) -> Iterator[Gate]:
    """The default gate, and then the others worth trying."""
    for confidence in (None, *(_CONFIDENCES if confident else ())):
        for first in dict.fromkeys((seats, *range(min(seats, 3), 0, -1))):
            for quorum in dict.fromkeys((first, first // 2 + 1)):
                yield Gate(first, quorum, confidence)


def first_answers(outcome: Outcome, seats: int) -> list[Turn] | None:
    """Each seat's independent first answer. None unless the run opened with just those."""
    turns = list(outcome.turns[:seats])
    alone = all(states_answer(t) and t.agent == seat and not t.round and not t.saw for seat, t in enumerate(turns))
    return turns if alone and len(turns) == seats else None


def for_choosing(groups: Sequence[str], seed: int) -> Flags:
    """A seeded third of the tasks, in whole groups. Adding tasks moves none from one side to the other."""
    return np.array([int.from_bytes(digest(seed, "routing", group)) % 3 == 0 for group in groups], dtype=np.bool_)


@dataclass(frozen=True)
class Replay:
    """Arrays of task x repeat. Scores and costs are NaN where the team's run is missing."""

    cheap: Floats
    """What the first answers alone score."""
    team: Floats
    cheap_cost: Floats
    team_cost: Floats
    escalated: Flags

    @property
    def scores(self) -> Floats:
        return np.asarray(np.where(self.escalated, self.team, self.cheap).mean(axis=1))

    @property
    def costs(self) -> Floats:
        return np.asarray(np.where(self.escalated, self.team_cost, self.cheap_cost).mean(axis=1))

    def scores_within(self, budget: float) -> Floats | None:
        """If it escalated so much less often that it cost `budget`. None if the first answers alone cost more."""
        least, most = float(np.nanmean(self.cheap_cost.mean(axis=1))), float(np.nanmean(self.costs))
        if budget < least:
            return None
        cheap, share = self.cheap.mean(axis=1), (budget - least) / (most - least) if budget < most else 1.0
        return np.asarray(cheap + share * (self.scores - cheap))

    @property
    def helped(self) -> Flags:
        return self.team > self.cheap + 1e-9


def replay(runs: Sequence[Sequence[Outcome]], gate: Gate, unit: Unit) -> Replay:
    """`runs` holds each task's repeats, which opened with `first_answers`."""
    cells = np.array([[_cell(outcome, gate, unit) for outcome in repeats] for repeats in runs], dtype=np.float64)
    return Replay(cells[..., 0], cells[..., 1], cells[..., 2], cells[..., 3], cells[..., 4] == 1)


def _cell(outcome: Outcome, gate: Gate, unit: Unit) -> tuple[float | None, ...]:
    if outcome.status == "missing":
        return nan, nan, nan, nan, 0
    turns = outcome.turns[: gate.first]
    cheap = plurality_score([turn.vote for turn in turns], [score_of(turn) for turn in turns])
    spent = sum(turn.usage.amount(unit) or 0 for turn in turns)
    escalated = bool(doubt(turns, gate.quorum, gate.confidence))
    return cheap, score_of(outcome), spent, outcome.usage.amount(unit), escalated
