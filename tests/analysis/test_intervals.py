from math import exp

import numpy as np
import pytest

from moot.analysis import power
from moot.analysis.intervals import (
    DifferenceSample,
    design_effect,
    difference_limit,
    excludes_mean,
    log_capital,
    lower_bound,
    p_above_zero,
    paired_interval,
    wilson_interval,
)


def p_value(values):
    sample = DifferenceSample.from_values(values, None)
    return min(p_above_zero(sample), p_above_zero(-sample))


def sequence_interval(values, alpha):
    sample = DifferenceSample.from_values(values, None)
    return lower_bound(sample, alpha, sequential=True), -lower_bound(-sample, alpha, sequential=True)


def differences(better, worse, tasks):
    return [1] * better + [-1] * worse + [0] * (tasks - better - worse)


def near(expected):
    return pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("d", "interval"),
    [
        (differences(5, 4, 320), (-0.018134, 0.025209)),
        (differences(0, 0, 30), (-0.113513, 0.113513)),
        (differences(1, 7, 21), (-0.517232, -0.026003)),
        (differences(30, 0, 30), (0.772973, 1)),
        ([0.5, -0.25, 0, 0, 1, 0.25, 0, -0.5, 0.75, 0], (-0.151101, 0.471367)),
        ([], (-1, 1)),
    ],
)
def test_reference_intervals(d, interval):
    assert paired_interval(d) == near(interval)


def test_p_is_the_least_alpha_that_excludes_zero():
    assert p_value(differences(5, 4, 320)) == near(0.738883)
    assert p_value(differences(4, 4, 320)) == 1
    d = [-0.5, 0.25, -1, -0.75, 0, -1, -0.5]
    assert paired_interval(d, p_value(d))[1] == near(0)


def test_reference_clusters():
    groups = [[1, 1, 0], [0, 0, 0], [1, 0], [-1, 0]] * 5
    d = [value for group in groups for value in group]
    clusters = [str(number) for number, group in enumerate(groups) for _ in group]
    assert design_effect(d, clusters) == near(1.422161)
    assert paired_interval(d, clusters=clusters) == near((-0.009830, 0.396021))


def test_tasks_with_no_cluster_stand_alone():
    d = differences(5, 4, 30)
    assert paired_interval(d, clusters=[None] * 30) == paired_interval(d)


@pytest.mark.parametrize("bad", [2, float("nan")])
def test_rejects_what_is_no_difference_of_scores(bad):
    with pytest.raises(ValueError, match="between -1 and 1"):
        paired_interval([0, bad])


def test_wilson():
    assert wilson_interval(6, 11) == pytest.approx((0.2801, 0.7873), abs=1e-4)
    assert wilson_interval(0, 0) is None
    assert (wilson_interval(0, 7)[0], wilson_interval(7, 7)[1]) == (0, 1)


def test_reference_sequence():
    assert exp(log_capital(DifferenceSample.from_values([1, 1, 0, -1]), 0)) == near(1.022475)
    assert sequence_interval(differences(20, 2, 100), 0.005) == near((0.013079, 0.370363))
    assert sequence_interval(differences(5, 4, 320), 0.005) == near((-0.042296, 0.050546))
    assert sequence_interval([], 0.005) == (-1, 1)


def test_sequence_does_not_overflow():
    low, high = sequence_interval(np.ones(50_000), 0.005)
    assert 0.99 < low < high == 1


def test_reference_plan():
    variance = power.planning_variance(differences(5, 4, 320))
    assert variance == near(0.034152)
    assert power.detectable_gain(variance, 320) == near(0.028942)
    assert power.tasks_to_detect(variance, 0.03) == 298
    assert power.tasks_for_equivalence(variance, 0.03) == 399


def test_equivalence_takes_tasks_even_if_none_differ():
    tasks = power.tasks_for_equivalence(0, 0.03)
    assert paired_interval([0] * tasks)[1] < 0.03 < paired_interval([0] * (tasks - 1))[1]


@pytest.mark.parametrize("sign", [1, -1])
def test_reference_tasks_to_decide_a_gap_of_twelve_points(sign):
    sample = DifferenceSample.from_values(sign * np.array(differences(18, 6, 100)))
    tasks = power.tasks_to_decide([power.Lead(sample, 0.05)], [power.Lead(-sample, 0.05)], np.eye(1), 0.03)
    assert tasks == pytest.approx(125, rel=0.06)


def planned_leads(rng, tasks, gain, baselines, studies=300):
    """For each study, a team's leads over equal baselines. Just one side is right on 20% of tasks."""
    baseline = 0.5 - gain / 2
    own_luck = 1 - (1 - (0.2 - gain) / (2 * baseline**2)) ** 0.5
    for _ in range(studies):
        shape = baselines + 1, tasks
        luck = np.where(rng.random(shape) < own_luck, rng.random(shape), rng.random(tasks))
        yield [DifferenceSample.from_values(1.0 * (luck[0] < baseline + gain) - (row < baseline)) for row in luck[1:]]


@pytest.mark.parametrize("baselines", [1, 2, 5])
def test_the_plan_holds_against_several_baselines(baselines):
    rng = np.random.default_rng(0)
    studies = planned_leads(rng, 400, power.detectable_gain(0.2, 400, 0.05, baselines), baselines)
    wins = np.mean([all(excludes_mean(lead, 0, 0.05) for lead in leads) for leads in studies])
    studies = planned_leads(rng, power.tasks_for_equivalence(0.2, 0.05, 0.05, baselines), 0, baselines)
    ties = np.mean(
        [
            all(excludes_mean(lead, -0.05, 0.05) for lead in leads)
            and any(excludes_mean(-lead, -0.05, 0.05 / baselines) for lead in leads)
            for leads in studies
        ]
    )
    assert (wins, ties) == pytest.approx((0.82, 0.82), abs=0.07)


def test_the_limit_is_what_failing_outright_would_cost():
    assert difference_limit(np.full(9, 0.7), np.array([0.6, np.nan])) == near(0.7)
    assert difference_limit(np.full(9, 0.2)) == near(0.8)
    assert difference_limit(np.full(9, 0.5), np.array([0.0, 1.0])) == difference_limit(np.array([np.nan])) == 1


def test_a_limit_rescales_the_interval_and_never_excludes_a_difference_seen():
    values = np.array(differences(5, 1, 40))
    whole, half = DifferenceSample.from_values(values), DifferenceSample.from_values(values / 2, limit=0.1)
    assert lower_bound(half, 0.05) == near(lower_bound(whole, 0.05) / 2)
    assert p_above_zero(half) == near(p_above_zero(whole))
