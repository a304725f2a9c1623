"""What a study folder says of an arm that is to be served."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

from msgspec.structs import replace

from moot.analysis.pools import COLUMN
from moot.analysis.routing import Gate
from moot.design.registry import traits_of
from moot.grading.tally import unanimous
from moot.protocols.outcome import make_outcome
from moot.protocols.plurality import count_votes
from moot.protocols.routed_reasons import doubt
from moot.records.turn import Outcome
from moot.results.arm_yaml import Written, written_arm
from moot.results.curves import known
from moot.results.load import LoadedStudy
from moot.results.recommendation import Candidate, families
from moot.results.routing import evaluate
from moot.results.traffic import AGREEING, behaviour_of, conduct_of
from moot.schema.traffic_result import Behaviour, Conduct


@dataclass(frozen=True)
class Origin:
    team: str
    """The studied arm that it is, or that it was derived from."""
    behaviour: Callable[[], Behaviour]
    written: Written | None = None
    """For a baseline or a routing policy, which the study file does not hold."""
    team_written: Written | None = None


class Studied:
    def __init__(self, loaded: LoadedStudy) -> None:
        self.loaded, self.manifest, self._unit = loaded, loaded.manifest, loaded.manifest.rules.match

    @cached_property
    def _derived(self) -> dict[str, Candidate]:
        listed = families(self.loaded, evaluate(self.loaded))
        return {one.name: one for family in listed for one in family if one.kind != "arm" and one.arm}

    def names(self) -> list[str]:
        return list(self._derived)

    def origin(self, name: str, *, in_file: bool) -> Origin | None:
        if name in self.manifest.arms:
            return Origin(name, partial(self._as_run, name)) if in_file else None
        if (one := self._derived.get(name)) is None:
            return None
        behaviour = partial(self._as_routed, one) if one.kind == "routed" else partial(self._as_baseline, one)
        return Origin(one.team, behaviour, one.arm, written_arm(self.manifest, one.team))

    def _finished(self, team: str) -> list[Outcome]:
        return self.loaded.of(self.manifest.arms[team].key, lambda _, outcome: outcome.status != "missing")

    def _behaviour(self, team: str, runs: list[Conduct]) -> Behaviour:
        return behaviour_of(runs, len(self.manifest.arms[team].seats))

    def _as_run(self, name: str) -> Behaviour:
        return self._behaviour(name, [conduct_of(outcome, self._unit) for outcome in self._finished(name)])

    def _as_routed(self, one: Candidate) -> Behaviour:
        gate = one.source
        assert isinstance(gate, Gate)
        runs = []
        for outcome in self._finished(one.team):
            first = outcome.turns[: gate.first]
            escalated = bool(doubt(first, gate.quorum, gate.confidence))
            routed = outcome if escalated else make_outcome("", first, count_votes(first, 0, "", 0))
            runs.append(replace(conduct_of(routed, self._unit), escalated=escalated))
        return self._behaviour(one.team, runs)

    def _as_baseline(self, one: Candidate) -> Behaviour:
        """Runs that could not change a vote were never drawn, so no seat's own contribution is known."""
        assert isinstance(one.source, tuple)
        rival, size = one.source
        scoreboard, wanted = self.loaded.scoreboard, min(size, AGREEING)
        matching = scoreboard.matchings[one.team, rival.name]
        charged = [(i, charge) for i in scoreboard.positions if (charge := matching.charge(i, size)) is not None]
        firsts = [scoreboard.runs.pool(rival.pool.key, position, 0).votes[:wanted] for position, _ in charged]
        sampled = traits_of(rival.pool.protocol).single_answer == "reasoned"
        drawn = sampled and wanted > 1 and all(len(votes) == wanted for votes in firsts)
        runs = [
            Conduct(agreed=unanimous(votes) if drawn else None, cost=known(charge[COLUMN[self._unit]]))
            for votes, (_, charge) in zip(firsts, charged, strict=True)
        ]
        return behaviour_of(runs, 1)
