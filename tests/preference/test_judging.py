"""What the judge of preference tasks sees, what it costs, and what is kept of its verdicts."""

import asyncio
import re
from collections import Counter

import pytest

import moot
from moot.governance.audit.signing import results_digest
from moot.grading.grader import Grader
from moot.models.errors import AttemptError
from moot.records.question import Question
from moot.store.store import PREFERENCE_MEMOS, Store
from tests.support.writers import TEAM, Judge, Writer, briefs, scripted, writing_study

SMALL = {"tasks": 10, "baselines": ["vote"]}


def prompts(model):
    return [request.messages[-1].content for request in model.requests]


def test_the_judge_sees_both_orders_the_documents_and_the_criteria_and_nothing_of_the_arms(tmp_path):
    rows = [row | {"criteria": f"Mentions {n}."} for n, row in enumerate(briefs(10))]
    arms = {"alpha": TEAM | {"agents": [{"model": "writer", "name": name, "persona": "Poet."} for name in "xyz"]}}
    study = writing_study(**SMALL, source={"rows": rows, "criteria": "Cites its sources."}, arms=arms)
    moot.run(study, out=tmp_path)
    seen = prompts(study.models["judge"].model)
    pairs = Counter(tuple(re.findall(r"<(?:first|second)>\n(.*?)\n</", text, re.DOTALL)) for text in seen)
    assert pairs == Counter(pair[::-1] for pair in pairs) and len(pairs) > 30
    for text in seen:
        number = re.search(r"topic (\d+)", text)[1]
        assert f"Source text {number}." in text
        assert f"<criteria>\nCites its sources.\nMentions {number}.\n</criteria>" in text
        assert not re.search("alpha|writer|debate|best-of|Poet|I thought about it", text)
    assert not any("Cites its" in text for text in prompts(study.models["writer"].model))


def test_the_judge_is_paid_and_charged_to_no_arm_and_a_replay_is_free(tmp_path):
    study = writing_study(**SMALL)
    result = moot.run(study, out=tmp_path)
    writer, judge = (study.models[name].model for name in ("writer", "judge"))
    calls = len(writer.requests) + len(judge.requests)
    assert (result.paid.calls, result.arms["team"].charged.calls) == (calls, 7)
    for again in (moot.run(study, out=tmp_path, offline=True), moot.run(study, out=tmp_path), moot.load(tmp_path)):
        assert again.comparisons == result.comparisons
    assert len(writer.requests) + len(judge.requests) == calls


def test_new_criteria_or_a_new_judge_cost_only_the_judges_calls(tmp_path):
    before = moot.run(writing_study(Writer(team_gain=4), **SMALL), out=tmp_path)
    assert before.comparisons[0].difference == 1
    for keys in ({"source": {"criteria": "Brevity."}}, {"judge": Judge(tie_within=100)}):
        study = writing_study(Writer(team_gain=4), **SMALL, **keys)
        after = moot.run(study, out=tmp_path)
        assert study.models["judge"].model.requests and not study.models["writer"].model.requests
    assert after.comparisons[0].difference == 0


def test_a_judge_that_was_down_makes_tasks_missing_and_is_asked_again(tmp_path):
    down = True

    def judge(messages):
        if down and "topic 3." in messages[-1].content:
            raise AttemptError("rejected", "no")
        return Judge()(messages, 0)

    models = {"writer": scripted(Writer()), "judge": moot.ScriptedModel(judge)}
    study = writing_study(**SMALL | {"tasks": 20}, models=models)
    assert {b.missing for b in moot.run(study, out=tmp_path).comparisons[0].baselines} == {1}
    down = False
    assert {b.missing for b in moot.run(study, out=tmp_path).comparisons[0].baselines} == {0}


def test_any_answer_beats_none_and_equal_answers_tie_without_a_call(tmp_path):
    models = {"same": moot.ScriptedModel("Final answer: yes"), "mute": moot.ScriptedModel("")}
    arms = {"a": {"protocol": "cot", "agents": "same"}, "b": {"protocol": "direct", "agents": "same"}}
    arms["c"] = {"protocol": "cot", "agents": "mute"}
    models["judge"] = moot.ScriptedModel("Verdict: tie")
    result = moot.run(writing_study(tasks=10, models=models, arms=arms), out=tmp_path)
    assert {name: arm.accuracy for name, arm in result.arms.items()} == {"a": 0.5, "b": 0.5, "c": 0}
    assert all("the substance of the matter" in text for text in prompts(models["judge"]))


JUDGE = """
import pathlib, re

def better(question, first, second):
    with open(pathlib.Path(__file__).with_name("calls.txt"), "a") as log:
        print(question.id, file=log)
    a, b = (float(re.fullmatch(r"quality (\\S+)( word)+", text)[1]) for text in (first, second))
    return 0.5 if a == b else a > b

def lazy(question, first, second):
    return "first"
"""


