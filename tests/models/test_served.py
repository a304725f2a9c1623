"""What a server says it served, and the bound on a call without usage, reach the store and the turn."""

import json

import pytest

from moot.meter.call_keys import CallKeys
from moot.meter.charging import charge_calls
from moot.meter.meter import Meter, MeteredReply
from moot.protocols.methods.vote import vote
from moot.records.call import RawRequest, Reply, Usage
from moot.records.turn import Outcome, Turn
from moot.store.store import Store
from tests.models.helpers import ask, request
from tests.models.test_any_llm import claude, gemini
from tests.support.server import completion
from tests.support.table import play_at_table

SERVED = completion("four", model="small") | {"system_fingerprint": "fp_1"}
CHAT = {"messages": [{"role": "user", "content": "Two and two?"}]}


def raw(route, body):
    return request(raw=RawRequest(route, json.dumps(body)))


async def made_and_replayed(client, folder, sent):
    with Store(folder) as store:
        meters = [Meter(store, {"m": client}, {"m": "m"}, offline=offline) for offline in (False, True)]
        made, replayed = [await meter.call("m", sent, CallKeys("task"), 0) for meter in meters]
    assert made == replayed
    return made


@pytest.mark.parametrize(
    ("model", "sent", "body", "served"),
    [
        ("openai/large", request(), SERVED, ("small", "fp_1")),
        ("openai/large", request(), SERVED | {"model": 7, "system_fingerprint": None}, ("", "")),
        ("ollama/large", request(), {"model": "small", "message": {"content": "four"}}, ("small", "")),
        ("anthropic/large", request(), claude(), ("c", "")),
        ("gemini/large", request(), gemini() | {"modelVersion": "small"}, ("small", "")),
        ("gemini/large", request(), gemini(), ("", "")),
        ("openai/large", raw("chat/completions", CHAT), SERVED, ("small", "fp_1")),
        ("openai/large", raw("responses", {"input": "Hi"}), {"model": "small", "output": []}, ("small", "")),
        ("anthropic/large", raw("messages", CHAT), claude(), ("c", "")),
        ("anthropic/large", raw("responses", {"input": "Hi"}), claude(), ("c", "")),
    ],
)
async def test_what_was_served_is_stored(serve, tmp_path, model, sent, body, served):
    reply = (await made_and_replayed(serve(lambda _: body, model)[1], tmp_path, sent)).reply
    assert (reply.served_model, reply.system_fingerprint) == served


async def test_a_python_model_has_no_server(connect):
    assert (await ask(connect(lambda messages: Reply("four", Usage(1, 1, 1), served_model="x")))).served_model == ""


@pytest.mark.parametrize("sent", [request(), raw("chat/completions", CHAT)])
async def test_only_a_call_without_usage_is_bounded(serve, tmp_path, sent):
    bound = (await made_and_replayed(serve(lambda _: SERVED | {"usage": None})[1], tmp_path / "a", sent)).usage_bound
    assert bound.output_tokens == 50 and bound.input_tokens > 20
    assert (await made_and_replayed(serve(lambda _: SERVED)[1], tmp_path / "b", sent)).usage_bound is None


async def test_a_protocols_turn_gets_the_bound():
    played = await play_at_table(vote, Reply("Answer: 6", Usage(1, None, None)), agents=2)
    assert [turn.usage_bound.calls for turn in played.outcome.turns] == [1, 1]


def test_a_bound_that_a_replay_adds_leaves_what_is_signed_alone(tmp_path):
    signed = []
    with Store(tmp_path) as store:
        for bound in (None, Usage(1, 100, 50)):
            turn = Turn(id="0.0", agent=0, round=0, usage_bound=bound)
            store.outcomes.put("arm", "task", Outcome(task="t", status="answered", turns=(turn,)), "grader")
            signed.append(list(store.outcomes.for_signing()))
    assert signed[0] == signed[1]


def test_a_turn_adds_up_its_calls():
    known = MeteredReply("a", Reply("", Usage(1, 10, 5), served_model="x", system_fingerprint="f"))
    unknown = MeteredReply("b", Reply("", Usage(1, None, None), served_model="y"), Usage(1, 100, 50))
    turn = Turn(id="0.0", agent=0, round=0)
    charge_calls(turn, [known, unknown, known])
    assert (turn.usage.total_tokens, turn.usage_bound) == (None, Usage(3, 120, 60))
    assert (turn.served_models, turn.system_fingerprints) == (("x", "y"), ("f",))
    charge_calls(turn, [known])
    assert turn.usage_bound is None
