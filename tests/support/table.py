"""Play a protocol at a table of scripted agents."""

import asyncio
import inspect
import random
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from moot.meter.call_keys import CallKeys
from moot.models.spec import ModelSpec
from moot.protocols.outcome import run_protocol
from moot.protocols.selection.registry import find_selector
from moot.records.agent import Agent
from moot.records.call import Reply, Request, Usage
from moot.records.question import Question
from moot.records.turn import Outcome
from moot.store.store import Store
from moot.table.context import open_context
from moot.table.table import Table

QUESTION = Question(id="t1", kind="number", text="How many legs do three hens have?")


@dataclass
class Call:
    """What a script is told of a call. `sample_id` is the agent's seat, or a text for a judge."""

    sample_id: int | str
    request: Request
    key: bytes

    @property
    def prompt(self):
        return self.request.messages[-1].content

    @property
    def read(self):
        return "\n".join(message.content for message in self.request.messages)


@dataclass
class Played:
    outcome: Outcome
    calls: dict[str, Call] = field(default_factory=dict)

    @property
    def decision(self):
        return self.outcome.decision

    @property
    def saw(self):
        return {turn.id: set(turn.saw) for turn in self.outcome.turns}

    def turn(self, name):
        return next(turn for turn in self.outcome.turns if turn.id == name)

    def call(self, name):
        """The first call behind a turn."""
        return self.calls[self.turn(name).calls[0]]


class _Draws(CallKeys):
    """Notes each call's sample id, which a model is otherwise never told."""

    def __init__(self, task, seed, calls):
        super().__init__(task, seed=seed)
        self.calls, self.by_seed = calls, {}

    def key(self, identity, request, sample_id):
        key = super().key(identity, request, sample_id)
        self.calls[key.hex()] = self.by_seed[int.from_bytes(key[:4]) >> 1] = Call(sample_id, request, key)
        return key


async def play_at_table(
    protocol, script, *, agents=3, question=QUESTION, selector=None, seed=0, timing=None, tools=None, **options
):
    """`script` is a text, or a function from a `Call` to a text or a `Reply`.

    `agents` is a number, or a dict of `Agent` fields for each seat. `timing` seeds the order in which replies arrive.
    `tools` maps a grant's name to its tools.
    """
    calls = {}
    draws = _Draws(question.id, seed, calls)
    delays = random.Random(timing)

    async def model(request, seed):
        for _ in range(0 if timing is None else delays.randrange(40)):
            await asyncio.sleep(0)
        said = script(draws.by_seed[seed]) if callable(script) else script
        said = await said if inspect.isawaitable(said) else said
        return said if isinstance(said, Reply) else Reply(said, Usage(1, len(request.messages), len(said.split())))

    seats = [
        Agent(**{"seat": seat, "model": "m", "sample_id": seat, "evidence": question.evidence, **fields})
        for seat, fields in enumerate([{}] * agents if isinstance(agents, int) else agents)
    ]
    with tempfile.TemporaryDirectory() as folder, Store(Path(folder)) as store:
        base, models = Path(folder), {"m": ModelSpec(model=model, concurrency=64)}
        async with open_context(store, models, base=base, notify=lambda _: None) as context:
            context.meter.identities = {"m": "scripted"}
            context.tools.update(tools or {})
            table = Table(
                context, question, seats, draws, choose=find_selector(selector or protocol.selector, base).choose
            )
            checked = dict(protocol.options(**options))
            if protocol.check:
                protocol.check(checked, len(seats), base)
            return Played(await run_protocol(table, protocol(table, **checked)), calls)
