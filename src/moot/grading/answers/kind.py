"""The base classes for a kind of answer."""

from abc import ABC, abstractmethod

from moot.grading.replies.final_answer import AnswerMatcher, extract_short_answer
from moot.grading.replies.literal import states_literally
from moot.grading.results import NO_ANSWER, AskModel, Grade, ParsedAnswer
from moot.records.question import AnswerForm, Question, Task
from moot.sandbox.executors import Executors

CHOICE_VERB = (
    r"\b(?:i|we)(?:'d|'ll|'m| am| would| will)?(?: now| still| therefore| also| have to| must)? "
    r"(?:choose|chose|pick|select|vote for|go(?:ing)? (?:with|for)|opt for|stick(?:ing)? with|switch(?:ing)? to"
    r"|settle on)\b"
)
"""Matches phrases such as "I choose", which introduce an answer picked from a list."""


class Kind(ABC):
    votable = True
    """Whether answers of this kind repeat exactly, so that a vote over them means something."""

    @abstractmethod
    def instruction(self, question: Question) -> str: ...

    def format_answer(self, answer: str, question: Question) -> str:
        return f"Answer: {answer}"

    def gold_problem(self, task: Task) -> str | None:
        return None if task.gold.answer.strip() else "the gold answer is empty"

    def form_of(self, gold: str, question: Question) -> AnswerForm | None:
        """The gold's form, if a reply that gave it would be read as having no answer."""
        return None

    def literal_golds(self, task: Task) -> tuple[str, ...]:
        """The golds that are themselves answers, as a rubric is not."""
        return ()

    def states(self, reply: str, gold: str, question: Question, cut_off: bool) -> bool:
        """Whether the reply's final statement is one of those golds, letter for letter."""
        return False

    def check(self, task: Task, executors: Executors) -> None:
        """Raise MootError if scoring the task will need something that this machine lacks."""
        return

    @abstractmethod
    async def read(self, reply: str, question: Question, cut_off: bool, executors: Executors) -> ParsedAnswer: ...

    @abstractmethod
    async def score(self, answer: str, task: Task, ask: AskModel | None, executors: Executors) -> Grade: ...


class ShortKind(Kind, AnswerMatcher):
    """A kind whose answer is a few words somewhere in the reply."""

    async def vote_key(self, answer: str, question: Question, executors: Executors) -> str:
        return answer

    def literal_golds(self, task: Task) -> tuple[str, ...]:
        return golds(task)

    def states(self, reply: str, gold: str, question: Question, cut_off: bool) -> bool:
        return states_literally(reply, gold, question, self, cut_off=cut_off)

    async def read(self, reply: str, question: Question, cut_off: bool, executors: Executors) -> ParsedAnswer:
        answer = extract_short_answer(reply, question, self, cut_off=cut_off)
        return NO_ANSWER if answer is None else ParsedAnswer(answer, await self.vote_key(answer, question, executors))


def golds(task: Task) -> tuple[str, ...]:
    return (task.gold.answer, *task.gold.aliases)
