"""What every kind of answer provides."""

import re
from abc import ABC, abstractmethod

from moot.grading.replies.final import short_answer
from moot.grading.replies.statements import Statement
from moot.grading.results import NO_ANSWER, Ask, Grade, ParsedAnswer
from moot.records.question import Question, Task
from moot.sandbox.executors import Executors

CHOOSING = (
    r"\b(?:i|we)(?:'d|'ll|'m| am| would| will)?(?: now| still| therefore| also| have to| must)? "
    r"(?:choose|chose|pick|select|vote for|go(?:ing)? (?:with|for)|opt for|stick(?:ing)? with|switch(?:ing)? to"
    r"|settle on)\b"
)
"""Words that announce an answer picked from a list."""


class Kind(ABC):
    votable = True
    """Whether two replies can be expected to give the very same answer."""

    @abstractmethod
    def instruction(self, question: Question) -> str: ...

    def stated(self, answer: str, question: Question) -> str:
        return f"Answer: {answer}"

    def gold_problem(self, task: Task) -> str | None:
        return None if task.gold.answer.strip() else "the gold answer is empty"

    def grading_calls(self, task: Task) -> int:
        """How many calls to a model it takes to score one answer."""
        return 0

    def check(self, task: Task, executors: Executors) -> None:
        """Refuse now if scoring will need something that this machine lacks."""
        return

    @abstractmethod
    async def read(self, reply: str, question: Question, cut_off: bool, executors: Executors) -> ParsedAnswer: ...

    @abstractmethod
    async def score(self, answer: str, task: Task, ask: Ask | None, executors: Executors) -> Grade: ...


class ShortKind(Kind):
    """A kind whose answer is a few words somewhere in the reply."""

    marker: re.Pattern[str] | None = None

    @abstractmethod
    def announced(self, statement: Statement, question: Question) -> str | None: ...

    @abstractmethod
    def unannounced(self, text: str, question: Question) -> str | None: ...

    async def vote(self, answer: str, question: Question, executors: Executors) -> str:
        return answer

    async def read(self, reply: str, question: Question, cut_off: bool, executors: Executors) -> ParsedAnswer:
        answer = short_answer(reply, question, self, cut_off=cut_off)
        return NO_ANSWER if answer is None else ParsedAnswer(answer, await self.vote(answer, question, executors))


def golds(task: Task) -> tuple[str, ...]:
    return (task.gold.answer, *task.gold.aliases)
