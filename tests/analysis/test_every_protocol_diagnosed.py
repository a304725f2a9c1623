import json

import pytest
from msgspec.structs import replace

from moot.analysis.diagnosis import diagnose
from moot.analysis.workload import measure_workload
from moot.protocols.registry import METHODS
from tests.support.table import play_at_table

FORM = {"reason": "", "winner": "undecided", "experts": list("abc"), "correct": False, "best": [1, 2]}


def reply(call):
    draw = call.key[5]
    if call.request.schema:
        return json.dumps({**FORM, "better": 1 + draw % 2, "position": 1 + draw % 2})
    return f"Confidence: {draw % 100}%\nAnswer: {draw % 3}"


@pytest.mark.parametrize("protocol", METHODS, ids=lambda protocol: protocol.name)
async def test_the_stages_multiply_out_to_the_accuracy(protocol):
    agents = max(protocol.seats[0], min(3, protocol.seats[1] or 3))
    outcome = (await play_at_table(protocol, reply, agents=agents)).outcome
    # The same exchange three times, with each answer in turn as the right one.
    outcomes = [
        replace(
            outcome,
            task=gold,
            score=float(outcome.answer == gold),
            turns=tuple(replace(turn, score=float(turn.answer == gold)) for turn in outcome.turns),
        )
        for gold in "012"
    ]
    diagnosis = diagnose(outcomes, {})
    assert sum(row.spend.calls for row in diagnosis.by_round) == outcome.usage.calls
    assert 1 <= measure_workload(outcome).peak_concurrency <= len(outcome.turns)
    if "coverage" in diagnosis.unsupported:
        assert not any(turn.role == "answer" and turn.round == 0 and turn.agent is not None for turn in outcome.turns)
    else:
        stage = {name: figure.value or 0 for name, figure in diagnosis.figures.items()}
        accuracy = stage["coverage"] * stage["transmission"] * stage["selection"] + stage["discovery"]
        assert accuracy == pytest.approx(1 / 3 if outcome.answer else 0)
