"""A program checks each answer: the task's public tests, or a user's function. No model is called."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from moot.protocols.selection.candidates import answered, commonest, decided
from moot.records.question import Question
from moot.records.turn import Decision, Turn
from moot.table.table import Table
from moot.tools.functions import TIME_LIMIT, UserFunction
from moot.util.errors import MootError


def need_public_tests(questions: Sequence[Question]) -> None:
    for question in questions:
        if not question.public_tests:
            raise MootError(
                f"The verifier runs public tests, and task {question.id!r} has none. Use `selector: auto`, which "
                "asks a judge for such tasks, or name your own check as `selector: {verifier: module:name}`."
            )


def _distinct_answers(turns: Sequence[Turn]) -> list[str]:
    return list(dict.fromkeys(turn.answer for turn in turns if turn.answer is not None))


async def by_public_tests(table: Table, turns: Sequence[Turn]) -> Decision:
    """The answer that passes most. It never abstains, since a public test can itself be wrong."""
    need_public_tests([table.question])
    pool = answered(turns)
    answers = _distinct_answers(pool)
    if len(answers) <= 1:
        return decided("verifier", turns, pool[0] if pool else None)
    runs = await table.together(table.context.grader.public_tests(answer, table.question) for answer in answers)
    best = max(runs, key=lambda run: run.passed)
    leading = {answer for answer, run in zip(answers, runs, strict=True) if run.passed == best.passed}
    chosen = commonest(table, [turn for turn in pool if turn.answer in leading])
    return decided("verifier", turns, chosen, verified=len(answers), tests_passed=best.passed, tests=best.of)


class OwnVerifier:
    """`function(answer, question)` gives True or a score for an answer that may stand, and False to reject it."""

    def __init__(self, given: object, base: Path) -> None:
        self.user = UserFunction(given, base, "verifier")
        self.user.must_take("answer", "question")

    async def __call__(self, table: Table, turns: Sequence[Turn]) -> Decision:
        pool = answered(turns)
        answers = _distinct_answers(pool)
        given = await table.together(self._score(answer, table.question) for answer in answers)
        scores = {answer: score for answer, score in zip(answers, given, strict=True) if score is not None}
        if not scores:
            return decided("verifier", turns, None, "abstained" if pool else "", verified=len(answers))
        most = max(scores.values())
        chosen = commonest(table, [turn for turn in pool if scores.get(turn.answer or "") == most])
        return decided("verifier", turns, chosen, verified=len(answers))

    async def _score(self, answer: str, question: Question) -> float | None:
        place = f"The verifier {self.user.name}, given {answer[:80]!r} on task {question.id!r},"
        try:
            said: Any = await self.user.run(partial(self.user.function, answer, question), TIME_LIMIT)
        except Exception as error:
            raise MootError(
                f"{place} raised {type(error).__name__}: {error}. To reject an answer, return False."
            ) from error
        said = said.item() if hasattr(said, "dtype") and said.size == 1 else said
        if said is False or said is None:
            return None
        if not hasattr(said, "__float__") or math.isnan(said):
            raise MootError(f"{place} returned {said!r:.80}. It should return True, False or a number.")
        return float(said)
