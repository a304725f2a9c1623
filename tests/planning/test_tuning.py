import re

import pytest

from moot.design.build import make_design
from moot.registration.fingerprint import arm_configuration
from moot.schema.study_file import read_study
from moot.study.tuning import apply_tuning
from moot.util.errors import MootError
from tests.planning.studies import NOWHERE, edit, manifest, plan, register, report
from tests.support.server import Server
from tests.support.simulator import write_study
from tests.support.studies import run

TUNING = {"development": 5, "arms": {"team": {"prompt": ["Guess.", "Think."], "rounds": [1, 0]}}}
SMALL = {"baselines": ["vote"], "match": "calls"}


def number_in(body):
    return int(re.search(r"What is (\d+)", str(body["messages"]))[1])


def right_when_told_to_think(body):
    return f"x{body['seed']}\nAnswer: {number_in(body) + (body['messages'][0]['content'] == 'Think.')}"


def test_both_sides_get_as_many_trials_and_only_the_chosen_meet_the_held_out_tasks(tmp_path):
    with Server(right_when_told_to_think) as server:
        file = write_study(tmp_path, server.url, 15, tuning=TUNING, **SMALL)
        register(file)
        forecast, result = plan(file, pilot=3), run(file)
    team, vote = result.tuning.searches
    assert team.trials[team.chosen].settings == {"prompt": "Think.", "rounds": 0}  # The cheaper of two that tie.
    assert vote.trials[vote.chosen].settings["prompt"] == "Think."
    assert (len(team.trials), len(vote.trials)) == (4, 4)
    assert (team.effort, vote.effort) == (5 * (6 + 3 + 6 + 3), 5 * 4 * 3)
    assert (result.tasks, result.arms["team"].accuracy, result.comparisons[0].difference) == (10, 1, 0)
    assert result.registration.deviations == []
    assert report(file).tuning == result.tuning
    assert forecast.paid.calls == pytest.approx(result.paid.calls, rel=0.2)

    designed = make_design(read_study(file))
    development = {int(entry.task.gold.answer) - 1 for entry in designed.development}
    guessing = {number_in(body) for body in server.requests if body["messages"][0]["content"] == "Guess."}
    assert guessing == development
    chosen = arm_configuration(apply_tuning(designed, result.tuning).manifest(tmp_path), "team").material
    assert (chosen["options"]["rounds"], chosen["prompts"]["system"]) == (0, "Think.")


def test_a_search_stopped_by_the_cap_resumes(tmp_path):
    with Server(right_when_told_to_think) as server:
        file = write_study(tmp_path, server.url, 8, tuning=TUNING, cap={"tokens": 2000}, **SMALL)
        stopped = run(file)
        edit(file, cap=None)
        result = run(file)
    assert (stopped.complete, stopped.tasks, stopped.tuning) == (False, 0, None)
    assert "Tuning did not finish" in stopped.warnings[-1]
    assert (result.complete, result.tuning.notes, result.paid.calls) == (True, [], server.calls)


def test_going_back_to_the_held_out_tasks_is_reported(tmp_path, server):
    run(write_study(tmp_path, server.url, 6, team={"rounds": 0}, tuning={"development": 0.5}, **SMALL))
    again = run(write_study(tmp_path, server.url, 6, team={"rounds": 1}, tuning={"development": 0.5}, **SMALL))
    assert again.tuning.notes == ["Other arms that this folder has already run on the held-out tasks: 1."]


def test_a_cluster_stays_on_one_side(tmp_path):
    rows = [{"question": f"What is {n} plus one?", "answer": n + 1, "group": f"g{n % 5}"} for n in range(20)]
    tasks = {"rows": rows, "columns": {"cluster": "group"}}
    designed = make_design(read_study(write_study(tmp_path, NOWHERE, tasks=tasks, tuning={"development": 5})))
    development, held_out = ({e.task.cluster for e in side} for side in (designed.development, designed.entries))
    assert (len(development), len(held_out), development & held_out) == (2, 3, set())


@pytest.mark.parametrize(
    ("tuning", "message"),
    [
        ({"development": 10}, "leaves none for the verdict"),
        ({"arms": {"teem": {"rounds": [1]}}}, "Did you mean 'team'"),
        ({"arms": {"team": {"rounds": [1, -1]}}}, "tuning.arms.team.rounds"),
        ({"baselines": {"temperature": [0.5, 1.0]}}, "would try 4 settings and its baselines only 2"),
        ({"baselines": {"temperature": [0, 0.2, 0.5, 1.0]}}, "temperature 0"),
    ],
)
def test_an_unfair_or_impossible_search_is_refused(tmp_path, tuning, message):
    with pytest.raises(MootError, match=message):
        manifest(write_study(tmp_path, NOWHERE, 10, tuning=TUNING | tuning))
