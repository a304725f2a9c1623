from math import exp

import numpy as np
import pytest

from moot.analysis import power
from moot.analysis.intervals import (
    DifferenceSample,
    design_effect,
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


@pytest.mark.parametrize(("sequential", "interval"), [(False, paired_interval), (True, sequence_interval)])
def test_settling_makes_the_interval_as_narrow_as_the_margin(sequential, interval):
    tasks = power.tasks_to_settle(0.1, 0.03, sequential=sequential)
    low, high = interval(differences(tasks // 20, tasks // 20, tasks), 0.05)
    assert high - low == pytest.approx(0.03, rel=0.01)


def test_no_number_of_tasks_settles_a_margin_of_zero():
    assert power.tasks_to_settle(0.1, 0) is None
