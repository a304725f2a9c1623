"""Whole studies on servers that fail."""

import random
from collections import Counter

import pytest
from msgspec.structs import replace

from tests.faults.checks import figures, seeds, stored_replies
from tests.models.helpers import KEY
from tests.models.test_provider_replies import TOO_LARGE
from tests.models.test_retries import PASSING
from tests.support.server import Server, error
from tests.support.simulator import Agents, write_study
from tests.support.studies import run


def is_about(body, *numbers):
    return any(f"What is {number} plus" in body["messages"][0]["content"] for number in numbers)


@pytest.mark.parametrize("rules", [{}, {"cap": {"tokens": 10**9}}], ids=["plain", "under a cap"])
def test_a_fifth_of_requests_failing_gives_the_clean_result(tmp_path, rules):
    agents, tries, failures = Agents(0.6, 0.7), Counter(), Counter()

    def flaky(body):
        tries[body["seed"]] += 1
        chance = random.Random(f"{body['seed']} {tries[body['seed']]}")
        if chance.random() >= 0.2:
            return agents(body)
        failures[failure := chance.choice(PASSING)] += 1
        return failure()

    with Server(agents) as server:
        file = write_study(tmp_path, server.url, 6, **rules)
        clean = run(file, tmp_path / "clean.moot")
        server.respond = flaky
        result = run(file)
    assert figures(result, without=["paid"]) == figures(clean, without=["paid"])
    assert result.paid == replace(clean.paid, failed_attempts=result.paid.failed_attempts)
    assert len(failures) == len(PASSING) and 0.15 < failures.total() / tries.total() < 0.25


def test_missing_tasks_widen_the_interval_and_the_next_run_fills_them(tmp_path):
    agents = Agents(0.3, 0.9)
    with Server(lambda body: error(500, "oops") if is_about(body, 3, 7) else agents(body)) as server:
        file = write_study(tmp_path, server.url, 16, baselines=["vote"], match="calls")
        incomplete = run(file)
        server.respond, first = agents, len(server.requests)
        filled = run(file)
        assert all(is_about(body, 3, 7) for body in server.requests[first:])
        assert figures(filled) == figures(run(file, tmp_path / "clean.moot"))
    assert [(result.tasks, result.arms["team"].missing) for result in (incomplete, filled)] == [(16, 2), (16, 0)]
    (low, high), (inner_low, inner_high) = (result.comparisons[0].interval for result in (incomplete, filled))
    assert low <= inner_low and inner_high <= high and high - low > inner_high - inner_low


def test_a_rate_limit_on_the_teams_long_prompts_names_no_winner_and_the_next_run_recovers(tmp_path):
    agents = Agents(0.3, 0.9)

    def limited(body):
        return error(413, TOO_LARGE.format(6000, 7000)) if len(body["messages"]) > 1 else agents(body)

    with Server(limited) as server:
        file = write_study(tmp_path, server.url, 12, baselines=["vote"], match="calls")
        result = run(file)
        assert result.arms["team"].missing and "wins" not in result.comparisons[0].verdict
        server.respond = agents
        assert figures(run(file)) == figures(run(file, tmp_path / "clean.moot"))


def test_overflows_are_mended_by_a_run_on_a_wider_window(tmp_path):
    agents = Agents()

    def narrow(body):
        return error(400, "prompt is too long") if is_about(body, 3) and len(body["messages"]) > 1 else agents(body)

    with Server(narrow) as server:
        file = write_study(tmp_path, server.url, 6, baselines=["vote"], match="calls")
        overflowed = run(file)
        server.respond = agents
        mended, clean = run(file), run(file, tmp_path / "clean.moot")
    assert figures(overflowed)["arms"] != figures(mended)["arms"] == figures(clean)["arms"]


def test_a_quota_that_runs_out_leaves_a_verdict_and_the_study_resumes(tmp_path, command):
    agents = Agents()
    with Server(lambda body: agents(body) if server.calls < 100 else error(402, "No credit")) as server:
        file = write_study(tmp_path, server.url, 5, model={"concurrency": 1})
        status, output, errors = command("run", file, "--json")
        assert (status, errors.count("\n"), figures(output)["paid"]["calls"]) == (3, 1, 100) and "quota" in errors
        assert 0 < figures(output)["tasks"] < 5
        server.respond, first, kept = agents, len(server.requests), stored_replies(tmp_path / "study.moot")
        resumed = run(file)
        assert not seeds(server.requests[first:]) & kept.keys()
        assert figures(resumed) == figures(run(file, tmp_path / "clean.moot"))


@pytest.mark.parametrize(
    ("refusal", "expected"),
    [
        (lambda _: error(401, "Incorrect API key provided."), "refused the key in STUDY_KEY"),
        (lambda _: error(404, "The model `simulated` does not exist."), "no such model"),
    ],
)
def test_a_bad_key_or_model_is_one_line_with_no_retry(tmp_path, command, monkeypatch, refusal, expected):
    monkeypatch.setenv("STUDY_KEY", KEY)
    with Server(refusal) as server:
        file = write_study(tmp_path, server.url, 200, model={"api_key_env": "STUDY_KEY", "concurrency": 8})
        status, output, errors = command("run", file)
    assert (status, output, errors.count("\n")) == (2, "", 1) and expected in errors
    assert len(server.requests) <= 8


def test_a_dead_server_is_one_line(tmp_path, command):
    with Server(Agents()) as server:
        file = write_study(tmp_path, server.url, 200)
    status, output, errors = command("run", file)
    assert (status, output, errors.count("\n")) == (2, "", 1) and f"cannot reach {server.url}" in errors


@pytest.mark.parametrize("in_url", [False, True], ids=["in the environment", "in the address"])
def test_a_key_that_the_server_echoes_reaches_no_file_and_no_output(tmp_path, command, monkeypatch, caplog, in_url):
    agents, folder = Agents(), tmp_path / "study.moot"

    def indiscreet(body):
        if is_about(body, 0):
            return error(400, f"Bad request from {KEY}")
        if is_about(body, 1):
            return error(400, f"The prompt is too long for {KEY[:12]}***")
        return f"You sent {KEY}. {agents(body)}"

    monkeypatch.setenv("STUDY_KEY", KEY)
    caplog.set_level("DEBUG")
    with Server(indiscreet) as server:
        url, model = (f"{server.url}?key={KEY}", {}) if in_url else (server.url, {"api_key_env": "STUDY_KEY"})
        file = write_study(tmp_path, url, 4, model=model, match="calls")
        outputs = [command("run", file), command("report", folder, "--json")]
        outputs += [command("export", folder, "--format", form) for form in ("jsonl", "csv")]
        server.respond = lambda _: error(401, f"{KEY} has been revoked")
        outputs.append(command("run", file))
        assert KEY in str((server.paths[0], server.headers[0]))
    assert [status for status, *_ in outputs] == [0, 0, 0, 0, 2]
    written = {file.name: file.read_bytes() for file in folder.rglob("*") if file.is_file()}
    assert b"[key]" in written["store.sqlite"] and {"report.html", "calls.csv"} <= written.keys()
    written["output"] = repr([outputs, caplog.text]).encode()
    assert [name for name, held in written.items() if KEY[:12].encode() in held or KEY[-12:].encode() in held] == []
