"""Studies on a real cluster. Most tests share one, and each leaves it empty."""

import asyncio
import itertools
import json
import logging
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import zlib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import Mock

import msgspec
import pytest

import moot
from moot.cli.main import main
from moot.environments.patch_scoring import PatchScoring
from moot.grading.grader import Grader
from moot.store.store import Store
from moot.study.run import Callbacks
from moot.util.errors import MootError
from tests.faults.billed import Billed, dropped, no_choices
from tests.support import shop
from tests.support.images import COLOURS, QUESTION, draw, seeing
from tests.support.repositories import make_cart
from tests.support.server import Server, completion
from tests.support.simulator import write_study
from tests.support.studies import run
from tests.support.waiting import until

distributed = pytest.importorskip("distributed")

import dask  # noqa: E402

from moot.cluster import actor, rpc, session, workers  # noqa: E402
from tests.cluster.dask_cluster import DaskCluster, command_line_cluster  # noqa: E402

KEY = "sk-test-0123456789abcdefghijklmnop"
DEBATE = {"team": {"protocol": "debate", "agents": ["m"] * 3, "rounds": 1}}


@pytest.fixture(scope="module")
def two_workers(tmp_path_factory):
    with (
        dask.config.set({"distributed.deploy.lost-worker-timeout": "10m"}),  # A busy machine restarts one slowly.
        DaskCluster(tmp_path_factory.mktemp("cluster"), n_workers=2) as started,
    ):
        yield started


@pytest.fixture
def cluster(two_workers):
    two_workers.wait_for_workers(2)
    two_workers.transitions.clear()
    yield two_workers
    until(two_workers.is_empty)


@pytest.fixture
def small(tmp_path_factory):
    """A cluster with no workers yet. They are threads of this process, so they start at once."""
    with DaskCluster(tmp_path_factory.mktemp("small"), n_workers=0, processes=False) as started:
        yield started


@pytest.fixture
def one_worker(small):
    """For a study that needs no second worker, since each starts a process for it."""
    small.scale(1)
    yield small
    until(small.is_empty)


def study(folder, model, *, arms=DEBATE, tasks=8, files=None, **rules):
    if isinstance(tasks, int):
        tasks = [{"id": f"t{n}", "question": f"What is {n} + 1?", "answer": n + 1} for n in range(tasks)]
    written = {
        "tasks.jsonl": "\n".join(map(json.dumps, tasks)),
        "study.yaml": json.dumps({"tasks": "tasks.jsonl", "models": {"m": model}, "arms": arms} | rules),
    }
    for name, text in (written | (files or {})).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    return folder / "study.yaml"


def hosted(server, **settings):
    return {"model": "openai/test", "base_url": server.url, "max_tokens": 16, "concurrency": 4} | settings


async def adding(body):
    await asyncio.sleep(0.002)
    if body.get("tools") and not any(message["role"] == "tool" for message in body["messages"]):
        return completion(
            "", finish="tool_calls", tool_calls=[{"id": "1", "function": {"name": "look", "arguments": "{}"}}]
        )
    question = next(m["content"] for m in body["messages"] if "What is" in m["content"])
    slip = zlib.crc32(str(body.get("seed")).encode()) % 3 == 0
    return f"Draw {body.get('seed')}. Answer: {int(question.partition('What is ')[2].split()[0]) + 1 + slip}"


def figures(result):
    """All of a result that does not depend on time or place."""

    def walk(value):
        if isinstance(value, dict):
            return {k: walk(v) for k, v in value.items() if "second" not in k and k not in ("folder", "name")}
        return [walk(inner) for inner in value] if isinstance(value, list | tuple) else value

    return walk(msgspec.to_builtins(result))


def turns(folder):
    with Store(folder, write=False) as store:
        keys = [row[0] for row in store.database.rows("SELECT DISTINCT arm FROM outcomes", ())]
        return [turn for key in keys for kept in store.outcomes.for_arm(key, text=True) for turn in kept.outcome.turns]


def unsettled(folder):
    with Store(folder, write=False) as store:
        return store.database.one("SELECT COUNT(*) FROM unsettled")[0]