def test_a_function_judges_without_a_kind_and_is_not_asked_twice(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own_judge.py").write_text(JUDGE)
    keys = {"source": {"kind": None, "grader": "own_judge:better"}, "grader": None}
    study = writing_study(**SMALL, **keys, models={"writer": scripted(Writer(team_gain=4))})
    comparison = moot.run(study, out="out").comparisons[0]
    assert (comparison.verdict, comparison.difference) == ("team wins", 1)
    asked = len((tmp_path / "calls.txt").read_text().split())
    moot.run(study, out="out")
    # Only the padded answers, which it cannot read, are put to it again.
    assert len((tmp_path / "calls.txt").read_text().split()) <= asked + 2 * 10 < 2 * asked
    keys["source"]["grader"] = "own_judge:lazy"
    with pytest.raises(moot.MootError, match=r"own_judge:lazy returned 'first' on task .* 0\.5 for a tie"):
        moot.run(writing_study(**SMALL, **keys), out="out")


def test_a_signature_covers_the_judges_verdicts(tmp_path):
    moot.run(writing_study(**SMALL), out=tmp_path)
    before = results_digest(tmp_path)
    with Store(tmp_path) as store:
        key, value = next(iter(list(store.memos_under(PREFERENCE_MEMOS))))
        store.remember(key, value.replace("weighed", "tossed"))
    assert results_digest(tmp_path) != before


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("Draft.\n**Final answer:**\nQ: Why?\nAnswer: So.", "Q: Why?\nAnswer: So."),
        ("Thinking.\nAnswer: The report.", "The report."),
        ("Q: a\nAnswer: b\nQ: c\nAnswer: d", "Q: a\nAnswer: b\nQ: c\nAnswer: d"),
        ('<think>Hm.</think>{"answer": 1, "title": "x"}', '{"answer": 1, "title": "x"}'),
        ("Final answer:", None),
    ],
)
def test_the_finished_work_is_read_whole(reply, answer):
    assert asyncio.run(Grader().read(reply, Question(id="1", kind="preference", text="?"))).answer == answer


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"arms": {"one": {"protocol": "cot", "agents": "writer"}}}, "need two answers to compare"),
        ({"probes": {"noise-floor": {}}}, "needs a score for each answer"),
        ({"source": {"kind": None}, "grader": None}, "no answer column .* set `kind: preference`"),
        ({"source": {"kind": "rubric", "criteria": "Short."}}, "`criteria` go with kind preference"),
    ],
)
def test_a_study_that_cannot_be_judged_is_refused_before_any_call(tmp_path, keys, message):
    with pytest.raises((moot.MootError, ValueError), match=message):
        moot.run(writing_study(**keys), out=tmp_path)


def test_preference_tasks_do_not_share_a_study_with_tasks_that_have_golds(tmp_path):
    study = writing_study()
    keyed = {"rows": [{"question": "1 + 1?", "answer": 2}], "name": "sums"}
    with pytest.raises(moot.MootError, match="a study of their own"):
        moot.run(moot.Study(tasks=[*study.tasks, keyed], models=study.models, arms={"t": TEAM}), out=tmp_path)


def test_a_file_with_no_golds_is_judged_in_pairs_if_the_study_names_a_grader(tmp_path):
    result = moot.run(writing_study(**SMALL, source={"kind": None}), out=tmp_path)
    assert result.reference == "team"
    assert any("has no column of golds" in warning for warning in result.warnings)


def test_a_recorded_reply_in_the_file_is_not_taken_for_criteria(tmp_path):
    study = writing_study(**SMALL, source={"rows": [row | {"response": "Old reply."} for row in briefs(10)]})
    moot.run(study, out=tmp_path)
    assert not any("Old reply" in text or "criteria" in text for text in prompts(study.models["judge"].model))


def rubric_study():
    rows = [row | {"rubric": "It is faithful."} for row in briefs(3)]
    models = {"writer": scripted(Writer()), "judge": moot.ScriptedModel("Verdict: pass")}
    return moot.Study(tasks={"rows": rows}, models=models, grader="judge", arms={"a": TEAM | {"baselines": []}})


def test_a_rubrics_judge_reads_the_documents(tmp_path):
    moot.run(study := rubric_study(), out=tmp_path)
    assert [
        bool(re.search(r"<documents>\n.*\nSource text", text)) for text in prompts(study.models["judge"].model)
    ] == [True] * 3


def test_a_folder_that_was_graded_without_documents_replays_and_says_so(tmp_path, capsys):
    earlier = rubric_study()
    earlier._hides_documents_from_rubric = True  # As the first release did.
    moot.run(earlier, out=tmp_path)
    assert not any("Source text" in text for text in prompts(earlier.models["judge"].model))
    result = moot.run(rubric_study(), out=tmp_path, offline=True)
    assert (result.complete, result.arms["a"].accuracy) == (True, 1)
    assert any("without the tasks' documents" in warning for warning in result.warnings)
