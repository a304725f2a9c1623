"""What a command can see, and what stops it. Every program here ends by itself, and soon."""

import asyncio
import shutil
import socket
import subprocess
import sys
import tempfile
import uuid
import venv
from pathlib import Path

import psutil
import pytest

from moot.records.repair import Repository
from moot.sandbox.workspaces import Workspaces
from moot.util.errors import MootError
from tests.support.repositories import commit
from tests.support.waiting import until

PLAIN = Repository(files={"a.py": "x = 1\n"})


def sleeper():
    """A command that sleeps for a minute, and a function that says whether it is still there."""
    seconds = f"60.{uuid.uuid4().int}"
    return f"sleep {seconds}", lambda: any(
        p.info["cmdline"] == ["sleep", seconds] for p in psutil.process_iter(["cmdline"])
    )


async def test_a_command_has_no_network_no_variables_and_no_host_files(workspaces, tmp_path, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "sk-private")
    (tmp_path / "private.txt").write_text("sk-private")
    copy = await workspaces.checkout(PLAIN)
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        command = f"env; cat /proc/*/environ {tmp_path}/private.txt {__file__}; echo > /dev/tcp/127.0.0.1/{port}"
        result = await copy.run(f"{command}; touch {sys.prefix}/lib/new", seconds=60)
    assert "sk-private" not in result.output and "PYTHONHASHSEED=0" in result.output
    assert result.output.count("No such file") == 2
    assert "Connection refused" in result.output and "Read-only file system" in result.output


@pytest.mark.parametrize("install", ["editable", "copy"])
async def test_only_the_copy_of_the_project_can_be_imported_or_read(workspaces, tmp_path, install):
    clone, fix = tmp_path / "my clone", "state = 'the fix'\n"
    folder = "code" if install == "editable" else "src"
    names = [f"{folder}/{name}.py" for name in ("shop/__init__", "single", "space/ours/__init__")]
    base = commit(clone, "Bug", dict.fromkeys(names, "state = 'bug'\n"))
    commit(clone, "Fix", dict.fromkeys(names, fix))
    venv.create(clone / ".venv", symlinks=True)
    [site] = (clone / ".venv").glob("lib/*/site-packages")
    if install == "editable":
        (site / "shop.pth").write_text(str(clone / folder))
    else:
        for place in (site, site / "pip" / "_vendor"):
            shutil.copytree(clone / folder, place, dirs_exist_ok=True)
    (site / "moot" / "tasks").mkdir(parents=True)
    (site / "moot" / "tasks" / "template.py").write_text(fix)
    (site / "space").mkdir(exist_ok=True)
    (site / "space" / "theirs.py").write_text("state = 'dependency'\n")
    copy = await workspaces.checkout(Repository(repo=str(clone), commit=base, python="my clone/.venv/bin/python"))
    program = (
        "import shop, single; from space import ours, theirs; print(*(m.state for m in (shop, single, ours, theirs)))"
    )
    search = f"grep -Rl 'the fix' '{clone}'; find '{clone}' ! -type d ! -path '*/.venv/*'"
    result = await copy.run(f"cd /; python -c '{program}'; {search}", seconds=60)
    assert result.output == "bug bug bug dependency\n"


async def test_a_folder_that_would_replace_a_standard_module_is_not_on_the_path(workspaces):
    copy = await workspaces.checkout(Repository(files={"src/json.py": "", "lib/mine.py": ""}))
    assert (await copy.run("python -c 'import json, mine; json.loads'", seconds=60)).status == 0


async def test_a_quick_second_edit_is_not_hidden_by_a_compiled_file(workspaces):
    copy, seen = await workspaces.checkout(PLAIN), []
    for value in "23":
        await copy.run(f"echo 'x = {value}' > a.py; touch -d 2020-01-01 a.py", seconds=60)
        seen.append((await copy.run("python -c 'import a; print(a.x)'", seconds=60)).output)
    assert seen == ["2\n", "3\n"]


