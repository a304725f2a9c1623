"""Small runs of benchmarks/error_rates.py. Limits are the promised rate plus what so few runs can stray."""

from functools import partial

import pytest

from benchmarks import error_rates as sim

RUNS = 150


@pytest.mark.parametrize(
    ("draw", "procedure"),
    [
        (partial(sim.binary, tasks=300), sim.fixed),
        (partial(sim.binary, gap=sim.MARGIN), sim.fixed),
        (sim.repeated, sim.fixed),
        (partial(sim.several_baselines, baselines=3), sim.fixed),
        (sim.clustered, sim.fixed),
        (sim.clustered, sim.cut_short),
        (sim.team_errors_missing, sim.fixed),
        (partial(sim.fractional, noise=0.2), sim.fixed),
        (sim.rare_failures, sim.fixed),
        (partial(sim.repeated_questions, questions=30, copies=8), sim.fixed),
        (partial(sim.repeated_questions, questions=30, copies=8), sim.early_stopping),
        (partial(sim.smaller_size, vote=0.6), sim.fixed),
        (partial(sim.binary, tasks=400), sim.early_stopping),
        (partial(sim.binary, tasks=400, gap=sim.MARGIN, differing=0.05), sim.early_stopping),
        (partial(sim.estimated_budget, tasks=300), sim.early_stopping),
    ],
)
def test_the_verdict_is_wrong_no_more_than_promised(draw, procedure):
    rates = sim.measure(draw, procedure, RUNS)
    assert rates.wrong <= rates.missed <= 0.09
    assert rates.false_wins <= 0.055


def test_a_large_gap_stops_early():
    rates = sim.measure(partial(sim.binary, gap=0.1, differing=0.12), sim.early_stopping, 40)
    assert (rates.decided, rates.wrong) == (1, 0)
    assert rates.tasks < 250


def test_the_simulation_catches_copies_that_are_counted_as_new_questions():
    assert (
        sim.measure(partial(sim.repeated_questions, questions=30, copies=8, grouped=False), sim.fixed, 60).wrong > 0.3
    )


def test_the_simulation_catches_a_method_that_peeks():
    assert sim.measure(sim.binary, sim.peeking, RUNS).wrong > 0.15
