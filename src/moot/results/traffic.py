"""Live traffic beside the study that it was deployed on. Live answers have no gold, so it compares conduct."""

import heapq
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from math import hypot, inf, sqrt
from pathlib import Path
from statistics import fmean, stdev

from moot.analysis.diagnostics.grid import states_answer
from moot.analysis.figures import UNDEFINED, Figure, excess
from moot.analysis.intervals import quantile, wilson
from moot.grading.tally import unanimous
from moot.records.call import NO_USAGE, Unit
from moot.records.turn import Outcome
from moot.results.traffic_store import expire_text, traces
from moot.schema.traffic_result import Behaviour, Conduct, Deployed, Spent, Trace, Traffic

AGREEING = 3
LATEST = 1000
FEWEST_FOR_DRIFT = 30
# A report is read again and again, so drift needs the whole interval beyond a gap that matters.
RATE_DRIFT = 0.05
COST_DRIFT = 0.10


def conduct_of(outcome: Outcome, unit: Unit) -> Conduct:
    first: dict[int | None, str | None] = {}
    for turn in outcome.turns:
        if states_answer(turn) and not turn.round:
            first.setdefault(turn.agent, turn.vote)
    backers = [seat for seat, vote in first.items() if vote is not None and vote == outcome.vote]
    route = outcome.decision.notes.get("route") if outcome.decision else None
    return Conduct(
        escalated=None if route is None else route != "cheap",
        agreed=unanimous(list(first.values())[:AGREEING]) if len(first) > 1 else None,
        seats=len(first),
        alone=backers[0] if len(backers) == 1 and len(first) > 1 else None,
        cost=outcome.usage.amount(unit),
    )


def _rate(flags: Sequence[bool | None]) -> Figure:
    count, of = flags.count(True), len(flags) - flags.count(None)
    return Figure(count / of, count, of, wilson(count, of)) if of else UNDEFINED


def behaviour_of(runs: Sequence[Conduct], seats: int) -> Behaviour:
    costs = [run.cost for run in runs if run.cost is not None]
    known = bool(costs) and len(costs) == len(runs)
    unique = [_rate([run.alone == seat if run.seats > max(seat, 1) else None for run in runs]) for seat in range(seats)]
    return Behaviour(
        runs=len(runs),
        escalation=_rate([run.escalated for run in runs]),
        agreement=_rate([run.agreed for run in runs]),
        cost=fmean(costs) if known else None,
        cost_error=stdev(map(float, costs)) / sqrt(len(costs)) if known and len(costs) > 1 else None,
        unique=unique if seats > 1 else [],
    )


def drift(live: Behaviour, studied: Behaviour) -> Iterator[str]:
    if live.runs < FEWEST_FOR_DRIFT:
        return
    rates = [
        ("the escalation rate", live.escalation, studied.escalation),
        ("agreement among first answers", live.agreement, studied.agreement),
        *(
            (f"the unique contribution of agent {seat}", *pair)
            for seat, pair in enumerate(zip(live.unique, studied.unique, strict=False))
        ),
    ]
    for name, now, then in rates:
        if (gap := excess(now, then)) and (gap.interval[0] > RATE_DRIFT or gap.interval[1] < -RATE_DRIFT):
            yield f"Drift: {name} is {now.value:.1%}, against {then.value:.1%} in the study."
    if live.cost is not None and studied.cost and live.cost_error is not None and studied.cost_error is not None:
        noise = quantile(0.05) * hypot(live.cost_error, studied.cost_error)
        if abs(live.cost - studied.cost) - noise > COST_DRIFT * studied.cost:
            yield f"Drift: a request costs {live.cost / studied.cost:.2f} times what a task did in the study."


class _Totals:
    def __init__(self, deployed: Deployed) -> None:
        self.deployed = deployed
        self.endings: Counter[str] = Counter()
        self.errors: Counter[str] = Counter()
        self.usage, self.fallbacks, self.first, self.last = NO_USAGE, 0, inf, 0.0
        self.latest: list[tuple[float, str, Conduct]] = []

    def add(self, at: float, trace: Trace) -> None:
        self.endings[trace.ending] += 1
        self.errors.update([trace.error] if trace.error else [])
        self.usage += trace.usage
        self.fallbacks += trace.fell_back
        self.first, self.last = min(self.first, at), max(self.last, at)
        if trace.conduct:
            keep = heapq.heappush if len(self.latest) < LATEST else heapq.heappushpop
            keep(self.latest, (at, trace.id, trace.conduct))

    def traffic(self, further: list[str]) -> Traffic:
        deployed, usage = self.deployed, self.usage
        live = behaviour_of([conduct for *_, conduct in self.latest], len(deployed.models))
        warnings = list(drift(live, deployed.studied)) if deployed.studied else []
        if deployed.differences:
            warnings.insert(0, f"This is not the configuration that was studied: {' '.join(deployed.differences)}")
        return Traffic(
            arm=deployed.arm,
            fingerprint=deployed.fingerprint,
            unit=deployed.unit,
            models=deployed.models,
            first=datetime.fromtimestamp(self.first, UTC).isoformat(timespec="seconds"),
            last=datetime.fromtimestamp(self.last, UTC).isoformat(timespec="seconds"),
            requests=self.endings.total(),
            endings=dict(self.endings.most_common()),
            fallbacks=self.fallbacks,
            errors=dict(self.errors.most_common()),
            paid=Spent(usage.calls, usage.input_tokens, usage.output_tokens, usage.cost and round(usage.cost, 9)),
            live=live,
            studied=deployed.studied,
            differences=deployed.differences,
            warnings=warnings + further,
        )


def traffic_of(folder: Path) -> list[Traffic]:
    """One entry for each arm and configuration that has been served. Servers may be running.

    Text that is past its retention goes first, since there may be no server to delete it.
    """
    kept = []
    try:
        expire_text(folder)
    except OSError as error:
        kept.append(f"Text that is past its retention could not be deleted: {error.strerror}.")
    groups: dict[tuple[str, str, str], _Totals] = {}
    for deployed, at, trace in traces(folder):
        key = deployed.arm, deployed.fingerprint, deployed.unit
        if key not in groups:
            groups[key] = _Totals(deployed)
        groups[key].add(at, trace)
    return [totals.traffic(kept) for totals in groups.values()]
