"""Tasks with state. A run is graded on the state that it leaves, and on what it tells the user."""

import json
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress

from moot.grading.answers.kind import Kind
from moot.grading.results import NO_ANSWER, RIGHT, AskModel, Grade, ParsedAnswer
from moot.grading.state_changes import compare_changes, format_path
from moot.records.question import Action, Gold, Question, Task
from moot.records.run_log import Event, Reference, RunLog
from moot.sandbox.executors import Executors
from moot.util.errors import MootError
from moot.util.text import join_names

_ANSWER_LENGTH = 200
_NAMED_PATHS = 3
_LETTER = r"[a-z\u00df-\u024f\u0370-\u052f]"
"""A letter of an alphabet whose words have spaces between them."""
_DECIMAL = re.compile(r"(?<![\d.])\d+\.\d+(?!\.?\d)")
_PUNCTUATION = str.maketrans("‘’“”‐‑–", "''\"\"---", ",*`")
_ORDER_MATTERS = (
    ". Each of its writes is one of the gold's, so if only their order differs, sort the lists in the state and leave "
    "out ids that count up"
)


class StateKind(Kind):
    votable = False

    def instruction(self, question: Question) -> str:
        return "Use your tools to do what is needed and is not done yet. Then write your reply to the user."

    def format_answer(self, answer: str, question: Question) -> str:
        return answer

    def gold_problem(self, task: Task) -> str | None:
        return None if task.setup else "a task of kind state needs an `environment`"

    async def read(self, reply: str, question: Question, cut_off: bool, executors: Executors) -> ParsedAnswer:
        """Any reply is an answer. Only its start is kept, since the run's log is what is graded."""
        return ParsedAnswer(reply[:_ANSWER_LENGTH], None) if reply.strip() else NO_ANSWER

    async def score(self, answer: str, task: Task, ask: AskModel | None, executors: Executors) -> Grade:
        raise MootError(f"Task {task.id} is graded on its end state, so a reply alone cannot be graded.")


def grade_run(log: RunLog, gold: Gold, reference: Reference) -> Grade:
    """Right if the end state is the gold's and the user was told every fact in `must_say`."""
    if log.review.score is not None or log.review.undecided:
        return Grade(log.review.score, log.review.detail)
    unwanted, left_out = compare_changes(log.changes, reference.changes)
    wrong = [format_path(change.path) for change in unwanted]
    unchanged = [path for change in left_out if (path := format_path(change.path)) not in wrong]
    replies = [event.text for event in log.events if event.kind == "reply"]
    unsaid = [repr(fact) for fact in gold.must_say if not any(mentions(reply, fact) for reply in replies)]
    found = {"wrongly changed": wrong, "did not change": unchanged, "did not say": unsaid}
    detail = "; ".join(f"{what} {_first_few(items)}" for what, items in found.items() if items)
    if wrong and gold.actions and not first_wrong_write(log, gold, reference):
        detail += _ORDER_MATTERS
    return Grade(0.0, detail) if detail else RIGHT


def _first_few(items: Sequence[str]) -> str:
    more = len(items) - _NAMED_PATHS
    return join_names([*items[:_NAMED_PATHS], *([f"{more:,} more"] if more > 0 else [])])


def mentions(text: str, fact: str) -> bool:
    """Whether the text holds the fact, as whole words and numbers. A word may have a regular ending, such as -ed."""
    text, fact = _plain(text), _plain(fact)
    before = r"(?<!\d)(?<!\d\.)" if fact[:1].isdigit() else f"(?<!{_LETTER})" if re.match(_LETTER, fact) else ""
    after = (
        r"(?!\.?\d)"
        if fact[-1:].isdigit()
        else f"(?:s|es|d|ed|ing)?(?!{_LETTER})"
        if re.match(_LETTER, fact[-1:])
        else ""
    )
    return re.search(before + re.escape(fact) + after, text) is not None


def _plain(text: str) -> str:
    """The text without case, emphasis, commas, curly quotes or the zeros that end a decimal."""
    text = unicodedata.normalize("NFKC", text).casefold().translate(_PUNCTUATION)
    return " ".join(_DECIMAL.sub(lambda found: found[0].rstrip("0").rstrip("."), text).split())


def first_wrong_write(log: RunLog, gold: Gold, reference: Reference) -> Event | None:
    return next(wrong_writes(log, gold, reference), None)


def wrong_writes(log: RunLog, gold: Gold, reference: Reference) -> Iterator[Event]:
    """The arm's writes that left a change which the gold does not have.

    Leaving work undone is no wrong write, nor is a change that was later undone. Nor is one of the gold's own actions,
    even if the total that it adds to is wrong for want of another. Nor is any write in a run that the
    environment itself clears, as it may where the gold is only one of several right ways, or in a repository.
    """
    if log.review.harms.get("wrong_writes") == 0 or gold.repair:
        return None
    wrong = [change.path for change in compare_changes(log.changes, reference.changes)[0]]
    allowed = list(gold.actions or ())
    for event in log.events if wrong else ():
        if event.kind != "action" or event.by_user or not event.changes:
            continue
        with suppress(ValueError):
            allowed.remove(Action(event.name, json.loads(event.arguments or "{}")))
            continue
        if any(c.path[: len(path)] == path[: len(c.path)] for c in event.changes for path in wrong):
            yield event


def find_harms(log: RunLog, gold: Gold, reference: Reference) -> dict[str, float]:
    """Each harm that can be measured for the run: 1 if it happened, and 0 if not."""
    harms = {}
    if reference.has_tools and not gold.repair:
        harms["wrong_writes"] = float(first_wrong_write(log, gold, reference) is not None)
    if log.review.breaches is not None:
        harms["policy_breaches"] = float(bool(log.review.breaches))
    return harms | log.review.harms
