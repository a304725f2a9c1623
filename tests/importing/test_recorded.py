"""Real transcripts. Counted by the rules that they were first counted by, an import gives the same figures."""

import pytest

from moot.results.tables import read_table
from tests.importing.reference import counts, turns_by_task
from tests.support.shared import shared

# By round: votes right, replies right, any right, unanimous, ties.
DEBATES = {
    "gsm_Qwen3-0.6B_agents3": [(17, 16, 17), (48, 50, 51), (18, 18, 17), (15, 17, 20), (2, 0, 0)],
    "gsm_Qwen3-0.6B_agents5": [(17, 17, 17), (80, 84, 85), (18, 18, 18), (14, 17, 17), (1, 0, 0)],
    "gsm_Llama-3.2-3B_agents3": [(15, 14, 17), (40, 39, 40), (17, 17, 18), (9, 11, 6), (4, 4, 3)],
    "gsm_Mistral-7B-Instruct-v0.3_agents3": [(13, 13, 12), (29, 35, 35), (14, 14, 13), (5, 11, 15), (6, 4, 3)],
    "mmlu_Mistral-7B-Instruct-v0.3_agents3": [(10, 10, 10), (27, 29, 28), (13, 14, 11), (8, 7, 10), (4, 3, 0)],
    "mmlu_Qwen3-0.6B_agents7": [(10, 11, 12), (67, 70, 71), (19, 18, 18), (5, 5, 5), (2, 1, 1)],
    "mmlu_Qwen3-14B_agents3": [(18, 19, 19), (54, 57, 55), (20, 20, 19), (17, 18, 18), (1, 0, 0)],
}


@pytest.mark.parametrize("name", DEBATES)
def test_debates_in_the_format_of_du_et_al(imported, folder, name):
    result = imported(shared(f"recorded/debate/du-format-slm/{name}_rounds3.json"))
    tasks, agents, (arm,) = turns_by_task(folder), int(name[-1]), result.arms.values()
    by_round = [[task[number] for task in tasks] for number in range(3)]
    assert list(zip(*(counts(groups, simple=True) for groups in by_round), strict=True)) == DEBATES[name]
    assert {len(turn["saw"]) for groups in by_round[1:] for turns in groups for turn in turns} == {agents}
    for figures, groups, first_count in zip(arm.rounds, by_round, DEBATES[name][1], strict=True):
        votes, replies, any_right, unanimous, ties = counts(groups, simple=False)
        assert [20 * sum(figures.agents), 20 * figures.oracle, 20 * figures.unanimous] == pytest.approx(
            [replies, any_right, unanimous]
        )
        assert abs(20 * figures.vote - votes) <= ties + 1e-9
        assert abs(replies - first_count) <= 3
    assert abs(20 * arm.accuracy - DEBATES[name][0][-1]) <= 1 + 1e-9
    assert (result.paid.calls, result.paid.input_tokens, result.warnings) == (60 * agents, None, [])


def test_dylan_with_its_early_stops(imported, folder):
    result = imported(shared("recorded/debate/dylan-mmlu"))
    tasks, arm = turns_by_task(folder), result.arms["dylan"]
    assert (result.tasks, result.paid.calls, len(arm.slices)) == (666, 3038, 16)
    assert [sum(len(task) == rounds for task in tasks) for rounds in (1, 2, 3)] == [492, 125, 49]
    votes, replies, any_right, _, ties = counts([task[0] for task in tasks], simple=True)
    assert (votes, replies, any_right, ties) == (460, 1401, 548, 74)
    assert counts([task[-1] for task in tasks], simple=True)[0] == 479
    assert 666 * arm.accuracy == pytest.approx(479, abs=7)


def test_a_pool_of_eight_samples(imported, folder):
    result = imported(shared("recorded/samples/qwen2.5-math/math_cot_100.jsonl"))
    (arm,) = result.arms.values()
    assert (arm.protocol, result.paid.calls, result.comparisons) == ("vote", 800, [])
    assert read_table(folder, "turns")["score"].sum() == pytest.approx(728, abs=2)
    assert arm.accuracy == pytest.approx(0.93, abs=0.021)
