import pytest

from moot.analysis.gains import split_gain
from moot.analysis.labels import confusion
from moot.analysis.workload import Workload, mean_workload, measure_workload
from moot.records.turn import Outcome
from tests.analysis.teams import scripted_run, scripted_turn, task


def parts(gains):
    return [(gain.sources, gain.value) for gain in gains]


def test_the_parts_add_up_to_the_gain():
    arms = {"vote": [1, 1, 0, 0], "self_revision": [1, 0, 0, 0], "team": [1, 1, 1, 0], "mixed_team": [1, 1, 1, 1]}
    assert parts(split_gain([0.5, 0.5, 0, 0], **arms)) == [
        (("sampling",), 0.25),
        (("revision",), -0.25),
        (("discussion",), 0.5),
        (("diversity",), 0.25),
    ]


def test_parts_that_no_arm_separates_stay_joined():
    gains = split_gain([0, 0, 0], vote=[1, 0, None], mixed_team=[1, 1, 1], clusters=["a", "b", "c"])
    assert parts(gains) == [(("sampling",), 0.5), (("revision", "discussion", "diversity"), 0.5)]
    assert {gain.of for gain in gains} == {2}
    assert split_gain([None], vote=[1]) == split_gain([], team=[]) == split_gain([1]) == []


def test_confusion_and_macro_f1():
    cases = [("pay", "pay"), ("pay", "pay"), ("pay", "hold"), ("hold", "hold"), ("hold", None)]
    tasks = {str(n): task(n, gold, kind="label", choices=("pay", "hold", "deny")) for n, (gold, _) in enumerate(cases)}
    outcomes = [
        Outcome(
            task=str(n),
            status="answered" if predicted else "no answer",
            answer=predicted,
            score=float(predicted == gold),
        )
        for n, (gold, predicted) in enumerate(cases)
    ]
    matrix = confusion([*outcomes, Outcome(task="0", status="missing")], tasks)
    assert matrix.labels == ["pay", "hold", "deny"]
    assert matrix.counts == [[2, 1, 0, 0], [0, 1, 0, 1], [0, 0, 0, 0]]
    assert [label.f1 for label in matrix.by_label] == [0.8, 0.5, None]
    assert (matrix.by_label[0].precision.value, matrix.macro_f1) == (1, pytest.approx(0.65))
    assert confusion([scripted_run(0, "A")], {"0": task(0)}) is None


def test_workload_follows_who_waited_for_whom():
    turns = (
        scripted_turn(0, 0, "A", seconds=1, tools=("search", "search")),
        scripted_turn(1, 0, "A", seconds=4),
        scripted_turn(0, 1, "A", ["0.0"], seconds=2),
        scripted_turn(None, 2, "A", ["1.0", "0.1"], seconds=3, tools=("run",)),
    )
    timed = Outcome(task="0", status="answered", turns=turns)
    assert measure_workload(timed) == Workload(10, 7, 2, 3)
    assert mean_workload([timed, scripted_run(1, "AAA>AAA")]) == Workload(10, 7, 3, 1.5)


def test_unknown_time_is_not_zero():
    assert measure_workload(scripted_run(0, "AAA>AAA")) == Workload(None, None, 3, 0)
    assert measure_workload(Outcome(task="0", status="no answer")) == mean_workload([]) == Workload(None, None, 0, 0)
