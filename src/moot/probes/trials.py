"""Trials as stored: each is an outcome under its probe's key, and a list for the task says what each was."""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from moot.protocols.outcome import make_outcome
from moot.records.turn import Decision, Outcome, Turn
from moot.schema.manifest import KeyedTask
from moot.store.store import Store
from moot.util.hashing import fingerprint

Facts = dict[str, str | int | float | bool]


class Label(Struct, frozen=True, array_like=True):
    condition: str
    """Empty where the task could not be tried at all."""
    facts: Facts = {}
    """What reading the trial needs besides its turns. `skipped` says why it was not made."""


@dataclass(frozen=True)
class Trial:
    label: Label
    outcome: Outcome

    @property
    def condition(self) -> str:
        return self.label.condition

    @property
    def facts(self) -> Facts:
        return self.label.facts

    def turn(self, name: str) -> Turn:
        return next(turn for turn in self.outcome.turns if turn.id == name)


def scene(task: str, final: str | None, stopped: str = "", **turns: Turn) -> Outcome:
    """An outcome made of these turns under these names. The last saw all the others."""
    *earlier, last = turns
    named = [replace(turn, id=name, saw=tuple(earlier) if name == last else ()) for name, turn in turns.items()]
    return make_outcome(task, named, Decision(turn=final, stopped=stopped))


def lost(task: str, condition: str, cause: str, **facts: str | int | float | bool) -> Trial:
    return Trial(Label(condition, facts), Outcome(task=task, status="missing", cause=cause))


def skipped(task: str, why: str) -> Trial:
    return Trial(Label("", {"skipped": why}), Outcome(task=task, status="no answer", cause=why))


def labels_of(trials: Sequence[Trial], entry: KeyedTask) -> list[Label]:
    """With the gold that the trials were built on, since it decides what is planted on whom."""
    return [Label(trial.condition, {**trial.facts, "gold": _gold(entry)}) for trial in trials]


def _gold(entry: KeyedTask) -> str:
    return fingerprint(entry.task.gold)[:12]


def stored_labels(store: Store, probe: str, entry: KeyedTask) -> list[Label] | None:
    """None unless the probe has finished the task, with the gold that it has now."""
    if not (text := store.recall(f"probe:{probe}:{entry.key}")):
        return None
    labels, gold = store.database.decode(text.encode(), list[Label]), _gold(entry)
    return labels if all(label.facts.get("gold", gold) == gold for label in labels) else None


def store_labels(store: Store, probe: str, entry: KeyedTask, labels: Sequence[Label] | None) -> None:
    store.remember(f"probe:{probe}:{entry.key}", "" if labels is None else msgspec.json.encode(labels).decode())
