"""Books whose docket the first release wrote, with its own moot and its own importer."""

import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from tests.examples.reviewing import approve_held
from tests.examples.test_ledger_location import BAKERY, ENTRY, contents
from tests.examples.test_ledger_once import RIGHT, ambiguous

ROOT = Path(__file__).parents[2]
RELEASE = "cd7121a"


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    command = ["git", "archive", RELEASE, "src", "examples"]
    archive = subprocess.run(command, cwd=ROOT, capture_output=True, check=False) if shutil.which("git") else None
    if not archive or archive.returncode:
        pytest.skip("needs the repository's history")
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return folder


def python(*arguments, cwd, path):
    env = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, path))}
    done = subprocess.run([sys.executable, *arguments], cwd=cwd, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def import_as_released(home, release, *more, writer="writer"):
    python("-m", "examples.ledger", *home.arguments(*more, writer=writer), cwd=release, path=[release / "src", ROOT])


def approve_afresh(home):
    """Approve in a new process, which loads the code that the docket names, as `moot review` does."""
    code = "import json, sys, reviewing; print(json.dumps(reviewing.approve_held(sys.argv[1])))"
    return json.loads(python("-c", code, home.docket, cwd=home.folder, path=[Path(__file__).parent]))


def test_copied_and_moved_books_never_write_the_original(home, release, tmp_path):
    home.statement(BAKERY)
    import_as_released(home, release)
    copy, before = home.at(shutil.copytree(home.folder, tmp_path / "copy")), contents(home.folder)
    assert "were copied or moved" in approve_afresh(copy)[0]
    assert (contents(home.folder), copy.imported()) == (before, [])

    moved = home.at(home.folder.rename(tmp_path / "moved"))
    assert ("were copied or moved" in approve_afresh(moved)[0], home.folder.exists()) == (True, False)
    moved.folder.rename(home.folder)

    # Any import will do, so the case still has the action that the release proposed.
    before = contents(home.folder)
    copy.statement()
    assert copy.run().status == 0
    assert (approve_held(copy.docket), copy.imported(), contents(home.folder)) == (["done"], [ENTRY], before)
    assert (approve_afresh(home), home.imported()) == (["done"], [ENTRY])


def test_a_row_that_the_release_misread_and_wrote_is_held(home, release):
    ambiguous(home, "05/02")
    import_as_released(home, release, "--dates", "mdy", "--decimal", ",", writer="checker")
    assert "may have this row already" in home.run(*RIGHT, writer="checker").err
    assert len(home.imported()) == 1


def test_a_row_that_the_release_misread_and_held_cannot_be_approved_after_the_right_one(home, release):
    ambiguous(home, "05/02")
    import_as_released(home, release, *RIGHT, "--dates", "mdy", writer="unsure")
    assert "written 1" in home.run(*RIGHT, writer="checker").err
    assert ("has appeared since" in approve_held(home.docket)[0], len(home.imported())) == (True, 1)
