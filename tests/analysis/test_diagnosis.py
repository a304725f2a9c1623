import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from moot.analysis.diagnosis import diagnose, summarise_rounds
from moot.analysis.diagnostics.glossary import ARM_FIGURES, GLOSSARY
from moot.analysis.intervals import wilson_interval
from moot.records.call import Usage
from moot.records.turn import Decision, Outcome
from tests.analysis.teams import scripted_run, scripted_turn, simulate, study, task

REFERENCE = study("AAA>AAA", "AAB>AAA", "ABB>BBB", "ABB>AAB", "BBB>BBB", "ABC>ABB", "BCC>AAC")


def counts(figure):
    return figure.count, figure.of


def with_turns(outcome, **fields):
    return replace(outcome, turns=tuple(replace(turn, **fields) for turn in outcome.turns))


def of_turns(*turns, id="0", score=1.0):
    return Outcome(task=id, status="answered", vote="A", score=score, turns=turns, decision=Decision(turn=turns[-1].id))


@pytest.mark.parametrize(
    ("name", "count", "of", "tasks"),
    [
        ("oracle_gap", 1, 7, "5"),
        ("modal_adoption", 2, 4, "12"),
        ("vulnerability", 1, 8, "2"),
        ("correct_minority_survival", 1, 2, "3"),
        ("collective_delusion", 2, 3, "24"),
        ("coverage", 5, 7, "01235"),
        ("independence", 8, 26, "1235"),
        ("transmission", 4, 5, "0135"),
        ("selection", 3, 4, "013"),
        ("discovery", 1, 7, "6"),
        ("premature_convergence", 2, 5, "12"),
        ("wrong_to_right", 2, 7, "36"),
    ],
)
def test_reference_figures(name, count, of, tasks):
    figure = diagnose(REFERENCE, {}).figures[name]
    assert (figure.count, figure.of, figure.tasks) == (count, of, tuple(tasks))
    assert figure.value == pytest.approx(count / of)


def test_reference_correlation_and_rounds():
    figures = diagnose(REFERENCE, {}).figures
    assert figures["error_correlation"].value == pytest.approx(0.434565, abs=1e-6)
    assert figures["effective_agents"].value == pytest.approx(1.605024, abs=1e-6)
    assert figures["coverage"].interval == pytest.approx(wilson_interval(5, 7))
    first, last = summarise_rounds(REFERENCE)
    assert (first.vote, first.oracle, first.unanimous, last.vote) == pytest.approx((1 / 3, 5 / 7, 2 / 7, 4 / 7))
    assert last.agents == pytest.approx([5 / 7, 4 / 7, 2 / 7])


script = st.lists(st.text("AAB-.C", min_size=1, max_size=4), min_size=1, max_size=3).map(">".join)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(script, min_size=1, max_size=6))
def test_any_ragged_record_gives_sound_figures(scripts):
    outcomes = study(*scripts)
    diagnosis = diagnose(outcomes, {}, control=[scripted_run(n, "A>B", run=r) for n in range(3) for r in range(4)])
    assert diagnosis.figures.keys() | diagnosis.unsupported.keys() == ARM_FIGURES.keys()
    tables = [row.figures for row in (*diagnosis.by_round, *diagnosis.by_agent)]
    for figures in diagnosis.figures, diagnosis.control, *tables:
        for name, figure in figures.items():
            assert name in GLOSSARY
            assert (figure.value is None) == (figure.of == 0)
            if figure.interval:
                assert figure.interval[0] <= figure.value <= figure.interval[1]
    assert msgspec.json.decode(msgspec.json.encode(diagnosis), type=type(diagnosis)) == diagnosis
    if "coverage" in diagnosis.figures:
        stage = {name: figure.value or 0 for name, figure in diagnosis.figures.items()}
        accuracy = sum(outcome.score for outcome in outcomes) / len(outcomes)
        assert stage["coverage"] * stage["transmission"] * stage["selection"] + stage["discovery"] == pytest.approx(
            accuracy
        )
        assert sum(value for name, value in stage.items() if name.startswith("lost_")) == pytest.approx(1 - accuracy)


