"""Tracing what led to an action, and what descends from a source."""

from msgspec import Struct

from moot.governance.actions.blockers import current_approval
from moot.governance.state.action import Action
from moot.governance.state.board import Board, source_id
from moot.governance.state.claim import Post


class Lineage(Struct, frozen=True, kw_only=True):
    case: str
    sources: list[str]
    """Versions, such as `ledger@2`."""
    claims: list[str]
    """The claims linked by a quote, a calculation or `rests_on`."""
    influenced: list[str]
    """Further claims and sources, linked only by what a sender had been shown."""
    action: Action | None
    approved_by: str | None
    executed: bool


def _citations(post: Post) -> list[str]:
    return [*post.cites, *post.rests_on]


def _influences(post: Post) -> list[str]:
    return [*_citations(post), *post.read]


def _lineage(board: Board, direct: set[str], influenced: set[str], *, acted: bool) -> Lineage:
    decision = current_approval(board) if acted else None
    return Lineage(
        case=board.case,
        sources=[name for name in board.versions if name in direct],
        claims=[name for name in board.posts if name in direct],
        influenced=[name for name in (*board.versions, *board.posts) if name in influenced - direct],
        action=board.action if acted else None,
        approved_by=decision.by if decision else None,
        executed=acted and board.receipt is not None,
    )


def trace_causes(board: Board) -> Lineage | None:
    """Trace what led to the case's action, if it has one. Any claim may have influenced the application."""
    if board.action is None:
        return None
    posts, decision = board.posts, current_approval(board)
    direct = {*board.action.preconditions, *(decision.accepted if decision else ())}
    influenced = {*posts, *board.read_by(board.action.proposer)}
    for post in reversed(posts.values()):
        direct.update(_citations(post) if post.id in direct else ())
        influenced.update(_influences(post))
    return _lineage(board, direct, influenced, acted=True)


def trace_descendants(board: Board, source: str) -> Lineage | None:
    """Trace what descends from a source, given its id or one version. Returns None if the case lacks it."""
    direct = {version for version in board.versions if source in (version, source_id(version))}
    if not direct:
        return None
    influenced = set(direct)
    for post in board.posts.values():
        direct.update([post.id] if direct.intersection(_citations(post)) else ())
        influenced.update([post.id] if influenced.intersection(_influences(post)) else ())
    reached = board.action and influenced.intersection([*board.posts, *board.read_by(board.action.proposer)])
    return _lineage(board, direct, influenced, acted=bool(reached))
