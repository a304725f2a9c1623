import pytest

from moot.protocols.methods.critique import critique
from moot.protocols.methods.self_revision import self_revision
from moot.protocols.methods.single import cot, direct, long_answer
from moot.protocols.methods.vote import adaptive_vote, gated_vote, vote
from moot.util.errors import MootError
from tests.support.table import play_at_table


def in_turn(answers):
    return lambda call: f"Answer: {answers[call.sample_id]}"


@pytest.mark.parametrize(("protocol", "asked"), [(direct, "no working"), (cot, "step by step"), (long_answer, "4096")])
async def test_a_single_answer_is_one_call(protocol, asked):
    result = await play_at_table(protocol, "Answer: 6", agents=1)
    assert (result.outcome.usage.calls, result.outcome.answer, result.saw) == (1, "6", {"0.0": set()})
    assert asked in result.call("0.0").prompt


async def test_a_long_answer_gets_the_whole_budget():
    result = await play_at_table(long_answer, "Answer: 6", agents=[{"max_tokens": 50}], tokens=900)
    assert result.call("0.0").request.max_tokens == 900


async def test_voters_see_nobody():
    result = await play_at_table(vote, in_turn("12212"), agents=1, samples=5)
    assert (result.outcome.usage.calls, result.outcome.answer) == (5, "2")
    assert not any(result.saw.values())


@pytest.mark.parametrize(("dissent", "calls"), [(0, 4), (1, 7), (2, 10), (3, 12)])
async def test_adaptive_vote_stops_at_the_published_tallies(dissent, calls):
    result = await play_at_table(adaptive_vote, in_turn("1" + "2" * dissent + "1" * 40), agents=1)
    assert (result.outcome.usage.calls, result.outcome.answer, result.decision.stopped) == (calls, "1", "confident")
    assert not any(result.saw.values())


async def test_adaptive_vote_stops_at_its_limit():
    result = await play_at_table(adaptive_vote, in_turn("12" * 9), agents=1, samples=9)
    assert (result.outcome.usage.calls, result.decision.stopped) == (9, "sample limit")


@pytest.mark.parametrize(
    ("answers", "calls", "answer"), [("111222222", 3, "1"), ("112222222", 9, "2"), ("11?222222", 9, "2")]
)
async def test_gated_vote_samples_more_only_without_agreement(answers, calls, answer):
    result = await play_at_table(gated_vote, in_turn(answers), agents=1)
    assert (result.outcome.usage.calls, result.outcome.answer) == (calls, answer)
    assert not any(result.saw.values())


async def test_a_gate_wider_than_the_pool_is_refused():
    with pytest.raises(MootError, match="Raise samples"):
        await play_at_table(gated_vote, "", first=5, samples=4)


async def test_self_revision_sees_only_itself():
    result = await play_at_table(self_revision, "Answer: 6", agents=2)
    assert result.outcome.usage.calls == 6
    assert result.saw["1.2"] == {"1.1"}


async def test_a_critic_starts_afresh_and_the_revision_runs_even_without_faults():
    result = await play_at_table(
        critique, lambda call: "No faults." if "Review that" in call.prompt else "Answer: 6", agents=1, rounds=2
    )
    assert [turn.role for turn in result.outcome.turns] == ["answer", "critique", "answer", "critique", "answer"]
    assert result.outcome.usage.calls == 5
    assert (result.saw["0.1"], result.saw["0.1.1"]) == ({"0.0"}, {"0.0", "0.1"})
    assert len(result.call("0.2").request.messages) == 1
    assert "No faults." in result.call("0.1.1").prompt


async def test_the_judge_can_be_the_critic():
    result = await play_at_table(critique, "Answer: 6", agents=2, critic="judge")
    assert [turn.agent for turn in result.outcome.turns if turn.role == "critique"] == [None, None]
    assert result.outcome.usage.calls == 6
