"""Calls and tokens, which do not depend on the machine."""

import random
import sys
from collections.abc import Iterator
from statistics import mean
from typing import Any

import moot
from moot.analysis.matching import BudgetMatching
from moot.analysis.pools import RunPools
from moot.analysis.verdict import Judgement, PairedScores, judge
from moot.records.call import Usage
from moot.records.turn import Outcome
from side_by_side import agents
from side_by_side.rig import TASKS, Rig, Row

_PLANNED = 1000


def simulated(rig: Rig, name: str, tasks: int, manner: dict[str, Any], seed: int = 0, **rules: Any) -> moot.Result:
    """The study, run in this process. Each seed has tasks of its own."""
    file = agents.write_tasks(rig.scratch / name, tasks, first=100 + seed * tasks)
    model = {"model": agents.model, "max_tokens": 400, "extra": {"manner": manner}}
    study = moot.Study(**agents.study(model, tasks=str(file), seed=seed, **rules))
    return moot.run(study, out=rig.scratch / name / "study.moot")


def _apart(result: moot.Result) -> float:
    """Calls for one task if each arm ran alone, and drew every run."""
    return sum(arm.charged.calls for arm in (result.arms["team"], *result.comparisons[0].baselines))


def calls(rig: Rig) -> Iterator[Row]:
    result = simulated(rig, "calls", rig.scaled(TASKS), {})
    paid, apart = result.paid.calls / result.tasks, _apart(result)
    yield Row("Calls paid for a task", f"{paid:.1f}", f"arms apart {apart:.1f}", paid / apart, 0.68)
    for fixes, spoils in ((0.11, 0.01), (0.15, 0.05)):
        manner, seeds = {"fixes": fixes, "spoils": spoils}, range(rig.scaled(4))
        results = [simulated(rig, f"early{fixes}-{seed}", _PLANNED, manner, seed, stop_early=True) for seed in seeds]
        assert all(result.comparisons[0].verdict == "team wins" for result in results)
        each, apart = [result.paid.calls for result in results], _PLANNED * mean(map(_apart, results))
        name = f"Calls paid with early stopping: a 10-point gap, arms differ on {fixes + spoils:.0%} of tasks"
        own = f"{mean(each):,.0f} ({min(each):,} to {max(each):,})"
        yield Row(name, own, f"arms apart {apart:,.0f}", mean(each) / apart, 0.25)


def _both_ways(draw: random.Random, tasks: int, gap: float) -> list[Judgement]:
    """One study's verdict with decided runs left undrawn, and with all drawn. Wrong replies are twice as long."""

    def run(right: bool, tokens: int) -> Outcome:
        vote = "right" if right else draw.choice(("wrong", "wrong", "other"))
        return Outcome(task="", status="answered", vote=vote, score=float(right), usage=Usage(1, 0, tokens))

    runs, team = RunPools(), []
    for position in range(tasks):
        hard = draw.random() < agents.HARD_SHARE
        team.append(float(draw.random() < (0.25 + gap * 2 if hard else 0.98 + min(gap, 0))))
        runs.pool("team", position, 0).add(run(bool(team[-1]), draw.randint(600, 1600)))
        for _ in range(14):
            right = draw.random() < (agents.RIGHT_IF_HARD if hard else agents.RIGHT_IF_EASY)
            runs.pool("vote", position, 0).add(run(right, draw.randint(50, 150) * (1 if right else 2)))

    def verdict(save_calls: bool) -> Judgement:
        votes = BudgetMatching(
            runs, "team", "vote", "", "flat", ["agent"], [True] * tasks, "total_tokens", 1, save_calls
        )
        size = votes.solve(tasks, 9)
        scores = [votes.mixed_score(position, size) for position in range(tasks)]
        return judge([PairedScores("vote", team, scores, 1.0, 1.0, True)], margin=0.03, alpha=0.05)

    return [verdict(True), verdict(False)]


def undrawn(rig: Rig) -> Iterator[Row]:
    draw = random.Random(0)
    pairs = [_both_ways(draw, 200, gap) for gap in (-0.08, 0.0, 0.3) for _ in range(rig.scaled(50))]
    same = sum(saving.verdict == full.verdict for saving, full in pairs)
    shifts = [100 * (saving.difference - full.difference) for saving, full in pairs]
    decided = [sum(pair[way].verdict != "inconclusive" for pair in pairs) for way in (0, 1)]
    own = (
        f"{same} the same; {decided[0]} decided, against {decided[1]}; the difference moves by "
        f"{mean(shifts):+.3f} points on average, {max(map(abs, shifts)):.2f} at most"
    )
    yield Row("Verdicts with decided runs undrawn", own, f"{len(pairs)} studies drawn in full", same / len(pairs))


def cache(rig: Rig) -> Iterator[Row]:
    if rig.demo is None:
        print("cache: left out. Run `moot demo`, and give its folder as --demo.", file=sys.stderr)
        return
    paid = moot.load(rig.demo).paid
    cached, read = paid.cached_tokens, paid.input_tokens
    yield Row("The demo's prompt tokens taken from cache", f"{cached:,}", f"of {read:,}", cached / read, least=0.85)
