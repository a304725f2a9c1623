"""The workspace environment and its tools."""

import asyncio
import json
import shutil
from contextlib import chdir, nullcontext
from pathlib import Path

import msgspec
import pytest

import moot
from moot.environments import workspace
from moot.environments.journal import Journal, NotRebuilt
from moot.environments.tracked_instance import start_instance
from moot.environments.workspace import WorkspaceEnvironment
from moot.records.question import Gold, Question, Setup, Task
from moot.records.repair import WORKSPACE, Repository
from moot.records.run_log import Reference
from moot.sandbox.workspaces import Workspaces
from moot.store.store import Store
from moot.util.errors import MootError
from tests.external.acting import program_arm, run_shop
from tests.support.coders import repair_study
from tests.support.repositories import BUGGY, FIXED, NO_PLUGINS, VISIBLE_TESTS, git, make_cart
from tests.support.shop import outcomes, tickets

pytestmark = pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
FILES = {"cart.py": BUGGY, "tests/test_cart.py": VISIBLE_TESTS, "pytest.ini": NO_PLUGINS, "dos.txt": "a\r\nb\r\n"}
SETUP = Setup(environment=WORKSPACE, value=msgspec.json.encode(Repository(files=FILES)).decode())


@pytest.fixture
async def tracked(tmp_path):
    environment = WorkspaceEnvironment(tmp_path)
    async with start_instance(environment, SETUP) as started:
        started.use = lambda name, **arguments: started.call(name, json.dumps(arguments))
        yield started
    await environment.close()


async def test_an_edit_is_recorded_without_the_file_and_becomes_the_patch(tracked):
    result = await tracked.use("edit_file", path="/moot/workspace/cart.py", old="+ discount", new="- discount")
    [change] = result.changes
    assert change.path == ("cart.py",) and change.before != change.after and "discount" not in change.after
    assert (await tracked.use("read_file", path="cart.py")).text == FIXED
    tests = await tracked.use("run_command", command="python -m pytest -q")
    assert tests.text.endswith("\n2 passed\n[exit status 0]") and tests.changes == ()
    assert "+    return sum(prices) - discount\n" in (await tracked.instance.review((), None)).repair.patch
    await tracked.use("write_file", path="cart.py", text=BUGGY)
    assert await tracked.changes() == ()


async def test_a_bad_call_gets_an_error_and_changes_nothing(tracked):
    await tracked.use("run_command", command="ln -s cart.py link")
    for name, arguments, message in [
        ("read_file", {"path": "absent.py"}, "absent.py: No such file"),
        ("read_file", {"path": "tests"}, "not a plain file"),
        ("read_file", {"path": "cart.py", "start": 99}, "The file has 9"),
        ("read_file", {"path": "link"}, "symbolic link to cart.py"),
        ("read_file", {}, "path: Missing"),
        ("write_file", {"path": "../out", "text": ""}, "not the path of a file in the repository"),
        ("write_file", {"path": "cart.py/a", "text": ""}, "cart.py/a: File exists"),
        ("edit_file", {"path": "cart.py", "old": "prices", "new": ""}, "more than once"),
        ("edit_file", {"path": "cart.py", "old": "", "new": "x"}, "not in the file"),
    ]:
        result = await tracked.use(name, **arguments)
        assert result.failed and message in result.text and not result.changes
        assert str(tracked.instance.checkout.path) not in result.text


async def test_long_texts_are_cut_and_line_ends_are_kept(tracked):
    output = (await tracked.use("run_command", command="seq 100000 | tee /tmp/long; exit 3")).text
    assert output.startswith("1\n2\n") and output.endswith("100000\n[exit status 3]") and len(output) < 13_000
    assert (await tracked.use("read_file", path="/tmp/long")).text.endswith("\n2621\n[lines 1 to 2621 of 100000]")
    assert (await tracked.use("read_file", path="/tmp/long", start=7, end=8)).text == "7\n8\n[lines 7 to 8 of 100000]"
    await tracked.use("edit_file", path="dos.txt", old="a\nb", new="a\nc")
    assert tracked.instance.checkout.read("dos.txt") == b"a\r\nc\r\n"


async def test_a_tried_command_sees_the_work_and_leaves_nothing(tracked):
    await tracked.use("write_file", path="new.txt", text="draft")
    looked, wrote = [await tracked.use("try_command", command=text) for text in ("cat new.txt", "rm new.txt")]
    assert (looked.text, looked.blocked, wrote.blocked) == ("draft\n[exit status 0]", False, True)
    assert tracked.instance.checkout.read("new.txt") == b"draft"


async def test_a_run_waits_while_too_many_have_a_copy(tmp_path, monkeypatch):
    monkeypatch.setattr(workspace, "MAX_LIVE", 1)
    environment = WorkspaceEnvironment(tmp_path)
    first = await environment.start(SETUP)
    second = asyncio.create_task(environment.start(SETUP))
    assert not (await asyncio.wait([second], timeout=0.2))[0]
    await first.close()
    assert not first.checkout.path.exists() and (await second).checkout.path.exists()
    await environment.close()


@pytest.mark.parametrize("noise", ["", "| tee noise"])
async def test_a_run_resumes_only_if_its_files_come_out_the_same(tracked, tmp_path, noise):
    environment, task = (
        WorkspaceEnvironment(tmp_path),
        Task(Question(id="t", kind="repair", text=""), Gold(""), setup=SETUP),
    )
    command = json.dumps({"command": f"touch new; date +%N {noise}"})
    with Store(tmp_path / "store") as store:
        first, second = (
            Journal(environment, task, Reference(start=tracked.start), store, "run", replay=True, offline=False)
            for _ in range(2)
        )
        assert await first.call("run_command", command) == await second.call("run_command", command)
        with pytest.raises(NotRebuilt) if noise else nullcontext():
            assert "b/new" in (await second.end((), None, "")).review.repair.patch
    await asyncio.gather(first.close(), second.close())
    await environment.close()


def committing(task, base_url, api_key, workspace):
    folder = Path(workspace)
    git(folder, "init")
    (folder / "cart.py").write_text(FIXED)
    git(folder, "add", "--all")
    git(folder, "commit", "--message", "Fix")


def test_what_a_program_leaves_in_its_folder_is_the_patch(tmp_path, monkeypatch):
    command = ["sh", "-c", 'sed -i "s/+ discount/- discount/" "$MOOT_WORKSPACE/cart.py"; echo Done']
    arms = {"team": program_arm(committing), "command": program_arm(None, command=command)}
    row = make_cart(tmp_path / "cart")
    with chdir(tmp_path):
        moot.run(study := repair_study([row], arms, baselines=[]), out="out")
        monkeypatch.setattr(Workspaces, "checkout", None)
        result = moot.run(study, out="out", offline=True)
    for name in arms:
        [outcome] = outcomes(tmp_path / "out", name)
        assert result.arms[name].accuracy == 1 and outcome.log.review.repair.patch == row["patch"]
        assert [change.path for event in outcome.log.events for change in event.changes] == [("cart.py",)]
        assert outcome.decision.notes["connected"]


def test_a_function_that_needs_a_workspace_is_refused_on_other_tasks(tmp_path):
    with pytest.raises(MootError, match="takes `workspace`, which needs repair tasks"):
        run_shop(tmp_path, committing, tickets(1))
