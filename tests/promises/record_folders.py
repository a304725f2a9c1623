"""Run each of the scenarios, and keep what it stored. A study that any release has recorded is left alone.

python -m tests.promises.record_folders 0.2
"""

import asyncio
import csv
import gzip
import json
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import moot
from tests.promises.folders import EXPECTED, PORT, RELEASES, TRACES, command, imported, run, sign
from tests.promises.simulator import respond, write_tasks
from tests.support.cli import moot as cli
from tests.support.server import Server

SCENARIOS = Path(__file__).with_name("scenarios")


def record_study(folder):
    if (folder / "transcripts.jsonl").exists():
        result = command(folder, "import", "transcripts.jsonl", "--out", "study.moot")
    elif (folder / TRACES).exists():
        result = command(folder, "import", TRACES, "--tasks", "questions.csv", "--out", "study.moot")
    else:
        if "tasks.jsonl" in next(folder.glob("study.*")).read_text():
            write_tasks(folder / "tasks.jsonl")
        if (folder / "study.yaml").exists():
            command(folder, "register", "study.yaml")
        result = run(folder)
    if folder.name == "preference":
        rate(folder)
        result = run(folder)
    assert result["complete"]
    assert not any(arm["missing"] for arm in result["arms"].values())
    signed = folder if folder.name == "signed" else shutil.copytree(folder, folder.with_name("copy"))
    python = "{}.{}".format(*sys.version_info)
    return {"python": python, "fingerprints": sign(signed, "analyst"), "result": result}


def rate(folder):
    """A script fills in the sheet, so that the folder has ratings."""
    assert cli("rate", "study.moot", "--export", "sheet.csv", cwd=folder).returncode == 0
    with (folder / "sheet.csv").open(encoding="utf-8-sig", newline="") as file:
        pairs = [row["pair"] for row in csv.DictReader(file)]
    (folder / "sheet.csv").write_text("pair,rater,better\n" + "".join(f"{pair},script,A\n" for pair in pairs))
    assert cli("rate", "study.moot", "--import", "sheet.csv", cwd=folder).returncode == 0


def record_docket(folder):
    application = imported(folder / "application.py")

    async def play():
        async with application.docket() as docket:
            return await application.history(docket)

    secret = asyncio.run(play())
    questions = [[], ["--source", "order"], *(["--case", case] for case in command(folder, "audit", "docket")["cases"])]
    audits = [{"flags": flags, "audit": command(folder, "audit", "docket", *flags)} for flags in questions]
    return {"secret": secret, "audits": audits}


def tidy(folder):
    for file in folder.rglob("*.sqlite"):
        with closing(sqlite3.connect(file)) as connection:
            connection.execute("VACUUM")
    for pattern in ("*.lock", "report.html", "summary.md"):
        for file in folder.rglob(pattern):
            file.unlink()


def record_folders(release):
    ignore = shutil.ignore_patterns("__pycache__")
    for scenario in sorted(SCENARIOS.iterdir()):
        governed = (scenario / "application.py").exists()
        kept = release / ("dockets" if governed else "studies") / scenario.name
        if scenario.is_dir() and not (kept.exists() or any(RELEASES.glob(f"*/studies/{scenario.name}"))):
            with TemporaryDirectory() as scratch, Server(respond, port=PORT):
                folder = shutil.copytree(scenario, Path(scratch, scenario.name), ignore=ignore)
                gave = record_docket(folder) if governed else record_study(folder)
                (folder / EXPECTED).write_bytes(gzip.compress(json.dumps(gave).encode(), mtime=0))
                tidy(folder)
                shutil.copytree(folder, kept, ignore=ignore)
            print(f"Recorded {scenario.name}.")


if __name__ == "__main__":
    print(f"Recording with {moot.__file__}.")
    record_folders(RELEASES / sys.argv[1])
