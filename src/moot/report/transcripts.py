"""Each task's turns as the explorer reads them: in chunks that the page unpacks only when one is opened."""

import base64
import gzip
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from operator import itemgetter
from typing import Any

import msgspec

from moot.grading.tally import tally
from moot.records.question import Task
from moot.records.turn import Outcome, Turn
from moot.report.subject import Subject
from moot.schema.manifest import BaselineRecord, KeyedTask
from moot.util.text import escape_controls, replace_surrogates

MOST_BYTES = 48_000_000
"""Of transcripts in one page: beyond this a file is slow to open and too large to send."""
_PLAIN_BYTES = 2_000_000
"""A small report is not compressed, so that its sender can search it for what it gives away."""
_CHUNK_BYTES = 250_000
_LONGEST_TEXT = 50_000
_LONGEST_DOCUMENT = 2_000
_LONGEST_ANSWER = 2_000
_MOST_VOTES = 8


def script_json(value: object) -> str:
    """JSON that cannot end or confuse the element that holds it."""
    return msgspec.json.encode(value).decode().replace("<", "\\u003c")


def shown(text: str, most: int = _LONGEST_TEXT) -> str:
    if len(text) > most:
        text = f"{text[: most // 2]}\n[{len(text) - most:,} characters left out]\n{text[-(most // 2) :]}"
    return escape_controls(replace_surrogates(text.replace("\r\n", "\n")))


class Transcripts:
    def __init__(self, subject: Subject) -> None:
        self._subject, self._scoreboard = subject, subject.loaded.scoreboard
        self._rivals = {match.team: match.rivals for match in subject.manifest.matches}
        self.chunk_of = [-1] * len(self._scoreboard.positions)
        """For each task, once the chunks are written: its chunk, or -1 if there was no room."""

    def chunks(self, order: Sequence[int]) -> Iterator[str]:
        """JSON, or base64 of gzipped JSON, for as many of these tasks as fit."""
        held: dict[int, msgspec.Raw] = {}
        size = written = number = 0
        for count, index in enumerate(order, start=1):
            encoded = msgspec.json.encode(self._task(self._scoreboard.positions[index]))
            held[index], self.chunk_of[index] = msgspec.Raw(encoded), number
            size += len(encoded)
            if size < _CHUNK_BYTES and count < len(order):
                continue
            if written + size <= _PLAIN_BYTES:
                chunk = script_json(held)
            else:
                chunk = base64.b64encode(gzip.compress(msgspec.json.encode(held), 4, mtime=0)).decode()
            yield chunk
            held, size, written, number = {}, 0, written + len(chunk), number + 1
            if written > MOST_BYTES:
                return

    def _task(self, position: int) -> dict[str, Any]:
        entry, manifest = self._scoreboard.entries[position], self._subject.manifest
        teller = _Teller(self._subject, entry)
        keys = [setup.key for setup in manifest.arms.values()]
        keys += [rival.pool.key for rivals in self._rivals.values() for rival in rivals]
        runs = {
            key: [teller.run(key, outcome) for outcome in self._first_runs(key, position)]
            for key in dict.fromkeys(keys)
        }
        rivals = [
            [self._rival(name, rival, position, teller) for rival in self._rivals.get(name, ())]
            for name in manifest.arms
        ]
        return {**(_question(entry.task) if self._subject.text else {}), "runs": runs, "rivals": rivals}

    def _first_runs(self, key: str, position: int) -> list[Outcome]:
        """One for each repeat."""
        placed = self._subject.loaded.outcomes[key]
        start, stop = (bisect_left(placed, edge, key=itemgetter(0)) for edge in (position, position + 1))
        return [outcome for _, outcome in placed[start:stop] if outcome.run == 0]

    def _rival(self, team: str, rival: BaselineRecord, position: int, teller: "_Teller") -> dict[str, Any]:
        scoreboard, index = self._scoreboard, position - self._scoreboard.positions.start
        matching, line = scoreboard.matchings[team, rival.name], scoreboard.rivals[team, rival.name]
        votes = []
        if matching.counted[position]:
            drawn = matching.wanted(position, 0, line.sizes[index].high, scoring=True)
            cast = scoreboard.runs.pool(rival.pool.key, position, 0).votes[:drawn]
            counts = sorted(tally(cast).items(), key=lambda counted: -counted[1])
            votes = [(teller.answer(vote, vote), count) for vote, count in counts[:_MOST_VOTES]]
            rest = (("others", sum(count for _, count in counts[_MOST_VOTES:])), ("no answer", cast.count(None)))
            votes += [(name, count) for name, count in rest if count]
        return {"name": rival.name, "key": rival.pool.key, "score": line.scores[index], "votes": votes}


