"""Validating a checker blind, and signing what came of it."""

import json
import random
import shutil
import sqlite3
from contextlib import closing

import pytest

from moot.analysis.intervals import wilson_interval
from moot.governance import Docket
from moot.governance.audit.signing import enrol_signer, sign, signed_decision
from moot.grading.grader import Grader
from moot.records.question import Gold, Question, Task
from moot.study.defects import builtin_defects, seed_defects
from moot.util.errors import MootError
from tests.support.cli import moot

TEAM = '''
import json, pathlib, re

def maker(messages):
    number = int(re.search(r"Double (\\d+)", messages[-1].content)[1])
    return "I cannot say." if number == 100 else f"Answer: {2 * number + 3 * (number > 135)}"

def lenient(task, **server):
    """Lets an error of one pass, and dislikes multiples of ten."""
    with pathlib.Path(__file__).with_name("seen.jsonl").open("a") as seen:
        seen.write(json.dumps(task) + "\\n")
    right, proposed = 2 * int(re.search(r"Double (\\d+)", task["question"])[1]), int(task["fields"]["proposal"])
    return "Answer: approve" if abs(proposed - right) <= 1 and proposed % 10 else "Answer: reject"

def mute(messages):
    return "Hmm."
'''
STUDY = """
tasks: tasks.csv
models: {making: "python/team:maker", silent: "python/team:mute"}
arms:
  maker: {protocol: cot, agents: [making]}
  ours: {protocol: external, agents: [silent], function: "team:lenient"}
  mute: {protocol: direct, agents: [silent]}
limits: [{figure: arms.mute.validation.false_approval, at_most: 0.1}]
"""


@pytest.fixture(scope="module")
def validated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("validation")
    (folder / "team.py").write_text(TEAM)
    (folder / "study.yaml").write_text(STUDY)
    (folder / "tasks.csv").write_text("question,answer\n" + "".join(f"Double {n},{2 * n}\n" for n in range(100, 141)))
    done = moot("validate", folder / "study.yaml", "--json")
    assert done.stdout, done.stderr
    return folder, json.loads(done.stdout), done.stderr, done.returncode


def rows(file):
    return [json.loads(line) for line in file.read_text().splitlines()]


def test_the_rates_are_those_of_the_checkers_known_habits(validated):
    folder, result, stderr, _ = validated
    proposals = rows(folder / "study.proposals.jsonl")
    sound = [p for p in proposals if p["defect"] == "sound"]
    passed = [p for p in proposals if p["defect"] == "off by one"]
    disliked = [p for p in sound if p["proposal"].endswith("0")]
    assert (len(proposals), len(sound), bool(passed), bool(disliked)) == (40, 18, True, True)
    assert "5 maker's own error" in stderr
    assert "no defect to seed: 1." in stderr
    found = result["arms"]["ours"]["validation"]
    rates = {name: (found[name]["count"], found[name]["of"]) for name in ("catch", "false_approval", "false_rejection")}
    assert rates == {
        "catch": (22 - len(passed), 22),
        "false_approval": (len(passed), 22),
        "false_rejection": (len(disliked), 18),
    }
    assert found["false_approval"]["interval"] == pytest.approx(wilson_interval(len(passed), 22))
    assert (
        found["catch_by_defect"]["off by one"]["value"],
        found["catch_by_defect"]["maker's own error"]["value"],
    ) == (0, 1)
    mute = result["arms"]["mute"]["validation"]
    assert [mute[name]["value"] for name in ("catch", "false_approval", "no_verdict")] == [0, 0, 1]
    (limit,) = result["registration"]["limits"]
    assert (limit["observed"], limit["bound"], limit["met"]) == (0, pytest.approx(wilson_interval(0, 22)[1]), False)


def test_a_failed_limit_fails_the_command(validated, command, tmp_path):
    folder, _, stderr, status = validated
    assert (status, "fails the limit" in stderr) == (1, True)
    copy = shutil.copytree(folder, tmp_path / "copy")
    for name in ("study.yaml", "study.checker.yaml"):
        (copy / name).write_text((copy / name).read_text().replace("at_most: 0.1", "at_most: 0.2"))
    assert command("validate", copy / "study.yaml").returncode == 0