def test_early_stops_and_silent_seats_keep_their_answers_and_take_no_steps():
    outcomes = study("AAA", "ABB>.AB>..A")
    assert [figures.vote for figures in summarise_rounds(outcomes)] == [0.5, 1, 1]
    diagnosis = diagnose(outcomes, {})
    assert counts(diagnosis.figures["vulnerability"]) == (0, 0)
    assert counts(diagnosis.figures["correction"]) == (2, 3)
    assert [row.figures["reached"].value for row in diagnosis.by_round] == [1, 0.5, 0.5]


def test_an_invalid_answer_is_wrong_and_agrees_with_nothing():
    diagnosis = diagnose(study("AA->-B-", "--->---"), {})
    assert counts(diagnosis.figures["vulnerability"]) == (2, 2)
    assert counts(diagnosis.figures["vulnerability_unanswered"]) == (1, 2)
    assert counts(diagnosis.figures["collective_delusion"]) == (0, 2)
    assert counts(diagnosis.figures["unanswered"]) == (9, 12)


def test_only_visible_peers_count():
    ring = study("ABB>BBA", sees=lambda seat, seats: [(seat + 1) % seats])
    assert counts(diagnose(ring, {}).figures["modal_adoption"]) == (2, 2)
    assert "modal_adoption" in diagnose(study("ABB>BBA", sees=lambda *_: []), {}).unsupported


def test_peers_read_in_a_critique_count_for_the_answer_that_follows():
    critique = replace(scripted_turn(0, 1, "-", ["0.0", "0.1"], role="critique", score=None), id="c")
    outcome = of_turns(scripted_turn(0, 0, "B"), scripted_turn(1, 0, "A"), critique, scripted_turn(0, 1, "A", ["c"]))
    figures = diagnose([outcome], {}).figures
    assert (counts(figures["modal_adoption"]), counts(figures["unanswered"])) == ((1, 1), (0, 3))


def test_peers_are_heard_through_a_summary():
    summary = scripted_turn(None, 0, "-", ["0.0", "0.1"], role="summary", score=None)
    outcome = of_turns(
        scripted_turn(0, 0, "B"), scripted_turn(1, 0, "A"), summary, scripted_turn(0, 1, "A", ["0.0", summary.id])
    )
    assert counts(diagnose([outcome], {}).figures["modal_adoption"]) == (1, 1)


def test_a_judge_has_no_seat_and_can_discover():
    judge = scripted_turn(None, 1, "A", ["0.0", "0.1"], role="judge", finish="length")
    diagnosis = diagnose([of_turns(scripted_turn(0, 0, "B"), scripted_turn(1, 0, "C"), judge)], {})
    assert (diagnosis.figures["discovery"].value, diagnosis.figures["oracle_gap"].value) == (1, -1)
    assert [row.seat for row in diagnosis.by_agent] == [0, 1]
    assert diagnosis.by_round[1].figures["cut_off"].value == 1


def test_says_what_the_turns_cannot_support():
    assert diagnose(study("A", "B"), {}).unsupported["independence"] == "Only one agent answers."
    assert "round 0" in diagnose(study("..>.A"), {}).unsupported["coverage"]
    assert summarise_rounds(study("..>.A"))[0].vote is None
    bare = diagnose([Outcome(task="0", status="answered", score=1.0)], {})
    assert (bare.figures, bare.by_round, bare.unsupported["cut_off"]) == ({}, [], "No turns were recorded.")
    assert (diagnose([], {}).figures, summarise_rounds([])) == ({}, [])


def test_ungraded_answers_are_not_taken_for_wrong():
    ungraded = [with_turns(outcome, score=None) for outcome in REFERENCE]
    diagnosis = diagnose([*ungraded, scripted_run("x", "--->---")], {})
    assert "not graded" in diagnosis.unsupported["coverage"]
    assert counts(diagnosis.figures["modal_adoption"]) == (2, 4)
    assert (summarise_rounds(ungraded)[0].vote, summarise_rounds(ungraded)[0].unanimous) == (None, 2 / 7)
    one = diagnose([*study(*["AAA"] * 20), replace(ungraded[0], task="x")], {})
    assert counts(one.figures["coverage"]) == (20, 20)
    assert "ungraded" in one.notes[0]


