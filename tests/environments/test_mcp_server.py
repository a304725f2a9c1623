import asyncio
import json
import sys
from pathlib import Path

import psutil
import pytest

import moot
from moot.environments.mcp_server import McpEnvironment
from moot.environments.tracked_instance import start_instance
from moot.models.errors import TransportFailure
from moot.records.question import Action, Gold, Question, Setup, Task
from moot.records.run_log import Change
from moot.schema.study_file import read_study
from moot.tasks.mcp_spec import McpEnvironmentSpec
from moot.util.errors import MootError
from tests.support.shop import Clerk, shop_study, tickets

HERE = Path(__file__).parent
SERVER = [sys.executable, "sqlite_shop.py"]
ORDERS = {"A0": {"delivered": False, "refunds": 0}}


def environment(base=HERE, **keys):
    return McpEnvironment(McpEnvironmentSpec(**{"command": SERVER, "state": "orders", **keys}), base)


def setup(**keys):
    return Setup(environment="shop", value=json.dumps({"orders": ORDERS, **keys}))


async def assert_nothing_left(log):
    folder, *ids = json.loads(log.read_text())
    assert not Path(folder).exists()
    async with asyncio.timeout(20):
        for pid in ids:
            try:
                while psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                    await asyncio.sleep(0.01)
            except psutil.NoSuchProcess:
                continue


def test_a_study_runs_on_a_server_and_replays_without_it(tmp_path, monkeypatch):
    offered = set()

    class Watched(Clerk):
        async def __call__(self, request, seed):
            offered.update(tool.name for tool in request.tools)
            assert request.messages[0].content.startswith("Refund an order only if")
            return await super().__call__(request, seed)

    server = {"command": [sys.executable, str(HERE / "sqlite_shop.py")], "state": "orders", "breaches": "breaches"}
    arms = {"careful": {"protocol": "solo", "agents": ["small"]}}
    study = shop_study(tickets(1), environment=server, agent=Watched(), arms=arms, baselines=[], repeats=2)
    result = moot.run(study, out=tmp_path / "out")
    assert (result.arms["careful"].accuracy, offered) == (1, {"find_order", "refund"})
    monkeypatch.delattr(McpEnvironment, "start")
    assert moot.run(study, out=tmp_path / "out", offline=True).arms == result.arms


@pytest.mark.parametrize("concurrency", [1, 2])
async def test_tasks_are_checked_side_by_side_within_a_small_limit_on_servers(concurrency):
    shop = environment(concurrency=concurrency)
    gold = Gold("", actions=(Action("refund", {"id": "A0"}),))
    task = Task(Question(id="t", kind="state", text="Refund A0."), gold, setup=setup())
    # The limit only turns a deadlock into a failure.
    async with asyncio.timeout(120):
        checked = await asyncio.gather(*(shop.scoring.reference(shop, task, None, None) for _ in range(2)))
    assert [reference.changes for _, reference in checked] == [(Change(("A0", "refunds"), 0, 1),)] * 2


@pytest.mark.parametrize(
    ("sdk", "keys"),
    [
        (True, {"breaches": "breaches"}),
        (False, {"prepare": [*SERVER, "prepare"], "state": [*SERVER, "orders"], "breaches": [*SERVER, "breaches"]}),
    ],
)
async def test_a_checker_gives_the_changes_and_breaches_and_nothing_outlives_the_run(tmp_path, sdk, keys):
    async with start_instance(environment(**keys), setup(sdk=sdk, log=str(tmp_path / "log"))) as shop:
        assert shop.description.instructions.startswith("Refund an order only if")
        writes = {tool.spec.name: tool.writes for tool in shop.description.tools}
        assert (writes["find_order"], writes["refund"]) == (False, True)
        assert (await shop.instance.review((), None)).breaches == ()
        assert (await shop.call("find_order", '{"id": "none"}')).failed
        assert (await shop.call("refund", "{}")).failed
        (change,) = (await shop.call("refund", '{"id": "A0"}')).changes
        assert (change.path, change.after) == (("A0", "refunds"), 1)
        assert (await shop.instance.review((), None)).breaches == ("refunded in transit",)
    await assert_nothing_left(tmp_path / "log")


