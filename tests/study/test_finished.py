"""A finished study is not replayed when it is run again, unless anything at all could have changed its outcomes."""

import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

import moot
from moot.design import registry
from moot.grading import grader
from moot.models import prices
from moot.runner.executor import Executor
from moot.runner.session import Session
from moot.sandbox import executors
from moot.study import finished
from moot.table.prompts import STEP_BY_STEP
from moot.table.table import Table
from tests.study.scripted import right_at, rows, study
from tests.support.server import Server, error

TASKS = 12


@pytest.fixture
def replayed(monkeypatch):
    """The tasks on which some protocol has run."""
    tasks, execute = set(), Executor.execute

    def noting(self, request):
        tasks.add(request.entry.task.id)
        return execute(self, request)

    monkeypatch.setattr(Executor, "execute", noting)
    return tasks


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    return moot.run(study(), out=tmp_path_factory.mktemp("first") / "used")


@pytest.fixture
def used(first, tmp_path):
    """A folder in which `study()` has finished. It keeps its name, since that is the study's name too."""
    return shutil.copytree(first.folder, tmp_path / "used")


def figures(result):
    return result.tasks, result.complete, result.arms, result.comparisons, result.recommendation


@pytest.mark.parametrize("offline", [False, True])
@pytest.mark.parametrize("rules", [{}, {"repeats": 2}, {"baselines": ["vote", "self-revision"]}], ids=str)
def test_an_unchanged_study_replays_only_a_few_tasks(tmp_path, replayed, capsys, rules, offline):
    first = moot.run(study(**rules), out=tmp_path)
    for _ in range(2):
        replayed.clear()
        again = moot.run(study(**rules), out=tmp_path, offline=offline)
        assert (figures(again), again.paid, len(replayed)) == (figures(first), first.paid, 3)
    assert "Resuming" not in capsys.readouterr().err


def test_a_copy_of_a_finished_folder_is_finished_too(first, used, replayed):
    assert (figures(moot.run(study(), out=used)), len(replayed)) == (figures(first), 3)


def patching(target, name, value):
    return lambda monkeypatch: monkeypatch.setattr(target, name, value) or {}


def another_version_of_debate(monkeypatch):
    monkeypatch.setitem(registry.PROTOCOLS, "debate", replace(registry.PROTOCOLS["debate"], code_hash="2"))
    return {}


def last_gold_changed(_):
    return {"tasks": {"rows": [*rows()[:-1], rows()[-1] | {"answer": 3}]}}


def priced(dollars):
    return {"small": {"model": right_at(0.5), "price": {"input": dollars, "output": 1}}}


async def choose_first(table, turns, *args, **options):
    return moot.Decision(turn=turns[0].id, selector="first")


