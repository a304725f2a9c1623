"""A docket: a folder of governed cases, with their roles, policy, approvers and audit log."""

import inspect
import os
import secrets
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from moot.governance import events as e
from moot.governance.actions.keys import Key, new_secret
from moot.governance.approver import Approver
from moot.governance.case import Case
from moot.governance.claims.posting import add_source
from moot.governance.claims.verifiers import Verifier
from moot.governance.log import Log
from moot.governance.state.action import Effect, Refused
from moot.governance.state.application import Application
from moot.governance.state.board import Board
from moot.governance.state.role import Role, names
from moot.governance.state.source import Source, as_date
from moot.governance.transaction import sit
from moot.util.errors import MootError, did_you_mean

if TYPE_CHECKING:
    from moot.governance.claims.requester import Asker


def enrol(log: Log, name: str, groups: Sequence[str] = ()) -> str:
    if not name or name != " ".join(name.split()) or not name.isprintable() or len(name) > 80:
        raise MootError(f"An approver's name is up to 80 plain characters, unlike {name!r}.")
    secret = new_secret()
    with sit(log) as transaction:
        board = transaction.board
        if name.casefold() in (role.name.casefold() for role in board.setup.roles):
            raise MootError(f"{name!r} is a role, and a role cannot approve. Enrol a person.")
        if name.casefold() in map(str.casefold, board.approvers):
            raise MootError(f"{name!r} is an approver already. To replace a lost secret, revoke them first.")
        transaction.add(e.Enrolled(name, Key(secret).public, names(groups, "groups")))
    return secret


def key_of(board: Board, name: str, secret: str) -> Key:
    key = Key(secret)
    if name not in board.approvers or board.approvers[name].key != key.public:
        raise Refused("That name and secret do not match.")
    return key


class Docket:
    """With `roles`, sets the folder up, and records any change. Without, opens it as it was last set up.

    Use `async with` if you ask models, and `with` otherwise.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str],
        *,
        roles: Sequence[Role] = (),
        policy: str = "",
        effects: Sequence[Effect] = (),
        verifiers: Sequence[Verifier] = (),
        tools: Sequence[Callable[..., Any]] = (),
        models: Mapping[str, Any] | None = None,
        on_review: Callable[[Case], Any] | None = None,
    ) -> None:
        if not roles and (policy or effects or verifiers or tools or models or on_review):
            raise MootError("Give a docket its roles along with the rest of its setup.")
        given = Application.of(roles, policy, effects, verifiers, tools, models, on_review) if roles else None
        self.folder = Path(folder).resolve()
        self._log = Log(self.folder, create=bool(roles))
        self._asking: Asker | None = None
        if given:
            with sit(self._log) as transaction:
                if transaction.board.setup != given.setup:
                    transaction.add(given.setup)
        self._application = given or Application(Board(self._log.entries()).setup)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._log.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        try:
            if self._asking:
                await self._asking.close()
        finally:
            self._log.close()

    def _asker(self) -> "Asker":
        from moot.governance.claims.requester import Asker

        self._asking = self._asking or Asker(self._log, self._application)
        return self._asking

    def _case(self, id: str) -> Case:
        return Case(self._log, self._application, self._asker, id)

    def open(
        self,
        id: str,
        *,
        task: str,
        sources: Sequence[Source] = (),
        subject: str = "",
        period: date | tuple[date, date] | None = None,
    ) -> Case:
        """Open a case, or take it up again. One that is running or closed is returned as it is.

        `period` is when the cited sources must have been valid; by default, today.
        """
        if not isinstance(id, str) or not id.strip() or not id.isprintable():
            raise MootError(f"A case's id is a line of text, unlike {id!r}.")
        if len({getattr(source, "id", place) for place, source in enumerate(sources)}) < len(sources):
            raise MootError(f"Two sources of case {id!r} have the same id. Rename one.")
        with sit(self._log, id) as transaction:
            board = transaction.board
            days = period if isinstance(period, tuple | list) else (period or board.opened.period[0],) * 2
            first, last = (as_date(day, f"The period of case {id!r}") for day in days)
            if first > last:
                raise MootError(f"The period of case {id!r} ends before it starts.")
            opened = e.Opened(task, subject or id, (first, last), board.opened.salt or secrets.token_hex(16))
            if not board.case:
                transaction.add(opened)
            elif (task, opened.subject) != (board.opened.task, board.opened.subject) or (
                period and opened.period != board.opened.period
            ):
                raise MootError(f"Case {id!r} exists with another task, subject or period. Give this one a new id.")
            for source in () if board.closed or board.running else sources:
                add_source(transaction, source, self._application.verifiers)
        return self._case(id)

    def __contains__(self, id: str) -> bool:
        return self._log.has_case(id)

    def case(self, id: str) -> Case:
        if id not in self:
            raise MootError(f"{self.folder} has no case {id!r}. {did_you_mean(id, self._log.cases())}")
        return self._case(id)

    def cases(self) -> list[Case]:
        return [self._case(id) for id in self._log.cases()]

    @property
    def approvers(self) -> list[str]:
        return list(Board(self._log.entries()).approvers)

    def enrol(self, name: str, *, groups: Sequence[str] = ()) -> str:
        """Make a person an approver. Their secret is returned this once, and stored nowhere."""
        return enrol(self._log, name, groups)

    def revoke(self, name: str) -> None:
        """Their approvals that have not been executed are void."""
        with sit(self._log) as transaction:
            if name not in transaction.board.approvers:
                raise MootError(f"{name!r} is not an approver. {did_you_mean(name, transaction.board.approvers)}")
            transaction.add(e.Revoked(name))

    def sign_in(self, name: str, secret: str) -> Approver:
        return Approver(self._log, self._application, name, key_of(Board(self._log.entries()), name, secret))

    async def follow_up(self, case: Case) -> None:
        """Call the application's `on_review`, as the page does after a request, a new source or a correction."""
        if "on_review" in self._application.setup.code:
            following = self._application.function("on_review")(case)
            if inspect.isawaitable(following):
                await following

    def disable(self, role: str, *, reason: str = "") -> None:
        """From now on its work goes to its fallback or to a person, and its proposals do not run."""
        self._switch(e.Switched(role, False, reason))

    def enable(self, role: str) -> None:
        self._switch(e.Switched(role, True))

    def _switch(self, event: e.Switched) -> None:
        with sit(self._log) as transaction:
            transaction.board.role(event.role)
            transaction.add(event)
