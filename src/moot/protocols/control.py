"""Reading a control reply, such as a ballot or a ledger, whose last lines are `Name: value`."""

import json
import re
from collections.abc import Mapping, Sequence

from moot.table.tool_loop import Repair
from moot.util.json_text import braced_object

YES_NO = ("yes", "no")
_SPELLINGS = {"true": "yes", "false": "no", "null": "none"}
_MARKS = r"[\"'*_`#(\[ \t]*"


class Form:
    """Fields, each with its allowed values, or with none for free text. As a check, it asks for JSON in a repair.

    A reply that holds the values in `enough` needs no other field.
    """

    def __init__(self, fields: Mapping[str, Sequence[str]], *, enough: Mapping[str, str] | None = None) -> None:
        self._fields, self._enough = fields, enough

    def read(self, reply: str) -> dict[str, str] | None:
        """The values, or None if one that is needed is absent, not allowed or hedged."""
        given = _json_fields(reply)
        values = {}
        for name, allowed in self._fields.items():
            said = given.get(name) or self._labelled(name, reply)
            if value := allowed[0] if len(allowed) == 1 else _one_of(allowed, said) if allowed else said:
                values[name] = value
        if self._enough and self._enough.items() <= values.items():
            return values
        return values if len(values) == len(self._fields) else None

    def __call__(self, reply: str) -> Repair | None:
        if self.read(reply) is not None:
            return None
        wanted = "; ".join(f'"{name}" is {_listed(allowed)}' for name, allowed in self._fields.items())
        properties = {
            name: {"type": "string", **({"enum": list(allowed)} if allowed else {})}
            for name, allowed in self._fields.items()
        }
        schema = {"type": "object", "properties": properties, "required": [*properties], "additionalProperties": False}
        return Repair(f"it must be one JSON object and nothing else, in which {wanted}.", schema)

    def _labelled(self, name: str, reply: str) -> str:
        label = rf"(?:^|[.!?,;{{] *)(?:\d\. |- )?{_MARKS}(?:final )?{name}(?: candidate| worker)?{_MARKS}[:=][*_\s]*"
        found = list(re.finditer(label, reply, re.IGNORECASE | re.MULTILINE))
        if not found:
            return reply if len(self._fields) == 1 and len(reply.split()) <= 2 else ""
        rest = reply[found[-1].end() :]
        return re.split(rf"(?im)^{_MARKS}(?:{'|'.join(self._fields)}){_MARKS}:", rest)[0].strip()


def numbers(count: int) -> list[str]:
    return [str(number) for number in range(1, count + 1)]


def _listed(allowed: Sequence[str]) -> str:
    return f"one of {', '.join(allowed)}" if allowed else "one short sentence"


def _json_fields(reply: str) -> dict[str, str]:
    found = braced_object(reply)
    return {name.lower(): said.strip() if isinstance(said, str) else json.dumps(said) for name, said in found.items()}


def _one_of(allowed: Sequence[str], said: str) -> str:
    value = rf"{_MARKS}(?:(?:candidate|worker){_MARKS})?([a-z]+|\d+(?:[.,]\d+)?%?)"
    found = re.match(rf"{value}(?:[\"'*)\] ]*(?:or\b|and\b|[/|,&]){value})?", said.lower())
    if not found:
        return ""
    first, second = (_SPELLINGS.get(word, word) for word in found.groups(""))
    return first if first in allowed and second not in allowed else ""
