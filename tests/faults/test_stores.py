"""A study whose folder is full, damaged, newer than moot or in use."""

import asyncio
import random
import shutil
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from moot.store.database import Database
from tests.faults.checks import figures, seeds, stored_replies
from tests.support.cli import moot_process
from tests.support.server import Server
from tests.support.simulator import Agents, write_study
from tests.support.studies import run

PAGE = 4096


@pytest.fixture
def server():
    with Server(Agents()) as server:
        yield server


@pytest.fixture
def file(tmp_path, server):
    return write_study(tmp_path, server.url, 4, model={"concurrency": 4})


@pytest.mark.parametrize("pages", [14, 25, 40])
def test_a_full_disk_stops_the_spending_and_loses_nothing(tmp_path, server, file, command, monkeypatch, pages):
    connect = Database._connect

    def on_a_small_disk(database):
        connection = connect(database)
        connection.execute(f"PRAGMA max_page_count = {pages}")
        return connection

    with monkeypatch.context() as patch:
        patch.setattr(Database, "_connect", on_a_small_disk)
        status, output, errors = command("run", file)
    assert (status, output, errors.count("\n")) == (2, "", 1) and "the disk is full" in errors
    kept, first = stored_replies(tmp_path / "study.moot"), len(server.requests)
    assert first <= len(kept) + 12
    resumed = run(file)
    assert not seeds(server.requests[first:]) & kept.keys()
    assert figures(resumed) == figures(run(file, tmp_path / "clean.moot"))


def test_a_damaged_page_is_named_or_harmless_and_never_changes_a_figure(tmp_path, server, file, command):
    clean, chance, refused = figures(run(file)), random.Random(0), 0
    whole, calls = (tmp_path / "study.moot" / "store.sqlite").read_bytes(), server.calls
    starts = chance.sample(range(0, len(whole), PAGE), 10)
    spoilt = [whole[:at] + chance.choice((bytes, chance.randbytes))(PAGE) + whole[at + PAGE :] for at in starts]
    for damaged in (whole[: len(whole) // 2], *spoilt):
        shutil.rmtree(tmp_path / "study.moot")
        (tmp_path / "study.moot").mkdir()
        (tmp_path / "study.moot" / "store.sqlite").write_bytes(damaged)
        status, output, errors = command("run", file, "--json")
        if status:
            refused += 1
            assert (status, errors.count("\n")) == (2, 1) and "store.sqlite is damaged" in errors
            assert (tmp_path / "study.moot" / "store.sqlite").read_bytes() == damaged
        else:
            assert figures(output) == clean
    assert refused > 5 and server.calls == calls


def test_a_newer_store_is_refused_by_every_command_and_left_as_it_was(tmp_path, server, file, command):
    run(file)
    store, calls = tmp_path / "study.moot" / "store.sqlite", server.calls
    with closing(sqlite3.connect(store)) as connection:
        connection.execute("PRAGMA user_version = 99")
    before = store.read_bytes()
    for arguments in (("run", file), ("report", store.parent), ("export", store.parent)):
        status, output, errors = command(*arguments)
        assert (status, output, errors.count("\n")) == (2, "", 1) and "Upgrade moot" in errors
    assert (store.read_bytes(), server.calls) == (before, calls)


def test_a_second_process_is_turned_away_and_the_first_is_none_the_worse(tmp_path, server, file, command):
    agents, part_way, released = Agents(), threading.Event(), threading.Event()

    async def respond(body):
        while server.calls >= 60 and not released.is_set():
            part_way.set()
            await asyncio.sleep(0.05)
        return agents(body)

    server.respond = respond
    with ThreadPoolExecutor() as threads:
        first = threads.submit(run, file)
        try:
            assert part_way.wait(120)
            second = moot_process("run", file)
            status, output, _ = command("report", tmp_path / "study.moot", "--json")
        finally:
            released.set()
    assert (second.returncode, second.stderr.count("\n")) == (2, 1) and "Another moot process" in second.stderr
    assert (status, figures(output)["complete"]) == (0, False)
    assert first.result().paid.calls == server.calls
    assert figures(first.result()) == figures(run(file, tmp_path / "clean.moot"))
