"""The tools that come with moot."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from moot.records.agent import Agent
from moot.records.call import ToolSpec
from moot.records.question import Question
from moot.tools.calculator import calculate
from moot.tools.search import search
from moot.tools.tool import Tool, ToolContext


@dataclass(frozen=True)
class _TextTool:
    """A tool that takes a single string."""

    name: str
    description: str
    argument: str
    run: Callable[[str, Question], Awaitable[str]]

    @property
    def spec(self) -> ToolSpec:
        schema = {"type": "object", "properties": {self.argument: {"type": "string"}}, "required": [self.argument]}
        return ToolSpec(self.name, self.description, schema)

    async def __call__(self, arguments: dict[str, Any], question: Question, agent: Agent) -> str:
        if not isinstance(text := arguments.get(self.argument), str):
            raise TypeError(f'{self.name} takes {{"{self.argument}": "..."}}')
        return await self.run(text, question)


async def _calculate(expression: str, question: Question) -> str:
    return calculate(expression)


async def _search(query: str, question: Question) -> str:
    return search(query, question.evidence)


_CALCULATOR = "Work out an arithmetic expression, such as (3 + 4) * sqrt(2)."
_SEARCH = "Search all the documents of this task, also those that you were not given, by keywords, title or id."
_PYTHON = "Run a Python program and return what it prints. Nothing is kept from one run to the next."

BUILTIN_TOOLS: dict[str, Callable[[ToolContext], Tool]] = {
    "calculator": lambda _: _TextTool("calculator", _CALCULATOR, "expression", _calculate),
    "search": lambda _: _TextTool("search", _SEARCH, "query", _search),
    "python": lambda context: _TextTool("python", _PYTHON, "code", lambda code, _: context.grader.run_python(code)),
}
