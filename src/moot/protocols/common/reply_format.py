"""Parsing a structured reply, such as a ballot or a verdict, whose last lines are `Name: value`."""

import json
import re
from collections.abc import Mapping, Sequence

from moot.table.tool_loop import FormatError
from moot.util.json_text import braced_object

YES_NO = ("yes", "no")
_SPELLINGS = {"true": "yes", "false": "no", "null": "none"}
_MARKUP = r"[\"'*_`#(\[ \t]*"


class ReplyFormat:
    """The fields that a reply must have, each with its allowed values, or with none if it is free text.

    As a turn's `check`, it asks for a malformed reply again as JSON. A reply with the `sufficient` values needs no
    other field.
    """

    def __init__(self, fields: Mapping[str, Sequence[str]], *, sufficient: Mapping[str, str] | None = None) -> None:
        self._fields, self._sufficient = fields, sufficient

    def parse(self, reply: str) -> dict[str, str] | None:
        """Each field's value, or None if a required one is missing, not allowed or hedged ("1 or 2")."""
        from_json = _json_fields(reply)
        values = {}
        for name, allowed in self._fields.items():
            raw = from_json.get(name) or self._find_field(name, reply)
            if value := allowed[0] if len(allowed) == 1 else _match_choice(allowed, raw) if allowed else raw:
                values[name] = value
        if self._sufficient and self._sufficient.items() <= values.items():
            return values
        return values if len(values) == len(self._fields) else None

    def __call__(self, reply: str) -> FormatError | None:
        if self.parse(reply) is not None:
            return None
        expected = "; ".join(f'"{name}" is {_describe_choices(allowed)}' for name, allowed in self._fields.items())
        properties = {
            name: {"type": "string", **({"enum": list(allowed)} if allowed else {})}
            for name, allowed in self._fields.items()
        }
        schema = {"type": "object", "properties": properties, "required": [*properties], "additionalProperties": False}
        return FormatError(f"it must be one JSON object and nothing else, in which {expected}.", schema)

    def _find_field(self, name: str, reply: str) -> str:
        label = rf"(?:^|[.!?,;{{] *)(?:\d\. |- )?{_MARKUP}(?:final )?{name}(?: candidate| worker)?{_MARKUP}[:=][*_\s]*"
        found = list(re.finditer(label, reply, re.IGNORECASE | re.MULTILINE))
        if not found:
            return reply if len(self._fields) == 1 and len(reply.split()) <= 2 else ""
        rest = reply[found[-1].end() :]
        return re.split(rf"(?im)^{_MARKUP}(?:{'|'.join(self._fields)}){_MARKUP}:", rest)[0].strip()


def number_choices(count: int) -> list[str]:
    return [str(number) for number in range(1, count + 1)]


def _describe_choices(allowed: Sequence[str]) -> str:
    return f"one of {', '.join(allowed)}" if allowed else "one short sentence"


def _json_fields(reply: str) -> dict[str, str]:
    found = braced_object(reply)
    return {name.lower(): raw.strip() if isinstance(raw, str) else json.dumps(raw) for name, raw in found.items()}


def _match_choice(allowed: Sequence[str], raw: str) -> str:
    value = rf"{_MARKUP}(?:(?:candidate|worker){_MARKUP})?([a-z]+|\d+(?:[.,]\d+)?%?)"
    found = re.match(rf"{value}(?:[\"'*)\] ]*(?:or\b|and\b|[/|,&]){value})?", raw.lower())
    if not found:
        return ""
    first, second = (_SPELLINGS.get(word, word) for word in found.groups(""))
    return first if first in allowed and second not in allowed else ""
