"""What one role may see of a case. Every piece of a prompt passes through here."""

import hashlib
import hmac
import json
import re
from functools import cached_property

from msgspec.structs import replace

from moot.governance.events import Read
from moot.governance.state.board import Board, source_id
from moot.governance.state.claim import Post
from moot.governance.state.role import Role
from moot.governance.state.source import Row, Source, render

WITHHELD = "[withheld]"
STAND_IN = re.compile(r"\[id-[0-9a-f]{8}\]")
_SHORTEST = 3
"""A shorter value, such as a flag or a row number, would match all over innocent text."""


def _pattern(value: str) -> str:
    characters = [character for character in value if character.isalnum()]
    if len(characters) >= 8 and any(map(str.isdigit, characters)):
        # Account numbers are written with any grouping.
        body = r"[\W_]{0,3}".join(map(re.escape, characters))
    else:
        body = r"[\s_-]+".join(map(re.escape, value.split()))
    return rf"(?<![^\W_])(?<!\d[.,](?=\d)){body}(?![^\W_])(?!(?<=\d)[.,]\d)"


def _fields(source: Source) -> list[str]:
    return list(dict.fromkeys(field for row in source.rows for field in row))


class _Scrubber:
    def __init__(self, replacements: dict[str, str]) -> None:
        values = sorted(replacements, key=lambda value: (-len(value), value))
        self._replacements = [replacements[value] for value in values]
        self._values = re.compile("|".join(f"({_pattern(value)})" for value in values) or "(?!)", re.IGNORECASE)

    def __call__(self, text: str) -> str:
        return self._values.sub(
            lambda found: self._replacements[(found.lastindex or 1) - 1] + "\n" * found.group().count("\n"), text
        )


