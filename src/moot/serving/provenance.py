"""What the study folder records about an arm that is to be served."""

import shlex
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property, partial
from math import inf

from msgspec.structs import replace

from moot.analysis.amounts import COLUMN
from moot.analysis.missing_values import round_or_none
from moot.analysis.routing import EscalationGate
from moot.design.registry import traits_of
from moot.grading.voting import is_unanimous
from moot.protocols.outcome import make_outcome
from moot.protocols.routing.reasons import escalation_reason
from moot.protocols.selection.plurality import count_votes
from moot.records.turn import Outcome
from moot.report.sections.checks import verdict_warnings
from moot.results.arm_yaml import ArmDict, arm_to_dict
from moot.results.candidates import Candidate, list_candidates
from moot.results.load import LoadedStudy
from moot.results.routing import evaluate_routing
from moot.results.traffic import AGREEMENT_SEATS, run_stats, summarise_behaviour
from moot.schema.recommendation_result import Budget
from moot.schema.result import StudyResult, ranking_of
from moot.schema.study_spec import CapSpec
from moot.schema.traffic_result import AggregateStats, RunStats
from moot.study.result import build_result


@dataclass(frozen=True)
class ArmOrigin:
    team: str
    """The name of the studied arm: this arm itself, or the team from which it was derived."""
    behaviour: Callable[[], AggregateStats]
    written: ArmDict | None = None
    """The arm's definition if it is a baseline or a routing policy, which the study file does not hold."""
    team_written: ArmDict | None = None


class Provenance:
    def __init__(self, loaded: LoadedStudy) -> None:
        self.loaded, self.manifest, self._unit = loaded, loaded.manifest, loaded.manifest.rules.match

    @cached_property
    def _derived(self) -> dict[str, Candidate]:
        candidates = list_candidates(self.loaded, evaluate_routing(self.loaded))
        return {candidate.name: candidate for candidate in candidates if candidate.kind != "arm" and candidate.arm}

    @cached_property
    def result(self) -> StudyResult:
        return build_result(self.loaded)

    def names(self) -> list[str]:
        return list(self._derived)

    def origin(self, name: str, in_file: list[str]) -> ArmOrigin | None:
        if name in self.manifest.arms:
            return ArmOrigin(name, partial(self._arm_behaviour, name)) if name in in_file else None
        if (candidate := self._derived.get(name)) is None:
            return None
        measure = self._routed_behaviour if candidate.kind == "routed" else self._baseline_behaviour
        behaviour = partial(measure, candidate)
        return ArmOrigin(candidate.team, behaviour, candidate.arm, arm_to_dict(self.manifest, candidate.team))

    def recommendation_warnings(self, served: str) -> list[str]:
        """A warning if the study, and so its decision record, does not firmly recommend the design that is served."""
        if (recommendation := self.result.recommendation) is None:
            return ["The study recommends no design, and `moot report` says why."]
        if (name := recommendation.choice.name) == served:
            return ["The study's choice is provisional, and `moot report` says why."] * recommendation.provisional
        way = f" To serve it, pass --arm {shlex.quote(name)}." if recommendation.arm else ""
        return [f"The study recommends {name}{f', and not {served}' * bool(served)}.{way}"]

    def verdict_warnings(self, arms: Collection[str]) -> list[str]:
        """A warning for each verdict on these arms that is withheld, or that rests on an allowed check."""
        contrasts = (name for name, sides in self.manifest.contrasts.items() if any(arm in arms for arm in sides))
        verdicts = [
            *((team, verdict) for team, verdict in self.loaded.verdicts.items() if team in arms),
            *((name, self.loaded.contrast_verdicts[name]) for name in contrasts),
        ]
        return [line for name, v in verdicts for line in verdict_warnings(name, v.judgement.verdict, v.checks)]

    def limit_warnings(self, designs: Collection[str]) -> list[str]:
        """A warning for each of these designs that is not shown to keep the study's limits."""
        registration = self.result.registration if self.manifest.study.get("limits") else None
        if registration is None:
            return []
        failed = {*registration.excluded, *(limit.arm for limit in registration.limits if limit.fails)}
        return [
            f"{name} is not shown to keep the study's `limits`. See `moot report`."
            for name in designs
            if name in failed
        ]

    def budget_warnings(self, designs: Collection[str], budget: CapSpec | None) -> list[str]:
        """A warning for each of these designs that spent more than the budget, which may have changed since the run."""
        if budget is None:
            return []
        is_as_run = self.result.budget == Budget(cost=budget.cost, tokens=budget.tokens)
        return [
            f"{design.name} spent more on the mean task than the study's `budget`. See `moot report`."
            for design in ranking_of(self.result)
            if design.name in designs
            and (
                (is_as_run and design.why_not == "over budget")
                or (design.dollars or 0) > (budget.cost or inf)
                or (design.tokens or 0) > (budget.tokens or inf)
            )
        ]

    def _finished(self, team: str) -> list[Outcome]:
        return [run for run in self.loaded.outcomes_for(self.manifest.arms[team].key) if run.status != "missing"]

    def _behaviour(self, team: str, runs: list[RunStats]) -> AggregateStats:
        return summarise_behaviour(runs, len(self.manifest.arms[team].seats))

    def _arm_behaviour(self, name: str) -> AggregateStats:
        return self._behaviour(name, [run_stats(outcome, self._unit) for outcome in self._finished(name)])

    def _routed_behaviour(self, candidate: Candidate) -> AggregateStats:
        gate = candidate.source
        assert isinstance(gate, EscalationGate)
        runs = []
        for outcome in self._finished(candidate.team):
            first = outcome.turns[: gate.first]
            escalated = bool(escalation_reason(first, gate.quorum, gate.confidence))
            routed = outcome if escalated else make_outcome("", first, count_votes(first, 0, "", 0))
            runs.append(replace(run_stats(routed, self._unit), escalated=escalated))
        return self._behaviour(candidate.team, runs)

    def _baseline_behaviour(self, candidate: Candidate) -> AggregateStats:
        """Runs that could not change a vote were never drawn, so the contribution of each seat is unknown."""
        assert isinstance(candidate.source, tuple)
        rival, size = candidate.source
        scoreboard, count = self.loaded.scoreboard, min(size, AGREEMENT_SEATS)
        matching = scoreboard.matchings[candidate.team, rival.name]
        charged = [(i, charge) for i in scoreboard.positions if (charge := matching.charge(i, size)) is not None]
        firsts = [scoreboard.runs.pool(rival.pool.key, position, 0).votes[:count] for position, _ in charged]
        sampled = traits_of(rival.pool.protocol).single_answer == "reasoned"
        drawn = sampled and count > 1 and all(len(votes) == count for votes in firsts)
        runs = [
            RunStats(agreed=is_unanimous(votes) if drawn else None, cost=round_or_none(charge[COLUMN[self._unit]]))
            for votes, (_, charge) in zip(firsts, charged, strict=True)
        ]
        return summarise_behaviour(runs, 1)
