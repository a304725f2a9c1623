"""The loop that agents who act all share: choose the next action, carry it out, and go on until the user is done."""

import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Annotated

from pydantic import Field

from moot.grading.thinking import strip_thinking
from moot.meter.charging import charge_calls
from moot.protocols.common.rounds import reply_text
from moot.protocols.outcome import NO_ANSWER_CAUSES
from moot.protocols.protocol import Options
from moot.records.agent import Agent, SampleId
from moot.records.call import Message, Reply, ToolCall, ToolSpec
from moot.records.run_log import Event, EventKind
from moot.records.turn import Decision, Turn
from moot.table.prompts import PromptWithVariants
from moot.table.table import Table, parse_turn
from moot.table.tool_loop import make_request
from moot.util.json_text import braced_object

STEPS, MAX_STEPS = 50, 10_000
Steps = Annotated[int, Field(gt=0, le=MAX_STEPS, strict=True)]
"""The most actions and replies that all the agents of a run may choose. Checks and further proposals do not count."""

SERVE = PromptWithVariants(
    "act.serve",
    "You are helping a user, and must keep to any policy above. Use your tools to look things up and to make changes. "
    "A message with no tool call goes to the user.",
    for_repository="You are working on a task in a repository. Use your tools to find the cause, make the smallest "
    "change that resolves it, and check the result. If the problem is already fixed, the right thing is to change "
    "nothing. Nobody will answer a question. A message with no tool call ends your work, so send one only when you are "
    "done, and say in it what you did.",
    for_talk="Keep to the instructions above. Write only what you say next, since the other person hears all of it.",
)
SEND_BACKS = 3
"""How often a check may send finished work back, or one reply where there are no tools."""
HAND_IN = ToolCall("", "hand_in", "{}")
"""Stands for finishing the work. A disposable environment checks this and not each write, as writes can be undone."""
SAY = ToolCall("", "reply", "{}")
"""Stands for a reply. An environment with no tools checks this, since nothing else there is permanent."""


def inherit_steps(team: Options, agents: int, max_tokens: int) -> Options:
    """A baseline may take as many steps as its team."""
    return {"steps": max(STEPS, team.get("steps") or team.get("max_calls") or 0)}


class Unfinished(Exception):
    """The run cannot go on. The message is the cause."""


@dataclass(frozen=True)
class Step:
    """One reply of a model: tool calls, or else words."""

    turn: Turn
    reply: Reply
    key: str


@dataclass(frozen=True)
class TeamTool:
    """A tool that the protocol itself provides, such as a handoff."""

    spec: ToolSpec
    run: Callable[[ToolCall, Turn], Awaitable[str]]


def team_tool_spec(name: str, description: str, argument: str, meaning: str) -> ToolSpec:
    """The spec of a tool that takes one text."""
    properties = {argument: {"type": "string", "description": meaning}}
    return ToolSpec(name, description, {"type": "object", "properties": properties, "required": [argument]})


def text_argument(call: ToolCall, name: str) -> str:
    value = braced_object(call.arguments).get(name) or ""
    return value.strip() if isinstance(value, str) else json.dumps(value)


def show_diff(diff: str) -> str:
    return diff.rstrip() or "(no change)"


@dataclass
class Speaker:
    """An agent, with its system prompt and the messages that it reads."""

    agent: Agent
    start: Sequence[Message]
    history: list[Message]
    team_tools: dict[str, TeamTool] = field(default_factory=dict)


Propose = Callable[[Speaker], Awaitable[Step]]
Objection = Callable[[Speaker, ToolCall, Turn], Awaitable[str | None]]
"""Given a write that is about to be made, `HAND_IN` or `SAY`, returns why it must not be, or None."""


