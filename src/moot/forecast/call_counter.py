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
UsageByModel = dict[str, Amounts]
"""For each model, a value for each of FIELDS. NaN means unknown."""


@dataclass
class FinishCounts:
    """How many of a model's replies were cut off or overflowed its window."""

    replies: int = 0
    cut_off: int = 0
    overflowed: int = 0


class CallCounter:
    """A hook on the meter that adds up the usage of each distinct call."""

    def __init__(self, meter: Meter) -> None:
        self.finishes: dict[str, FinishCounts] = {}
        self._meter = meter
        self._seen: set[str] = set()
        self._usage: UsageByModel = {}

    async def __call__(self, call: Call, answer: Handler[Call, Reply]) -> Reply:
        reply = await answer(call)
        self._count(call.model, call.key.hex(), reply)
        return reply

    def count_stored(self, arm: Arm, outcome: Outcome) -> None:
        """Count the calls of a stored run of a user's program, which is reused without passing the meter."""
        meter = self._meter
        for turn in outcome.turns:
            model = turn.model if turn.model in meter.clients else arm.seats[0].model
            for key in turn.calls:
                if reply := meter.store.calls.reply(bytes.fromhex(key)):
                    self._count(model, key, meter.priced(model, reply))

    def take(self, scale: float, *, forget: bool = False) -> UsageByModel:
        """The usage since the last `take`, times `scale`. With `forget`, the same calls will be counted again."""
        totals, self._usage = self._usage, {}
        if forget:
            self._seen.clear()
        return {model: scale * amounts for model, amounts in totals.items()}

    def _count(self, model: str, key: str, reply: Reply) -> None:
        if key in self._seen:
            return
        self._seen.add(key)
        usage, finishes = reply.usage, self.finishes.setdefault(model, FinishCounts())
        amounts = np.array([1, usage.input_tokens, usage.output_tokens, usage.cost, reply.seconds], dtype=np.float64)
        self._usage[model] = self._usage.get(model, 0.0) + amounts
        finishes.replies += 1
        finishes.cut_off += reply.finish == "length"
        finishes.overflowed += reply.finish == "overflow"