@pytest.mark.parametrize(("order", "cause"), [("crash", "was lost during refund"), ("hang", "refund took more than")])
async def test_a_server_that_dies_or_hangs_makes_the_run_missing(tmp_path, order, cause):
    async with start_instance(environment(), setup(log=str(tmp_path / "log"))) as tracked:
        shop = tracked.instance
        shop._spec = shop._spec.model_copy(update={"timeout": 0.2 if order == "hang" else 60})
        with pytest.raises(TransportFailure, match=cause):
            await shop.call("refund", {"id": order})
        if order == "crash":
            with pytest.raises(TransportFailure, match="was lost"):
                await shop.state()
    await assert_nothing_left(tmp_path / "log")


@pytest.mark.parametrize(
    ("keys", "error", "message"),
    [
        ({"command": ["no-such-program"]}, TransportFailure, "did not start.*no-such-program.*not found"),
        ({"command": ["sh", "-c", "echo no $KEY >&2"], "env": ["KEY"]}, TransportFailure, r"no \[hidden\]"),
        ({"command": ["sh", "-c", "cat > /dev/null; true"], "timeout": 0.2}, TransportFailure, "no reply in 0.2"),
        ({"prepare": ["sh", "-c", "echo no table >&2; exit 3"]}, MootError, "`prepare`.*status 3.*no table"),
        ({"prepare": ["sleep", "100"], "timeout": 0.1}, TransportFailure, "`prepare`.*more than 0.1"),
        ({"state": "order"}, MootError, "no tool 'order'. Did you mean 'orders'"),
        ({"state": ["echo", "ready"], "writes": ["refund"]}, MootError, "should give one JSON object, not 'ready"),
        ({}, MootError, "does not say which of its tools write"),
    ],
)
async def test_a_server_that_cannot_be_used_gets_a_clear_error(monkeypatch, keys, error, message):
    monkeypatch.setenv("KEY", "secret")
    shop = environment(concurrency=1, **keys)
    with pytest.raises(error, match=message):
        async with start_instance(shop, setup(plain=True)):
            pass
    assert not shop._slots.locked()


def test_the_version_follows_the_code_and_the_policy_and_data_stays_in_the_runs_folder(tmp_path):
    for name in ("server.py", "policy.md", "shop.db"):
        (tmp_path / name).write_text("first")
    keys = {"command": ["python", "server.py", "shop.db"], "policy": "policy.md"}
    versions = [environment(tmp_path, **keys).version, environment(tmp_path, timeout=5, **keys).version]
    for name in ("server.py", "policy.md"):
        (tmp_path / name).write_text("second")
        versions.append(environment(tmp_path, **keys).version)
    assert versions[0] == versions[1] and len(set(versions)) == 3
    assert environment(tmp_path, **keys).located(keys["command"]) == ("python", str(tmp_path / "server.py"), "shop.db")
    with pytest.raises(MootError, match="`policy` names a file"):
        environment(tmp_path, policy="Be kind.")


@pytest.mark.parametrize(
    ("mapping", "message"),
    [
        ("{command: python s.py, state: dump}", "environment.command: should be a list"),
        ("{command: [s]}", "environment.state: is required"),
        ("{command: [s], state: python check.py}", "environment.state: should be the name of"),
        ("{command: [s], state: dump, write: [a]}", "Did you mean 'writes'"),
    ],
)
def test_a_mistake_in_the_mapping_is_named(tmp_path, mapping, message):
    file = tmp_path / "study.yaml"
    file.write_text(
        f"tasks: {{path: t.jsonl, environment: {mapping}}}\nmodels: {{m: openai/m}}\narms: {{a: {{agents: [m]}}}}"
    )
    with pytest.raises(MootError, match=message):
        read_study(file)
