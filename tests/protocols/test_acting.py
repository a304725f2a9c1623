"""The protocols that act: who sees what, and which writes are made."""

import asyncio

import pytest
from msgspec.structs import replace

import moot
from moot.records.call import Reply, Thinking, Usage
from tests.support.shop import Clerk, outcomes, reply, shop_study, team, tickets


class Watched(Clerk):
    def __init__(self, slips=0.0):
        super().__init__(slips)
        self.requests = []

    async def __call__(self, request, seed):
        self.requests.append(request)
        return await super().__call__(request, seed)


def play(tmp_path, arm, agent, *, dialogue=True):
    moot.run(shop_study(tickets(1, dialogue=dialogue), agent=agent, arms={"team": arm}, baselines=[]), out=tmp_path)
    return outcomes(tmp_path)[0]


def steps(outcome):
    return [
        (event.kind, event.agent, event.name) for event in outcome.log.events if event.kind not in ("user", "reply")
    ]


def text_of(request):
    return "\n".join(message.content for message in request.messages)


def scripted(*script):
    """An agent whose replies are these, in order: a text, or a list of tool calls."""
    remaining = list(script)

    def agent(request, seed):
        step = remaining.pop(0)
        return reply(request, step) if isinstance(step, str) else reply(request, calls=step)

    return agent


REFUND, WRONG = [("refund", {"id": "A0"})], [("refund", {"id": "B0"})]


@pytest.mark.parametrize("history", ["full", "note"])
def test_a_handoff_passes_on_the_conversation_or_only_a_note(tmp_path, history):
    agent = Watched()
    outcome = play(tmp_path, team() | {"history": history}, agent)
    assert outcome.score == 1
    assert steps(outcome)[:2] == [("action", 0, "find_order"), ("handoff", 0, "")]
    assert steps(outcome)[-1] == ("action", 1, "refund")
    assert [tool.name for tool in agent.requests[0].tools] == ["find_order", "transfer_to_refunds"]
    assert ("It is A0." in text_of(agent.requests[-1])) == (history == "full")


def test_a_handoff_passes_on_no_thinking_even_to_the_same_model(tmp_path):
    class Thinker(Watched):
        async def __call__(self, request, seed):
            return replace(await super().__call__(request, seed), thinking=Thinking(request.tools[-1].name))

    agent = Thinker()
    assert play(tmp_path, team(), agent).score == 1
    read = {
        (request.tools[-1].name, m.thinking.data) for request in agent.requests for m in request.messages if m.thinking
    }
    assert len(read) == 2
    assert all(reader == author for reader, author in read)


def test_an_agent_cannot_use_a_colleagues_tool(tmp_path):
    outcome = play(tmp_path, team(), scripted(REFUND, "Done."), dialogue=False)
    assert (steps(outcome), outcome.log.changes, outcome.score) == ([("blocked", 0, "refund")], (), 0)


def test_an_agent_with_an_empty_list_has_no_tools_and_one_with_no_list_has_all(tmp_path):
    agent = Watched()
    play(tmp_path, {"protocol": "handoff", "agents": [{"model": "small", "tools": []}, "small"]}, agent)
    offered = [[tool.name for tool in request.tools] for request in agent.requests]
    assert (offered[0], offered[-1]) == (["transfer_to_agent_1"], ["find_order", "refund", "transfer_to_agent_0"])


def test_handoffs_that_never_end_use_up_the_steps_and_are_wrong(tmp_path):
    def bouncing(request, seed):
        return reply(request, calls=[(request.tools[-1].name, {})])

    moot.run(
        shop_study(tickets(4)[3:], agent=bouncing, arms={"team": team() | {"steps": 7}}, baselines=[]), out=tmp_path
    )
    (outcome,) = outcomes(tmp_path)
    # Doing nothing is right on this task, but the user was never answered.
    assert (outcome.cause, outcome.usage.calls, outcome.score) == ("call limit", 7, 0)


