"""What one role may see of a case. Every piece of a prompt passes through here."""

import hashlib
import hmac
import json
import re
from collections.abc import Sequence
from functools import cached_property

from msgspec.structs import replace

from moot.governance.state.board import Board, source_id
from moot.governance.state.claim import Post
from moot.governance.state.events import EvidenceShown
from moot.governance.state.role import Role
from moot.governance.state.source import Row, Source, format_rows

WITHHELD = "[withheld]"
PSEUDONYM = re.compile(r"\[id-[0-9a-f]{8}\]")
_MIN_LENGTH = 3
"""Shorter values, such as flags and row numbers, are not scrubbed, since they would match unrelated text."""


def _value_pattern(value: str) -> str:
    characters = [character for character in value if character.isalnum()]
    if len(characters) >= 8 and any(map(str.isdigit, characters)):
        # Account numbers are written with any grouping.
        body = r"[\W_]{0,3}".join(map(re.escape, characters))
    else:
        body = r"[\s_-]+".join(map(re.escape, value.split()))
    return rf"(?<![^\W_])(?<!\d[.,](?=\d)){body}(?![^\W_])(?!(?<=\d)[.,]\d)"


def _field_names(source: Source) -> list[str]:
    return list(dict.fromkeys(field for row in source.rows for field in row))


class _Scrubber:
    def __init__(self, replacements: dict[str, str]) -> None:
        values = sorted(replacements, key=lambda value: (-len(value), value))
        self._replacements = [replacements[value] for value in values]
        self._values = re.compile("|".join(f"({_value_pattern(value)})" for value in values) or "(?!)", re.IGNORECASE)

    def __call__(self, text: str) -> str:
        return self._values.sub(
            lambda match: self._replacements[(match.lastindex or 1) - 1] + "\n" * match.group().count("\n"), text
        )


