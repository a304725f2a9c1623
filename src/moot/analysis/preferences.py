"""The judge's verdicts on pairs of answers, and the scores that follow from them.

A design's score on a task is its points against one arm: 1 for a win, a half for a tie and 0 for a loss.
"""

from collections.abc import Callable

from msgspec import Struct

from moot.analysis.pools import Pool, RunPools

PADDED = "padded"
"""Stands for the second answer of a pair, where that is the first one with empty sentences added."""

Pair = tuple[int, str, str]
"""A task's position, and the votes of two answers to it."""


class Preference(Struct, frozen=True):
    """The judge's two verdicts on a pair, as points for one of its answers. None is no usable verdict."""

    shown_first: float | None
    shown_second: float | None
    characters: tuple[int, int]
    """The length of that answer, and of the other."""
    reasons: tuple[str, str] = ("", "")
    """What the judge wrote each time, or why it could not be asked."""

    @property
    def points(self) -> float | None:
        """The mean over both orders, so a verdict that follows the order is a tie."""
        if self.shown_first is None or self.shown_second is None:
            return None
        return (self.shown_first + self.shown_second) / 2

    def for_other(self) -> "Preference":
        first, second = (None if points is None else 1 - points for points in (self.shown_second, self.shown_first))
        return Preference(first, second, self.characters[::-1], self.reasons[::-1])


class NotJudged(Exception):
    """The judge has not yet been asked about a pair."""


class Preferences:
    """The verdicts so far. They are kept by the answers' text, so they outlive any change to the arms."""

    def __init__(self, runs: RunPools) -> None:
        self._runs = runs
        self._known: dict[Pair, Preference] = {}
        self.recall: Callable[[Pair], Preference | None] = lambda _: None
        """Finds a stored verdict. A run leaves it unset, so that it asks again where the judge failed."""

    def add(self, pair: Pair, preference: Preference) -> None:
        position, own, other = pair
        brief = Preference(preference.shown_first, preference.shown_second, preference.characters)
        self._known[pair], self._known[position, other, own] = brief, brief.for_other()

    def get(self, pair: Pair) -> Preference | None:
        if pair not in self._known and (stored := self.recall(pair)):
            self.add(pair, stored)
        return self._known.get(pair)

    def pair(self, position: int, repeat: int, own: Pool, opponent: str) -> Pair | None:
        """What the judge must be asked about a run and the opponent's. None unless there are two different answers."""
        other = self._runs.pool(opponent, position, repeat)
        if not (own and other) or own.votes[0] is None or other.votes[0] is None or own.votes[0] == other.votes[0]:
            return None
        return position, own.votes[0], other.votes[0]

    def points(self, position: int, repeat: int, own: Pool, opponent: str) -> float | None:
        """A run's points against the run of the arm whose key is `opponent`. None if a run or a verdict is missing."""
        if pair := self.pair(position, repeat, own, opponent):
            if (preference := self.get(pair)) is None:
                raise NotJudged
            return preference.points
        if not (own and (other := self._runs.pool(opponent, position, repeat))):
            return None
        # Any answer beats none, and equal answers tie.
        return 0.5 if own.votes[0] == other.votes[0] else float(own.votes[0] is not None)
