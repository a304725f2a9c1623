"""Verdicts on preference tasks, in worlds where the truth about the writers and the judge is known."""

import pytest
from msgspec.structs import replace

import moot
from moot.report.score_words import rival_tally
from moot.report.sections.verdict import verdict_sentence
from tests.report.kinds import printed
from tests.support.writers import TEAM, Judge, Writer, scripted, writing_study

FEW = {"tasks": 30, "baselines": ["vote"]}


def run(tmp_path, writer=None, judge=None, **keys):
    return moot.run(writing_study(writer, judge, **FEW | keys), out=tmp_path)


def failed(comparison):
    return {check.name: check.withholds for check in comparison.checks if not check.passed}


def test_a_team_that_writes_better_beats_the_default_baselines_at_its_own_cost(tmp_path):
    result = moot.run(writing_study(Writer(team_gain=2), tasks=30), out=tmp_path)
    (comparison,) = result.comparisons
    assert (comparison.verdict, failed(comparison)) == ("team wins", {})
    baselines = {baseline.name: baseline for baseline in comparison.baselines}
    assert list(baselines) == ["best-of-k", "critique", "long-answer", "one-answer"]
    for name in ("best-of-k", "critique"):
        assert baselines[name].charged.total_tokens == pytest.approx(result.arms["team"].charged.total_tokens)
    one = baselines["long-answer"]
    assert (one.runs, one.charged.calls) == (1, 1)
    assert one.difference == pytest.approx((one.better - one.worse) / 30)
    assert one.accuracy == pytest.approx((1 - one.difference) / 2)
    assert (result.reference, result.arms["team"].accuracy) == ("team", 0.5)
    assert (result.recommendation.choice.name, result.recommendation.provisional) == ("team", False)


def test_best_of_k_beats_a_team_that_only_picks_among_fewer_answers(tmp_path):
    result = run(tmp_path, Writer(picks_best=True), tasks=60)
    assert (result.comparisons[0].verdict, result.recommendation.choice.name) == ("baseline wins", "best-of-k")


def test_a_team_that_adds_nothing_does_not_win_and_one_answer_is_recommended(tmp_path):
    result = run(tmp_path)
    assert (result.comparisons[0].verdict, failed(result.comparisons[0])) == ("inconclusive", {})
    assert result.recommendation.choice.name == "one-answer"


def test_the_recommendation_has_the_verdicts_own_interval(tmp_path):
    result = run(tmp_path, Writer(team_gain=0.1), seed=1)
    one = next(baseline for baseline in result.comparisons[0].baselines if baseline.name == "one-answer")
    choice = result.recommendation.choice
    assert (choice.name, result.recommendation.best.name) == ("one-answer", "team")
    assert [-2 * end for end in reversed(choice.interval)] == pytest.approx(one.interval)


def test_a_judge_that_goes_by_position_gives_no_verdict_and_stops_the_study(tmp_path):
    result = run(tmp_path, Writer(team_gain=2), Judge(position=1))
    assert (result.comparisons[0].verdict, result.tasks) == ("not comparable", 10)
    assert failed(result.comparisons[0]) == {"judge_position": True}
    assert result.recommendation is None


def test_ties_that_come_from_position_are_not_called_equivalence(tmp_path):
    judge = Judge(position=0.45, tie_within=100)
    comparison = run(tmp_path, judge=judge, margin=0.2).comparisons[0]
    assert (comparison.verdict, failed(comparison)) == ("not comparable", {"judge_position": True})
    assert run(tmp_path, judge=Judge(tie_within=100), margin=0.2).comparisons[0].verdict == "equivalent"


def test_a_win_in_both_orders_stands_beside_a_caution_about_position(tmp_path):
    result = run(tmp_path, Writer(team_gain=3), Judge(position=0.45))
    assert (result.comparisons[0].verdict, failed(result.comparisons[0])) == ("team wins", {"judge_position": False})
    assert result.recommendation.provisional


@pytest.mark.parametrize(("team_words", "share"), [(60, 1.0), (60, 0.5), (12, 1.0), (-19, 1.0)])
def test_a_judge_that_goes_by_length_gives_no_winner(tmp_path, team_words, share):
    result = run(tmp_path, Writer(team_words=team_words), Judge(length=share))
    assert (result.comparisons[0].verdict, failed(result.comparisons[0])) == ("not comparable", {"judge_length": True})
    assert result.recommendation is None


def test_a_taste_for_length_that_padding_does_not_show_is_found_from_the_real_pairs(tmp_path):
    def judge(messages):
        padded = "the substance of the matter" in messages[-1].content
        return (Judge() if padded else Judge(length=1))(messages, 0)

    models = {"writer": scripted(Writer(team_words=10)), "judge": moot.ScriptedModel(judge)}
    comparison = run(tmp_path, models=models, tasks=70).comparisons[0]
    assert (comparison.verdict, failed(comparison)) == ("not comparable", {"judge_length": True})
    assert "when shorter" in comparison.reason


