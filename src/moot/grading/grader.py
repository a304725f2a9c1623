"""Reading a reply's answer without the gold, and scoring an answer against it."""

from collections.abc import Sequence
from pathlib import Path

from moot.grading.answers.code import public_run, script_output
from moot.grading.answers.custom import UsersGrader
from moot.grading.kinds import gold_problem, kind_of
from moot.grading.results import Ask, Grade, ParsedAnswer, PublicRun
from moot.records.question import Question, Task
from moot.sandbox.executors import Executors
from moot.util.caching import Memo
from moot.util.errors import MootError
from moot.util.hashing import fingerprint
from moot.util.text import replace_surrogates
from moot.util.versions import version_hash

VERSION = 1
"""Raise it whenever a reply could be read or scored differently, also by a newer sympy or latex2sympy2_extended.

Stored runs are then graded again, which is free.
"""


class Grader:
    """Starts its helper processes only when an answer needs them. `base` is where users' graders are looked up."""

    def __init__(self, *, memo: Memo | None = None, unsafe_code: bool = False, base: Path | None = None) -> None:
        self._executors = Executors(memo, unsafe_code)
        self._base = base
        self._users: dict[str, UsersGrader] = {}

    def check(self, tasks: Sequence[Task]) -> None:
        """Refuse, before any call is paid for, tasks that could not be graded here."""
        for task in tasks:
            if problem := gold_problem(task):
                raise MootError(f"Task {task.id}: {problem.removesuffix('.')}.")
            if task.question.grader:
                self._users_grader(task.question.grader)
            else:
                kind_of(task.question).check(task, self._executors)

    def check_sandbox(self) -> None:
        """Refuse now if `run_python` would."""
        self._executors.sandbox.require()

    async def read(self, reply: str, question: Question, *, cut_off: bool = False) -> ParsedAnswer:
        """A reply that was cut off at the length cap has an answer only if it stated one, and finished doing so."""
        kind, reply = kind_of(question), replace_surrogates(reply)
        if question.grader:
            return await self._users_grader(question.grader).read(reply, question, cut_off, kind, self._executors)
        return await kind.read(reply, question, cut_off, self._executors)

    async def score(self, answer: str, task: Task, ask: Ask | None = None) -> Grade:
        """Score an answer that `read` returned."""
        if task.question.grader:
            return await self._users_grader(task.question.grader).score(answer, task)
        return await kind_of(task.question).score(answer, task, ask, self._executors)

    async def public_tests(self, answer: str, question: Question) -> PublicRun:
        return await public_run(answer, question, self._executors)

    async def run_python(self, code: str) -> str:
        """What a script prints in the sandbox, and how it failed if it did."""
        return await script_output(code, self._executors)

    def version(self, tasks: Sequence[Task]) -> str:
        """A hash that changes with the version of moot's grading, and with the code of these tasks' own graders."""
        references = sorted({task.question.grader for task in tasks if task.question.grader})
        users = [self._users_grader(reference).version for reference in references]
        return fingerprint(version_hash("grading", VERSION), users)

    async def close(self) -> None:
        self._executors.sandbox.close()
        self._executors.algebra.close()

    def _users_grader(self, reference: str) -> UsersGrader:
        if reference not in self._users:
            self._users[reference] = UsersGrader(reference, self._base)
        return self._users[reference]
