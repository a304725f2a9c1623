import json
import random
from collections import Counter

import pytest

from tests.importing.traces.spans import (
    DATA,
    call,
    import_json,
    request,
    sample,
    sample_text,
    span,
    totals,
    warnings_of,
    write,
)
from tests.support.cli import moot

SAMPLES = sorted(file.name.removesuffix(".truth.jsonl") for file in DATA.glob("*.truth.jsonl"))
NO_AGENTS = ("genai-openai-no-content", "openinference-openai-long")
GRAPH = "openinference-langgraph"


@pytest.fixture
def traces(folder):
    return lambda *sources: import_json(folder, *sources)["traces"]


@pytest.mark.parametrize("name", SAMPLES)
def test_each_agent_has_the_calls_and_tokens_of_the_servers_own_log(traces, name):
    logged = [json.loads(line) for line in (DATA / f"{name}.truth.jsonl").read_text().splitlines()]
    expected = Counter()
    for entry in (entry for entry in logged if "usage" in entry):
        agent = "unknown agent" if name in NO_AGENTS else entry["agent"]
        # The third call of these is a stream whose usage the client did not ask for.
        is_sent = not (name.endswith("-client") and entry["call"] == 3)
        expected[agent, "calls"] += 1
        expected[agent, "known_input_tokens"] += entry["usage"]["prompt_tokens"] * is_sent
        expected[agent, "known_output_tokens"] += entry["usage"]["completion_tokens"] * is_sent
    found = traces(sample(name))
    assert expected == {
        (agent["name"].removeprefix('"You are the ').removesuffix('."'), figure): agent["spend"][figure]
        for agent in found["agents"]
        for figure in ("calls", "known_input_tokens", "known_output_tokens")
    }
    is_whole = not name.endswith("-client")
    assert found["spend"]["input_tokens"] == (found["spend"]["known_input_tokens"] if is_whole else None)
    assert found["spend"]["failed_calls"] == any("usage" not in entry for entry in logged)


@pytest.mark.parametrize(
    ("name", "requests", "handoffs", "repetitions"),
    [
        ("genai-pydantic-ai", 1, {"planner clerk": 1}, {}),
        ("openinference-agents-sdk-doubled", 1, {"planner clerk": 1}, {}),
        (GRAPH, 1, {"planner clerk": 1, "clerk checker": 1}, {}),
        ("agents-sdk-parallel", 3, {"optimist judge": 1, "sceptic judge": 1, "planner clerk": 1}, {"order_total": 2}),
        ("langgraph-doubled", 2, {"writer critic": 2, "critic writer": 2}, {"writer": 2, "critic": 1}),
        ("pydantic-ai-loop", 4, {}, {"order_total": 3}),
    ],
)
def test_handoffs_loops_and_repeats(traces, name, requests, handoffs, repetitions):
    found = traces(sample(name))
    assert found["requests"] == requests
    assert {f"{move['giver']} {move['taker']}": move["count"] for move in found["handoffs"]} == handoffs
    assert {repeat["name"]: repeat["count"] for repeat in found["repetitions"]} == repetitions


@pytest.mark.parametrize(
    ("name", "kind", "words"),
    [
        ("genai-openai-no-content", "no_text", "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"),
        ("openinference-openai-long", "dropped_attributes", "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT"),
        ("genai-openai", "lone_calls", "inferred"),
        ("genai-client", "no_usage", "stream_options"),
        ("genai-client", "failed_calls", "1 call failed (openai.BadRequestError)"),
        ("openinference-agents-sdk", "no_price", "3 calls (scripted)"),
    ],
)
def test_what_the_traces_lack_is_said_with_its_fix(traces, name, kind, words):
    assert words in warnings_of(traces(sample(name)))[kind]


def test_absent_is_unknown(traces):
    spend = traces(sample("openinference-agents-sdk"))["spend"]
    assert (spend["cached_tokens"], spend["reasoning_tokens"], spend["cost"]) == (None, None, None)


