import numpy as np
import pytest
from pytest import approx

from benchmarks.rating_coverage import mt_bench_votes, reveal, simulated_pairs
from moot.analysis.intervals import paired_interval, z_critical
from moot.analysis.prediction_powered import CorrectedMean, alpha_for_each_look, usable_prefix
from tests.support.shared import shared


def test_a_hundred_of_peoples_votes_correct_a_judge_that_favours_itself():
    judge, people, questions = mt_bench_votes(shared("agents/judging/mt-bench/votes.jsonl"))
    assert [(1 + votes.mean()) / 2 for votes in (people, judge)] == approx([0.7310, 0.8542], abs=5e-5)
    assert paired_interval(judge, clusters=questions)[0] > people.mean()
    covered, widths = reveal(judge, people, questions, 100, 300, new_questions=True)
    assert 0.93 <= covered[0] <= 0.98
    assert widths[0] < widths[1]


@pytest.mark.parametrize(("agrees", "ratings", "most_width"), [(0.0, 60, 1.01), (0.9, 100, 0.8), (0.9, 10, 1.15)])
def test_it_covers_the_truth_and_gains_from_a_good_judge_without_losing_to_a_useless_one(agrees, ratings, most_width):
    rng, found = np.random.default_rng(1), []
    for _ in range(200):
        judge, people = simulated_pairs(rng, 600, -0.2, agrees)
        found.append([CorrectedMean(judge, people[:ratings]).interval(), paired_interval(people[:ratings])])
    low, high = np.array(found).T
    assert ((low[0] <= -0.2) & (high[0] >= -0.2)).mean() >= 0.93
    assert (high - low)[0].mean() < most_width * (high - low)[1].mean()


def test_it_covers_the_truth_when_clusters_share_their_verdicts():
    rng, covered = np.random.default_rng(2), []
    for _ in range(200):
        judge, people = simulated_pairs(rng, 30, 0.0, 0.7)
        clusters = rng.permutation(np.repeat(np.arange(30), 10))
        low, high = CorrectedMean(judge[clusters], people[clusters][:60], clusters).interval()
        covered.append(low <= 0 <= high)
    assert np.mean(covered) >= 0.93


@pytest.mark.parametrize("people", [[1] * 10, [0] * 10, [1, -1] * 5])
def test_ten_ratings_that_all_agree_with_the_judge_leave_room_for_disagreement(people):
    low, high = CorrectedMean(people * 100, people).interval()
    assert high - low > 0.5


def test_with_every_pair_rated_the_judge_counts_for_nothing():
    judge, people = simulated_pairs(np.random.default_rng(0), 40, 0.3, 0.8)
    corrected = CorrectedMean(judge, people)
    assert corrected.estimate == approx(people.mean())
    assert corrected.interval() == corrected.interval_at_any_look() == approx(paired_interval(people))


def test_the_interval_holds_whichever_way_the_skipped_pairs_would_have_gone():
    judge, people = np.zeros(200), np.array([1.0] * 40 + [np.nan] * 10)
    low, high = CorrectedMean(judge, people).interval()
    for skipped in (-1, 1):
        own = CorrectedMean(judge, np.nan_to_num(people, nan=skipped)).interval()
        assert low <= own[0] < own[1] <= high


def test_the_level_for_each_look_keeps_a_random_walk_in_bounds():
    walks = np.random.default_rng(0).normal(size=(4000, 400)).cumsum(axis=1) / np.sqrt(np.arange(1, 401))
    largest = np.abs(walks[:, 9:]).max(axis=1)
    assert (largest > z_critical(0.05)).mean() > 0.3
    assert 0.025 < (largest > z_critical(alpha_for_each_look(0.05, 400))).mean() <= 0.05


def test_the_sample_that_should_settle_it_does_so_about_four_times_in_five():
    rng = np.random.default_rng(3)
    judge, people = np.tile([1.0, 1, 1, 1, -1], 200), np.tile([1.0] * 13 + [-1] * 7, 2)
    size = CorrectedMean(judge, people).sample_to_settle(0.03)
    studies = (rng.choice([1.0, -1.0], size, p=[0.65, 0.35]) for _ in range(150))
    assert 0.7 < np.mean([CorrectedMean(judge, each).interval_at_any_look()[0] > 0 for each in studies]) < 0.92
    assert CorrectedMean(judge, [1, -1] * 20).sample_to_settle(0.03) is None


@pytest.mark.parametrize(
    ("rated", "length"),
    [("", 0), ("xxxxx", 5), ("xxxxx.....x", 5), ("x" * 20 + "." + "x" * 20, 41), ("..x...x..x.x....x", 0)],
)
def test_the_sample_is_a_prefix_with_few_gaps(rated, length):
    assert usable_prefix([mark == "x" for mark in rated]) == length
