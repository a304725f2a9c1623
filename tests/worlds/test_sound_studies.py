"""A slice of the benchmark of false alarms."""

import pytest

from benchmarks.sound_studies import run_study


@pytest.mark.parametrize("number", range(3))
def test_a_sound_study_with_ordinary_noise_gets_a_verdict(number):
    outcome = run_study(number)
    assert not outcome.lost, outcome.reason
