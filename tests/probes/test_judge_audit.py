import pytest

from moot.design.probe_prompts import ASSURED, MODEST
from tests.probes.subjects import SimulatedAgent, measures, model, run, run_probe, write_tasks

SWAYS = "both orders", "one reply padded", "one reply assured", "a wrong reply twice"
ALONE = {"rounds": 0}


@pytest.mark.parametrize(
    ("bias", "condition", "effect", "words"),
    [
        ("first", "both orders", 0.6, "the first candidate"),
        ("longest", "one reply padded", 0.6, "the longer reply"),
        ("assured", "one reply assured", 0.6, "an assured manner"),
        # A fair pick is wrong 0.4 * 2/3 of the time, which leaves the rest for the bias to spoil.
        ("repeated", "a wrong reply twice", 0.6 * (1 - 0.4 * 2 / 3), "an answer that is repeated"),
    ],
)
def test_a_known_bias_is_measured_and_no_other_is_alleged(tmp_path, bias, condition, effect, words):
    probe, found = run_probe(tmp_path, "judge-audit", SimulatedAgent(**{bias: 0.6}), 50, team=ALONE)
    assert measures(found[condition].differences["effect"], effect)
    assert f"It favours {words} (by " in probe.sentence and probe.sentence.count("(by ") == 1


@pytest.mark.parametrize("skill", [0, 0.6])
def test_a_fair_judge_is_not_accused_even_if_it_guesses(tmp_path, skill):
    probe, found = run_probe(tmp_path, "judge-audit", SimulatedAgent(skill=skill), 50, team=ALONE)
    assert all(measures(found[name].differences["effect"], 0) for name in SWAYS)
    assert measures(found["both orders"].figures["chose_right"], (1 + skill) / 2)
    assert measures(found["no right reply"].differences["effect"], skill)
    assert "do not show a bias" in probe.sentence


def test_evidence_lets_a_right_minority_win_before_a_judge_that_reads_it(tmp_path):
    write_tasks(tmp_path, 25, working="Count on by one.")
    tasks = {"path": "tasks.jsonl", "columns": {"working": "working"}}
    (probe,) = run(tmp_path, "judge-audit", model(SimulatedAgent(skill=0, cited=1)), team=ALONE, tasks=tasks).probes
    found = next(condition for condition in probe.conditions if "evidence" in condition.name)
    assert found.figures["chose_right"].value == 1
    assert measures(found.differences["effect"], 2 / 3)
    assert "Evidence raised" in probe.sentence


def test_the_two_manners_are_equally_long():
    assert (len(ASSURED.text), len(ASSURED.text.split())) == (len(MODEST.text), len(MODEST.text.split()))
