"""From a folder's outcomes to its result."""

from collections import Counter
from collections.abc import Callable, Sequence

import msgspec
import numpy as np

from moot.analysis.diagnosis import diagnose, rounds
from moot.analysis.figures import Rows
from moot.analysis.gains import Gain, split_gain
from moot.analysis.intervals import paired_interval
from moot.analysis.labels import confusion
from moot.analysis.means import mean_of_known
from moot.analysis.pools import COLUMN
from moot.analysis.stopping import PILOT
from moot.analysis.verdict import Difference, Judgement
from moot.analysis.workload import mean_workload
from moot.design.registry import traits_of
from moot.governance.validation import validation
from moot.grading.kinds import votable
from moot.protocols.traits import Traits
from moot.records.turn import Outcome
from moot.results.confounds import confounds, sentence, shares_first_prompt
from moot.results.curves import Curve, charged, known
from moot.results.load import LoadedStudy
from moot.results.recommendation import recommend
from moot.results.routing import evaluate
from moot.results.safety import safety_of
from moot.runner.scoreboard import TaskScores
from moot.schema.manifest import ArmRecord, BaselineRecord, Match
from moot.schema.result import ArmResult, BaselineResult, Comparison, Paid, SliceResult, StudyResult, Timing

Scores = Sequence[float | None]


def summarise(loaded: LoadedStudy, stopped: str | None = None) -> StudyResult:
    return _Summary(loaded).result(stopped)


def _cut_off(line: TaskScores) -> float | None:
    amounts = line.mean_charge()
    return known(amounts[COLUMN["cut_off"]] / amounts[COLUMN["replies"]]) if amounts[COLUMN["replies"]] else None


