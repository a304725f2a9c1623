"""The published team protocols. Under the plurality selector, which makes no call, the counts are their own."""

import json
from functools import partial

import pytest

from moot.protocols.methods.agentverse import agentverse
from moot.protocols.methods.blender import blender
from moot.protocols.methods.chateval import chateval
from moot.protocols.methods.diverse_debate import diverse_debate
from moot.protocols.methods.dylan import dylan
from moot.protocols.methods.exchange_of_thought import exchange_of_thought
from moot.protocols.methods.mixture_of_agents import mixture_of_agents
from moot.protocols.methods.multi_persona import multi_persona
from moot.protocols.methods.reconcile import reconcile
from moot.util.errors import MootError
from tests.support.table import play_at_table

run_team = partial(play_at_table, selector="plurality")


def disagree(call):
    return f"<{call.key.hex()[:8]}> Answer: {call.sample_id}"


def json_reply(**fields):
    return json.dumps({"reason": "because", **fields})


def judged(reply, otherwise=disagree):
    return lambda call: reply if isinstance(call.sample_id, str) else otherwise(call)


@pytest.mark.parametrize(
    ("ruling", "calls", "stopped"),
    [
        (json_reply(winner="negative"), 3, "ruling"),
        (json_reply(winner="undecided"), 9, "round limit"),
        ("1/0", 4, "unusable ruling"),
    ],
)
async def test_multi_persona_stops_at_a_ruling(ruling, calls, stopped):
    result = await run_team(multi_persona, judged(ruling), agents=2)
    assert (result.outcome.usage.calls, result.decision.stopped) == (calls, stopped)
    assert (result.saw["1.0"], result.saw["j.0"]) == ({"0.0"}, {"0.0", "1.0"})
    if stopped == "ruling":
        assert result.outcome.answer == "1"
    if stopped == "round limit":
        assert (result.saw["0.1"], result.saw["1.1"]) == ({"0.0", "1.0"}, {"1.0", "0.1"})
        assert result.decision.candidates == ("0.2", "1.2")


@pytest.mark.parametrize(
    ("paradigm", "reads"),
    [("memory", "012 012 012"), ("report", "012 01 02"), ("relay", "01 12 02"), ("debate", "012 12 12")],
)
async def test_exchange_of_thought_networks(paradigm, reads):
    result = await run_team(exchange_of_thought, disagree, paradigm=paradigm)
    assert (result.outcome.usage.calls, result.decision.stopped) == (18, "round limit")
    assert [result.saw[f"{seat}.1"] for seat in range(3)] == [{f"{s}.0" for s in seats} for seats in reads.split()]


async def test_exchange_of_thought_computes_confidence_and_stops_on_agreement():
    def script(call):
        return "Answer: 0" if call.sample_id == 1 and "last solution" in call.prompt else disagree(call)

    result = await run_team(exchange_of_thought, script, paradigm="relay")
    assert "kept to one answer" not in result.call("0.1").prompt
    assert "in 50% of" in result.call("0.2").prompt
    assert "in 67% of" in result.call("0.3").prompt
    assert "in 100% of" in result.call("1.3").prompt
    assert "kept to" not in (await run_team(exchange_of_thought, script, confidence=False)).call("0.2").prompt
    assert (await run_team(exchange_of_thought, "Answer: 6")).outcome.usage.calls == 3


@pytest.mark.parametrize(
    ("strategy", "calls", "first", "last"),
    [
        ("one-by-one", 4, {"0.0"}, {"0.0", "1.0", "0.1"}),
        ("simultaneous", 4, set(), {"0.0", "1.0"}),
        ("summarised", 5, set(), {"j.1"}),
    ],
)
async def test_chateval_never_stops_early(strategy, calls, first, last):
    result = await run_team(chateval, "Answer: 6", agents=2, strategy=strategy)
    assert (result.outcome.usage.calls, result.saw["1.0"], result.saw["1.1"]) == (calls, first, last)
    assert result.decision.candidates == ("0.1", "1.1")


