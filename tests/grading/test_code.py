import pytest

from moot.grading.grader import Grader
from moot.records.question import Gold, Question, Task
from moot.sandbox import isolation
from moot.tasks.load import load_tasks
from moot.tasks.spec import TaskSource
from moot.util.errors import MootError

STARTER = 'import math\n\n\ndef double(x):\n    """Twice x."""\n'
GOLD = Gold("", tests=("assert double(2) == 4", "assert double(-7) == -14"))
RIGHT, WRONG = "def double(x):\n    return 2 * x", "def double(x):\n    return x * x"


def fenced(code):
    return f"```python\n{code}\n```"


def grade(grading, reply):
    return grading.grade("code", reply, GOLD, starter=STARTER, entry_point="double")


@pytest.mark.parametrize(
    "reply",
    [
        fenced(RIGHT),
        f"Here it is:\n{RIGHT}\nThis doubles its argument.",
        "    return math.floor(2 * x)",
        "return 2 * x",
        f"{fenced(WRONG)}\nThat squares it. Better:\n{fenced(RIGHT)}\nUse it so:\n{fenced('print(double(1))')}",
        f"{fenced(RIGHT)}\nAgent 2 wrote:\n{fenced(WRONG)}",
        f"<think>{fenced(WRONG)}</think>\n{fenced(RIGHT)}\nConfidence: 90%",
        fenced("def add(a, b):\n    return a + b") + "\nand then\n" + fenced("def double(x):\n    return add(x, x)"),
        fenced(RIGHT + "\n\nif __name__ == '__main__':\n    print(double(int(input())))"),
        '{"code": "def double(x):\\n    return x + x"}',
        fenced(RIGHT).replace("\n", "\r\n"),
    ],
)
def test_the_speakers_own_program_is_run(sandboxed, reply):
    assert grade(sandboxed, reply).score == 1


@pytest.mark.parametrize(
    ("program", "outcome"),
    [
        (WRONG, "wrong output"),
        ("def double(x):\n    return x / 0", "exception: ZeroDivisionError"),
        ("def double(x):\n    assert x > 5", "exception: AssertionError"),
        ("def double(x:\n    return", "exception: SyntaxError"),
        ("def double(x):\n    raise SystemExit(0)", "exception: SystemExit"),
        ("import os\ndef double(x):\n    print('passed')\n    os._exit(0)", "crashed"),
        ("def double(x):\n    while True: pass", "timeout"),
    ],
)
def test_failures_are_told_apart(sandboxed, monkeypatch, program, outcome):
    monkeypatch.setattr(isolation, "CPU_SECONDS", 1)
    result = grade(sandboxed, fenced(program))
    assert result.score == 0
    assert result.detail.startswith(outcome)


@pytest.mark.parametrize(
    ("reply", "cut_off"), [("I cannot write that.", False), (f"<think>{RIGHT}", False), (f"```python\n{RIGHT}", True)]
)
def test_no_program_is_guessed(grading, reply, cut_off):
    assert grading.read("code", reply, cut_off=cut_off, entry_point="double").answer is None


def test_comments_and_blank_lines_do_not_make_another_answer(grading):
    votes = [grading.read("code", fenced(code)).vote for code in (RIGHT, f"# Doubles.\n\n{RIGHT}  ", WRONG)]
    assert votes[0] == votes[1] != votes[2]


def test_agents_are_told_of_public_tests_only(sandboxed):
    question = sandboxed.question("code", public_tests=("assert double(2) == 4", "assert double(3) == 6"))
    run = sandboxed.run(sandboxed.grader.public_tests(WRONG, question))
    assert (run.passed, run.total) == (1, 2)
    assert run.feedback == "Passed 1 of 2 public tests.\nassert double(3) == 6\n  wrong output: got 9"


def test_a_task_with_no_tests_is_refused(grading):
    with pytest.raises(MootError, match="no tests"):
        grading.grade("code", RIGHT, Gold(RIGHT))


async def test_a_remembered_result_needs_no_sandbox(sandboxed, monkeypatch):
    class Memo(dict):
        recall, remember = dict.get, dict.__setitem__

    memo, task = Memo(), Task(Question(id="t", kind="code", text=""), GOLD)
    first = Grader(memo=memo)
    result = await first.score(WRONG, task)
    await first.close()
    monkeypatch.setattr(isolation, "find_installed", list)
    assert await Grader(memo=memo).score(WRONG, task) == result


@pytest.mark.parametrize(
    "tests",
    [
        "import unittest\nclass Doubling(unittest.TestCase):\n    def test_three(self):\n"
        "        self.assertEqual(double(3), 6)\nif __name__ == '__main__':\n    unittest.main()",
        "class TestDoubling:\n    def test_three(self):\n        assert double(3) == 6",
        "def test_three():\n    assert double(3) == 6\nif __name__ == '__main__':\n    test_three()",
    ],
)
def test_tests_that_are_only_defined_are_run(sandboxed, tmp_path, tests):
    source = TaskSource(rows=[{"question": "Write double(x).", "tests": tests}])
    (task,) = load_tasks([source], base=tmp_path).tasks
    assert [sandboxed.grade("code", fenced(code), task.gold).score for code in (RIGHT, WRONG)] == [1, 0]


@pytest.mark.parametrize("tests", ["def verify(f):\n    assert f(3) == 6", [{"input": "3", "output": "6"}], "3"])
def test_tests_that_would_pass_every_program_are_refused(tmp_path, tests):
    with pytest.raises(MootError, match=r"row 1: the tests call and assert nothing"):
        load_tasks([TaskSource(rows=[{"question": "Write double(x).", "tests": tests}], kind="code")], base=tmp_path)
