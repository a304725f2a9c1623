"""The recorded studies open, and say what the manual says of them."""

import re
import shutil

import pytest
from msgspec.structs import replace

import moot
from moot.report.formatting import format_interval, format_percent, format_points
from moot.report.opening.cautions import caution_sentences
from moot.schema.result import ranking_of
from tests.docs.manual import ROOT
from tests.report.kinds import printed
from tests.support.studies import run

FINISHED = ("debate", "evidence", "handoff-360m")


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = shutil.copytree(ROOT / "studies/smollm2", tmp_path_factory.mktemp("own") / "smollm2")
    return {name: moot.load(folder / "recorded" / name) for name in (*FINISHED, "handoff")}


def test_the_published_figures_are_the_recorded_ones(results):
    page = (ROOT / "studies/smollm2/README.md").read_text("utf-8")
    for result in map(results.get, FINISHED):
        assert result.complete and not result.registration.deviations
        assert any("recorded study" in warning for warning in result.warnings)
        for rival in (baseline for comparison in result.comparisons for baseline in comparison.baselines):
            gap = f"{format_points(rival.difference)} ({format_interval(rival.interval)})"
            assert f"{format_percent(rival.accuracy)} | {gap}" in page


def test_the_choice_is_the_published_one_and_being_a_recording_raises_no_caution(results):
    one, three = (next(d for d in ranking_of(results["debate"]) if d.name == f"debate/vote-x{n}") for n in (1, 3))
    assert (one.why_not, three.why_not) == ("scored lower", None)
    assert {d.why_not for d in ranking_of(results["debate"]) if d.kind == "arm"} == {"worse"}
    page = (ROOT / "studies/smollm2/README.md").read_text("utf-8")
    assert all(f"scored {format_percent(design.accuracy)}" in page for design in (one, three))
    assert list(caution_sentences(results["debate"])) == []
    warned = replace(results["debate"], warnings=[*results["debate"].warnings, "Two tasks are the same."])
    assert list(caution_sentences(warned)) == ["Read the report's warnings too."]


def test_a_probe_says_what_its_rows_show_and_that_few_tasks_show_it(results):
    (probe,) = results["debate"].probes
    assert probe.sentence.startswith("Agents that were right took the wrong answer from peers with reasoning in 47")
    assert probe.sentence.count("first sign") == 2 and "Too few" not in probe.sentence


def test_the_readme_shows_what_the_terminal_prints(results):
    shown = re.search(r"```text\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)[1]
    assert printed(results["debate"]).split()[: len(shown.split())] == shown.split()
    assert all(printed(result).count("\n") <= 38 for result in results.values())


@pytest.mark.parametrize("name", FINISHED)
def test_the_study_files_replay_offline_as_registered(results, name):
    recorded = results[name]
    again = run(recorded.folder.parents[1] / f"{name}.yaml", recorded.folder, offline=True)
    assert (again.complete, again.paid, again.comparisons) == (True, recorded.paid, recorded.comparisons)
    assert not again.registration.deviations
    assert {(p.footing, p.held) for p in again.registration.predictions} == {("registered", True)}


def test_one_agent_that_may_be_no_better_than_nothing_is_only_a_provisional_choice(results):
    result = results["handoff-360m"]
    assert (result.recommendation.choice.name, result.recommendation.provisional) == ("solo", True)
    assert "No, one agent did better." in printed(result)


def test_the_study_that_a_check_stopped_says_so(results):
    result = results["handoff"]
    assert (result.complete, result.tasks, result.recommendation) == (False, 10, None)
    assert [comparison.verdict for comparison in result.comparisons] == ["not comparable", "inconclusive"]
    assert [prediction.held for prediction in result.registration.predictions] == [True, True, True, False]
