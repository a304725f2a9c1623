import asyncio

import pytest

from moot.grading.grader import Grader
from moot.records.question import Gold, Question, Task
from moot.util.errors import MootError


class SyncGrader:
    """A grader that is called without await. All the tests share one, so that its algebra worker starts only once."""

    def __init__(self):
        self.loop = asyncio.new_event_loop()
        self.grader = Grader()
        self.run = self.loop.run_until_complete

    def question(self, kind, text="", **fields):
        return Question(id="t", kind=kind, text=text, **fields)

    def read(self, kind, reply, *, cut_off=False, **fields):
        return self.run(self.grader.read(reply, self.question(kind, **fields), cut_off=cut_off))

    def grade(self, kind, reply, gold, *, ask=None, **fields):
        task = Task(self.question(kind, **fields), Gold(gold) if isinstance(gold, str) else gold)
        self.grader.check([task])
        answer, grade = self.run(self.grader.grade(reply, task, ask))
        return None if answer is None else grade

    def right(self, kind, reply, gold, **fields):
        grade = self.grade(kind, reply, gold, **fields)
        assert grade is not None, "no answer was read"
        return grade.score == 1


@pytest.fixture(scope="session")
def grading():
    grading = SyncGrader()
    yield grading
    grading.run(grading.grader.close())
    grading.loop.close()


@pytest.fixture
def sandboxed(grading):
    try:
        grading.grader.check_sandbox()
    except MootError:
        pytest.skip("needs bubblewrap, Docker or Podman")
    return grading
