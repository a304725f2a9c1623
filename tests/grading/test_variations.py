"""Model-labelled variations on the faults that graders are known for: signs, hedges, quoted peers, run-on replies."""

import json
from pathlib import Path

import pytest

from moot.records.question import Gold, Task

CASES = [json.loads(line) for line in Path(__file__).with_name("variations.jsonl").read_bytes().splitlines()]


def outcome(grading, case):
    question = grading.question(case["kind"], choices=tuple(case.get("choices", ())))
    answer = grading.run(grading.grader.read(case["reply"], question, cut_off=case.get("cut_off", False))).answer
    if answer is None:
        return "no answer"
    return "right" if grading.run(grading.grader.score(answer, Task(question, Gold(case["gold"])))).score else "wrong"


@pytest.mark.parametrize("kind", sorted({case["kind"] for case in CASES}))
def test_each_reply_has_its_outcome(grading, kind):
    assert [case for case in CASES if case["kind"] == kind and outcome(grading, case) != case["outcome"]] == []
