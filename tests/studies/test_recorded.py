"""The recorded studies open, and say what the manual says of them."""

import shutil

import pytest

import moot
from moot.report.formatting import format_interval, format_percent, format_points
from tests.docs.manual import ROOT


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = shutil.copytree(ROOT / "studies/smollm2", tmp_path_factory.mktemp("own") / "smollm2")
    return {name: moot.load(folder / "recorded" / name) for name in ("debate", "evidence")}


def test_the_published_figures_are_the_recorded_ones(results):
    page = (ROOT / "docs/own-result.md").read_text("utf-8")
    for result in results.values():
        assert result.complete and not result.registration.deviations
        assert any("recorded study" in warning for warning in result.warnings)
        for rival in (baseline for comparison in result.comparisons for baseline in comparison.baselines):
            gap = f"{format_points(rival.difference)} ({format_interval(rival.interval)})"
            assert f"{format_percent(rival.accuracy)} | {gap}" in page


def test_a_probe_does_not_clear_a_condition_that_had_too_few_tasks(results):
    (probe,) = results["debate"].probes
    assert probe.sentence.startswith("Too few tasks had the wrong answer from peers with reasoning")
