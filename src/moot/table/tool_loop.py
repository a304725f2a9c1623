"""The model calls behind one turn: tool calls, and a few retries if the reply has the wrong format."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from moot.grading.thinking import strip_thinking
from moot.meter.call_keys import CallKeys
from moot.meter.charging import charge_calls
from moot.meter.meter import MeteredReply
from moot.records.agent import Agent
from moot.records.call import Message, Request, ToolSpec
from moot.records.question import Question
from moot.records.turn import Turn
from moot.table.agent_tools import AgentTools
from moot.table.context import RunContext
from moot.table.prompts import Prompt


@dataclass(frozen=True)
class FormatError:
    """A request to reply again, with a schema that holds the new reply to the form on servers that take one."""

    problem: str
    schema: dict[str, Any]


FormatCheck = Callable[[str], str | FormatError | None]
"""Returns what is wrong with a reply's format, or None if nothing is."""

TOOL_STEPS = 6
ENVIRONMENT_TOOL_STEPS = 30
NO_REPLY = "(no reply)"

REPAIR = Prompt("repair", "That reply cannot be used: {problem} Write it again, in the form asked for.")
NO_MORE_TOOLS = Prompt("tools.enough", "You have used all your tool calls. Reply with what you have.")


def make_request(
    agent: Agent, messages: Sequence[Message], tools: tuple[ToolSpec, ...], schema: dict[str, Any] | None = None
) -> Request:
    effort = agent.reasoning_effort
    return Request(tuple(messages), agent.temperature, agent.max_tokens, schema, tools, reasoning_effort=effort)


@dataclass(slots=True)
class ToolLoop:
    """Calls the model, and runs the tools that it asks for, until it gives a reply. It fills in `turn`."""

    context: RunContext
    call_keys: CallKeys
    question: Question
    agent: Agent
    tools: AgentTools
    turn: Turn
    messages: list[Message]
    quoted: list[str]
    """Texts that the messages may quote, which lets the store keep each once. Each reply is appended."""
    schema: dict[str, Any] | None = None
    steps: int = TOOL_STEPS
    _calls: list[MeteredReply] = field(default_factory=list)

    async def run(self, check: FormatCheck | None, repairs: int) -> None:
        turn = self.turn
        await self._reply()
        while check and turn.repairs < repairs and turn.finish != "overflow" and (problem := check(turn.text)):
            turn.repairs += 1
            if isinstance(problem, FormatError):
                # Some servers refuse a schema and tools in one request.
                self.schema = self.schema if self.tools.specs else problem.schema
                problem = problem.problem
            self._add_prompt(REPAIR, problem=problem)
            await self._reply()
        charge_calls(turn, self._calls)

    def _add_prompt(self, prompt: Prompt, **fields: object) -> None:
        self.messages.append(Message("user", self.context.prompt_set.fill(prompt, self.question, (), **fields)))

    async def _reply(self) -> None:
        turn = self.turn
        for step in range(self.steps + 1):
            if step == self.steps:
                self._add_prompt(NO_MORE_TOOLS)
            metered = await self._call()
            if not metered.reply.tool_calls or step == self.steps:
                self.messages.append(replace(metered.reply.as_message(turn.text or NO_REPLY), tool_calls=()))
                return
            self.messages.append(metered.reply.as_message(turn.text))
            for number, call in enumerate(metered.reply.tool_calls):
                result = await self.tools.run(call, turn, metered.key, number)
                self.messages.append(Message("tool", result, tool_call_id=call.id))

    async def _call(self) -> MeteredReply:
        agent, turn = self.agent, self.turn
        request = make_request(agent, self.messages, self.tools.specs, self.schema)
        metered = await self.context.meter.call(
            agent.model, request, self.call_keys, agent.sample_id, quoted=self.quoted, speaker=agent.label
        )
        self._calls.append(metered)
        turn.seconds += metered.reply.seconds
        turn.text, turn.finish = strip_thinking(metered.reply.text).strip(), metered.reply.finish
        self.quoted.append(turn.text)
        return metered
