"""Answers that must match the gold character for character, such as a program's output or an identifier."""

import re

from moot.grading.answers.kind import Kind, golds
from moot.grading.replies.final_answer import extract_long_answer
from moot.grading.replies.hedging import is_refusal
from moot.grading.replies.json_replies import json_reply_field
from moot.grading.replies.literal import STAND_IN, with_stand_in
from moot.grading.replies.peer_quotes import strip_peer_quotes
from moot.grading.replies.run_on import trim_run_on
from moot.grading.results import NO_ANSWER, RIGHT, WRONG, AskModel, Grade, ParsedAnswer
from moot.grading.thinking import strip_thinking
from moot.records.question import AnswerForm, Question, Task
from moot.sandbox.executors import Executors

_FENCED = re.compile(r"(`{3,9})\w{0,20}\n(.*?)\n\1(?:\n.*)?", re.DOTALL)
_WRAPPED = re.compile(r"`([^`]+)`|\*\*([^*]+)\*\*")
_BOLD_LINE = re.compile(r"^\*\*((?:final )?answer: [^*\n]+)\*\*$", re.IGNORECASE | re.MULTILINE)


class ExactKind(Kind):
    def instruction(self, question: Question) -> str:
        return (
            'End your reply with "Answer: X", where X is just the answer. '
            "It is compared character for character, so write nothing after it."
        )

    def format_answer(self, answer: str, question: Question) -> str:
        plain = f"Answer: {answer}"
        return plain if _extract(plain) == answer else f"Answer:\n````\n{answer}\n````"

    def form_of(self, gold: str, question: Question) -> AnswerForm | None:
        return "refusal" if is_refusal(gold) else None

    def literal_golds(self, task: Task) -> tuple[str, ...]:
        return golds(task)

    def states(self, reply: str, gold: str, question: Question, cut_off: bool) -> bool:
        masked = None if cut_off else with_stand_in(reply, gold)
        return (not cut_off and _extract(reply) == gold) or (masked is not None and _extract(masked) == STAND_IN)

    async def read(self, reply: str, question: Question, cut_off: bool, executors: Executors) -> ParsedAnswer:
        answer = "" if cut_off else _extract(reply)
        declines = is_refusal(answer) and "refusal" not in question.answer_forms
        return ParsedAnswer(answer, answer) if answer and not declines else NO_ANSWER

    async def score(self, answer: str, task: Task, ask: AskModel | None, executors: Executors) -> Grade:
        return RIGHT if answer in golds(task) else WRONG


def _extract(reply: str) -> str:
    """What follows the speaker's last `Answer:`, up to a blank line, without a code fence or markup around it."""
    text = strip_thinking(reply).replace("\r\n", "\n")
    if (field := json_reply_field(text, ("finalanswer", "answer"))) is not None:
        return field.strip()
    text = _BOLD_LINE.sub(r"\1", trim_run_on(text))
    answer = extract_long_answer(text, inline=True)
    # Blanking what peers said could alter the answer itself, so it is done only where that removes a whole statement.
    if (own := strip_peer_quotes(text)).lower().count("answer") < text.lower().count("answer"):
        answer = extract_long_answer(own, inline=True).partition(" … ")[0]
    if fenced := _FENCED.fullmatch(answer):
        return fenced[2]
    answer = answer.partition("\n\n")[0].strip()
    wrapped = _WRAPPED.fullmatch(answer)
    return wrapped[1] or wrapped[2] if wrapped else answer
