"""What grading hands back, and what it is handed."""

from collections.abc import Awaitable, Callable

from msgspec import Struct

Ask = Callable[[str], Awaitable[str]]
"""Puts one prompt to the grading model and returns its reply."""


class ParsedAnswer(Struct, frozen=True, gc=False):
    answer: str | None
    vote: str | None
    """Equal for two readings just when their answers are the same one. It depends on no gold and no other answer."""


class Grade(Struct, frozen=True, gc=False):
    score: float | None
    """In [0, 1]. None if the grader could not decide."""
    detail: str = ""


class PublicRun(Struct, frozen=True):
    passed: int
    of: int
    feedback: str


NO_ANSWER = ParsedAnswer(None, None)
RIGHT = Grade(1.0)
WRONG = Grade(0.0)
