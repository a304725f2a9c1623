"""The stated reasons for which a task leaves the cheap path."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, field_validator, model_validator

from moot.grading.tally import lead, leaders
from moot.protocols.control import YES_NO, Form
from moot.protocols.rounds import aide
from moot.protocols.selection.candidates import answered, commonest, decided
from moot.protocols.selection.verifier import OwnVerifier
from moot.records.call import Message
from moot.records.question import Question
from moot.records.turn import Decision, Turn
from moot.table.prompts import Prompt
from moot.table.table import Table
from moot.tools.functions import TIME_LIMIT, UserFunction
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
_CONFLICT = Form({"conflict": YES_NO})
_TOOL_NEEDED = re.compile(r"^\W*tool needed\W*(?:yes\b|$)", re.IGNORECASE | re.MULTILINE)


class MissingField(MootError):
    """A task lacks the field that says whether it is in a class, so it cannot be routed safely."""


def _folded(values: object) -> tuple[str, ...]:
    return tuple(str(value).strip().casefold() for value in (values if isinstance(values, list | tuple) else [values]))


class TaskClass(BaseModel):
    """Tasks whose `field` holds one of `values`, whose text matches `pattern`, or of which `function` is true."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    field: str | None = None
    values: Annotated[tuple[str, ...], BeforeValidator(_folded)] = ()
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
    def _says_something(self) -> Self:
        if bool(self.field) != bool(self.values) or not (self.field or self.pattern or self.function):
            raise ValueError("should give `field` with `values`, a `pattern`, or a `function`")
        return self


class Classifier:
    def __init__(self, spec: TaskClass, base: Path) -> None:
        self._spec = spec
        self._user = UserFunction(spec.function, base, "class function") if spec.function else None
        if self._user:
            self._user.must_take("question")
        self.version = self._user.version if self._user else ""

    async def holds(self, question: Question, history: Sequence[Message] = ()) -> bool:
        spec, user = self._spec, self._user
        if spec.field:
            if question.fields.get(spec.field) is None:
                raise MissingField(
                    f"Routing reads the field {spec.field!r}, and task {question.id!r} has none. A study lists it "
                    "under its tasks' `fields`, and a request gives it in `moot.fields`."
                )
            if set(_folded(question.fields[spec.field])) & set(spec.values):
                return True
        texts = (*(message.content for message in history if message.role == "user"), question.text, *question.choices)
        if spec.pattern and any(re.search(spec.pattern, text, re.IGNORECASE) for text in texts):
            return True
        try:
            return bool(user and await user.run(partial(user.function, question), TIME_LIMIT))
        except Exception as error:
            raise MootError(f"A class function raised {type(error).__name__} on {question.id!r}: {error}") from error


class Verifier:
    """The task's public tests, or the user's `function(answer, question)`."""

    def __init__(self, given: object, base: Path) -> None:
        self._own = None if given == PUBLIC_TESTS else OwnVerifier(given, base)
        self.version = self._own.user.version if self._own else ""

    def applies(self, question: Question) -> bool:
        return self._own is not None or bool(question.public_tests)

    async def confirm(self, table: Table, turns: Sequence[Turn]) -> Decision | None:
        """A decision for an answer that passes, if one does."""
        if self._own:
            decision = await self._own(table, turns)
            return decision if decision.turn else None
        pool, test = answered(turns), table.context.grader.public_tests
        runs = await table.together(test(turn.answer or "", table.question) for turn in pool)
        passing = [turn for turn, run in zip(pool, runs, strict=True) if run.passed == run.of]
        return decided("verifier", turns, commonest(table, passing)) if passing else None


def doubt(turns: Sequence[Turn], quorum: int, confidence: float | None) -> str:
    """Why these first answers cannot stand, or nothing. Offline evaluation puts recorded turns to this same gate."""
    votes = [turn.vote for turn in turns]
    most, _ = lead(votes)
    if most < quorum:
        return "disagreement" if most else "no answer"
    if confidence is not None:
        leader = leaders(votes)[0]
        # An answer that states no confidence has not shown enough of it.
        if sum(turn.vote == leader and (turn.confidence or 0.0) >= confidence for turn in turns) < quorum:
            return "low confidence"
    return ""


def wants_tool(turns: Sequence[Turn]) -> bool:
    return any(_TOOL_NEEDED.search(turn.text) for turn in turns)


async def sources_conflict(table: Table) -> bool:
    """One call to the judge, if it holds several documents. A reply that cannot be read counts as a conflict."""
    reader = aide(table, "sources")
    if len(reader.evidence) < 2:
        return False
    turn = await table.ask(reader, table.word(COMPARE_SOURCES, reader), role="sources", check=_CONFLICT)
    return _CONFLICT.read(turn.text) != {"conflict": "no"}
