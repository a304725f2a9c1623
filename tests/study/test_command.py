"""`moot run` as a user or a script meets it."""

import asyncio
import json
import signal
import subprocess
import threading

import pytest

from tests.support.cli import MOOT, moot, moot_process
from tests.support.server import Server, error
from tests.support.simulator import Agents, write_study, write_tasks


def test_a_task_file_and_a_server_are_enough(tmp_path):
    write_tasks(tmp_path / "questions.jsonl", 8)
    with Server(Agents()) as server:
        arguments = "run", "questions.jsonl", "--model", "openai/any", "--base-url", server.url
        shown = moot(*arguments, "--verbose", cwd=tmp_path, env={"OPENAI_API_KEY": "for-another-host"})
        result = json.loads(moot(*arguments, "--json", cwd=tmp_path).stdout)
    assert shown.returncode == 0
    for words in ("Verdict: ", "On 8 tasks", "  self-revision (", "No answer", "Cut off", "0 (no discussion)"):
        assert words in shown.stdout
    assert not any("Authorization" in headers for headers in server.headers)
    assert (result["format"], result["tasks"], result["complete"]) == (1, 8, True)
    assert (result["paid"]["calls"], result["paid"]["cost"]) == (server.calls, None)
    assert [len(figures["agents"]) for figures in result["arms"]["team"]["rounds"]] == [3, 3, 3]
    assert [baseline["name"] for baseline in result["comparisons"][0]["baselines"]] == ["vote", "self-revision"]


def test_exit_statuses(tmp_path):
    with Server(Agents(0.0, 1.0)) as server:
        file = write_study(tmp_path, server.url, 12, baselines="vote")
        withheld = moot("run", file, "--require", "team wins")
        assert withheld.returncode == 1 and "because of the failed check zero_score" in withheld.stderr
        allowed = moot("run", file, "--require", "team wins", "--allow", "zero_score", "--allow", "timing")
        assert allowed.returncode == 0 and "team wins (allowing the failed check zero_score)" in allowed.stdout
        file = write_study(tmp_path, server.url, 12, baselines="vote", allow="zero_score")
        assert moot("run", file, "--require", "team wins", "--allow", "timing").returncode == 0
        assert moot("run", file, "--require", "team wins").returncode == 0
        capped = write_study(tmp_path, server.url, 12, name="capped.yaml", cap={"tokens": 9000})
        assert moot("run", capped, "--require", "team wins").returncode == 3
    failed = moot("run", file, "--offline", "--require", "equivalent", "--json")
    assert (failed.returncode, json.loads(failed.stdout)["comparisons"][0]["verdict"]) == (1, "team wins")
    mistyped = moot("run", file, "--require", "team win")
    assert (mistyped.returncode, mistyped.stdout) == (2, "")


def test_the_quick_form_stops_on_cut_off_replies_and_its_flags_mend_that(tmp_path):
    write_tasks(tmp_path / "questions.jsonl", 14)
    with Server(Agents()) as server:
        quick = "run", "questions.jsonl", "--model", "openai/any", "--base-url", server.url
        for flags in ([], ["--offline"]):
            stopped = moot(*quick, "--max-tokens", "4", *flags, cwd=tmp_path)
            shown = " ".join((stopped.stdout + stopped.stderr).split())
            assert stopped.returncode == 3 and shown.count("with --max-tokens") == 1 and "it again" not in shown
        assert moot(*quick, "--max-tokens", "200", "--allow", "timing", cwd=tmp_path).returncode == 0


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        (["--allow", "cutoffs"], "Did you mean 'cut_offs'?"),
        (["--max-tokens", "9"], "'max_tokens'"),
        (["--reasoning-effort", "low"], "'reasoning_effort'"),
    ],
)
def test_a_wrong_flag_is_refused_before_any_call(tmp_path, flags, advice):
    with Server(Agents()) as server:
        refused = moot("run", write_study(tmp_path, server.url, 2), *flags)
    assert (refused.returncode, server.calls) == (2, 0) and advice in refused.stderr


def test_a_bad_key_is_one_line_without_the_key(tmp_path):
    with Server(lambda body: error(401, "Incorrect API key provided: made-up-secret-key")) as server:
        file = write_study(tmp_path, server.url, 5, model={"api_key_env": "KEY"})
        done = moot("run", file, env={"KEY": "made-up-secret-key"})
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert "made-up-secret-key" not in done.stderr


def test_an_interrupted_study_gives_its_verdict_so_far_and_resumes(tmp_path):
    agents, part_way, released = Agents(), threading.Event(), threading.Event()

    async def respond(body):
        while server.calls >= 200 and not released.is_set():
            part_way.set()
            await asyncio.sleep(0.01)
        return agents(body)

    with Server(respond) as server:
        file = write_study(tmp_path, server.url, 10, model={"concurrency": 2})
        with subprocess.Popen(
            [*MOOT, "run", file, "--json"], stdout=subprocess.PIPE, stderr=subprocess.PIPE
        ) as process:
            assert part_way.wait(120)
            process.send_signal(signal.SIGINT)
            assert any(line.startswith(b"Stopping.") for line in process.stderr)
            released.set()
            stopped = json.loads(process.communicate()[0])
        resumed = json.loads(moot("run", file, "--json").stdout)
    assert (process.returncode, stopped["complete"], stopped["stopped"]) == (3, False, "it was interrupted")
    assert 0 < stopped["tasks"] < resumed["tasks"] == 10
    assert resumed["paid"]["calls"] == server.calls


@pytest.mark.real_model
def test_a_small_study_on_the_real_embedded_model(tmp_path):
    study = {
        "tasks": {"path": "generated/word-problems", "difficulty": 1, "limit": 2},
        "models": {"tiny": {"model": "local/HuggingFaceTB/SmolLM2-135M-Instruct", "max_tokens": 40, "concurrency": 3}},
        "arms": {"team": {"protocol": "debate", "agents": ["tiny"] * 2, "rounds": 1}},
        "baselines": ["vote"],
        "match": "calls",
        "prompt": {"examples": {"path": "generated/word-problems", "difficulty": 1, "limit": 2}},
    }
    (tmp_path / "study.yaml").write_text(json.dumps(study))
    done = moot_process("run", tmp_path / "study.yaml", "--json", timeout=550)
    if done.returncode == 2 and "cannot download" in done.stderr:
        pytest.skip(done.stderr.splitlines()[-1])
    result = json.loads(done.stdout)
    assert (result["complete"], result["arms"]["team"]["charged"]["calls"]) == (True, 4)
    assert result["arms"]["team"]["unanswered"] < 2
    assert result["comparisons"][0]["baselines"][0]["runs"] == 4
    assert result["paid"]["input_tokens"] > result["paid"]["cached_tokens"] > 0
    assert moot("run", tmp_path / "study.yaml", "--json", "--offline").stdout == done.stdout
