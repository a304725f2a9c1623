"""Building the client's reply, and the stored record of a request, from what the agents did."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from moot.grading.kinds import is_preference, is_votable
from moot.grading.voting import leaders
from moot.models.sse import DONE, chat_chunks, encode_event
from moot.records.call import Message, Usage
from moot.records.question import Question
from moot.records.turn import Outcome, Turn
from moot.schema.traffic_result import RequestStatus
from moot.serving.chat_request import ChatRequest

_VOTING_SELECTORS = ("plurality", "auto")
_TURN_FIELDS = ("id", "agent", "round", "role", "model", "saw", "text", "answer")


@dataclass
class RequestState:
    """The state of one request, which is filled in as it is answered."""

    request: ChatRequest
    arm: str | None = None
    outcome: Outcome | None = None
    skipped_arms: list[dict[str, str]] = field(default_factory=list)
    """The arms that could not reply, each with its reason."""
    usage: Usage = field(default_factory=Usage)
    ending: RequestStatus = "cancelled"
    cause: str = ""
    reply: dict[str, Any] | None = None
    error: str | None = None
    message: Message | None = None
    """The next tool call or reply of an arm that acts."""
    rebuilt: bool = False
    """Whether that arm took the conversation over part-way, from its messages alone."""

    @property
    def id(self) -> str:
        return self.request.question.id

    def finish(self, arm: str, outcome: Outcome, *, draw_ties: bool) -> None:
        self.arm, self.outcome = arm, outcome
        decision = outcome.decision
        assert decision
        leading = leaders(turn.vote for turn in self.finalists)
        tied = (decision.selector in _VOTING_SELECTORS and len(leading) > 1) or bool(decision.notes.get("tied"))
        if self.message:
            self.ending = "answered"
        elif decision.notes.get("route") == "person":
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
    if not is_votable(question):
        return None
    answers = {turn.vote: turn.answer for turn in reversed(turns) if turn.answer is not None}
    counts = {answer: sum(turn.vote == vote for turn in turns) for vote, answer in answers.items()}
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))


def _moot_field(state: RequestState, protocol: str, as_studied: bool) -> dict[str, Any]:
    outcome, question, finalists = state.outcome, state.request.question, state.finalists
    assert outcome and outcome.decision
    answered, notes = state.ending == "answered", outcome.decision.notes
    rounds = outcome.answers_by_round()
    leading = leaders(turn.vote for turn in finalists)
    agreed = outcome.vote if answered else leading[0] if len(leading) == 1 else None
    others = [turn for turn in finalists if turn.answer is not None and turn.vote != agreed]
    return {
        "trace_id": state.id,
        "status": state.ending,
        "cause": state.cause or None,
        "answer": outcome.answer if answered else None,
        "kind": question.kind,
        "arm": state.arm,
        "as_studied": as_studied,
        "route": notes.get("route", protocol),
        "reason": notes.get("reason"),
        "stopped": outcome.decision.stopped or None,
        "selector": outcome.decision.selector,
        "tally": _tally(finalists, question),
        "first_tally": _tally(list(rounds[0].values()) if rounds else [], question),
        "no_answer": sum(turn.answer is None for turn in finalists),
        "dissent": [{"agent": t.agent, "model": t.model, "answer": t.answer, "reply": t.text} for t in others],
        "fallback": state.skipped_arms,
        "ignored": state.request.ignored,
        "calls": state.usage.calls,
        "cost": state.usage.cost,
        **({"rebuilt": state.rebuilt} if state.request.history else {}),
    }


def _content(state: RequestState) -> str:
    outcome = state.outcome
    assert outcome and outcome.decision
    if state.ending == "referred":
        return "This request needs a person's decision, so no answer is given."
    if state.ending == "abstained":
        return f"No answer is given ({state.cause})."
    if outcome.answer and is_preference(state.request.question):
        return outcome.answer  # The judge saw only the finished work, so the study says nothing of the rest.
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


def _chat_message(message: Message) -> dict[str, Any]:
    fields: dict[str, Any] = {"role": message.role, "content": message.content}
    if message.tool_calls:
        fields["content"] = message.content or None
        fields["tool_calls"] = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            for call in message.tool_calls
        ]
    return fields | ({"tool_call_id": message.tool_call_id} if message.tool_call_id else {})


def completion(state: RequestState, *, protocol: str, as_studied: bool) -> dict[str, Any]:
    message = _chat_message(state.message or Message("assistant", _content(state))) | {"refusal": None}
    finish = "tool_calls" if "tool_calls" in message else "stop"
    return {
        "id": f"chatcmpl-{state.id}",
        "object": "chat.completion",
        "created": int(time.time()),
        "model": state.arm,
        "choices": [{"index": 0, "message": message, "logprobs": None, "finish_reason": finish}],
        "usage": _usage(state.usage),
        "moot": _moot_field(state, protocol, as_studied),
    }


def request_record(state: RequestState) -> dict[str, Any]:
    request = state.request
    return {
        "id": state.id,
        "status": state.ending,
        "error": state.error,
        "fallback": state.skipped_arms,
        "question": request.question.text,
        "choices": request.question.choices,
        "evidence": [{"id": d.id, "title": d.title, "text": d.text} for d in request.question.evidence],
        "fields": request.question.fields,
        **({"images": request.images} if request.images else {}),
        "history": [_chat_message(message) for message in (*request.preamble, *request.history)],
        "reply": state.reply,
    }


def turn_records(outcome: Outcome) -> list[dict[str, Any]]:
    return [{name: getattr(turn, name) for name in _TURN_FIELDS} for turn in outcome.turns]


def stream(reply: dict[str, Any], *, include_usage: bool) -> Iterator[bytes]:
    """The reply as server-sent events. The finishing chunk and the usage chunk carry the `moot` field."""
    plain = {name: value for name, value in reply.items() if name != "moot"}
    for chunk in chat_chunks(plain, include_usage=include_usage):
        ends = not chunk["choices"] or chunk["choices"][0]["finish_reason"]
        yield encode_event(chunk | {"moot": reply["moot"]} if ends else chunk)
    yield DONE
