"""What the recorder and the tests both do with a study's folder, by the public commands and names alone."""

import gzip
import importlib.util
import json
import os
import sqlite3
import sys
from contextlib import chdir, closing
from pathlib import Path

import moot as api
from tests.support.cli import moot

RELEASES = Path(__file__).with_name("releases")
EXPECTED = "expected.json.gz"
TRACES = "traces.otlp.jsonl.gz"
# A model's address is a part of its calls' keys, so the scenarios name this port.
PORT = 29417
# The scenarios' commands begin with `python`.
PATH = {"PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])}


def expected(folder):
    """What the release itself gave for this folder."""
    return json.loads(gzip.decompress((folder / EXPECTED).read_bytes()))


def command(folder, *arguments, env=None):
    """Gives what the command printed as JSON."""
    done = moot(*arguments, "--json", cwd=folder, env=PATH | (env or {}))
    assert done.returncode == 0, f"moot {arguments[0]} ended with status {done.returncode}: {done.stderr}"
    return json.loads(done.stdout)


def run(folder, *, offline=False):
    if (folder / "study.yaml").exists():
        return command(folder, "run", "study.yaml", *["--offline"] * offline)
    with chdir(folder):
        study = imported(folder / "study.py").study()
        return json.loads(json.dumps(api.run(study, out="study.moot", offline=offline).to_dict()))


def imported(file):
    spec = importlib.util.spec_from_file_location(file.stem, file)
    module = sys.modules[file.stem] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def sign(folder, approver):
    """Gives the fingerprints of the study and of each arm, as they were signed."""
    enrolled = moot("review", "study.moot", "--enrol", approver, cwd=folder)
    assert enrolled.returncode == 0, enrolled.stderr
    assert moot("report", "study.moot", cwd=folder).returncode == 0
    secret = {"MOOT_SECRET": enrolled.stdout.strip()}
    return command(folder, "sign", "study.moot", "--approver", approver, env=secret)["fingerprints"]


def effects(folder):
    """The user's programs, tools and models each add a line here when they run."""
    file = folder / "effects.log"
    return file.read_text().splitlines() if file.exists() else []


def stored_keys(store_folder):
    """The key of every call, outcome and remembered result, such as a tool's or the sandbox's."""
    queries = {
        "calls": "SELECT hex(key) FROM calls",
        "outcomes": "SELECT arm || ' ' || task || ' ' || repeat || ' ' || run FROM outcomes",
        "memos": "SELECT key FROM memos",
    }
    with closing(sqlite3.connect(store_folder / "store.sqlite")) as store:
        return {name: sorted(key for (key,) in store.execute(query)) for name, query in queries.items()}