def _question(task: Task) -> dict[str, Any]:
    question = task.question
    letters = [f"{chr(65 + number)}. " if question.kind == "choice" else "" for number in range(len(question.choices))]
    return {
        "question": shown("\n\n".join(filter(None, (question.text, question.starter)))),
        "choices": [shown(letter + choice) for letter, choice in zip(letters, question.choices, strict=True)],
        "gold": shown(task.gold.answer or "\n".join((*task.gold.facts, *task.gold.tests)), _LONGEST_ANSWER),
        "evidence": [(shown(f"{d.id} {d.title}".strip()), shown(d.text, _LONGEST_DOCUMENT)) for d in question.evidence],
    }


class _Teller:
    """One task's outcomes. Without text, only numbers and moot's own words get through."""

    def __init__(self, subject: Subject, entry: KeyedTask) -> None:
        self._store, self._text, self._entry = subject.loaded.store, subject.text, entry
        self._numbers: dict[str, int] = {}

    def answer(self, answer: str | None, vote: str | None) -> str | None:
        if answer is None:
            return None
        if self._text:
            return shown(answer, _LONGEST_ANSWER)
        return f"answer {self._numbers.setdefault(vote or answer, len(self._numbers) + 1)}"

    def run(self, key: str, outcome: Outcome) -> dict[str, Any]:
        """Answers and grades are the reading's, which may have regraded them. Only the text is fetched."""
        stored = self._store.outcomes.get(key, self._entry.key, outcome.repeat) if self._text else None
        texts = {turn.id: turn.text for turn in stored.outcome.turns} if stored else {}
        numbers, decision = {turn.id: number for number, turn in enumerate(outcome.turns)}, outcome.decision
        remarks = (outcome.cause, outcome.detail, decision.stopped if decision else "") if self._text else ()
        return {
            "status": outcome.status,
            "answer": self.answer(outcome.answer, outcome.vote),
            "score": outcome.score,
            "remarks": [shown(remark, _LONGEST_ANSWER) for remark in dict.fromkeys(remarks) if remark],
            "selector": decision.selector if decision else "",
            "final": numbers.get(decision.turn) if decision and decision.turn else None,
            "turns": [self._turn(turn, texts.get(turn.id, ""), numbers) for turn in outcome.turns],
        }

    def _turn(self, turn: Turn, text: str, numbers: dict[str, int]) -> dict[str, Any]:
        fields = {
            "agent": turn.agent,
            "round": turn.round,
            "role": turn.role if self._text or turn.role == "answer" else "other",
            "model": turn.model,
            "text": shown(text),
            "answer": self.answer(turn.answer, turn.vote),
            "score": turn.score,
            "confidence": turn.confidence,
            "finish": "loop" if turn.looped else None if turn.finish == "stop" else turn.finish,
            "saw": [numbers[id] for id in turn.saw if id in numbers],
            "evidence": list(map(shown, turn.evidence)) if self._text else ["a document"] * len(turn.evidence),
            "tools": list(map(shown, turn.tools)) if self._text else ["a tool"] * len(turn.tools),
        }
        return {name: value for name, value in fields.items() if value not in (None, "", [])}
