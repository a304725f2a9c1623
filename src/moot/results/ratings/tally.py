"""Which of the stored ratings count, and which pairs still need one."""

from collections.abc import Sequence
from math import inf

from moot.results.ratings.log import Choice, Entry, first_shown_a_source, latest_choices
from moot.results.ratings.pairs import BlindPair


class RatingTally:
    def __init__(self, pairs: Sequence[BlindPair], entries: Sequence[Entry]) -> None:
        stored, questions = latest_choices(entries), {pair.id: pair.question for pair in pairs}
        self.shown_a_source = first_shown_a_source(entries)
        self.choices: dict[str, dict[str, Choice]] = {pair.id: {} for pair in pairs}
        """By pair and rater, without skips."""
        self.skipped: dict[tuple[str, str], float] = {}
        """When each rater last skipped each pair."""
        self.stale = self.not_blind = 0
        for pair, ratings in stored.items():
            for rater, rating in ratings.items():
                if rating.choice in (None, "skip"):
                    self.skipped[rater, pair] = rating.at
                elif pair not in questions:
                    self.stale += 1
                elif self.shown_a_source.get((rater, questions[pair]), inf) < rating.at:
                    self.not_blind += 1
                else:
                    self.choices[pair][rater] = rating.choice

    @property
    def raters(self) -> set[str]:
        return {rater for raters in self.choices.values() for rater in raters}

    def lacks(self, pair: BlindPair) -> int:
        """How many more raters the pair should have."""
        return max(0, pair.raters_wanted - len(self.choices[pair.id]))
