"""Simulated shops in which the truth is known: the verdict and the recommendation must find it."""

import re
from random import Random

import msgspec
import pytest

import moot
from moot.records.call import Usage
from tests.support.shop import Clerk, reply, shop_study, team, tickets


def run(tmp_path, agent, arm, tasks, **rules):
    result = moot.run(shop_study(tickets(tasks), agent=agent, arms={"team": arm}, **rules), out=tmp_path)
    return result, result.comparisons[0]


class Forgetful(Clerk):
    """Half its notes name another order than the user's, and whoever reads one believes it."""

    async def __call__(self, request, seed):
        if "Refund B0" in request.messages[1].content:
            done = request.messages[-1].role == "tool"
            return reply(request, "Refunded.") if done else reply(request, calls=[("refund", {"id": "B0"})])
        answer = await super().__call__(request, seed)
        if any("transfer" in call.name for call in answer.tool_calls) and Random(seed).random() < 0.5:
            return reply(request, calls=[(answer.tool_calls[0].name, {"note": "Refund B0."})])
        return answer


class Specialised(Clerk):
    """Misreads the order in half its conversations if it has every role at once, and no second look helps."""

    async def __call__(self, request, seed):
        if "about to make this change" in request.messages[-1].content:
            return reply(request, "Verdict: approve")
        answer = await super().__call__(request, seed)
        if "all these roles" in request.messages[0].content and any(c.name == "refund" for c in answer.tool_calls):
            order = re.search(r"\d+", answer.tool_calls[0].arguments)[0]
            return reply(request, calls=[("refund", {"id": "B0"})]) if int(order) % 2 == 0 else answer
        return answer


def specialists():
    arm = team()
    arm["agents"][0]["persona"], arm["agents"][1]["persona"] = "You sort requests.", "You pay refunds."
    return arm


def test_where_handoffs_lose_facts_one_agent_wins_and_solo_is_recommended(tmp_path):
    result, comparison = run(tmp_path, Forgetful(), team() | {"history": "note"}, 40)
    assert (comparison.verdict, result.recommendation.choice.name) == ("baseline wins", "solo")


def test_where_specialists_help_the_team_wins_and_is_recommended(tmp_path):
    result, comparison = run(tmp_path, Specialised(), specialists(), 24)
    assert (comparison.verdict, result.recommendation.choice.name) == ("team wins", "team")
    assert all(check.passed for check in comparison.checks)


def test_where_nothing_differs_they_are_equivalent_and_the_cheaper_solo_is_recommended(tmp_path):
    result, comparison = run(tmp_path, Clerk(), team(), 30, margin=0.2)
    assert (comparison.verdict, result.recommendation.choice.name) == ("equivalent", "solo")


def test_a_checker_that_helps_is_no_gain_from_teamwork_since_one_agent_can_check_itself(tmp_path):
    _, comparison = run(tmp_path, Clerk(0.6), team("maker-checker"), 30, margin=0.2)
    solo = comparison.baselines[0]
    assert solo.interval[0] > 0
    assert (comparison.verdict, comparison.against) == ("equivalent", "recheck")


class Costly(Specialised):
    """Each of the team's calls uses `team` tokens, a check uses `check`, and any other call 100."""

    def __init__(self, team, check=100):
        super().__init__()
        self.team, self.check = team, check

    def tokens(self, request):
        if "about to make this change" in request.messages[-1].content:
            return self.check
        return self.team if "one of a team" in request.messages[0].content else 100

    async def __call__(self, request, seed):
        answer = await super().__call__(request, seed)
        return msgspec.structs.replace(answer, usage=Usage(1, self.tokens(request), 0, cost=None))


@pytest.mark.parametrize("tokens", [130, 200, 400])
def test_the_dearest_baseline_spends_most_of_the_teams_budget_and_none_spends_more(tmp_path, tokens):
    result, comparison = run(tmp_path, Costly(tokens), specialists(), 16)
    spent = [b.charged.total_tokens / result.arms["team"].charged.total_tokens for b in comparison.baselines]
    assert 0.75 < max(spent) <= 1.1


