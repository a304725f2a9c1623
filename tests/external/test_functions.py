"""A team that is a function, and the verdict on an external team."""

import asyncio
import json
import shutil
import sys
from dataclasses import replace

import pytest

from moot.external import event_loop
from moot.external.clock import RunClock
from moot.runner import seating
from tests.external.helpers import totals
from tests.support.server import Server

ARM = {"protocol": "external", "function": "team:team"}
SINGLE = {"protocol": "external", "function": "team:single"}


@pytest.mark.parametrize("kind", ["def", "async def"])
def test_runs_at_once_each_have_their_own_key_and_charge(project, server, capsys, kind):
    together = "barrier.wait(60)" if kind == "def" else "await barrier.wait()"
    project.module(f"""
        import asyncio, threading
        barrier, keys = {"threading" if kind == "def" else "asyncio"}.Barrier(8), set()
        {kind} team(task, base_url, api_key, model):
            keys.add(api_key)
            print("chatter")
            {together}
            return [ask("again", base_url, api_key, model=model) for _ in range(1 + int(task["id"][1:]))][-1]
    """)
    project.study(server, ARM, tasks=8)
    result = project.run()
    assert len(sys.modules["team"].keys) == 8
    assert {outcome.task: outcome.usage.calls for outcome in project.outcomes()} == {f"t{n}": n + 1 for n in range(8)}
    assert totals(result.paid) == totals(server)
    print("result")
    assert capsys.readouterr().out == "result\n"


@pytest.mark.parametrize(
    ("source", "cause", "clue"),
    [
        ("def team(task, **_): raise KeyError('clue')", "crashed", "KeyError: 'clue'"),
        ("def team(task, **_): next(iter(()))", "crashed", "StopIteration"),
        ("async def team(task, **_): sys.exit(2)", "crashed", "SystemExit"),
        ("def team(task, **_): return {'answer': 4}", "crashed", "not as dict"),
        ("def team(task, **_): pass", "no output", ""),
        ("def team(task, **_): time.sleep(60)", "timeout", ""),
        ("async def team(task, **_): await __import__('asyncio').sleep(60)", "timeout", ""),
    ],
)
def test_a_functions_failure_is_the_arms_own(project, server, source, cause, clue):
    project.module(source)
    project.study(server, ARM | ({"timeout": 0.1} if cause == "timeout" else {}))
    assert project.run().arms["team"].causes == {cause: 1}
    assert clue in project.outcomes()[0].decision.notes.get("stderr", "")


def test_all_async_functions_share_one_loop_from_study_to_study(project, server):
    project.module("""
        import asyncio
        loops = []
        async def team(task, **_):
            loops.append(asyncio.get_running_loop())
        async def single(task, **_):
            loops.append(asyncio.get_running_loop())
    """)
    for tasks in (1, 2):
        arms = {"team": ARM | {"agents": "small"}, "single": SINGLE | {"agents": "small"}}
        project.study(server, arms=arms, tasks=tasks)
        project.run()
    loops = sys.modules["team"].loops
    assert (len(loops), len(set(loops))) == (4, 1)


def test_a_function_that_hangs_the_loop_does_not_hang_the_next_study(project, server, monkeypatch):
    monkeypatch.setattr(event_loop, "_BLOCKED_AFTER_SECONDS", 0.05)
    project.module("async def team(task, **_): time.sleep(60)\nasync def single(task, **_): return 4")
    project.study(server, ARM | {"timeout": 0.2})
    assert project.run().arms["team"].causes == {"timeout": 1}
    project.study(server, SINGLE | {"timeout": 30})
    assert project.run().arms["team"].accuracy == 1


def test_an_edit_to_an_imported_module_takes_effect_in_the_same_process(project, server):
    project.module("import my_answer\ndef team(task, **_): return my_answer.TEXT")
    project.study(server, ARM)
    for answer, accuracy in ((4, 1), (5, 0)):
        project.write("my_answer.py", f"TEXT = 'Answer: {answer}'")
        assert project.run().arms["team"].accuracy == accuracy


def test_an_edit_is_noticed_in_a_module_that_only_sets_the_function_up(project, server):
    project.write("my_maker.py", "def make(text): return lambda task, **_: text")
    project.study(server, ARM)
    for answer, accuracy in ((4, 1), (5, 0)):
        project.module(f"from my_maker import make\nteam = make('Answer: {answer}')")
        assert project.run().arms["team"].accuracy == accuracy


async def test_the_clock_counts_a_servers_time_once_and_a_queue_not_at_all(monkeypatch):
    now = 0.0
    monkeypatch.setattr("moot.external.clock.time", type("Time", (), {"monotonic": lambda: now}))
    clock = RunClock()
    now += 1
    with clock.paused_for_call() as first, clock.paused_for_call() as second:
        now += 1000
        first(3)
        second(5)
    now += 2
    assert clock.seconds == 8
    await asyncio.wait_for(clock.wait_until(8), 60)


TEAMS = """
    def team(task, base_url, api_key):
        return [ask("team: " + task["question"], base_url, api_key) for _ in range(3)][-1]

    def single(task, base_url, api_key):
        return ask("alone: " + task["question"], base_url, api_key, seed=7)

    def forgetful(task, base_url, api_key):
        return "Answer: 4"
"""