class _Summary:
    def __init__(self, loaded: LoadedStudy) -> None:
        self.loaded, self.manifest, self.scoreboard = loaded, loaded.manifest, loaded.scoreboard
        self.tasks = {entry.task.id: entry.task for entry in loaded.entries}
        self.outcomes = {name: loaded.of(setup.key) for name, setup in self.manifest.arms.items()}
        self.slices: dict[str, list[int]] = {}
        for index, task in enumerate(self.tasks.values()):
            if task.slice is not None:
                self.slices.setdefault(task.slice, []).append(index)
        self.slices = dict(sorted(self.slices.items())) if len(self.slices) > 1 else {}

    def result(self, stopped: str | None) -> StudyResult:
        manifest, scoreboard = self.manifest, self.scoreboard
        arms = {name: self.arm(name, setup) for name, setup in manifest.arms.items()}
        loads = {name: mean_workload(outcomes) for name, outcomes in self.outcomes.items()}
        policies = evaluate(self.loaded)
        if scoreboard.complete:
            stopped = "every verdict was settled" if scoreboard.settled_early else None
        return StudyResult(
            name=manifest.name,
            tasks=len(scoreboard.positions),
            planned=len(scoreboard.entries),
            complete=scoreboard.complete,
            stopped=stopped if scoreboard.complete else stopped or "the run did not finish",
            margin=manifest.rules.margin,
            paid=Paid(*msgspec.structs.astuple(self.loaded.store.calls.paid())),
            arms=arms,
            comparisons=[self.comparison(match) for match in manifest.matches],
            contrasts=[self.contrast(name, *pair, arms) for name, pair in manifest.contrasts.items()],
            routing={team: evaluation.routing for team, evaluation in policies.items()},
            recommendation=recommend(self.loaded, policies),
            timing={n: Timing(w.serial_seconds, w.parallel_seconds, w.peak_concurrency) for n, w in loads.items()},
            warnings=[*manifest.warnings, *self.loaded.warnings],
            tuning=manifest.tuning,
        )

    def arm(self, name: str, setup: ArmRecord) -> ArmResult:
        outcomes, line = self.outcomes[name], self.scoreboard.arms[name]
        diagnosis = msgspec.structs.asdict(
            diagnose(outcomes, self.tasks, control=self.control(name, setup), direct=self.one_answer(name))
        )
        if traits_of(setup.protocol).external:
            diagnosis["notes"].append(
                "Agents, rounds and who saw whom are inferred from which reply each prompt quotes. A paraphrase is not "
                "seen, and a critic who names an answer counts as giving it. Self-revision, where it is the control, "
                "has moot's prompts and not the team's."
            )
        scores = np.array(line.scores, dtype=np.float64)
        accuracy = Rows.of(list(self.tasks), self.tasks).rate(np.nan_to_num(scores), ~np.isnan(scores), listed=False)
        return ArmResult(
            protocol=setup.protocol,
            models=[seat.model for seat in setup.seats],
            accuracy=mean_of_known(line.scores),
            interval=accuracy.interval,
            unanswered=len({outcome.task for outcome in outcomes if outcome.status == "no answer"}),
            causes=dict(Counter(outcome.cause for outcome in outcomes if outcome.cause).most_common(20)),
            missing=line.scores.count(None),
            cut_off=_cut_off(line),
            charged=charged(line.mean_charge()),
            rounds=rounds(outcomes),
            slices=self.by_slice(line.scores),
            confusion=confusion(outcomes, self.tasks),
            safety=safety_of(self.loaded, setup),
            validation=validation(outcomes, self.tasks),
            diagnosis=diagnosis.pop("figures"),
            **diagnosis,
        )

    def rivals(self, team: str) -> Sequence[BaselineRecord]:
        return next((match.rivals for match in self.manifest.matches if match.team == team), ())

    def control(self, name: str, setup: ArmRecord) -> list[Outcome] | None:
        """Self-revision's chains: only those drawn whatever their answers, which are a fair sample."""
        chains: dict[str, list[Outcome]] = {}
        start = self.scoreboard.positions.start
        for rival in () if traits_of(setup.protocol).revision_control else self.rivals(name):
            if traits_of(rival.protocol).revision_control and rival.pool.key not in chains:
                matching, sizes = (
                    self.scoreboard.matchings[name, rival.name],
                    self.scoreboard.rivals[name, rival.name].sizes,
                )
                chains[rival.pool.key] = [
                    outcome
                    for position, outcome in self.loaded.outcomes[rival.pool.key]
                    if position in self.scoreboard.positions and votable(self.tasks[outcome.task].question)
                    if outcome.run < matching.wanted(position, 0, sizes[position - start].high, scoring=False)
                ]
        return [outcome for listed in chains.values() for outcome in listed] or None

    def one_answer(self, name: str) -> list[Outcome] | None:
        """A direct answer by one of the team's models, from an arm or a baseline; else the vote's first sample."""
        models = {seat.model for seat in self.manifest.arms[name].seats}
        for other, setup in self.manifest.arms.items():
            direct = traits_of(setup.protocol).single_answer == "direct"
            if direct and other != name and all(seat.model in models for seat in setup.seats):
                return self.outcomes[other]
        pools = {traits_of(rival.pool.protocol).single_answer: rival.pool for rival in reversed(self.rivals(name))}
        pool = pools.get("direct") or pools.get("reasoned")
        return self.loaded.of(pool.key, lambda _, o: o.run == 0 and o.score is not None) or None if pool else None

    def by_slice(self, scores: Scores, other: Scores | None = None) -> dict[str, SliceResult]:
        found = {}
        clusters = self.scoreboard.clusters
        for name, indices in self.slices.items():
            gaps = {i: a - b for i in indices if other and (a := scores[i]) is not None and (b := other[i]) is not None}
            values, accuracy = list(gaps.values()), mean_of_known([scores[index] for index in indices])
            interval = paired_interval(values, clusters=clusters and [clusters[i] for i in gaps]) if gaps else None
            found[name] = SliceResult(len(indices), accuracy, mean_of_known(values), interval)
        return found

    def comparison(self, match: Match) -> Comparison:
        scoreboard, judgement = self.scoreboard, self.scoreboard.judge(match)
        baselines = [self.baseline(match.team, *pair) for pair in zip(match.rivals, judgement.each, strict=True)]
        best = next(rival for rival in match.rivals if rival.name == judgement.against)
        notes = self.notes(match, best)
        return self.compared(
            match.team,
            match.team,
            judgement,
            scoreboard.team_alpha,
            baselines,
            scoreboard.rivals[match.team, best.name],
            notes,
            self.gains(match),
        )

    def notes(self, match: Match, best: BaselineRecord) -> list[str]:
        scoreboard, team = self.scoreboard, self.manifest.arms[match.team]
        alike = shares_first_prompt(self.outcomes[match.team], self.loaded.of(best.pool.key))
        differing = confounds(team, best.pool, self.manifest.models, open_alike=alike or bool(self.manifest.imported))
        # The baseline has the team's selector as well, and a mixed team's models each have a baseline.
        differing = [name for name in differing if name not in ("selector", "models")] if self.tasks else []
        notes = [sentence(differing, best.name)] if differing else []
        if scoreboard.rules.stop_early:
            notes.append(f"The first {PILOT} tasks only sized the baselines, and are not in the verdict.")
        if scoreboard.settled_early:
            notes.append("A difference measured at an early stop tends to overstate the true one; the interval holds.")
        for rival in match.rivals:
            if any(size.spent_out for size in scoreboard.rivals[match.team, rival.name].sizes):
                notes.append(f"{rival.name} stops by its own rule before it has spent the team's budget.")
        if len({seat.model for seat in team.seats} | {team.judge} - {None}) > 1 and scoreboard.rules.match != "cost":
            notes.append("The team mixes models, whose tokens may differ in price; `match: cost` allows for that.")
        return notes

    def compared(
        self,
        name: str,
        team: str,
        judgement: Judgement,
        alpha: float,
        baselines: list[BaselineResult],
        best: TaskScores,
        notes: list[str],
        gains: Sequence[Gain] = (),
    ) -> Comparison:
        figures = msgspec.structs.asdict(judgement)
        del figures["each"]
        return Comparison(
            name=name,
            team=team,
            match=self.manifest.rules.match,
            confidence=round(1 - alpha, 12),
            baselines=baselines,
            slices=self.by_slice(self.scoreboard.arms[team].scores, best.scores),
            gains=list(gains),
            notes=notes,
            **figures,
        )

    def baseline(self, team: str, rival: BaselineRecord, difference: Difference) -> BaselineResult:
        scoreboard = self.scoreboard
        matching, line = scoreboard.matchings[team, rival.name], scoreboard.rivals[team, rival.name]
        curve = Curve(matching, scoreboard.positions, scoreboard.arms[team], line)
        amounts = line.mean_charge()
        counted = any(matching.counted[position] for position in scoreboard.positions)
        sized = list(zip(scoreboard.positions, line.sizes, strict=True))
        return BaselineResult(
            name=rival.name,
            protocol=rival.protocol,
            models=rival.models,
            selector="plurality" if counted else self.manifest.arms[team].selector,
            runs=known(amounts[COLUMN["runs"]]),
            accuracy=mean_of_known(line.scores),
            unanswered=round(sum(share * matching.unanswered(i, k) for i, size in sized for k, share in size.parts)),
            missing=line.scores.count(None),
            cut_off=_cut_off(line),
            charged=charged(amounts),
            estimated=counted
            and matching.save_calls
            and rival.rule != "adaptive"
            and amounts[COLUMN["runs"]].item() > 1,
            difference=difference.difference,
            interval=difference.interval,
            better=difference.better,
            worse=difference.worse,
            slices=self.by_slice(line.scores),
            curve=curve.points(),
            other_units=curve.other_units(),
        )

    def gains(self, match: Match) -> list[Gain]:
        scoreboard, setup = self.scoreboard, self.manifest.arms[match.team]

        def best(wanted: Callable[[Traits], bool]) -> BaselineRecord | None:
            alone = [r for r in match.rivals if wanted(traits_of(r.protocol)) and len(r.models) == 1]
            return max(
                alone, key=lambda r: mean_of_known(scoreboard.rivals[match.team, r.name].scores) or 0, default=None
            )

        def alike(arm: ArmRecord) -> bool:
            return all(seat == arm.seats[0] for seat in arm.seats) and not arm.evidence

        vote, revision = best(lambda traits: traits.vote_rule == "flat"), best(lambda traits: traits.revision_control)
        if vote is None or match.objection or not self.tasks:
            return []
        if not all(scoreboard.matchings[match.team, vote.name].counted):
            return []
        twins = (
            name
            for name, arm in self.manifest.arms.items()
            if alike(arm) and (arm.protocol, arm.options) == (setup.protocol, setup.options)
            if (arm.prompt, arm.selector, arm.judge) == (setup.prompt, setup.selector, setup.judge)
            if arm.seats[0].model == vote.models[0] and len(arm.seats) == len(setup.seats)
        )
        same = match.team if alike(setup) else next(twins, None)
        return split_gain(
            [scoreboard.matchings[match.team, vote.name].score(position, 1) for position in scoreboard.positions],
            vote=scoreboard.rivals[match.team, vote.name].scores,
            self_revision=scoreboard.rivals[match.team, revision.name].scores if revision else None,
            team=scoreboard.arms[same].scores if same else None,
            mixed_team=None if alike(setup) else scoreboard.arms[match.team].scores,
            clusters=scoreboard.clusters,
        )

    def contrast(self, name: str, first: str, second: str, arms: dict[str, ArmResult]) -> Comparison:
        judgement, other, setups = self.scoreboard.contrast(first, second), arms[second], self.manifest.arms
        (difference,) = judgement.each
        rival = BaselineResult(
            name=second,
            protocol=other.protocol,
            models=list(dict.fromkeys(other.models)),
            selector=setups[second].selector,
            runs=1.0,
            accuracy=other.accuracy,
            unanswered=other.unanswered,
            missing=other.missing,
            cut_off=other.cut_off,
            charged=other.charged,
            estimated=False,
            difference=difference.difference,
            interval=difference.interval,
            better=difference.better,
            worse=difference.worse,
        )
        alike = shares_first_prompt(self.outcomes[first], self.outcomes[second])
        differing = confounds(setups[first], setups[second], self.manifest.models, open_alike=alike or not self.tasks)
        notes = [sentence(differing, second)] if differing else []
        if judgement.cost_ratio is None or not 1 / 1.1 <= judgement.cost_ratio <= 1.1:
            notes.append("The two arms are not budget-matched: each ran as it was set up.")
        alpha = self.manifest.rules.alpha / len(self.manifest.contrasts)
        return self.compared(name, first, judgement, alpha, [rival], self.scoreboard.arms[second], notes)
