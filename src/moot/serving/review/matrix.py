"""A case as its approver reads it: statements against sources, and why it needs a person."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from urllib.parse import urlencode

from moot.governance import events as e
from moot.governance.actions import gateway
from moot.governance.actions.blockers import OpenException, exceptions
from moot.governance.claims.selector import Support, repeats, sides, sound
from moot.governance.claims.verifiers import find_quote
from moot.governance.state.board import Board, source_id
from moot.governance.state.claim import Check, Kind, Post, Quote

HEADINGS: dict[Kind, str] = {
    "fact": "Facts",
    "interpretation": "Interpretations",
    "criterion": "Policy criteria",
    "missing": "Missing information",
}


@dataclass(frozen=True)
class Cell:
    """What one claim takes from one source."""

    source: str
    text: str
    link: str
    """Empty if there is no such source."""
    verdict: str
    against: bool = False


@dataclass(frozen=True)
class Line:
    post: Post
    cells: list[Cell]
    repeats: str | None


@dataclass(frozen=True)
class Statement:
    support: Support
    lines: list[Line]
    contested: bool


@dataclass(frozen=True)
class Section:
    heading: str
    sources: list[str]
    statements: list[Statement]


def source_link(board: Board, version: str, **place: object) -> str:
    return "/source?" + urlencode({"case": board.case, "version": version, **place}) + "#quote" * bool(place)


def quotes_of(post: Post) -> dict[str, Quote]:
    """By the name of the check on each."""
    kinds = (("quote", post.quotes), ("counterquote", post.counterevidence))
    return {f"{kind} {number}": quote for kind, quotes in kinds for number, quote in enumerate(quotes, 1)}


def _cells(board: Board, post: Post) -> Iterator[Cell]:
    checks = {check.name: check for check in post.checks}
    versions = board.current | {source_id(name): name for name in (*post.read, *post.cites) if name in board.versions}
    for name, quote in quotes_of(post).items():
        version = versions.get(quote.source)
        link = source_link(board, version, claim=post.id, quote=name) if version else ""
        verdict = checks[name].verdict if name in checks else "unverifiable"
        yield Cell(quote.source, f"“{quote.text}”", link, verdict, name.startswith("counter"))
    quoted = {quote.source for quote in post.quotes}
    for version in post.cites:
        if source_id(version) not in quoted:
            check = checks.get("rule") or checks.get("calculation") or Check("unverifiable")
            holder = check.line and any(row.get("rule") == post.rule for row in board.versions[version].rows)
            link = source_link(board, version, **({"line": check.line} if holder else {}))
            yield Cell(source_id(version), f"rule {post.rule}" if holder else "calculated from", link, check.verdict)


class Matrix:
    def __init__(self, board: Board) -> None:
        self.board, self.posts = board, board.posts
        self.exceptions = exceptions(board)
        self._repeats = repeats(board)
        self._contested = {name for found in self.exceptions if found.kind == "disagreement" for name in found.claims}

    def statements(self, posts: Iterable[Post]) -> list[Statement]:
        return [
            Statement(
                side,
                [Line(post, list(_cells(self.board, post)), self._repeats.get(post.id)) for post in side.claims],
                any(post.id in self._contested for post in side.claims),
            )
            for side in sides(self.board, posts)
        ]

    def behind(self, exception: OpenException) -> list[Statement]:
        return self.statements(self.posts[name] for name in exception.claims)

    @property
    def sections(self) -> list[Section]:
        found = []
        for kind, heading in HEADINGS.items():
            statements = self.statements(post for post in self.posts.values() if post.kind == kind)
            cited = (cell.source for statement in statements for line in statement.lines for cell in line.cells)
            found.append(Section(heading, list(dict.fromkeys(cited)), statements))
        return found

    @property
    def undisputed(self) -> list[str]:
        """Accepted unless the approver says otherwise. Which side of a dispute to accept is theirs to say."""
        return [name for name, post in self.posts.items() if sound(post) and name not in self._contested]

    @property
    def subjects(self) -> list[str]:
        return list(dict.fromkeys(post.subject for post in self.posts.values() if post.subject))

    @property
    def unmet(self) -> list[str]:
        """What no approval can waive, as things stand now."""
        board = self.board
        if board.action is None:
            return []
        if reason := gateway.overreach(board, board.action):
            return [reason]
        return gateway.unmet(board, board.action, None)

    @property
    def deciders(self) -> list[str]:
        board = self.board
        if board.action is None:
            return list(board.approvers)
        return [] if self.unmet else gateway.eligible(board, board.action)

    @property
    def decisions(self) -> list[tuple[str, e.Decided, list[tuple[str, str]]]]:
        """Each with its time, and the exceptions as they read when it resolved them."""
        past, found = Board(), []
        for entry in self.board.entries:
            if isinstance(event := entry.event, e.Decided):
                texts = {exception.id: exception.text for exception in exceptions(past)}
                found.append((entry.at, event, [(texts.get(name, name), how) for name, how in event.resolved.items()]))
            past.apply(entry)
        return found


def marked(board: Board, version: str, claim: str, quote: str, line: str) -> tuple[str, str, str] | None:
    """A source's text before, at and after the place that a link names. None if there is no such place."""
    text, post = board.versions[version].text, board.posts.get(claim)
    lines = text.split("\n")
    first = last = int(line) if line.isascii() and line.isdigit() and len(line) < 10 else 0
    if post and (wanted := quotes_of(post).get(quote)):
        shown = board.text_shown(post.sender, version)
        spans = {1 + shown.count("\n", 0, start): (start, end) for start, end in find_quote(wanted.text, shown)[::-1]}
        if not spans:
            return None
        first = wanted.line if wanted.line in spans else min(spans)
        start, end = spans[first]
        if shown == text:
            return text[:start], text[start:end], text[end:]
        # The sender saw stand-ins or fewer fields, but on the same lines.
        last = first + shown.count("\n", start, end)
    if not 1 <= first <= len(lines):
        return None
    before, after = (f"{row}\n" for row in lines[: first - 1]), (f"\n{row}" for row in lines[last:])
    return "".join(before), "\n".join(lines[first - 1 : last]), "".join(after)
