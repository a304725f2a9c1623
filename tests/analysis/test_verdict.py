import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moot.analysis.verdict import PairedScores, ProvisionalChoice, judge


def pairs(better, worse, tasks, name="vote", costs=(1, 1), **options):
    same = [0] * (tasks - better - worse)
    return PairedScores(name, [1] * better + [0] * worse + same, [0] * better + [1] * worse + same, *costs, **options)


def judged(*baselines, margin=0.03, alpha=0.05, **options):
    return judge(baselines, margin=margin, alpha=alpha, **options)


def without_team(baseline, tasks):
    return msgspec.structs.replace(
        baseline, team=[*baseline.team, *[None] * tasks], baseline=[*baseline.baseline, *[1] * tasks]
    )


@pytest.mark.parametrize(
    ("baselines", "verdict", "interval"),
    [
        ([pairs(30, 10, 300)], "team wins", (0.026630, 0.110254)),
        ([pairs(10, 30, 300)], "baseline wins", (-0.110254, -0.026630)),
        ([pairs(60, 30, 3000)], "equivalent", (0.003886, 0.016488)),
        ([pairs(30, 10, 300), pairs(20, 15, 300)], "inconclusive", (-0.022962, 0.063717)),
        ([without_team(pairs(30, 10, 300), 5)], "team wins", (0.006310, 0.108484)),
    ],
)
def test_reference_verdicts(baselines, verdict, interval):
    judgement = judged(*baselines)
    assert (judgement.verdict, judgement.interval) == (verdict, pytest.approx(interval, abs=1e-6))


def test_reference_debate_at_three_times_the_cost():
    debate = pairs(5, 4, 320, costs=(9, 3))
    judgement = judged(debate)
    assert (judgement.verdict, judgement.cost_ratio, judgement.difference) == ("equivalent", 3, 0.003125)
    assert judgement.p == pytest.approx(0.738883, abs=1e-6)
    assert judged(debate, margin=0.02).verdict == "inconclusive"


def test_names_the_best_baseline_and_counts_each():
    judgement = judged(pairs(30, 10, 300), pairs(20, 15, 300, "critique", (2, 4)))
    assert (judgement.against, judgement.cost_ratio) == ("critique", 0.5)
    assert [(each.better, each.worse) for each in judgement.each] == [(30, 10), (20, 15)]
    assert judgement.each[0].interval == judged(pairs(30, 10, 300)).interval


def test_reasons_speak_of_the_margin():
    assert "by more than the margin of 3 points" in judged(pairs(60, 10, 300)).reason
    assert "perhaps by less than the margin" in judged(pairs(30, 10, 300)).reason
    assert "no gain as large as the margin" in judged(pairs(10, 18, 300)).reason
    assert "no gain" not in judged(pairs(18, 10, 300)).reason


@pytest.mark.parametrize(
    ("baselines", "verdict"),
    [
        ([pairs(60, 10, 300, costs=(3.3, 3))], "team wins"),
        ([pairs(60, 10, 300, costs=(1.11, 1))], "not comparable"),
        ([pairs(60, 10, 300, costs=(1, 5))], "team wins"),
        ([pairs(10, 60, 300, costs=(1, 1.11))], "not comparable"),
        ([pairs(10, 60, 300, costs=(5, 1))], "baseline wins"),
        # The baseline that was outspent need not be the best one: with its due it might have been.
        ([pairs(40, 10, 300), pairs(90, 10, 300, costs=(1, 0.5))], "not comparable"),
        ([pairs(40, 10, 300), pairs(90, 10, 300, costs=(1, 0.1), matched=False)], "team wins"),
        ([pairs(90, 10, 300, costs=(1, 0.1), matched=False)], "not comparable"),
        ([pairs(10, 90, 300, costs=(1, 2)), pairs(10, 60, 300)], "baseline wins"),
        ([pairs(10, 90, 300, costs=(1, 2)), pairs(10, 10, 300)], "not comparable"),
        ([pairs(60, 10, 300, costs=(None, 1))], "not comparable"),
        ([pairs(0, 0, 300, costs=(1, None))], "not comparable"),
        ([pairs(60, 10, 300, costs=(0, 0))], "not comparable"),
        ([pairs(60, 10, 300, costs=(1, 0))], "not comparable"),
        ([pairs(60, 10, 300, costs=(0, 1))], "team wins"),
    ],
)
def test_a_win_that_was_bought_does_not_count(baselines, verdict):
    assert judged(*baselines).verdict == verdict


def test_missing_tasks():
    assert judged(without_team(pairs(100, 0, 270), 30)).verdict == "team wins"
    judgement = judged(without_team(pairs(100, 0, 270), 31))
    assert (judgement.verdict, judgement.difference) == ("not comparable", pytest.approx(100 / 270))
    assert "31 of 301 tasks are missing" in judgement.reason


def test_nothing_to_judge():
    for judgement in judged(), judged(pairs(0, 0, 0)), judged(without_team(pairs(0, 0, 0), 3)):
        assert judgement.verdict == "not comparable"
        assert judgement.difference is judgement.interval is judgement.p is None
    assert judged(pairs(1, 0, 1)).verdict == "inconclusive"