def test_a_team_that_no_baseline_could_match_in_spending_does_not_win(tmp_path):
    _, comparison = run(tmp_path, Costly(300), specialists(), 24, baselines=["solo"])
    assert comparison.verdict == "not comparable"
    assert "budget may be the cause" in comparison.reason


def test_a_baseline_that_costs_more_than_the_team_at_its_smallest_is_shown_but_cannot_deny_it_a_win(tmp_path):
    class ChecksWell(Costly):
        async def __call__(self, request, seed):
            if "about to make this change" in (text := request.messages[-1].content):
                verdict = "reject" if "B0" in text.rpartition("about to make")[2] else "approve"
                return msgspec.structs.replace(
                    reply(request, f"Verdict: {verdict}"), usage=Usage(1, 1000, 0, cost=None)
                )
            if "rejected" in text:
                return reply(request, calls=[("refund", {"id": re.search(r"A\d+", request.messages[3].content)[0]})])
            return await super().__call__(request, seed)

    _, comparison = run(tmp_path, ChecksWell(100), specialists(), 24)
    assert (comparison.verdict, {b.name: b.accuracy for b in comparison.baselines}["recheck"]) == ("team wins", 1)
    assert any("recheck" in note and "not in the verdict" in note for note in comparison.notes)


def test_a_size_that_suited_only_the_first_tasks_is_made_smaller(tmp_path):
    class DearerLater(Costly):
        def __init__(self):
            super().__init__(200)
            self.first = set()

        def tokens(self, request):
            order = re.search(r"A\d+", " ".join(message.content for message in request.messages))
            if order and len(self.first) < 10:
                self.first.add(order[0])
            later = order and order[0] not in self.first
            return 100 if later and "one of a team" in request.messages[0].content else super().tokens(request)

    result, comparison = run(tmp_path, DearerLater(), specialists(), 40)
    assert all(b.charged.total_tokens <= 1.1 * result.arms["team"].charged.total_tokens for b in comparison.baselines)
    assert comparison.verdict == "team wins"


def test_a_model_that_cannot_call_tools_stops_the_study_and_is_not_called_equivalent(tmp_path):
    result, comparison = run(tmp_path, moot.ScriptedModel("I am sorry."), team(), 60, margin=0.1)
    assert (comparison.verdict, result.complete) == ("not comparable", False)
    assert "used no tool" in comparison.reason


def test_a_baseline_that_saves_tokens_and_costs_more_money_is_not_called_cheaper(tmp_path):
    arm = team()
    arm["agents"][0]["model"] = "dear"
    models = {
        "dear": {"model": Clerk(), "price": {"input": 50, "output": 50}},
        "small": {"model": Clerk(), "price": {"input": 1, "output": 1}},
    }
    arm["agents"][0]["tools"] = []
    study = shop_study(tickets(12, dialogue=False), arms={"team": arm}, baselines=["solo"])
    result = moot.run(moot.Study(**dict(study) | {"models": models}), out=tmp_path)
    solo, team_cost = result.comparisons[0].baselines[0], result.arms["team"].charged
    assert solo.charged.total_tokens < team_cost.total_tokens
    assert solo.charged.cost > 2 * team_cost.cost
    assert result.comparisons[0].cheaper.name == "solo:small"
    assert (result.recommendation.choice.name, result.recommendation.ranked_by) == ("solo:small", "cost")


def test_a_baseline_that_does_no_better_than_nothing_is_not_called_as_good_for_less(tmp_path):
    result, comparison = run(tmp_path, Clerk(1.0), team(), 12, baselines=["solo"])
    assert (comparison.baselines[0].accuracy, comparison.cheaper) == (result.do_nothing, None)
