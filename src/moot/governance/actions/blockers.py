"""A case's exceptions: what keeps it from going ahead until a person resolves it, and so its status."""

from collections.abc import Iterator, Mapping
from typing import Literal

from msgspec import Struct

from moot.governance import events as e
from moot.governance.claims.selector import statement
from moot.governance.state.board import Board
from moot.governance.state.claim import Post

Status = Literal["open", "escalated", "returned", "approved", "running", "done", "rejected"]


class OpenException(Struct, frozen=True):
    id: str
    kind: Literal["objection", "disagreement", "contradicted", "missing", "expired", "breach", "handoff", "request"]
    text: str
    claims: tuple[str, ...] = ()


def still_open(board: Board, post: Post) -> bool:
    """Dissent that was once verified outlasts its sender's change of mind and the expiry of its source."""
    if post.id in board.corrected:
        return False
    return post.id in board.once_verified or (post.state == "live" and post.verdict != "contradicted")


def _disagreements(board: Board, posts: list[Post]) -> Iterator[OpenException]:
    for subject in dict.fromkeys(post.subject for post in posts if post.value):
        held = [post for post in posts if post.subject == subject and post.value and still_open(board, post)]
        if any(
            statement(one) != statement(other) and (one.sender != other.sender or one.state == other.state == "live")
            for one in held
            for other in held
        ):
            values = " or ".join(dict.fromkeys(statement(post)[1] for post in held))
            text = f"Claims disagree on {subject or 'the answer'}: {values}."
            yield OpenException(f"disagreement-{held[0].id}", "disagreement", text, tuple(post.id for post in held))


def _of_claims(board: Board, posts: list[Post]) -> Iterator[OpenException]:
    for place, post in enumerate(posts):
        kind: Literal["objection", "contradicted", "missing", "expired"]
        if post.objection and still_open(board, post):
            kind = "objection"
        elif post.state == "live" and post.verdict == "contradicted":
            kind = "contradicted"
        elif post.state == "live" and post.kind == "missing":
            kind = "missing"
        elif post.state == "expired" and not any(_replaces(later, post) for later in posts[place + 1 :]):
            kind = "expired"
        else:
            continue
        yield OpenException(f"{kind}-{post.id}", kind, post.proposition, (post.id,))


def _replaces(later: Post, post: Post) -> bool:
    return later.state == "live" and (later.sender, later.subject) == (post.sender, post.subject)


def _of_events(board: Board) -> Iterator[OpenException]:
    for entry in board.entries:
        match entry.event:
            case e.Blocked(role=role, detail=detail):
                yield OpenException(f"breach-{entry.number}", "breach", f"Role {role} was stopped: {detail}")
            case e.Escalated(reason=reason) | e.Stopped(reason=reason):
                yield OpenException(f"handoff-{entry.number}", "handoff", reason)
            case e.Decided(decision="returned", by=by, note=note):
                yield OpenException(f"request-{entry.number}", "request", f"{by} asked for more: {note}")


def exceptions(board: Board) -> list[OpenException]:
    posts = list(board.posts.values())
    found = [*_disagreements(board, posts), *_of_claims(board, posts), *_of_events(board)]
    return sorted(found, key=lambda exception: exception.kind != "objection")


def unresolved(board: Board, resolved: Mapping[str, str]) -> list[str]:
    return [found.text for found in exceptions(board) if not resolved.get(found.id, "").strip()]


def approval(board: Board) -> e.Decided | None:
    """The approval of this very action on this very board, if there is one."""
    decided = board.decided
    if decided and board.action and decided.decision == "approved":
        return decided if (decided.action, decided.version) == (board.action.hash, board.version) else None
    return None


def status(board: Board) -> Status:
    if board.closed:
        return "done" if board.receipt is not None else "rejected"
    if board.running:
        return "running"
    allowed = board.ruled and board.ruled.ruling.outcome == "allowed" and board.ruled_version == board.version
    if allowed or approval(board):
        return "approved"
    last = next((entry.event for entry in board.entries if entry.hash == board.version), None)
    if isinstance(last, e.Decided):
        return "returned"
    return "escalated" if board.action or exceptions(board) else "open"
