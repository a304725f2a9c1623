"""The explorer's index: a line for each task, and the sets of tasks that filters and figures pick."""

import base64
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from moot.analysis.diagnostics.glossary import GLOSSARY
from moot.analysis.diagnostics.grid import FULL_MARKS
from moot.report.blocks import Behind
from moot.report.sections.verdict import judged, leading
from moot.report.subject import Subject
from moot.report.transcripts import Transcripts, script_json, shown

_PREVIEW = 200
_SILENT = "Ended with no answer"
_FLIPS = {"right_to_wrong": "broke", "wrong_to_right": "fixed"}


class Explorer:
    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._tasks = [entry.task for entry in subject.loaded.entries]
        self._index = {subject.id_of(task): number for number, task in enumerate(self._tasks)}
        self._sets: list[dict[str, Any]] = []
        self._numbers: dict[tuple[str, str], int] = {}
        self._telling = np.zeros(len(self._tasks), dtype=np.bool_)
        self._transcripts = Transcripts(subject)
        self._arms = [self._arm(name) for name in subject.result.arms]

    def link(self, behind: Behind) -> int:
        """The number by which the page asks for these tasks."""
        return self._add(behind.arm, behind.title, self._flags(behind.tasks))

    def chunks(self) -> Iterator[str]:
        """If not all fit, those come first where the vote flipped or a team and its rival differ."""
        return self._transcripts.chunks(np.argsort(~self._telling, kind="stable").tolist())

    def index(self) -> str:
        """To be asked for last, when the page has made its links and written its chunks."""
        subject, first = self._subject, leading(self._subject.result)
        slices = [subject.slice_of(task) for task in self._tasks]
        questions = (" ".join(task.question.text[: 2 * _PREVIEW].split())[:_PREVIEW] for task in self._tasks)
        return script_json(
            {
                "ids": [shown(subject.id_of(task)) for task in self._tasks],
                "questions": list(map(shown, questions)) if subject.text else [],
                "slices": [name and shown(name) for name in slices] if len(set(slices)) > 1 else [],
                "chunks": self._transcripts.chunk_of,
                "arms": self._arms,
                "first": list(subject.result.arms).index(first.team) if first else 0,
                "sets": self._sets,
            }
        )

    def _flags(self, ids: Iterable[str]) -> np.ndarray:
        flags = np.zeros(len(self._tasks), dtype=np.bool_)
        flags[[self._index[id] for id in ids if id in self._index]] = True
        return flags

    def _add(self, arm: str, title: str, flags: np.ndarray, *, listed: bool = False) -> int:
        if (arm, title) not in self._numbers:
            self._numbers[arm, title] = len(self._sets)
            self._sets.append(
                {
                    "arm": list(self._subject.result.arms).index(arm),
                    "title": title,
                    "listed": listed,
                    "count": int(flags.sum()),
                    "bits": base64.b64encode(np.packbits(flags, bitorder="little").tobytes()).decode(),
                }
            )
        return self._numbers[arm, title]

    def _rival(self, name: str) -> tuple[str, Sequence[float | None]]:
        """Its best baseline, or else the other arm of its first contrast."""
        scoreboard = self._subject.loaded.scoreboard
        against = next((c.against for c in judged(self._subject.result) if c.team == name and c.against), "")
        line = scoreboard.rivals.get((name, against)) or scoreboard.arms.get(against)
        return against, line.scores if line else []

    def _arm(self, name: str) -> dict[str, Any]:
        subject, loaded = self._subject, self._subject.loaded
        arm, key, scores = (
            subject.result.arms[name],
            subject.manifest.arms[name].key,
            loaded.scoreboard.arms[name].scores,
        )
        own, (against, theirs) = np.array(scores, dtype=np.float64), self._rival(name)
        flips = {verb: self._flags(arm.diagnosis[n].tasks) for n, verb in _FLIPS.items() if n in arm.diagnosis}
        talk = "Debate" if "modal_adoption" in arm.diagnosis else "Revision"
        filters = {f"{talk} {verb} it": flags for verb, flags in flips.items()}
        if theirs:
            gap = own - np.array(theirs, dtype=np.float64)
            filters |= {f"Worse than {against}": gap < -1e-9, f"Better than {against}": gap > 1e-9}
        for flags in filters.values():
            self._telling |= flags
        silent = {outcome.task for outcome in loaded.of(key) if outcome.status == "no answer"}
        filters |= {
            "Right": own >= FULL_MARKS,
            "Not right": own < FULL_MARKS,
            _SILENT: np.array([task.id in silent for task in self._tasks], dtype=np.bool_),
            "Missing": np.isnan(own),
        }
        numbers = [self._add(name, title, flags, listed=True) for title, flags in filters.items()]
        for figure_name, figure in arm.diagnosis.items():
            if figure.tasks:
                self._add(name, GLOSSARY[figure_name].title, self._flags(figure.tasks), listed=True)
        return {
            "name": name,
            "key": key,
            "scores": _brief(scores),
            "silent": self._numbers[name, _SILENT],
            "against": against,
            "theirs": _brief(theirs),
            "flips": dict(zip(flips, numbers, strict=False)),
        }


def _brief(scores: Sequence[float | None]) -> list[float | None]:
    return [score if score is None else int(score) if score in (0, 1) else round(score, 4) for score in scores]
