"""A user's own program on tasks with state: its tools, its user and its limits."""

import asyncio
import inspect
import json
import sys
import textwrap
import threading
import time
import urllib.error
import urllib.request

import pytest

import moot
from moot.external.actions import RunOver
from moot.external.program_hash import program_name
from moot.models.errors import TransportFailure
from moot.results.tables import read_table
from moot.util.errors import MootError
from tests.external.acting import ask, program_arm, run_shop, serve
from tests.external.helpers import outcomes_in
from tests.support.shop import Clerk, Shop, customer, reply, tickets


def clerk(task, base_url, api_key, model, tools, user):
    serve(task, base_url, api_key, tools, user)


async def async_clerk(task, base_url, api_key, model, tools, user):
    serve(task, base_url, api_key, tools, user)


def events(outcome):
    return [(event.kind, event.name or event.text) for event in outcome.log.events]


@pytest.mark.parametrize("function", [clerk, async_clerk])
def test_each_run_acts_in_its_own_environment(tmp_path, function):
    result = run_shop(tmp_path, function, tickets(4), repeats=2)
    outcomes = outcomes_in(tmp_path)
    assert result.arms["team"].accuracy == 1
    assert [len(outcome.log.changes) for outcome in outcomes].count(1) == 6
    outcome = next(outcome for outcome in outcomes if outcome.task == "t0")
    assert events(outcome) == [
        ("user", "I want a refund."),
        ("reply", "Which order?"),
        ("user", "It is A0."),
        ("action", "find_order"),
        ("action", "refund"),
        ("reply", "Refunded."),
    ]
    assert [(turn.role, turn.round) for turn in outcome.turns] == [("reply", 0), *[("action", 1)] * 2, ("answer", 1)]
    assert [event.turn for event in outcome.log.events if event.kind != "user"] == [turn.id for turn in outcome.turns]
    assert outcome.usage.calls == 4


def test_a_function_gets_the_policy_and_real_functions_but_nothing_hidden(tmp_path):
    seen = {}

    def spy(task, base_url, api_key, tools):
        seen.update(task=task, tools=tools, order=tools["find_order"]("A0"), error=tools["find_order"](id="Z"))
        return "Goodbye."

    run_shop(tmp_path, spy, tickets(1), tools=["find_order"])
    assert (seen["task"]["question"], seen["task"]["instructions"]) == ("I want a refund.", Shop.instructions)
    assert "A0" not in json.dumps(seen["task"])
    assert (seen["order"], seen["error"]) == ({"delivered": True, "refunds": 0}, "Error: KeyError: 'Z'")
    (function,) = seen["tools"].values()
    assert (function.__name__, function.__doc__) == ("find_order", "Look an order up.")
    assert str(inspect.signature(function)) == "(id: str)"
    with pytest.raises(RunOver):
        function("A0")


def test_a_programs_thinking_reaches_neither_the_user_nor_the_grader(tmp_path):
    def thinks_aloud(task, base_url, api_key, user):
        user("<think>It may be A0.</think>Which order?")

    run_shop(tmp_path, thinks_aloud, tickets(1))
    assert events(outcomes_in(tmp_path)[0])[1] == ("reply", "Which order?")


def test_words_after_the_user_has_left_are_not_said(tmp_path):
    def late(task, base_url, api_key, tools, user):
        tools["refund"]("A0")
        assert user(f"Done, with {api_key}.") is None
        assert user("It takes 5 days.") is None
        return "It takes 5 days."

    run_shop(tmp_path, late, [tickets(1)[0] | {"must_say": ["5 days"]}])
    (outcome,) = outcomes_in(tmp_path)
    assert (outcome.score, outcome.detail, outcome.answer) == (0, "did not say '5 days'", "Done, with [key].")


@pytest.mark.parametrize(("acts", "score", "cause"), [(True, 1, ""), (False, 0, "no output")])
def test_a_silent_program_is_graded_on_what_it_did(tmp_path, acts, score, cause):
    def silent(task, base_url, api_key, tools):
        if acts:
            tools["refund"](id="A0")

    run_shop(tmp_path, silent, tickets(1, dialogue=False))
    assert [(outcome.score, outcome.cause) for outcome in outcomes_in(tmp_path)] == [(score, cause)]


def swallows(task, base_url, api_key, tools, user):
    for step in (lambda: user("Which order?"), lambda: tools["find_order"]("A0"), lambda: tools["refund"]("A0")):
        try:
            step()
        except Exception:
            continue
    return "Refunded."


class LostShop(Shop):
    def find_order(self, id: str) -> dict:
        raise TransportFailure("the shop was lost")


class LeakyShop(Shop):
    def find_order(self, id: str) -> dict:
        self.orders[id]["looked"] = True


