"""What users stored with any release must replay for nothing. Mend the code, never the recordings.

`replay.py` takes the steps, and these tests judge what it saw. It runs a copy of moot in which every source file is
edited, since no key, fingerprint or signature may depend on moot's own source.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import pytest

import moot
from moot.grading import grader
from tests.promises.comparing import assert_holds, with_corrections
from tests.promises.editing import edited_copy
from tests.promises.folders import command, expected
from tests.promises.record_folders import SCENARIOS
from tests.promises.replay import DOCKETS, STUDIES, is_imported, name_of, obstacle
from tests.support.cli import MOOT
from tests.support.cli import moot as in_process

ROOT = Path(__file__).parents[2]
NOTHING = {"calls": [], "outcomes": [], "memos": [], "effects": []}


def each(recordings):
    return pytest.mark.parametrize("recording", recordings, ids=name_of)


class Replay:
    """Replays every recording with the moot that is in `package`."""

    def __init__(self, package, scratch):
        paths = [str(package.parent), *filter(None, [os.environ.get("PYTHONPATH")])]
        self.environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
        words = [sys.executable, "-m", "tests.promises.replay", scratch]
        done = subprocess.run(words, cwd=ROOT, env=self.environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        seen = json.loads((scratch / "seen.json").read_text())
        assert Path(seen["moot"]).parent == package
        self._steps = seen["steps"]

    def seen(self, recording, step):
        if reason := obstacle(recording):
            pytest.skip(reason)
        found = self._steps[f"{name_of(recording)} {step}"]
        assert "error" not in found, found["error"]
        return found["seen"]


@pytest.fixture(scope="module")
def replay(tmp_path_factory):
    package = edited_copy(Path(moot.__file__).parent, tmp_path_factory.mktemp("edited") / "moot")
    return Replay(package, tmp_path_factory.mktemp("replay"))


def assert_free_and_unchanged(seen, recording):
    result, recorded = seen["gave"], expected(recording)["result"]
    # A repository's tests run again if the installed packages have changed, which costs nothing.
    memos = [key for key in seen["added"]["memos"] if not key.startswith(("repair check:", "repair grade:"))]
    assert seen["added"] | {"memos": memos} == NOTHING
    assert [warning for warning in result["warnings"] if "grader has changed" in warning] == []
    assert len(result["warnings"]) <= len(recorded["warnings"]), result["warnings"]
    if (recording / "study.yaml").exists():
        assert result["registration"]["deviations"] == []
    assert_holds(result, with_corrections(recorded, name_of(recording)))


def test_the_next_release_will_record_every_protocol():
    played = " ".join(file.read_text() for file in SCENARIOS.glob("*/study.yaml"))
    offered = {protocol["name"] for protocol in command(ROOT, "protocols")}
    assert offered - set(re.findall(r"protocol: ([\w-]+)", played)) == set()


@each(STUDIES)
def test_the_report_has_the_same_figures(replay, recording):
    assert_free_and_unchanged(replay.seen(recording, "report"), recording)


@each([recording for recording in STUDIES if not is_imported(recording)])
@pytest.mark.parametrize("step", ["offline", "rerun"])
def test_a_run_calls_nothing_runs_nothing_and_does_not_deviate(replay, recording, step):
    assert_free_and_unchanged(replay.seen(recording, step), recording)


@each(STUDIES)
def test_the_study_and_its_arms_keep_their_fingerprints(replay, recording):
    assert replay.seen(recording, "rerun")["fingerprints"] == expected(recording)["fingerprints"]


@each([recording for recording in STUDIES if recording.name == "signed"])
def test_a_signature_outlasts_a_rerun(replay, recording):
    audit = replay.seen(recording, "rerun")["audit"]
    assert audit["passed"]
    assert audit["signed"]["fingerprints"] == expected(recording)["fingerprints"]


@each([recording for recording in STUDIES if recording.name == "signed"])
def test_a_signed_routed_arm_is_served(replay, recording, tmp_path):
    folder = shutil.copytree(recording, tmp_path / "signed")
    words = [*MOOT, "serve", "study.yaml", "--arm", "team", "--decision", "study.moot/decision.md", "--port", "0"]
    with subprocess.Popen(words, cwd=folder, env=replay.environment, stderr=subprocess.PIPE, text=True) as server:
        try:
            said = ""
            while not (url := re.search(r"http://127\.0\.0\.1:\d+/v1", said)):
                line = server.stderr.readline()
                assert line, said
                said += line
            body = json.dumps({"messages": [{"role": "user", "content": "What is 41 plus one?"}]}).encode()
            request = Request(f"{url[0]}/chat/completions", body, {"Content-Type": "application/json"})
            with build_opener(ProxyHandler({})).open(request) as response:
                reply = json.load(response)
        finally:
            server.terminate()
    assert "analyst" in said
    assert reply["moot"]["as_studied"]


@each(DOCKETS)
def test_the_audit_says_the_same(replay, recording):
    assert replay.seen(recording, "audits") == [asked["audit"] for asked in expected(recording)["audits"]]


@each(DOCKETS)
def test_an_application_that_repeats_its_steps_adds_no_call_and_no_event(replay, recording):
    seen = replay.seen(recording, "resume")
    assert seen["added"] == NOTHING
    assert seen["before"] == expected(recording)["audits"][0]["audit"]


@each(DOCKETS)
def test_old_approvals_and_secrets_still_work_and_no_effect_runs_twice(replay, recording):
    seen = replay.seen(recording, "resume")
    assert sorted(seen["effects"]) == ["refunded approved", "refunded waiting"]
    assert seen["after"]["passed"]
    assert seen["after"]["cases"] == seen["before"]["cases"] | {"approved": "done", "waiting": "done"}


@each([recording for recording in STUDIES if recording.name == "signed"])
def test_a_signature_outlasts_a_newer_grader_that_agrees(recording, tmp_path, monkeypatch):
    folder = shutil.copytree(recording, tmp_path / "signed")
    monkeypatch.setattr(grader, "VERSION", grader.VERSION + 1)
    assert in_process("run", "study.yaml", "--offline", cwd=folder).returncode == 0
    assert in_process("audit", "study.moot", cwd=folder).returncode == 0