def only_the_team_is_right(body):
    return f"Draw {body['seed']}. Answer: {4 if 'team:' in json.dumps(body) else 5}"


def compared(project, arm=ARM, tasks=24, **rest):
    project.module(TEAMS)
    with Server(only_the_team_is_right) as server:
        project.study(server, arm, tasks=tasks, match="calls", allow=["zero_score", "first_answers"], **rest)
        result = project.run()
    assert totals(result.paid) == totals(server)
    return (result.comparisons or result.contrasts)[0], server


def test_a_win_needs_the_baseline_to_have_a_prompt(project):
    unknown, _ = compared(project, baselines=["vote"])
    assert (unknown.verdict, "`prompt:`" in unknown.reason) == ("not comparable", True)
    shutil.rmtree(project.folder / "out")
    assert compared(project, baselines=["vote"], prompt="Be careful.")[0].verdict == "team wins"


def test_the_runs_of_a_baseline_program_are_separate_draws_even_if_it_fixes_its_seed(project):
    comparison, server = compared(project, baselines=[SINGLE], save_calls=False)
    assert (comparison.verdict, comparison.baselines[0].runs) == ("team wins", 3)
    assert len({body["seed"] for body in server.requests}) == len(server.requests) == 24 * 6


def with_two_models(project, server, asks, **baseline):
    """A study whose baseline calls the model `asks`. The first team has only `small`, and shares that baseline."""
    project.module(f"""
        def team(task, base_url, api_key): return ask("team", base_url, api_key)
        def single(task, base_url, api_key): return ask("alone", base_url, api_key, model={asks!r})
    """)
    models = {name: {"model": f"openai/{name}-1", "base_url": server.url} for name in ("small", "large", "other")}
    arms = {"first": ARM | {"agents": ["small"]}, "team": ARM | {"agents": ["small", "large"]}}
    project.study(server, models=models, arms=arms, baselines=[SINGLE | baseline], match="calls", tasks=2)
    result = project.run()
    return [comparison.baselines[0].accuracy for comparison in result.comparisons], result.arms["team"].notes[0]


@pytest.mark.parametrize(("asks", "accuracy"), [("large", 1), ("large-1", 1), ("other", 0)])
def test_a_baseline_program_may_call_its_teams_models_and_no_other(project, server, asks, accuracy):
    accuracies, note = with_two_models(project, server, asks)
    assert (accuracies, "refused" in note) == ([accuracy] * 2, False)


def test_stored_runs_that_were_refused_the_teams_model_say_how_to_run_them_again(project, server, monkeypatch):
    def as_released(context, arm, *rest, **options):
        arm = replace(arm, program_seats={}) if hasattr(arm, "program_seats") else arm
        return seating.make_table(context, arm, *rest, **options)

    with monkeypatch.context() as patch:
        patch.setattr("moot.runner.executor.make_table", as_released)
        with_two_models(project, server, "large")
    accuracies, note = with_two_models(project, server, "large")
    assert (accuracies, "another `timeout`" in note) == ([0, 0], True)
    accuracies, note = with_two_models(project, server, "large", timeout=601)
    assert (accuracies, "refused" in note) == ([1, 1], False)


def test_an_arm_with_missing_tasks_says_what_its_accuracy_could_be(project, server):
    project.module("def team(task, **_): return {'t0': 0, 't1': 5}.get(task['id'], 4)")
    project.write("undecided.py", "def grade(answer, gold): return None if answer == '0' else answer == gold")
    project.study(server, ARM, tasks=5)
    study = json.loads(project.lines("study.yaml")[0])
    study["tasks"] = {"path": "tasks.jsonl", "kind": "number", "grader": "undecided:grade"}
    project.write("study.yaml", json.dumps(study))
    team = project.run().arms["team"]
    assert (team.accuracy, team.missing) == (0.75, 1)
    assert team.notes[0].endswith("1 missing task of 5. Over all the tasks, it could be from 60.0% to 80.0%.")


FORGETFUL = ARM | {"function": "team:forgetful"}
ARMS = {"team": FORGETFUL | {"agents": "small"}, "cot": {"protocol": "cot", "agents": "small"}}


@pytest.mark.parametrize(
    ("study", "who"),
    [
        ({"arm": FORGETFUL, "baselines": [SINGLE]}, "The team"),
        ({"baselines": [FORGETFUL]}, "The baseline external"),
        ({"arms": ARMS, "contrasts": {"it": ["team", "cot"]}}, "The arm team"),
    ],
)
def test_a_program_that_goes_round_the_proxy_is_not_comparable(project, study, who):
    comparison, _ = compared(project, tasks=2, **study)
    assert comparison.verdict == "not comparable"
    assert comparison.reason.startswith(f"{who} made no call through moot's meter")


def test_a_server_that_counts_no_tokens_leaves_the_budget_unknown(project):
    project.module(TEAMS)
    with Server(lambda body: {"choices": [{"message": {"content": only_the_team_is_right(body)}}]}) as server:
        project.study(server, ARM, tasks=2, baselines=[SINGLE])
        result = project.run()
    assert result.arms["team"].charged.input_tokens is None
    assert result.comparisons[0].verdict == "not comparable"