@pytest.mark.parametrize(
    ("broken", "cause"),
    [
        ({"environment": LostShop}, "the shop was lost"),
        ({"user": lambda request, seed: reply(request)}, "user gave no"),
    ],
)
def test_a_swallowed_failure_still_makes_the_run_missing(tmp_path, broken, cause):
    run_shop(tmp_path, swallows, tickets(1), **broken)
    (outcome,) = outcomes_in(tmp_path)
    assert outcome.status == "missing"
    assert cause in outcome.cause


def test_a_swallowed_mistake_in_the_environment_still_stops_the_study(tmp_path):
    with pytest.raises(MootError, match="not marked as writing"):
        run_shop(tmp_path, swallows, tickets(1), environment=LeakyShop)


def test_a_swallowed_cap_still_stops_the_study(tmp_path):
    def chatty(task, base_url, api_key, tools, user):
        for _ in range(3):
            swallows(task, base_url, api_key, tools, user)

    assert not run_shop(tmp_path, chatty, tickets(1), cap={"tokens": 1}).complete
    assert outcomes_in(tmp_path) == []


def test_a_program_cannot_act_after_its_time_limit(tmp_path):
    refused, done = [], threading.Event()

    def slow(task, base_url, api_key, tools):
        time.sleep(0.3)
        try:
            tools["refund"]("A0")
        except RunOver as error:
            refused.append(error)
        done.set()

    run_shop(tmp_path, slow, tickets(1), options={"timeout": 0.1})
    done.wait()
    (outcome,) = outcomes_in(tmp_path)
    assert (outcome.cause, outcome.log.changes, len(refused)) == ("timeout", (), 1)


def test_a_loop_on_a_tool_meets_a_limit_and_its_writes_count(tmp_path):
    def loops(task, base_url, api_key, tools):
        while True:
            tools["refund"]("A0")

    run_shop(tmp_path, loops, tickets(1), options={"max_calls": 2})
    (outcome,) = outcomes_in(tmp_path)
    assert (outcome.cause, outcome.log.changes[0].after, outcome.harms["wrong_writes"]) == ("call limit", 20, 1)


def test_waiting_for_any_runs_user_is_not_a_programs_time(tmp_path):
    async def slow_customer(request, seed):
        await asyncio.sleep(1.5 if "A0" in request.messages[0].content else 0)
        return customer(request, seed)

    async def blocks(task, base_url, api_key, user, tools):
        await asyncio.sleep(0.05 if task["id"] == "t0" else 0.1)
        user("Goodbye.")

    run_shop(tmp_path, blocks, tickets(3), user=slow_customer, options={"timeout": 1.2})
    assert [outcome.cause for outcome in outcomes_in(tmp_path)] == [""] * 3


def test_parallel_tool_calls_go_to_the_turns_that_asked(tmp_path):
    def model(request, seed):
        return reply(request, calls=[("find_order", {"id": request.messages[-1].content})])

    def two_agents(task, base_url, api_key, tools):
        for order in ("A0", "B0"):
            ask([{"role": "user", "content": order}], base_url, api_key, tools)
        for order in ("A0", "B0", "B0"):
            tools["find_order"](order)

    run_shop(tmp_path, two_agents, tickets(1), agent=model)
    (outcome,) = outcomes_in(tmp_path)
    assert [e.turn for e in outcome.log.events if e.kind == "action"] == [outcome.turns[0].id, outcome.turns[1].id, ""]


STARTS = []


def counted(task, base_url, api_key, tools, user):
    STARTS.append(task["id"])
    serve(task, base_url, api_key, tools, user)


def test_a_baseline_program_runs_once_for_each_repeat_and_never_again(tmp_path):
    def costly(task, base_url, api_key, tools, user):
        ask([{"role": "user", "content": "Think. " * 2000}], base_url, api_key, {})
        serve(task, base_url, api_key, tools, user)

    STARTS.clear()
    rows, baselines = tickets(3), [{"protocol": "external", "function": counted}]
    first = run_shop(tmp_path, costly, rows, baselines=baselines, repeats=2)
    assert sorted(STARTS) == ["t0", "t0", "t1", "t1", "t2", "t2"]
    assert first.comparisons[0].against == "counted"
    rows[0]["must_say"] = ["sorry"]
    again = run_shop(tmp_path, costly, rows, baselines=baselines, repeats=2)
    assert len(STARTS) == 6
    assert (first.arms["team"].accuracy, again.arms["team"].accuracy) == (1, pytest.approx(2 / 3))


