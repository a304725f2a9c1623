"""Evaluating routing policies on each team's stored runs. A policy is chosen on one split and tested on the other."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from msgspec.structs import replace

from moot.analysis.diagnostics.grid import score_of
from moot.analysis.figures import ObservationSet
from moot.analysis.intervals import Floats, Indices
from moot.analysis.matching import NeedMoreRuns
from moot.analysis.missing_values import nan_to_none, rounded_nanmean
from moot.analysis.routing import (
    EscalationGate,
    GateSimulation,
    candidate_gates,
    development_split,
    first_answers,
    simulate_gate,
)
from moot.analysis.verdict import Judgement, PairedScores, judge
from moot.comparison.scoreboard import Scoreboard
from moot.design.registry import traits_of
from moot.grading.kinds import is_votable
from moot.records.turn import Outcome
from moot.results.arm_yaml import routed_to_dict
from moot.results.curves import ResizedBaseline
from moot.results.load import LoadedStudy
from moot.schema.manifest import ComparisonRecord
from moot.schema.routing_result import JudgedPolicy, MatchedVote, Policy, Routing

_MIN_DEVELOPMENT_TASKS = 30
_MIN_BUDGET_SHARE = 0.99
_SHORT_VOTE = "A vote fell short of this budget, which may be the cause. Run the policy as an arm."
_NO_VOTE = (
    "A vote at this budget cannot be had from the study's draws. Run the policy as an arm, with `vote` as a baseline."
)


@dataclass(frozen=True)
class ScoredPolicy:
    """A judged policy, with the tasks on which it was tested and its score on each."""

    judged: JudgedPolicy
    tasks: Indices
    scores: Floats


@dataclass(frozen=True)
class RoutingEvaluation:
    routing: Routing
    policies: list[ScoredPolicy] = field(default_factory=list)
    """The default gate's policy, followed by the chosen gate's if that differs."""


def evaluate_routing(loaded: LoadedStudy) -> dict[str, RoutingEvaluation]:
    """The evaluation of each team that does anything after its first answers. No model is called."""
    evaluations = {}
    for match in (
        loaded.manifest.matches
        if loaded.scoreboard.positions and not (loaded.has_state or loaded.has_preferences)
        else ()
    ):
        record = loaded.manifest.arms[match.team]
        outcomes = loaded.outcomes_for(record.key)
        if not traits_of(record.protocol).gated and any(len(run.turns) > len(record.seats) for run in outcomes):
            evaluations[match.team] = _RoutingEvaluator(loaded, match, outcomes).evaluate()
    return evaluations


def _judge_subset(scoreboard: Scoreboard, tasks: Indices, baselines: Sequence[PairedScores], alpha: float) -> Judgement:
    """Judge paired scores on a subset of the study's tasks, by the study's own rules."""
    clusters = scoreboard.clusters
    return judge(
        baselines,
        margin=scoreboard.rules.margin,
        alpha=alpha,
        clusters=clusters and [clusters[task] for task in tasks],
        sequential=scoreboard.sequential,
        forecast=False,
    )


def judge_ignoring_cost(
    scoreboard: Scoreboard, tasks: Indices, first: Floats, second: Floats, alpha: float
) -> Judgement:
    return _judge_subset(
        scoreboard, tasks, [PairedScores("", nan_to_none(first), nan_to_none(second), 1.0, 1.0)], alpha
    )


class _RoutingEvaluator:
    def __init__(self, loaded: LoadedStudy, match: ComparisonRecord, outcomes: Sequence[Outcome]) -> None:
        self.manifest, self.scoreboard, self.match = loaded.manifest, loaded.scoreboard, match
        self.entries, self.unit = loaded.entries, loaded.manifest.rules.match
        self.seats = len(self.manifest.arms[match.team].seats)
        self.outcomes, self.repeats = outcomes, self.manifest.rules.repeats
        finished = np.array([run.status != "missing" for run in outcomes])
        self.complete = np.asarray(finished.reshape(-1, self.repeats).all(axis=1))
        self.rows = ObservationSet.of(list(loaded.tasks), loaded.tasks)
        self.objection = loaded.verdicts[match.team].objection
        self.smaller_sizes = [size.pairs for size in loaded.verdicts[match.team].smaller]
        self.votes = dict(self._vote_baselines())

    def evaluate(self) -> RoutingEvaluation:
        if reason := self._why_unavailable():
            return RoutingEvaluation(Routing(unit=self.unit, unavailable=reason))
        # A gate on confidence can be judged only if the team's first answers state one.
        traits = traits_of(self.manifest.arms[self.match.team].protocol)
        default, *others = candidate_gates(self.seats, confident=traits.states_confidence)
        groups = [entry.task.cluster or entry.key for entry in self.entries]
        development = development_split(groups, self.manifest.rules.seed)
        candidates, choice = [], default
        if (development & self.complete).sum() >= _MIN_DEVELOPMENT_TASKS and (~development & self.complete).any():
            tasks = np.flatnonzero(development)
            candidates = [self._policy(gate, self._simulate(gate, tasks), tasks) for gate in (default, *others)]
            choice = self._choose_gate(candidates)
        test_tasks = {choice: np.flatnonzero(~development), default: np.arange(len(self.complete))}
        alpha = self.scoreboard.team_alpha / len(test_tasks)
        policies = [self._test_policy(gate, test_tasks[gate], alpha) for gate in dict.fromkeys((default, choice))]
        chosen = policies[1].judged if len(policies) > 1 else None
        routing = Routing(unit=self.unit, default=policies[0].judged, chosen=chosen, candidates=candidates)
        return RoutingEvaluation(routing, policies)

    def _why_unavailable(self) -> str:
        if not all(is_votable(entry.task.question) for entry in self.entries):
            return "Some of the answers cannot be voted on, so there is no telling whether first answers agree."
        if not self.complete.any():
            return "The team finished no task."
        total, irregular, spent, unknown = 0, 0, False, ""
        for run in (outcome for outcome in self.outcomes if outcome.status != "missing"):
            turns, amount = first_answers(run, self.seats), run.usage.amount(self.unit)
            total, irregular, spent = total + 1, irregular + (turns is None), spent or bool(amount)
            if any(math.isnan(score_of(turn)) for turn in turns or ()):
                unknown = unknown or "Some of the first answers were not graded."
            if amount is None:
                unknown = unknown or "What the team spent is unknown in the matched unit."
        if irregular:
            when = "The team does" if irregular == total else f"In {irregular:,} of {total:,} runs it did"
            return f"{when} not open with an independent answer from each agent. Run it as a `routed` arm."
        return unknown or ("" if spent else "The team spent nothing in the unit.")

    def _simulate(self, gate: EscalationGate, tasks: Indices) -> GateSimulation:
        runs = (self.outcomes[task * self.repeats + repeat] for task in tasks for repeat in range(self.repeats))
        return simulate_gate(runs, self.repeats, gate, self.unit)

    def _policy(self, gate: EscalationGate, simulation: GateSimulation, tasks: Indices) -> Policy:
        finished = ~np.isnan(simulation.scores)
        cost = rounded_nanmean(simulation.costs) or 0.0
        team_cost = rounded_nanmean(simulation.team_cost.mean(axis=1)) or 0.0
        helped = simulation.helped & finished[:, None]
        return Policy(
            name=f"escalate unless {gate}",
            first=gate.first,
            quorum=gate.quorum,
            confidence=gate.confidence,
            tasks=len(tasks),
            accuracy=rounded_nanmean(simulation.scores) or 0.0,
            team_accuracy=rounded_nanmean(simulation.team.mean(axis=1)) or 0.0,
            cost=cost,
            team_cost=team_cost,
            cost_avoided=round(1 - cost / team_cost, 12) if team_cost else 0.0,
            escalated=float(simulation.escalated[finished].mean()),
            recall=self.rows.take(tasks).rate(simulation.escalated, helped, listed=False),
        )

    def _choose_gate(self, candidates: list[Policy]) -> EscalationGate:
        """The cheapest gate within half the margin of the best. The other half allows for selection bias."""
        default = candidates[0]
        best = max(default.team_accuracy, *(policy.accuracy for policy in candidates))
        floor = best - self.manifest.rules.margin / 2
        eligible = [policy for policy in candidates if policy.accuracy >= floor and policy.cost < default.cost]
        policy = min(eligible, key=lambda policy: policy.cost, default=default)
        return EscalationGate(policy.first, policy.quorum, policy.confidence)

    def _vote_baselines(self) -> Iterator[tuple[str, ResizedBaseline]]:
        """Each flat vote among the team's baselines, and the gated vote that the same runs give."""
        team = self.match.team
        sampled = [b for b in self.match.rivals if traits_of(b.pool.protocol).single_answer == "reasoned"]
        plurality = [b for b in sampled if b.selector == "plurality"]
        for baseline in plurality:
            if baseline.rule == "flat":
                flat = ResizedBaseline.from_scoreboard(self.scoreboard, team, baseline.name)
                same_pool = [b for b in plurality if b.pool.key == baseline.pool.key and b.rule in ("flat", "gated")]
                largest = max(ResizedBaseline.from_scoreboard(self.scoreboard, team, b.name).largest for b in same_pool)
                yield baseline.name, flat
                yield f"gated-{baseline.name}", flat.with_rule("gated", largest)

    def _test_policy(self, gate: EscalationGate, tasks: Indices, alpha: float) -> ScoredPolicy:
        simulation = self._simulate(gate, tasks)
        policy, scores = self._policy(gate, simulation, tasks), simulation.scores
        baselines, runs, notes, underfunded = [], [], [], {}
        for name, vote in self.votes.items():
            try:
                parts = vote.size_at(policy.cost, tasks[~np.isnan(scores)]).parts
                vote_scores = np.sum([weight * vote.scores(size)[tasks] for size, weight in parts], axis=0)
                charges = np.sum([weight * vote.charges(size)[tasks] for size, weight in parts], axis=0)
            except NeedMoreRuns:
                notes.append(f"The study drew too few samples to score {name} at this budget.")
                continue
            cost = rounded_nanmean(charges[~np.isnan(scores), 0])
            if cost and cost < _MIN_BUDGET_SHARE * policy.cost:
                underfunded[name] = cost
                notes.append(f"The study's samples take {name} only to {cost / policy.cost:.0%} of this budget.")
            baselines.append(PairedScores(name, nan_to_none(scores), nan_to_none(vote_scores), policy.cost, cost))
            runs.append((rounded_nanmean(charges[:, 1]) or 0.0, rounded_nanmean(vote_scores)))
        judgement = _judge_subset(self.scoreboard, tasks, baselines, alpha)
        if not baselines or len(baselines) < len(self.votes):
            judgement = Judgement("not comparable", _NO_VOTE, each=judgement.each)
        elif objection := self.objection:
            judgement = Judgement("not comparable", objection, each=judgement.each)
        elif underfunded and self._favoured_by_budget(judgement, simulation, baselines, underfunded, tasks, alpha):
            judgement = Judgement("not comparable", _SHORT_VOTE, each=judgement.each)
        elif self.smaller_sizes:
            extra = [
                replace(
                    pairs,
                    team=nan_to_none(scores),
                    baseline=[pairs.baseline[task] for task in tasks],
                    team_cost=policy.cost,
                )
                for pairs in self.smaller_sizes
            ]
            judgement = replace(_judge_subset(self.scoreboard, tasks, [*baselines, *extra], alpha), each=judgement.each)
        against_team = judge_ignoring_cost(self.scoreboard, tasks, scores, simulation.team.mean(axis=1), alpha)
        judged = JudgedPolicy(
            policy=policy,
            difference=against_team.difference,
            interval=against_team.interval,
            verdict=judgement.verdict,
            reason=judgement.reason.replace("he team", "he policy"),
            votes=[
                MatchedVote(
                    name=p.name,
                    runs=n,
                    accuracy=score,
                    cost=p.baseline_cost,
                    difference=d.difference,
                    interval=d.interval,
                )
                for p, (n, score), d in zip(baselines, runs, judgement.each, strict=True)
            ],
            arm=routed_to_dict(self.manifest, self.match.team, gate),
            notes=notes,
        )
        return ScoredPolicy(judged, tasks, scores)

    def _favoured_by_budget(
        self,
        judgement: Judgement,
        simulation: GateSimulation,
        baselines: list[PairedScores],
        underfunded: dict[str, float],
        tasks: Indices,
        alpha: float,
    ) -> bool:
        """Whether the verdict may be due to votes that had less to spend than the policy.

        Equivalence with such a vote shows nothing, and a win must hold when the policy is cut to that vote's cost.
        """
        if judgement.verdict != "team wins":
            return judgement.verdict == "equivalent"
        equal_cost = [pairs for pairs in baselines if pairs.name not in underfunded]
        for pairs in (pairs for pairs in baselines if pairs.name in underfunded):
            if (scores := simulation.scores_within(cost := underfunded[pairs.name])) is None:
                return True
            equal_cost.append(PairedScores(pairs.name, nan_to_none(scores), pairs.baseline, cost, cost))
        return _judge_subset(self.scoreboard, tasks, equal_cost, alpha).verdict != "team wins"
