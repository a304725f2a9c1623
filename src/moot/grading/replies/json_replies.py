"""Reading an answer that a reply gives as a field of a JSON object."""

import re
from typing import Any

from moot.util.json_text import find_objects
from moot.util.text import replace_surrogates

_ANSWER_FIELDS = (
    *("finalanswer", "myanswer", "answer", "answers", "correctanswer", "ans", "答案"),
    *("choice", "option", "label", "category", "move", "prediction", "result", "verdict"),
)


def _answer_field(fields: dict[str, Any], names: tuple[str, ...] = _ANSWER_FIELDS, depth: int = 3) -> str | None:
    """The object's answer as text. It is empty if the field is null, and None if there is no such field."""
    by_name = {re.sub(r"[\s_-]", "", name.lower()): value for name, value in fields.items()}
    for name in (*names, "response", "output", "final"):
        value = by_name.get(name)
        if isinstance(value, dict):
            if depth and (inner := _answer_field(value, (*names, "value", "letter", "text"), depth - 1)) is not None:
                return inner
        elif name in by_name and name in names:
            return ", ".join(map(_as_text, value)) if isinstance(value, list) else _as_text(value)
    return None


def json_reply_field(text: str, names: tuple[str, ...]) -> str | None:
    """The first of the named fields, if the whole reply is one JSON object. Otherwise None."""
    unfenced = text.strip().removeprefix("```json").removeprefix("```").removesuffix("```").strip()
    objects = find_objects(unfenced) if unfenced.startswith("{") else []
    return _answer_field(objects[0][2], names) if objects and objects[0][:2] == (0, len(unfenced)) else None


def json_to_prose(text: str) -> str:
    """The text with each JSON object that holds an answer replaced by an `Answer:` line."""
    if '"' not in text or "{" not in text:
        return text
    parts, position = [], 0
    for start, end, fields in find_objects(text):
        answer = _answer_field(fields)
        if answer is not None:
            # In a single-line JSON string, an unescaped \boxed or \frac decodes to a control character.
            answer = answer.replace("\b", "\\b").replace("\f", "\\f").replace("\t", "\\t")
            parts += [text[position:start], f"Answer: {answer.strip() or 'cannot be determined'}\n"]
            position = end
    return "".join([*parts, text[position:]])


def _as_text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return replace_surrogates(value) if isinstance(value, str) else ""
