"""The score of a plurality vote. An invalid answer counts as a sample but casts no vote, and ties split evenly."""

from collections.abc import Sequence
from functools import lru_cache
from math import exp, lgamma, log

import numpy as np
from numpy.typing import NDArray

# In a larger pool, with an inclusion chance of 0.5, the chance of drawing very few or nearly all samples underflows.
_MAX_POOL_AT_HALF = 900


def plurality_score(votes: Sequence[str | None], scores: Sequence[float]) -> float:
    """The score of a vote among exactly these samples."""
    answers = _tally(votes, scores)
    top_count = max((count for count, _ in answers), default=0)
    tied = [score for count, score in answers if count == top_count]
    return sum(tied) / len(tied) if tied else 0.0


def subset_score(votes: Sequence[str | None], scores: Sequence[float], k: int) -> float:
    """The mean score of a vote over all k-subsets of the pool. The pool's size must not depend on its answers."""
    size = len(votes)
    if not 1 <= k <= size:
        raise ValueError(f"A pool of {size} samples cannot give a vote of {k}.")
    if k == size:
        return plurality_score(votes, scores)
    answers = _tally(votes, scores)
    counts = tuple(sorted(count for count, _ in answers))
    inclusion = 0.5 if size <= _MAX_POOL_AT_HALF else k / size
    total = sum(score * _win_chances(count, counts, size, inclusion)[k] for count, score in answers if score)
    return min(1.0, round(float(total), 12))  # Rounded, so that a certain win is exactly 1.


def _tally(votes: Sequence[str | None], scores: Sequence[float]) -> list[tuple[int, float]]:
    """Each distinct answer's count and mean score."""
    scores_by_vote: dict[str, list[float]] = {}
    for vote, score in zip(votes, scores, strict=True):
        if vote is not None:
            scores_by_vote.setdefault(vote, []).append(score)
    return [(len(group), sum(group) / len(group)) for group in scores_by_vote.values()]


@lru_cache(maxsize=32768)
def _win_chances(count: int, counts: tuple[int, ...], size: int, inclusion: float) -> NDArray[np.float64]:
    """For each k, the chance that an answer with `count` of the pool's votes wins in a random k-subset.

    Each sample is included independently with chance `inclusion`, which makes the answers' counts independent
    binomials. Given that k samples were included, every k-subset is equally likely.
    """
    others = list(counts)
    others.remove(count)
    width = size + 1
    wins = np.zeros(width)
    for drawn in range(1, count + 1):
        contenders = [other for other in others if other >= drawn]
        rest_pmf = _binomial_pmf(size - count - sum(contenders), inclusion)
        # A flat table of (ties, samples drawn). No row overflows into the next, since at most `size` are drawn.
        table = np.zeros(width * (len(contenders) + 1))
        table[drawn : drawn + len(rest_pmf)] = _binomial_pmf(count, inclusion)[drawn] * rest_pmf
        for other in contenders:
            chances = _binomial_pmf(other, inclusion)
            tied = chances[drawn] * table[: -width - drawn]
            table = np.convolve(table, chances[:drawn])[: len(table)].astype(np.float64, copy=False)
            table[width + drawn :] += tied
        wins += (1 / np.arange(1, len(contenders) + 2)) @ table.reshape(-1, width)
    size_pmf = _binomial_pmf(size, inclusion)
    return np.divide(wins, size_pmf, out=wins, where=size_pmf > 0)


@lru_cache(maxsize=2048)
def _binomial_pmf(n: int, inclusion: float) -> NDArray[np.float64]:
    return np.array(
        [
            exp(lgamma(n + 1) - lgamma(i + 1) - lgamma(n - i + 1) + i * log(inclusion) + (n - i) * log(1 - inclusion))
            for i in range(n + 1)
        ]
    )
