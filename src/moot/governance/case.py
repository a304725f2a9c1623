"""A case: one question with consequences, and at most one action."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from moot.governance.actions import clearing, executor, gateway
from moot.governance.actions.blockers import OpenException, Status, case_status, open_exceptions
from moot.governance.claims import handoffs, posting
from moot.governance.claims.scope import Scope
from moot.governance.claims.selector import Selection, select
from moot.governance.state import events as e
from moot.governance.state.action import Action, Refused, Ruling, json_sha256
from moot.governance.state.application import Application
from moot.governance.state.board import Board
from moot.governance.state.claim import Claim, Post
from moot.governance.state.log import AuditLog, Transaction
from moot.governance.state.role import as_names
from moot.governance.state.source import Source
from moot.records.call import Usage, total_usage
from moot.util.errors import MootError

if TYPE_CHECKING:
    from moot.governance.claims.requester import ClaimRequester


def record_follow_up(transaction: Transaction, began_at: int) -> None:
    """Record that the application has caught up with people's steps, unless one came after its work began."""
    board = transaction.board
    if board.awaits_follow_up and board.step_to_follow <= began_at:
        transaction.add(e.FollowedUp(board.step_to_follow))


class Case:
    """A case, from a `Docket`. It always shows the folder's current state, and repeating a step changes nothing."""

    def __init__(
        self, log: AuditLog, application: Application, requester: "Callable[[], ClaimRequester]", id: str
    ) -> None:
        self.id = id
        self._log = log
        self._application = application
        self._requester = requester
        self._read_at = log.head()[0]
        """The number of the last event that this object's user can have seen."""
        self._informed_at = self._read_at
        """Work done with this object began after this event, so a proposal takes account of the steps up to it."""

    def __repr__(self) -> str:
        return f"Case({self.id!r})"

    def _board(self) -> Board:
        board = self._log.board(self.id)
        self._read_at = board.entries[-1].number
        return board

    @property
    def folder(self) -> Path:
        """The docket's folder, where `on_review` can find the application's own files."""
        assert self._log.folder
        return self._log.folder

    @property
    def status(self) -> Status:
        return case_status(self._board())

    @property
    def version(self) -> str:
        """A hash that changes with any new source, claim, check, exception, suggestion or proposal."""
        return self._board().version

    @property
    def sources(self) -> dict[str, Source]:
        return self._board().sources

    @property
    def claims(self) -> list[Post]:
        return list(self._board().posts.values())

    @property
    def exceptions(self) -> list[OpenException]:
        """The open exceptions. While there are any, the action runs only if a person resolves each one."""
        return open_exceptions(self._board())

    @property
    def action(self) -> Action | None:
        return self._board().action

    @property
    def ruling(self) -> Ruling | None:
        """The gateway's ruling on the latest proposal."""
        event = self._board().proposal_ruling
        return event.ruling if event else None

    @property
    def receipt(self) -> str | None:
        return self._board().receipt

    @property
    def usage(self) -> Usage:
        """The total usage of the case's model calls."""
        return total_usage(call.usage for call in self._board().events(e.ModelCalled))

    def add(self, source: Source) -> None:
        """Add a source. A new version of one expires the claims that cite the old version."""
        with self._log.transaction(self.id) as transaction:
            transaction.require_open()
            posting.add_source(transaction, source, self._application.verifiers)

    def post(self, role: str, claim: Claim) -> Post:
        """Post a claim that your own code makes for a role, and check it. Raises Refused if the role oversteps."""
        with self._log.transaction(self.id) as transaction:
            transaction.require_open()
            sender = transaction.board.role(role)
            question = json_sha256([role, claim.subject or claim.proposition])
            if role in transaction.board.disabled:
                handoffs.escalate(transaction, f"Role {role} gave no answer: it is disabled.", question)
                raise Refused(f"Role {role} is disabled.")
            transaction.add_once(Scope(transaction.board, sender).shown_event())
            post = posting.post_claim(transaction, sender, claim, self._application.verifiers)
            handoffs.clear_failures(transaction, question, role)
            return post

    async def ask(
        self,
        role: str,
        question: str,
        *,
        subject: str = "",
        choices: Sequence[str] = (),
        most: int = 1,
        blind: bool = False,
        brief: bool = False,
    ) -> list[Post]:
        """Ask a role's model for at most `most` claims, and check them.

        With a `subject`, a claim gives it a value, from `choices` if any. A `blind` role is shown no claims.
        A `brief` claim is one quote and the value, which suits a small model. It has no confidence or objection.
        If the role and its fallbacks fail, the list is empty and the case goes to a person.
        """
        from moot.governance.claims.requester import ClaimRequest

        if most < 1 or ((choices or brief) and not subject):
            raise MootError("`ask` needs `most` of 1 or more, and a `subject` with `choices` or `brief`.")
        request = ClaimRequest(self.id, question, subject, as_names(choices, "choices"), most, blind, brief)
        if request.choices:
            self._record_choices(e.ChoicesOffered(subject, tuple(request.choices), asked=True))
        return await self._requester().ask(role, request)

    def offer(self, subject: str, choices: Sequence[str]) -> None:
        """Set the values from which an approver picks, on the page, to correct a subject.

        Without this, they are the `choices` of `ask`. An empty list lets the approver type any value.
        """
        if not isinstance(subject, str) or not subject:
            raise MootError("`offer` needs the subject that the choices are for.")
        self._record_choices(e.ChoicesOffered(subject, tuple(dict.fromkeys(as_names(choices, "choices")))))

    def _record_choices(self, event: e.ChoicesOffered) -> None:
        with self._log.transaction(self.id) as transaction:
            transaction.require_open()
            if event.asked and transaction.board.rules == 1:
                return  # An older application that only repeats its steps must leave its log as it is.
            earlier = [past for past in transaction.board.events(e.ChoicesOffered) if past.subject == event.subject]
            offered = [past for past in earlier if not past.asked]
            if not ((offered or event in earlier) if event.asked else offered[-1:] == [event]):
                transaction.adopt_rules()
                transaction.add(event)

    def select(self, subject: str) -> Selection:
        """Select the subject's value with the most verified evidence. The value is None if there is no winner."""
        return select(self._board(), subject)

    def escalate(self, reason: str) -> None:
        """Hand the case to a person."""
        if not reason.strip():
            raise MootError("Say why the case is escalated.")
        with self._log.transaction(self.id) as transaction:
            transaction.require_open()
            handoffs.escalate(transaction, reason)

    def clear(self, exception: str, *, reason: str) -> None:
        """Clear an exception, by its id, that is no longer true.

        Your own code must have raised it, with `escalate` or by posting a `missing` claim.
        """
        if not reason.strip():
            raise MootError("Say why the exception is no longer true.")
        with self._log.transaction(self.id) as transaction:
            transaction.require_open()
            board = transaction.board
            if exception in board.cleared:
                return
            found = next((item for item in open_exceptions(board) if item.id == exception), None)
            if found is None:
                raise MootError(f"Case {self.id!r} has no open exception {exception!r}.")
            if not clearing.is_applications_own(board, found):
                raise MootError(f"Your code did not raise exception {exception!r}, so it cannot clear it.")
            handoffs.clear(transaction, exception, reason)

    def propose(
        self,
        role: str,
        action: str,
        arguments: Mapping[str, Any],
        *,
        purpose: str,
        preconditions: Sequence[Post | str] = (),
    ) -> Ruling:
        """Propose an action to the gateway, replacing any earlier one. Nothing runs until `execute`."""
        with self._log.transaction(self.id) as transaction:
            transaction.require_open()
            board, proposer = transaction.board, transaction.board.role(role)
            proposal = Action(
                name=action,
                case=self.id,
                proposer=role,
                subject=board.header.subject,
                purpose=purpose,
                arguments={key: list(value) if isinstance(value, tuple) else value for key, value in arguments.items()},
                preconditions=tuple(dict.fromkeys(c if isinstance(c, str) else c.id for c in preconditions)),
            )
            if reason := gateway.proposal_violation(board, proposal):
                transaction.add_once(e.RoleBlocked(role, "action", reason))
                return Ruling("denied", (reason,))
            if role not in board.sources_shown:
                transaction.add_once(Scope(board, proposer).shown_event())
            if proposal != board.action or case_status(board) == "returned":
                transaction.add(e.ActionProposed(proposal))
                for reason in gateway.replacements_to_review(board):
                    handoffs.escalate(transaction, reason, for_a_person=True)
            check = gateway.run_effect_check(self._application, board, proposal)
            event = e.GatewayRuled(proposal.hash, gateway.authorise(board, proposal, check), "proposal", check=check)
            if (event, board.version) != (board.proposal_ruling, board.ruling_version):
                transaction.add(event)
            record_follow_up(transaction, self._informed_at)
            return event.ruling

    def execute(self) -> Status:
        """Run the action if it is approved, or finish it after a crash. Otherwise do nothing."""
        executor.execute(self._log, self._application, self.id)
        return self.status
