"""Noticing that stored outcomes no longer hold.

An arm's key cannot cover all that shapes its prompts: a task's kind, a user's other modules, moot's own version. But
playing a stored outcome again asks for the very same calls unless one of those has changed. A study that then stopped
short would mix old outcomes with new, so the old ones go.
"""

from moot.design.design import Design
from moot.meter.draws import Draws
from moot.store.outcomes import Outcomes, Place


class Staleness:
    def __init__(self, outcomes: Outcomes, design: Design) -> None:
        self._outcomes, self._design = outcomes, design
        self._fresh: set[Place] = set()
        self._found = False

    def kept(self, place: Place) -> None:
        if not self._found:
            self._fresh.add(place)

    def check(self, key: str, run: int, draws: Draws) -> None:
        """`draws` named the calls of a run that has ended, in whatever way."""
        stored = None if self._found else self._outcomes.get(key, draws.task, draws.repeat, run, text=False)
        if stored is None or stored.outcome.status == "missing":
            return
        if {call.hex() for call in draws.named} - {call for turn in stored.outcome.turns for call in turn.calls}:
            self._found = True
            for replayed in self._replayed():
                self._outcomes.discard(replayed, keeping=self._fresh)

    def _replayed(self) -> set[str]:
        """An outside team's outcomes are not played again, so they stay."""
        design = self._design
        baselines = [baseline for listed in design.baselines.values() for baseline in listed]
        arms = [*design.arms.values(), *(baseline.pool for baseline in baselines)]
        return {
            *(arm.record.key for arm in arms if not arm.protocol.runs_program),
            *(baseline.record.picks for baseline in baselines),
            *(probe.key for probe in design.probes),
        }
