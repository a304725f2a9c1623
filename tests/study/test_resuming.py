"""Caps, limits, changes and second runs."""

import asyncio
import json
import random

import pytest
from msgspec.structs import replace

from moot.study.result import load_result
from moot.util.errors import MootError
from tests.support.server import Server
from tests.support.simulator import Agents, write_study
from tests.support.studies import run

SHORT = {"rounds": 1}


def figures(result):
    return result.tasks, result.arms, result.comparisons


def jittered(agents):
    async def respond(body):
        await asyncio.sleep(random.random() / 1000)
        return agents(body)

    return respond


def test_the_result_and_the_calls_are_the_same_at_any_concurrency(tmp_path):
    with Server(jittered(Agents(0.6, 0.7))) as server:
        results = [
            replace(
                run(write_study(tmp_path / str(n), server.url, 15, team=SHORT, model={"concurrency": n})), timing={}
            )
            for n in (1, 4, 64)
        ]
    assert results[0] == results[1] == results[2]


def test_a_second_run_and_a_report_repeat_the_result_with_no_call(tmp_path):
    with Server(Agents()) as server:
        file = write_study(tmp_path, server.url, 15, team=SHORT)
        first, calls = run(file), server.calls
        assert run(file) == first
        assert server.calls == calls
    assert run(file, offline=True) == first
    assert asyncio.run(load_result(tmp_path / "study.moot")) == first


def test_a_limit_is_a_prefix_whatever_is_stored(tmp_path):
    with Server(Agents()) as server:
        file = write_study(tmp_path, server.url, 20, team=SHORT)
        short, whole = run(file, limit=8), run(file)
        assert (short.tasks, whole.tasks) == (8, 20)
        assert figures(run(file, limit=8)) == figures(short)
        assert figures(run(file, tmp_path / "fresh")) == figures(whole)


def test_a_changed_study_pays_only_for_what_is_new_and_destroys_nothing(tmp_path):
    with Server(Agents()) as server:
        two = run(write_study(tmp_path, server.url, 10, baselines=[]))
        assert server.calls == 90
        run(write_study(tmp_path, server.url, 10, baselines=[], team={"rounds": 4}))
        assert server.calls == 150
        run(write_study(tmp_path, server.url, 12, baselines=[], team={"protocol": "vote", "samples": 3}))
        assert server.calls == 156
    assert figures(run(write_study(tmp_path, server.url, 10, baselines=[]), offline=True)) == figures(two)


def test_a_corrected_gold_regrades_with_no_call(tmp_path):
    with Server(Agents(1.0)) as server:
        file = write_study(tmp_path, server.url, 10, baselines=[])
        assert run(file).arms["team"].accuracy == 1
    rows = [json.loads(line) for line in (tmp_path / "tasks.jsonl").read_text().splitlines()]
    rows[0]["answer"] = 999
    (tmp_path / "tasks.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert run(file, offline=True).arms["team"].accuracy == pytest.approx(0.9)


@pytest.mark.parametrize(
    ("cap", "concurrency"), [({"tokens": 40_000}, 1), ({"tokens": 40_000}, 200), ({"cost": 0.08}, 200)]
)
def test_a_cap_holds_and_leaves_a_verdict_on_the_finished_tasks(tmp_path, cap, concurrency):
    model = {"concurrency": concurrency, "price": {"input": 2, "output": 2}}
    with Server(Agents()) as server:
        file = write_study(tmp_path, server.url, 14, cap=cap, model=model)
        capped, again = run(file), run(file)
        assert 30_000 < server.input_tokens + server.output_tokens <= 40_000
        assert (capped.complete, capped.stopped) == (False, "the spending cap was reached")
        assert 5 <= capped.tasks <= again.tasks < 14
        assert capped.comparisons[0].interval
        file = write_study(tmp_path, server.url, 14, model=model)
        assert run(file, limit=capped.tasks).comparisons == capped.comparisons
        assert run(file).complete


def test_a_cap_on_cost_needs_a_price_before_any_call(tmp_path):
    with Server(Agents()) as server, pytest.raises(MootError, match=r"line \d+.*price of 'small'"):
        run(write_study(tmp_path, server.url, 5, cap={"cost": 1}))
    assert not server.requests


def test_offline_says_when_calls_are_lacking(tmp_path):
    with Server(Agents()) as server:
        file = write_study(tmp_path, server.url, 12, team=SHORT)
        with pytest.raises(MootError, match="nothing to replay"):
            run(file, offline=True)
        run(file, limit=6)
    result = run(file, offline=True)
    assert (result.complete, result.tasks) == (False, 6)
    assert "not stored" in result.stopped
