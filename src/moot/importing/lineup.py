"""Which imported arms are teams, and which serve as their baselines. The turns decide, not the names."""

from collections import Counter
from dataclasses import dataclass, field

from moot.analysis.verdict import MOST_MISSING
from moot.design.registry import traits_of
from moot.importing.gathering import Recorded
from moot.importing.transcript import UNKNOWN_MODEL
from moot.schema.manifest import ArmRecord, BaselineRecord, Match, Seat
from moot.util.hashing import fingerprint

FIRST_ANSWERS = "first answers"


@dataclass(frozen=True)
class Pooled:
    """An arm whose agents' work is also stored as a baseline's runs."""

    rival: BaselineRecord
    openings: bool = False
    """Only round 0 is taken."""


@dataclass
class Lineup:
    recorded: dict[str, Recorded]
    arms: dict[str, ArmRecord] = field(default_factory=dict)
    pools: dict[str, Pooled] = field(default_factory=dict)
    matches: list[Match] = field(default_factory=list)


def line_up(recorded: dict[str, Recorded]) -> Lineup:
    lineup = Lineup(recorded)
    lineup.arms = {name: _setup(name, arm) for name, arm in recorded.items()}
    teams = [name for name, arm in recorded.items() if not all(run.independent for run in arm.finished)]
    # With no team in the files, revising alone is the design under test.
    teams = teams or [name for name, setup in lineup.arms.items() if traits_of(setup.protocol).revision_control]
    if not teams:
        return lineup
    others = {name: _pooled(name, name, arm) for name, arm in recorded.items() if name not in teams and arm.finished}
    lineup.pools |= others
    for team in teams:
        tasks = recorded[team].runs.keys()
        rivals = [pool.rival for name, pool in others.items() if tasks & recorded[name].runs.keys()]
        if all(rival.rule == "once" for rival in rivals):
            lineup.pools[team] = _pooled(FIRST_ANSWERS, team, recorded[team], openings=True)
            rivals.append(lineup.pools[team].rival)
        lineup.matches.append(Match(team=team, rivals=tuple(rivals)))
    return lineup


def _seats(arm: Recorded) -> tuple[Seat, ...]:
    models: dict[int, Counter[str]] = {}
    for turn in (turn for run in arm.finished for turn in run.turns):
        if turn.agent is not None:
            models.setdefault(turn.agent, Counter())[turn.model] += 1
    return tuple(Seat(model=models[s].most_common(1)[0][0]) for s in sorted(models)) or (Seat(model=UNKNOWN_MODEL),)


def _revises(arm: Recorded) -> bool:
    return any(turn.round for run in arm.finished for turn in run.turns)


def _setup(name: str, arm: Recorded) -> ArmRecord:
    seats, protocol = _seats(arm), arm.protocol
    if all(run.independent for run in arm.finished):
        protocol = "self-revision" if _revises(arm) else "vote" if len(seats) > 1 else "cot"
    return ArmRecord(key=fingerprint("imported", name), protocol=protocol, seats=seats)


def _pooled(name: str, source: str, arm: Recorded, *, openings: bool = False) -> Pooled:
    sizes = sorted(
        len({turn.agent for turn in run.turns if turn.agent is not None and not (openings and turn.round)})
        for run in arm.finished
    )
    # The most runs that nearly all tasks have. The others are missing if the budget asks for that many.
    size = max(1, sizes[int(MOST_MISSING / 2 * len(sizes))])
    chains = _revises(arm) and not openings
    pool = ArmRecord(
        key=fingerprint("imported pool", source),
        protocol="self-revision" if chains else "cot",
        seats=tuple(dict.fromkeys(_seats(arm))),
    )
    rival = BaselineRecord(
        name=name,
        protocol="self-revision" if chains else "vote" if size > 1 else "cot",
        pool=pool,
        rule="flat" if size > 1 or chains or openings else "once",
        recorded=size,
    )
    return Pooled(rival, openings)