class Conversation:
    """One run of a protocol that acts. Each model call is a turn, and `round` counts the user's messages."""

    def __init__(self, table: Table, steps: int) -> None:
        assert table.episode
        self.table, self.episode = table, table.episode
        self.round = 0
        self.last_turns: tuple[Turn, ...] = ()
        """The turns that the next one follows."""
        self.propose: Propose | None = None
        """Chooses each step, in place of one call."""
        self.objection: Objection | None = None
        self._steps_left, self._send_backs_left = steps, SEND_BACKS
        self._held_back: list[Message] = []
        self._speakers: list[Speaker] = []
        self._tools = {agent.seat: table.tools_of(agent) for agent in table.agents}

    def speaker(self, agent: Agent, role: str, history: list[Message] | None = None) -> Speaker:
        """A speaker whose system prompt ends with `role`. By default its history is the `opening`."""
        start = self.table.conversation_start(agent, role)
        self._speakers.append(Speaker(agent, start, self.opening() if history is None else history))
        return self._speakers[-1]

    def opening(self) -> list[Message]:
        """What has been said when the run begins, which is usually just the user's first message."""
        return list(self.episode.history) or [Message("user", self.table.question.text)]

    def describe(self, agent: Agent) -> str:
        """What an agent's teammates are told about it."""
        tools = ", ".join(spec.name for spec in self._tools[agent.seat].specs)
        persona = " ".join(agent.persona.split())
        return f"{persona[:300]}{'...' * (len(persona) > 300)} Its tools: {tools or 'none'}.".lstrip()

    def record(self, kind: EventKind, turn: Turn, text: str, to: Agent) -> None:
        self.episode.record(Event(kind=kind, agent=turn.agent, turn=turn.id, text=text, to=to.seat))

    async def run(self, speaker: Speaker, next_speaker: Callable[[], Speaker] | None = None) -> Decision:
        """Serve the user until the conversation is over. `next_speaker` is asked before each step."""
        try:
            while True:
                speaker = next_speaker() if next_speaker else speaker
                if (turn := await self.step(speaker)) is None or await self._sent_back(speaker, turn):
                    continue
                message = await self.episode.reply(reply_text(turn), turn)
                if message is None:
                    turn.role, turn.text = "answer", reply_text(turn)
                    await parse_turn(turn, self.table.question, self.table.context.grader)
                    return Decision(turn=turn.id)
                turn.role = "reply"
                speaker.history.append(Message("user", message))
                self.round += 1
        except Unfinished as cause:
            return Decision(turn=None, stopped=str(cause))
        finally:
            # These refer back to the conversation, and the garbage collector seldom runs during a study.
            self.propose = self.objection = None
            for each in self._speakers:
                each.team_tools.clear()

    async def step(self, speaker: Speaker) -> Turn | None:
        """Have the speaker choose and make its next tool calls. If it chooses to speak, return that turn."""
        if not self._steps_left:
            raise Unfinished("call limit")
        self._steps_left -= 1
        step = await (self.propose or self.ask_once)(speaker)
        turn, calls = step.turn, step.reply.tool_calls
        if turn.finish == "overflow" or (turn.finish in ("length", "refusal") and not (turn.text or calls)):
            raise Unfinished(NO_ANSWER_CAUSES[turn.finish])
        speaker.history.append(step.reply.as_message(turn.text if calls else reply_text(turn)))
        for number, call in enumerate(calls):
            result = await self._run_tool(speaker, step, call, number)
            speaker.history.append(Message("tool", result, tool_call_id=call.id))
        return None if calls else turn

    async def ask(self, speaker: Speaker, samples: Sequence[SampleId]) -> list[Step]:
        """A reply for each sample id, drawn at once. Nothing is carried out."""
        table, agent = self.table, speaker.agent
        specs = (*self._tools[agent.seat].specs, *(tool.spec for tool in speaker.team_tools.values()))
        request = make_request(agent, [*speaker.start, *speaker.history], specs)
        saw, steps = tuple(turn.id for turn in self.last_turns), []
        meter, keys = table.context.meter, table.call_keys
        calls = (meter.call(agent.model, request, keys, sample, speaker=agent.label) for sample in samples)
        for metered in await table.together(calls):
            reply = metered.reply
            turn = Turn(id="", agent=agent.seat, round=self.round, role="action", model=agent.model, saw=saw)
            turn.text, turn.finish, turn.seconds = strip_thinking(reply.text).strip(), reply.finish, reply.seconds
            charge_calls(turn, [metered])
            steps.append(Step(table.adopt(turn), reply, metered.key))
        self.last_turns = tuple(step.turn for step in steps)
        return steps

    async def ask_once(self, speaker: Speaker) -> Step:
        return (await self.ask(speaker, [speaker.agent.sample_id]))[0]

    async def _sent_back(self, speaker: Speaker, turn: Turn) -> bool:
        """Whether a check objects to the finished draft. The last one is not checked, since it stands either way."""
        if not self.episode.description.tools:
            return await self._reply_held_back(speaker, turn)
        if not (self.objection and self.episode.draft and self._send_backs_left and self._steps_left):
            return False
        if why := await self.objection(speaker, HAND_IN, turn):
            self._send_backs_left -= 1
            turn.role = "report"
            speaker.history.append(Message("user", why))
        return bool(why)

    async def _reply_held_back(self, speaker: Speaker, turn: Turn) -> bool:
        # The other person never heard an earlier version, so neither agent may take it for part of the conversation.
        speaker.history[:] = [m for m in speaker.history if not any(m is held for held in self._held_back)]
        may_check = self._send_backs_left and self._steps_left
        if self.objection and may_check and (why := await self.objection(speaker, SAY, turn)):
            self._send_backs_left -= 1
            turn.role = "proposal"
            speaker.history.append(Message("user", why))
            self._held_back = speaker.history[-2:]
            return True
        self._send_backs_left = SEND_BACKS
        return False

    async def _run_tool(self, speaker: Speaker, step: Step, call: ToolCall, number: int) -> str:
        tools = self._tools[speaker.agent.seat]
        if call.name in speaker.team_tools:
            return await speaker.team_tools[call.name].run(call, step.turn)
        is_permanent = tools.writes(call) and not self.episode.draft
        if self.objection and is_permanent and (why := await self.objection(speaker, call, step.turn)):
            return tools.block(call, step.turn, why)
        return await tools.run(call, step.turn, step.key, number)
