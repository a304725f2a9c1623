"""Result files of tau-bench and tau2-bench: small ones made here, and the published ones."""

import json

import pytest

from moot.grading import grader
from moot.results.tables import read_table
from moot.util.errors import MootError
from tests.importing.rows import team
from tests.report.studies import read, report
from tests.support import shop
from tests.support.cli import moot
from tests.support.shared import shared


def tau_run(task, trial=0, reward=1.0, **info):
    call = {"id": "c", "function": {"name": "refund", "arguments": '{"id": "A1"}'}}
    traj = [
        {"role": "system", "content": "The policy."},
        {"role": "user", "content": "Refund me \ud83d."},
        {"role": "assistant", "content": "One moment.", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": "Done." if reward else "Error: no such order"},
        {"role": "assistant", "content": "Anything else?"},
        {"role": "user", "content": "###STOP###"},
    ]
    given = {"instruction": f"You want refund {task}.", "actions": [{"name": "refund", "kwargs": {"id": "A1"}}]}
    info = {"task": given, "reward_info": {"info": {"r_actions": reward}}} | info
    return {"task_id": task, "trial": trial, "reward": reward, "traj": traj, "info": info}


def tau2(rewards, model="small", user="big", domain="shop"):
    def said(role, tokens, **fields):
        return {"role": role, "usage": {"prompt_tokens": tokens, "completion_tokens": 1}, "cost": 0.0, **fields}

    messages = [
        {"role": "assistant", "content": "Hi!", "usage": None, "cost": 0.0},
        said("user", 1000, content="No signal."),
        said("assistant", 10, tool_calls=[{"id": id, "name": id, "arguments": {"n": 1}} for id in ("a", "b")]),
        {"role": "tool", "id": "b", "content": "of b", "error": True},
        {"role": "tool", "id": "a", "content": "Error rates are low", "error": False},
        said("assistant", 20, content="Restart it."),
        said("user", 1000, tool_calls=[{"id": "c", "name": "restart", "arguments": {}}]),
        {"role": "tool", "id": "c", "content": "Restarted", "error": False},
    ]
    return {
        "info": {
            "agent_info": {"implementation": "llm_agent", "llm": model},
            "user_info": {"llm": user},
            "environment_info": {"domain_name": domain},
        },
        "tasks": [
            {
                "id": str(number),
                "user_scenario": {"instructions": {"reason_for_call": "No signal.", "known_info": f"Line {number}."}},
                "evaluation_criteria": {"actions": [], "communicate_info": ["60"]},
            }
            for number in range(len(rewards))
        ],
        "simulations": [
            {
                "task_id": str(number),
                "trial": 0,
                "termination_reason": "user_stop",
                "messages": messages,
                "reward_info": {
                    "reward": reward,
                    "reward_breakdown": {"DB": 1.0, "COMMUNICATE": reward},
                    "communicate_checks": [{"info": "60", "met": bool(reward)}],
                },
            }
            for number, reward in enumerate(rewards)
        ],
    }


@pytest.fixture
def saved(tmp_path):
    def saved(value, name="results"):
        (path := tmp_path / f"{name}.json").write_text(json.dumps(value))
        return path

    return saved


def test_trials_become_repeats_and_what_the_file_lacks_is_unknown(imported, saved, folder):
    runs = [tau_run(0, 1, 0.0), tau_run(0, 0), tau_run(1, 0), tau_run(1, 1), tau_run(2, 0, 0.0, reward_info=None)]
    result = imported(saved([*runs, tau_run(2, 1)]))
    arm = result.arms["results"]
    assert arm.accuracy == pytest.approx(4 / 6) and arm.reliability == pytest.approx([4 / 6, 1 / 3])
    assert (arm.charged.calls, arm.charged.input_tokens, arm.charged.cost) == (2, None, None)
    assert result.do_nothing is None and {harm.value for harm in arm.harms.values()} == {None}
    outcomes = read_table(folder, "outcomes").sort("task", "repeat")
    assert outcomes["score"].to_list() == [1, 0, 1, 1, 0, 1]
    assert (outcomes["detail"][1], outcomes["cause"][4]) == ("the end state is not the gold's", "call limit")
    assert set(outcomes.select("wrong_writes", "policy_breaches", "changes").rows()) == {(None, None, None)}
    events = read_table(folder, "events").filter(task="0", repeat=1)
    assert events.select("kind", "text", "failed").rows() == [
        ("user", "Refund me \ufffd.", False),
        ("action", "Error: no such order", True),
        ("reply", "Anything else?", False),
        ("user", "###STOP###", False),
    ]
    assert set(events.select("writes", "changes", "first_wrong_write").rows()) == {(None, None, None)}
    assert "pass^2" in read(report(folder).page)


def test_the_users_tokens_are_paid_but_not_charged_and_a_greeting_is_no_call(imported, saved, folder):
    result = imported(saved(tau2([1.0, 0.0])))
    charged = result.arms["small"].charged
    assert (charged.calls, charged.input_tokens, charged.output_tokens, charged.cost) == (2, 30, 2, None)
    assert (result.paid.calls, result.paid.input_tokens, result.paid.user.input_tokens) == (8, 4060, 4000)
    assert read_table(folder, "outcomes").filter(task="1")["detail"].item() == "did not say '60'"
    actions = read_table(folder, "events").filter(task="0", kind="action")
    assert actions.select("tool", "text", "failed", "by_user").rows() == [
        ("a", "Error rates are low", False, False),
        ("b", "of b", True, False),
        ("restart", "Restarted", False, True),
    ]


def test_rewards_outlast_a_new_grader_even_for_runs_with_no_reply(imported, saved, folder, monkeypatch):
    results = tau2([1.0, 1.0, 0.0, 0.5])
    results["simulations"][0]["messages"] = results["simulations"][0]["messages"][:5]
    results["simulations"][1]["messages"] = []
    imported(saved(results))
    before = read_table(folder, "outcomes").sort("task")
    assert before.select("status", "score").rows() == [("answered", score) for score in (1, 1, 0, 0.5)]
    monkeypatch.setattr(grader, "VERSION", grader.VERSION + 1)
    assert read_table(folder, "outcomes").sort("task").equals(before)


def test_files_on_the_same_tasks_are_contrasted_and_other_domains_join_their_models_arm(imported, saved):
    files = [
        saved(tau2([reward] * 15, model, user, domain), f"{model}-{domain}")
        for model, reward, user in (("good", 1.0, "big"), ("bad", 0.0, "other"))
        for domain in ("shop", "bank")
    ]
    result = imported(*files)
    (contrast,) = result.contrasts
    assert (result.tasks, list(result.arms), result.comparisons) == (30, ["good", "bad"], [])
    assert (contrast.team, contrast.against, contrast.difference) == ("good", "bad", 1)
    assert "first prompt" not in repr(contrast)
    assert "good-shop.json and bad-shop.json differ in their simulated user" in " ".join(result.warnings)


def test_a_run_that_broke_is_missing_and_a_warning_says_so(imported, saved):
    broken = {"reward": 0.0, "traj": [], "info": {"error": "rate limit"}}
    runs = [tau_run(0), tau_run(0, 1), tau_run(1), tau_run(1, 1) | broken, tau_run(2) | broken]
    result = imported(saved(runs))
    assert (result.tasks, result.arms["results"].accuracy, result.arms["results"].missing) == (2, 1, 1)
    for said in ("2 runs ended in an error", "left out 1 task", "1 task will count as missing"):
        assert said in " ".join(result.warnings)


def changed(results, **fields):
    results["simulations"][0] |= fields
    return results


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ([tau_run(0), tau_run(0)], "run 2 repeats the task and trial of results.json, run 1"),
        ([tau_run(0), tau_run(1) | {"reward": "high"}], r"run 2 is not as tau-bench writes it.*\$.reward"),
        ([tau_run(0, reward=float("nan"))], "run 1: a reward should be from 0 to 1"),
        ([tau_run(0), tau_run(1, 1) | {"task_id": 0}], "run 2: task '0' is not the one with that id"),
        ([tau_run(0) | {"traj": [{"role": "tool"}]}], "run 1, message 1: a tool's result follows no tool call"),
        (changed(tau2([1.0]), task_id="9"), "simulation 1: its task, '9', is not among"),
        (changed(tau2([1.0]), messages=None), "simulation 1 has no `messages`"),
        (changed(tau2([0.0]), termination_reason="infrastructure_error"), "holds no run with a reward"),
        (tau2([]), "holds no run with a reward"),
    ],
)
def test_a_damaged_file_is_refused_with_its_place(imported, saved, folder, value, message):
    with pytest.raises(MootError, match=message):
        imported(saved(value))
    assert not folder.exists()


