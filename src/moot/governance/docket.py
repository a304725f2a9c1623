"""A docket: a folder of governed cases, with their roles, policy, approvers and audit log."""

import asyncio
import inspect
import os
import secrets
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from weakref import WeakValueDictionary

from moot.governance.actions.adoption import configure
from moot.governance.actions.eligibility import warn_if_too_deep
from moot.governance.actions.gateway import parse_policy
from moot.governance.actions.keys import authenticate, enrol
from moot.governance.approver import Approver
from moot.governance.case import Case, record_follow_up
from moot.governance.claims.posting import add_source
from moot.governance.state import events as e
from moot.governance.state.action import Effect
from moot.governance.state.application import Application
from moot.governance.state.claim import Verifier
from moot.governance.state.log import AuditLog
from moot.governance.state.role import Role
from moot.governance.state.source import Source, as_date
from moot.util.errors import MootError, did_you_mean

if TYPE_CHECKING:
    from moot.governance.claims.requester import ClaimRequester


class Docket:
    """A folder of cases. With `roles`, it is set up and any change is recorded. Without, it opens as last set up.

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
        cap: Mapping[str, float] | None = None,
        urgent: Sequence[str] = (),
        facts: Sequence[str] = (),
        dry_run: bool = False,
    ) -> None:
        setup = (policy, effects, verifiers, tools, models, on_review, cap, urgent, facts)
        if not roles and any(setup):
            raise MootError("Give a docket its roles along with the rest of its setup.")
        application = Application.build(roles, *setup) if roles else None
        if policy or effects:
            parse_policy(policy)
            warn_if_too_deep(policy)
        self.folder = Path(folder).resolve()
        self._log = AuditLog(self.folder, create=bool(roles), dry_run=dry_run)
        self._requester: ClaimRequester | None = None
        self._follow_up_locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        if application:
            try:
                configure(self._log, application.config)
            except MootError:
                self._log.close()
                raise
        self._application = application or Application(self._log.board().config)
        self._application.folder = self.folder

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._log.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        try:
            if self._requester:
                await self._requester.close()
        finally:
            self._log.close()

    def _get_requester(self) -> "ClaimRequester":
        """Create the requester on first use, since importing the model clients is slow."""
        from moot.governance.claims.requester import ClaimRequester

        self._requester = self._requester or ClaimRequester(self._log, self._application)
        return self._requester

    def open(
        self,
        id: str,
        *,
        task: str,
        sources: Sequence[Source] = (),
        subject: str = "",
        period: date | tuple[date, date] | None = None,
    ) -> Case:
        """Open a new case, or resume an existing one. One that is running or closed is returned as it is.

        `period` is when the cited sources must have been valid; by default, today.
        """
        if not isinstance(id, str) or not id.strip() or not id.isprintable():
            raise MootError(f"A case's id is a line of text, unlike {id!r}.")
        if len({getattr(source, "id", index) for index, source in enumerate(sources)}) < len(sources):
            raise MootError(f"Two sources of case {id!r} have the same id. Rename one.")
        with self._log.transaction(id) as transaction:
            board = transaction.board
            days = period if isinstance(period, tuple | list) else (period or board.header.period[0],) * 2
            first, last = (as_date(day, f"The period of case {id!r}") for day in days)
            if first > last:
                raise MootError(f"The period of case {id!r} ends before it starts.")
            header = e.CaseOpened(task, subject or id, (first, last), board.header.salt or secrets.token_hex(16))
            if not board.case:
                transaction.add(header)
            elif (task, header.subject) != (board.header.task, board.header.subject) or (
                period and header.period != board.header.period
            ):
                raise MootError(f"Case {id!r} exists with another task, subject or period. Give this one a new id.")
            for source in () if board.closed or board.running else sources:
                add_source(transaction, source, self._application.verifiers)
        return self.case(id)

    def __contains__(self, id: str) -> bool:
        return self._log.has_case(id)

    def case(self, id: str) -> Case:
        if id not in self:
            raise MootError(f"{self.folder} has no case {id!r}. {did_you_mean(id, self._log.cases())}")
        return Case(self._log, self._application, self._get_requester, id)

    def cases(self) -> list[Case]:
        return [self.case(id) for id in self._log.cases()]

    @property
    def approvers(self) -> list[str]:
        return list(self._log.board().approvers)

    def enrol(self, name: str, *, groups: Sequence[str] = ()) -> str:
        """Make a person an approver. Their secret is returned this once, and stored nowhere."""
        return enrol(self._log, name, groups)

    def revoke(self, name: str) -> None:
        """Remove an approver. Any of their approvals that has not been executed becomes void."""
        with self._log.transaction() as transaction:
            if name not in transaction.board.approvers:
                raise MootError(f"{name!r} is not an approver. {did_you_mean(name, transaction.board.approvers)}")
            transaction.add(e.ApproverRevoked(name))

    def sign_in(self, name: str, secret: str) -> Approver:
        return Approver(self._log, self._application, name, authenticate(self._log.board(), name, secret))

    async def follow_up(self, case: Case) -> None:
        """Call the application's `on_review`, as the page does after a request, a new source or a correction.

        Until it has finished, the case's action cannot be approved. Different cases can be followed up at once.
        """
        await self._follow_up(case.id, for_page=False)

    async def _follow_up(self, id: str, *, for_page: bool) -> None:
        async with self._follow_up_locks.setdefault(id, asyncio.Lock()):
            case = self.case(id)
            if "on_review" not in self._application.config.code or (for_page and not case._board().awaits_follow_up):
                return
            # `on_review` may propose several times, so only its end counts.
            began_at, case._informed_at = case._informed_at, 0
            on_review = self._application.function("on_review")
            # On the page, a plain function that blocks must not hold up other cases.
            result = await asyncio.to_thread(on_review, case) if for_page else on_review(case)
            if inspect.isawaitable(result):
                await result
            with self._log.transaction(id) as transaction:
                record_follow_up(transaction, began_at)

    def disable(self, role: str, *, reason: str = "") -> None:
        """Disable a role. Its work goes to its fallback or to a person, and its proposals do not run."""
        self._switch(e.RoleSwitched(role, False, reason))

    def enable(self, role: str) -> None:
        self._switch(e.RoleSwitched(role, True))

    def _switch(self, event: e.RoleSwitched) -> None:
        with self._log.transaction() as transaction:
            transaction.board.role(event.role)
            transaction.add(event)
