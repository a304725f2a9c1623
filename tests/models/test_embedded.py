import asyncio
import json
import subprocess
import sys

import aiohttp
import psutil
import pytest

from moot.models.embedded.convert import check_convertible
from moot.models.embedded.tool_emulation import with_tool_calls, without_tools
from moot.models.embedded.weights import _cached, choose_gguf, find_weights
from moot.models.errors import ModelUnusable
from moot.records.call import Message, Reply, Request, ToolCall, Usage
from moot.util.errors import MootError
from tests.models.helpers import ADD, SCHEMA, ask, request

SMALLEST = "HuggingFaceTB/SmolLM2-135M-Instruct"
FILES = ["m-Q4_K_M.gguf", "m-q8_0-00002-of-00002.gguf", "m-q8_0-00001-of-00002.gguf", "mmproj-Q8_0.gguf", "README.md"]


def test_choosing_a_gguf():
    assert choose_gguf(FILES, None, None) == [FILES[2], FILES[1]]
    assert choose_gguf(FILES, None, "q4_k_m") == choose_gguf(FILES, FILES[0], None) == [FILES[0]]
    with pytest.raises(MootError, match=r"Did you mean 'm-Q4_K_M\.gguf'"):
        choose_gguf(FILES, "m-Q4_K_S.gguf", None)


def test_a_failed_conversion_leaves_nothing_and_a_finished_one_is_kept(tmp_path, monkeypatch):
    def write(target, fail=False):
        target.write_text("half" if fail else "whole")
        if fail:
            raise OSError("disk full")
        return target

    monkeypatch.setenv("MOOT_CACHE", str(tmp_path))
    with pytest.raises(OSError, match="disk full"):
        _cached("a/b", lambda target: write(target, fail=True))
    assert {file.suffix for file in (tmp_path / "models").iterdir()} <= {".lock"}
    assert _cached("a/b", write) == _cached("a/b", pytest.fail)


@pytest.mark.parametrize(
    ("config", "expected"),
    [({"model_type": "qwen3"}, "qwen3"), ({"model_type": "llama", "rope_scaling": {"a": 1}}, "rope")],
)
def test_what_would_be_converted_wrongly_is_refused(tmp_path, config, expected):
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(MootError, match=f"{expected}.*GGUF"):
        check_convertible(tmp_path)


@pytest.mark.parametrize(
    ("content", "expected"), [(None, "no file"), ("text", "not a GGUF"), ("GGUF?", "could not load")]
)
async def test_a_bad_file_is_one_line(connect, tmp_path, capfd, content, expected):
    if content:
        (tmp_path / "m.gguf").write_text(content)
    with pytest.raises(ModelUnusable, match=expected) as raised:
        await ask(connect("local/m.gguf"))
    assert "\n" not in str(raised.value) and capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("written", "text", "tools"),
    [
        ('{"tool": "add", "arguments": {"a": 1}}', "", [("add", '{"a": 1}')]),
        ('{"reply": "Answer: 4"}', "Answer: 4", []),
        ('{"reply": "one\\ntw\\u00', "one\ntw", []),
        ('{"tool": "add", "arguments": {"a": 1', "", []),
    ],
)
def test_reading_tool_calls_from_json(written, text, tools):
    reply = with_tool_calls(Reply(written, Usage()), request(tools=(ADD,)))
    assert (reply.text, [(call.name, call.arguments) for call in reply.tool_calls]) == (text, tools)


def test_tool_history_becomes_plain_messages():
    history = (Message("assistant", "", (ToolCall("1", "add", '{"a": 1}'),)), Message("tool", "2", (), "1"))
    system, asked, answered = without_tools(Request(history, tools=(ADD,))).messages
    assert ADD.description in system.content
    assert json.loads(asked.content) == {"tool": "add", "arguments": {"a": 1}}
    assert answered == Message("user", "Result of add: 2")


@pytest.fixture
def smallest(tmp_path):
    try:
        find_weights(SMALLEST, tmp_path, lambda note: None)
    except MootError as error:
        if "cannot download" not in str(error):
            raise
        pytest.skip(str(error))
    return f"local/{SMALLEST}"


def engines(parent=None):
    children = psutil.Process(parent).children()
    return [c for c in children if c.status() != psutil.STATUS_ZOMBIE and "moot.models.embedded.serve" in c.cmdline()]


@pytest.mark.real_model
async def test_the_real_engine(smallest, connect, capfd):
    client, alias = (connect(smallest, context_window=256, concurrency=2, temperature=t) for t in (0.7, 0))
    greedy = await ask(client, "What is the capital of France?", temperature=0, max_tokens=10)
    assert "Paris" in greedy.text
    assert greedy.usage.input_tokens <= client.bound(request("What is the capital of France?")).input_tokens

    def story(seed):
        return ask(alias, "Tell me a story.", seed=seed, priority=seed, temperature=1.0, max_tokens=6)

    alone = [await story(seed) for seed in (1, 2)]
    together = await asyncio.gather(story(1), story(2))
    assert alone[0].text == together[0].text != together[1].text == alone[1].text
    assert all(reply.usage.cached_tokens == reply.usage.input_tokens - 1 for reply in together)

    assert json.loads((await ask(client, "Name a city.", schema=SCHEMA)).text)["city"] in ("Paris", "Rome")
    assert (await ask(client, "word " * 300)).finish == "overflow"
    called = await ask(client, "Use the add tool on 3.", tools=(ADD,), temperature=0)
    assert [call.name for call in called.tool_calls] == ["add"]

    (engine,) = engines()
    (listening,) = [c.laddr for c in engine.net_connections() if c.status == psutil.CONN_LISTEN]
    assert listening.ip == "127.0.0.1"
    url = f"http://127.0.0.1:{listening.port}/v1/chat/completions"
    async with aiohttp.ClientSession() as session, session.post(url, json={}) as keyless:
        assert keyless.status == 401
    await client.close()
    assert engine.is_running()
    await alias.close()
    assert not engine.is_running() and capfd.readouterr() == ("", "")


@pytest.mark.real_model
async def test_an_engine_that_dies_stops_the_run(smallest, connect):
    client = connect(smallest, context_window=256, concurrency=1)
    await ask(client, max_tokens=1)
    engines()[0].kill()
    with pytest.raises(ModelUnusable, match="engine stopped"):
        await ask(client)


@pytest.mark.real_model
def test_the_engine_ends_when_its_parent_is_killed(smallest):
    program = f"""
import asyncio, pathlib
from moot.models.client import Client, ModelSpec
from moot.records.call import Message, Request
async def main():
    client = Client(ModelSpec(model={smallest!r}, context_window=256), base=pathlib.Path(), notify=print)
    await client.complete(Request((Message("user", "Hi"),), max_tokens=1), seed=1)
    print("ready", flush=True)
    await asyncio.Future()
asyncio.run(main())
"""
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as parent:
        try:
            parent.stdout.readline()
            (engine,) = engines(parent.pid)
        finally:
            parent.kill()
    psutil.wait_procs([engine], timeout=3)
    assert not engine.is_running() or engine.status() == psutil.STATUS_ZOMBIE
