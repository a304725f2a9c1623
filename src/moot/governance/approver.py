"""What a named, authenticated person can do to a case. Every step passes the gateway, and is signed."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Literal

from moot.governance.actions import gateway
from moot.governance.actions.blockers import case_status, current_approval, open_exceptions, unresolved_exceptions
from moot.governance.actions.contributions import apply_contribution, require_change
from moot.governance.actions.keys import SigningKey
from moot.governance.case import Case
from moot.governance.claims.posting import claim_fields
from moot.governance.claims.selector import is_live_and_verified, standing_corrections
from moot.governance.state import events as e
from moot.governance.state.action import Refused, Ruling
from moot.governance.state.application import Application
from moot.governance.state.board import Board
from moot.governance.state.claim import Claim, Post
from moot.governance.state.log import AuditLog, Transaction
from moot.governance.state.source import Source
from moot.util.errors import MootError


def is_stale(board: Board, case: Case, person: str, version: str | None) -> bool:
    """Whether the person has missed a change. With no version, that is another person's step since `case` was read."""
    if version is not None:
        return version != board.version
    return any(number > case._read_at and by != person for number, by in board.steps.items())


def is_enrolled(board: Board, name: str, key: SigningKey) -> bool:
    return name in board.approvers and board.approvers[name].key == key.public


def is_repeat(board: Board, person: str, version: str, note: str, resolved: Mapping[str, str]) -> bool:
    """Whether this very approval has been given already, as by a double click."""
    given = current_approval(board)
    if given is None or (given.by, given.version, given.note) != (person, version, note):
        return False
    return all(resolved.get(name, "").strip() == how for name, how in given.resolved.items())


def _who_decided(board: Board) -> str:
    decision = board.last_decision if case_status(board) == "rejected" else current_approval(board)
    return f": {decision.by} {decision.decision} it" if decision else ""


class Approver:
    """A signed-in approver, from `Docket.sign_in`. Each step takes the `case.version` that the person saw."""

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
        """Approve the proposed action. Giving the same approval again changes nothing.

        `resolved` maps each exception's id to how it is resolved. `accepted` holds claim ids: by default, the verified
        claims and the corrections in force.
        """
        resolved = resolved or {}
        with self._step(case) as transaction:
            board, action = transaction.board, transaction.board.action
            if is_repeat(board, self.name, version, note, resolved):
                return
            self._require_current(board, case, version, deciding=True)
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
                accepted += standing_corrections(board)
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

    def add(self, case: Case, source: Source, *, version: str | None = None) -> None:
        """Add a source, or a new version of one. From a person who may not decide the case, it is a suggestion."""
        if not isinstance(source, Source):
            raise MootError(f"A source should be a Source(id, content), not a {type(source).__name__}.")
        with self._step(case) as transaction:
            self._require_current(transaction.board, case, version)
            if transaction.board.sources.get(source.id) != source:
                self._contribute(transaction, source)

    def correct(self, case: Case, claim: Claim, *, version: str | None = None) -> Post:
        """Post the person's own claim, which may supersede anyone's. The selector puts it first.

        From a person who may not decide the case, it is a suggestion, and the post's `state` is "suggested".
        """
        fields = claim_fields(claim)
        with self._step(case) as transaction:
            board = transaction.board
            self._require_current(board, case, version)
            require_change(board, claim)
            if post := self._contribute(transaction, Claim(**fields)):
                return post
            name = list(board.suggestions)[-1]
            return Post(**fields, id=name, sender=self.name, trust="untrusted", by_person=True, state="suggested")

    def rule_on(self, case: Case, suggestion: str, *, version: str, accept: bool, note: str = "") -> None:
        """Accept or decline a suggestion, by its exception's id. An accepted one becomes this person's own."""
        with self._step(case) as transaction:
            board = transaction.board
            self._require_current(board, case, version, deciding=True)
            self._require_authority(transaction, "rule")
            if suggestion not in board.suggestions:
                raise Refused(f"The case has no open suggestion {suggestion!r}.")
            content = board.suggestions[suggestion].content
            if accept and isinstance(content, Claim):
                require_change(board, content)
            transaction.add(self._key.sign(board, e.SuggestionRuled(self.name, version, suggestion, accept, note)))
            if accept:
                apply_contribution(transaction, self.name, content, self._application.verifiers)

    def _contribute(self, transaction: Transaction, content: Claim | Source) -> Post | None:
        board = transaction.board
        claim, source = (content, None) if isinstance(content, Claim) else (None, content)
        suggested = self._ask_gateway(transaction, "correct" if claim else "add").outcome != "allowed"
        if suggested and any(earlier.content == content for earlier in board.suggestions.values()):
            raise Refused("That has been suggested already.")
        transaction.add(self._key.sign(board, e.Contributed(self.name, board.version, claim, source, suggested)))
        return None if suggested else apply_contribution(transaction, self.name, content, self._application.verifiers)

    def _reject_or_return(self, case: Case, outcome: Literal["rejected", "returned"], version: str, note: str) -> None:
        if not note.strip():
            raise MootError("Write a note that says why, or what more you need.")
        with self._step(case) as transaction:
            board, action = transaction.board, transaction.board.action
            self._require_current(board, case, version, deciding=True)
            self._require_authority(transaction, "reject" if outcome == "rejected" else "return")
            decision = e.ApproverDecided(self.name, outcome, action.hash if action else "", board.version, note)
            transaction.add(self._key.sign(board, decision))

    def _ask_gateway(self, transaction: Transaction, step: e.Step) -> Ruling:
        ruling = gateway.authorise_step(transaction.board, self.name, step)
        transaction.add(e.StepRuled(self.name, step, ruling))
        return ruling

    def _require_authority(self, transaction: Transaction, step: e.Step) -> None:
        if (ruling := self._ask_gateway(transaction, step)).outcome != "allowed":
            raise Refused(" ".join(ruling.reasons))

    def _require_current(self, board: Board, case: Case, version: str | None, *, deciding: bool = False) -> None:
        if board.closed or board.running or (deciding and case_status(board) == "approved"):
            raise Refused(f"This case has been decided already{_who_decided(board)}.")
        if (deciding and version is None) or is_stale(board, case, self.name, version):
            raise Refused("The case has changed since you saw it. Look at it again.")

    @contextmanager
    def _step(self, case: Case) -> Iterator[Transaction]:
        """Open a transaction if this approver is still enrolled. Any refusal is logged."""
        self._log.verify()
        with self._log.transaction(case.id) as transaction:
            if not transaction.board.case:
                raise MootError(f"Case {case.id!r} belongs to another docket.")
            transaction.adopt_rules()
            try:
                if not is_enrolled(transaction.board, self.name, self._key):
                    raise Refused(f"{self.name} is no longer an approver.")
                yield transaction
            except Refused as refusal:
                transaction.add(e.DecisionRefused(self.name, str(refusal)))
                raise
            case._read_at = case._informed_at = transaction.board.entries[-1].number