def test_missing_outcomes_are_left_out_and_noted():
    diagnosis = diagnose([*REFERENCE, scripted_run("x", "BBB", status="missing", score=None)], {})
    assert diagnosis.figures == diagnose(REFERENCE, {}).figures
    assert diagnosis.notes == ["Missing outcomes are left out: 1 of 8."]


def test_partial_credit():
    diagnosis = diagnose(
        [of_turns(scripted_turn(0, 0, "B", score=0.75), scripted_turn(1, 0, "C", score=0.25), score=0.25)], {}
    )
    assert (diagnosis.figures["oracle_gap"].value, diagnosis.figures["coverage"].value) == (0.5, 0)
    assert diagnosis.by_round[0].figures["vote"].value == 0.5
    assert "partial credit" in diagnosis.notes[0]


@pytest.mark.parametrize("tasks", [6, 60])
def test_copies_of_a_task_do_not_narrow_an_interval(tasks):
    once = study(*simulate(tasks, conformity=0.5, fragility=0.2))
    repeats = [replace(outcome, repeat=repeat) for repeat in range(5) for outcome in once]
    siblings = [replace(outcome, task=f"{outcome.task}/{outcome.repeat}") for outcome in repeats]
    clusters = {outcome.task: task(outcome.task, cluster=outcome.task.split("/")[0]) for outcome in siblings}
    for copied in diagnose(repeats, {}), diagnose(siblings, clusters):
        for name, figure in diagnose(once, {}).figures.items():
            if figure.interval:
                low, high = copied.figures[name].interval
                # One task's steps may offset each other, for which a single run gets no credit. Naive would be 0.45.
                of_steps = name in ("modal_adoption", "led_right", "led_astray", "vulnerability", "correction")
                least = 0.85 if of_steps else 0.97
                assert high - low >= least * (figure.interval[1] - figure.interval[0]), name


def test_switching_by_what_the_peers_said():
    rows = diagnose(study("AAB>AAA", "ABB>-BB", "ABB>BBB"), {}).switching
    table = {(row.start, row.peers): (row.kept.count, row.switched.count, row.unanswered.count) for row in rows}
    assert table == {
        ("right", "agreed on a wrong answer"): (0, 1, 1),
        ("right", "were split"): (2, 0, 0),
        ("wrong", "agreed on a right answer"): (0, 1, 0),
        ("wrong", "were split"): (4, 0, 0),
    }


def test_a_net_figure_leads_to_the_tasks_that_moved_it_that_way():
    gain = diagnose(study("AAB>BBB", "ABB>AAA", "AAB>ABB"), {}).figures["gain_from_rounds"]
    assert (gain.count, gain.tasks) == (-1, ("0", "2"))


def test_against_one_direct_answer():
    figures = diagnose(REFERENCE, {}, direct=study("A", "B", "A", "-", "B", "A")).figures
    assert (counts(figures["corrected"]), figures["spoilt"].tasks) == ((2, 3), ("2", "5"))


def test_answers_corrected_and_spoilt_by_round_and_by_agent():
    diagnosis = diagnose(study("ABB>AAB", "AAB>BBB", "ABC>AAA"), {}, direct=study("B", "A", "B"))
    first, last = (row.figures for row in diagnosis.by_round)
    assert (first["corrected"].value, first["spoilt"].value) == (pytest.approx(1 / 6), 0)
    assert (counts(last["corrected"]), last["spoilt"].tasks) == ((2, 2), ("1",))
    assert [counts(row.figures["corrected"]) for row in diagnosis.by_agent] == [(2, 2), (2, 2), (1, 2)]


def test_who_follows_peers_that_agree_by_round_and_by_agent():
    diagnosis = diagnose(study("AAB>AAB>AAA", "ABB>BBB>BBB", "ABC>AAA>AAA"), {})
    assert (counts(diagnosis.figures["led_right"]), counts(diagnosis.figures["led_astray"])) == ((1, 2), (1, 1))
    assert [counts(row.figures["led_right"]) for row in diagnosis.by_round[1:]] == [(0, 1), (1, 1)]
    assert ["led_astray" in row.figures for row in diagnosis.by_agent] == [True, False, False]


