"""The checks that decide whether a task is escalated from the cheap path."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, field_validator, model_validator

from moot.grading.voting import leaders, top_two_counts
from moot.protocols.common.reply_format import YES_NO, ReplyFormat
from moot.protocols.common.rounds import judge_for
from moot.protocols.selection.candidates import make_decision, plurality_winner, turns_with_answers
from moot.protocols.selection.verifier import UserVerifier
from moot.records.call import Message
from moot.records.question import Question
from moot.records.turn import Decision, Turn
from moot.table.prompts import Prompt
from moot.table.table import Table
from moot.tools.user_function import DEFAULT_TIMEOUT, UserFunction
from moot.util.errors import MootError

PUBLIC_TESTS = "tests"

OFFER_TOOLS = Prompt(
    "routed.tools",
    'You have no tools now. If you cannot answer reliably without one ({tools}), write the line "Tool needed: yes".',
)
COMPARE_SOURCES = Prompt(
    "routed.sources",
    "{task}\n\nDo not solve that task. Do any two of its documents contradict each other on a point that bears on it? "
    'Say briefly. End with a line "Conflict: C", where C is yes or no.',
)
_CONFLICT = ReplyFormat({"conflict": YES_NO})
_TOOL_NEEDED = re.compile(r"^\W*tool needed\W*(?:yes\b|$)", re.IGNORECASE | re.MULTILINE)


class MissingField(MootError):
    """A task lacks the field that decides its class, so it cannot be routed safely."""


def _casefold_all(values: object) -> tuple[str, ...]:
    return tuple(str(value).strip().casefold() for value in (values if isinstance(values, list | tuple) else [values]))


class TaskClass(BaseModel):
    """Tasks whose `field` holds one of `values`, whose text matches `pattern`, or of which `function` is true."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    field: str | None = None
    values: Annotated[tuple[str, ...], BeforeValidator(_casefold_all)] = ()
    pattern: str | None = None
    function: Any = None

    @field_validator("pattern")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except re.error as error:
            raise ValueError(f"is not a regular expression: {error}") from None
        return pattern

    @model_validator(mode="after")
    def _has_a_rule(self) -> Self:
        if bool(self.field) != bool(self.values) or not (self.field or self.pattern or self.function):
            raise ValueError("should give `field` with `values`, a `pattern`, or a `function`")
        return self


class TaskClassifier:
    def __init__(self, spec: TaskClass, base: Path) -> None:
        self._spec = spec
        self._user = UserFunction(spec.function, base, "class function") if spec.function else None
        if self._user:
            self._user.check_signature("question")
        self.version = self._user.version if self._user else ""

    async def matches(self, question: Question, history: Sequence[Message] = ()) -> bool:
        spec, user = self._spec, self._user
        if spec.field:
            if question.fields.get(spec.field) is None:
                raise MissingField(
                    f"Routing reads the field {spec.field!r}, and task {question.id!r} has none. A study lists it "
                    "under its tasks' `fields`, and a request gives it in `moot.fields`."
                )
            if set(_casefold_all(question.fields[spec.field])) & set(spec.values):
                return True
        texts = (*(message.content for message in history if message.role == "user"), question.text, *question.choices)
        if spec.pattern and any(re.search(spec.pattern, text, re.IGNORECASE) for text in texts):
            return True
        try:
            return bool(user and await user.run(partial(user.function, question), DEFAULT_TIMEOUT))
        except Exception as error:
            raise MootError(f"A class function raised {type(error).__name__} on {question.id!r}: {error}") from error


class Verifier:
    """Checks answers with the task's public tests, or with the user's `function(answer, question)`."""

    def __init__(self, spec: object, base: Path) -> None:
        self._user_verifier = None if spec == PUBLIC_TESTS else UserVerifier(spec, base)
        self.version = self._user_verifier.user.version if self._user_verifier else ""

    def applies_to(self, question: Question) -> bool:
        return self._user_verifier is not None or bool(question.public_tests)

    async def confirm(self, table: Table, turns: Sequence[Turn]) -> Decision | None:
        """A decision for an answer that passes, or None if none does."""
        if self._user_verifier:
            decision = await self._user_verifier(table, turns)
            return decision if decision.turn else None
        pool, test = turns_with_answers(turns), table.context.grader.public_tests
        runs = await table.together(test(turn.answer or "", table.question) for turn in pool)
        passing = [turn for turn, run in zip(pool, runs, strict=True) if run.passed == run.total]
        return make_decision("verifier", turns, plurality_winner(table, passing)) if passing else None


def escalation_reason(turns: Sequence[Turn], quorum: int, confidence: float | None) -> str:
    """Why these first answers must be escalated, or "". Offline routing applies the same rule to recorded turns."""
    votes = [turn.vote for turn in turns]
    most, _ = top_two_counts(votes)
    if most < quorum:
        return "disagreement" if most else "no answer"
    if confidence is not None:
        leader = leaders(votes)[0]
        # An answer that states no confidence counts as not confident.
        if sum(turn.vote == leader and (turn.confidence or 0.0) >= confidence for turn in turns) < quorum:
            return "low confidence"
    return ""


def wants_tool(turns: Sequence[Turn]) -> bool:
    return any(_TOOL_NEEDED.search(turn.text) for turn in turns)


async def sources_conflict(table: Table) -> bool:
    """Whether the judge finds that the documents contradict each other. An unparsable reply counts as a conflict."""
    reader = judge_for(table, "sources")
    if len(reader.evidence) < 2:
        return False
    turn = await table.ask(reader, table.word(COMPARE_SOURCES, reader), role="sources", check=_CONFLICT)
    return _CONFLICT.parse(turn.text) != {"conflict": "no"}
