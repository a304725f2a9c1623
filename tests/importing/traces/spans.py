"""Recorded traces, and spans made up for a test."""

import gzip
import json
from pathlib import Path

from tests.support.cli import moot

DATA = Path(__file__).parent / "data"
SECOND = 10**9
_EPOCH = 1_790_000_000 * SECOND


def sample(name):
    return DATA / f"{name}.otlp.jsonl.gz"


def sample_text(name):
    return gzip.decompress(sample(name).read_bytes()).decode()


def span(name, parent="", start=0, end=1, *, trace="t", service="shop", scope="test", failed=False, attributes=()):
    """One line of a file. The span's name is its id."""
    typed = [
        {"key": key, "value": {"intValue": str(value)} if isinstance(value, int) else {"stringValue": value}}
        for key, value in dict(attributes).items()
        if value is not None
    ]
    times = {"startTimeUnixNano": str(_EPOCH + int(start * SECOND)), "endTimeUnixNano": str(_EPOCH + int(end * SECOND))}
    fields = {"traceId": trace, "spanId": name, "parentSpanId": parent, "name": name, **times, "attributes": typed}
    resource = {"attributes": [{"key": "service.name", "value": {"stringValue": service}}]}
    spans = [fields | {"status": {"code": 2 if failed else 0}}]
    return {"resourceSpans": [{"resource": resource, "scopeSpans": [{"scope": {"name": scope}, "spans": spans}]}]}


def messages(*pairs):
    return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]} for role, text in pairs if text])


def call(name, parent="root", start=0, end=1, *, agent=None, ask="Hi?", reply="Hello.", system="", more=(), **options):
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "gen_ai.request.model": "gpt-4o-mini",
        "gen_ai.agent.name": agent,
        "gen_ai.usage.input_tokens": 100,
        "gen_ai.usage.output_tokens": 10,
        "gen_ai.input.messages": messages(("system", system), ("user", ask)),
        "gen_ai.output.messages": messages(("assistant", reply)),
    }
    return span(name, parent, start, end, attributes=attributes | dict(more), **options)


def request(number, ask, reply="Hello.", *, service="shop", failed=False, **options):
    """A trace in which a drafter and then a checker reply."""
    at, where = 10 * number, {"trace": f"{service}{number}", "service": service}
    return [
        call("a", "root", at, at + 1, agent="drafter", ask=ask, reply="Answer: 0", **where, **options),
        call("b", "root", at + 1, at + 2, agent="checker", ask="Check it.", reply=reply, failed=failed, **where),
        span("root", "", at, at + 2, **where),
    ]


def write(file, lines):
    file.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return file


def import_json(folder, *arguments):
    """The result of importing files, or lists of spans, into `folder`."""
    words = [write(folder.parent / f"{n}.jsonl", a) if isinstance(a, list) else a for n, a in enumerate(arguments)]
    done = moot("import", *words, "--out", folder, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def warnings_of(traces):
    return {warning["kind"]: f"{warning['message']} {warning['fix']}" for warning in traces["warnings"]}


def totals(traces):
    return tuple(traces["spend"][name] for name in ("calls", "input_tokens", "output_tokens"))