def company(*, critics, evaluator):
    def script(call):
        if "job title" in call.prompt:
            return "Expert 1: vet\nExpert 2: farmer\nExpert 3: cook"
        if "Correct: C" in call.read:
            verdict = evaluator if "Evaluate it" in call.read else critics[call.sample_id - 1]
            return "hm" if verdict is None else json_reply(correct=verdict)
        return disagree(call)

    return script


@pytest.mark.parametrize(
    ("critic", "evaluator", "calls", "stopped"),
    [
        (True, True, 4, "approved"),
        (False, False, 27, "attempt limit"),
        (True, None, 5, "unusable evaluation"),
        (None, True, 5, "approved"),
    ],
)
async def test_agentverse_stops_on_approval(critic, evaluator, calls, stopped):
    result = await run_team(agentverse, company(critics=[critic], evaluator=evaluator), agents=2)
    assert (result.outcome.usage.calls, result.decision.stopped) == (calls, stopped)
    assert result.decision.notes == {"unusable_reviews": critic is None}
    assert result.decision.turn == [turn.id for turn in result.outcome.turns if turn.role == "answer"][-1]


async def test_agentverse_shares_only_objections_and_passes_advice_on():
    result = await run_team(agentverse, company(critics=[True, False], evaluator=False), reviews=1, attempts=2)
    assert result.saw["0.1"] == {"0.0", "2.1"}
    assert (result.saw["j.2"], result.saw["0.2"]) == ({"0.1", "j.1"}, {"0.1", "j.1", "j.2"})
    assert "cook" in result.call("2.1").request.messages[0].content


async def test_agentverse_horizontal_critics_speak_in_turn():
    result = await run_team(agentverse, company(critics=[], evaluator=True), structure="horizontal")
    assert result.outcome.usage.calls == 5
    assert (result.saw["2.0"], result.saw["0.0"]) == ({"j.0", "1.0"}, {"j.0", "1.0", "2.0"})


async def test_agentverse_without_a_cast_answers_plainly():
    result = await run_team(agentverse, judged("Expert 1: vet"), agents=2)
    assert (result.outcome.usage.calls, result.outcome.answer) == (3, "0")
    assert result.decision.stopped == "unusable recruitment"


async def test_reconcile_shows_everyone_the_two_largest_camps():
    result = await run_team(reconcile, lambda call: f"Confidence: 80%\nAnswer: {'122333'[call.sample_id]}", agents=6)
    assert (result.outcome.usage.calls, result.decision.stopped) == (18, "round limit")
    assert result.saw["0.1"] == result.saw["5.1"] == {"1.0", "2.0", "3.0", "4.0", "5.0"}
    assert result.turn("0.0").confidence == 0.8
    assert (await run_team(reconcile, "Answer: 6")).outcome.usage.calls == 3


@pytest.mark.parametrize(("pair", "alone", "answer"), [(60, 70, "1"), (70, 85, "2"), (79, 90, "1"), (80, 99, "2")])
async def test_reconcile_weighs_by_recalibrated_confidence(pair, alone, answer):
    def script(call):
        return f"Confidence: {pair}%\nAnswer: 2" if call.sample_id else f"Confidence: {alone}%\nAnswer: 1"

    result = await play_at_table(reconcile, script)
    assert (result.outcome.usage.calls, result.outcome.answer) == (9, answer)
    assert result.turn("0.2").confidence == alone / 100


async def test_reconcile_leaves_out_no_seat_by_habit():
    shown = {frozenset((await run_team(reconcile, disagree, rounds=1, seed=seed)).saw["0.1"]) for seed in range(12)}
    assert len(shown) == 3


async def test_mixture_of_agents_reads_only_the_layer_before():
    result = await run_team(mixture_of_agents, "Answer: 6", rounds=2)
    assert (result.outcome.usage.calls, result.saw["0.2"]) == (9, {"0.1", "1.1", "2.1"})
    assert len(result.call("0.2").request.messages) == 1


