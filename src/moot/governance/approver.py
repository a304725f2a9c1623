"""What a named, authenticated person can do to a case."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Literal

from moot.governance.actions import gateway
from moot.governance.actions.blockers import case_status, open_exceptions, unresolved_exceptions
from moot.governance.actions.keys import SigningKey
from moot.governance.case import Case
from moot.governance.claims.posting import add_source, post_correction
from moot.governance.claims.selector import is_live_and_verified
from moot.governance.state import events as e
from moot.governance.state.action import Refused
from moot.governance.state.application import Application
from moot.governance.state.claim import Claim, Post
from moot.governance.state.log import AuditLog, Transaction
from moot.governance.state.source import Source
from moot.util.errors import MootError


class Approver:
    """A signed-in approver, from `Docket.sign_in`. Each decision takes the `case.version` that the person saw."""

    def __init__(self, log: AuditLog, application: Application, name: str, key: SigningKey) -> None:
        self.name = name
        self._log = log
        self._application = application
        self._key = key

    def approve(
        self,
        case: Case,
        *,
        version: str,
        resolved: Mapping[str, str] | None = None,
        accepted: Sequence[str] | None = None,
        note: str = "",
    ) -> None:
        """Approve the proposed action.

        `resolved` maps each exception's id to how it is resolved. `accepted` holds claim ids, by default the verified.
        """
        resolved = resolved or {}
        with self._checked_transaction(case, version) as transaction:
            board, action = transaction.board, transaction.board.action
            if action is None:
                raise Refused("No action has been proposed, so there is nothing to approve.")
            check = gateway.run_effect_check(self._application, board, action)
            ruling = gateway.authorise(board, action, check, board.approvers[self.name])
            transaction.add(e.GatewayRuled(action.hash, ruling, "approval", self.name, check))
            if ruling.outcome != "allowed":
                raise Refused(" ".join(ruling.reasons))
            if still_open := unresolved_exceptions(board, resolved):
                raise Refused(f"Say how each exception is resolved. Still open: {' '.join(still_open)}")
            posts = board.posts
            if accepted is None:
                accepted = [name for name, post in posts.items() if is_live_and_verified(post)]
            if unknown := [name for name in accepted if name not in posts]:
                raise Refused(f"The case has no claim {unknown[0]!r} to accept.")
            resolutions = {exception.id: resolved[exception.id].strip() for exception in open_exceptions(board)}
            evidence = tuple(name for name in posts if name in action.preconditions or name in accepted)
            decision = e.ApproverDecided(self.name, "approved", action.hash, version, note, evidence, resolutions)
            transaction.add(self._key.sign(board, decision))

    def reject(self, case: Case, *, version: str, note: str) -> None:
        """Close the case with no action."""
        self._reject_or_return(case, "rejected", version, note)

    def ask_for_more(self, case: Case, *, version: str, note: str) -> None:
        """Send the case back. Roles that are asked again are shown the note."""
        self._reject_or_return(case, "returned", version, note)

    def add(self, case: Case, source: Source) -> None:
        """Add a source, or a new version of one. Only the checks that it affects run again."""
        with self._checked_transaction(case) as transaction:
            add_source(transaction, source, self._application.verifiers, person=self.name)

    def correct(self, case: Case, claim: Claim) -> Post:
        """Post the person's own claim, which may supersede anyone's. The selector puts it first."""
        with self._checked_transaction(case) as transaction:
            return post_correction(transaction, self.name, claim, self._application.verifiers)

    def _reject_or_return(self, case: Case, outcome: Literal["rejected", "returned"], version: str, note: str) -> None:
        if not note.strip():
            raise MootError("Write a note that says why, or what more you need.")
        with self._checked_transaction(case, version) as transaction:
            board, action = transaction.board, transaction.board.action
            # Closing a case disposes of it, which the policy may reserve for some people.
            eligible = gateway.eligible_approvers(board, action) if action and outcome == "rejected" else []
            if eligible and self.name not in eligible:
                raise Refused(f"This decision is for {' or '.join(eligible)}.")
            decision = e.ApproverDecided(self.name, outcome, action.hash if action else "", board.version, note)
            transaction.add(self._key.sign(board, decision))

    @contextmanager
    def _checked_transaction(self, case: Case, version: str | None = None) -> Iterator[Transaction]:
        """Open a transaction if this approver is enrolled and `version` is current. Any refusal is logged."""
        self._log.verify()
        with self._log.transaction(case.id) as transaction:
            try:
                enrolment = transaction.board.approvers.get(self.name)
                if not transaction.board.case:
                    raise MootError(f"Case {case.id!r} belongs to another docket.")
                if enrolment is None or enrolment.key != self._key.public:
                    raise Refused(f"{self.name} is no longer an approver.")
                if version is None:
                    transaction.require_open()
                elif case_status(transaction.board) in ("approved", "running", "done", "rejected"):
                    raise Refused("This case has been decided already.")
                elif version != transaction.board.version:
                    raise Refused("The case has changed since you saw it. Look at it again.")
                yield transaction
            except Refused as refusal:
                transaction.add(e.DecisionRefused(self.name, str(refusal)))
                raise