def test_a_longer_and_better_answer_wins_beside_a_caution(tmp_path):
    result = run(tmp_path, Writer(team_gain=3, team_words=60))
    assert (result.comparisons[0].verdict, failed(result.comparisons[0])) == ("team wins", {"judge_length": False})
    assert "could not explain" not in " ".join(printed(result).split())


def test_counts_that_do_not_add_up_to_the_figure_beside_them_say_why(tmp_path):
    result = run(tmp_path, Writer(team_gain=1))
    tally = rival_tally(result, comparison := result.comparisons[0])
    for extra in (0, 0.05):
        sentence = verdict_sentence(result, replace(comparison, difference=(tally.won - tally.lost) / 30 + extra))
        assert ("close tasks counted in part" in sentence) == bool(extra)


def test_a_judge_that_cannot_be_read_stops_the_study_and_nobody_loses_by_it(tmp_path):
    result = run(tmp_path, judge=Judge(unreadable=1))
    (comparison,) = result.comparisons
    assert (comparison.verdict, comparison.difference, result.tasks) == ("not comparable", None, 10)
    assert comparison.reason.startswith("The judge gave no usable verdict") and failed(comparison)["judge_replies"]


def both_jobs(writer):
    def reply(messages, seed):
        return (Judge() if "<first>" in messages[-1].content else writer)(messages, seed)

    return moot.ScriptedModel(reply)


def test_a_baseline_that_the_judge_picked_for_cannot_win(tmp_path):
    models = {"writer": both_jobs(Writer(picks_best=True))}
    comparison = run(tmp_path, models=models, grader="writer", tasks=60).comparisons[0]
    assert (comparison.verdict, failed(comparison)) == ("not comparable", {"judge_selector": True})


def test_a_team_may_beat_baselines_that_the_judge_picked_for(tmp_path):
    models = {"writer": both_jobs(Writer(team_gain=3))}
    result = run(tmp_path, models=models, grader="writer", tasks=16)
    (comparison,) = result.comparisons
    assert any("also writes or picks answers" in warning for warning in result.warnings)
    assert (comparison.verdict, failed(comparison)) == ("team wins", {"judge_selector": False})


@pytest.mark.parametrize(("judge_writes_for", "verdict"), [("team", "not comparable"), ("solo", "team wins")])
def test_a_win_by_the_side_that_the_judge_wrote_for_is_withheld(tmp_path, judge_writes_for, verdict):
    writer = Writer(team_gain=3)
    agents = {"team": "other", "solo": "other"} | {judge_writes_for: "judge"}
    arms = {
        "team": TEAM | {"agents": [agents["team"]] * 3, "judge": "other", "baselines": []},
        "solo": {"protocol": "cot", "agents": agents["solo"], "baselines": []},
    }
    models = {"judge": both_jobs(writer), "other": scripted(writer)}
    result = run(tmp_path, models=models, arms=arms, contrasts={"c": ["team", "solo"]}, allow="budget", tasks=16)
    assert result.contrasts[0].verdict == verdict
    assert "judge_contestant" in failed(result.contrasts[0])


def test_a_second_team_meets_its_baselines_directly_and_is_ranked_against_the_first(tmp_path):
    weak = {"protocol": "self-revision", "agents": ["writer"] * 2, "rounds": 1}
    result = run(tmp_path, Writer(team_gain=4), arms={"strong": TEAM, "weak": weak})
    assert [comparison.verdict for comparison in result.comparisons] == ["team wins", "inconclusive"]
    one = result.comparisons[1].baselines[-1]
    assert one.better > 5 < one.worse  # Against the first team, both lose every task, and so would never differ.
    assert (result.arms["weak"].accuracy, result.recommendation.choice.name) == (0, "strong")


def test_a_study_can_stop_early_with_repeats(tmp_path):
    result = run(tmp_path, Writer(team_gain=4), tasks=100, stop_early=True, repeats=2)
    assert (result.comparisons[0].verdict, result.recommendation.choice.name) == ("team wins", "team")
    assert result.tasks < 60


def test_a_lead_at_another_budget_is_in_wins_less_losses_against_the_team_itself(tmp_path):
    price = {"input": 1, "output": 1}  # So the budget in money is the matched one, and must give the same lead.
    writer = {"model": scripted(Writer(team_gain=1)), "price": price}
    arms = {"trio": TEAM, "pair": TEAM | {"agents": ["writer"] * 2}}
    result = run(tmp_path, models={"writer": writer, "judge": scripted(Judge())}, arms=arms)
    for comparison in result.comparisons:
        best_of = comparison.baselines[0]
        assert abs(best_of.difference) > 0.1
        assert best_of.other_units["cost"].difference == pytest.approx(best_of.difference, abs=0.01)
