"""Storing trials. Each is an outcome under its probe's key, and each task has a list of their labels."""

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


@dataclass(frozen=True)
class ProbeTrial:
    condition: str
    """Empty if the task could not be tried at all."""
    facts: Facts
    """What the analysis needs besides the trial's turns. `skipped` says why the trial was not run."""
    outcome: Outcome

    def turn(self, name: str) -> Turn:
        return next(turn for turn in self.outcome.turns if turn.id == name)


class TrialLabel(Struct, frozen=True, array_like=True):
    condition: str
    facts: Facts = {}


def outcome_from_turns(task: str, final: str | None, stopped: str = "", **turns: Turn) -> Outcome:
    """An outcome made of these turns, with the keywords as their ids. The last turn saw all the others."""
    *earlier, last = turns
    named = [replace(turn, id=name, saw=tuple(earlier) if name == last else ()) for name, turn in turns.items()]
    return make_outcome(task, named, Decision(turn=final, stopped=stopped))


def missing_trial(task: str, condition: str, cause: str, **facts: str | int | float | bool) -> ProbeTrial:
    return ProbeTrial(condition, facts, Outcome(task=task, status="missing", cause=cause))


def skipped_trial(task: str, why: str) -> ProbeTrial:
    return ProbeTrial("", {"skipped": why}, Outcome(task=task, status="no answer", cause=why))


def make_labels(trials: Sequence[ProbeTrial], entry: KeyedTask) -> list[TrialLabel]:
    """The trials' labels, with a hash of the task's gold added, since the gold decides what is planted."""
    return [TrialLabel(trial.condition, {**trial.facts, "gold": _gold_hash(entry)}) for trial in trials]


def _gold_hash(entry: KeyedTask) -> str:
    return fingerprint(entry.task.gold)[:12]


def load_labels(store: Store, probe: str, entry: KeyedTask) -> list[TrialLabel] | None:
    """The task's labels, or None if the probe has not finished it or its gold has changed since."""
    if not (text := store.recall(f"probe:{probe}:{entry.key}")):
        return None
    labels, gold = store.database.decode(text.encode(), list[TrialLabel]), _gold_hash(entry)
    return labels if all(label.facts.get("gold", gold) == gold for label in labels) else None


def save_labels(store: Store, probe: str, entry: KeyedTask, labels: Sequence[TrialLabel] | None) -> None:
    store.remember(f"probe:{probe}:{entry.key}", "" if labels is None else msgspec.json.encode(labels).decode())