CHANGES = {
    "one gold": last_gold_changed,
    "another task": lambda _: {"tasks": {"rows": rows(TASKS + 1)}},
    "the kind of the tasks": lambda _: {"tasks": {"rows": rows(), "kind": "text"}},
    "the seed": lambda _: {"seed": 1},
    "repeats": lambda _: {"repeats": 2},
    "the unit": lambda _: {"match": "total_tokens"},
    "how many runs are drawn": lambda _: {"save_calls": False},
    "an option": lambda _: {"team": {"rounds": 2}},
    "a selector": lambda _: {"team": {"selector": "judge"}},
    "the model": lambda _: {"model": right_at(0.9)},
    "a price": lambda _: {"models": priced(2)},
    "the system prompt": lambda _: {"prompt": {"system": "Be brief."}},
    "a prompt in moot": patching(STEP_BY_STEP, "text", STEP_BY_STEP.text + " Take care."),
    "a built-in's version": another_version_of_debate,
    "the version of grading": patching(grader, "VERSION", grader.VERSION + 1),
    "the version of the sandbox": patching(executors, "_VERSION", 99),
    "the release": patching(finished, "version", lambda _: "99.0"),
    "moot's behaviour, with no new version": patching(Table, "select", choose_first),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_is_noticed(tmp_path, used, monkeypatch, replayed, change):
    changed = study(**CHANGES[change](monkeypatch))
    again = moot.run(changed, out=used)
    assert len(replayed) >= TASKS
    assert figures(again) == figures(moot.run(changed, out=tmp_path / "fresh"))


def test_a_listed_price_that_changes_only_for_long_prompts_is_noticed(tmp_path, monkeypatch, replayed):
    moot.run(study(models=priced(1)), out=tmp_path)
    tiers = [prices.Rates(0, 1, 1, 1, 1), prices.Rates(200_000, 2, 2, 2, 2)]
    monkeypatch.setattr(finished, "pricing_for", lambda _: prices.Pricing(tiers, None, assumes_writes=False))
    replayed.clear()
    moot.run(study(models=priced(1)), out=tmp_path)
    assert len(replayed) == TASKS


def test_a_larger_limit_runs_the_other_tasks(tmp_path):
    assert [moot.run(study(), out=tmp_path, limit=limit).tasks for limit in (6, None, 6)] == [6, TASKS, 6]


@pytest.mark.parametrize(
    "edit",
    [
        "DELETE FROM outcomes WHERE id = (SELECT max(id) FROM outcomes)",
        "UPDATE outcomes SET record = CAST(replace(record, '\"score\":0.0', '\"score\":1.0') AS BLOB) WHERE id > 60",
        "DELETE FROM calls WHERE id = (SELECT max(id) FROM calls)",
        "DELETE FROM documents WHERE kind = 'finished'",
    ],
    ids=["an outcome is gone", "outcomes differ", "a call is gone", "an earlier moot wrote it"],
)
def test_a_change_in_the_store_is_noticed(first, used, replayed, edit):
    with closing(sqlite3.connect(used / "store.sqlite")) as store, store:
        assert store.execute(edit).rowcount
    for expected in (TASKS, 3):
        replayed.clear()
        assert (figures(moot.run(study(), out=used)), len(replayed)) == (figures(first), expected)


def test_another_study_in_between_is_noticed(first, used):
    moot.run(study(seed=1), out=used, offline=True)
    assert figures(moot.run(study(), out=used)) == figures(first)


async def own_protocol(table):
    return await table.select(await table.open())


def own_selector(table, turns):
    return turns[0]


def own_grader(answer, gold):
    return answer == str(gold)


def own_tool(text: str) -> str:
    """Repeats a text."""
    return text


def one_arm(**arm):
    return {"arms": {"team": {"protocol": "debate", "agents": ["small"] * 3} | arm}}


USERS_CODE = {
    "protocol": one_arm(protocol=own_protocol),
    "routed protocol": one_arm(protocol="routed", team=own_protocol),
    "baseline": {"baselines": [own_protocol]},
    "selector": one_arm(selector=own_selector),
    "tool": one_arm(agents=[{"model": "small", "tools": [own_tool]}] * 3),
    "grader": {"tasks": {"rows": rows(), "grader": f"{__name__}:own_grader"}},
}


@pytest.mark.parametrize("part", USERS_CODE)
def test_a_study_with_the_users_code_is_always_replayed(tmp_path, replayed, part):
    for _ in range(2):
        replayed.clear()
        assert moot.run(study(**USERS_CODE[part], allow=["budget"]), out=tmp_path).complete
        assert len(replayed) == TASKS


@pytest.mark.parametrize("hooks", ["run_hooks", "turn_hooks"])
def test_a_study_with_hooks_is_always_replayed(used, monkeypatch, replayed, hooks):
    set_up = Session.__post_init__

    def hooked(session):
        setattr(session, hooks, [lambda request, handle: handle(request)])
        set_up(session)

    monkeypatch.setattr(Session, "__post_init__", hooked)
    moot.run(study(), out=used)
    assert len(replayed) == TASKS


@pytest.mark.parametrize(
    "refusal",
    [
        lambda: error(400, "This model's maximum context length is 10 tokens.", code="context_length_exceeded"),
        lambda: error(400, "That cannot be done."),
    ],
    ids=["an overflow", "a missing run"],
)
def test_a_call_that_failed_is_asked_again(tmp_path, refusal):
    refused = ["Task 7:"]

    def respond(body):
        return refusal() if any(text in str(body["messages"]) for text in refused) else "Answer: 7"

    with Server(respond) as server:
        model = {"model": "openai/simulated", "base_url": server.url}
        alone = study(model=model, arms={"one": {"protocol": "direct", "agents": "small"}}, baselines=[])
        arm = moot.run(alone, out=tmp_path).arms["one"]
        assert arm.missing + arm.unanswered == 1
        refused.clear()
        arm = moot.run(alone, out=tmp_path).arms["one"]
    assert (arm.missing, arm.unanswered, arm.accuracy) == (0, 0, 1)
