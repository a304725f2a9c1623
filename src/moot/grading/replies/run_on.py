"""Trimming a reply that runs on: small models often invent another question after their answer, and answer it."""

import re

from moot.grading.replies.statements import find_statements

_END_OF_TURN = re.compile(r"<\|(?:im_start|im_end|endoftext|eot_id|end)\|>")
_NEXT_TURN = re.compile(r"\n[*# ]{0,5}(?:Question|Q|Problem|Human|User)(?: \d{1,3})?\*{0,2}:")
_NEXT_EXERCISE = re.compile(
    r"\n[*# ]{0,5}(?:(?:New|Next|Another|Practice) )?(?i:question|problem|exercise|example|task)"
    r"(?: ?#?\d{1,3})?\*{0,2}[:.\n]|\n(?P<asked>[^\n?]{8,400}\?) {0,2}(?=\n)"
)
_SELF_TALK = re.compile(
    r"\b(?:i|me|my|we|our|wait|but|hmm+|why|really|sure|right|correct|wrong|check|agents?|what (?:about|if)"
    r"|(?:is|does|was) (?:that|this|it))\b",
    re.IGNORECASE,
)


def trim_run_on(text: str) -> str:
    """The text up to where the model starts a new turn or question."""
    if end := _END_OF_TURN.search(text, 1):
        text = text[: end.start()] + "\n"
    if not _NEXT_TURN.search(text) and not _NEXT_EXERCISE.search(text):
        return text
    first_answer = next((statement.answer_start for statement in find_statements(text) if statement.span), len(text))
    if turn := _NEXT_TURN.search(text, first_answer):
        text = text[: turn.start()] + "\n"
    # A reply that reasons by questioning itself asks before its first answer, or calls a later one final. Keep it all.
    if "?" in text[:first_answer] or "final answer" in text[first_answer:].lower():
        return text
    exercise = _NEXT_EXERCISE.search(text, first_answer)
    if exercise is None or _SELF_TALK.search(exercise["asked"] or ""):
        return text
    return text[: exercise.start()] + "\n"
