"""Replaying a case from its events: checks, rulings and signatures are all taken again, and no model is called.

The application's own verifiers and effects are not run, since an auditor should not have to run its code.
"""

from collections.abc import Iterable, Iterator
from datetime import date

from moot.governance import events as e
from moot.governance.actions import gateway
from moot.governance.actions.blockers import approval, status, unresolved
from moot.governance.actions.keys import authentic
from moot.governance.claims.verifiers import OWN, plan, run_check
from moot.governance.state.board import Board
from moot.util.errors import MootError


def replay(entries: Iterable[e.Entry], case: str) -> list[str]:
    """What does not come out as it was recorded, among the events of one case, or with "" of the docket."""
    board = Board()
    faults = []
    for entry in entries:
        board.today = date.fromisoformat(entry.at[:10])
        try:
            found = list(_faults(board, entry.event)) if entry.case == case else []
            faults += [f"Event {entry.number}: {fault}" for fault in found]
            board.apply(entry)
        except (LookupError, MootError) as error:
            return [*faults, f"Event {entry.number} refers to what the log does not hold: {error}"]
    return faults


def _faults(board: Board, event: e.Event) -> Iterator[str]:
    match event:
        case e.Added() if event.hash != event.source.hash:
            yield f"source {event.source.id} does not have its recorded hash."
        case e.Posted(post=post) if not post.by_person and post.trust != board.trust_of(post.read):
            yield f"claim {post.id} has more or less trust than what its sender had read."
        case e.Checked():
            yield from _checks(board, event)
        case e.Ruled():
            approver = board.approvers[event.approver] if event.approver else None
            if board.action is None or board.action.hash != event.action:
                yield "the ruling is on an action that was not the one proposed."
            elif (again := gateway.rule(board, board.action, event.check, approver)).outcome != event.ruling.outcome:
                yield f"the gateway's ruling is recorded as {event.ruling.outcome!r}, but comes out {again.outcome!r}."
        case e.Decided() | e.Signed() if not authentic(board, event):
            yield f"the signature is not that of an approver named {event.by}."
        case e.Decided() if event.version != board.version:
            yield "the decision was made on another version of the board."
        case e.Decided(decision="approved") if unresolved(board, event.resolved):
            yield "the approval leaves an exception unresolved."
        case e.Started() if not _released(board, event):
            yield "the action started without the gateway's leave."
        case e.Executed() if status(board) not in ("approved", "running"):
            yield "the action is recorded as done, but was not approved."


def _checks(board: Board, event: e.Checked) -> Iterator[str]:
    planned = plan(board.posts[event.claim], board, {})
    for check in event.checks:
        if not check.name.startswith(OWN):
            verdict = run_check(check.name, planned[check.name], board).verdict
            if verdict != check.verdict:
                yield f"{check.name} of claim {event.claim} is recorded as {check.verdict}, but comes out {verdict}."


def _released(board: Board, event: e.Started) -> bool:
    ruled, decided = board.entries[-1].event, approval(board)
    return (
        isinstance(ruled, e.Ruled)
        and (ruled.action, ruled.stage, ruled.ruling.outcome) == (event.action, "execution", "allowed")
        and ruled.approver == (decided.by if decided else "")
        and status(board) in ("approved", "running")
    )