EAT = "python -c 'import time; x = b\"x\" * (%d << 20); time.sleep(60)'"


@pytest.mark.parametrize(
    ("limit", "command"),
    [
        ("time", "exec >&- 2>&-; wait"),
        ("processes", "for n in $(seq 40); do SLEEP & done; wait"),
        (
            "processes",
            "python -c 'import threading as t; t.stack_size(65536); [t.Timer(60, id).start() for _ in [0] * 40]'",
        ),
        ("memory", f"{EAT % 90} & {EAT % 90}"),
        ("disk", "head -c 12M /dev/zero >> a.py; head -c 12M /dev/zero > /tmp/large; wait"),
        ("disk", "mkdir many; cd many; seq 2500 | xargs touch"),
        ("disk", "exec 3> held; rm held; head -c 12M /dev/zero >&3; wait"),
        ("output", "yes | head -c 20M; wait"),
        (None, "true"),
    ],
)
async def test_a_limit_ends_every_process_and_leaves_a_usable_copy(workspaces, limit, command):
    copy, (sleep, is_running) = await workspaces.checkout(PLAIN), sleeper()
    text = f"(setsid {sleep} &); {sleep} & {command.replace('SLEEP', sleep)}"
    result = await copy.run(text, seconds=0.3 if limit == "time" else 50)
    assert result.limit == limit and len(result.output) < 3 << 20 and not is_running()
    assert (await copy.run("echo > b.py", seconds=50)).status == 0


async def test_one_process_that_eats_memory_gets_an_error(workspaces):
    result = await (await workspaces.checkout(PLAIN)).run(EAT % 200, seconds=50)
    assert result.limit is None and "MemoryError" in result.output


async def test_cancelling_ends_the_command_and_closing_removes_even_deep_folders(workspaces):
    copy, (sleep, is_running) = await workspaces.checkout(PLAIN), sleeper()
    nest = f"chmod 0 a.py; for n in $(seq 25); do mkdir {'d' * 200}; cd d*; done; chmod 0 ."
    running = asyncio.create_task(copy.run(f"{nest}; {sleep}", seconds=50))
    await asyncio.to_thread(until, is_running)
    running.cancel()
    await asyncio.wait([running])
    assert not is_running() and await (await copy.copy()).diff() == ""
    await workspaces.close()
    assert not copy.path.parents[1].exists()


async def test_a_killed_moot_leaves_no_process_and_the_next_removes_its_files(workspaces, tmp_path, monkeypatch):
    sleep, is_running = sleeper()
    program = f"""
import asyncio
from moot.records.repair import Repository
from moot.sandbox.workspaces import Workspaces
asyncio.run(Workspaces().checkout(Repository(setup={sleep!r})))
"""
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with subprocess.Popen([sys.executable, "-c", program]) as killed:
        try:
            until(is_running)
            [left] = tmp_path.glob("moot-workspaces-*")
            await workspaces.checkout(PLAIN)
            assert left.exists()
        finally:
            killed.kill()
    until(lambda: not is_running(), 30)
    await workspaces.close()
    await workspaces.checkout(PLAIN)
    assert not left.exists()


async def test_without_a_sandbox_commands_run_only_if_asked(tmp_path, monkeypatch):
    (tmp_path / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("SOME_API_KEY", "sk-private")
    async with Workspaces() as workspaces:
        with pytest.raises(MootError, match=r"Install bubblewrap.*--unsafe-code"):
            await workspaces.checkout(PLAIN)
    async with Workspaces(unsafe=True) as workspaces:
        copy, (sleep, is_running) = await workspaces.checkout(PLAIN), sleeper()
        command = f"{sleep} & cd /; python -c 'import a; print(a.__file__)'; echo x$SOME_API_KEY > /moot/out/seen"
        result = await copy.run(command, seconds=50, writable={"/moot/out": tmp_path})
    assert result.output == "/moot/workspace/a.py\n" and Path(tmp_path, "seen").read_text() == "x\n"
    until(lambda: not is_running(), 30)