class Scope:
    def __init__(self, board: Board, role: Role) -> None:
        self._board = board
        self.role = role
        self._pseudonyms: dict[str, str] = {}
        self._originals: dict[str, str] = {}
        self._withheld: dict[str, str] = {}
        readable: set[str] = set()
        # Old versions count too: a name does not stop being secret because its record was corrected.
        for source in board.versions.values():
            for field, value in ((field, value.strip()) for row in source.rows for field, value in row.items()):
                if field in role.pseudonyms:
                    self._originals[self._pseudonym(value)] = value
                    if len(value) >= _MIN_LENGTH:
                        self._pseudonyms[value] = self._pseudonym(value)
                elif self._may_read(source, field):
                    readable.add(value.casefold())
                elif len(value) >= _MIN_LENGTH:
                    self._withheld[value] = WITHHELD
        self._withheld = {value: mark for value, mark in self._withheld.items() if value.casefold() not in readable}
        fields = [(source, field) for source in board.versions.values() for field in _field_names(source)]
        granted = {field for source, field in fields if self._may_read(source, field)}
        self._hidden_fields = {field for _, field in fields} - granted
        self._pseudonymise = _Scrubber(self._pseudonyms)
        self._scrub_field = _Scrubber(self._withheld | self._pseudonyms)

    def _pseudonym(self, value: str) -> str:
        name = " ".join(value.casefold().split()).encode()
        return f"[id-{hmac.new(self._board.header.salt.encode(), name, hashlib.sha256).hexdigest()[:8]}]"

    def _may_read(self, source: Source, field: str | None = None) -> bool:
        if source.id in map(source_id, self._board.tool_sources.get(self.role.name, {})):
            return True
        fields = self.role.fields_of(source.id)
        if fields == "*":
            return True
        # A text source has no fields, so a grant of only some fields gives no access to it.
        return bool(source.rows) and bool(fields) if field is None else field in fields

    def view(self, source: Source) -> str | None:
        """Return the source's text as this role sees it, or None if it may not read the source."""
        if not self._may_read(source):
            return None
        redacted = self.redact(source)
        return format_rows(source, redacted.rows) if source.rows else redacted.text

    def redact(self, source: Source) -> Source:
        """Return the source without the fields that this role may not read, and with pseudonyms applied."""
        if not self._may_read(source):
            return replace(source, content="")
        if isinstance(source.content, str):
            return replace(source, content=self._pseudonymise(source.content))
        rows = [self._redact_row(source, row) for row in source.rows]
        return replace(source, content=rows if isinstance(source.content, list) else rows[0])

    def _redact_row(self, source: Source, row: Row) -> Row:
        return {
            field: self._pseudonym(value) if field in self.role.pseudonyms and value else self._scrub_field(value)
            for field, value in row.items()
            if self._may_read(source, field)
        }

    @cached_property
    def views(self) -> dict[str, str]:
        """The text of each current source that this role may read, by source version."""
        views = {version: self.view(self._board.versions[version]) for version in self._board.current.values()}
        return {version: text for version, text in views.items() if text is not None}

    @cached_property
    def _scrub_text(self) -> _Scrubber:
        visible = "\n".join(self.views.values())
        hidden = {
            value: mark
            for value, mark in self._withheld.items()
            if not re.search(_value_pattern(value), visible, re.IGNORECASE)
        }
        return _Scrubber(hidden | self._pseudonyms)

    def scrub(self, text: str) -> str:
        """Mask hidden values in text from the task, a peer or a tool. A value that the role can read anyway stays."""
        return self._scrub_text(text)

    def scrub_result(self, text: str) -> str:
        """Scrub a tool's result. JSON records also lose the fields that the role may not read in the sources."""
        try:
            records = json.loads(text, parse_float=str)
        except (ValueError, RecursionError):
            return self.scrub(text)
        if not isinstance(records, dict | list):
            return self.scrub(text)
        return self.scrub(json.dumps(self._redact_json(records), ensure_ascii=False))

    def _redact_json(self, value: object) -> object:
        if isinstance(value, list):
            return [self._redact_json(item) for item in value]
        if not isinstance(value, dict):
            return value
        return {
            field: self._pseudonym(str(item)) if field in self.role.pseudonyms else self._redact_json(item)
            for field, item in value.items()
            if field not in self._hidden_fields
        }

    def restore(self, text: str) -> str:
        """Put the real values back, for a tool that must look one up."""
        return re.sub(r"\[?(id-[0-9a-f]{8})\]?", lambda match: self._originals.get(f"[{match[1]}]", match[0]), text)

    def is_in_scope(self, post: Post) -> bool:
        """Whether this role may read everything that the claim's sender had read."""
        return self._in_scope[post.id]

    @cached_property
    def _in_scope(self) -> dict[str, bool]:
        in_scope: dict[str, bool] = {}
        for post in self._board.posts.values():
            in_scope[post.id] = post.sender == self.role.name or all(
                in_scope[name] if name in in_scope else self._covers(post.sender, name) for name in post.read
            )
        return in_scope

    def hidden_fields(self, source: Source) -> set[str]:
        return {field for field in _field_names(source) if not self._may_read(source, field)}

    def _covers(self, sender: str, version: str) -> bool:
        """Whether this role sees the whole source, or the same text as the sender saw."""
        source = self._board.versions[version]
        view = self.view(source)
        return view is not None and view in (source.text, self._board.text_shown(sender, version))

    def visible_posts(self) -> list[Post]:
        """Return the live claims that this role may be shown. A person's corrections are always among them."""
        live = self._board.live_posts
        return [post for post in live if post.by_person or post.sender in self.role.hears or self.is_in_scope(post)]

    def shown_event(self, posts: Sequence[Post] = ()) -> EvidenceShown:
        """Return the audit event for showing this role its sources and these claims."""
        sources = self._board.versions
        fields = [(version, field) for version in self.views for field in _field_names(sources[version])]
        kept = [(version, field) for version, field in fields if self._may_read(sources[version], field)]
        return EvidenceShown(
            self.role.name,
            {version: None if text == sources[version].text else text for version, text in self.views.items()},
            tuple(post.id for post in posts),
            tuple(post.id for post in posts if post.by_person or not self.is_in_scope(post)),
            tuple(f"{source_id(version)}.{field}" for version, field in fields if (version, field) not in kept),
            tuple(f"{source_id(version)}.{field}" for version, field in kept if field in self.role.pseudonyms),
        )
