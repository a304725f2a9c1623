"""The cheapest design that is shown not to be worse than the best by the margin."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal

import numpy as np

from moot.analysis.intervals import Floats, Indices, Interval
from moot.analysis.matching import NeedMoreRuns
from moot.analysis.pools import COLUMN
from moot.analysis.routing import Gate
from moot.analysis.verdict import MOST_MISSING
from moot.results.arm_yaml import Written, as_yaml, written_arm, written_baseline
from moot.results.load import LoadedStudy
from moot.results.resized_baseline import Resized, mean
from moot.results.routing import Evaluation, Trial, compare, whatever_the_cost
from moot.schema.manifest import BaselineRecord
from moot.schema.routing_result import Option, Recommendation
from moot.util.words import pluralise

_SMALLER_SIZES = (243, 81, 27, 9, 5, 3, 1)


@dataclass(frozen=True)
class Candidate:
    """Scores and cost are worked out when first needed, since each reads every task."""

    name: str
    kind: Literal["arm", "baseline", "routed"]
    about: str
    team: str
    """The arm of the study that it is, or comes from."""
    arm: Written | None
    tasks: Indices
    score_each: Callable[[], Floats]
    mean_cost: Callable[[], float | None]
    source: Gate | tuple[BaselineRecord, int] | None = None
    """A policy's gate, or a baseline and its runs."""

    @cached_property
    def scores(self) -> Floats:
        return self.score_each()

    @cached_property
    def cost(self) -> float:
        """0 if unknown."""
        return self.mean_cost() or 0.0

    @cached_property
    def accuracy(self) -> float:
        return mean(self.scores) or 0.0


def families(loaded: LoadedStudy, evaluations: Mapping[str, Evaluation]) -> Iterator[list[Candidate]]:
    """Each arm alone, each baseline at its sizes, and each team's routing policies; the dearest of a family first."""
    manifest, scoreboard = loaded.manifest, loaded.scoreboard
    everything = np.arange(len(scoreboard.positions))
    for name, line in scoreboard.arms.items():
        scores = partial(np.array, line.scores, dtype=np.float64)
        # An outside team that made no call through the meter spent what nobody knows.
        metered = line.mean_charge()[COLUMN["calls"]] > 0
        cost = partial(line.cost, manifest.rules.match, line) if metered else lambda: None
        about = manifest.arms[name].protocol
        yield [Candidate(name, "arm", about, name, written_arm(manifest, name), everything, scores, cost)]
    for match in manifest.matches if scoreboard.positions else ():
        for rival in match.rivals:
            yield list(_sizes(loaded, match.team, rival, everything))
    for team, evaluation in evaluations.items():
        names = _unused(loaded, f"{team}-routed"), _unused(loaded, f"{team}-routed-lean")
        yield [_routed(name, team, trial) for name, trial in zip(names, evaluation.trials, strict=False)]


def _unused(loaded: LoadedStudy, name: str) -> str:
    return _unused(loaded, f"{name}_") if name in loaded.manifest.arms else name


def _sizes(loaded: LoadedStudy, team: str, rival: BaselineRecord, tasks: Indices) -> Iterator[Candidate]:
    scoreboard, manifest = loaded.scoreboard, loaded.manifest
    resized, size = Resized.of(scoreboard, team, rival.name), scoreboard.rivals[team, rival.name].sizes[-1]
    matched = min(size.high if size.share >= 0.5 else size.low, resized.largest)
    voted = all(scoreboard.matchings[team, rival.name].counted) and rival.rule != "adaptive"
    smallest = 4 if rival.rule == "gated" else 1  # Below that, a gated vote is the flat one.
    stem = rival.name if len(manifest.matches) == 1 and rival.name not in manifest.arms else f"{team}/{rival.name}"
    for runs in (matched, *(runs for runs in _SMALLER_SIZES if voted and smallest <= runs < matched)):
        yield Candidate(
            stem if runs == matched else _unused(loaded, f"{stem}-x{runs}"),
            "baseline",
            f"{rival.name} with {'' if rival.rule in ('flat', 'once') else 'up to '}{pluralise(runs, 'run')}",
            team,
            written_baseline(manifest, team, rival, runs, scoreboard.matchings[team, rival.name].counted),
            tasks,
            partial(resized.scores, runs),
            partial(_mean_cost, resized, runs),
            (rival, runs),
        )


def _mean_cost(resized: Resized, runs: int) -> float | None:
    charges = resized.charges(runs)
    costs = charges[~np.isnan(charges[:, 1]), 0]
    return None if np.isnan(costs).any() else mean(costs)


