"""The sandbox's guards, tried on files and a server that the tests set up."""

import socket

import pytest

from moot.grading.grader import Grader
from moot.records.question import Gold, Question, Task
from moot.sandbox import isolation, sandbox
from moot.sandbox.isolation import Isolation
from moot.util.errors import MootError

TASK = Task(Question(id="t", kind="code", text=""), Gold("", tests=("assert f() == 1",)))


@pytest.fixture
def script(sandboxed):
    return lambda code: sandboxed.run(sandboxed.grader.run_python(code))


def test_a_script_prints_and_shows_its_last_value(script):
    assert script("import math, decimal\nprint('a')\nmath.factorial(4)") == "a\n24"


def test_there_is_no_network(script):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        output = script(f"import socket\nsocket.create_connection({server.getsockname()!r}, 5)")
        assert output.startswith(("exception: ConnectionRefusedError", "exception: OSError"))
        with pytest.raises(BlockingIOError):
            server.accept()


def test_the_users_files_can_be_neither_read_nor_written(script, tmp_path):
    file = tmp_path / "gold.txt"
    file.write_text("42")
    assert "FileNotFoundError" in script(f"open({str(file)!r}).read()")
    assert "FileNotFoundError" in script(f"open({str(file)!r}, 'w').write('0')")
    assert "FileNotFoundError" in script(f"open({__file__!r}).read()")
    assert file.read_text() == "42"


def test_the_users_environment_is_not_passed_on(script, monkeypatch):
    monkeypatch.setenv("MOOT_TEST_SETTING", "1")
    assert script("import os\n'MOOT_TEST_SETTING' in os.environ") == "False"


def test_scratch_files_are_capped_and_last_for_one_run(script):
    assert script("open('note', 'w').write('abc')") == "3"
    assert "FileNotFoundError" in script("open('note').read()")
    assert "OSError" in script(f"with open('big', 'wb') as file: file.write(bytes({2 * isolation.DISK}))")


def test_memory_is_capped(script):
    assert script(f"bytearray({2 * isolation.MEMORY})").startswith("out of memory")


def test_output_is_capped(script):
    output = script("while True: print('x' * 100_000)")
    assert output.endswith("[output cut]\ntoo much output")
    assert len(output) < sandbox.KEPT_OUTPUT + 100


def test_a_program_that_computes_for_ever_times_out(script, monkeypatch):
    monkeypatch.setattr(isolation, "CPU_SECONDS", 1)
    assert script("while True: pass") == "timeout"


def test_a_program_that_waits_for_ever_times_out(script, monkeypatch):
    monkeypatch.setattr(sandbox, "WALL_SECONDS", 3)
    assert script("import time\ntime.sleep(500)") == "timeout"


def test_threads_are_allowed_and_processes_are_not(script):
    if isolation.seccomp_filter() is None or isolation.find_installed()[0].is_container:
        pytest.skip("needs bubblewrap on x86-64 or Arm")
    assert script("import threading\nt = threading.Thread(target=print, args=[1])\nt.start()\nt.join()") == "1"
    assert "PermissionError" in script("import os\nos.fork()")


@pytest.mark.parametrize("broken", [False, True])
async def test_with_no_working_sandbox_code_is_refused(monkeypatch, tmp_path, broken):
    monkeypatch.setattr(isolation, "find_installed", lambda: [Isolation("bubblewrap", str(tmp_path / "gone"))] * broken)
    grader, trace = Grader(), tmp_path / "ran"
    with pytest.raises(MootError, match=r"Install bubblewrap.*--unsafe-code"):
        grader.check([TASK])
    with pytest.raises(MootError, match="only in a sandbox"):
        await grader.score(f"open({str(trace)!r}, 'w')", TASK)
    assert not trace.exists()


async def test_the_unsafe_flag_runs_code_with_no_sandbox(monkeypatch):
    monkeypatch.setattr(isolation, "find_installed", list)
    grader = Grader(unsafe_code=True)
    assert (await grader.score("def f(): return 1", TASK)).score == 1
    await grader.close()


def test_the_unsafe_flag_does_not_turn_off_a_sandbox_that_works(sandboxed):
    assert sandbox.Sandbox(unsafe=True).require() != isolation.NO_ISOLATION


@pytest.mark.parametrize("engine", ["docker", "podman"])
def test_a_container_gets_no_network_and_no_mounts(engine):
    command = " ".join(Isolation(engine, engine).command("pass", "name", None))
    assert all(part in command for part in ("--network none", "--read-only", "--memory", "--pids-limit"))
    assert not any(part in command for part in ("--volume", "--mount", " -v ", "--privileged"))