def test_zeros_in_place_of_counts_are_unknown(traces):
    zeros = {"gen_ai.usage.input_tokens": 0, "gen_ai.usage.output_tokens": 0}
    assert totals(traces([call("a", more=zeros)])) == (1, None, None)


def test_cost_is_the_list_price_and_latency_is_by_agent(traces):
    cached = {"gen_ai.usage.cache_read.input_tokens": 40}
    calls = [call(f"c{n}", start=10 * n, end=11 * n, agent="slow", more=cached) for n in (1, 2, 6)]
    found = traces([*calls, call("d", agent="quick"), span("root", end=70)])
    slow, quick = (agent["spend"] for agent in found["agents"])
    assert slow["cost"] == pytest.approx(3 * (60 * 0.15 + 40 * 0.075 + 10 * 0.6) / 1e6)
    assert (slow["seconds"]["median"], slow["seconds"]["total"], quick["seconds"]["p95"]) == (2, 9, 1)
    assert found["request_seconds"]["median"] == 70


def test_shuffled_split_and_repeated_files_count_each_span_once(traces, tmp_path):
    lines = [json.loads(line) for line in sample_text("langgraph-doubled").splitlines()]
    random.Random(0).shuffle(lines)
    found = traces(lines[:20], lines[15:], lines[15:])
    assert (totals(found), found["spans"], found["requests"]) == ((6, 2106, 222), 31, 2)
    assert "21 spans" in warnings_of(found)["copies"] and "missing_parents" not in warnings_of(found)


def test_a_missing_parent_is_said(traces):
    found = traces([json.loads(line) for line in sample_text(GRAPH).splitlines()[:-1]])
    assert totals(found) == (4, 1004, 108) and "1 request" in warnings_of(found)["missing_parents"]


def test_an_agents_total_counts_only_if_no_call_is_inside_it(traces):
    total = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.usage.input_tokens": 100,
        "gen_ai.usage.output_tokens": 10,
    }
    found = traces([span("root", attributes=total), call("a"), span("root", trace="remote", attributes=total)])
    assert totals(found) == (2, 200, 20) and "1 agent span" in warnings_of(found)["totals_only"]


