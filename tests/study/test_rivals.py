"""A team cannot win merely because the single agent that would beat it was left out."""

import moot
from tests.study.scripted import right_at, rows, study


def accuracies(result):
    return {baseline.name: baseline.accuracy for baseline in result.comparisons[0].baselines}


def test_a_judge_of_another_model_also_competes_alone(tmp_path):
    async def deferring(table):
        drafts = await table.open()
        return await table.ask(table.judge, table.question.text + table.quote(drafts), round=1, seeing=drafts)

    arms = {"team": {"protocol": deferring, "agents": ["small"] * 2, "judge": "large"}}
    result = moot.run(study(arms=arms, models={"small": right_at(0), "large": right_at(1)}), out=tmp_path)
    assert accuracies(result) == {"vote": 0, "vote:large": 1}
    assert result.comparisons[0].verdict != "team wins"


def essays(kinds, **keys):
    """The model writes well, and cannot judge."""

    def reply(messages, seed):
        prompt = messages[-1].content
        if "candidate replies" in prompt:
            return "They all have their merits."
        return f"Draft {seed}. Answer: 7"

    async def chain(table):
        (turn,) = await table.open()
        for number in (1, 2, 3, 4):
            turn = await table.ask(table.agents[0], "Go on.", after=turn, round=number)
        return turn

    rubric = {"kind": "rubric", "grader": f"{__name__}:has_seven"}
    tasks = [{"rows": rows(12, answer="It says 7."), **rubric}, {"rows": [{"question": "3 + 4?", "answer": 7}]}]
    arms = {"team": {"protocol": chain, "agents": "small"}}
    return study(model=moot.ScriptedModel(reply), arms=arms, tasks=tasks[:kinds], **keys)


def has_seven(answer, gold):
    return "7" in answer


def test_where_a_selector_must_pick_one_answer_competes_too(tmp_path):
    result = moot.run(essays(1), out=tmp_path)
    assert accuracies(result) == {"vote": 0, "one-answer": 1}
    assert result.comparisons[0].verdict != "team wins"


def test_a_study_of_mixed_kinds_splits_no_gain_since_some_runs_are_not_graded(tmp_path):
    result = moot.run(essays(2, allow=["unreadable_judge"]), out=tmp_path)
    assert (result.tasks, result.comparisons[0].gains) == (13, [])
    assert accuracies(result) == {"vote": 1 / 13, "one-answer": 1}
