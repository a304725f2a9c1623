"""The scoreboard: which tasks count so far, each arm's and baseline's scores on them, and the verdicts."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from msgspec.structs import replace

from moot.analysis.matching import BaselineSize, BudgetMatching, NeedMoreRuns
from moot.analysis.pools import COLUMN, COLUMNS, Amounts, RunPools
from moot.analysis.stopping import MONITORING_SHARE, PILOT_TASKS, SETTLED_VERDICTS, SizeSchedule, blocks
from moot.analysis.verdict import Judgement, PairedScores, judge
from moot.grading.kinds import is_votable
from moot.schema.manifest import BaselineRecord, ComparisonRecord, KeyedTask, Manifest

_NEARLY_ALL = 0.95


@dataclass
class TaskScores:
    """One arm's scores and charges, task by task. None is missing."""

    scores: list[float | None] = field(default_factory=list)
    charges: list[Amounts | None] = field(default_factory=list)
    sizes: list[BaselineSize] = field(default_factory=list)

    def mean_charge(self, paired_with: "TaskScores | None" = None) -> Amounts:
        """The mean charge on the tasks that this arm finished, and that `paired_with` finished too."""
        others = (paired_with or self).charges
        known = [own for own, other in zip(self.charges, others, strict=True) if own is not None and other is not None]
        return np.mean(known, axis=0) if known else np.full(len(COLUMNS), np.nan)

    def cost(self, unit: str, paired_with: "TaskScores") -> float | None:
        amount = float(self.mean_charge(paired_with)[COLUMN[unit]])
        return None if np.isnan(amount) else amount


def _unmetered(lines: dict[str, TaskScores]) -> str:
    for who, scores in lines.items():
        if scores.mean_charge()[COLUMN["calls"]] == 0:
            return f"{who} made no call through moot's meter, so its budget is unknown."
    return ""


