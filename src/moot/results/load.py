"""A study folder read back for analysis, regraded where the grader or a gold has changed."""

from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field
from typing import Any

import msgspec

from moot.design.registry import traits_of
from moot.grading.grader import Grader
from moot.grading.kinds import model_graded
from moot.records.turn import Outcome
from moot.runner.scoreboard import Scoreboard
from moot.runner.scoring import Scorer, grading_version
from moot.schema import manifest as manifests
from moot.schema.manifest import KeyedTask, Manifest
from moot.store.outcomes import without_text
from moot.store.store import Store
from moot.util.errors import MootError

Placed = tuple[int, Outcome]
"""An outcome, after its task's position."""


@dataclass
class LoadedStudy:
    """The latest run's manifest, where the study stands, and the outcomes that diagnosis needs, without their text."""

    store: Store
    manifest: Manifest
    scoreboard: Scoreboard
    outcomes: dict[str, list[Placed]] = field(default_factory=dict)
    """By key: every arm's, and the first few runs of every pool."""
    warnings: list[str] = field(default_factory=list)

    def of(self, key: str, keep: Callable[[int, Outcome], bool] = lambda *_: True) -> list[Outcome]:
        """Outcomes on the tasks that the verdict rests on, in the study's order."""
        return [o for position, o in self.outcomes[key] if position in self.scoreboard.positions and keep(position, o)]

    @property
    def entries(self) -> list[KeyedTask]:
        return [self.scoreboard.entries[position] for position in self.scoreboard.positions]


class Regrader:
    """Hands out stored outcomes as today's grader sees them. It writes nothing and calls no model."""

    def __init__(
        self, store: Store, manifest: Manifest, entries: list[KeyedTask], *, unsafe_code: bool = False
    ) -> None:
        self._store, self._manifest = store, manifest
        self._entries = entries
        self._positions = {entry.key: position for position, entry in enumerate(entries[: manifest.limit])}
        self._grader = Grader(memo=store, unsafe_code=unsafe_code, base=(store.folder / manifest.base).resolve())
        self._obstacle: str | None = None
        self.changed = self.kept = 0
        try:
            version = grading_version(self._grader, entries, manifest.grader)
        except MootError as error:
            version, self._obstacle = "", str(error)
        self._scorer = Scorer(self._grader, version)

    async def outcomes(self, key: str, *, in_pool: bool = False, text: bool = False) -> AsyncIterator[Placed]:
        for stored in self._store.outcomes.of(key, text=text):
            position, outcome = self._positions.get(stored.task), stored.outcome
            if position is None or outcome.repeat >= self._manifest.rules.repeats:
                continue
            entry = self._entries[position]
            outcome.task = entry.task.id
            if stored.graded_by != self._scorer.grading_key(entry) and outcome.decision:
                fresh = await self._regraded(key, entry, outcome, in_pool)
                outcome = fresh if text else without_text(fresh)
            yield position, outcome

    async def _regraded(self, key: str, entry: KeyedTask, outcome: Outcome, in_pool: bool) -> Outcome:
        if self._obstacle is None:
            try:
                self._grader.check([entry.task for entry in self._entries])
                self._obstacle = ""
            except MootError as error:
                self._obstacle = str(error)
        if self._obstacle or model_graded(entry.task.question):
            self.kept += 1
            return outcome
        stored = self._store.outcomes.get(key, entry.key, outcome.repeat, outcome.run)
        assert stored
        fresh = await self._scorer.rescore(stored.outcome, entry, self._manifest.rules.seed, in_pool=in_pool)
        self.changed += fresh.score != outcome.score
        return fresh

    def warnings(self) -> list[str]:
        found = []
        if self.changed:
            found.append(f"The grader has changed since the run, and with it the scores of {self.changed:,} runs.")
        if self.kept:
            why = self._obstacle or "Grading them again needs new model calls, which `moot run` makes."
            found.append(f"The grader has changed, but {self.kept:,} runs keep their stored grades. {why}")
        return found

    async def close(self) -> None:
        await self._grader.close()


def _compact(outcome: Outcome, shared: dict[object, Any]) -> Outcome:
    """The outcome with one copy of each value that many turns repeat, since all are held at once."""
    for turn in outcome.turns:
        for name in ("id", "role", "model", "answer", "vote", "score", "saw", "evidence", "tools"):
            value = getattr(turn, name)
            setattr(turn, name, shared.setdefault(value, value))
    if decision := outcome.decision:
        outcome.decision = decision if decision.notes else shared.setdefault(msgspec.json.encode(decision), decision)
    return outcome


async def load_study(store: Store, *, unsafe_code: bool = False) -> LoadedStudy:
    manifest, entries = manifests.load(store)
    loaded = LoadedStudy(store, manifest, Scoreboard(manifest, entries))
    runs = loaded.scoreboard.runs
    rivals = [rival for match in manifest.matches for rival in match.rivals]
    seats = max(len(setup.seats) for setup in manifest.arms.values())
    kept = {rival.pool.key: seats if traits_of(rival.pool.protocol).revision_control else 1 for rival in rivals}
    regrader = Regrader(store, manifest, entries, unsafe_code=unsafe_code)
    shared: dict[object, Any] = {}
    try:
        for key in dict.fromkeys([*(setup.key for setup in manifest.arms.values()), *kept]):
            listed = loaded.outcomes[key] = []
            async for position, outcome in regrader.outcomes(key, in_pool=key in kept):
                pool = runs.pool(key, position, outcome.repeat)
                if outcome.run == len(pool):
                    pool.add(outcome)
                    if outcome.run < kept.get(key, 1):
                        listed.append((position, _compact(outcome, shared)))
            listed.sort(key=lambda placed: placed[0])
        for key in dict.fromkeys(rival.picks for rival in rivals):
            async for position, outcome in regrader.outcomes(key):
                runs.pool(key, position, outcome.repeat, outcome.run).add(outcome, runs=0)
        for probe in manifest.probes:
            loaded.outcomes[probe.key] = [placed async for placed in regrader.outcomes(probe.key)]
    finally:
        await regrader.close()
    loaded.warnings = regrader.warnings()
    loaded.scoreboard.conclude()
    return loaded
