"""The routes of the approver's page."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, closing
from pathlib import Path
from urllib.parse import urlencode

from aiohttp import web

from moot.governance.actions.blockers import case_status, open_exceptions
from moot.governance.actions.keys import authenticate
from moot.governance.state.board import Board
from moot.governance.state.events import DecisionRefused
from moot.governance.state.log import AuditLog
from moot.serving.pages.access import Login
from moot.serving.pages.site import Fields, Site, redirect
from moot.serving.review.decisions import apply_step
from moot.serving.review.event_text import describe_event
from moot.serving.review.follow_ups import FollowUps, open_follow_ups
from moot.serving.review.matrix import EvidenceMatrix, source_link, split_at_quote
from moot.util.errors import MootError
from moot.util.text import pluralise

_MAX_CLOSED_CASES = 100


def _case_link(case: str) -> str:
    return "/case?" + urlencode({"case": case})


class _ReviewSite(Site):
    def __init__(self, folder: Path, log: AuditLog, follow_ups: FollowUps) -> None:
        super().__init__("moot.serving.review")
        self._folder, self._log, self._follow_ups = folder, log, follow_ups
        self.templates.globals.update(
            case_link=_case_link, source_link=source_link, describe_event=describe_event, pluralise=pluralise
        )
        for path, view in (("/", self._cases), ("/case", self._case), ("/source", self._source)):
            self.add_view(path, view)
        self.add_form("/case", self._decide)

    def authenticate(self, name: str, secret: str) -> str:
        return authenticate(self._board(), name, secret).public

    def sign_in_page(self, fields: Fields, problem: str = "") -> web.Response:
        values = {"case": fields.get("case", ""), "anyone": bool(self._board().approvers)}
        return self.render("sign_in", None, code=401, problem=problem, **values)

    def first_page(self, fields: Fields) -> str:
        return _case_link(fields["case"]) if fields.get("case") else "/"

    def refusal(self, login: Login, form: Fields) -> str:
        approver = self._board().approvers.get(login.name)
        if approver and approver.key == login.key:
            return ""
        problem, case = f"{login.name} is no longer an approver.", form.get("case", "")
        if not self._log.has_case(case):
            return problem
        self._log.append(case, DecisionRefused(login.name, problem))
        return f"{problem} The step was refused, and the refusal is on record."

    def _board(self, case: str = "") -> Board:
        self._log.verify()
        return self._log.board(case)

    def _cases(self, query: Fields, login: Login) -> web.Response:
        rows, waiting = [], set()
        for board in map(self._log.board, self._log.cases()):
            rows.append((board.case, board.header.task, case_status(board), open_exceptions(board)))
            # A follow-up that failed waits for someone to try it again.
            if rows[-1][2] == "escalated" or (board.awaits_follow_up and not self._follow_ups.is_running(board.case)):
                waiting.add(board.case)
        closed = [row for row in reversed(rows) if row[2] in ("done", "rejected")]
        groups = {
            "Waiting for a person": [row for row in rows if row[0] in waiting],
            "With the application": [
                row for row in rows if row[0] not in waiting and row[2] not in ("done", "rejected")
            ],
            "Closed": closed if "all" in query else closed[:_MAX_CLOSED_CASES],
        }
        return self.render("cases", login, groups=groups, unlisted=len(closed) - len(groups["Closed"]))

    def _case(self, query: Fields, login: Login, problem: str = "") -> web.Response:
        """Render a case. After a refusal, `query` is the submitted form, and its text is filled in again."""
        board = self._board(query.get("case", ""))
        if not board.case:
            return self.render("base", login, code=404, problem="There is no such case.")
        values = {
            "board": board,
            "matrix": EvidenceMatrix(board),
            "status": case_status(board),
            "following_up": self._follow_ups.is_running(board.case),
            "submitted": query if problem else {},
        }
        return self.render("case", login, code=409 if problem else 200, problem=problem, **values)

    def _source(self, query: Fields, login: Login) -> web.Response:
        board, version = self._board(query.get("case", "")), query.get("version", "")
        if version not in board.versions:
            return self.render("base", login, code=404, problem="There is no such source.")
        parts = split_at_quote(board, version, *(query.get(key, "") for key in ("claim", "quote", "line")))
        problem = "The quote is not in this source." if "quote" in query and not parts else ""
        return self.render("source", login, problem=problem, board=board, version=version, parts=parts)

    async def _decide(self, fields: Fields, login: Login) -> web.Response:
        try:
            login.problem = await apply_step(self._folder, self._follow_ups, login, fields)
        except MootError as error:
            return await asyncio.to_thread(self._case, fields, login, str(error))
        return redirect(_case_link(fields["case"]))


@asynccontextmanager
async def serve_review_page(folder: Path, *, host: str = "127.0.0.1", port: int = 0) -> AsyncIterator[str]:
    """Serve the approver's page, and yield its address."""
    with closing(AuditLog(folder, create=False)) as log:
        log.verify()
        async with AsyncExitStack() as serving, open_follow_ups(folder) as follow_ups:
            # The follow-ups end first, or the server would wait for the requests that wait for them.
            yield await serving.enter_async_context(_ReviewSite(folder, log, follow_ups).serve(host, port))
