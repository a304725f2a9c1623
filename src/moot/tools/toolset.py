"""Running the tools that one agent was granted. Like a call, an operation is made once, then shared and replayed."""

import time
from typing import Any

import msgspec

from moot.models.errors import TransportFailure
from moot.records.agent import Agent
from moot.records.call import ToolCall
from moot.records.question import Question
from moot.records.stops import RUN_OFFLINE, NotStored, StudyStopped
from moot.tools.tool import Tool, ToolContext, ToolResult
from moot.util.errors import MootError
from moot.util.text import replace_surrogates

OUTPUT_CHARACTERS = 8000


class Toolset:
    def __init__(self, context: ToolContext, question: Question, agent: Agent) -> None:
        self._context, self._question, self._agent = context, question, agent
        self._granted: dict[str, tuple[str, Tool]] = {}
        for grant in sorted(agent.tools):
            for tool in context.tools[grant]:
                other, namesake = self._granted.setdefault(tool.spec.name, (grant, tool))
                if namesake != tool:
                    raise MootError(
                        f"One agent would have two tools named {tool.spec.name!r}, from {other} and {grant}; a "
                        "baseline gets all its team's tools. Rename one, or narrow a server with `only:`."
                    )
        # In order of name, so that the order of a study file's grants changes no request.
        self.specs = tuple(tool.spec for _, (_, tool) in sorted(self._granted.items()))

    def __contains__(self, name: str) -> bool:
        return name in self._granted

    async def operate(self, call: ToolCall, asked_in: str, number: int) -> ToolResult:
        """The result of a reply's `number`th tool call; `asked_in` is that reply's key."""
        grant, tool = self._granted[call.name]
        # The grant's name holds a hash of its source, so an edited tool runs again.
        key = f"tool:{asked_in}:{number}:{grant}"
        return await self._context.tools_in_flight.run(key, lambda: self._replay_or_run(key, tool, call))

    async def _replay_or_run(self, key: str, tool: Tool, call: ToolCall) -> ToolResult:
        memo = self._context.memo
        if (stored := memo.recall(key)) is not None:
            return msgspec.json.decode(stored, type=ToolResult)
        if self._context.offline:
            if failure := memo.recall(f"failed:{key}"):
                raise TransportFailure(failure)
            raise NotStored(f"the study needs a result of {call.name} that is not stored, and {RUN_OFFLINE}")
        started = time.monotonic()
        try:
            text = await self._run(tool, call.arguments)
        except TransportFailure as failure:
            memo.remember(f"failed:{key}", str(failure))
            raise
        result = ToolResult(self._shortened(replace_surrogates(text)), round(time.monotonic() - started, 4))
        memo.remember(key, msgspec.json.encode(result).decode())
        return result

    async def _run(self, tool: Tool, arguments: str) -> str:
        try:
            values = msgspec.json.decode(arguments.strip() or "{}", type=dict[str, Any])
            return await tool(values, self._question, self._agent) or "(no output)"
        except (MootError, TransportFailure, StudyStopped):
            raise
        except Exception as error:
            return f"Error: {type(error).__name__}: {error}"

    def _shortened(self, text: str) -> str:
        # A document does not count, since one that was cut would not be on record as read.
        limit = OUTPUT_CHARACTERS + max((len(d.text) for d in self._question.evidence if d.text in text), default=0)
        return text if len(text) <= limit else f"{text[:limit]}\n(cut short)"
