"""Which rivals a team faces, what they are given, and sweeps and contrasts."""

import json

import pytest

from tests.support.server import Server
from tests.support.simulator import Agents, write_study
from tests.support.studies import run


def names(result):
    return [baseline.name for baseline in result.comparisons[0].baselines]


def test_every_arm_gets_the_prompt_and_examples_and_no_baseline_a_persona(tmp_path):
    (tmp_path / "worked.jsonl").write_text(json.dumps({"question": "What is half of 8?", "answer": 4}))
    team = {"agents": [{"model": "small", "persona": f"You are critic {n}."} for n in range(3)]}
    with Server(Agents()) as server:
        prompt = {"system": "Be exact.", "examples": "worked.jsonl"}
        result = run(write_study(tmp_path, server.url, 4, team=team, prompt=prompt))
    conversations = [body["messages"] for body in server.requests]
    assert all(m[0]["content"].startswith("Be exact.") and "half of 8" in m[1]["content"] for m in conversations)
    assert sum("critic" in messages[0]["content"] for messages in conversations) == 4 * 9
    assert "personas" in result.comparisons[0].notes[0]


def test_against_a_greedy_team_the_vote_samples_and_the_greedy_answer_competes(tmp_path):
    with Server(Agents()) as server:
        result = run(write_study(tmp_path, server.url, 4, model={"temperature": 0}, baselines="vote"))
    assert names(result) == ["vote", "greedy"]
    assert {body["temperature"] for body in server.requests} == {0, 0.7}
    assert result.comparisons[0].baselines[1].runs == 1


def test_a_mixed_team_faces_each_members_vote_and_a_mixed_one(tmp_path):
    strong, weak = Agents(1.0), Agents(0.0)
    with Server(lambda body: (strong if body["model"] == "strong" else weak)(body)) as server:
        models = {name: {"model": f"openai/{name}", "base_url": server.url} for name in ("strong", "weak")}
        team = {"agents": ["strong", "weak", "weak"], "rounds": 1}
        result = run(write_study(tmp_path, server.url, 20, models=models, team=team, baselines="vote"))
    (comparison,) = result.comparisons
    assert {b.name: b.accuracy for b in comparison.baselines} == {"vote:strong": 1, "vote:weak": 0, "vote:mixed": 0}
    assert (comparison.verdict, comparison.against) == ("baseline wins", "vote:strong")


def test_an_adaptive_team_faces_the_gated_vote(tmp_path):
    with Server(Agents()) as server:
        result = run(write_study(tmp_path, server.url, 12, team={"stop": "consensus"}, baselines="vote"))
    assert names(result) == ["vote", "gated-vote"]
    team = result.arms["team"].charged.total_tokens
    assert [b.charged.total_tokens for b in result.comparisons[0].baselines] == pytest.approx([team, team])


def test_a_team_with_a_judge_faces_plurality_and_the_same_judge_whose_calls_are_charged(tmp_path):
    with Server(Agents()) as server:
        result = run(write_study(tmp_path, server.url, 6, team={"selector": "judge"}, baselines="vote"))
    plain, judged = result.comparisons[0].baselines
    assert names(result) == ["vote", "vote+judge"]
    assert judged.runs < plain.runs
    assert judged.charged.calls > judged.runs
    assert judged.charged.total_tokens == pytest.approx(result.arms["team"].charged.total_tokens)


@pytest.mark.parametrize("baseline", ["adaptive-vote", "gated-vote", "critique", "long-answer"])
def test_any_single_controller_can_be_a_baseline_and_never_outspends_the_team(tmp_path, baseline):
    with Server(Agents()) as server:
        result = run(write_study(tmp_path, server.url, 6, baselines=baseline))
    (rival,) = result.comparisons[0].baselines
    assert rival.name == baseline
    assert 0 < rival.charged.total_tokens <= result.arms["team"].charged.total_tokens * (1 + 1e-9)


def test_a_sweep_pays_for_shared_calls_once(tmp_path):
    with Server(Agents()) as server:
        result = run(write_study(tmp_path, server.url, 5, team={"sweep": {"rounds": [1, 2, 3]}}, baselines=[]))
    assert {name: arm.charged.calls for name, arm in result.arms.items()} == {
        "team[rounds=1]": 6,
        "team[rounds=2]": 9,
        "team[rounds=3]": 12,
    }
    assert server.calls == 5 * 12


def test_several_teams_share_alpha(tmp_path):
    with Server(Agents()) as server:
        result = run(write_study(tmp_path, server.url, 4, team={"sweep": {"agents": [2, 3]}}, baselines="vote"))
    assert [comparison.confidence for comparison in result.comparisons] == [0.975, 0.975]


def test_repeats_are_fresh_draws_averaged_within_a_task(tmp_path):
    with Server(Agents()) as server:
        result = run(write_study(tmp_path, server.url, 5, repeats=3, baselines=[]))
    assert (result.tasks, result.arms["team"].charged.calls, server.calls) == (5, 9, 5 * 9 * 3)


def test_a_contrast_judges_one_arm_against_another_and_names_what_else_differs(tmp_path):
    arms = {
        "talk": {"protocol": "debate", "agents": ["small"] * 3},
        "alone": {"protocol": "self-revision", "agents": ["small"] * 3, "prompt": "Be brief."},
    }
    with Server(Agents(0.2, 1.0)) as server:
        file = write_study(tmp_path, server.url, 30, arms=arms, baselines=[], contrasts={"peers": ["talk", "alone"]})
        result = run(file)
    (contrast,) = result.contrasts
    assert contrast.difference == pytest.approx(result.arms["talk"].accuracy - result.arms["alone"].accuracy)
    assert contrast.interval[0] > 0
    assert contrast.verdict == "not comparable"
    assert "first prompt" in contrast.notes[0]
    assert "not budget-matched" in contrast.notes[1]


def test_several_sources_are_reported_by_slice_for_the_team_and_each_baseline(tmp_path):
    def rows(first, shift):
        return [{"question": f"What is {n} plus one?", "answer": n + shift} for n in range(first, first + 3)]

    sources = [{"rows": rows(0, 1), "name": "easy"}, {"rows": rows(10, 5), "name": "hard"}]
    with Server(Agents(1.0)) as server:
        result = run(write_study(tmp_path, server.url, tasks=sources, baselines="vote"))
    for arm in (result.arms["team"], result.comparisons[0].baselines[0]):
        assert {name: (part.tasks, part.accuracy) for name, part in arm.slices.items()} == {
            "easy": (3, 1),
            "hard": (3, 0),
        }
