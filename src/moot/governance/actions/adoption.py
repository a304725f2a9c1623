"""Changing a docket's policy. The application gives one, and a person can put another in its place."""

from collections.abc import Iterator
from contextlib import contextmanager

from moot.governance.actions.gateway import has_conflict_of_interest
from moot.governance.actions.keys import authenticate
from moot.governance.state import events as e
from moot.governance.state.action import Refused, json_sha256
from moot.governance.state.board import Board
from moot.governance.state.log import AuditLog, Transaction
from moot.util.errors import MootError

ADOPTERS = "policy-owners"
"""The group that may change the policy. No policy can grant this, or an approver could vote themselves more rights."""


def configure(log: AuditLog, config: e.DocketConfigured) -> None:
    """Record the application's setup, if it has changed."""
    with log.transaction() as transaction:
        board = transaction.board
        # Neither may win silently: the application's edit could be a tightening, or could undo what was adopted.
        if board.adoption and config.policy.strip() not in (
            "",
            board.configured.policy.strip(),
            board.config.policy.strip(),
        ):
            edit = _first_edit(board.configured.policy, config.policy)
            raise MootError(
                f"{board.adoption.by} adopted a policy for {log.folder}, so the change to the application's `policy` "
                f"would have no effect. Undo the change, or hand the docket back with `moot policy withdraw`. {edit}"
            )
        if board.configured != config:
            transaction.add(config)


def _first_edit(before: str, after: str) -> str:
    """Name a line that has changed, since an application may build its policy from settings."""
    old, new = (dict.fromkeys(filter(None, map(str.strip, text.splitlines()))) for text in (before, after))
    edits = [f"It now has: {line}" for line in new if line not in old]
    edits += [f"It no longer has: {line}" for line in old if line not in new]
    return edits[0][:500] if edits else "Only the layout or the order of its lines differs."


def why_not_adopter(board: Board, person: str) -> str | None:
    """Return why this approver may not adopt or withdraw a policy, or None if they may."""
    if ADOPTERS not in board.approvers[person].groups:
        return (
            f"{person} is not in the group {ADOPTERS}. "
            f"`moot review DIR --enrol NAME --group {ADOPTERS}` enrols someone who may change the policy."
        )
    for role in board.config.roles:
        if role.actions and has_conflict_of_interest(board, role.name, person):
            return f"{person} answers for the role {role.name}, so someone else must set its policy."
    return None


def setup_hash(board: Board) -> str:
    """Return a hash of all that the review of a draft assumes about its docket."""
    roles = [(role.name, role.owner, role.actions) for role in board.config.roles]
    return json_sha256([board.docket, roles, board.config.arguments, board.config.policy])


def adopt(log: AuditLog, event: e.PolicyAdopted, secret: str, *, setup: str) -> None:
    """Sign and record an adoption. `setup` is the `setup_hash` under which the person's review was made."""
    with _policy_change(log, event, secret) as transaction:
        if transaction.board.adoption and transaction.board.config.policy == event.policy:
            raise Refused("That policy has been adopted already.")
        if setup_hash(transaction.board) != setup:
            raise Refused(
                "The draft was reviewed against another docket, or its roles, actions or policy have changed since. "
                "Run `moot policy draft` again, and read the new review."
            )


def withdraw(log: AuditLog, person: str, secret: str, note: str) -> None:
    with _policy_change(log, e.PolicyAdopted(person, None, note=note), secret) as transaction:
        if not transaction.board.adoption:
            raise Refused("No policy has been adopted, so the application's is in force already.")


@contextmanager
def _policy_change(log: AuditLog, event: e.PolicyAdopted, secret: str) -> Iterator[Transaction]:
    """Record the event unless the person, or the block, is refused. A refusal is logged."""
    log.verify()
    with log.transaction() as transaction:
        key = authenticate(transaction.board, event.by, secret)
        try:
            if reason := why_not_adopter(transaction.board, event.by):
                raise Refused(reason)
            yield transaction
        except Refused as refusal:
            transaction.add(e.DecisionRefused(event.by, str(refusal)))
            raise
        transaction.adopt_rules()
        transaction.add(key.sign(transaction.board, event))
