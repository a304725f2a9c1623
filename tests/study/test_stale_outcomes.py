"""Outcomes stored for one study never stand in for another's."""

import pytest

import moot
from moot.table.prompts import STEP_BY_STEP
from tests.study.scripted import rows, study


def figures(result):
    return result.tasks, result.arms, result.comparisons


def reword(monkeypatch):
    monkeypatch.setattr(STEP_BY_STEP, "text", STEP_BY_STEP.text + " Take care.")
    return {}


CHANGES = {
    "seed": lambda _: {"seed": 1},
    "a prompt in moot": reword,
    "the kind of the tasks": lambda _: {"tasks": {"rows": rows(), "kind": "text"}},
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_study_has_no_result_offline(tmp_path, monkeypatch, change):
    moot.run(study(), out=tmp_path)
    result = moot.run(study(**CHANGES[change](monkeypatch)), out=tmp_path, offline=True)
    assert (result.tasks, result.complete) == (0, False)
    assert moot.load(tmp_path).tasks == 0


@pytest.mark.parametrize("change", ["seed", "a prompt in moot"])
def test_a_changed_study_that_a_cap_stops_holds_none_of_the_old_outcomes(tmp_path, monkeypatch, change):
    team = {"max_tokens": 8}
    paid = moot.run(study(team), out=tmp_path / "used").paid
    changes = CHANGES[change](monkeypatch)
    cap = {"tokens": int(1.6 * (paid.input_tokens + paid.output_tokens))}
    capped = moot.run(study(team, cap=cap, **changes), out=tmp_path / "used")
    assert 0 < capped.tasks < 12
    assert figures(capped) == figures(moot.run(study(team, **changes), out=tmp_path / "fresh", limit=capped.tasks))


def test_undoing_a_change_brings_the_result_back_with_no_call(tmp_path, monkeypatch):
    first = moot.run(study(), out=tmp_path)
    reword(monkeypatch)
    moot.run(study(), out=tmp_path, offline=True)
    monkeypatch.undo()
    assert figures(moot.run(study(), out=tmp_path, offline=True)) == figures(first)


ECHO = moot.ScriptedModel(lambda messages, seed: f"Draft {seed}. Answer: {messages[-1].content}")


def saying(words):
    async def own(table):
        return await table.select([await table.ask(table.agents[0], words[0])])

    return own


async def told(table, *, say):
    return await table.select([await table.ask(table.agents[0], say())])


@pytest.mark.parametrize(
    "arms",
    [
        {"right": {"protocol": saying(["7"])}, "wrong": {"protocol": saying(["1"])}},
        {"right": {"protocol": told, "say": lambda: "7"}, "wrong": {"protocol": told, "say": lambda: "1"}},
        {"both": {"protocol": told, "sweep": {"say": [lambda: "7", lambda: "1"]}}},
    ],
    ids=["closures", "options", "sweep"],
)
def test_arms_that_differ_only_in_python_objects_stay_apart(tmp_path, arms):
    arms = {name: {**arm, "agents": "small"} for name, arm in arms.items()}
    result = moot.run(study(model=ECHO, arms=arms, baselines=[]), out=tmp_path)
    assert [arm.accuracy for arm in result.arms.values()] == [1, 0]


def test_baselines_from_one_factory_stay_apart(tmp_path):
    result = moot.run(study(model=ECHO, baselines=[saying(["1"]), saying(["7"])]), out=tmp_path)
    assert [baseline.accuracy for baseline in result.comparisons[0].baselines] == [0, 1]


def test_models_that_cannot_be_told_apart_are_named(tmp_path):
    def model(settings):
        return moot.ScriptedModel(lambda messages: f"Answer: {settings['answer']}")

    models = {"small": model({"answer": 1}), "large": model({"answer": 7})}
    (warning,) = moot.run(study(models=models, baselines=[]), out=tmp_path).warnings
    assert "'small' and 'large'" in warning
