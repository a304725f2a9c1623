import pytest
from msgspec.structs import replace

from moot.protocols.debate import debate
from moot.protocols.vote import vote
from moot.records.question import Document
from moot.util.errors import MootError
from tests.support.table import QUESTION, play_at_table

HENS, LEGS = Document("d1", "The farm keeps three hens."), Document("d2", "A hen stands on two legs.")
DIVIDED = {
    "question": replace(QUESTION, evidence=(HENS, LEGS)),
    "agents": [{"evidence": (HENS,)}, {"evidence": (LEGS,)}, {"evidence": (HENS,)}],
}


def apart(call):
    return f"<{call.key.hex()[:8]}> Answer: {call.sample_id}"


@pytest.mark.parametrize(
    ("topology", "first", "second"),
    [("everyone", "0123", "0123"), ("ring", "013", "012"), ("star", "0123", "01")],
)
async def test_who_reads_whom(topology, first, second):
    played = await play_at_table(debate, apart, agents=4, topology=topology)
    assert played.outcome.usage.calls == 12
    assert played.saw["0.2"] == {f"{seat}.1" for seat in first}
    assert played.saw["1.2"] == {f"{seat}.1" for seat in second}
    assert played.decision.candidates == (("0.2",) if topology == "star" else ("0.2", "1.2", "2.2", "3.2"))


async def test_random_peers_are_drawn_anew_each_round():
    played = await play_at_table(debate, apart, agents=6, peers=2, rounds=4)
    read = [{name[0] for name in played.saw[f"0.{number}"]} for number in range(1, 5)]
    assert all(len(seats) == 3 and "0" in seats for seats in read)
    assert len(set(map(frozenset, read))) > 1


async def test_calls_are_shared_with_the_vote_and_with_longer_debates():
    voted = await play_at_table(vote, apart)
    short, long = [await play_at_table(debate, apart, rounds=rounds) for rounds in (1, 2)]
    assert set(voted.calls) < set(short.calls) < set(long.calls)


@pytest.mark.parametrize(("history", "remembers"), [("full", True), ("last", False)])
async def test_history(history, remembers):
    played = await play_at_table(debate, apart, history=history)
    read = played.call("0.2").read
    assert (played.turn("1.0").text in read) == remembers
    assert played.turn("0.1").text in read


async def test_a_summary_stands_in_for_the_peers_and_is_written_once_for_each_audience():
    played = await play_at_table(debate, apart, agents=4, topology="star", summarise=True, rounds=1)
    assert played.outcome.usage.calls == 4 + 2 + 4
    assert (played.saw["j.1"], played.saw["0.1"]) == ({"1.0", "2.0", "3.0"}, {"0.0", "j.1"})
    assert played.turn("1.0").text not in played.call("0.1").read


@pytest.mark.parametrize(("stance", "words"), [("stubborn", "Keep your own"), ("agreeable", "Side with them")])
async def test_stance_and_persona_reach_the_agent(stance, words):
    played = await play_at_table(debate, apart, agents=[{"persona": "You are a vet."}, {}], stance=stance)
    assert words in played.call("0.1").prompt
    assert "a vet" in played.call("0.1").read
    assert "a vet" not in played.call("1.1").read


async def test_stopping_on_consensus():
    def converge(call):
        return "Answer: 6" if "Other agents" in call.prompt else apart(call)

    for script, calls, stopped in [("Answer: 6", 3, "consensus"), (converge, 6, "consensus"), ("?", 12, "round limit")]:
        played = await play_at_table(debate, script, stop="consensus", rounds=3)
        assert (played.outcome.usage.calls, played.decision.stopped) == (calls, stopped)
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

    played = await play_at_table(debate, script, rounds=1, **DIVIDED)
    response = played.turn("1.1")
    assert (played.outcome.usage.calls, response.role, response.saw) == (7, "evidence", ("0.0",))
    assert "- legs of a hen" in played.call("1.1").prompt
    assert "word for word" in played.call("0.0").prompt
    assert LEGS.text in played.call("0.1").prompt
    assert LEGS.text not in played.call("2.1").read
    assert played.decision.notes == {"requests": 1, "requests_answered": 1}


async def test_shared_evidence_brings_no_requests():
    played = await play_at_table(debate, "Request: more\nAnswer: 6", question=DIVIDED["question"])
    assert (played.outcome.usage.calls, played.decision.notes) == (9, {})