def _routed(name: str, team: str, trial: Trial) -> Candidate:
    policy = trial.judged.policy
    gate = Gate(policy.first, policy.quorum, policy.confidence)
    about = f"{team}, routed: {policy.name}"
    return Candidate(
        name, "routed", about, team, trial.judged.arm, trial.tasks, lambda: trial.scores, lambda: policy.cost, gate
    )


def _usable(candidate: Candidate) -> bool:
    try:
        return bool(np.isnan(candidate.scores).mean() <= MOST_MISSING)
    except NeedMoreRuns:
        return False


def recommend(loaded: LoadedStudy, evaluations: Mapping[str, Evaluation]) -> Recommendation | None:
    """None with fewer than two designs, an objection to a comparison, or a best one of unknown cost or score 0.

    Families share alpha. Within one, designs are tested from the dearest down until one fails, which needs no more.
    """
    scoreboard, rules = loaded.scoreboard, loaded.manifest.rules
    if not scoreboard.positions or any(map(scoreboard.objection, loaded.manifest.matches)):
        return None
    groups = [kept for family in families(loaded, evaluations) if (kept := list(filter(_usable, family)))]
    # A gate judged on part of the tasks may have had the easier ones, so it cannot set the mark.
    whole = [one for family in groups for one in family if len(one.tasks) == len(scoreboard.positions)]
    if len(whole) < 2:
        return None
    designs = sum(map(len, groups))
    measured = [family[0] for family in groups if family[0].kind != "routed"]
    most = max(one.accuracy for one in whole)
    best = min((one for one in whole if one.accuracy == most), key=lambda one: one.cost or np.inf)
    if not best.cost or not most:
        return None
    groups = [kept for family in groups if (kept := [one for one in family if one.arm or one.kind == "arm"])]
    groups = [family for family in groups if 0 < family[-1].cost < best.cost]
    whole_alpha = scoreboard.team_alpha * max(len(loaded.manifest.matches), 1)
    alpha = whole_alpha / max(len(groups), 1)

    def against_best(one: Candidate) -> tuple[Option, bool]:
        judgement = compare(scoreboard, one.tasks, whatever_the_cost(one.scores, best.scores[one.tasks]), alpha)
        shown = judgement.verdict != "not comparable" and (judgement.interval or (-1, 1))[0] > -rules.margin
        return _option(one, judgement.difference or 0.0, judgement.interval), shown

    choice, option, close = best, _option(best, 0.0, None), []
    for family in groups:
        failed = False
        for one in family:
            if one is best or (not failed and one.cost >= best.cost):
                continue
            gap = mean(one.scores - best.scores[one.tasks]) or 0.0
            if not failed and gap > -rules.margin and (tested := against_best(one))[1]:
                choice, option = (one, tested[0]) if one.cost < choice.cost else (choice, option)
            else:
                failed = True
                close += [one] if gap > -rules.margin else []
    unproven = min((one for one in close if one.cost < choice.cost), key=lambda one: one.cost, default=None)
    # The data made the choice, so the bound must hold for every design that it might have been.
    loss_alpha = whole_alpha / (designs - 1)
    losses = [
        compare(scoreboard, choice.tasks, whatever_the_cost(choice.scores, other.scores[choice.tasks]), loss_alpha)
        for other in measured
        if other is not choice
    ]
    bounds = (-loss.interval[0] if loss.interval and loss.verdict != "not comparable" else 1.0 for loss in losses)
    most_lost = max([0.0, *bounds])
    return Recommendation(
        unit=rules.match,
        most_lost=most_lost,
        choice=option,
        best=_option(best, 0.0, None),
        unproven=against_best(unproven)[0] if unproven else None,
        arm=choice.arm,
        yaml=as_yaml(choice.name, choice.arm) if choice.arm else None,
        notes=list(_notes(loaded, choice)),
    )


def _option(one: Candidate, difference: float, interval: Interval | None) -> Option:
    return Option(
        name=one.name,
        kind=one.kind,
        about=one.about,
        accuracy=one.accuracy,
        cost=float(f"{one.cost:.12g}"),
        difference=difference,
        interval=interval,
    )


def _notes(loaded: LoadedStudy, choice: Candidate) -> Iterator[str]:
    manifest = loaded.manifest
    if len(choice.tasks) < len(loaded.scoreboard.positions):
        yield f"Its gate was chosen on a third of the tasks, so its figures are for the other {len(choice.tasks):,}."
    if choice.arm is None and manifest.study:
        yield "No single arm makes the same calls as this design, so it cannot be served as it is."
    if len({seat.model for arm in manifest.arms.values() for seat in arm.seats}) > 1 and manifest.rules.match != "cost":
        yield "The designs use several models, whose prices may differ; `match: cost` ranks them by money."
