"""What led to an action, what descends from a source, and each event in words."""

from msgspec import Struct

from moot.governance import events as e
from moot.governance.actions.blockers import approval
from moot.governance.state.action import Action
from moot.governance.state.board import Board, source_id
from moot.governance.state.claim import Post


class Lineage(Struct, frozen=True, kw_only=True):
    case: str
    sources: list[str]
    """Versions, such as `ledger@2`."""
    claims: list[str]
    """Those tied by a quote, a calculation or `rests_on`."""
    influenced: list[str]
    """Further claims and sources, tied only by what a sender had been shown."""
    action: Action | None
    approved_by: str | None
    executed: bool


def _cited(post: Post) -> list[str]:
    return [*post.cites, *post.rests_on]


def _shown(post: Post) -> list[str]:
    return [*_cited(post), *post.read]


def _basis(board: Board) -> list[str]:
    """The action's preconditions, and the evidence that its approver accepted."""
    decided = approval(board)
    return [*(board.action.preconditions if board.action else ()), *(decided.accepted if decided else ())]


def _lineage(board: Board, close: set[str], wide: set[str], *, acted: bool) -> Lineage:
    decided = approval(board) if acted else None
    return Lineage(
        case=board.case,
        sources=[name for name in board.versions if name in close],
        claims=[name for name in board.posts if name in close],
        influenced=[name for name in (*board.versions, *board.posts) if name in wide - close],
        action=board.action if acted else None,
        approved_by=decided.by if decided else None,
        executed=acted and board.receipt is not None,
    )


def causes(board: Board) -> Lineage | None:
    """What led to the case's action, if it has one. The application may have drawn on any claim to make it."""
    if board.action is None:
        return None
    posts, close = board.posts, set(_basis(board))
    wide = {*posts, *board.read_by(board.action.proposer)}
    for post in reversed(posts.values()):
        close.update(_cited(post) if post.id in close else ())
        wide.update(_shown(post))
    return _lineage(board, close, wide, acted=True)


def descendants(board: Board, source: str) -> Lineage | None:
    """What descends from a source, named by its id or by one version. None if the case has no such source."""
    close = {version for version in board.versions if source in (version, source_id(version))}
    if not close:
        return None
    wide = set(close)
    for post in board.posts.values():
        close.update([post.id] if close.intersection(_cited(post)) else ())
        wide.update([post.id] if wide.intersection(_shown(post)) else ())
    reached = board.action and wide.intersection([*board.posts, *board.read_by(board.action.proposer)])
    return _lineage(board, close, wide, acted=bool(reached))


def in_words(event: e.Event) -> str:
    match event:
        case e.Opened():
            return f"Opened: {event.task}"
        case e.Added(source=source):
            return f"Source {source.id} ({source.trust}) added{f' by {event.person}' * bool(event.person)}."
        case e.Read():
            notes = {"removed": event.removed, "pseudonymised": event.pseudonymised, "across scopes": event.crossed}
            listed = "".join(f"; {name}: {', '.join(items)}" for name, items in notes.items() if items)
            return f"{event.role} was shown {', '.join([*event.sources, *event.claims]) or 'nothing'}{listed}."
        case e.Called():
            return f"{event.role} called {event.model}."
        case e.Used():
            return f"{event.role} used {event.tool}, which gave {event.source}."
        case e.Answered() if event.failure:
            return f"{event.role} gave no claim: {event.failure}."
        case e.Answered():
            return f"{event.role} answered with {', '.join(event.claims) or 'no claim'}."
        case e.Posted(post=post):
            return f"{post.sender} posted {post.id} ({post.trust}): {post.proposition}"
        case e.Checked():
            return f"{event.claim} checked: {', '.join(f'{check.name} {check.verdict}' for check in event.checks)}."
        case e.Blocked():
            return f"{event.role} was stopped: {event.detail}"
        case e.Failed():
            return f"{event.role} gave no answer, so {event.fallback} was asked: {event.cause}."
        case e.Escalated():
            return f"Escalated: {event.reason}"
        case e.Proposed(action=action):
            return f"{action.proposer} proposed {action.name} ({action.hash[:12]}): {action.purpose}"
        case e.Ruled():
            return f"Gateway, at {event.stage}: {event.ruling.outcome}. {' '.join(event.ruling.reasons)}"
        case e.Decided():
            return f"{event.by} {event.decision} it. {event.note}".strip()
        case e.Declined():
            return f"A decision by {event.by} was not taken: {event.reason}"
        case e.Started():
            return "The action started."
        case e.Executed():
            return f"The action is done. {event.receipt}".strip()
        case e.Stopped():
            return event.reason
    return type(event).__name__
