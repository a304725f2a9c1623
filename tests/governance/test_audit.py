import asyncio
import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from moot.governance import Docket
from moot.governance.audit.verify import audit_folder
from moot.governance.state.log import FILE, TamperedLogError, chain_hash
from tests.governance.payments import contested


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    office, secret = asyncio.run(contested(tmp_path_factory.mktemp("audit")))
    with Docket(office.folder) as docket:
        case = docket.case("inv-1")
        office.approve(docket.sign_in("treasurer", secret), case)
        assert case.execute() == "done"
    return office.folder


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "copy")


def alter(folder, script, *, rechain=False):
    with closing(sqlite3.connect(folder / FILE)) as db, db:
        db.executescript(script)
        if rechain:
            rows, previous = db.execute("SELECT case_id, at, body FROM events ORDER BY number").fetchall(), "0" * 64
            db.execute("DELETE FROM events")
            for number, row in enumerate(rows, 1):
                digest = chain_hash(number, *row, previous)
                db.execute("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?)", (number, *row, previous, digest))
                previous = digest
            db.execute("UPDATE head SET number = ?, hash = ?", (len(rows), previous))


def edit(old, new):
    return f"UPDATE events SET body = replace(body, '{old}', '{new}')"


SWAP = (
    "UPDATE events SET number = -number WHERE number IN (8, 9); UPDATE events SET number = 17 + number WHERE number < 0"
)
LAST = "DELETE FROM events WHERE number = (SELECT max(number) FROM events)"


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (edit("79.90", "97.90"), "event 4 was edited or moved"),
        ("UPDATE events SET at = '2001' || substr(at, 5) WHERE number = 9", "event 9 was edited"),
        ("UPDATE events SET case_id = 'other' WHERE number = 9", "event 9 was edited"),
        (SWAP, "event 8 was edited or moved"),
        ("DELETE FROM events WHERE number = 1", "event 1 was removed"),
        ("DELETE FROM events WHERE number = 12", "event 12 was removed"),
        (LAST, "not the last that was recorded"),
        ("DELETE FROM head", "its last event is gone"),
    ],
    ids=["edited", "redated", "moved", "reordered", "first", "middle", "last", "head"],
)
def test_tampering_is_found_and_stops_the_executor(folder, script, message):
    alter(folder, script)
    result = audit_folder(folder)
    assert (result.passed, message in result.faults[0]) == (False, True)
    with pytest.raises(TamperedLogError), Docket(folder) as docket:
        docket.case("inv-1").execute()


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (edit("79.90", "97.90"), "does not have its recorded hash"),
        (edit('"contradicted"', '"verified"'), "recorded as verified, but comes out contradicted"),
        (edit('"needs approval"', '"allowed"'), "recorded as 'allowed', but comes out 'needs approval'"),
        (edit("Checked.", "Ignored."), "the signature is not that of an approver"),
        (edit("Pay this invoice?", "Pay?"), "made on another version of the board"),
        ("""DELETE FROM events WHERE body LIKE '{"event":"decided"%'""", "without the gateway's leave"),
        ("""DELETE FROM events WHERE body LIKE '{"event":"posted"%'""", "refers to what the log does not hold"),
    ],
    ids=range(7),
)
def test_a_rewritten_chain_fails_its_replay(folder, script, message):
    alter(folder, script, rechain=True)
    assert message in " ".join(audit_folder(folder).faults)


def test_only_a_head_kept_elsewhere_shows_a_log_cut_short_with_care(folder, command):
    head = audit_folder(folder).head
    assert audit_folder(folder, head=head).passed
    alter(folder, LAST, rechain=True)
    assert audit_folder(folder).passed
    failed = command("audit", folder, "--head", head)
    assert (failed.returncode, "rewritten or cut short" in failed.stdout) == (1, True)


def test_lineage_both_ways(folder, command):
    result = json.loads(command("audit", folder, "--case", "inv-1", "--source", "email", "--json").stdout)
    assert (result["passed"], result["cases"]) == (True, {"inv-1": "done"})
    assert result["causes"]["claims"] == ["c1", "c2", "c3", "c4", "c6", "c8"]
    assert (result["causes"]["approved_by"], result["causes"]["executed"]) == ("treasurer", True)
    (email,) = result["descendants"]
    assert (email["claims"], email["influenced"]) == (["c4"], ["c3", "c5", "c6", "c7"])
    prompts = [entry["event"]["prompt"] for entry in result["history"] if entry["event"]["event"] == "called"]
    assert len(prompts) == 4
