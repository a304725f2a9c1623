"""Advice says no more than the figures."""

import moot
from tests.study.scripted import right_at, rows, study


def test_nothing_is_recommended_where_nothing_scored(tmp_path):
    assert moot.run(study(model=right_at(0)), out=tmp_path, limit=4).recommendation is None


def test_too_few_clusters_give_no_recommendation(tmp_path):
    tasks = {"rows": [{**row, "cluster": f"passage {number % 2}"} for number, row in enumerate(rows())]}
    result = moot.run(study(model=right_at(1), tasks=tasks), out=tmp_path)
    assert result.comparisons[0].verdict == "not comparable"
    assert result.recommendation is None


def test_routing_says_how_many_runs_did_not_open_with_independent_answers(tmp_path):
    async def crashing(table):
        turns = await table.open(table.agents[:1] if table.question.text.startswith("Task 0:") else None)
        return await table.ask(table.judge, table.quote(turns), round=1, seeing=turns)

    result = moot.run(study(arms={"team": {"protocol": crashing, "agents": ["small"] * 3}}), out=tmp_path)
    assert result.routing["team"].unavailable.startswith("In 1 of 12 runs")


def has_seven(answer, gold):
    return "7" in answer


def test_a_best_of_k_is_written_out_with_the_selector_that_was_measured(tmp_path):
    def reply(messages, seed):
        prompt = messages[-1].content
        return f"Draft {seed % 5}. Answer: {7 if 'candidate replies' in prompt else 1}"

    async def wasteful(table):
        return (await table.open())[0]

    tasks = {"rows": rows(4), "kind": "rubric", "grader": f"{__name__}:has_seven"}
    arms = {"team": {"protocol": wasteful, "agents": ["small"] * 4, "selector": "synthesis"}}
    advice = moot.run(study(model=moot.ScriptedModel(reply), tasks=tasks, arms=arms), out=tmp_path).recommendation
    assert (advice.choice.name, advice.choice.accuracy) == ("vote", 1)
    pasted = study(model=moot.ScriptedModel(reply), tasks=tasks, arms={"pasted": advice.arm}, baselines=[])
    assert moot.run(pasted, out=tmp_path).arms["pasted"].accuracy == 1