def test_a_call_that_a_tool_makes_inside_another_call_is_its_own(traces):
    tool = span("tool", "a", attributes={"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "ask"})
    assert totals(traces([call("a", ""), tool, call("b", "tool")])) == (2, 200, 20)


def test_equal_calls_at_once_are_twins_only_across_instrumentations_and_one_to_one(traces):
    framework = [call("a", "", 0, 9, trace=f"f{n}", scope="framework") for n in range(2)]
    client = [call("b", "", 1, 8, trace=f"c{n}", scope="client") for n in range(3)]
    other = call("c", "", 1, 8, trace="a", scope="client", ask="Another?")
    assert totals(traces([*framework, *client, other]))[0] == 4


def test_a_gateways_span_of_the_same_reply_is_the_same_call(traces):
    reply = {"gen_ai.response.id": "chatcmpl-1"}
    gateway = call("b", "", 0.5, 2, trace="g", service="gateway", more=reply)
    later = call("c", "", 50, 51, trace="h", service="gateway", more=reply)
    assert totals(traces([call("a", "", 1, 4, more=reply), gateway, later]))[0] == 2


def test_a_prompt_sent_again_is_a_repeat_but_a_retry_or_a_parallel_sample_is_not(traces):
    calls = [call("a", failed=True), call("b", start=1, end=3), call("c", start=2, end=3), call("d", start=3, end=4)]
    assert [(repeat["kind"], repeat["count"]) for repeat in traces(calls)["repetitions"]] == [("call", 1)]


def test_agents_that_work_side_by_side_hand_nothing_over(traces):
    steps = [(agent, n) for agent in "ab" for n in range(3)]
    found = traces([call(f"{agent}{n}", start=n, end=n + 0.9, agent=agent, ask=f"{n}?") for agent, n in steps])
    assert (found["handoffs"], found["repetitions"]) == ([], [])


def test_parents_that_form_a_cycle_end(traces):
    assert totals(traces([span("x", "y"), span("y", "x"), call("a", "x")]))[0] == 1


def _one_document(text):
    return {"resourceSpans": [group for line in text.splitlines() for group in json.loads(line)["resourceSpans"]]}


@pytest.mark.parametrize(
    "save",
    [
        lambda text: json.dumps(_one_document(text), indent=2).encode(),
        lambda text: json.dumps([json.loads(line) for line in text.splitlines()], indent=1).encode(),
        lambda text: text.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: ('{"resourceLogs": []}\n' + text.rstrip()).encode(),
        lambda text: text.replace("together?", "together \\ud83d").encode(),
        lambda text: text.replace('"intValue":"101"', '"intValue":101').encode(),
    ],
)
def test_a_file_as_it_is_really_saved(traces, tmp_path, save):
    (file := tmp_path / "spans.log").write_bytes(save(sample_text(GRAPH)))
    assert totals(traces(file)) == (4, 1004, 108)


def test_a_last_line_that_is_still_being_written_is_left_out_and_said(traces, tmp_path):
    (file := tmp_path / "live.jsonl").write_text(sample_text(GRAPH) + '{"resourceSpans":[{"reso')
    assert "line 20 is cut short" in warnings_of(traces(file))["cut_file"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"resourceSpans":[{"reso', "line 2 is not valid JSON"),
        ('{"level": "info"}', "line 2 is not OTLP JSON"),
        ('{"resourceSpans": 3}', "line 2 is not OTLP JSON"),
        (json.dumps(call("b")).replace('"spanId"', '"id"'), "line 2 has a span that is not OTLP JSON"),
        (json.dumps(call("b")).replace('{"intValue": "10"}', '{"arrayValue": 1}'), "line 2 has an attribute"),
    ],
)
def test_a_damaged_line_stops_the_import_and_leaves_nothing(tmp_path, line, message):
    (tmp_path / "bad.jsonl").write_text(f"{json.dumps(call('a'))}\n{line}\n{json.dumps(call('c'))}\n")
    done = moot("import", "bad.jsonl", cwd=tmp_path)
    assert done.returncode == 2 and message in done.stderr
    assert [file.name for file in tmp_path.iterdir()] == ["bad.jsonl"]


def test_traces_with_no_model_call_are_refused(tmp_path):
    done = moot("import", write(tmp_path / "web.jsonl", [span("root")]), cwd=tmp_path)
    assert done.returncode == 2 and "1 span and no model call" in done.stderr


def test_the_report_fits_a_screen_gives_no_verdict_and_ends_with_the_next_commands(tmp_path):
    many = [call(f"c{n}", start=n, end=n + 1, agent=f"agent {n % 30}") for n in range(90)]
    files = [*map(sample, SAMPLES), write(tmp_path / "many.jsonl", many)]
    narrow = {"cwd": tmp_path, "env": {"COLUMNS": "80"}}
    done = moot("import", *files, "--out", "my week.moot", **narrow)
    assert len((done.stdout + done.stderr).splitlines()) <= 40
    assert done.stdout.endswith("  moot plan 'my week.moot/study.yaml'\n  moot run 'my week.moot/study.yaml'\n")
    assert "accura" not in done.stdout and "agent 29" not in done.stdout
    assert moot("report", "my week.moot", **narrow).stdout == done.stdout
    assert "agent 29" in moot("report", "my week.moot", "--verbose", **narrow).stdout
    assert "agent 29" in (tmp_path / "my week.moot" / "report.html").read_text()


def test_names_stay_text_and_no_text_leaves_out_system_prompts(traces, folder):
    traces([*request(0, "Hi?"), call("a", system="SECRET <script>x</script> \x1b[2J")])
    page = (folder / "report.html").read_text()
    assert "SECRET &lt;script&gt;" in page and "\x1b" not in page + moot("report", folder, "--verbose").stdout
    shown = moot("report", folder, "--no-text", "--json").stdout + (folder / "report.html").read_text()
    assert "SECRET" not in shown and "unnamed agent 1" in shown
