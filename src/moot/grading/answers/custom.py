"""Grading with a user's own function, or with a class that may also extract and normalise answers."""

import inspect
import numbers
from collections.abc import Callable
from pathlib import Path
from typing import Any

from moot.grading.answers.kind import Kind
from moot.grading.confidence import without_confidence_lines
from moot.grading.replies.final_answer import extract_long_answer
from moot.grading.results import NO_ANSWER, AskModel, Grade, ParsedAnswer
from moot.grading.thinking import strip_thinking
from moot.records.question import Question, Task
from moot.sandbox.executors import Executors
from moot.util.errors import MootError
from moot.util.text import replace_surrogates
from moot.util.user_code import import_reference, source_fingerprint


class CustomKind(Kind):
    """The kind for a question that only a user's grader can score. Its answer is everything after `Answer:`."""

    def instruction(self, question: Question) -> str:
        return 'End your reply with a line "Answer: X", where X is your final answer.'

    def gold_problem(self, task: Task) -> str | None:
        return "the kind custom needs a grader, named as module:name"

    async def read(self, reply: str, question: Question, cut_off: bool, executors: Executors) -> ParsedAnswer:
        answer = "" if cut_off else extract_long_answer(reply, inline=True)
        return ParsedAnswer(answer, " ".join(answer.split())) if answer else NO_ANSWER

    async def score(self, answer: str, task: Task, ask: AskModel | None, executors: Executors) -> Grade:
        raise MootError(f"Task {task.id}: {self.gold_problem(task)}.")


class _UserFunction:
    """Calls one of the user's functions, and passes it the question only if its signature accepts one."""

    def __init__(self, function: Callable[..., Any], name: str, parameters: tuple[str, ...]) -> None:
        self._function, self._name = function, name
        try:
            signature = inspect.signature(function)
            extra = list(signature.parameters.values())[len(parameters) :]
            self._by_name = any(parameter.name == "question" for parameter in extra)
            self._by_position = not self._by_name and any(
                parameter.default is parameter.empty and parameter.kind is parameter.POSITIONAL_OR_KEYWORD
                for parameter in extra
            )
            signature.bind(*parameters, *[None] * self._by_position, **({"question": None} if self._by_name else {}))
        except (TypeError, ValueError):
            names = ", ".join(parameters)
            raise MootError(f"The grader {name} should be a function of ({names}) or of ({names}, question).") from None

    async def __call__(self, question: Question, *arguments: str) -> Any:
        try:
            result = self._function(
                *arguments, *[question] * self._by_position, **({"question": question} if self._by_name else {})
            )
            return await result if inspect.isawaitable(result) else result
        except (Exception, SystemExit) as error:
            raise MootError(
                f"The grader {self._name} failed on task {question.id}, given {arguments[0][:80]!r}: "
                f"{type(error).__name__}: {error}"
            ) from error

    def bad_result_error(self, result: object, question: Question, expected: str) -> MootError:
        return MootError(
            f"The grader {self._name} returned {repr(result)[:80]} on task {question.id}. It should return {expected}."
        )


def compares_answers(reference: str, base: Path | None) -> bool:
    """Whether a user's grader is a function of (question, first, second), going by those names."""
    grader = import_reference(reference, base)
    return inspect.isfunction(grader) and {"first", "second"} <= inspect.signature(grader).parameters.keys()


class UserJudge:
    """A user's function that says which of two answers is the better."""

    def __init__(self, reference: str, base: Path | None) -> None:
        function = import_reference(reference, base)
        self.version = source_fingerprint(function)
        try:
            inspect.signature(function).bind("question", "first", "second")
        except (TypeError, ValueError):
            raise MootError(f"The grader {reference} should be a function of (question, first, second).") from None
        self._prefer = _UserFunction(
            lambda first, second, question: function(question, first, second), reference, ("first", "second")
        )

    async def prefer(self, first: str, second: str, question: Question) -> Grade:
        expected = "1 if the first answer is better, 0 if the second is, 0.5 for a tie, or None"
        return _as_grade(await self._prefer(question, first, second), self._prefer, question, expected)


class UserGrader:
    def __init__(self, reference: str, base: Path | None) -> None:
        grader = import_reference(reference, base)
        self.version = source_fingerprint(grader)
        if inspect.isclass(grader):
            try:
                grader = grader()
            except Exception as error:
                raise MootError(f"The grader {reference} cannot be made without arguments: {error}") from error
        self._score = _UserFunction(getattr(grader, "score", grader), reference, ("answer", "gold"))
        extract = getattr(grader, "extract", None)
        normalise = getattr(grader, "normalise", None) or getattr(grader, "normalize", None)
        self._extract = _UserFunction(extract, f"{reference}.extract", ("reply",)) if extract else None
        self._normalise = _UserFunction(normalise, f"{reference}.normalise", ("answer",)) if normalise else None

    async def read(
        self, reply: str, question: Question, cut_off: bool, kind: Kind, executors: Executors
    ) -> ParsedAnswer:
        if self._extract is None:
            parsed = await kind.read(reply, question, cut_off, executors)
        else:
            # There is no telling whether the user's rule found a whole answer in a reply that was cut off.
            answer = None if cut_off else await self._extract(question, without_confidence_lines(strip_thinking(reply)))
            if not isinstance(answer, str | None):
                raise self._extract.bad_result_error(answer, question, "a string, or None for no answer")
            answer = replace_surrogates(answer or "")
            parsed = ParsedAnswer(answer, " ".join(answer.split())) if answer else NO_ANSWER
        if parsed.answer is None or self._normalise is None:
            return parsed
        vote = await self._normalise(question, parsed.answer)
        if not isinstance(vote, str):
            raise self._normalise.bad_result_error(vote, question, "a string")
        return ParsedAnswer(parsed.answer, replace_surrogates(vote))

    async def score(self, answer: str, task: Task) -> Grade:
        result = await self._score(task.question, answer, task.gold.answer)
        return _as_grade(result, self._score, task.question, "True, False, a number from 0 to 1, or None")


def _as_grade(result: Any, function: _UserFunction, question: Question, expected: str) -> Grade:
    if result is None:
        return Grade(None, "the grader did not decide")
    score = result.item() if getattr(result, "shape", None) == () else result  # A numpy scalar.
    if not isinstance(score, numbers.Real) or not 0 <= float(score) <= 1:
        raise function.bad_result_error(result, question, expected)
    return Grade(float(score))
