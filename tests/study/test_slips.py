"""A newcomer's ordinary slips, and what moot says to do next."""

import pytest

from tests.support.cli import moot, moot_process
from tests.support.server import Server
from tests.support.simulator import Agents, write_study


@pytest.fixture
def url():
    with Server(Agents()) as server:
        yield server.url


def said(done):
    return " ".join((done.stdout + done.stderr).split())


def test_output_that_is_not_utf_8_still_gets_the_verdict(tmp_path, url):
    file = write_study(tmp_path, url, 2, arms={"\u7d44": {"protocol": "debate", "agents": ["small"] * 2}})
    done = moot_process("run", file, "--verbose", env={"PYTHONIOENCODING": "ascii"})
    assert done.returncode == 0 and '"\\u7d44" (debate) scored' in done.stdout


def test_a_stop_that_would_only_recur_says_what_to_change(tmp_path, url):
    file = write_study(tmp_path, url, 2, cap={"tokens": 1500})
    assert "Raise 'cap' and run it again to finish." in said(moot("run", file))
    assert "Run it again without --offline to finish." in said(moot("run", file, "--offline"))


def test_a_study_file_and_its_folder_are_told_apart(tmp_path, url):
    moot("run", write_study(tmp_path, url, 1, baselines=[]))
    for slip, meant in [
        ("report study.yaml", "study.moot?"),
        ("run study.moot", "study.yaml?"),
        ("run study", "study.yaml?"),
    ]:
        done = moot(*slip.split(), cwd=tmp_path)
        assert done.returncode == 2 and meant in done.stderr


@pytest.mark.parametrize(("flag", "value"), [("--model", "qwen3:8b"), ("--base-url", "nowhere"), ("--kind", "numbr")])
def test_a_mistaken_flag_is_named(tmp_path, url, flag, value):
    done = moot("run", "tasks.csv", "--model", "openai/any", "--base-url", url, flag, value, cwd=tmp_path)
    assert done.returncode == 2 and done.stderr.startswith(f"moot: {flag}: ")


@pytest.mark.parametrize(
    ("keys", "told"),
    [
        ({"team": {"agents": 3}}, "agents: should name a model for each agent"),
        ({"baselines": None}, "baselines: has no value"),
        ({"cap": 20}, "cap: should name its unit, as in '{cost: 0.02}' for dollars or '{tokens: 3000}'."),
        ({"cap": {"cost": 20}}, "or cap on tokens."),
    ],
)
def test_a_wrong_value_is_told_the_right_shape(tmp_path, url, keys, told):
    assert told in moot("run", write_study(tmp_path, url, 1, **keys)).stderr


def test_an_inconclusive_study_gives_one_piece_of_advice(tmp_path, url):
    shown = said(moot("run", write_study(tmp_path, url, 2), "--verbose"))
    assert (
        "Verdict: inconclusive" in shown
        and "More tasks may settle it" in shown
        and "more tasks would prob" not in shown
    )
    assert shown.count("Ship ") == 1 and "Until then use" not in shown
    assert "for that baseline alone" in shown
