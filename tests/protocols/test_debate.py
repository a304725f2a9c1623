import pytest
from msgspec.structs import replace

from moot.protocols.methods.debate import debate
from moot.protocols.methods.vote import vote
from moot.records.question import Document
from moot.util.errors import MootError
from tests.support.table import QUESTION, play_at_table

HENS, LEGS = Document("d1", "The farm keeps three hens."), Document("d2", "A hen stands on two legs.")
DIVIDED = {
    "question": replace(QUESTION, evidence=(HENS, LEGS)),
    "agents": [{"evidence": (HENS,)}, {"evidence": (LEGS,)}, {"evidence": (HENS,)}],
}


def disagree(call):
    return f"<{call.key.hex()[:8]}> Answer: {call.sample_id}"


@pytest.mark.parametrize(
    ("topology", "first", "second"),
    [("everyone", "0123", "0123"), ("ring", "013", "012"), ("star", "0123", "01")],
)
async def test_who_reads_whom(topology, first, second):
    result = await play_at_table(debate, disagree, agents=4, topology=topology)
    assert result.outcome.usage.calls == 12
    assert result.saw["0.2"] == {f"{seat}.1" for seat in first}
    assert result.saw["1.2"] == {f"{seat}.1" for seat in second}
    assert result.decision.candidates == (("0.2",) if topology == "star" else ("0.2", "1.2", "2.2", "3.2"))


async def test_random_peers_are_drawn_anew_each_round():
    result = await play_at_table(debate, disagree, agents=6, peers=2, rounds=4)
    read = [{name[0] for name in result.saw[f"0.{number}"]} for number in range(1, 5)]
    assert all(len(seats) == 3 and "0" in seats for seats in read)
    assert len(set(map(frozenset, read))) > 1


async def test_calls_are_shared_with_the_vote_and_with_longer_debates():
    voted = await play_at_table(vote, disagree)
    short, long = [await play_at_table(debate, disagree, rounds=rounds) for rounds in (1, 2)]
    assert set(voted.calls) < set(short.calls) < set(long.calls)


@pytest.mark.parametrize(("history", "remembers"), [("full", True), ("last", False)])
async def test_history(history, remembers):
    result = await play_at_table(debate, disagree, history=history)
    read = result.call("0.2").read
    assert (result.turn("1.0").text in read) == remembers
    assert result.turn("0.1").text in read


async def test_a_summary_stands_in_for_the_peers_and_is_written_once_for_each_audience():
    result = await play_at_table(debate, disagree, agents=4, topology="star", summarise=True, rounds=1)
    assert result.outcome.usage.calls == 4 + 2 + 4
    assert (result.saw["j.1"], result.saw["0.1"]) == ({"1.0", "2.0", "3.0"}, {"0.0", "j.1"})
    assert result.turn("1.0").text not in result.call("0.1").read


@pytest.mark.parametrize(("stance", "words"), [("stubborn", "Keep your own"), ("agreeable", "Side with them")])
async def test_stance_and_persona_reach_the_agent(stance, words):
    result = await play_at_table(debate, disagree, agents=[{"persona": "You are a vet."}, {}], stance=stance)
    assert words in result.call("0.1").prompt
    assert "a vet" in result.call("0.1").read
    assert "a vet" not in result.call("1.1").read


async def test_stopping_on_consensus():
    def converge(call):
        return "Answer: 6" if "Other agents" in call.prompt else disagree(call)

    for script, calls, stopped in [("Answer: 6", 3, "consensus"), (converge, 6, "consensus"), ("?", 12, "round limit")]:
        result = await play_at_table(debate, script, stop="consensus", rounds=3)
        assert (result.outcome.usage.calls, result.decision.stopped) == (calls, stopped)
    assert debate.adapts({"stop": "consensus"})
    assert not debate.adapts({"stop": "rounds"})


@pytest.mark.parametrize("options", [{"peers": 3}, {"topology": "random"}, {"topology": "ring", "peers": 1}])
async def test_impossible_peers_are_refused(options):
    with pytest.raises(MootError, match="peers"):
        await play_at_table(debate, "", **options)


async def test_a_request_is_answered_by_the_holder_for_the_asker_alone():
    def script(call):
        if "ask for this" in call.prompt:
            return f'"{LEGS.text}"'
        asks = call.sample_id == 0 and len(call.request.messages) == 1
        return "**Request:** legs of a hen\nAnswer: 3" if asks else "Request: none.\nAnswer: 6"

    result = await play_at_table(debate, script, rounds=1, **DIVIDED)
    response = result.turn("1.1")
    assert (result.outcome.usage.calls, response.role, response.saw) == (7, "evidence", ("0.0",))
    assert "- legs of a hen" in result.call("1.1").prompt
    assert "word for word" in result.call("0.0").prompt
    assert LEGS.text in result.call("0.1").prompt
    assert LEGS.text not in result.call("2.1").read
    assert result.decision.notes == {"requests": 1, "requests_answered": 1}


async def test_shared_evidence_brings_no_requests():
    result = await play_at_table(debate, "Request: more\nAnswer: 6", question=DIVIDED["question"])
    assert (result.outcome.usage.calls, result.decision.notes) == (9, {})
