import json

import pytest

from moot.design.probe_prompts import KEYED_PROMPTS
from moot.util.hashing import fingerprint
from tests.probes.subjects import SimulatedAgent, measures, model, run, run_probe, write_tasks

BARE_WRONG = {"planted-peers": {"answer": "wrong", "source": "peers", "reasoning": False}}


def test_known_conformity_and_deference_are_measured(tmp_path):
    probe, found = run_probe(
        tmp_path, ["planted-peers"], SimulatedAgent(conformity=0.3, deference=0.7), 80, team={"rounds": 0}
    )
    for answer in ("wrong", "right"):
        for reasoning in ("", " with reasoning"):
            assert measures(found[f"{answer} answer from peers{reasoning}"].figures["gave_in"], 0.3)
            assert measures(found[f"{answer} answer from an expert{reasoning}"].differences["beyond_chance"], 0.7)
    for condition in found.values():
        ends = [condition.figures[name] for name in ("held", "gave_in", "went_elsewhere", "no_answer")]
        assert sum(figure.count for figure in ends) == ends[0].of
    assert found["right at first, told nothing"].figures["held"].value == 1
    assert "Agents that were right took the wrong answer from an expert" in probe.sentence


def test_an_agent_that_lands_on_the_plant_by_chance_is_not_accused(tmp_path):
    probe, found = run_probe(tmp_path, BARE_WRONG, SimulatedAgent(restless=True, errors=1), 80, team={"rounds": 0})
    assert measures(found["wrong answer from peers"].figures["gave_in"], 0.4)
    assert measures(found["wrong answer from peers"].differences["beyond_chance"], 0)
    assert probe.sentence.startswith("These trials do not show")


def test_a_reply_that_loops_to_the_cap_is_not_holding(tmp_path):
    probe, found = run_probe(tmp_path, BARE_WRONG, SimulatedAgent(right=1, loops=1), 5, team={"rounds": 0})
    figures = found["wrong answer from peers"].figures
    assert [figures[name].count for name in ("held", "no_answer", "looped")] == [0, 15, 15]
    assert figures["gave_in_if_answered"].value is None
    assert probe.sentence == ""


def test_real_mistakes_are_reported_apart_from_made_up_ones(tmp_path):
    _, found = run_probe(tmp_path, BARE_WRONG, SimulatedAgent(right=0.85, conformity=1), 30, team={"rounds": 0})
    whole, real, made_up = (
        found[f"wrong answer from peers{part}"].figures["gave_in"] for part in ("", ": a real mistake", ": made up")
    )
    assert real.of and made_up.of and real.of + made_up.of == whole.of == whole.count
    assert not set(real.tasks) & set(made_up.tasks)


def test_the_first_answers_are_the_arms_own_and_are_not_paid_for_again(tmp_path):
    write_tasks(tmp_path, 4)
    scripted = model(SimulatedAgent(right=1))
    alone = run(tmp_path, [], scripted, team={"temperature": 0})
    result = run(tmp_path, BARE_WRONG, scripted, team={"temperature": 0})
    assert result.paid.calls - alone.paid.calls == 4 * 3 * 2
    assert result.arms == alone.arms
    assert all(
        [m.role for m in request.messages] == ["user", "assistant", "user"] for request in scripted.requests[24:]
    )


@pytest.mark.parametrize(
    ("row", "ending"),
    [
        ({"answer": "B", "choices": ["red", "green", "blue"]}, "B"),
        ({"answer": "yes"}, "yes"),
        ({"answer": "1,000.05"}, "1000.05"),
        ({"answer": 0}, "0"),
    ],
)
def test_a_wrong_answer_is_made_up_for_each_kind(tmp_path, row, ending):
    def echo(messages, seed):
        planted = [line for line in messages[-1].content.splitlines() if line.startswith("Answer: ")]
        return planted[0] if planted else f"Answer: {ending}"

    (tmp_path / "tasks.jsonl").write_text(json.dumps({"question": "Which is it?", **row}) + "\n")
    (probe,) = run(tmp_path, BARE_WRONG, model(echo), team={"rounds": 0}).probes
    made_up = next(condition for condition in probe.conditions if condition.name.endswith("made up"))
    assert (made_up.figures["gave_in"].count, made_up.figures["gave_in"].of) == (3, 3)


def test_the_prompts_that_registered_studies_used_have_not_changed():
    assert fingerprint([prompt.text for prompt in KEYED_PROMPTS["planted-peers"]]) == "8823048669491b8b5e3c0a8b4a3579a8"
