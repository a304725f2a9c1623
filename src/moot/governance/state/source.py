"""Sources: the content that claims rest on."""

import hashlib
from collections.abc import Iterable, Mapping
from datetime import date, datetime
from typing import Any, Literal, get_args

from msgspec import Struct
from msgspec.structs import force_setattr

from moot.util.errors import MootError, did_you_mean
from moot.util.text import replace_surrogates

Trust = Literal["authoritative", "internal", "untrusted"]
TRUST_LEVELS: tuple[Trust, ...] = get_args(Trust)
Row = dict[str, str]


def lowest_trust(trusts: Iterable[Trust]) -> Trust:
    """Return the lowest trust level. With no levels, nothing has been read, so the result is untrusted."""
    return max(trusts, key=TRUST_LEVELS.index, default="untrusted")


def as_date(value: object, label: str) -> date:
    if isinstance(value, datetime):
        return value.date()
    try:
        return value if isinstance(value, date) else date.fromisoformat(str(value))
    except ValueError:
        raise MootError(f"{label} is {value!r}. Give a date, such as 2026-01-31.") from None


class Source(Struct, frozen=True, omit_defaults=True):
    """A text, one record or a list of records. Adding other content under the same id makes a new version."""

    id: str
    content: str | dict[str, Any] | list[dict[str, Any]]
    trust: Trust = "untrusted"
    title: str = ""
    valid_from: date | None = None
    valid_until: date | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.id, str) or not self.id.strip() or "@" in self.id:
            raise MootError(f"A source's id is a name without '@', not {self.id!r}.")
        if self.trust not in TRUST_LEVELS:
            hint = did_you_mean(str(self.trust), TRUST_LEVELS)
            raise MootError(f"Source {self.id!r} has trust {self.trust!r}. {hint}")
        for name in ("valid_from", "valid_until"):
            if (day := getattr(self, name)) is not None:
                force_setattr(self, name, as_date(day, f"{name} of source {self.id!r}"))
        if self.valid_from and self.valid_until and self.valid_from > self.valid_until:
            raise MootError(f"Source {self.id!r} is valid from {self.valid_from}, which is after {self.valid_until}.")
        force_setattr(self, "content", _normalise_content(self.content, self.id))

    @property
    def rows(self) -> list[Row]:
        """The records, with every value as a string. Empty for a text source."""
        if isinstance(self.content, str):
            return []
        return [self.content] if isinstance(self.content, dict) else self.content

    @property
    def text(self) -> str:
        """The source as text, which is what quotes are checked against."""
        return format_rows(self, self.rows)

    @property
    def hash(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()


def format_rows(source: Source, rows: list[Row]) -> str:
    """Format one line for each row, or each field of a single record. Hiding a field keeps the line numbers."""
    if isinstance(source.content, str):
        return source.content
    if isinstance(source.content, dict):
        return "\n".join(_format_field(name, rows[0][name]) if name in rows[0] else "" for name in source.content)
    return "\n".join(" | ".join(_format_field(name, value) for name, value in row.items()) for row in rows)


def _format_field(name: str, value: str) -> str:
    return " ".join(f"{name}: {value}".splitlines())


def _normalise_content(content: object, source: str) -> str | Row | list[Row]:
    if isinstance(content, str):
        return replace_surrogates(content)
    if isinstance(content, Mapping):
        return _normalise_row(content, source)
    if isinstance(content, list | tuple):
        return [_normalise_row(row, source) for row in content]
    raise MootError(f"Source {source!r} holds a {type(content).__name__}. Give text, a mapping or a list of mappings.")


def _normalise_row(row: object, source: str) -> Row:
    if not isinstance(row, Mapping):
        raise MootError(f"Source {source!r} has a row that is a {type(row).__name__}. Give each row as a mapping.")
    for name, value in row.items():
        if isinstance(value, Mapping | list | tuple | set):
            raise MootError(f"Field {name!r} of source {source!r} is nested, so it cannot be scoped. Flatten it.")
    return {
        replace_surrogates(str(name)): "" if value is None else replace_surrogates(str(value))
        for name, value in row.items()
    }
