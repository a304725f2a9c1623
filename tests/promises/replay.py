"""Replay copies of the recorded folders, and write down what happened for the tests to judge.

This is a process of its own, so that it can import another copy of moot. That also keeps the suite's patches away from
the recordings, and their modules and prompts away from the other tests.
"""

import asyncio
import json
import shutil
import socket
import sys
import traceback
from importlib.util import find_spec
from pathlib import Path

import moot
from moot.util.relaxed_gc import relaxed_gc
from tests.promises.folders import PORT, RELEASES, TRACES, command, effects, expected, imported, run, sign, stored_keys

STUDIES = sorted(RELEASES.glob("*/studies/*"))
DOCKETS = sorted(RELEASES.glob("*/dockets/*"))


def name_of(recording):
    return f"{recording.parents[1].name}-{recording.name}"


def obstacle(recording):
    """Why this machine cannot replay the recording, if it cannot."""
    if recording.name in ("code", "repair") and not shutil.which("bwrap"):
        return "needs bubblewrap"
    if recording.name.endswith("-server") and not find_spec("mcp"):
        return "needs the mcp extra"
    if recording.name == "functions" and (python := expected(recording)["python"]) != "{}.{}".format(*sys.version_info):
        return f"needs Python {python}, since a function that is a model is known by its bytecode"
    return None


def is_imported(recording):
    return (recording / "transcripts.jsonl").exists() or (recording / TRACES).exists()


def watching(folder, store, action):
    """What the action gave, with whatever it added to the store and whatever ran of the user's."""
    keys, lines = stored_keys(folder / store), len(effects(folder))
    gave = action()
    added = {kind: sorted({*now} - {*keys[kind]}) for kind, now in stored_keys(folder / store).items()}
    return {"gave": gave, "added": added | {"effects": effects(folder)[lines:]}}


def report(folder):
    return watching(folder, "study.moot", lambda: command(folder, "report", "study.moot"))


def offline(folder):
    return watching(folder, "study.moot", lambda: run(folder, offline=True))


def rerun(folder):
    seen = {} if is_imported(folder) else watching(folder, "study.moot", lambda: run(folder))
    if folder.name == "signed":
        seen["audit"] = command(folder, "audit", "study.moot")
        # A report never replaces a signed record, so it is moved away before another is signed.
        (folder / "study.moot/decision.md").unlink()
    return seen | {"fingerprints": sign(folder, "auditor")}


def audits(folder):
    return [command(folder, "audit", "docket", *asked["flags"]) for asked in expected(folder)["audits"]]


def resume(folder):
    """Take the steps of a waiting case again. Then run an old approval, and give a new one with an old secret."""
    application = imported(folder / "application.py")

    async def again():
        async with application.docket() as docket:
            await application.waiting(docket)

    seen = watching(folder, "docket", lambda: asyncio.run(again())) | {"before": command(folder, "audit", "docket")}
    lines = len(effects(folder))
    with application.docket() as docket:
        application.approve(docket.sign_in("supervisor", expected(folder)["secret"]), docket.case("waiting"))
        for case in docket.cases():
            case.execute()
    return seen | {"after": command(folder, "audit", "docket"), "effects": effects(folder)[lines:]}


def replay(scratch):
    """Each step gets a fresh copy, so that none can mend the folder for the next."""
    seen = {}
    for recording in (*STUDIES, *DOCKETS):
        steps = [audits, resume] if recording in DOCKETS else [report, rerun, *[offline] * (not is_imported(recording))]
        for step in () if obstacle(recording) else steps:
            name = f"{name_of(recording)} {step.__name__}"
            try:
                seen[name] = {"seen": step(shutil.copytree(recording, scratch / name / recording.name))}
            except Exception:
                seen[name] = {"error": traceback.format_exc()}
    return seen


if __name__ == "__main__":
    scratch = Path(sys.argv[1])
    # Holding the models' port without listening makes sure that no server is there. Several replays may share it.
    with relaxed_gc(), socket.socket() as held:
        held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        held.bind(("127.0.0.1", PORT))
        (scratch / "seen.json").write_text(json.dumps({"moot": moot.__file__, "steps": replay(scratch)}))
