import asyncio
import json
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter

from moot.meter.call_keys import CallKeys
from moot.models.errors import TransportFailure
from moot.models.spec import ModelSpec
from moot.records.agent import Agent
from moot.records.call import Reply, ToolCall, Usage
from moot.records.question import Document, Question
from moot.store.store import Store
from moot.table.context import open_context
from moot.table.table import Table
from moot.table.tool_loop import TOOL_STEPS
from moot.tools.calculator import calculate
from moot.tools.registry import ToolConfig, register_tools, tool_key
from moot.tools.search import search
from moot.util.errors import MootError

SERVER = Path(__file__).with_name("mcp_server.py")
DOCUMENTS = (
    Document("d1", "The hen lives in the barn by the river.", "Hen"),
    Document("d2", "The barn was built in Málaga.", "Barn"),
    Document("d3", "The goat eats. " * 900, "Goat"),
    Document("d4", "母鸡住在谷仓里。"),
)
QUESTION = Question(id="q", kind="text", text="Where?", evidence=DOCUMENTS)


def model(request):
    """Calls the tool that its prompt names, and says what came back."""
    name, _, arguments = request.messages[0].content.partition(" ")
    if request.messages[-1].role == "tool" and "forever" not in arguments:
        return Reply(request.messages[-1].content, Usage(1, 1, 1))
    return Reply("", Usage(1, 1, 1), "tool_calls", tool_calls=(ToolCall("c", name, arguments),))


@asynccontextmanager
async def with_tools(folder, *configs, offline=False):
    with Store(folder / "store") as store:
        async with open_context(
            store, {"m": ModelSpec(model=model)}, base=folder, notify=print, offline=offline
        ) as context:
            await register_tools(context, configs)

            async def use(tool, raw=None, /, holding=configs, **arguments):
                agent = Agent(
                    seat=0, model="m", sample_id=0, tools=tuple(tool_key(config, folder) for config in holding)
                )
                table = Table(context, QUESTION, [agent], CallKeys("q"), choose=None)
                return await table.ask(agent, f"{tool} {raw or json.dumps(arguments)}", role="work")

            yield use


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("0.1 + 0.2", "0.3"),
        ("2 * 3^2 =", "18"),
        ("12 × 3 ÷ 8", "4.5"),
        ("1/3", "0.333333333333333"),
        ("2**100 + 1", "1267650600228229401496703205377"),
        ("math.sqrt(144) - -1", "13"),
        ("round(2.675, 2)", "2.68"),
        ("round(-2.5)", "-3"),
        ("comb(52, 5) % 1000", "960"),
        ("round(1000 * 1.001^3650)", "38405"),
    ],
)
def test_the_calculator_is_exact_where_it_can_be(expression, value):
    assert calculate(expression) == value


@pytest.mark.parametrize(
    "expression",
    [
        "9^9^9^9",
        "factorial(10^9)",
        "1e999999999",
        "round(1, 10^9)",
        "1/0",
        "1,000 + 1",
        "(-8)^0.5",
        "len('a')",
        "",
        "-" * 999,
    ],
)
def test_the_calculator_refuses_what_is_not_bounded_arithmetic(expression):
    with pytest.raises(ValueError, match=r"\w"):
        calculate(expression)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.sampled_from([*"0129.+-*/^%(),e", "999", "sqrt(", "round(", "max(", "comb("]), max_size=14))
def test_any_expression_gives_a_number_or_a_plain_refusal(pieces):
    try:
        result = calculate("".join(pieces))
    except ValueError:
        return
    assert float(result) == float(result)


@pytest.mark.parametrize(
    ("query", "first"), [("built in malaga", "d2"), ("BARN", "d2"), ("[d1]", "d1"), ("谷仓", "d4")]
)
def test_search_puts_the_best_document_first(query, first):
    assert search(query, DOCUMENTS).startswith(f"[{first}]")


async def test_what_search_finds_is_on_record_as_read_however_long(tmp_path):
    async with with_tools(tmp_path, "search") as use:
        turns = [await use("search", query=query) for query in ("river", "goat", "zebra")]
    assert [turn.evidence for turn in turns] == [("d1",), ("d3",), ()]
    assert all((turn.tools, turn.usage.calls) == (("search",), 2) for turn in turns)


async def test_python_runs_in_the_sandbox(tmp_path):
    async with with_tools(tmp_path, "python") as use:
        assert "5050" in (await use("python", code="print(sum(range(101)))")).text


async def test_a_tool_that_the_agent_lacks_is_refused_and_never_runs(tmp_path):
    rung = []

    def bell():
        rung.append(True)

    async with with_tools(tmp_path, "calculator", bell) as use:
        turn = await use("bell", holding=["calculator"])
    assert (turn.text.split(":")[0], turn.tools, rung) == ("Refused", (), [])


async def test_tool_steps_are_bounded(tmp_path):
    async with with_tools(tmp_path, "calculator") as use:
        turn = await use("calculator", expression="forever")
    assert (len(turn.tools), turn.usage.calls, turn.finish) == (TOOL_STEPS, TOOL_STEPS + 1, "tool_calls")


async def test_a_functions_arguments_are_checked_and_its_errors_shown(tmp_path):
    async def share(eggs: int, among: int = 2, unit: str = ""):
        return {"each": eggs / among, "unit": unit}

    async with with_tools(tmp_path, partial(share, unit="egg")) as use:
        assert (await use("share", eggs="6")).text == '{"each":3.0,"unit":"egg"}'
        assert "eggs: Input should be a valid integer" in (await use("share", eggs="many")).text
        assert "unit: Unexpected" in (await use("share", eggs=1, unit="box")).text
        assert "ZeroDivisionError" in (await use("share", eggs=6, among=0)).text
        assert (await use("share", "{eggs")).text.startswith("Error")


