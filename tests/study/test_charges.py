"""What a baseline is said to have spent, left unanswered and had cut off."""

import pytest

import moot
from moot.models.errors import TransportFailure
from moot.records.call import Reply, Usage
from moot.report.formatting import format_money
from moot.report.sections.verdict import verdict_sentence
from tests.study.scripted import right_at, rows, study


def only_baseline(result):
    (baseline,) = result.comparisons[0].baselines
    return baseline


def test_unanswered_tasks_are_counted_at_the_mix_of_sizes_that_is_scored(tmp_path):
    def reply(messages, seed):
        cost = 11 if messages[0].role == "system" else 10
        return Reply(f"Draft {seed}. Answer: 7" if seed % 2 else "I cannot say.", Usage(1, cost, 0))

    arms = {"team": {"protocol": "cot", "agents": "small", "prompt": "Take care."}}
    baselines = {"protocol": "vote", "prompt": ""}
    given = study(model=moot.ScriptedModel(reply), arms=arms, baselines=baselines, match="total_tokens")
    vote = only_baseline(moot.run(given, out=tmp_path))
    assert vote.runs == pytest.approx(1.1)
    assert vote.unanswered == round(12 * (1 - vote.accuracy)) > 2


def test_a_reply_that_a_judge_reads_is_counted_once(tmp_path):
    def reply(messages, seed):
        if "candidate replies" in messages[-1].content:
            return "Best: candidate 1"
        return Reply(f"Draft {seed}. Answer: 7\nand", Usage(1, 10, 10), "length")

    result = moot.run(study({"selector": "judge"}, moot.ScriptedModel(reply)), out=tmp_path, limit=2)
    judged = result.comparisons[0].baselines[1]
    assert (judged.runs, judged.cut_off) == (6, pytest.approx(6 / 7))


def test_a_providers_cache_lowers_what_is_paid_and_not_what_is_charged(tmp_path):
    seen = set()

    def reply(messages, seed):
        cached = 1000 * (messages in seen)
        seen.add(messages)
        return Reply(f"Draft {seed}. Answer: 7", Usage(1, 1000, 0, cached_tokens=cached, cost=None))

    model = {"model": moot.ScriptedModel(reply), "price": {"input": 10, "output": 10, "cached_input": 1}}
    result = moot.run(study(model=model, match="cost"), out=tmp_path, limit=2)
    assert result.arms["team"].charged.cost == pytest.approx(0.06)
    assert only_baseline(result).runs == 6
    assert result.paid.cost < 0.01 * result.paid.calls


def test_the_runs_of_a_baseline_that_samples_share_no_sample(tmp_path):
    async def three(table):
        return await table.select(await table.open(table.samplers(3)))

    given = study({"rounds": 2}, baselines=three, save_calls=False)
    result = moot.run(given, out=tmp_path, limit=2)
    assert only_baseline(result).runs == 3
    assert result.paid.calls == 2 * (9 + 6), "only each run's first sample is one of the team's first answers"


def test_the_sentence_says_when_its_difference_is_not_between_its_two_scores(tmp_path):
    async def failing(table):
        if table.question.text.startswith("Task 0:"):
            raise TransportFailure("the server went away")
        return await table.select(await table.open())

    arms = {"team": {"protocol": failing, "agents": "small"}}
    result = moot.run(study(model=right_at(0.5), arms=arms, tasks={"rows": rows(12)}), out=tmp_path)
    assert "0.0 points on the tasks that both finished" in verdict_sentence(result, result.comparisons[0])


def test_a_tiny_cost_is_not_shown_as_nothing():
    assert [format_money(cost) for cost in (2e-7, 0.00125, 0.0, 3)] == ["$0.0000002", "$0.00125", "$0.00", "$3.00"]