class Scope:
    def __init__(self, board: Board, role: Role) -> None:
        self._board = board
        self.role = role
        self._stand_ins: dict[str, str] = {}
        self._originals: dict[str, str] = {}
        self._withheld: dict[str, str] = {}
        readable: set[str] = set()
        # Old versions count too: a name does not stop being secret because its record was corrected.
        for source in board.versions.values():
            for field, value in ((field, value.strip()) for row in source.rows for field, value in row.items()):
                if field in role.pseudonyms:
                    self._originals[self._stand_in(value)] = value
                    if len(value) >= _SHORTEST:
                        self._stand_ins[value] = self._stand_in(value)
                elif self._may_read(source, field):
                    readable.add(value.casefold())
                elif len(value) >= _SHORTEST:
                    self._withheld[value] = WITHHELD
        self._withheld = {value: mark for value, mark in self._withheld.items() if value.casefold() not in readable}
        fields = [(source, field) for source in board.versions.values() for field in _fields(source)]
        granted = {field for source, field in fields if self._may_read(source, field)}
        self._hidden_fields = {field for _, field in fields} - granted
        self._pseudonymise = _Scrubber(self._stand_ins)
        self._scrub_field = _Scrubber(self._withheld | self._stand_ins)

    def _stand_in(self, value: str) -> str:
        name = " ".join(value.casefold().split()).encode()
        return f"[id-{hmac.new(self._board.opened.salt.encode(), name, hashlib.sha256).hexdigest()[:8]}]"

    def _may_read(self, source: Source, field: str | None = None) -> bool:
        if source.id in map(source_id, self._board.tools.get(self.role.name, {})):
            return True
        fields = self.role.fields_of(source.id)
        if fields == "*":
            return True
        # A text has no fields, so a grant of fields cannot be kept to.
        return bool(source.rows) and bool(fields) if field is None else field in fields

    def view(self, source: Source) -> str | None:
        """The source as this role sees it. None if it may not."""
        if not self._may_read(source):
            return None
        seen = self.narrowed(source)
        return render(source, seen.rows) if source.rows else seen.text

    def narrowed(self, source: Source) -> Source:
        """With only what this role may read, and its stand-ins."""
        if not self._may_read(source):
            return replace(source, content="")
        if isinstance(source.content, str):
            return replace(source, content=self._pseudonymise(source.content))
        rows = [self._row(source, row) for row in source.rows]
        return replace(source, content=rows if isinstance(source.content, list) else rows[0])

    def _row(self, source: Source, row: Row) -> Row:
        return {
            field: self._stand_in(value) if field in self.role.pseudonyms and value else self._scrub_field(value)
            for field, value in row.items()
            if self._may_read(source, field)
        }

    @cached_property
    def views(self) -> dict[str, str]:
        """By source version, for the current ones."""
        views = {version: self.view(self._board.versions[version]) for version in self._board.current.values()}
        return {version: text for version, text in views.items() if text is not None}

    @cached_property
    def _scrub_elsewhere(self) -> _Scrubber:
        visible = "\n".join(self.views.values())
        hidden = {
            value: mark
            for value, mark in self._withheld.items()
            if not re.search(_pattern(value), visible, re.IGNORECASE)
        }
        return _Scrubber(hidden | self._stand_ins)

    def scrub(self, text: str) -> str:
        """For text from elsewhere: the task, a peer, a tool. A value that the role can read anyway is left."""
        return self._scrub_elsewhere(text)

    def scrub_result(self, text: str) -> str:
        """A tool's result. Records in it lose the fields that the role may not read in the case's own sources."""
        try:
            records = json.loads(text, parse_float=str)
        except (ValueError, RecursionError):
            return self.scrub(text)
        if not isinstance(records, dict | list):
            return self.scrub(text)
        return self.scrub(json.dumps(self._narrowed(records), ensure_ascii=False))

    def _narrowed(self, value: object) -> object:
        if isinstance(value, list):
            return [self._narrowed(item) for item in value]
        if not isinstance(value, dict):
            return value
        return {
            field: self._stand_in(str(item)) if field in self.role.pseudonyms else self._narrowed(item)
            for field, item in value.items()
            if field not in self._hidden_fields
        }

    def restore(self, text: str) -> str:
        """Put the real values back, for a tool that must look one up."""
        return re.sub(r"\[?(id-[0-9a-f]{8})\]?", lambda found: self._originals.get(f"[{found[1]}]", found[0]), text)

    def within(self, post: Post) -> bool:
        """Whether its sender knew nothing that this role may not."""
        return self._within[post.id]

    @cached_property
    def _within(self) -> dict[str, bool]:
        found: dict[str, bool] = {}
        for post in self._board.posts.values():
            found[post.id] = post.sender == self.role.name or all(
                found[name] if name in found else self._covers(post.sender, name, self._board.versions[name])
                for name in post.read
            )
        return found

    def hidden_fields(self, source: Source) -> set[str]:
        return {field for field in _fields(source) if not self._may_read(source, field)}

    def _covers(self, sender: str, version: str, source: Source) -> bool:
        mine = self.view(source)
        return mine is not None and mine in (source.text, self._board.text_shown(sender, version))

    def audible(self) -> list[Post]:
        """A person's correction is meant for the roles, so it reaches them, scrubbed."""
        return [
            post
            for post in self._board.posts.values()
            if post.state == "live" and (post.by_person or post.sender in self.role.hears or self.within(post))
        ]

    def transfer(self, posts: list[Post]) -> Read:
        sources = self._board.versions
        fields = [(version, field) for version in self.views for field in _fields(sources[version])]
        kept = [(version, field) for version, field in fields if self._may_read(sources[version], field)]
        return Read(
            self.role.name,
            {version: None if text == sources[version].text else text for version, text in self.views.items()},
            tuple(post.id for post in posts),
            tuple(post.id for post in posts if post.by_person or not self.within(post)),
            tuple(f"{source_id(version)}.{field}" for version, field in fields if (version, field) not in kept),
            tuple(f"{source_id(version)}.{field}" for version, field in kept if field in self.role.pseudonyms),
        )
