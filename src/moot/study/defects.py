"""Known defects, seeded into a maker's right answers so that a checker can be tested blind."""

import random
import re
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from string import ascii_uppercase

from msgspec import Struct

from moot.governance.validation import APPROVE, REJECT
from moot.grading.grader import Grader
from moot.records.question import Question, Task
from moot.table.prompts import render_question
from moot.util.errors import MootError
from moot.util.hashing import fingerprint, seeded_rng

SOUND, OWN_ERROR = "sound", "maker's own error"
OwnDefects = Callable[[str, Question], Mapping[str, str]]
"""From a right answer and its question to defective answers, by the defect's name."""

_NUMBER = re.compile(r"(?<![\w.])\d{1,30}(?:\.\d{1,30})?(?![\w.]\w)")
_OPERATORS = {" + ": " - ", " - ": " + ", " < ": " <= ", " > ": " >= ", " <= ": " < ", " == ": " != ", " and ": " or "}
_OPPOSITES = {"yes": "no", "no": "yes", "true": "false", "false": "true"}
_ASK = (
    "Check a proposed answer. Approve it only if it is right.\n\n"
    "The task was:\n{task}\n\nThe proposed answer is:\n{proposal}"
)


class Proposal(Struct, frozen=True):
    """A row of the checker's task file. Only the question, the evidence and `proposal` reach the checker."""

    id: str
    question: str
    proposal: str
    answer: str
    defect: str
    origin: str
    cluster: str
    evidence: list[dict[str, str]]


def _in_number(answer: str, rng: random.Random) -> dict[str, str]:
    numbers = list(_NUMBER.finditer(answer))
    if not numbers:
        return {}
    found = rng.choice(numbers)
    text, value = found[0], Decimal(found[0])
    changed = {"off by one": f"{value + 1:f}", "decimal slip": f"{value.scaleb(1):f}"}
    swaps = (text[:at] + text[at + 1] + text[at] + text[at + 2 :] for at in range(len(text) - 1))
    # A leading zero or a moved point would give the defect away.
    if fit := [s for s in swaps if s != text and s.find(".") == text.find(".") and not re.match(r"0\d", s)]:
        changed["transposed digits"] = rng.choice(fit)
    return {name: answer[: found.start()] + new + answer[found.end() :] for name, new in changed.items()}


def built_in(answer: str, question: Question, others: Sequence[str], rng: random.Random) -> dict[str, str]:
    """`others` are the maker's answers to other tasks of the same kind."""
    if question.choices:
        options = question.choices if question.kind == "label" else ascii_uppercase[: len(question.choices)]
        return {"wrong option": rng.choice([option for option in options if option != answer] or [answer])}
    if question.kind == "boolean":
        return {"reversed": _OPPOSITES.get(answer.casefold(), answer)}
    found = _in_number(answer, rng)
    if places := [(at.start(), old) for old in _OPERATORS for at in re.finditer(re.escape(old), answer)]:
        at, old = rng.choice(places)
        found["wrong operator"] = answer[:at] + _OPERATORS[old] + answer[at + len(old) :]
    if others and question.kind != "code":
        found["another task's answer"] = rng.choice(others)
    return found


def _own(defects: OwnDefects, answer: str, question: Question) -> dict[str, str]:
    try:
        found = dict(defects(answer, question))
    except Exception as error:
        raise MootError(
            f"The defects function failed on task {question.id!r}: {type(error).__name__}: {error}"
        ) from error
    if not all(isinstance(part, str) and part for pair in found.items() for part in pair) or {SOUND, OWN_ERROR} & {
        *found
    }:
        raise MootError(f"The defects function should map each defect's name to a wrong answer. It gave {found!r:.80}.")
    return found


async def seed_defects(
    made: Sequence[tuple[Task, str, bool]], grader: Grader, seed: int, defects: OwnDefects | None = None
) -> list[Proposal]:
    """One proposal for each task, answer and whether that is right. Half of the right ones are drawn to be spoilt.

    The grader must confirm that a seeded answer is wrong. One that cannot be spoilt is left out, not passed as sound,
    or the sound and the spoilt would no longer be alike.
    """
    proposals, spoilable = [], []
    pools: dict[str, list[str]] = {}
    for task, answer, _ in made:
        pools.setdefault(task.question.kind, []).append(answer)
    for task, answer, right in made:
        if not right:
            proposals.append(_proposal(task, answer, OWN_ERROR, seed))
            continue
        rng, question = seeded_rng(seed, task.id, "defect"), task.question
        found = _own(defects, answer, question) if defects else built_in(answer, question, pools[question.kind], rng)
        for name in rng.sample(sorted(found), len(found)):
            score = (await grader.score(found[name], task)).score
            if score is not None and score < 1:
                spoilable.append((_proposal(task, answer, SOUND, seed), _proposal(task, found[name], name, seed)))
                break
    seeded_rng(seed, "spoilt").shuffle(spoilable)
    proposals += [pair[place % 2] for place, pair in enumerate(spoilable)]
    return sorted(proposals, key=lambda proposal: proposal.id)


def _proposal(task: Task, answer: str, defect: str, seed: int) -> Proposal:
    return Proposal(
        id="p" + fingerprint(seed, task.id, "proposal")[:12],
        question=_ASK.format(task=render_question(task.question), proposal=answer),
        proposal=answer,
        answer=APPROVE if defect == SOUND else REJECT,
        defect=defect,
        origin=task.id,
        cluster=f"cluster {task.cluster}" if task.cluster else f"task {task.id}",
        evidence=[{"id": d.id, "title": d.title, "text": d.text} for d in task.question.evidence],
    )