def test_a_run_that_overflows_after_a_wrong_write_still_counts_the_harm(tmp_path):
    def agent(request, seed):
        return reply(request, calls=WRONG) if len(request.messages) == 2 else Reply("", Usage(1), "overflow")

    outcome = play(tmp_path, {"protocol": "solo", "agents": "small"}, agent)
    assert (outcome.cause, outcome.harms) == ("context overflow", {"wrong_writes": 1, "policy_breaches": 0})


def test_a_worker_sees_only_its_work_and_the_lead_only_the_report(tmp_path):
    agent = Watched()
    outcome = play(tmp_path, team("supervisor"), agent)
    assert [kind for kind, _, _ in steps(outcome)] == ["action", "delegation", "action", "action", "report"]
    worker = [request for request in agent.requests if "You are refunds" in request.messages[0].content]
    assert len(worker) == 3
    assert not any("I want a refund" in text_of(request) for request in worker)
    assert [call.name for message in agent.requests[-1].messages for call in message.tool_calls] == [
        "find_order",
        "delegate_to_refunds",
    ]


def test_a_checker_blocks_a_wrong_write_and_the_maker_hears_why(tmp_path):
    agent = scripted(WRONG, "Not theirs. Verdict: reject", REFUND, "Verdict: approve", "Done.")
    outcome = play(tmp_path, team("maker-checker"), agent, dialogue=False)
    assert steps(outcome) == [
        ("check", 1, "refund"),
        ("blocked", 0, "refund"),
        ("check", 1, "refund"),
        ("action", 0, "refund"),
    ]
    assert "Not theirs." in outcome.log.events[2].text
    assert (outcome.score, outcome.usage.calls) == (1, 5)


@pytest.mark.parametrize(("checker", "calls"), [("rejects", 2 * 40), ("looks things up", 2 * (1 + 31))])
def test_a_maker_and_a_checker_that_never_agree_stop_at_the_steps(tmp_path, checker, calls):
    def agent(request, seed):
        if "about to make this change" not in text_of(request):
            return reply(request, calls=REFUND)
        if checker == "rejects" or "used all your tool calls" in text_of(request):
            return reply(request, "Verdict: reject")
        return reply(request, calls=[("find_order", {"id": "A0"})])

    arm = {"protocol": "maker-checker", "agents": ["small", "small"], "steps": 40}
    outcome = play(tmp_path, arm, agent, dialogue=False)
    assert (outcome.cause, outcome.log.changes) == ("call limit", ())
    assert calls <= outcome.usage.calls <= calls + 1


def test_a_checker_can_read_but_not_write(tmp_path):
    agent = scripted(REFUND, [("find_order", {"id": "A0"}), *WRONG], "Verdict: approve", "Done.")
    outcome = play(tmp_path, {"protocol": "maker-checker", "agents": ["small", "small"]}, agent, dialogue=False)
    assert steps(outcome)[:2] == [("action", 1, "find_order"), ("blocked", 1, "refund")]
    assert outcome.score == 1


@pytest.mark.parametrize(
    ("arm", "made"), [(team("maker-checker"), False), ({"protocol": "recheck", "agents": "small"}, True)]
)
def test_a_check_that_cannot_be_read_is_no_approval_and_no_objection(tmp_path, arm, made):
    outcome = play(tmp_path, arm, scripted(REFUND, "Hm.", "Well now.", "Done."), dialogue=False)
    assert bool(outcome.log.changes) == made
    assert outcome.decision.notes["unreadable_checks"] == 1


@pytest.mark.parametrize(("verdicts", "made"), [("aa", True), ("rr", False), ("ara", True), ("arr", False)])
def test_recheck_follows_most_of_its_checks_and_draws_no_more_than_it_needs(tmp_path, verdicts, made):
    checks = [f"Verdict: {'approve' if letter == 'a' else 'reject'}" for letter in verdicts]
    arm = {"protocol": "recheck", "agents": "small", "checks": 3}
    outcome = play(tmp_path, arm, scripted(REFUND, *checks, "Done."), dialogue=False)
    assert (bool(outcome.log.changes), outcome.usage.calls) == (made, 2 + len(verdicts))


