"""Whole studies on a loopback server of simulated agents, whose true accuracies are known."""

import pytest

from tests.support.server import Server
from tests.support.simulator import Agents, vote_accuracy, write_study
from tests.support.studies import run


def checked_study(tmp_path, right, after_peers, tasks):
    """Runs a study, and holds its intervals to the truth and its bill to the server's count."""
    with Server(Agents(right, after_peers), record=False) as server:
        result = run(write_study(tmp_path, server.url, tasks))
    (comparison,) = result.comparisons
    vote, revision = comparison.baselines
    team = vote_accuracy(after_peers or right, 3)
    assert (vote.name, revision.name) == ("vote", "self-revision")
    for baseline in comparison.baselines:
        assert baseline.interval[0] < team - vote_accuracy(right, baseline.runs) < baseline.interval[1]
        assert baseline.charged.total_tokens == pytest.approx(result.arms["team"].charged.total_tokens)
    assert result.arms["team"].charged.calls == 9
    paid = result.paid
    assert (paid.calls, paid.input_tokens, paid.output_tokens) == (
        server.calls,
        server.input_tokens,
        server.output_tokens,
    )
    return result


def test_a_team_that_is_better_wins_and_its_first_vote_agrees_with_the_truth(tmp_path):
    result = checked_study(tmp_path, 0.62, 0.95, 200)
    assert result.comparisons[0].verdict == "team wins"
    assert result.arms["team"].rounds[0].vote == pytest.approx(vote_accuracy(0.62, 3), abs=0.08)


@pytest.mark.parametrize(("right", "after_peers", "tasks"), [(0.65, None, 80), (0.62, 0.4, 30)])
def test_a_team_whose_talk_adds_nothing_or_does_harm_loses(tmp_path, right, after_peers, tasks):
    assert checked_study(tmp_path, right, after_peers, tasks).comparisons[0].verdict == "baseline wins"


def test_a_baseline_run_alone_costs_the_server_what_the_team_did(tmp_path):
    def counted(name, arm, count=120, **keys):
        # With replies of much the same length, chance moves the totals by under 1%.
        with Server(Agents(0.7, words=(20, 24)), record=False) as server:
            result = run(write_study(tmp_path / name, server.url, count, team=arm, **keys))
        return result, server.input_tokens + server.output_tokens

    small = {"rounds": 1, "agents": ["small"] * 2}
    result, _ = counted("both", small, baselines=["vote"])
    _, team = counted("team", small, baselines=[])
    whole, share = divmod(result.comparisons[0].baselines[0].runs, 1)
    more = round(120 * share)
    votes = [(int(whole), 120 - more, 1), (int(whole) + 1, more, 2)]
    alone = sum(
        counted(str(k), {"protocol": "vote", "agents": "small", "samples": k}, tasks, baselines=[], seed=seed)[1]
        for k, tasks, seed in votes
        if tasks
    )
    assert alone == pytest.approx(team, rel=0.03)


@pytest.mark.parametrize("unit", ["calls", "output_tokens", "cost"])
def test_the_budget_is_matched_in_the_chosen_unit(tmp_path, unit):
    with Server(Agents()) as server:
        result = run(write_study(tmp_path, server.url, 12, match=unit, model={"price": {"input": 1, "output": 5}}))
    team = getattr(result.arms["team"].charged, unit)
    assert [getattr(b.charged, unit) for b in result.comparisons[0].baselines] == pytest.approx([team, team])
    assert result.paid.cost == pytest.approx((server.input_tokens + 5 * server.output_tokens) / 1e6)


def test_leaving_decided_runs_undrawn_changes_no_score(tmp_path):
    with Server(Agents(0.75), record=False) as server:
        saving = run(write_study(tmp_path / "saving", server.url, 15, match="calls"))
        full = run(write_study(tmp_path / "full", server.url, 15, match="calls", save_calls=False))
    assert saving.paid.calls < full.paid.calls
    assert saving.comparisons[0].interval == full.comparisons[0].interval
    for short, long in zip(saving.comparisons[0].baselines, full.comparisons[0].baselines, strict=True):
        assert (short.accuracy, short.runs, short.estimated) == (long.accuracy, long.runs, True)


def test_a_server_that_ignores_temperature_is_not_comparable(tmp_path):
    with Server(lambda body: "Answer: 1") as server:
        result = run(write_study(tmp_path, server.url, 10))
    (comparison,) = result.comparisons
    assert (comparison.verdict, result.recommendation) == ("not comparable", None)
    assert "word for word the same" in comparison.reason


def test_unknown_tokens_are_not_comparable_but_calls_can_still_be_matched(tmp_path):
    agents = Agents()

    def no_usage(body):
        return {"choices": [{"message": {"role": "assistant", "content": agents(body)}, "finish_reason": "stop"}]}

    with Server(no_usage) as server:
        by_tokens = run(write_study(tmp_path, server.url, 10))
        by_calls = run(write_study(tmp_path, server.url, 10, match="calls"))
    assert by_tokens.comparisons[0].verdict == "not comparable"
    assert (by_tokens.paid.input_tokens, by_tokens.arms["team"].charged.input_tokens) == (None, None)
    assert by_calls.comparisons[0].verdict == "inconclusive"


def test_a_clear_gap_stops_early_and_replays_to_the_same_place(tmp_path):
    with Server(Agents(0.45, 0.98), record=False) as server:
        file = write_study(tmp_path, server.url, 600, stop_early=True, match="calls")
        result = run(file)
    assert (result.comparisons[0].verdict, result.complete) == ("team wins", True)
    assert 0 < result.tasks < 100
    assert server.calls < 150 * 25
    assert run(file, offline=True) == result
