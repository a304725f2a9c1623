"""The `verifier` selector: the task's public tests or a user's function check each answer, with no model call."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from moot.protocols.selection.candidates import make_decision, plurality_winner, turns_with_answers
from moot.records.question import Question
from moot.records.turn import Decision, Turn
from moot.table.table import Table
from moot.tools.user_function import DEFAULT_TIMEOUT, UserFunction
from moot.util.errors import MootError


def require_public_tests(questions: Sequence[Question]) -> None:
    for question in questions:
        if not question.public_tests:
            raise MootError(
                f"The verifier runs public tests, and task {question.id!r} has none. Use `selector: auto`, which "
                "asks a judge for such tasks, or name your own check as `selector: {verifier: module:name}`."
            )


def _distinct_answers(turns: Sequence[Turn]) -> list[str]:
    return list(dict.fromkeys(turn.answer for turn in turns if turn.answer is not None))


async def by_public_tests(table: Table, turns: Sequence[Turn]) -> Decision:
    """Choose the answer that passes the most tests. It never abstains, since a public test can itself be wrong."""
    require_public_tests([table.question])
    pool = turns_with_answers(turns)
    answers = _distinct_answers(pool)
    if len(answers) <= 1:
        return make_decision("verifier", turns, pool[0] if pool else None)
    runs = await table.together(table.context.grader.public_tests(answer, table.question) for answer in answers)
    best = max(runs, key=lambda run: run.passed)
    leading = {answer for answer, run in zip(answers, runs, strict=True) if run.passed == best.passed}
    chosen = plurality_winner(table, [turn for turn in pool if turn.answer in leading])
    return make_decision("verifier", turns, chosen, verified=len(answers), tests_passed=best.passed, tests=best.total)


class UserVerifier:
    """A user's `function(answer, question)`, which returns True or a score to accept, and False to reject."""

    def __init__(self, spec: object, base: Path) -> None:
        self.user = UserFunction(spec, base, "verifier")
        self.user.check_signature("answer", "question")

    async def __call__(self, table: Table, turns: Sequence[Turn]) -> Decision:
        pool = turns_with_answers(turns)
        answers = _distinct_answers(pool)
        results = await table.together(self._score(answer, table.question) for answer in answers)
        scores = {answer: score for answer, score in zip(answers, results, strict=True) if score is not None}
        if not scores:
            return make_decision("verifier", turns, None, "abstained" if pool else "", verified=len(answers))
        most = max(scores.values())
        chosen = plurality_winner(table, [turn for turn in pool if scores.get(turn.answer or "") == most])
        return make_decision("verifier", turns, chosen, verified=len(answers))

    async def _score(self, answer: str, question: Question) -> float | None:
        place = f"The verifier {self.user.name}, given {answer[:80]!r} on task {question.id!r},"
        try:
            result: Any = await self.user.run(partial(self.user.function, answer, question), DEFAULT_TIMEOUT)
        except Exception as error:
            raise MootError(
                f"{place} raised {type(error).__name__}: {error}. To reject an answer, return False."
            ) from error
        result = result.item() if hasattr(result, "dtype") and result.size == 1 else result
        if result is False or result is None:
            return None
        if not hasattr(result, "__float__") or math.isnan(result):
            raise MootError(f"{place} returned {result!r:.80}. It should return True, False or a number.")
        return float(result)
