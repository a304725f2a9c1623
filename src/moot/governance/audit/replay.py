"""Replaying a case from its events: checks, rulings and signatures are all recomputed, and no model is called.

The application's own verifiers and effects are not run, since an auditor should not have to run its code.
"""

from collections.abc import Iterable, Iterator
from datetime import date

from moot.governance.actions import gateway
from moot.governance.actions.adoption import why_not_adopter
from moot.governance.actions.blockers import case_status, current_approval, unresolved_exceptions
from moot.governance.actions.clearing import may_be_cleared
from moot.governance.actions.keys import Signed, has_valid_signature
from moot.governance.claims.posting import as_correction, claim_fields
from moot.governance.claims.verifiers import USER_CHECK_PREFIX, plan_checks, run_check
from moot.governance.state import events as e
from moot.governance.state.board import Board
from moot.governance.state.claim import Claim
from moot.governance.state.source import Source
from moot.util.errors import MootError


def replay(entries: Iterable[e.LogEntry], case: str) -> list[str]:
    """Return a message for each event that does not replay as recorded. An empty `case` checks the docket's events."""
    board = Board()
    errors = []
    for entry in entries:
        board.today = date.fromisoformat(entry.at[:10])
        try:
            messages = list(_discrepancies(board, entry.event)) if entry.case == case else []
            messages += _step_discrepancies(board, entry.event) if entry.case and board.rules > 1 else ()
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
        case _ if isinstance(event, Signed) and not has_valid_signature(board, event):
            yield f"the signature is not that of an approver named {event.by}."
        case e.PolicyAdopted() if reason := why_not_adopter(board, event.by):
            yield f"the policy was changed without leave. {reason}"
        case e.ApproverDecided() | e.Contributed() | e.SuggestionRuled() if event.version != board.version:
            yield "the decision was made on another version of the board."
        case e.ApproverDecided(decision="approved") if unresolved_exceptions(board, event.resolved):
            yield "the approval leaves an exception unresolved."
        case e.StepRuled() | e.Contributed() | e.SuggestionRuled() if board.rules == 1:
            yield "the event belongs to rules that the docket had not adopted."
        case e.ExceptionCleared() if not may_be_cleared(board, event.exception):
            yield f"exception {event.exception} was cleared, though only a person can resolve it."
        case e.ActionStarted() if not _was_authorised(board, event):
            yield "the action started without the gateway's leave."
        case e.ActionExecuted() if case_status(board) not in ("approved", "running"):
            yield "the action is recorded as done, but was not approved."


def _step_discrepancies(board: Board, event: e.Event) -> Iterator[str]:
    """Check that a person's step passed the gateway. The first edition of the rules did not require it."""
    previous = board.entries[-1].event if board.entries else None
    match event:
        case e.StepRuled():
            outcome = gateway.authorise_step(board, event.by, event.step).outcome
            if outcome != event.ruling.outcome:
                yield f"{event.by}'s step is recorded as {event.ruling.outcome!r}, but comes out {outcome!r}."
        case e.ApproverDecided(decision="approved"):
            ruled = previous if isinstance(previous, e.GatewayRuled) else None
            found = ruled and (ruled.stage, ruled.approver, ruled.action, ruled.ruling.outcome)
            if found != ("approval", event.by, event.action, "allowed"):
                yield f"{event.by} approved the action without the gateway's leave."
        case e.ApproverDecided() | e.SuggestionRuled() | e.Contributed(suggested=False):
            step = previous if isinstance(previous, e.StepRuled) else None
            if not (step and step.by == event.by and step.ruling.outcome == "allowed"):
                yield f"{event.by} took a step without the gateway's leave."
        case e.SourceAdded(person=person, source=source) if person and _signed_for(board, person) != source:
            yield f"{person} did not sign for source {source.id}."
        case e.ClaimPosted(post=post) if post.by_person:
            signed = _signed_for(board, post.sender)
            expected = claim_fields(as_correction(board, post.sender, signed)) if isinstance(signed, Claim) else None
            if claim_fields(post) != expected:
                yield f"{post.sender} did not sign for correction {post.id}."


def _signed_for(board: Board, person: str) -> Claim | Source | None:
    """Return the correction or source that the person gave or accepted in the last event."""
    match board.entries[-1].event:
        case e.Contributed(suggested=False) as given if given.by == person:
            return given.content
        case e.SuggestionRuled(accepted=True) as ruled if ruled.by == person:
            events = {f"suggestion-{entry.number}": entry.event for entry in board.entries}
            suggested = events[ruled.suggestion]
            return suggested.content if isinstance(suggested, e.Contributed) else None
    return None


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