def test_an_absent_scheduler_and_a_bad_address_are_named(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(workers, "CONNECT_SECONDS", 0.2)
    with Server(adding) as server, socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        file, address = study(tmp_path, hosted(server)), f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(SystemExit, match="2"):
            main(["run", str(file), "--scheduler", address])
        assert f"Cannot use {address} as a Dask scheduler: nothing answers" in " ".join(capsys.readouterr().err.split())
        for bad in ("", "tcp://127.0.0.1", "tcp://127.0.0.1:x", server.url):
            with pytest.raises(MootError, match="should look like tcp://HOST:8786"):
                moot.run(file, scheduler=bad)
    assert server.calls == 0


def test_a_cluster_without_workers_says_how_to_start_one(small, tmp_path):
    with (
        Server(adding) as server,
        dask.config.set({"distributed.scheduler.no-workers-timeout": "100ms"}),
        pytest.raises(MootError, match=r"no workers\. Start some with `dask worker tcp"),
    ):
        run(study(tmp_path, hosted(server)), scheduler=small.address)
    until(small.is_empty)


def test_an_interruption_before_any_worker_gives_no_result(small, tmp_path):
    callbacks = Callbacks(lambda _: callbacks.interrupt.set())
    with Server(adding) as server, pytest.raises(MootError, match="Interrupted while waiting for the cluster"):
        run(study(tmp_path, hosted(server)), scheduler=small.address, callbacks=callbacks)
    until(small.is_empty)


SLOW = """
import asyncio, os

async def model(messages):
    open({log!r}, "a").write(f"{{os.getpid()}}\\n")
    # No run ends until a second worker has made a call.
    while len(set(open({log!r}))) < 2:
        await asyncio.sleep(0.02)
    return {{"text": "Answer: 1", "input_tokens": 5, "output_tokens": 2}}
"""


def test_an_adaptive_cluster_grows_from_no_workers_with_the_backlog_and_shrinks_again(small, tmp_path):
    small.adapt(minimum=0, maximum=2, interval="50ms", wait_count=10)
    files, model = {"slow.py": SLOW.format(log=str(tmp_path / "log"))}, {"model": "python/slow:model", "concurrency": 1}
    probes = {"noise-floor": {"limit": 1}}
    file = study(tmp_path, model, tasks=2, files=files, baselines=[], repeats=8, probes=probes)
    assert run(file, scheduler=small.address).complete
    assert len({each.worker for each in small.finished("moot.team")}) == 2
    # A probe's call belongs to no run, so it is a task of its own.
    assert any(each.key[0].startswith("moot.m-") for each in small.transitions)
    until(lambda: not small.scheduler.workers and small.is_empty())


def test_runs_that_wait_for_a_hosted_model_share_one_thread_and_leave_no_backlog(small, tmp_path):
    small.scale(1)
    occupancy = []

    def once_all_have_begun():
        until(lambda: len(small.running("moot.team")) == 10)
        occupancy.append(small.scheduler.total_occupancy)

    with Server(at_call(1, once_all_have_begun)) as server:
        file = study(tmp_path, hosted(server, concurrency=1), tasks=2, baselines=[], repeats=5)
        assert run(file, scheduler=small.address).complete
    assert occupancy == [0]


def test_runs_are_dask_tasks_with_one_machines_result_and_limit_and_no_key_leaves(cluster, tmp_path, monkeypatch):
    sent, put, log = [], rpc.RpcPeer._send, tmp_path / "operations"
    monkeypatch.setenv("TEST_KEY", KEY)
    monkeypatch.setattr(rpc.RpcPeer, "_send", lambda peer, *message: (sent.append(message), put(peer, *message)))
    # Dask may move any run, so arms that share a tool's operation are sent apart.
    turn = itertools.count()
    monkeypatch.setattr(workers.WorkerPool, "best_for", lambda pool, _: pool.ready[next(turn) % 2])

    async def once_at_the_limit(body):
        while server.most_at_once < 4:
            await asyncio.sleep(0.02)
        return await adding(body)

    with Server(once_at_the_limit) as server:
        model = hosted(server, api_key_env="TEST_KEY", base_url=f"{server.url}?key={KEY}", extra={"user": KEY})
        team = DEBATE["team"] | {"selector": "judge", "agents": [{"model": "m", "tools": ["looking:look"]}] * 2}
        tool = f"import time\ndef look():\n    'Look.'\n    open({str(log)!r}, 'a').write('.')\n    time.sleep(0.02)"
        arms = {"team": team, "gpt-4 twice": team | {"selector": "plurality"}}
        file = study(tmp_path, model, arms=arms, tasks=3, files={"looking.py": tool}, baselines=["vote"])
        with distributed.Client(cluster) as own, distributed.get_task_stream(own) as stream:
            on_cluster = run(file, tmp_path / "spread", scheduler=cluster.address)
            assert distributed.default_client() is own and not own.futures
        operations = log.read_text()
        assert (server.most_at_once, server.calls) == (4, on_cluster.paid.calls)
        assert figures(on_cluster) == figures(run(file, tmp_path / "alone"))
    assert operations and log.read_text() == 2 * operations
    assert on_cluster.complete and server.headers[0]["Authorization"] == f"Bearer {KEY}"
    assert sent and KEY not in repr(sent)
    names = {dask.utils.key_split(task["key"]) for task in stream.data}
    assert names >= {"moot.team", "moot.gpt_4 twice", "moot.vote", "moot.team.selector"}
    teams = [task for task in stream.data if dask.utils.key_split(task["key"]) == "moot.team"]
    assert sorted(task["key"][1] for task in teams) == ["t0", "t1", "t2"]
    assert len({task["worker"] for task in stream.data}) == 2


def test_images_reach_protocols_and_models(one_worker, tmp_path):
    tasks = [{"question": QUESTION, "image": f"{colour}.png", "answer": colour} for colour in COLOURS]
    for colour in COLOURS:
        (tmp_path / f"{colour}.png").write_bytes(draw(colour))
    with Server(seeing) as server:
        file = study(tmp_path, hosted(server), tasks=tasks, baselines=[])
        result = run(file, scheduler=one_worker.address)
        assert result.arms["team"].accuracy == 1 and run(file, offline=True).complete
    with Store(tmp_path / "study.moot", write=False) as store:
        assert {row[0] for row in store.database.rows("SELECT data FROM images", ())} == set(map(draw, COLOURS))


def test_two_studies_share_a_cluster_and_no_module_and_a_killed_one_leaves_nothing(cluster, tmp_path):
    files, marks = [], [tmp_path / f"{name}.txt" for name in ("kept", "killed")]
    for mark in marks:
        (folder := tmp_path / mark.stem).mkdir()
        model = f"""
import asyncio, os
async def model(messages):
    open({str(mark)!r}, "w").close()
    while not os.path.exists({str(folder / "go")!r}):
        await asyncio.sleep(0.02)
    return {{"text": "{mark.stem}. Answer: 1", "input_tokens": 5, "output_tokens": 2}}
"""
        files.append(study(folder, "python/same:model", tasks=2, files={"same.py": model}, baselines=[]))
    with (
        subprocess.Popen([sys.executable, "-m", "moot", "run", str(files[1]), "--scheduler", cluster.address]) as other,
        ThreadPoolExecutor() as threads,
    ):
        kept = threads.submit(run, files[0], scheduler=cluster.address)
        try:
            until(lambda: all(mark.exists() for mark in marks))
        finally:
            other.kill()
            (tmp_path / "kept" / "go").touch()
    assert kept.result().complete
    assert {turn.text for turn in turns(tmp_path / "kept" / "study.moot")} == {"kept. Answer: 1"}
    until(cluster.is_empty)


USER_CODE = {
    "own/__init__.py": "",
    "own/prompts.py": "from pathlib import Path\nLEAD = (Path(__file__).parent / 'lead.txt').read_text()",
    "own/lead.txt": "Answer:",
    ".env": "private",
    "mine.py": """
import asyncio, os, moot
from own.prompts import LEAD
from moot.table.prompts import ANSWER_ONLY
UNSENT = [".env", "tasks.jsonl"]
at_once = 0

async def model(request, seed):
    global at_once
    at_once += 1
    print("a print must not break the connection")
    await asyncio.sleep(0.02)
    at_once, most = at_once - 1, at_once
    last = request.messages[-1]
    found = [name for name in UNSENT if os.path.exists(os.path.join(os.path.dirname(__file__), name))]
    return {"text": f"{__file__} {most} {len(found)}\\n{LEAD} 7", "input_tokens": 5, "output_tokens": 5}

@moot.protocol
async def twice(table, *, tries: int = 1):
    assert not hasattr(table.question, "gold")
    return await table.select(await table.open(prompt=ANSWER_ONLY))

def grade(answer, gold):
    return float(answer == "7" and "worker" in __file__)
""",
}


def test_user_code_is_sent_and_its_model_runs_on_every_worker_even_while_tuning(cluster, tmp_path):
    arms = {"team": {"protocol": "mine:twice", "agents": ["m"] * 3}}
    file = study(tmp_path, {"model": "python/mine:model", "concurrency": 2}, arms=arms, tasks=12, files=USER_CODE)
    spec = json.loads(file.read_text())
    spec |= {"tasks": {"path": "tasks.jsonl", "grader": "mine:grade"}, "baselines": []}
    file.write_text(json.dumps(spec | {"tuning": {"development": 4, "arms": {"team": {"tries": [1, 2]}}}}))
    notices = []
    result = run(file, scheduler=cluster.address, callbacks=Callbacks(notices.append))
    assert result.complete and result.arms["team"].accuracy == 1
    places, at_once, private = zip(*(turn.text.split()[:3] for turn in turns(tmp_path / "study.moot")), strict=True)
    assert len(set(places)) == 2 and all(place.startswith(str(cluster.folder)) for place in places)
    assert (max(at_once), set(private)) == ("2", {"0"})
    assert any("mine.py" in note and "lead.txt" in note for note in notices)


TEAM = """
import json, os, sys, urllib.request
from helper import PLACE
task = json.load(sys.stdin)
body = {"model": os.environ["OPENAI_MODEL"], "messages": [{"role": "user", "content": task["question"]}]}
headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
request = urllib.request.Request(url, json.dumps(body).encode(), headers)
print(PLACE, json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"], sep="\\n")
"""


def test_an_external_team_and_the_sandbox_run_on_workers(cluster, tmp_path, monkeypatch):
    try:
        Grader().check_sandbox()
    except MootError:
        pytest.skip("no sandbox works here")
    monkeypatch.setattr(Grader, "score", None)
    tasks = [{"question": f"Write f(x) = x + {n}.", "tests": f"assert f(1) == {n + 1}"} for n in (1, 2)]
    arms = {"team": {"protocol": "external", "agents": ["m"], "command": ["python", str(tmp_path / "team.py")]}}
    files = {"team.py": TEAM, "helper.py": "PLACE = __file__"}
    with Server(lambda _: "```python\ndef f(x):\n    return x + 1\n```") as server:
        file = study(tmp_path, hosted(server), arms=arms, tasks=tasks, files=files, baselines=[])
        result = run(file, scheduler=cluster.address)
    assert (result.arms["team"].accuracy, result.paid.calls, server.calls) == (0.5, 2, 2)
    assert len({turn.text for turn in turns(tmp_path / "study.moot") if str(cluster.folder) in turn.text}) == 2
    with Store(tmp_path / "study.moot", write=False) as store:
        assert store.database.one("SELECT COUNT(*) FROM memos")[0] >= 2


def test_the_cap_holds_across_workers(cluster, tmp_path):
    with Server(adding) as server:
        result = run(study(tmp_path, hosted(server), tasks=40, cap={"tokens": 6000}), scheduler=cluster.address)
    assert result.stopped == "the spending cap was reached" and result.tasks > 0
    assert 4000 < server.input_tokens + server.output_tokens <= 6000
    assert (result.paid.calls, unsettled(tmp_path / "study.moot")) == (server.calls, 0)


def test_the_cap_counts_attempts_that_fail_on_a_cluster(one_worker, tmp_path):
    with Server(provider := Billed(0, failures=[no_choices, dropped])) as server:
        model = {"model": "openai/simulated", "base_url": server.url, "max_tokens": 2000}
        result = run(
            write_study(tmp_path, server.url, 9, model=model, cap={"tokens": 50_000}), scheduler=one_worker.address
        )
    assert result.paid.failed_attempts.count > 0 and 25_000 < provider.tokens <= 50_000


def test_another_version_of_moot_is_refused_before_any_call(one_worker, tmp_path, monkeypatch):
    ours = workers.versions()
    monkeypatch.setattr(workers, "versions", lambda: ours | {"moot": "0.0.1"})
    with Server(adding) as server, pytest.raises(MootError, match=r"worker at tcp.*moot is \S+ there and 0.0.1 here"):
        run(study(tmp_path, hosted(server)), scheduler=one_worker.address)
    assert server.calls == 0


def test_a_worker_that_joins_unfit_is_left_out_and_does_no_run(small, tmp_path, monkeypatch):
    small.scale(1)
    small.wait_for_workers(1)
    (first,), notices, ours = small.scheduler.workers, [], workers.versions()

    def join():
        monkeypatch.setattr(actor, "versions", lambda: ours | {"Python": "2.7"})
        small.scale(2)
        until(lambda: any("Going on without it" in note for note in notices))
        (unfit,) = set(small.scheduler.workers) - {first}
        # As when Dask moves a task there.
        best_for, misled = workers.WorkerPool.best_for, [Mock(address=unfit, tasks=Counter(), rpc=Mock(lost=False))]
        monkeypatch.setattr(workers.WorkerPool, "best_for", lambda *given: misled.pop() if misled else best_for(*given))

    with Server(at_call(1, join)) as server:
        file = study(tmp_path, hosted(server, concurrency=1), tasks=4, baselines=[])
        result = run(file, scheduler=small.address, callbacks=Callbacks(notices.append))
    assert result.complete and sum("Python is 2.7 there" in note for note in notices) == 1
    assert [each.worker for each in small.finished("moot.team")].count(first) == 4 < len(small.finished("moot.team"))


def at_call(number, act):
    """A server's function that holds its reply to one call until `act` has been done."""
    count = 0

    async def respond(body):
        nonlocal count
        if (count := count + 1) == number:
            await asyncio.to_thread(act)
        return await adding(body)

    return respond


def test_a_killed_workers_runs_are_redone_by_dask_and_nothing_is_paid_twice(cluster, tmp_path):
    address, notices, worker_processes, lost = cluster.address, [], [], []

    def kill():
        worker_processes.extend(cluster.worker_processes())
        lost.extend(cluster.kill_busy_worker())

    with Server(at_call(30, kill)) as server:
        file = study(tmp_path, hosted(server))
        on_cluster = run(file, tmp_path / "spread", scheduler=address, callbacks=Callbacks(notices.append))
        assert server.calls == on_cluster.paid.calls
        assert figures(on_cluster) == figures(run(file, tmp_path / "alone"))
    assert on_cluster.complete and sum("was lost" in note for note in notices) == 1
    # The very same Dask tasks went on elsewhere.
    assert set(lost) & {each.key for each in cluster.finished("moot")}
    until(lambda: not any(each.is_running() and each.status() != "zombie" for each in worker_processes))


SHOP = """
import os, sys, time
from pathlib import Path
import plain_shop
from plain_shop import customer

clerk = plain_shop.Clerk(0.3)

class Shop(plain_shop.Shop):
    instructions = (Path(__file__).parent / "policy.txt").read_text()

    def refund(self, id: str) -> str:
        assert not self.orders[id]["refunds"]
        return super().refund(id)

    def breaches(self):
        # On a worker, the first run to refund waits at its end to be killed.
        if "worker_process" in sys.argv[0] and any(o["refunds"] for o in self.orders.values()):
            try:
                os.symlink(str(os.getppid()), {mark!r})
                time.sleep(100)
            except FileExistsError:
                pass
        return super().breaches()
"""


def shop_study(folder, environment, count, files, **rules):
    files = {"plain_shop.py": Path(shop.__file__).read_text(), **files}
    file = study(folder, None, tasks=shop.tickets(count), files=files, arms={"team": shop.team(model="m")}, **rules)
    models = {"m": "python/own_shop:clerk", "customer": "python/own_shop:customer"}
    keys = {"tasks": {"path": "tasks.jsonl", "environment": environment}, "models": models, "user": "customer"}
    file.write_text(json.dumps(json.loads(file.read_text()) | keys))
    return file


def test_tasks_with_state_outlive_a_killed_worker_and_replay_offline(cluster, tmp_path):
    address, mark, notices = cluster.address, tmp_path / "waiting", []
    files = {"own_shop.py": SHOP.format(mark=str(mark)), "policy.txt": "Refund only what was delivered."}
    file = shop_study(tmp_path, "own_shop:Shop", 4, files)

    def kill():
        until(mark.is_symlink)
        os.kill(int(mark.readlink().name), signal.SIGKILL)

    (killer := threading.Thread(target=kill)).start()
    spread = run(file, tmp_path / "spread", scheduler=address, callbacks=Callbacks(notices.append))
    killer.join()
    alone = run(file, tmp_path / "alone")
    assert spread.complete and sum("was lost" in note for note in notices) == 1
    # An attempt that was under way on the lost worker is counted as failed.
    spread.paid = msgspec.structs.replace(spread.paid, failed_attempts=alone.paid.failed_attempts)
    assert figures(spread) == figures(alone) and alone.arms["team"].accuracy > 0
    for again in (run(file, tmp_path / "spread", offline=True), run(file, tmp_path / "spread")):
        assert again.complete and (figures(again.arms), again.paid.calls) == (figures(alone.arms), alone.paid.calls)


def test_an_mcp_environment_and_its_checker_reach_a_worker(one_worker, tmp_path):
    files = {
        "own_shop.py": "from plain_shop import Clerk, customer\nclerk = Clerk()",
        "server.py": (Path(__file__).parents[1] / "environments" / "sqlite_shop.py").read_text(),
        "check.py": "import helper",
        "helper.py": "print([])",
        "policy.md": "Be kind.",
    }
    environment = {"command": [sys.executable, "server.py"], "state": "orders", "policy": "policy.md"}
    file = shop_study(tmp_path, environment | {"breaches": [sys.executable, "check.py"]}, 1, files, baselines=[])
    result = run(file, scheduler=one_worker.address)
    assert result.complete and result.arms["team"].accuracy == 1


@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
def test_a_worker_checks_and_repairs_a_repository_and_says_if_it_lacks_it(one_worker, tmp_path, monkeypatch):
    command = ["sh", "-c", 'sed -i "s/+ discount/- discount/" "$MOOT_WORKSPACE/cart.py"; echo Done']
    arms = {"team": {"protocol": "external", "agents": ["m"], "command": command}}
    rows, files = [make_cart(tmp_path / "cart")], {"unused.py": "def model(messages): return ''"}
    file = study(tmp_path, "python/unused:model", tasks=rows, arms=arms, files=files, baselines=[])
    configure = session.make_study_config

    def once_the_clone_is_gone(*arguments):
        (tmp_path / "cart").rename(tmp_path / "away")
        return configure(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(session, "make_study_config", once_the_clone_is_gone)
        with pytest.raises(MootError, match=r"worker at .* at the same path as here, and .*cart does not exist"):
            run(file, scheduler=one_worker.address)
    (tmp_path / "away").rename(tmp_path / "cart")
    monkeypatch.setattr(PatchScoring, "_check", lambda *_: pytest.fail("the coordinator ran the tests"))
    assert run(file, scheduler=one_worker.address).arms["team"].accuracy == 1
    assert len(one_worker.finished("moot.check")) == 1


def test_a_lost_worker_process_is_replaced_and_its_models_calls_are_settled(one_worker, tmp_path):
    fatal = f"""
import os
def model(messages):
    if not os.path.exists({str(tmp_path / "died")!r}):
        open({str(tmp_path / "died")!r}, "w").close()
        os._exit(1)
    return {{"text": "Answer: 1", "input_tokens": 5, "output_tokens": 2}}
"""
    file = study(
        tmp_path, "python/fatal:model", tasks=2, files={"fatal.py": fatal}, cap={"tokens": 10**6}, baselines=[]
    )
    result = run(file, scheduler=one_worker.address)
    assert (tmp_path / "died").exists() and result.complete and result.arms["team"].missing == 0
    assert (result.paid.calls, unsettled(tmp_path / "study.moot")) == (12, result.paid.failed_attempts.count)
    assert result.paid.failed_attempts.count > 0


def test_a_run_that_always_kills_its_process_stops_the_study(small, tmp_path):
    small.scale(1)
    files = {"always.py": "import os, moot\n@moot.protocol\nasync def fatal(table):\n    os._exit(1)"}
    with Server(adding) as server:
        arms = {"team": {"protocol": "always:fatal", "agents": ["m"]}}
        result = run(study(tmp_path, hosted(server), arms=arms, tasks=1, files=files), scheduler=small.address)
    assert result.stopped.startswith("work on task 't0' kept losing its worker")


def test_runs_wait_for_a_new_worker_when_the_only_one_goes(small, tmp_path):
    small.scale(1)

    def replace():
        small.scale(0)
        until(lambda: small.scheduler.unrunnable and not small.worker_processes())
        small.scale(1)

    with Server(at_call(1, replace)) as server:
        result = run(study(tmp_path, hosted(server), tasks=2, baselines=[]), scheduler=small.address)
    assert result.complete and server.calls == result.paid.calls == 12


def test_an_interrupted_study_ends_its_worker_processes_and_resumes_anywhere(cluster, tmp_path):
    reached = threading.Event()

    def progress(*_):
        if reached.is_set():
            callbacks.interrupt.set()

    callbacks = Callbacks(progress=progress)
    with Server(at_call(30, reached.set)) as server:
        file = study(tmp_path, hosted(server), tasks=12)
        assert run(file, scheduler=cluster.address, callbacks=callbacks).stopped == "it was interrupted"
        until(cluster.is_empty)
        resumed, alone = figures(run(file)), figures(run(file, tmp_path / "alone"))
    assert resumed == alone


def test_a_retired_worker_leaves_and_its_runs_go_on_elsewhere(small, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("distributed.scheduler"), "handlers", [caplog.handler])
    small.scale(2)
    small.wait_for_workers(2)
    notices = []

    def retire():
        busy = max(small.scheduler.workers.values(), key=lambda worker: len(worker.long_running)).address
        small.sync(small.scheduler.retire_workers, [busy], close_workers=True)
        until(lambda: busy not in small.scheduler.workers)

    with Server(at_call(1, retire)) as server:
        file = study(tmp_path, hosted(server), tasks=2, baselines=[])
        result = run(file, scheduler=small.address, callbacks=Callbacks(notices.append))
    assert result.complete and server.calls == result.paid.calls == 12 and len(small.scheduler.workers) == 1
    assert sum("so that Dask can retire it" in note for note in notices) == 1
    until(small.is_empty)
    assert not [record for record in caplog.records if record.levelno == logging.CRITICAL]


def test_a_restart_stops_the_study_and_keeps_the_calls_in_flight(small, tmp_path):
    small.scale(1)

    def restart():
        small.sync(small.scheduler.restart, wait_for_workers=False, stimulus_id="test")
        until(lambda: not any("moot" in name for name in list(small.scheduler.clients)))

    with Server(at_call(1, restart)) as server:
        result = run(study(tmp_path, hosted(server), tasks=2, baselines=[]), scheduler=small.address)
    assert result.stopped.startswith("the Dask cluster was restarted")
    assert (result.paid.calls, result.paid.failed_attempts.count) == (server.calls, 0)


def test_a_scheduler_that_dies_stops_the_study_with_its_calls_kept_and_no_traceback(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("distributed.client"), "handlers", [caplog.handler])
    with command_line_cluster(tmp_path) as (address, scheduler), Server(at_call(30, scheduler.kill)) as server:
        result = run(study(tmp_path, hosted(server)), scheduler=address)
    assert result.stopped == f"the Dask scheduler at {address} was lost" and result.paid.calls == server.calls
    assert not [record for record in caplog.records if record.name == "distributed.client" and record.exc_info]
