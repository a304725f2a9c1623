"""Known defects, seeded into a maker's right answers so that a checker can be tested blind."""

import random
import re
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from string import ascii_uppercase

from msgspec import Struct

from moot.analysis.validation import APPROVE, REJECT
from moot.grading.grader import Grader
from moot.records.question import Question, Task
from moot.table.prompts import render_question
from moot.util.errors import MootError
from moot.util.hashing import fingerprint, seeded_rng

SOUND, MAKER_ERROR = "sound", "maker's own error"
UserDefects = Callable[[str, Question], Mapping[str, str]]
"""Takes a right answer and its question, and returns defective answers by the name of the defect."""

_NUMBER = re.compile(r"(?<![\w.])\d{1,30}(?:\.\d{1,30})?(?![\w.]\w)")
_OPERATORS = {" + ": " - ", " - ": " + ", " < ": " <= ", " > ": " >= ", " <= ": " < ", " == ": " != ", " and ": " or "}
_OPPOSITES = {"yes": "no", "no": "yes", "true": "false", "false": "true"}
_CHECKER_QUESTION = (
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


def _number_defects(answer: str, rng: random.Random) -> dict[str, str]:
    numbers = list(_NUMBER.finditer(answer))
    if not numbers:
        return {}
    match = rng.choice(numbers)
    text, value = match[0], Decimal(match[0])
    changed = {"off by one": f"{value + 1:f}", "decimal slip": f"{value.scaleb(1):f}"}
    swaps = (text[:at] + text[at + 1] + text[at] + text[at + 2 :] for at in range(len(text) - 1))
    # A leading zero or a moved point would give the defect away.
    if plausible := [s for s in swaps if s != text and s.find(".") == text.find(".") and not re.match(r"0\d", s)]:
        changed["transposed digits"] = rng.choice(plausible)
    return {name: answer[: match.start()] + new + answer[match.end() :] for name, new in changed.items()}


def builtin_defects(answer: str, question: Question, others: Sequence[str], rng: random.Random) -> dict[str, str]:
    """Return defective versions of an answer, by name. `others` are the maker's answers to tasks of the same kind."""
    if question.choices:
        options = question.choices if question.kind == "label" else ascii_uppercase[: len(question.choices)]
        return {"wrong option": rng.choice([option for option in options if option != answer] or [answer])}
    if question.kind == "boolean":
        return {"reversed": _OPPOSITES.get(answer.casefold(), answer)}
    variants = _number_defects(answer, rng)
    if positions := [(at.start(), old) for old in _OPERATORS for at in re.finditer(re.escape(old), answer)]:
        at, old = rng.choice(positions)
        variants["wrong operator"] = answer[:at] + _OPERATORS[old] + answer[at + len(old) :]
    if others and question.kind != "code":
        variants["another task's answer"] = rng.choice(others)
    return variants


def _user_defects(defects: UserDefects, answer: str, question: Question) -> dict[str, str]:
    try:
        variants = dict(defects(answer, question))
    except Exception as error:
        raise MootError(
            f"The defects function failed on task {question.id!r}: {type(error).__name__}: {error}"
        ) from error
    all_text = all(isinstance(part, str) and part for pair in variants.items() for part in pair)
    if not all_text or SOUND in variants or MAKER_ERROR in variants:
        raise MootError(
            f"The defects function should map each defect's name to a wrong answer. It gave {variants!r:.80}."
        )
    return variants


async def seed_defects(
    answers: Sequence[tuple[Task, str, bool]], grader: Grader, seed: int, defects: UserDefects | None = None
) -> list[Proposal]:
    """Return a proposal for each (task, answer, is it right), with a defect seeded into half of the right answers.

    The grader must confirm that a seeded answer is wrong. A right answer that cannot be made wrong is left out, or else
    the sound and the defective proposals would differ in more than the defect.
    """
    proposals, pairs = [], []
    pools: dict[str, list[str]] = {}
    for task, answer, _ in answers:
        pools.setdefault(task.question.kind, []).append(answer)
    for task, answer, right in answers:
        if not right:
            proposals.append(_proposal(task, answer, MAKER_ERROR, seed))
            continue
        rng, question = seeded_rng(seed, task.id, "defect"), task.question
        if defects:
            variants = _user_defects(defects, answer, question)
        else:
            variants = builtin_defects(answer, question, pools[question.kind], rng)
        for name in rng.sample(sorted(variants), len(variants)):
            score = (await grader.score(variants[name], task)).score
            if score is not None and score < 1:
                pairs.append((_proposal(task, answer, SOUND, seed), _proposal(task, variants[name], name, seed)))
                break
    seeded_rng(seed, "spoilt").shuffle(pairs)
    proposals += [pair[index % 2] for index, pair in enumerate(pairs)]
    return sorted(proposals, key=lambda proposal: proposal.id)


def _proposal(task: Task, answer: str, defect: str, seed: int) -> Proposal:
    return Proposal(
        id="p" + fingerprint(seed, task.id, "proposal")[:12],
        question=_CHECKER_QUESTION.format(task=render_question(task.question), proposal=answer),
        proposal=answer,
        answer=APPROVE if defect == SOUND else REJECT,
        defect=defect,
        origin=task.id,
        cluster=f"cluster {task.cluster}" if task.cluster else f"task {task.id}",
        evidence=[{"id": d.id, "title": d.title, "text": d.text} for d in task.question.evidence],
    )
