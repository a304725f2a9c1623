"""Counting the distinct calls that each stage of a study needs, whether they are made, shared or replayed."""

from dataclasses import dataclass

import numpy as np

from moot.analysis.pools import Amounts
from moot.design.arms import Arm
from moot.meter.meter import Call, Meter
from moot.records.call import Reply
from moot.records.turn import Outcome
from moot.util.hooks import Handler

FIELDS = ("calls", "input_tokens", "output_tokens", "cost", "seconds")
Needs = dict[str, Amounts]
"""By model, a value for each of FIELDS. NaN is unknown."""


@dataclass
class Endings:
    """How a model's replies ended."""

    replies: int = 0
    cut_off: int = 0
    overflowed: int = 0


class CallCounter:
    """A hook on the meter's calls."""

    def __init__(self, meter: Meter) -> None:
        self.endings: dict[str, Endings] = {}
        self._meter = meter
        self._seen: set[str] = set()
        self._needs: Needs = {}

    async def __call__(self, call: Call, answer: Handler[Call, Reply]) -> Reply:
        reply = await answer(call)
        self._enter(call.model, call.key.hex(), reply)
        return reply

    def count_stored(self, arm: Arm, outcome: Outcome) -> None:
        """Count the calls of a user's program, whose stored outcome is used with no call."""
        meter = self._meter
        for turn in outcome.turns:
            model = turn.model if turn.model in meter.clients else arm.seats[0].model
            for key in turn.calls:
                if reply := meter.store.calls.reply(bytes.fromhex(key)):
                    self._enter(model, key, meter.priced(model, reply))

    def take(self, scale: float, *, forget: bool = False) -> Needs:
        """What was needed since the last time, scaled. With `forget`, the same calls will count again."""
        needs, self._needs = self._needs, {}
        if forget:
            self._seen.clear()
        return {model: scale * amounts for model, amounts in needs.items()}

    def _enter(self, model: str, key: str, reply: Reply) -> None:
        if key in self._seen:
            return
        self._seen.add(key)
        usage, endings = reply.usage, self.endings.setdefault(model, Endings())
        amounts = np.array([1, usage.input_tokens, usage.output_tokens, usage.cost, reply.seconds], dtype=np.float64)
        self._needs[model] = self._needs.get(model, 0.0) + amounts
        endings.replies += 1
        endings.cut_off += reply.finish == "length"
        endings.overflowed += reply.finish == "overflow"
