"""What a named, authenticated person can do to a case."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from moot.governance import events as e
from moot.governance.actions import gateway
from moot.governance.actions.blockers import exceptions, status, unresolved
from moot.governance.actions.keys import Key
from moot.governance.case import Case
from moot.governance.claims.posting import add_source, post_correction
from moot.governance.claims.selector import sound
from moot.governance.log import Log
from moot.governance.state.action import Refused
from moot.governance.state.application import Application
from moot.governance.state.board import Board
from moot.governance.state.claim import Claim, Post
from moot.governance.state.source import Source
from moot.governance.transaction import Transaction, sit
from moot.util.errors import MootError


def stale(board: Board, version: str) -> str | None:
    """Why a decision made on that version of the board cannot be taken now."""
    if status(board) in ("approved", "running", "done", "rejected"):
        return "This case has been decided already."
    if version != board.version:
        return "The case has changed since you saw it. Look at it again."
    return None


class Approver:
    """Get one from `Docket.sign_in`. A decision names the `case.version` that the person saw."""

    def __init__(self, log: Log, application: Application, name: str, key: Key) -> None:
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
        """`resolved` says how each exception, by id, is resolved. `accepted` are claims; by default the verified."""
        with self._deciding(case, version) as transaction:
            board, action = transaction.board, transaction.board.action
            if action is None:
                raise Refused("No action has been proposed, so there is nothing to approve.")
            check = self._application.check(action, board)
            ruling = gateway.rule(board, action, check, board.approvers[self.name])
            transaction.add(e.Ruled(action.hash, ruling, "approval", self.name, check))
            if ruling.outcome != "allowed":
                raise Refused(" ".join(ruling.reasons))
            if left := unresolved(board, resolved or {}):
                raise Refused(f"Say how each exception is resolved. Still open: {' '.join(left)}")
            posts = board.posts
            chosen = [name for name, post in posts.items() if sound(post)] if accepted is None else accepted
            if unknown := [name for name in chosen if name not in posts]:
                raise Refused(f"The case has no claim {unknown[0]!r} to accept.")
            answers = {found.id: (resolved or {}).get(found.id, "").strip() for found in exceptions(board)}
            evidence = tuple(name for name in posts if name in action.preconditions or name in chosen)
            decided = e.Decided(self.name, "approved", action.hash, version, note, evidence, answers)
            transaction.add(self._key.sign(board, decided))

    def reject(self, case: Case, *, version: str, note: str) -> None:
        """Close the case with no action."""
        self._turn_down(case, e.Decided(self.name, "rejected", "", version, note))

    def ask_for_more(self, case: Case, *, version: str, note: str) -> None:
        """Send the case back. Roles that are asked again are shown the note."""
        self._turn_down(case, e.Decided(self.name, "returned", "", version, note))

    def add(self, case: Case, source: Source) -> None:
        """Add a source, or a new version of one. Only the checks that it affects run again."""
        with self._deciding(case) as transaction:
            add_source(transaction, source, self._application.verifiers, person=self.name)

    def correct(self, case: Case, claim: Claim) -> Post:
        """Post the person's own claim, which may supersede anyone's. The selector puts it first."""
        with self._deciding(case) as transaction:
            return post_correction(transaction, self.name, claim, self._application.verifiers)

    def _turn_down(self, case: Case, decided: e.Decided) -> None:
        if not decided.note.strip():
            raise MootError("Write a note that says why, or what more you need.")
        with self._deciding(case, decided.version) as transaction:
            board, action = transaction.board, transaction.board.action
            # Closing a case disposes of it, which the policy may reserve for some people.
            reserved = gateway.eligible(board, action) if action and decided.decision == "rejected" else []
            if reserved and self.name not in reserved:
                raise Refused(f"This decision is for {' or '.join(reserved)}.")
            decided = e.Decided(self.name, decided.decision, action.hash if action else "", board.version, decided.note)
            transaction.add(self._key.sign(board, decided))

    @contextmanager
    def _deciding(self, case: Case, version: str | None = None) -> Iterator[Transaction]:
        self._log.verify()
        with sit(self._log, case.id) as transaction:
            try:
                enrolled = transaction.board.approvers.get(self.name)
                if not transaction.board.case:
                    raise MootError(f"Case {case.id!r} belongs to another docket.")
                if enrolled is None or enrolled.key != self._key.public:
                    raise Refused(f"{self.name} is no longer an approver.")
                if version is None:
                    transaction.require_open()
                elif reason := stale(transaction.board, version):
                    raise Refused(reason)
                yield transaction
            except Refused as refusal:
                transaction.add(e.Declined(self.name, str(refusal)))
                raise
