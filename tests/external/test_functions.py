"""A team that is a function, and the verdict on an external team."""

import asyncio
import json
import shutil
import sys

import pytest

from moot.external.clock import RunClock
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
        project.study(server, arm, tasks=tasks, match="calls", **rest)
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
