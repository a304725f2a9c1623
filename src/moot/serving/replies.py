"""From what the agents did to what the client is told."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from moot.grading.kinds import votable
from moot.grading.tally import leaders
from moot.models.sse import DONE, chat_chunks, event
from moot.records.call import Usage
from moot.records.question import Question
from moot.records.turn import Outcome, Turn
from moot.schema.traffic_result import Ending
from moot.serving.questions import Asked

_COUNTING = ("plurality", "auto")
_OF_A_TURN = ("id", "agent", "round", "role", "model", "saw", "text", "answer")


@dataclass
class Served:
    """One request, as far as it has got."""

    asked: Asked
    arm: str | None = None
    outcome: Outcome | None = None
    passed_over: list[dict[str, str]] = field(default_factory=list)
    """The arms that could not reply, each with its reason."""
    usage: Usage = field(default_factory=Usage)
    ending: Ending = "cancelled"
    cause: str = ""

    @property
    def id(self) -> str:
        return self.asked.question.id

    def end_with(self, arm: str, outcome: Outcome, *, draw_ties: bool) -> None:
        self.arm, self.outcome = arm, outcome
        assert outcome.decision
        level = outcome.decision.selector in _COUNTING and len(leaders(turn.vote for turn in self.finalists)) > 1
        tied = level or bool(outcome.decision.notes.get("tied"))
        if outcome.decision.notes.get("route") == "person":
            self.ending, self.cause = "referred", outcome.cause
        elif outcome.answer is None or (tied and not draw_ties):
            self.ending, self.cause = "abstained", outcome.cause or "the vote was tied"
        else:
            self.ending = "answered"

    @property
    def finalists(self) -> list[Turn]:
        """The answers that the decision was made among."""
        if self.outcome is None or self.outcome.decision is None:
            return []
        decision = self.outcome.decision
        names = set(decision.candidates or [decision.turn])
        return [turn for turn in self.outcome.turns if turn.id in names]


def _tally(turns: list[Turn], question: Question) -> dict[str, int] | None:
    if not votable(question):
        return None
    spelt = {turn.vote: turn.answer for turn in reversed(turns) if turn.answer is not None}
    counts = {answer: sum(turn.vote == vote for turn in turns) for vote, answer in spelt.items()}
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))


def details(served: Served, *, protocol: str, as_studied: bool) -> dict[str, Any]:
    """The reply's `moot` field."""
    outcome, question, finalists = served.outcome, served.asked.question, served.finalists
    assert outcome and outcome.decision
    answered, notes = served.ending == "answered", outcome.decision.notes
    held = outcome.answers_by_round()
    leading = leaders(turn.vote for turn in finalists)
    agreed = outcome.vote if answered else leading[0] if len(leading) == 1 else None
    others = [turn for turn in finalists if turn.answer is not None and turn.vote != agreed]
    return {
        "trace_id": served.id,
        "status": served.ending,
        "cause": served.cause or None,
        "answer": outcome.answer if answered else None,
        "kind": question.kind,
        "arm": served.arm,
        "as_studied": as_studied,
        "route": notes.get("route", protocol),
        "reason": notes.get("reason"),
        "stopped": outcome.decision.stopped or None,
        "selector": outcome.decision.selector,
        "tally": _tally(finalists, question),
        "first_tally": _tally(list(held[0].values()) if held else [], question),
        "no_answer": sum(turn.answer is None for turn in finalists),
        "dissent": [{"agent": t.agent, "model": t.model, "answer": t.answer, "reply": t.text} for t in others],
        "fallback": served.passed_over,
        "ignored": served.asked.ignored,
        "calls": served.usage.calls,
        "cost": served.usage.cost,
    }


def _content(served: Served) -> str:
    outcome = served.outcome
    assert outcome and outcome.decision
    if served.ending == "referred":
        return "This request needs a person's decision, so no answer is given."
    if served.ending == "abstained":
        return f"No answer is given ({served.cause})."
    return next(turn.text for turn in outcome.turns if turn.id == outcome.decision.turn)


def _usage(usage: Usage) -> dict[str, Any] | None:
    if usage.total_tokens is None:
        return None
    return {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.total_tokens,
        "prompt_tokens_details": {"cached_tokens": usage.cached_tokens},
        "completion_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
    }


def completion(served: Served, extra: dict[str, Any]) -> dict[str, Any]:
    message = {"role": "assistant", "content": _content(served), "refusal": None}
    return {
        "id": f"chatcmpl-{served.id}",
        "object": "chat.completion",
        "created": int(time.time()),
        "model": served.arm,
        "choices": [{"index": 0, "message": message, "logprobs": None, "finish_reason": "stop"}],
        "usage": _usage(served.usage),
        "moot": extra,
    }


def request_as_kept(served: Served, reply: dict[str, Any] | None, error: str | None) -> dict[str, Any]:
    asked = served.asked
    return {
        "id": served.id,
        "status": served.ending,
        "error": error,
        "fallback": served.passed_over,
        "question": asked.question.text,
        "choices": asked.question.choices,
        "evidence": [{"id": d.id, "title": d.title, "text": d.text} for d in asked.question.evidence],
        "fields": asked.question.fields,
        "history": [{"role": message.role, "content": message.content} for message in asked.preamble],
        "reply": reply,
    }


def turns_of(outcome: Outcome) -> list[dict[str, Any]]:
    return [{name: getattr(turn, name) for name in _OF_A_TURN} for turn in outcome.turns]


def stream(whole: dict[str, Any], *, include_usage: bool) -> Iterator[bytes]:
    """The `moot` field comes with the chunk that finishes the reply, and with the one that gives the usage."""
    plain = {name: value for name, value in whole.items() if name != "moot"}
    for chunk in chat_chunks(plain, include_usage=include_usage):
        ends = not chunk["choices"] or chunk["choices"][0]["finish_reason"]
        yield event(chunk | {"moot": whole["moot"]} if ends else chunk)
    yield DONE
