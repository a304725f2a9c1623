"""The entry point of grading: `Grader` reads a reply's answer without seeing the gold, then scores that answer."""

from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

from moot.grading.answers.code import run_public_tests, run_script
from moot.grading.answers.custom import UserGrader, UserJudge
from moot.grading.answers.preference import ask_preference
from moot.grading.kinds import get_kind, gold_problem, is_preference
from moot.grading.results import RIGHT, WRONG, AskModel, Grade, ParsedAnswer, PublicTestResult
from moot.records.question import Question, Task
from moot.sandbox.executors import Executors
from moot.util.caching import Memo
from moot.util.errors import MootError
from moot.util.hashing import fingerprint
from moot.util.text import replace_surrogates
from moot.util.versions import version_hash

VERSION = 4
"""Raise it whenever a reply could be read or scored differently, also by a newer sympy or latex2sympy2_extended.

Stored runs are then graded again, which is free. tests/grading/test_versions.py records each version's results.
"""


class Grader:
    """Reads and scores answers. It starts its worker processes only when an answer needs them.

    `base` is the folder in which users' own graders are looked up.
    """

    def __init__(self, *, memo: Memo | None = None, unsafe_code: bool = False, base: Path | None = None) -> None:
        self.unsafe_code = unsafe_code
        self.rehearsing = False
        """A rehearsal's answers are filler, so a user's judge, which may fail on them or spend money, is not asked."""
        self._executors = Executors(memo, unsafe_code)
        self._user_grader = cache(partial(UserGrader, base=base))
        self._user_judge = cache(partial(UserJudge, base=base))

    def check(self, tasks: Sequence[Task]) -> None:
        """Raise MootError if a task cannot be graded on this machine. Call it before any call is paid for."""
        for task in tasks:
            if problem := gold_problem(task):
                raise MootError(f"Task {task.id}: {problem.removesuffix('.')}.")
            if task.question.grader:
                self._own_code(task.question.grader, task.question)
            else:
                get_kind(task.question).check(task, self._executors)

    def check_sandbox(self) -> None:
        """Raise MootError if there is no sandbox for `run_python` to use."""
        self._executors.sandbox.require()

    async def read(self, reply: str, question: Question, *, cut_off: bool = False) -> ParsedAnswer:
        """The reply's final answer. If the length cap cut it off, only an answer stated in full counts."""
        kind, reply = get_kind(question), replace_surrogates(reply)
        if question.grader and not is_preference(question):
            return await self._user_grader(question.grader).read(reply, question, cut_off, kind, self._executors)
        return await kind.read(reply, question, cut_off, self._executors)

    async def score(self, answer: str, task: Task, ask: AskModel | None = None) -> Grade:
        """Score an answer that `read` returned. Rubrics and facts need `ask`, which calls the grading model."""
        if task.question.grader and not is_preference(task.question):
            return await self._user_grader(task.question.grader).score(answer, task)
        kind = get_kind(task.question)
        return RIGHT if answer in kind.literal_golds(task) else await kind.score(answer, task, ask, self._executors)

    def stated_gold(self, reply: str, task: Task, *, cut_off: bool = False) -> str | None:
        """The gold, if the reply's final statement repeats it. That is right, whatever `read` made of it."""
        question, kind = task.question, get_kind(task.question)
        candidates = () if question.grader else kind.literal_golds(task)
        return next((gold for gold in candidates if kind.states(reply, gold, question, cut_off)), None)

    async def grade(
        self, reply: str, task: Task, ask: AskModel | None = None, *, cut_off: bool = False
    ) -> tuple[str | None, Grade]:
        """A reply's answer, or None, and its grade."""
        answer = (await self.read(reply, task.question, cut_off=cut_off)).answer
        grade = WRONG if answer is None else await self.score(answer, task, ask)
        if grade.score == 0 and (gold := self.stated_gold(reply, task, cut_off=cut_off)):
            return gold, RIGHT
        return answer, grade

    async def prefer(self, first: str, second: str, task: Task, ask: AskModel | None = None) -> Grade:
        """The points for the first of two answers to a preference task: 1, 0, or 0.5 for a tie."""
        if task.question.grader and self.rehearsing:
            return Grade(0.5)
        if task.question.grader:
            return await self._user_judge(task.question.grader).prefer(first, second, task.question)
        return await ask_preference(first, second, task, ask)

    async def public_tests(self, answer: str, question: Question) -> PublicTestResult:
        return await run_public_tests(answer, question, self._executors)

    async def run_python(self, code: str) -> str:
        """Run a script in the sandbox, and return what it printed followed by its error, if any."""
        return await run_script(code, self._executors)

    def version(self, tasks: Sequence[Task]) -> str:
        """A hash that changes with the version of moot's grading, and with the code of these tasks' own graders."""
        return self.versions(tasks)[-1]

    def versions(self, tasks: Sequence[Task]) -> list[str]:
        """That hash under each version of moot's grading, ending with the present one."""
        graded = {task.question.grader: task.question for task in tasks if task.question.grader}
        user_versions = [self._own_code(reference, graded[reference]).version for reference in sorted(graded)]
        return [fingerprint(version_hash("grading", number), user_versions) for number in range(1, VERSION + 1)]

    def _own_code(self, reference: str, question: Question) -> UserGrader | UserJudge:
        return self._user_judge(reference) if is_preference(question) else self._user_grader(reference)

    async def close(self) -> None:
        self._executors.sandbox.close()
        self._executors.algebra.close()
