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
    """A tool with one argument, which is a text."""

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


def _calculator(context: ToolContext) -> Tool:
    async def run(expression: str, question: Question) -> str:
        return calculate(expression)

    return _TextTool("calculator", "Work out an arithmetic expression, such as (3 + 4) * sqrt(2).", "expression", run)


def _search(context: ToolContext) -> Tool:
    async def run(query: str, question: Question) -> str:
        return search(query, question.evidence)

    about = "Search all the documents of this task, also those that you were not given, by keywords, title or id."
    return _TextTool("search", about, "query", run)


def _python(context: ToolContext) -> Tool:
    async def run(code: str, question: Question) -> str:
        return await context.grader.run_python(code)

    about = "Run a Python program and return what it prints. Nothing is kept from one run to the next."
    return _TextTool("python", about, "code", run)


BUILT_IN: dict[str, Callable[[ToolContext], Tool]] = {"calculator": _calculator, "search": _search, "python": _python}
