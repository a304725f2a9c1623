"""What is sent to a worker, and what it checks, without a cluster."""

import asyncio
import os
import sys
import threading
from dataclasses import replace

import pytest

import moot
from moot.cluster import bundle as bundle_module
from moot.cluster.rpc import ConnectionLost, RpcPeer
from moot.cluster.worker_config import make_arm_config
from moot.design.build import make_design
from moot.models.errors import AttemptError
from moot.table.prompts import ANSWER_ONLY
from moot.util.errors import MootError

pytest.importorskip("distributed")

KEY = "sk-test-" + "k3" * 12  # Not written out, since one test sends this file.


@pytest.fixture
def pack(tmp_path, monkeypatch):
    (home := tmp_path / "home").mkdir()
    monkeypatch.chdir(home)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setenv("PYTHONPATH", "")
    monkeypatch.setenv("OPENAI_API_KEY", KEY)

    def packed(files, **arm):
        for name, text in {"tasks.csv": "question,answer\n1 + 1?,2\n", **files}.items():
            (home / name).parent.mkdir(exist_ok=True)
            (home / name).write_text(text)
        arm = arm or {"protocol": "external", "command": ["python", "team.py"]}
        designed = make_design(
            moot.Study(tasks="tasks.csv", models={"m": "openai/x"}, arms={"a": {"agents": "m", **arm}})
        )
        return bundle_module.Packer(designed, home / "out", packed.notices.append).pack(
            make_arm_config(designed.arms["a"])
        )

    packed.notices = []
    return packed


def names(bundle):
    return {os.path.relpath(path, bundle.base) for path in bundle.files}


def test_code_and_what_it_names_are_sent_but_never_gold_or_hidden_files(pack):
    team = "import helper\nNAMES = ['prompts', 'tasks.csv', '.env', 'out', '.', '..']"
    others = ("helper.py", "prompts/a.txt", "prompts/.token", ".env", "out/store", "unrelated.txt")
    assert names(pack({"team.py": team} | dict.fromkeys(others, ""))) == {"team.py", "helper.py", "prompts/a.txt"}


def test_a_file_that_holds_a_key_is_refused(pack):
    with pytest.raises(MootError, match=r"keys\.json holds an API key") as refused:
        pack({"team.py": "open('keys.json')", "keys.json": KEY})
    assert KEY not in str(refused.value)


def test_large_data_stays_with_a_warning(pack, monkeypatch):
    monkeypatch.setattr(bundle_module, "_MAX_MEGABYTES", 0)
    assert names(pack({"team.py": "open('big.bin')", "big.bin": "x"})) == {"team.py"}
    assert "big.bin is over 0 MB" in pack.notices[0]


def test_a_worker_notices_a_missing_library_and_a_different_module(pack, tmp_path):
    bundle = pack({"team.py": "import json, numpy"})
    assert bundle.libraries == ["numpy"]
    assert bundle.unpack(tmp_path / "worker").arm.base.is_relative_to(tmp_path / "worker")
    with pytest.raises(MootError, match="imports not_installed, which is not installed there"):
        replace(bundle, libraries=["not_installed"]).unpack(tmp_path / "worker")
    with pytest.raises(MootError, match="numpy is not the same there"):
        replace(bundle, modules={"numpy": "another hash"}).unpack(tmp_path / "worker")


def test_a_closure_travels_with_moots_own_prompts_and_a_lock_cannot(pack, tmp_path):
    def holding(value):
        async def protocol(table):
            return value

        return protocol

    arm = pack({}, protocol=holding(ANSWER_ONLY)).unpack(tmp_path / "worker").arm
    assert asyncio.run(arm.protocol(None)) == ANSWER_ONLY
    os.chdir(tmp_path / "home")
    with pytest.raises(MootError, match="cannot be sent to workers"):
        pack({}, protocol=holding(threading.Lock()))


async def test_rpc_carries_errors_and_cancellation_in_any_pieces():
    waiting, cancelled = asyncio.Event(), asyncio.Event()

    def refuse():
        raise AttemptError("busy", "later", wait=3)

    async def wait():
        waiting.set()
        try:
            await asyncio.Future()
        finally:
            cancelled.set()

    near = RpcPeer(lambda data: [far.receive(bytes([byte])) for byte in data], {})
    far = RpcPeer(near.receive, {"refuse": refuse, "wait": wait, "bug": lambda: 1 / 0})
    with pytest.raises(AttemptError) as fault:
        await near.call("refuse")
    assert (fault.value.kind, fault.value.message, fault.value.wait) == ("busy", "later", 3)
    with pytest.raises(MootError, match="ZeroDivisionError"):
        await near.call("bug")
    asking = asyncio.create_task(near.call("wait"))
    await waiting.wait()
    asking.cancel()
    await cancelled.wait()
    near.mark_lost()
    with pytest.raises(ConnectionLost):
        await near.call("wait")