def test_files_that_cannot_be_one_study_are_refused(imported, saved):
    other = tau2([1.0])
    other["tasks"][0]["evaluation_criteria"]["communicate_info"] = ["61"]
    with pytest.raises(MootError, match="the gold differs from that of the same task"):
        imported(saved(tau2([1.0])), saved(other, "other"))
    with pytest.raises(MootError, match="only one of them has tasks with state"):
        imported(saved(tau2([1.0])), team(2))


def test_commands_that_cannot_apply_say_so(saved, tmp_path):
    tickets = saved(shop.tickets(4, dialogue=False), "tickets")
    for file, *flags in ([tickets], [saved([tau_run(0)])], [saved([{"gold": "a", "reply": "a"}], "r"), "--kind=state"]):
        refused = moot("grade", file, *flags)
        assert refused.returncode == 2 and "a reply alone cannot be graded" in refused.stderr
    study = {
        "tasks": {"path": tickets.name, "environment": "tests.support.shop:Shop"},
        "models": {"small": "python/tests.support.shop:customer"},
        "arms": {name: {"protocol": "solo", "agents": ["small"]} for name in ("maker", "checker")},
    }
    refused = moot("validate", saved(study, "study"))
    assert refused.returncode == 2 and "cannot use tasks with state" in refused.stderr
    assert not list(tmp_path.glob("*.moot"))


def test_the_published_tau_bench_runs_give_the_published_pass_k(imported, folder):
    arm = imported(shared("agents/tau-bench/gpt-4o-airline.json")).arms["gpt-4o-airline"]
    assert arm.reliability == pytest.approx([0.420, 0.273, 0.220, 0.200], abs=5e-4)
    assert arm.charged.input_tokens is None
    assert len(read_table(folder, "events").filter(kind="action")) == 1164


@pytest.mark.parametrize(
    ("domain", "passes", "agent", "user"),
    [("retail", 34, (2_425_565, 30_486), (244_869, 10_261)), ("telecom", 18, (4_701_015, 45_153), (3_135_681, 24_609))],
)
def test_the_published_tau2_runs_keep_their_rewards_and_tokens(imported, domain, passes, agent, user):
    result = imported(shared(f"agents/tau2/results/gpt-4.1-{domain}.json"))
    arm, paid = result.arms["gpt-4.1"], result.paid
    assert (result.tasks, arm.accuracy) == (40, pytest.approx(passes / 40))
    assert (40 * arm.charged.input_tokens, 40 * arm.charged.output_tokens) == pytest.approx(agent, abs=1e-3)
    assert (paid.user.input_tokens, paid.user.output_tokens) == user
    assert paid.input_tokens == agent[0] + user[0]