def test_tools_need_tasks_with_state_unless_they_have_a_default(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def own_default(task, base_url, api_key, user="4"):
        return f"Answer: {user}"

    def study(function):
        arms = {"team": program_arm(function)}
        return moot.Study(
            tasks={"rows": [{"question": "2+2?", "answer": "4"}]}, models={"small": customer}, arms=arms, baselines=[]
        )

    with pytest.raises(MootError, match="takes `tools`, which needs tasks with state"):
        moot.run(study(clerk), out=tmp_path / "a")
    assert moot.run(study(own_default), out=tmp_path / "b").arms["team"].accuracy == 1


MCP_CLIENT = """
    import asyncio, json, os, sys
    from mcp import Client

    async def main(task):
        async with Client(os.environ["MOOT_MCP_URL"]) as client:
            listed = (await client.list_tools()).tools
            asked = await client.call_tool("talk_to_user", {"message": "Which order?"})
            missing = await client.call_tool("find_order", {"id": "Z"})
            await client.call_tool("refund", {"id": asked.content[0].text[-3:-1]})
            left = await client.call_tool("talk_to_user", {"message": "Refunded."})
        seen = {tool.name: tool.annotations and tool.annotations.read_only_hint for tool in listed}
        seen = [os.environ["MOOT_MCP_URL"], seen, missing.is_error, left.structured_content, task["instructions"]]
        json.dump(seen, open(sys.argv[1], "w"))

    asyncio.run(main(json.load(sys.stdin)))
    print("A log line that nobody hears.")
"""


def post(url, body):
    request = urllib.request.Request(url, body if isinstance(body, bytes) else json.dumps(body).encode())
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
            return json.load(response)
    except urllib.error.HTTPError as error:
        return error.code


def test_a_command_acts_through_the_official_mcp_client(tmp_path):
    pytest.importorskip("mcp")
    command = [sys.executable, "-c", textwrap.dedent(MCP_CLIENT), str(tmp_path / "seen.json")]
    run_shop(tmp_path, None, tickets(1), options={"command": command})
    (outcome,) = outcomes_in(tmp_path)
    assert (outcome.score, outcome.answer) == (1, "Refunded."), outcome.detail
    url, *seen = json.loads((tmp_path / "seen.json").read_text())
    assert url.startswith("http://127.0.0.1:")
    assert seen == [
        {"find_order": True, "refund": False, "talk_to_user": None},
        True,
        {"reply": None},
        Shop.instructions,
    ]


def test_an_mcp_address_serves_only_its_runs_tools_and_dies_with_it(tmp_path):
    urls, answers, turn = [], [], threading.Lock()

    def call(name, **params):
        return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, **params}}

    def prober(task, base_url, api_key):
        urls.append(f"{base_url.removesuffix('v1')}mcp?key={api_key}")
        if turn.acquire(blocking=False):
            return "Goodbye."
        while post(urls[0], {"id": 1, "method": "ping"}) != 404:
            time.sleep(0.01)
        bodies = (call("refund"), call("find_order", arguments=[1]), call([]), b"{", [], {"id": 1, "method": "x"})
        answers.extend(post(urls[1], body)["error"]["code"] for body in bodies)
        answers.append(post(urls[1], call("talk_to_user"))["result"]["isError"])
        return "Goodbye."

    def in_order(task, base_url, api_key):
        while task["id"] == "t1" and not turn.locked():
            time.sleep(0.01)
        return prober(task, base_url, api_key)

    run_shop(tmp_path, in_order, tickets(2), tools=["find_order"])
    assert answers == [-32602, -32602, -32602, -32600, -32600, -32601, True]


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"function": "desk.agents:single"}, "single"),
        ({"function": lambda task: None}, "program"),
        ({"command": ["/opt/bin/python", "-S", "desk/team.py", "--alone"]}, "team.py --alone"),
        ({"command": "python -m desk.single --key secret"}, "desk.single"),
        ({"command": "./bin/desk --key=secret"}, "desk"),
    ],
)
def test_a_program_is_named_after_its_function_or_script(options, name):
    assert program_name(options) == name


def test_no_output_gives_a_programs_turns_to_seats(tmp_path):
    def two_agents(task, base_url, api_key, tools, user):
        ask([{"role": "system", "content": "Plan."}, {"role": "user", "content": "Plan it."}], base_url, api_key, {})
        serve(task, base_url, api_key, tools, user)

    async def model(request, seed):
        return await Clerk()(request, seed) if request.tools else reply(request, "My plan.")

    result = run_shop(tmp_path, two_agents, tickets(1), agent=model)
    page = result.report().read_text()
    assert '"kind":"private"' in page and '"agent":' not in page
    assert "Agent 1" not in (tmp_path / "decision.md").read_text()
    assert set(read_table(tmp_path, "turns")["agent"]) == {None}
