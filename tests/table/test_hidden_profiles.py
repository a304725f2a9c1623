"""Everyone holds a hidden profile's shared documents, and its private ones are dealt."""

import json
import random
import re
from collections import Counter

import pytest

from moot.design.build import make_design
from moot.schema.study_file import read_study
from moot.table.assign_evidence import EvidenceSpec, assign_documents
from moot.tasks.generators.catalogue import generate
from moot.util.errors import MootError
from tests.support.cli import moot

PROFILES = "generated/hidden-profile"
# Counts every report in its conversation, and quotes them all.
COUNTER = r"""
import re

def reply(messages):
    text = "\n".join(message.content for message in messages)
    reports = sorted(set(re.findall(r"\w+ (?:passed|failed) the \w+ check", text)))
    options = dict(re.findall(r"^\(([ABC])\) (\w+)$", text, re.MULTILINE))
    points = lambda key: sum(1 if "passed" in r else -1 for r in reports if r.split()[0] == options[key])
    said = ". ".join(reports)
    return {"text": f"{said}\nAnswer: {max(options, key=points)}", "input_tokens": 50, "output_tokens": 50}
"""


def leaders(task, documents):
    points = Counter(dict.fromkeys(task.question.choices, 0))
    for document in documents:
        site, result = re.match(r"(\w+) (\w+)", document.text).groups()
        points[site] += 1 if result == "passed" else -1
    return {chr(65 + task.question.choices.index(site)) for site in points if points[site] == max(points.values())}


@pytest.mark.parametrize("difficulty", [1, 2, 3, 4, 5])
def test_each_agent_is_misled_and_every_private_report_is_needed(difficulty):
    tasks = generate(PROFILES, 60, difficulty=difficulty, seed=0)
    for number, task in enumerate(tasks):
        documents, gold = task.question.evidence, {task.gold.answer}
        private = [document for document in documents if document.private]
        hands = assign_documents(task.question, EvidenceSpec(overlap=0), [None] * len(private), random.Random(number))
        assert len(private) == difficulty + 2 and leaders(task, documents) == gold
        assert Counter(d for hand in hands for d in hand) == {d: 1 if d.private else len(hands) for d in documents}
        assert all(sum(d.private for d in hand) == 1 and not leaders(task, hand) & gold for hand in hands)
        assert all(leaders(task, set(documents) - {document}) != gold for document in private)
    assert {task.gold.answer for task in tasks} == {"A", "B", "C"}


def write_study(folder, arms, tasks=None, **more):
    (folder / "counter.py").write_text(COUNTER)
    study = {"tasks": tasks or {"path": PROFILES, "limit": 6}, "models": {"m": "python/counter:reply"}, "arms": arms}
    (folder / "study.yaml").write_text(json.dumps(study | more))
    return folder / "study.yaml"


def test_a_team_is_dealt_by_default_and_wins_only_by_pooling(tmp_path):
    team = {"protocol": "debate", "agents": ["m"] * 3, "rounds": 0}
    arms = {"silent": team, "talking": team | {"rounds": 1}, "informed": team | {"evidence": "shared"}}
    write_study(tmp_path, arms, baselines=["vote"])
    done = moot("run", "study.yaml", "--out", "out", "--json", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert {name: arm["accuracy"] for name, arm in result["arms"].items()} == {"silent": 0, "talking": 1, "informed": 1}


def test_a_team_of_another_size_is_warned_and_mixed_tasks_need_a_setting(tmp_path):
    arms = {"pair": {"protocol": "debate", "agents": ["m"] * 2}}
    (warning,) = make_design(read_study(write_study(tmp_path, arms))).warnings
    assert "pair has 2 agents, but 6 of 6 tasks have 3 private documents" in warning
    with pytest.raises(MootError, match="only some tasks with documents have private ones"):
        make_design(read_study(write_study(tmp_path, arms, [PROFILES, "generated/multi-hop"])))


def test_a_file_says_which_documents_are_private_but_their_places_do_not(tmp_path):
    rows = [{"question": f"Q{n}?", "context": [f"All {n}."], "own": [f"Mine {n}."], "answer": n} for n in range(20)]
    (tmp_path / "a.json").write_text(json.dumps(rows))
    done = moot("tasks", "a.json", "--column", "private=own", "--json", cwd=tmp_path)
    documents = [document for line in done.stdout.splitlines() for document in json.loads(line)["evidence"]]
    assert len(documents) == 40 and all(d.get("private", False) == d["text"].startswith("Mine") for d in documents)
    assert {d["id"] for d in documents if d.get("private")} == {"d1", "d2"}
