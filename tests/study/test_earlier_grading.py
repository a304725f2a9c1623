"""A folder whose replies an earlier moot read differently is regraded, and makes no new call."""

import random
import re

import pytest

import moot
from moot.grading import grader, thinking
from moot.grading.replies import final_answer

ROWS = [{"question": f"How many in box {number}?", "answer": 18} for number in range(12)]
DECLINED = "3 * 6 = 18.\nAnswer: no such number"


def make_study(calls, **changes):
    def model(messages, seed):
        calls.append(seed)
        return f"Draft {seed}. " + random.Random(seed).choice([DECLINED, "Answer: 18", "Answer: 18", "Answer: 7"])

    team = {"protocol": "debate", "agents": ["m"] * 3, "rounds": 2, "stop": "consensus"}
    settings = {"arms": {"team": team}, "baselines": ["vote", "gated-vote", "adaptive-vote", "self-revision"]}
    return moot.Study(tasks={"rows": ROWS}, models={"m": moot.ScriptedModel(model)}, **settings | changes)


def run_as_earlier_moot(study, folder, monkeypatch):
    """That moot searched the working when the final statement gave no answer, and knew no bare channels."""
    with monkeypatch.context() as patch:
        patch.setattr(grader, "VERSION", grader.VERSION - 1)
        patch.setattr(final_answer, "is_remark", lambda *_: True)
        patch.setattr(thinking, "_BARE_CHANNELS", re.compile("(?!)"))
        moot.run(study, out=folder)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {
            "arms": {
                "team": {"protocol": "vote", "agents": ["m"], "samples": 3, "selector": "synthesis"},
                "two": {"protocol": "debate", "agents": ["m"] * 2, "selector": "synthesis"},
            },
            "baselines": ["vote"],
        },
        {"probes": ["noise-floor"], "baselines": ["vote"]},
    ],
    ids=["votes", "selector", "probe"],
)
def test_a_steered_study_is_regraded_whole_and_for_nothing(tmp_path, monkeypatch, changes):
    calls = []
    study = make_study(calls, **changes)
    run_as_earlier_moot(study, tmp_path, monkeypatch)
    made = len(calls)
    loaded = moot.load(tmp_path)
    assert any("The grader has changed since the run" in warning for warning in loaded.warnings)
    for offline in (True, False, False):
        after = moot.run(study, out=tmp_path, offline=offline)
        assert (after.tasks, after.complete, len(calls)) == (len(ROWS), True, made)
        assert (after.arms, after.comparisons) == (loaded.arms, loaded.comparisons)
        assert any("An earlier moot read" in warning for warning in after.warnings)


@pytest.mark.parametrize("kind", ["number", "rubric"])
def test_thinking_that_an_earlier_moot_passed_on_costs_no_new_call(tmp_path, monkeypatch, kind):
    calls = []

    def model(messages, seed):
        calls.append(seed)
        return "Verdict: pass" if "<rubric>" in messages[0].content else f"analysisTry {seed}.assistantfinal 18"

    study = moot.Study(
        tasks={"rows": ROWS[:3], "kind": kind},
        models={"m": moot.ScriptedModel(model)},
        arms={"team": {"protocol": "debate", "agents": ["m"] * 2, "rounds": 1, "selector": "synthesis"}},
        baselines=["vote"],
        **({"grader": "m"} if kind == "rubric" else {}),
    )
    run_as_earlier_moot(study, tmp_path, monkeypatch)
    made, after = len(calls), moot.run(study, out=tmp_path)
    assert (after.complete, after.arms["team"].accuracy, len(calls)) == (True, 1, made)
    assert any("An earlier moot read" in warning for warning in after.warnings)
