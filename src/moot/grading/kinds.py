"""The kinds of answer: what to ask of a model for each, and what a gold must look like."""

from moot.grading.answers.boolean import Boolean
from moot.grading.answers.chess_move import Chess
from moot.grading.answers.choice import Choice
from moot.grading.answers.code import Code
from moot.grading.answers.custom import Custom
from moot.grading.answers.judged import Facts, Rubric
from moot.grading.answers.kind import Kind
from moot.grading.answers.label import Label
from moot.grading.answers.maths import Math
from moot.grading.answers.number import Number
from moot.grading.answers.text import Text
from moot.records.question import Question, Task
from moot.util.errors import MootError, did_you_mean

_KINDS: dict[str, Kind] = {
    "number": Number(),
    "choice": Choice(),
    "label": Label(),
    "boolean": Boolean(),
    "text": Text(),
    "math": Math(),
    "code": Code(),
    "rubric": Rubric(),
    "facts": Facts(),
    "chess": Chess(),
    "custom": Custom(),
}
KINDS = tuple(_KINDS)


def kind_of(question: Question) -> Kind:
    try:
        return _KINDS[question.kind]
    except KeyError:
        raise MootError(f"There is no kind {question.kind!r}. {did_you_mean(question.kind, KINDS)}") from None


def instruction(question: Question) -> str:
    """How to give the final answer. It asks for no working, since the direct protocol uses it too."""
    return kind_of(question).instruction(question)


def stated(answer: str, question: Question) -> str:
    """The answer as the ending of a reply that follows the instruction."""
    return kind_of(question).stated(answer, question)


def votable(question: Question) -> bool:
    """Whether two replies can be expected to give the very same answer."""
    return kind_of(question).votable


def model_graded(question: Question) -> bool:
    return question.grader is None and isinstance(kind_of(question), Rubric | Facts)


def grading_calls(task: Task) -> int:
    """The calls to a model that scoring one answer takes. A verdict that cannot be read is asked for once more."""
    return 0 if task.question.grader else kind_of(task.question).grading_calls(task)


def gold_problem(task: Task) -> str | None:
    """Why this gold cannot be graded as its kind, if it cannot. A user's grader may take any gold."""
    kind = kind_of(task.question)
    return None if task.question.grader else kind.gold_problem(task)