def test_a_withheld_verdict_keeps_its_figures_and_a_caller_may_check_for_itself():
    bought = pairs(30, 10, 300, costs=(2, 1))
    guarded, unguarded = judged(bought), judged(bought, guarded=False)
    assert (guarded.verdict, unguarded.verdict) == ("not comparable", "team wins")
    assert guarded.reason == unguarded.overspending
    assert guarded.interval == unguarded.interval == judged(pairs(30, 10, 300)).interval


def test_identical_arms_with_partial_credit_can_be_equivalent():
    scores = [0.5, 0.7] * 50
    graded, averaged = (PairedScores("vote", scores, scores, 1, 1, partial_credit=flag) for flag in (True, False))
    assert (judged(graded).verdict, judged(graded).interval) == (
        "equivalent",
        pytest.approx((-0.0228, 0.0228), abs=1e-4),
    )
    assert judged(averaged).interval == pytest.approx((-0.036993, 0.036993), abs=1e-6)
    assert judged(graded, sequential=True) == judged(averaged, sequential=True)


def test_clusters_widen_and_must_number_ten():
    baseline = pairs(30, 10, 300)
    assert judged(baseline, clusters=[str(i // 10) for i in range(300)]).verdict == "inconclusive"
    assert "only 9 clusters" in judged(baseline, clusters=[str(i % 9) for i in range(300)]).reason
    assert judged(pairs(2, 1, 5), clusters=[None] * 5) == judged(pairs(2, 1, 5))


def test_sequential_reads_the_sequence():
    judgement = judged(pairs(20, 2, 100), alpha=0.005, sequential=True)
    assert (judgement.verdict, judgement.interval) == ("team wins", pytest.approx((0.013079, 0.370363), abs=1e-6))


def test_an_inconclusive_study_says_what_next():
    judgement = judged(pairs(18, 12, 300))
    assert judgement.provisional == ProvisionalChoice("team", -judgement.interval[0])
    assert judged(pairs(12, 18, 300)).provisional == ProvisionalChoice("baseline", -judgement.interval[0])
    assert judged(pairs(18, 12, 300, costs=(2, 1))).provisional.choice == "baseline"


@pytest.mark.parametrize(
    ("baselines", "cluster_size", "options"),
    [
        ([pairs(16, 8, 100)], 1, {}),
        ([pairs(8, 16, 100)], 1, {}),
        ([pairs(3, 3, 100)], 1, {}),
        ([pairs(16, 8, 100), pairs(16, 8, 100), pairs(14, 7, 100)], 1, {}),
        ([without_team(pairs(20, 8, 96), 4)], 1, {}),
        ([pairs(28, 8, 160)], 4, {}),
        ([pairs(16, 8, 100)], 1, {"sequential": True, "alpha": 0.005}),
        ([pairs(2, 2, 100)], 1, {"sequential": True, "alpha": 0.005}),
        ([PairedScores("vote", np.linspace(0.4, 0.8, 20), [0.59] * 20, 1, 1, partial_credit=True)], 1, {}),
    ],
)
def test_more_tasks_decide_about_four_studies_in_five(baselines, cluster_size, options):
    def study(rows):
        drawn = [
            msgspec.structs.replace(b, team=np.array(b.team, float)[rows], baseline=np.array(b.baseline, float)[rows])
            for b in baselines
        ]
        clusters = np.arange(len(rows)) // cluster_size if cluster_size > 1 else None
        return judged(*drawn, clusters=None if clusters is None else clusters.tolist(), **options)

    rng, groups = np.random.default_rng(0), np.arange(len(baselines[0].team)).reshape(-1, cluster_size)
    total = groups.size + study(groups.ravel()).more_tasks
    verdicts = [study(rng.choice(groups, total // cluster_size).ravel()).verdict for _ in range(100)]
    assert 10 <= verdicts.count("inconclusive") <= 30


def test_more_tasks_cannot_make_up_for_many_missing():
    judgement = judged(without_team(pairs(22, 12, 300), 20))
    assert (judgement.verdict, judgement.more_tasks) == ("inconclusive", None)
    assert "20 missing tasks" in judgement.reason


score = st.sampled_from([0, 0, 1, 1, 1, 0.5, None])


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.tuples(score, score, score), min_size=1, max_size=12), st.integers(1, 30), st.booleans())
def test_the_interval_holds_the_difference_and_agrees_with_p(rows, copies, sequential):
    team, *baselines = zip(*rows * copies, strict=True)
    judgement = judged(
        *(PairedScores(str(i), team, baseline, 1, 1) for i, baseline in enumerate(baselines)), sequential=sequential
    )
    if judgement.interval:
        low, high = judgement.interval
        assert -1 <= low < high <= 1
        assert low <= judgement.difference <= high or any(None in row for row in rows)
        assert (judgement.p < 0.05) == (low > 0 or high < 0)
    msgspec.json.encode(judgement)
