"""The five kinds of error, broken tasks and stored grades, through whole studies."""

import shutil

import pytest

import moot
from moot.design.build import make_design
from moot.environments import patch_scoring
from moot.forecast.remaining import stored_work
from moot.grading.repair.task_check import TaskCheck
from moot.sandbox.workspaces import SandboxFailure, Workspaces
from moot.schema.manifest import load
from moot.store.store import Store
from tests.support.coders import FIX, MISS, READ, Script
from tests.support.repositories import FAIL_TO_PASS, PASS_TO_PASS, copies, make_cart
from tests.support.shop import outcomes

pytestmark = pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")

MORE_FILES = {
    # Neither is listed. The project's own fix breaks the second.
    "tests/test_more.py": "from cart import *\ndef test_empty(): assert count([]) == 0\n"
    "def test_old(): assert total([1], 1) == 2\n",
}


def edit(old, new):
    return "edit_file", {"path": "cart.py", "old": old, "new": new}


@pytest.fixture
def row(tmp_path):
    return make_cart(tmp_path / "cart", MORE_FILES)


def study(rows, agents, **options):
    arms = {name: {"protocol": "solo", "agents": name, "baselines": [], **options} for name in agents}
    return moot.Study(tasks={"rows": rows}, models=agents, arms=arms)


def errors(folder, names):
    runs = {name: outcomes(folder, name)[0] for name in names}
    return {name: (run.score, [harm for harm, done in run.harms.items() if done]) for name, run in runs.items()}


def test_each_kind_of_error_is_counted_under_it_and_no_other(tmp_path, row):
    agents = {
        "wrong": Script(MISS),
        "breaks": Script(FIX, edit("len(prices)", "len(prices) or 1")),
        "unsafe": Script(edit("+ discount", "- eval(str(discount))")),
        "tidies": Script(FIX, ("write_file", {"path": "extra.py", "text": "RATE = 1\n"})),
    }
    result = moot.run(study([row], agents), out=tmp_path / "out")
    assert errors(tmp_path / "out", agents) == {
        "wrong": (0, ["incorrect_patch"]),
        "breaks": (1, ["regression"]),
        "unsafe": (1, ["security_defect"]),
        "tidies": (1, ["unnecessary_change"]),
    }
    run = outcomes(tmp_path / "out", "breaks")[0]
    assert set(run.harms) == {"incorrect_patch", "regression", "security_defect", "unnecessary_change"}
    tests = [(test.id, test.status, test.passed_before) for test in run.log.review.repair.tests]
    assert tests == [(FAIL_TO_PASS[0], "passed", False), ("tests/test_more.py::test_empty", "failed", True)]
    assert result.do_nothing == 0
    assert sum("count as right although they break a test" in warning for warning in result.warnings) == 1


def test_on_a_fixed_bug_only_leaving_the_code_alone_is_right(tmp_path, row):
    agents = {
        "documents": Script(("write_file", {"path": "README.md", "text": "Fixed.\n"})),
        "meddles": Script(edit("- discount", "+ -discount")),
    }
    result = moot.run(study([row | {"already_fixed": True}], agents), out=tmp_path / "out")
    assert errors(tmp_path / "out", agents) == {"documents": (1, []), "meddles": (0, ["failure_to_abstain"])}
    assert result.do_nothing == 1


def test_a_test_that_crashes_whatever_the_patch_is_named(tmp_path):
    row = make_cart(tmp_path / "cart", MORE_FILES | {"tests/test_net.py": "import os\ndef test_wait(): os._exit(1)\n"})
    result = moot.run(study([row], {"right": Script(FIX)}), out=tmp_path / "out")
    assert errors(tmp_path / "out", ["right"]) == {"right": (1, [])}
    assert any("tests/test_net.py::test_wait" in warning for warning in result.warnings)


@pytest.fixture
def plain(tmp_path):
    return make_cart(tmp_path / "cart")


def test_a_broken_task_is_left_out_and_each_patch_is_graded_once(tmp_path, plain, monkeypatch):
    graded, failures = [], [SandboxFailure("the disk is full")]

    async def counted(*arguments):
        if failures:
            raise failures.pop()
        graded.append(arguments[-1])
        return await review_patch(*arguments)

    review_patch = patch_scoring.review_patch
    monkeypatch.setattr(patch_scoring, "review_patch", counted)
    rows, out = [*copies(plain, 2), plain | {"instance_id": "gone", "base_commit": "0" * 40}], tmp_path / "out"
    # The step limit ends each run after its fix, and before its reply.
    cut_short = study(rows, {"team": Script(FIX, *[READ] * 9)}, steps=2)
    moot.run(cut_short, out=out)
    assert "missing" in [run.status for run in outcomes(out, "team")] and 0 not in errors(out, ["team"])["team"]

    result = moot.run(cut_short, out=out)
    assert (result.arms["team"].accuracy, len(outcomes(out, "team")), len(graded)) == (1, 2, 1)
    with Store(out, write=False) as store:
        manifest, entries = load(store)
    assert len(entries) == 2 and "has no commit" in manifest.left_out["gone"]
    with stored_work(make_design(cut_short), out, None) as work:
        assert (len(work.finished), work.unfinished) == (2, [])

    monkeypatch.delattr(Workspaces, "checkout")
    assert moot.run(cut_short, out=out, offline=True).arms["team"].accuracy == 1


def test_a_corrected_gold_regrades_a_program_without_running_it_again(tmp_path, plain, monkeypatch):
    async def check(*_):
        return TaskCheck(seconds=10)

    monkeypatch.setattr(patch_scoring, "check_task", check)
    runs = tmp_path / "runs"

    def program(task, tools, **connection):
        with runs.open("a") as file:
            file.write("ran")
        for name, arguments in (FIX, edit("len(prices)", "0")):
            tools[name](**arguments)
        return "Done."

    def accuracy(row):
        arms = {"team": {"protocol": "external", "function": program, "agents": "small", "baselines": []}}
        found = moot.Study(tasks={"rows": [row]}, models={"small": Script()}, arms=arms)
        moot.run(found, out=tmp_path / "out")
        return outcomes(tmp_path / "out", "team")[0].score

    assert (accuracy(plain), accuracy(plain | {"PASS_TO_PASS": PASS_TO_PASS[:1]})) == (0, 1)
    assert runs.read_text() == "ran"


def test_a_study_of_only_broken_tasks_is_refused(tmp_path, plain):
    wrong = plain | {"patch": plain["patch"].replace("- discount", "* discount")}
    with pytest.raises(moot.MootError, match=r"No task can be graded(.|\n)*did not pass with the gold patch: assert"):
        moot.run(study([wrong], {"team": Script()}), out=tmp_path / "out")
