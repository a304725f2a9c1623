import asyncio
import json
from importlib.metadata import EntryPoints

import pytest

from moot.importing.folder import import_transcripts
from moot.results.traces import load_traces
from moot.serving import spans as exporting
from tests.importing.traces.spans import call, write
from tests.serving.agents import Disputes, disputed_study, question, serving
from tests.support.server import Server

TRACE, PARENT = "ab" * 16, "cd" * 8


@pytest.fixture
def provider():
    with Server(Disputes(20)) as server:
        yield server


@pytest.fixture
def study(tmp_path, provider, monkeypatch):
    monkeypatch.setenv("OTEL_TRACES_EXPORTER", "otlp_json_file")
    monkeypatch.setenv("OTEL_SERVICE_NAME", "served")
    return disputed_study(tmp_path, provider.url, 3)


def spans_in(text):
    groups = (group for line in text.splitlines() for group in json.loads(line)["resourceSpans"])
    return [span for group in groups for scope in group["scopeSpans"] for span in scope["spans"]]


async def imported(tmp_path, text, *more):
    (tmp_path / "spans.jsonl").write_text(text)
    await import_transcripts([tmp_path / "spans.jsonl", *more], tmp_path / "week.moot")
    return load_traces(tmp_path / "week.moot")


async def test_spans_import_with_exactly_the_metered_tokens_and_no_text(study, provider, tmp_path, capsys):
    async with serving(study) as running:
        replies = await asyncio.gather(*(running.ask(question(n)) for n in (5, 10, 11)))
        assert [chunk async for chunk in await running.ask(question(12), stream=True)]
    text = capsys.readouterr().out
    traces = await imported(tmp_path, text)
    assert (traces.requests, traces.spend.calls) == (4, 4 * replies[0].moot["calls"])
    assert (traces.spend.input_tokens, traces.spend.output_tokens) == (provider.input_tokens, provider.output_tokens)
    assert {agent.name: agent.spend.calls for agent in traces.agents} == {f"agent_{seat}": 8 for seat in range(3)}
    assert not any(words in text for words in ("plus one", "analyst", "thought"))


async def test_spans_join_the_callers_trace_and_hold_text_if_asked(study, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "SPAN_ONLY")
    async with serving(study) as running:
        await running.ask(question(5), extra_headers={"traceparent": f"00-{TRACE}-{PARENT}-01"})
        await running.ask(question(6), extra_headers={"traceparent": f"00-{TRACE}-{PARENT}-00"})
    spans = spans_in(text := capsys.readouterr().out)
    assert {span["traceId"] for span in spans} == {TRACE}
    assert [span["name"] for span in spans if span["parentSpanId"] == PARENT] == ["invoke_workflow team"]
    await imported(tmp_path, text)
    assert json.loads((tmp_path / "week.moot" / "tasks.jsonl").read_text())["question"] == question(5)


async def test_a_clients_own_span_adds_no_tokens_even_with_no_traceparent(study, provider, tmp_path, capsys):
    async with serving(study) as running:
        reply = await running.ask(question(5), extra_headers={"traceparent": "nonsense"})
    root = spans_in(text := capsys.readouterr().out)[0]
    client = call("client", "", more={"gen_ai.response.id": reply.id})
    client["resourceSpans"][0]["scopeSpans"][0]["spans"][0] |= {
        "startTimeUnixNano": int(root["startTimeUnixNano"]) - 1000,
        "endTimeUnixNano": int(root["endTimeUnixNano"]) + 1000,
    }
    traces = await imported(tmp_path, text, write(tmp_path / "client.jsonl", [client]))
    assert (traces.requests, traces.spend.input_tokens) == (1, provider.input_tokens)


async def test_a_failed_request_is_an_error_span(tmp_path, provider, study, capsys):
    async with serving(disputed_study(tmp_path, provider.url, 3, serve={"cap": {"tokens": 1}})) as running:
        assert (await running.post(question(5)))[0] == 402
    [root] = spans_in(capsys.readouterr().out)
    assert root["status"]["code"] == 2 and "request_cap_reached" in json.dumps(root)


async def test_a_missing_extra_gets_one_line_and_the_server_still_answers(study, monkeypatch):
    monkeypatch.setattr(exporting, "entry_points", lambda group: EntryPoints())
    async with serving(study) as running:
        assert (await running.post(question(5)))[0] == 200
    assert len(running.log) == 1 and "`otel` extra" in running.log[0]


async def test_nothing_is_exported_unless_asked_for(study, monkeypatch, capsys):
    monkeypatch.delenv("OTEL_TRACES_EXPORTER")
    async with serving(study) as running:
        await running.post(question(5))
    assert (running.log, capsys.readouterr().out) == ([], "")
