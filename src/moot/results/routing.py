"""Routing policies for each team of a finished study, chosen on one split and judged on the other. No call is made."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from moot.analysis.diagnostics.grid import score_of
from moot.analysis.figures import Rows
from moot.analysis.intervals import Floats, Indices
from moot.analysis.matching import NeedMoreRuns
from moot.analysis.routing import Gate, Replay, first_answers, for_choosing, gates, replay
from moot.analysis.verdict import Judgement, Pairs, judge
from moot.design.registry import traits_of
from moot.grading.kinds import votable
from moot.records.turn import Outcome
from moot.results.arm_yaml import written_routed
from moot.results.load import LoadedStudy
from moot.results.resized_baseline import Resized, listed, mean
from moot.runner.scoreboard import Scoreboard
from moot.schema.manifest import Match
from moot.schema.routing_result import JudgedPolicy, MatchedVote, Policy, Routing

FEWEST_TO_CHOOSE_ON = 30
_MATCHED = 0.99


@dataclass(frozen=True)
class Trial:
    """A judged policy, with its score on each of the tasks that judged it."""

    judged: JudgedPolicy
    tasks: Indices
    scores: Floats


@dataclass(frozen=True)
class Evaluation:
    routing: Routing
    trials: list[Trial] = field(default_factory=list)
    """The default's, and then the chosen gate's."""


def evaluate(loaded: LoadedStudy) -> dict[str, Evaluation]:
    """For each team that does anything after its first answers."""
    found = {}
    for match in loaded.manifest.matches if loaded.scoreboard.positions else ():
        setup = loaded.manifest.arms[match.team]
        outcomes = loaded.of(setup.key)
        if not traits_of(setup.protocol).gated and any(len(run.turns) > len(setup.seats) for run in outcomes):
            found[match.team] = _Evaluator(loaded, match, outcomes).evaluation()
    return found


def compare(scoreboard: Scoreboard, tasks: Indices, rivals: Sequence[Pairs], alpha: float) -> Judgement:
    """A judgement on some of the study's tasks, by the study's own rules."""
    clusters = scoreboard.clusters
    return judge(
        rivals,
        margin=scoreboard.rules.margin,
        alpha=alpha,
        clusters=clusters and [clusters[task] for task in tasks],
        sequential=scoreboard.sequential,
    )


def whatever_the_cost(first: Floats, second: Floats) -> list[Pairs]:
    return [Pairs("", listed(first), listed(second), 1.0, 1.0)]


class _Evaluator:
    def __init__(self, loaded: LoadedStudy, match: Match, outcomes: list[Outcome]) -> None:
        self.manifest, self.scoreboard, self.match = loaded.manifest, loaded.scoreboard, match
        self.entries, self.unit = loaded.entries, loaded.manifest.rules.match
        self.seats = len(self.manifest.arms[match.team].seats)
        self.finished = [outcome for outcome in outcomes if outcome.status != "missing"]
        repeats = self.manifest.rules.repeats
        self.runs = [outcomes[start : start + repeats] for start in range(0, len(outcomes), repeats)]
        tasks = {entry.task.id: entry.task for entry in self.entries}
        self.rows = Rows.of(list(tasks), tasks)
        self.votes = dict(self._votes())

    def evaluation(self) -> Evaluation:
        if obstacle := self._obstacle():
            return Evaluation(Routing(unit=self.unit, unavailable=obstacle))
        # A gate on confidence can be judged only if the team's first answers state one.
        traits = traits_of(self.manifest.arms[self.match.team].protocol)
        default, *others = gates(self.seats, confident=traits.states_confidence)
        groups = [entry.task.cluster or entry.key for entry in self.entries]
        choosing = for_choosing(groups, self.manifest.rules.seed)
        whole = np.array([all(run.status != "missing" for run in repeats) for repeats in self.runs])
        candidates, choice = [], default
        if (choosing & whole).sum() >= FEWEST_TO_CHOOSE_ON and (~choosing & whole).any():
            tasks = np.flatnonzero(choosing)
            candidates = [self._policy(gate, self._replay(gate, tasks), tasks) for gate in (default, *others)]
            choice = self._cheapest(candidates)
        judged = {choice: np.flatnonzero(~choosing), default: np.arange(len(self.runs))}
        alpha = self.scoreboard.team_alpha / len(judged)
        trials = [self._trial(gate, judged[gate], alpha) for gate in dict.fromkeys((default, choice))]
        chosen = trials[1].judged if len(trials) > 1 else None
        return Evaluation(
            Routing(unit=self.unit, default=trials[0].judged, chosen=chosen, candidates=candidates), trials
        )

    def _obstacle(self) -> str:
        if not all(votable(entry.task.question) for entry in self.entries):
            return "Some of the answers cannot be voted on, so there is no telling whether first answers agree."
        if not any(all(run.status != "missing" for run in repeats) for repeats in self.runs):
            return "The team finished no task."
        openings = [first_answers(outcome, self.seats) for outcome in self.finished]
        if unlike := openings.count(None):
            when = "The team does" if unlike == len(openings) else f"In {unlike:,} of {len(openings):,} runs it did"
            return f"{when} not open with an independent answer from each agent. Run it as a `routed` arm."
        for outcome, turns in zip(self.finished, openings, strict=True):
            if any(score_of(turn) != score_of(turn) for turn in turns or ()):
                return "Some of the first answers were not graded."
            if outcome.usage.amount(self.unit) is None:
                return "What the team spent is unknown in the matched unit."
        return (
            "" if any(run.usage.amount(self.unit) for run in self.finished) else "The team spent nothing in the unit."
        )

    def _replay(self, gate: Gate, tasks: Indices) -> Replay:
        return replay([self.runs[task] for task in tasks], gate, self.unit)

    def _policy(self, gate: Gate, played: Replay, tasks: Indices) -> Policy:
        finished = ~np.isnan(played.scores)
        cost, team_cost = mean(played.costs) or 0.0, mean(played.team_cost.mean(axis=1)) or 0.0
        return Policy(
            name=f"escalate unless {gate}",
            first=gate.first,
            quorum=gate.quorum,
            confidence=gate.confidence,
            tasks=len(tasks),
            accuracy=mean(played.scores) or 0.0,
            team_accuracy=mean(played.team.mean(axis=1)) or 0.0,
            cost=cost,
            team_cost=team_cost,
            cost_avoided=round(1 - cost / team_cost, 12) if team_cost else 0.0,
            escalated=float(played.escalated[finished].mean()),
            recall=self.rows.take(tasks).rate(played.escalated, played.helped & finished[:, None], listed=False),
        )

    def _cheapest(self, candidates: list[Policy]) -> Gate:
        """Of those within half the margin of the best. The other half is left for the luck of choosing."""
        least = max(candidates[0].team_accuracy, *(c.accuracy for c in candidates)) - self.manifest.rules.margin / 2
        good = [policy for policy in candidates if policy.accuracy >= least and policy.cost < candidates[0].cost]
        policy = min(good, key=lambda policy: policy.cost, default=candidates[0])
        return Gate(policy.first, policy.quorum, policy.confidence)

    def _votes(self) -> Iterator[tuple[str, Resized]]:
        team = self.match.team
        sampled = [r for r in self.match.rivals if traits_of(r.pool.protocol).single_answer == "reasoned"]
        counted = [r for r in sampled if r.selector == "plurality"]
        for rival in counted:
            if rival.rule == "flat":
                flat = Resized.of(self.scoreboard, team, rival.name)
                drawn = [r for r in counted if r.pool.key == rival.pool.key and r.rule in ("flat", "gated")]
                largest = max(Resized.of(self.scoreboard, team, r.name).largest for r in drawn)
                yield rival.name, flat
                yield f"gated-{rival.name}", flat.under("gated", largest)

    def _trial(self, gate: Gate, tasks: Indices, alpha: float) -> Trial:
        played = self._replay(gate, tasks)
        policy, scores = self._policy(gate, played, tasks), played.scores
        rivals, runs, notes, short = [], [], [], {}
        for name, vote in self.votes.items():
            try:
                parts = vote.size_at(policy.cost, tasks[~np.isnan(scores)]).parts
                theirs = np.sum([weight * vote.scores(size)[tasks] for size, weight in parts], axis=0)
                charges = np.sum([weight * vote.charges(size)[tasks] for size, weight in parts], axis=0)
            except NeedMoreRuns:
                notes.append(f"The study drew too few samples to score {name} at this budget.")
                continue
            cost = mean(charges[~np.isnan(scores), 0])
            if cost and cost < _MATCHED * policy.cost:
                short[name] = cost
                notes.append(f"The study's samples take {name} only to {cost / policy.cost:.0%} of this budget.")
            rivals.append(Pairs(name, listed(scores), listed(theirs), policy.cost, cost))
            runs.append((mean(charges[:, 1]) or 0.0, mean(theirs)))
        verdict = compare(self.scoreboard, tasks, rivals, alpha)
        if not rivals or len(rivals) < len(self.votes):
            verdict = Judgement("not comparable", _NO_VOTE, each=verdict.each)
        elif objection := self.scoreboard.objection(self.match):
            verdict = Judgement("not comparable", objection, each=verdict.each)
        elif short and self._flatters(verdict, played, rivals, short, tasks, alpha):
            verdict = Judgement("not comparable", _SHORT_VOTE, each=verdict.each)
        against_team = compare(self.scoreboard, tasks, whatever_the_cost(scores, played.team.mean(axis=1)), alpha)
        judged = JudgedPolicy(
            policy=policy,
            difference=against_team.difference,
            interval=against_team.interval,
            verdict=verdict.verdict,
            reason=verdict.reason.replace("he team", "he policy"),
            votes=[
                MatchedVote(
                    name=p.name, runs=n, accuracy=score, cost=p.rival_cost, difference=d.difference, interval=d.interval
                )
                for p, (n, score), d in zip(rivals, runs, verdict.each, strict=True)
            ],
            arm=written_routed(self.manifest, self.match.team, gate),
            notes=notes,
        )
        return Trial(judged, tasks, scores)

    def _flatters(
        self,
        given: Judgement,
        played: Replay,
        rivals: list[Pairs],
        short: dict[str, float],
        tasks: Indices,
        alpha: float,
    ) -> bool:
        """Against a vote that had less to spend, a draw shows nothing, and a win must hold at that vote's cost too."""
        if given.verdict != "team wins":
            return given.verdict == "equivalent"
        level = [pairs for pairs in rivals if pairs.name not in short]
        for pairs in (pairs for pairs in rivals if pairs.name in short):
            if (scores := played.scores_within(cost := short[pairs.name])) is None:
                return True
            level.append(Pairs(pairs.name, listed(scores), pairs.rival, cost, cost))
        return compare(self.scoreboard, tasks, level, alpha).verdict != "team wins"


_SHORT_VOTE = "A vote fell short of this budget, which may be the cause. Run the policy as an arm."
_NO_VOTE = (
    "A vote at this budget cannot be had from the study's draws. Run the policy as an arm, with `vote` as a baseline."
)