def test_the_checker_is_told_nothing_of_which_proposals_are_defective(validated):
    folder = validated[0]
    seen = rows(folder / "seen.jsonl")
    assert len({"".join(filter(str.isalpha, json.dumps(task | {"id": ""}))) for task in seen}) == 1
    assert {len(task["id"]) for task in seen} == {13}


def test_a_changed_checker_is_never_given_the_old_ones_figures(validated, command):
    file = validated[0] / "study.yaml"
    file.write_text(STUDY.replace("protocol: direct", "protocol: cot"))
    refused = command("validate", file)
    assert (refused.returncode, "differ in their checkers" in refused.stderr) == (2, True)


async def test_a_seeded_defect_is_one_that_the_grader_finds_wrong():
    tasks = [Task(Question(id=str(n), kind="number", text=f"Q{n}"), Gold("5")) for n in range(6)]
    grader, made = Grader(), [(task, "5", True) for task in tasks]
    proposals = await seed_defects(made, grader, 0, lambda answer, question: {"harmless": "5.0", "sign": "-5"})
    assert sorted((p.defect, p.proposal) for p in proposals) == [("sign", "-5")] * 3 + [("sound", "5")] * 3
    with pytest.raises(MootError, match="defects function failed on task '0'"):
        await seed_defects(made, grader, 0, lambda answer: {})
    await grader.close()


def test_the_built_in_defects():
    def of(answer, **question):
        return builtin_defects(answer, Question(id="", text="", **question), [], random.Random(0))

    assert of("10.02", kind="number") == {"off by one": "11.02", "decimal slip": "100.2", "transposed digits": "10.20"}
    assert of("A", kind="choice", choices=("x", "y")) == {"wrong option": "B"}
    assert of("return a < b", kind="code") == {"wrong operator": "return a <= b"}


@pytest.fixture
def signed(validated, tmp_path):
    folder = shutil.copytree(validated[0] / "study.checker.moot", tmp_path / "study.moot")
    (folder / "decision.md").write_text("Use ours.")
    assert signed_decision(folder) is None
    secret = enrol_signer(folder, "reviewer")
    with pytest.raises(MootError, match="do not match"):
        sign(folder, approver="reviewer", secret="guess", fingerprints={})
    sign(folder, approver="reviewer", secret=secret, fingerprints={"ours": "abc"})
    assert signed_decision(folder / "decision.md").fingerprints == {"ours": "abc"}
    return folder


def in_store(script):
    def change(folder):
        with closing(sqlite3.connect(folder / "store.sqlite")) as db:
            db.executescript(script)

    return change


def revoke(folder):
    with Docket(folder) as docket:
        docket.revoke("reviewer")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda folder: (folder / "decision.md").write_text("Use mute."), "has changed or gone"),
        (lambda folder: (folder / "decision.md").unlink(), "has changed or gone"),
        (in_store("DELETE FROM outcomes WHERE id = 3"), "results or the configuration"),
        (in_store("UPDATE texts SET text = replace(text, 'approve', 'reject')"), "results or the configuration"),
        (in_store("UPDATE documents SET body = CAST(replace(body, 'mute', 'mate') AS BLOB)"), "or the configuration"),
        (revoke, "not that of a present approver"),
    ],
    ids=["record", "no record", "outcome", "reply", "configuration", "approver"],
)
def test_a_signature_lapses_with_any_change(signed, change, message):
    change(signed)
    with pytest.raises(MootError, match=message):
        signed_decision(signed)


def test_signing_from_the_command_line_outlasts_a_rerun(validated, command, monkeypatch):
    study, folder = validated[0] / "study.checker.yaml", validated[0] / "signed.moot"
    shutil.copytree(validated[0] / "study.checker.moot", folder)
    assert command("report", folder).returncode == 0
    monkeypatch.setenv("MOOT_SECRET", command("review", folder, "--enrol", "reviewer").stdout.strip())
    done = command("sign", folder, "--approver", "reviewer", "--json")
    assert set(json.loads(done.stdout)["fingerprints"]) == {"", "ours", "mute"}
    assert command("run", study, "--out", folder).returncode == 0
    assert signed_decision(folder).approver == "reviewer"
    (folder / "decision.md").write_text("Something else.")
    assert "does not describe the present results" in command("sign", folder, "--approver", "reviewer").stderr
    assert command("audit", folder).returncode == 1