class Scoreboard:
    def __init__(self, manifest: Manifest, entries: Sequence[KeyedTask]) -> None:
        self.manifest = manifest
        self.rules = manifest.rules
        self.entries = entries[: manifest.limit]
        self.runs = RunPools()
        can_vote = [is_votable(entry.task.question) for entry in self.entries]
        self.matchings = {
            (match.team, baseline.name): self._matching(match, baseline, can_vote)
            for match in manifest.matches
            for baseline in match.rivals
        }
        self.blocks = list(blocks(len(self.entries)))
        self.schedules = {key: SizeSchedule(matching, len(self.entries)) for key, matching in self.matchings.items()}
        self.positions = range(0)
        """The tasks that the verdict rests on."""
        self.arms = {name: TaskScores() for name in manifest.arms}
        self.rivals = {key: TaskScores() for key in self.matchings}
        self.settled_early = False
        self._all_tasks = len(entries)
        self._looks = 0

    def _matching(self, match: ComparisonRecord, baseline: BaselineRecord, can_vote: list[bool]) -> BudgetMatching:
        return BudgetMatching(
            self.runs,
            team=self.manifest.arms[match.team].key,
            pool=baseline.pool.key,
            picks=baseline.picks,
            rule=baseline.rule,
            members=[seat.model for seat in baseline.pool.seats],
            uses_vote=can_vote if baseline.selector == "plurality" else [False] * len(can_vote),
            unit=self.rules.match,
            repeats=self.rules.repeats,
            save_calls=self.rules.save_calls,
            recorded=baseline.recorded,
        )

    @property
    def complete(self) -> bool:
        pilot_only = self.rules.stop_early and not self.blocks and self._arms_finished() == len(self.entries)
        return self.settled_early or pilot_only or self.positions.stop == len(self.entries)

    def count_finished_tasks(self) -> None:
        """Count the tasks from the start of the study's order, up to the first that some arm has not finished."""
        finished = self._arms_finished()
        if self.rules.stop_early:
            try:
                while (
                    self._looks < len(self.blocks)
                    and self.blocks[self._looks].stop <= finished
                    and not self.count_next_block()
                ):
                    pass
            except NeedMoreRuns:
                pass
            return
        for tasks in range(finished, 0, -1):
            try:
                for matching in self.matchings.values():
                    matching.require_scores(tasks, matching.size(tasks))
            except NeedMoreRuns:
                continue
            self._add_tasks(range(tasks), {key: matching.size(tasks) for key, matching in self.matchings.items()})
            return

    def count_next_block(self) -> bool:
        """Count the next block of tasks, and return whether every verdict is now settled."""
        sizes = {key: schedule.size(self._looks) for key, schedule in self.schedules.items()}
        self._add_tasks(self.blocks[self._looks], sizes)
        self._looks += 1
        if self.positions.stop < self._all_tasks:
            self.settled_early = all(self.judge(match).verdict in SETTLED_VERDICTS for match in self.manifest.matches)
        return self.settled_early

    def _arms_finished(self) -> int:
        for position in range(len(self.entries)):
            for setup in self.manifest.arms.values():
                for repeat in range(self.rules.repeats):
                    pool = self.runs.pool(setup.key, position, repeat)
                    if not pool and not pool.broken:
                        return position
        return len(self.entries)

    def _add_tasks(self, positions: range, sizes: dict[tuple[str, str], BaselineSize]) -> None:
        # Worked out in full before any is kept, since a `NeedMoreRuns` may come at any point.
        scored = {
            key: [(m.mixed_score(i, sizes[key]), m.mixed_charge(i, sizes[key])) for i in positions]
            for key, m in self.matchings.items()
        }
        for key, scores in self.rivals.items():
            scores.scores += [score for score, _ in scored[key]]
            scores.charges += [charge for _, charge in scored[key]]
            scores.sizes += [sizes[key]] * len(positions)
        for name, scores in self.arms.items():
            for position in positions:
                pools = [self.runs.pool(self.manifest.arms[name].key, position, r) for r in range(self.rules.repeats)]
                scores.scores.append(sum(pool.scores[0] for pool in pools) / len(pools) if all(pools) else None)
                scores.charges.append(np.mean([pool.weighted([1.0]) for pool in pools], axis=0) if all(pools) else None)
        self.positions = range(PILOT_TASKS if self.rules.stop_early else 0, positions.stop)

    def pairs(self, name: str, team: TaskScores, baseline: TaskScores, *, matched: bool = True) -> PairedScores:
        unit = self.rules.match
        return PairedScores(
            name, team.scores, baseline.scores, team.cost(unit, baseline), baseline.cost(unit, team), matched
        )

    @property
    def clusters(self) -> list[str | None] | None:
        clusters = [self.entries[position].task.cluster for position in self.positions]
        return clusters if any(cluster is not None for cluster in clusters) and not self.rules.stop_early else None

    @property
    def sequential(self) -> bool:
        """Whether the interval is the confidence sequence's: with early stopping, at any look but the last."""
        return self.rules.stop_early and self.positions.stop < self._all_tasks

    @property
    def team_alpha(self) -> float:
        share = 1.0 if not self.rules.stop_early else MONITORING_SHARE if self.sequential else 1 - MONITORING_SHARE
        return self.rules.alpha * share / max(len(self.manifest.matches), 1)

    def judge(self, match: ComparisonRecord) -> Judgement:
        team = self.arms[match.team]
        rivals = []
        for baseline in match.rivals:
            scores = self.rivals[match.team, baseline.name]
            matched = baseline.rule != "once" and not any(size.underspends for size in scores.sizes)
            rivals.append(self.pairs(baseline.name, team, scores, matched=matched))
        judgement = judge(
            rivals,
            margin=self.rules.margin,
            alpha=self.team_alpha,
            clusters=self.clusters,
            sequential=self.sequential,
            objection=self.objection(match),
        )
        if judgement.verdict == "team wins" and match.objection_to_win:
            return replace(judgement, verdict="not comparable", reason=match.objection_to_win)
        return judgement

    def objection(self, match: ComparisonRecord) -> str:
        if match.objection:
            return match.objection
        lines = {f"The baseline {baseline.name}": self.rivals[match.team, baseline.name] for baseline in match.rivals}
        if unmetered := _unmetered({"The team": self.arms[match.team], **lines}):
            return unmetered
        for baseline in match.rivals:
            matching, scores = self.matchings[match.team, baseline.name], self.rivals[match.team, baseline.name]
            same = [matching.identical(i, size.high) for i, size in zip(self.positions, scores.sizes, strict=True)]
            compared = len(same) - same.count(None)
            if compared and same.count(True) >= _NEARLY_ALL * compared:
                return (
                    f"The samples of {baseline.name} were word for word the same on {same.count(True):,} of "
                    f"{compared:,} tasks, so its extra runs bought nothing. Check that the server samples: "
                    "it may ignore the temperature, or cache its replies. "
                    "A program of your own must ask for a temperature above 0."
                )
        return ""

    def contrast(self, first: str, second: str) -> Judgement:
        return judge(
            [self.pairs(second, self.arms[first], self.arms[second])],
            margin=self.rules.margin,
            alpha=self.rules.alpha / len(self.manifest.contrasts),
            clusters=self.clusters,
            objection=_unmetered({f"The arm {name}": self.arms[name] for name in (first, second)}),
        )