async def test_a_blocking_function_holds_up_nothing_and_meets_its_time_limit(tmp_path):
    release = threading.Event()

    def wait():
        release.wait()

    async with with_tools(tmp_path, {"function": wait, "timeout": 0.05}) as use:
        turn = await use("wait")
    release.set()
    assert "more than 0.05 seconds" in turn.text and turn.seconds >= 0.04


async def test_a_tool_call_that_arms_share_runs_once(tmp_path):
    tickets = []

    async def ticket():
        tickets.append(len(tickets))
        await asyncio.sleep(0.01)
        return tickets[-1]

    for _ in ("run", "resume"):
        async with with_tools(tmp_path, ticket) as use:
            assert [turn.text for turn in await asyncio.gather(use("ticket"), use("ticket"))] == ["0", "0"]
    assert tickets == [0]


async def test_an_edited_function_runs_again(tmp_path):
    results = []
    for value in ("1", "222"):
        sys.modules.pop("edited_tool", None)
        (tmp_path / "edited_tool.py").write_text(f"def count():\n    return {value}\n")
        async with with_tools(tmp_path, "edited_tool:count") as use:
            results.append((await use("count")).text)
    assert results == ["1", "222"]


async def test_two_tools_of_one_name_are_told_apart_or_refused(tmp_path):
    def make(value):
        def calculator():
            return value

        return calculator

    assert tool_key(make(1), tmp_path) == tool_key(make(1), tmp_path) != tool_key(make(2), tmp_path)
    with pytest.raises(MootError, match="Two different tools"):
        async with with_tools(tmp_path, make([1]), make([2])):
            pass
    async with with_tools(tmp_path, make(1), "calculator") as use:
        with pytest.raises(MootError, match="two tools named 'calculator'"):
            await use("calculator")


def takes_a_lock(lock: threading.Event):
    pass


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("calculater", "Did you mean 'calculator'"),
        ("no_such_module:f", "Cannot import"),
        ("math:pi", "should be a function"),
        (lambda: 1, "Define it with `def`"),
        (takes_a_lock, "arguments that JSON can hold"),
        ({"command": "python server.py"}, "should be a list"),
        ({"only": ["legs"]}, "either a command or a url"),
        ({"command": ["x"], "env": {"TOKEN": "value"}}, "never their values"),
        ({"command": ["x"], "tools": ["legs"]}, "tools: Extra"),
    ],
)
def test_a_bad_entry_is_named_before_any_call(config, message, tmp_path):
    with pytest.raises(MootError, match=message):
        tool_key(config, tmp_path)


def test_a_tool_key_is_readable_and_holds_no_secret(tmp_path):
    config = {"url": "https://tools.example/mcp?key=hush", "only": ["b", "a"]}
    name = tool_key(config, tmp_path)
    assert name.split("#")[0] == "mcp:tools.example[a,b]"
    assert name == tool_key(TypeAdapter(ToolConfig).validate_python(config), tmp_path)


async def test_an_mcp_server_over_stdio_and_its_replay_without_it(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up")
    monkeypatch.setenv("FARM_TOKEN", "made-up")
    shutil.copy(SERVER, tmp_path)
    whole = {"command": [sys.executable, SERVER.name], "env": ["FARM_TOKEN"]}
    narrow, hasty = {**whole, "only": ["legs"]}, {**whole, "timeout": 0.1}
    async with with_tools(tmp_path, whole, narrow, hasty) as use:
        use = partial(use, holding=[whole])
        assert (await use("legs", hens=3, holding=[narrow])).text == "6"
        assert (await use("has_variable", name="FARM_TOKEN", holding=[narrow])).text.startswith("Refused")
        assert (await use("has_variable", name="FARM_TOKEN")).text == "true"
        assert (await use("has_variable", name="OPENAI_API_KEY")).text == "false"
        assert (await use("legs", hens="many")).text.startswith("Error")
        assert "more than 0.1 seconds" in (await use("farm_nap", holding=[hasty])).text
        with pytest.raises(TransportFailure, match="was lost"):
            await use("crash")
        assert (await use("legs", hens=4)).text == "8"
    # The server could not start without its variable.
    monkeypatch.delenv("FARM_TOKEN")
    async with with_tools(tmp_path, narrow, offline=True) as use:
        assert (await use("legs", hens=3)).text == "6"
    with pytest.raises(MootError, match="Did you mean 'legs'"):
        async with with_tools(tmp_path, {**whole, "only": ["leg"]}, offline=True):
            pass


async def test_an_mcp_server_by_url(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    with subprocess.Popen([sys.executable, SERVER, str(port)], stderr=subprocess.PIPE, text=True) as server:
        try:
            assert any(f":{port}" in line for line in server.stderr)
            async with with_tools(tmp_path, {"url": f"http://127.0.0.1:{port}/mcp"}) as use:
                assert (await use("legs", hens=5)).text == "10"
                server.kill()
                server.wait()
                with pytest.raises(TransportFailure, match="was lost"):
                    await use("legs", hens=6)
        finally:
            server.kill()


@pytest.mark.parametrize(
    ("command", "message"),
    [(["./no-such-program"], "no-such-program"), ([sys.executable, "-c", "raise SystemExit('no barn')"], "no barn")],
)
async def test_a_server_that_cannot_start_says_why(command, message, tmp_path):
    with pytest.raises(MootError, match=f"Cannot use the MCP server.*{message}"):
        async with with_tools(tmp_path, {"command": command}):
            pass
