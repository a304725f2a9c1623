"""Replaying a case from its events: checks, rulings and signatures are all recomputed, and no model is called.

The application's own verifiers and effects are not run, since an auditor should not have to run its code.
"""

from collections.abc import Iterable, Iterator
from datetime import date

from moot.governance.actions import gateway
from moot.governance.actions.blockers import case_status, current_approval, unresolved_exceptions
from moot.governance.actions.keys import has_valid_signature
from moot.governance.claims.verifiers import USER_CHECK_PREFIX, plan_checks, run_check
from moot.governance.state import events as e
from moot.governance.state.board import Board
from moot.util.errors import MootError


def replay(entries: Iterable[e.LogEntry], case: str) -> list[str]:
    """Return a message for each event that does not replay as recorded. An empty `case` checks the docket's events."""
    board = Board()
    errors = []
    for entry in entries:
        board.today = date.fromisoformat(entry.at[:10])
        try:
            messages = list(_discrepancies(board, entry.event)) if entry.case == case else []
            errors += [f"Event {entry.number}: {message}" for message in messages]
            board.apply(entry)
        except (LookupError, MootError) as error:
            return [*errors, f"Event {entry.number} refers to what the log does not hold: {error}"]
    return errors


def _discrepancies(board: Board, event: e.Event) -> Iterator[str]:
    match event:
        case e.SourceAdded() if event.hash != event.source.hash:
            yield f"source {event.source.id} does not have its recorded hash."
        case e.ClaimPosted(post=post) if not post.by_person and post.trust != board.trust_of(post.read):
            yield f"claim {post.id} has more or less trust than what its sender had read."
        case e.ClaimChecked():
            yield from _recheck(board, event)
        case e.GatewayRuled():
            approver = board.approvers[event.approver] if event.approver else None
            if board.action is None or board.action.hash != event.action:
                yield "the ruling is on an action that was not the one proposed."
                return
            outcome = gateway.authorise(board, board.action, event.check, approver).outcome
            if outcome != event.ruling.outcome:
                yield f"the gateway's ruling is recorded as {event.ruling.outcome!r}, but comes out {outcome!r}."
        case e.ApproverDecided() | e.RecordSigned() if not has_valid_signature(board, event):
            yield f"the signature is not that of an approver named {event.by}."
        case e.ApproverDecided() if event.version != board.version:
            yield "the decision was made on another version of the board."
        case e.ApproverDecided(decision="approved") if unresolved_exceptions(board, event.resolved):
            yield "the approval leaves an exception unresolved."
        case e.ActionStarted() if not _was_authorised(board, event):
            yield "the action started without the gateway's leave."
        case e.ActionExecuted() if case_status(board) not in ("approved", "running"):
            yield "the action is recorded as done, but was not approved."


def _recheck(board: Board, event: e.ClaimChecked) -> Iterator[str]:
    planned = plan_checks(board.posts[event.claim], board, {})
    for check in event.checks:
        if not check.name.startswith(USER_CHECK_PREFIX):
            verdict = run_check(check.name, planned[check.name], board).verdict
            if verdict != check.verdict:
                yield f"{check.name} of claim {event.claim} is recorded as {check.verdict}, but comes out {verdict}."


def _was_authorised(board: Board, event: e.ActionStarted) -> bool:
    previous, decision = board.entries[-1].event, current_approval(board)
    return (
        isinstance(previous, e.GatewayRuled)
        and (previous.action, previous.stage, previous.ruling.outcome) == (event.action, "execution", "allowed")
        and previous.approver == (decision.by if decision else "")
        and case_status(board) in ("approved", "running")
    )
