"""Trace files as rotation, crashes and other exporters leave them."""

import gzip
import io
import json
import os
import tarfile
import zipfile

import pytest

from tests.importing.traces.spans import call, import_json, totals, warnings_of
from tests.support.cli import moot

LINES = [json.dumps(call("a", "", trace=f"t{n}", ask='{"resourceSpans": []}')).encode() + b"\n" for n in range(4)]
WHOLE = b"".join(LINES)


@pytest.fixture
def week(tmp_path):
    def save(files):
        (tmp_path / "week").mkdir()
        for name, data in files.items():
            (tmp_path / "week" / name).write_bytes(data)
        return tmp_path / "week"

    return save


def test_rotated_files_are_read_whatever_their_names_and_the_rest_are_named(folder, week):
    files = {"t.jsonl": LINES[0], "t.jsonl.1": LINES[1], "t.jsonl.2.gz": gzip.compress(LINES[2]), "out": LINES[3]}
    found = import_json(folder, week(files | {"t.jsonl.3.xz": b"\xfd7zXZ", "new.log": b""}))["traces"]
    assert totals(found) == (4, 400, 40)
    assert "1 file with no OTLP JSON: t.jsonl.3.xz." in warnings_of(found)["files_left_out"]


@pytest.mark.parametrize(
    ("files", "calls", "said"),
    [
        ({"a.json": LINES[0] + LINES[1][:90] + LINES[2] + LINES[3]}, 3, ["line 2 is cut short"]),
        ({"a.json": LINES[0][:90] + LINES[1] + LINES[2]}, 2, ["line 1 is cut short"]),
        ({"a.json": WHOLE.replace(b"\n", b"", 2)}, 4, []),
        ({"a.json": WHOLE, "b.json": LINES[0][:90]}, 4, ["b.json, line 1 is cut short"]),
        ({"a.json": WHOLE[:1500], "b.json": WHOLE[1500:]}, 3, ["line 2 is cut short", "line 1 is not a whole export"]),
        ({"a.json.gz": gzip.compress(WHOLE, 0)[:-200]}, 3, ["unfinished gzip"]),
    ],
)
def test_only_the_export_that_was_cut_is_lost_and_that_is_said(folder, week, files, calls, said):
    found = import_json(folder, week(files))["traces"]
    messages = [warning["message"] for warning in found["warnings"] if warning["kind"] == "cut_file"]
    assert found["spend"]["calls"] == calls
    assert all(words in message for words, message in zip(said, messages, strict=True))


def _zip():
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("t.jsonl", WHOLE)
    return data.getvalue()


def _tar():
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as archive:
        (entry := tarfile.TarInfo("t.jsonl")).size = len(WHOLE)
        archive.addfile(entry, io.BytesIO(WHOLE))
    return data.getvalue()


@pytest.mark.parametrize(
    ("name", "data", "words"),
    [
        ("t.zip", _zip(), "a zip archive"),
        ("t.tar.gz", _tar(), "a tar archive"),
        ("t.json.zst", b"\x28\xb5\x2f\xfd\0\0", "compressed with Zstandard"),
        ("t.pb", b"\n\xa3\x05\n\x18\n\x16\n\x0cservice.name\x12\x06\n\x04shop", "OTLP protobuf"),
        ("t.json", b'{\n "name": "chat",\n "context": {\n  "trace_id": "0x1"}}', "the console exporter's"),
        ("t.json", b'{"data": [{"traceID": "a", "spans": []}]}', "Jaeger's"),
        ("t.json", b'{"batches": [{"resource": {}, "scopeSpans": []}]}', "Tempo's"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_traces_in_another_format_are_named(tmp_path, week, name, data, words):
    traces = week({name: data})
    for arguments in ([traces], [traces / name], [traces / name, "--tasks", "golds.csv"]):
        done = moot("import", *arguments, cwd=tmp_path)
        assert done.returncode == 2 and f"{name} is {words}" in done.stderr


def test_a_pipe_is_refused_since_its_start_would_be_lost(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    done = moot("import", "pipe", cwd=tmp_path)
    assert done.returncode == 2 and "Save it as a file" in done.stderr
