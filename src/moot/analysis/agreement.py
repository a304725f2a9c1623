"""How far raters agree with each other, or with a judge, beyond what chance would give."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence

from msgspec import Struct


class Agreement(Struct, frozen=True):
    pairs: int
    """How many rated things it rests on."""
    share: float
    """How often two verdicts on the same thing were equal."""
    beyond_chance: float | None
    """1 is full agreement, and 0 is that of chance. None if every verdict was the same, so that chance agrees too."""


def agreement_with_judge(items: Iterable[tuple[Hashable, Sequence[Hashable]]]) -> Agreement | None:
    """Cohen's (1960) kappa, given each item's verdict by the judge and by its raters. Each item weighs the same."""
    rated = [(judge, raters) for judge, raters in items if raters]
    if not rated:
        return None
    by_judge = Counter(judge for judge, _ in rated)
    observed = sum(raters.count(judge) / len(raters) for judge, raters in rated) / len(rated)
    chance = sum(by_judge[verdict] / len(raters) for _, raters in rated for verdict in raters) / len(rated) ** 2
    return Agreement(len(rated), observed, _beyond(observed, chance))


def agreement_among_raters(items: Iterable[Sequence[Hashable]]) -> Agreement | None:
    """Krippendorff's nominal alpha, given each item's verdicts. An item with only one is ignored."""
    shared = [Counter(verdicts) for verdicts in items if len(verdicts) > 1]
    if not shared:
        return None
    totals = sum(shared, Counter[Hashable]())
    observed = sum(item.total() * _chance_of_equal(item) for item in shared) / totals.total()
    return Agreement(len(shared), observed, _beyond(observed, _chance_of_equal(totals)))


def _chance_of_equal(counts: Counter[Hashable]) -> float:
    """The chance that two verdicts, drawn without replacement, are equal."""
    return sum(count * (count - 1) for count in counts.values()) / (counts.total() * (counts.total() - 1))


def _beyond(observed: float, chance: float) -> float | None:
    return None if chance > 1 - 1e-9 else (observed - chance) / (1 - chance)
