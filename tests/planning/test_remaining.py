"""What is left of a study whose folder holds calls."""

import json
import re

import pytest
from ruamel.yaml import YAML

from moot import run
from tests.support.cli import moot
from tests.support.server import Server, completion, error
from tests.support.shop import shop_study, tickets
from tests.support.simulator import Agents, write_study

KEYS = {"match": "calls", "baselines": ["vote"], "save_calls": False}


def plan(file):
    return json.loads(moot("plan", file, "--json").stdout)


@pytest.mark.parametrize("cap", [1200, 4000], ids=["no task finished", "some finished"])
def test_a_resume_and_a_plan_say_how_many_calls_remain(tmp_path, cap):
    with Server(Agents()) as server:
        first = moot("run", write_study(tmp_path, server.url, 6, cap={"tokens": cap}, **KEYS))
        file, stored = write_study(tmp_path, server.url, 6, **KEYS), server.calls
        planned, resumed = plan(file), moot("run", file)
    assert first.returncode == 3 and "Resuming" not in first.stderr + moot("run", file).stderr
    said = re.search(r"Resuming: (\d+) of 6 tasks are finished, and about (\d+) calls remain", resumed.stderr)
    assert (int(said[1]) > 0, int(said[2])) == (cap > 1200, pytest.approx(server.calls - stored, abs=2))
    assert (planned["paid"]["calls"], planned["remaining"]["calls"]) == (server.calls, server.calls - stored)
    assert plan(file)["remaining"]["calls"] == 0


def test_a_changed_study_is_credited_only_with_the_calls_that_it_can_use(tmp_path):
    with Server(Agents()) as server:
        file = write_study(tmp_path, server.url, 4, **KEYS)
        assert plan(file)["remaining"] is None
        moot("run", file)
        for change in ({"team": {"rounds": 3}}, {"prompt": "Be brief."}):
            file, stored = write_study(tmp_path, server.url, 4, **KEYS, **change), server.calls
            planned, errors = plan(file), moot("run", file).stderr
            assert planned["remaining"]["calls"] == server.calls - stored > 0
            assert f"about {server.calls - stored} calls remain" in errors


def test_a_finished_study_whose_baselines_were_sized_has_nothing_left(tmp_path, capsys):
    for _ in range(2):
        assert run(shop_study(tickets(2)), out=tmp_path / "out").complete
    assert "Resuming" not in capsys.readouterr().err


def test_many_repeats_are_scaled_up(tmp_path):
    one, many = (plan(write_study(tmp_path, "http://127.0.0.1:1/v1", 4, repeats=n, **KEYS)) for n in (1, 1000))
    assert many["paid"]["calls"] == 1000 * one["paid"]["calls"]


def edit(file, change):
    study = YAML().load(file)
    change(study)
    YAML().dump(study, file)


def set_model(file, **keys):
    edit(file, lambda study: [model.update(keys) for model in study["models"].values()])


def test_a_moved_server_is_paid_again_unless_it_has_an_identity(tmp_path):
    with Server(Agents()) as first, Server(Agents()) as second:
        moot("run", file := write_study(tmp_path, first.url, 4, **KEYS))
        set_model(file, base_url=second.url)
        assert plan(file)["remaining"]["calls"] == first.calls
        set_model(file, identity="mine")
        assert plan(file)["remaining"]["calls"] == 0
        assert "Resuming" not in moot("run", file).stderr and second.calls == 0


def test_a_baseline_that_needs_more_runs_is_not_finished(tmp_path):
    with Server(Agents()) as server:
        moot("run", write_study(tmp_path, server.url, 4, **KEYS))
        file, stored = write_study(tmp_path, server.url, 4, **KEYS | {"match": "total_tokens"}), server.calls
        planned = plan(file)["remaining"]["calls"]
        moot("run", file)
    assert planned == pytest.approx(server.calls - stored, rel=0.3) and planned > 0


def test_calls_that_a_wider_window_cures_remain_and_are_as_long_as_the_stored_ones(tmp_path):
    narrow = True

    def respond(body):
        if narrow and len(body["messages"]) > 2:
            return error(400, "This model's maximum context length is 2000 tokens.", code="context_length_exceeded")
        return completion("Answer: 1", input_tokens=len(str(body["messages"])) // 4, output_tokens=200)

    with Server(respond) as server:
        file = write_study(tmp_path, server.url, 4, baselines=["vote"], save_calls=False)
        set_model(file, context_window=2000)
        moot("run", file)
        set_model(file, context_window=9000)
        narrow, stored, planned = False, server.calls, plan(file)["remaining"]["calls"]
        errors = moot("run", file).stderr
    assert planned == pytest.approx(server.calls - stored, rel=0.25)
    assert f"about {planned} calls remain" in errors and f"keeps its {stored} stored calls" in errors
