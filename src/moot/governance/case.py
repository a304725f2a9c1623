"""A case: one question with consequences, and at most one action."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from moot.governance import events as e
from moot.governance.actions import executor, gateway
from moot.governance.actions.blockers import OpenException, Status, exceptions, status
from moot.governance.claims import posting
from moot.governance.claims.scope import Scope
from moot.governance.claims.selector import Selection, select
from moot.governance.log import Log
from moot.governance.state.action import Action, Refused, Ruling
from moot.governance.state.application import Application
from moot.governance.state.board import Board
from moot.governance.state.claim import Claim, Post
from moot.governance.state.role import names
from moot.governance.state.source import Source
from moot.governance.transaction import sit
from moot.records.call import Usage, total_usage
from moot.util.errors import MootError

if TYPE_CHECKING:
    from moot.governance.claims.requester import Asker


class Case:
    """Get one from a `Docket`. It always shows the folder's present state, and repeating a step changes nothing."""

    def __init__(self, log: Log, application: Application, asker: "Callable[[], Asker]", id: str) -> None:
        self.id = id
        self._log = log
        self._application = application
        self._asker = asker

    def __repr__(self) -> str:
        return f"Case({self.id!r})"

    def _board(self) -> Board:
        return Board(self._log.entries(self.id))

    @property
    def folder(self) -> Path:
        """The docket's, where `on_review` can find what the application keeps beside it."""
        assert self._log.folder
        return self._log.folder

    @property
    def status(self) -> Status:
        return status(self._board())

    @property
    def version(self) -> str:
        """Changes with any source, claim, check, exception or proposal."""
        return self._board().version

    @property
    def sources(self) -> dict[str, Source]:
        return self._board().sources

    @property
    def claims(self) -> list[Post]:
        return list(self._board().posts.values())

    @property
    def exceptions(self) -> list[OpenException]:
        """While there are any, only a person can release the action, by resolving each."""
        return exceptions(self._board())

    @property
    def action(self) -> Action | None:
        return self._board().action

    @property
    def ruling(self) -> Ruling | None:
        """What the gateway said when the action was last proposed."""
        ruled = self._board().ruled
        return ruled.ruling if ruled else None

    @property
    def receipt(self) -> str | None:
        return self._board().receipt

    @property
    def usage(self) -> Usage:
        """What its model calls used."""
        return total_usage(entry.event.usage for entry in self._board().entries if isinstance(entry.event, e.Called))

    def add(self, source: Source) -> None:
        """A new version expires the claims that cite the old one."""
        with sit(self._log, self.id) as transaction:
            transaction.require_open()
            posting.add_source(transaction, source, self._application.verifiers)

    def post(self, role: str, claim: Claim) -> Post:
        """Post a claim that your own code makes for a role, and check it. Raises Refused if the role oversteps."""
        with sit(self._log, self.id) as transaction:
            transaction.require_open()
            sender = transaction.board.role(role)
            if role in transaction.board.disabled:
                transaction.add_once(e.Escalated(f"Role {role} gave no answer: it is disabled."))
                raise Refused(f"Role {role} is disabled.")
            posting.show(transaction, Scope(transaction.board, sender))
            return posting.post_claim(transaction, sender, claim, self._application.verifiers)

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

        With a `subject`, it gives that a value, perhaps one of `choices`. A `blind` role is shown no claims.
        A `brief` claim is one quote and the value, which suits a small model. It has no confidence or objection.
        If the role and its fallbacks fail, the list is empty and the case goes to a person.
        """
        from moot.governance.claims.requester import Inquiry

        if most < 1 or ((choices or brief) and not subject):
            raise MootError("`ask` needs `most` of 1 or more, and a `subject` with `choices` or `brief`.")
        return await self._asker().ask(
            role, Inquiry(self.id, question, subject, names(choices, "choices"), most, blind, brief)
        )

    def select(self, subject: str) -> Selection:
        """The value with the most verified evidence, or None."""
        return select(self._board(), subject)

    def escalate(self, reason: str) -> None:
        """Hand the case to a person."""
        if not reason.strip():
            raise MootError("Say why the case is escalated.")
        with sit(self._log, self.id) as transaction:
            transaction.require_open()
            transaction.add_once(e.Escalated(reason))

    def propose(
        self,
        role: str,
        action: str,
        arguments: Mapping[str, Any],
        *,
        purpose: str,
        preconditions: Sequence[Post | str] = (),
    ) -> Ruling:
        """Put an action to the gateway, in place of any earlier one. Nothing runs until `execute`."""
        with sit(self._log, self.id) as transaction:
            transaction.require_open()
            board, proposer = transaction.board, transaction.board.role(role)
            proposal = Action(
                name=action,
                case=self.id,
                proposer=role,
                subject=board.opened.subject,
                purpose=purpose,
                arguments={
                    name: list(value) if isinstance(value, tuple) else value for name, value in arguments.items()
                },
                preconditions=tuple(dict.fromkeys(c if isinstance(c, str) else c.id for c in preconditions)),
            )
            if reason := gateway.overreach(board, proposal):
                transaction.add_once(e.Blocked(role, "action", reason))
                return Ruling("denied", (reason,))
            if role not in board.shown:
                posting.show(transaction, Scope(board, proposer))
            if proposal != board.action or status(board) == "returned":
                transaction.add(e.Proposed(proposal))
            check = self._application.check(proposal, board)
            ruled = e.Ruled(proposal.hash, gateway.rule(board, proposal, check), "proposal", check=check)
            if (ruled, board.version) != (board.ruled, board.ruled_version):
                transaction.add(ruled)
            return ruled.ruling

    def execute(self) -> Status:
        """Run the action if it is approved, or finish it after a crash. Otherwise do nothing."""
        executor.execute(self._log, self._application, self.id)
        return self.status