def prefers_larger(call):
    first, second = call.sample_id.split(":")[-2:]
    return json.dumps({"better": 1 if first > second else 2})


async def test_blender_compares_both_ways_and_keeps_the_top():
    result = await run_team(
        blender, lambda call: prefers_larger(call) if isinstance(call.sample_id, str) else disagree(call), agents=4
    )
    assert (result.outcome.usage.calls, result.decision.candidates) == (16, ("3.0", "2.0", "1.0"))
    assert len({turn.saw for turn in result.outcome.turns if turn.role == "ranking"}) == 12


async def test_blender_drops_nobody_on_an_unusable_ranking():
    result = await run_team(blender, judged('{"better": 3}'), top=1)
    assert (len(result.decision.candidates), result.decision.stopped) == (3, "unusable ranking")


@pytest.mark.parametrize(("protocol", "calls"), [(mixture_of_agents, 7), (blender, 10)])
async def test_the_fusion_is_one_more_call(protocol, calls):
    result = await play_at_table(protocol, lambda call: "Better: 1\nAnswer: 6")
    assert result.outcome.usage.calls == calls
    assert result.turn(result.decision.turn).agent is None


async def test_dylan_stops_in_mid_round():
    result = await run_team(dylan, "Answer: 6", agents=4)
    assert (result.outcome.usage.calls, result.decision.stopped) == (3, "consensus")


async def test_dylan_keeps_the_two_that_were_ranked_best():
    result = await run_team(dylan, judged("First: 4\nSecond: 2"), agents=4)
    shown = result.turn("j.2").saw
    assert (result.outcome.usage.calls, result.decision.stopped) == (11, "round limit")
    assert set(result.decision.candidates) == {f"{shown[3][0]}.2", f"{shown[1][0]}.2"}
    assert result.saw["0.1"] == {"0.0", "1.0", "2.0", "3.0"}


@pytest.mark.parametrize("best", [[1, 1], [0, 2], [5, 1]])
async def test_dylan_draws_no_random_pair(best):
    result = await run_team(dylan, judged("First: {}\nSecond: {}".format(*best)), agents=4)
    assert (result.decision.stopped, len(result.decision.candidates)) == ("unusable ranking", 4)


async def test_dylan_credit_flows_back_along_the_ratings():
    def script(call):
        if "Ratings:" not in call.prompt:
            return f"Answer: {call.sample_id}"
        zero_first = call.prompt.index("Answer: 0") < call.prompt.index("Answer: 1")
        return f"Ratings: {'4, 1' if zero_first else '1, 4'}\nAnswer: 0"

    notes = (await run_team(dylan, script, agents=2)).decision.notes
    assert notes == pytest.approx({"importance_0": 1.3, "importance_1": 0.7, "unusable_ratings": 0})


async def test_diverse_debate_seats_distinct_answers_and_charges_the_rest():
    result = await run_team(diverse_debate, lambda call: f"Answer: {'?111211131'[call.sample_id]}", rounds=2)
    opening = result.outcome.answers_by_round()[0]
    assert result.outcome.usage.calls == 10 + 3 * 2
    assert [turn.answer for turn in opening.values()] == ["1", "2", "3"]
    assert result.saw["0.1"] == {turn.id for turn in opening.values()}


async def test_diverse_debate_gives_an_agent_only_its_own_samples():
    result = await run_team(
        diverse_debate, disagree, agents=[{"persona": "vet"}, {"persona": "cook"}], samples=4, rounds=0
    )
    seated = result.outcome.answers_by_round()[0].values()
    assert [result.call(turn.id).request.messages[0].content for turn in seated] == ["vet", "cook"]
    with pytest.raises(MootError, match="too few"):
        await run_team(diverse_debate, disagree, samples=2)