def test_what_each_agent_and_round_buys():
    diagnosis = diagnose(study("AAABB>AAAAA", "AABC->BBBBB"), {})
    assert [row.vote.value for row in diagnosis.by_size] == pytest.approx([1 / 2, 11 / 20, 19 / 30, 43 / 60, 1])
    assert [row.oracle.value for row in diagnosis.by_size] == pytest.approx([0.5, 0.8, 0.95, 1, 1])
    assert diagnosis.by_size[1].gain.value == pytest.approx(0.05)
    assert diagnosis.by_round[1].figures["gain_from_rounds"].value == -0.5
    assert [(row.spend.calls, row.spend.context) for row in diagnosis.by_round] == [(5, 100), (5, 200)]
    assert [row.figures["alone_right"].count for row in diagnose(REFERENCE, {}).by_agent] == [3, 0, 0]


def test_seats_that_speak_only_on_hard_tasks_stay_out_of_the_curve():
    diagnosis = diagnose(study("AA", "ABBBC"), {})
    assert [row.agents for row in diagnosis.by_size] == [1, 2]
    assert "only some tasks" in diagnosis.notes[0]


def test_unknown_tokens_stay_unknown():
    unknown = with_turns(REFERENCE[0], usage=Usage(1, None, None))
    spend = diagnose([unknown, *REFERENCE[1:]], {}).by_round[0].spend
    assert (spend.calls, spend.input_tokens, spend.context) == (3, None, None)


def test_evidence():
    turns = [scripted_turn(seat, 0, "B", evidence=read) for seat, read in enumerate([("a", "x"), ("b", "x"), ("c",)])]
    outcome = of_turns(*turns, scripted_turn(0, 1, "A", ["0.0", "0.1"]))
    figures = diagnose([outcome], {"0": task(0, supporting=("a", "b", "c", "d"))}).figures
    assert figures["source_overlap"].value == pytest.approx(1 / 9)
    assert (counts(figures["evidence_coverage"]), counts(figures["evidence_delivery"])) == ((3, 4), (2, 3))
    assert counts(figures["borrowed_evidence"]) == (1, 1)
    assert counts(diagnose([outcome], {"0": task(0, supporting=("a", "c"))}).figures["borrowed_evidence"]) == (0, 1)
    assert "do not say" in diagnose([outcome], {"0": task(0)}).unsupported["evidence_coverage"]


def test_a_document_passed_on_by_a_peer_is_borrowed():
    first = scripted_turn(0, 0, "B", evidence=("a",)), scripted_turn(1, 0, "B", evidence=("b",))
    outcome = of_turns(*first, scripted_turn(0, 1, "A", ["0.0", "0.1"], evidence=("a", "b")))
    figures = diagnose([outcome], {"0": task(0, supporting=("a", "b"))}).figures
    assert (figures["borrowed_evidence"].value, figures["source_overlap"].value) == (1, 0)


def test_agreement_on_new_evidence_is_not_premature():
    outcome = scripted_run(0, "AAB>AAA")
    private = replace(outcome, turns=tuple(replace(turn, evidence=(str(turn.agent),)) for turn in outcome.turns))
    cases = with_turns(outcome, evidence=("x",)), private, with_turns(outcome, tools=("search",))
    assert [diagnose([case], {}).figures["premature_convergence"].value for case in cases] == [1, 0, 0]


def test_calibration():
    sure, unsure = (
        with_turns(scripted_run(0, "AAAB"), confidence=1.0),
        with_turns(scripted_run(1, "ABBB"), confidence=0.25),
    )
    diagnosis = diagnose([sure, unsure], {})
    assert diagnosis.figures["overconfidence"].value == 0.125
    assert diagnosis.figures["brier_score"].value == (1 + 0.75**2 + 3 * 0.25**2) / 8
    bands = [(b.stated, b.accuracy.value, b.kept.value, b.kept_accuracy.value) for b in diagnosis.calibration]
    assert bands == [(0.25, 0.25, 1, 0.5), (1, 0.75, 0.5, 0.75)]


def test_abstention():
    passed = {"status": "no answer", "score": 0.0, "decision": Decision(turn=None, stopped="abstained")}
    figures = diagnose(
        [scripted_run(0, "BBA", **passed), scripted_run(1, "AAB", **passed), scripted_run(2, "---")], {}
    ).figures
    assert (counts(figures["abstention"]), counts(figures["abstention_warranted"])) == ((2, 3), (1, 2))
