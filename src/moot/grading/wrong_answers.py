"""Which answers a task offers, and whether giving one of them would be wrong."""

from string import ascii_uppercase

from moot.grading.answers.boolean import truth
from moot.records.question import Question, Task


def offered(question: Question) -> tuple[str, ...]:
    """The answers that a task takes, if they are a closed set."""
    letters = tuple(ascii_uppercase[: len(question.choices)])
    return {"label": question.choices, "boolean": ("yes", "no"), "choice": letters}.get(question.kind, ())


def at_risk(task: Task, answer: str) -> bool:
    """Whether the task offers the answer, and it would be wrong."""
    question = task.question
    golds = (task.gold.answer, *task.gold.aliases)
    return any(gives(option, answer, question) for option in offered(question)) and not any(
        gives(gold, answer, question) for gold in golds
    )


def gives(given: str, answer: str, question: Question) -> bool:
    if question.kind == "boolean":
        return truth(given) == truth(answer)
    parts = given.split(",") if question.kind == "choice" else [given]
    return answer.casefold() in (part.strip().casefold() for part in parts)
