"""The types that grading takes and returns."""

from collections.abc import Awaitable, Callable

from msgspec import Struct

AskModel = Callable[[str], Awaitable[str]]
"""Sends one prompt to the grading model and returns its reply."""


class ParsedAnswer(Struct, frozen=True, gc=False):
    answer: str | None
    vote: str | None
    """The key that votes are counted by, equal for equivalent answers. It depends on no gold and no other answer."""


class Grade(Struct, frozen=True, gc=False):
    score: float | None
    """From 0 to 1, or None if the grader could not decide."""
    detail: str = ""


class PublicTestResult(Struct, frozen=True):
    passed: int
    total: int
    feedback: str


NO_ANSWER = ParsedAnswer(None, None)
RIGHT = Grade(1.0)
WRONG = Grade(0.0)