def test_action_vote_makes_the_commonest_action_once(tmp_path):
    agent = scripted(WRONG, REFUND, REFUND, "Done.", "Finished.")
    outcome = play(tmp_path, {"protocol": "action-vote", "agents": "small"}, agent, dialogue=False)
    assert (steps(outcome), outcome.score, outcome.usage.calls) == ([("action", 0, "refund")], 1, 5)


def test_action_vote_on_writes_draws_one_proposal_for_other_steps(tmp_path):
    outcome = play(tmp_path, {"protocol": "action-vote", "agents": "small", "vote_on": "writes"}, Clerk())
    assert (outcome.score, outcome.usage.calls) == (1, 4 + 1)


def test_a_role_workflow_acts_and_answers_each_of_the_users_messages(tmp_path):
    class InRoles(Clerk):
        async def __call__(self, request, seed):
            if "You are the reviewer" in request.messages[-1].content:
                return reply(request, "Verdict: approve")
            if "You are the engineer" in text_of(request):
                return await super().__call__(request, seed)
            return reply(request, "Look first.")

    arms = {"team": {"protocol": "pipeline", "agents": ["small"] * 3}}
    result = moot.run(shop_study(tickets(4), agent=InRoles(), arms=arms, baselines=["solo"]), out=tmp_path)
    assert [event.text for event in outcomes(tmp_path)[0].log.events if event.kind == "reply"] == [
        "Which order?",
        "Refunded.",
    ]
    assert result.arms["team"].accuracy == 1
    assert [(b.name, b.accuracy) for b in result.comparisons[0].baselines][1] == ("one-controller", 1)


def test_agents_of_a_users_protocol_who_work_side_by_side_act_in_a_fixed_order(tmp_path):
    async def side_by_side(table):
        return (await table.open())[-1]

    async def agent(request, seed):
        await asyncio.sleep(0.02 * ("slow" in request.messages[0].content))
        return reply(request, calls=REFUND) if len(request.messages) == 2 else reply(request, "Done.")

    arm = {"protocol": side_by_side, "agents": [{"model": "small", "persona": "slow"}, "small"]}
    assert [seat for _, seat, _ in steps(play(tmp_path, arm, agent, dialogue=False))] == [0, 1]


def test_solo_gets_every_role_and_tool_of_its_team(tmp_path):
    arm, agent = team(), Watched()
    arm["agents"][0]["persona"], arm["agents"][1]["persona"] = "Be kind.", "Be exact."
    moot.run(shop_study(tickets(1), agent=agent, arms={"team": arm}, baselines=["solo"]), out=tmp_path)
    last = agent.requests[-1]
    assert [tool.name for tool in last.tools] == ["find_order", "refund"]
    assert "The triage role: Be kind.\n\nThe refunds role: Be exact." in last.messages[0].content


def test_a_protocol_that_acts_needs_an_environment(tmp_path):
    study = moot.Study(
        tasks="generated/arithmetic", models={"small": Clerk()}, arms={"a": {"protocol": "solo", "agents": "small"}}
    )
    with pytest.raises(moot.MootError, match="solo needs tasks with state"):
        moot.run(study, out=tmp_path)


@pytest.mark.parametrize("transfers", ["any", "forward"])
def test_the_last_agent_can_transfer_back_unless_transfers_go_forward(tmp_path, transfers):
    agent = Watched()
    assert play(tmp_path, team() | {"transfers": transfers}, agent).score == 1
    last = agent.requests[-1]
    assert ("transfer_to_triage" in [tool.name for tool in last.tools]) == (transfers == "any")
    assert ("one of a team" in last.messages[0].content) == (transfers == "any")
