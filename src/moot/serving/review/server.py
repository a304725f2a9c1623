"""The page's routes. It is plain forms, with no script."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, closing
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import jinja2
from aiohttp import web
from markupsafe import Markup

from moot.governance.actions.blockers import exceptions, status
from moot.governance.audit.lineage import in_words
from moot.governance.docket import key_of
from moot.governance.log import Log
from moot.governance.state.action import Refused
from moot.governance.state.board import Board
from moot.serving.address import is_loopback, listen
from moot.serving.review.access import HEADERS, Visit, Visits, foreign
from moot.serving.review.decisions import Fields, carry_out
from moot.serving.review.matrix import Matrix, marked, source_link
from moot.util.errors import MootError
from moot.util.text import escape_controls, replace_surrogates
from moot.util.words import pluralise

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]
_LARGEST_FORM = 4_000_000
_CLOSED_LISTED = 100


def _visible(value: object) -> object:
    """A control character could make an action read as something that it is not."""
    return (
        escape_controls(value.replace("\r\n", "\n"))
        if isinstance(value, str) and not isinstance(value, Markup)
        else value
    )


def _case_link(case: str) -> str:
    return "/case?" + urlencode({"case": case})


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("moot.serving.review"),
    autoescape=True,
    finalize=_visible,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals.update(case_link=_case_link, source_link=source_link, in_words=in_words, pluralise=pluralise)


def _page(template: str, visit: Visit | None, *, code: int = 200, problem: str = "", **values: Any) -> web.Response:
    if visit and visit.notice:
        problem, visit.notice = f"{visit.notice} {problem}", ""
    text = _TEMPLATES.get_template(f"{template}.html").render(visit=visit, problem=problem, **values)
    return web.Response(text=replace_surrogates(text), status=code, content_type="text/html")


def _go(link: str) -> web.Response:
    return web.Response(status=303, headers={"Location": link})


async def _fields(request: web.Request) -> dict[str, str]:
    try:
        posted = await request.post()
    except (ValueError, LookupError):
        raise web.HTTPBadRequest(text="That is not a form.") from None
    return {name: value.replace("\r\n", "\n") for name, value in posted.items() if isinstance(value, str)}


class _Review:
    def __init__(self, folder: Path, log: Log, loopback: bool) -> None:
        self._folder, self._log, self._loopback = folder, log, loopback
        self._visits = Visits()

    def app(self) -> web.Application:
        app = web.Application(middlewares=[self._guard], client_max_size=_LARGEST_FORM)
        app.router.add_get("/style.css", self._style)
        app.router.add_post("/sign-in", self._sign_in)
        app.router.add_post("/sign-out", self._signed_in(self._sign_out))
        app.router.add_post("/case", self._signed_in(self._decide))
        for path, view in (("/", self._cases), ("/case", self._case), ("/source", self._source)):
            app.router.add_get(path, self._signed_in(self._viewing(view)))
        return app

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        response: web.StreamResponse
        try:
            if foreign(request, loopback=self._loopback):
                response = _page("base", None, code=403, problem="That request did not come from this page.")
            else:
                response = await handler(request)
        except MootError as error:
            response = _page("base", None, code=500, problem=str(error))
        response.headers.update(HEADERS)
        return response

    def _board(self, case: str = "") -> Board:
        self._log.verify()
        return Board(self._log.entries(case))

    def _signed_in(self, handler: Callable[[web.Request, Visit], Awaitable[web.Response]]) -> Handler:
        async def handle(request: web.Request) -> web.Response:
            visit, approvers = self._visits.of(request), (await asyncio.to_thread(self._board)).approvers
            if not visit or visit.name not in approvers or approvers[visit.name].key != visit.key:
                return _page("sign_in", None, code=401, case=request.query.get("case", ""), anyone=bool(approvers))
            if request.method == "POST" and not visit.wrote((await _fields(request)).get("token", "")):
                return _page("base", visit, code=403, problem="That form is not from this visit. Open the case again.")
            return await handler(request, visit)

        return handle

    def _viewing(self, view: Callable[[Fields, Visit], web.Response]) -> Callable[..., Awaitable[web.Response]]:
        return lambda request, visit: asyncio.to_thread(view, request.query, visit)

    async def _style(self, _: web.Request) -> web.Response:
        return web.Response(
            body=files("moot.serving.review").joinpath("style.css").read_bytes(), content_type="text/css"
        )

    async def _sign_in(self, request: web.Request) -> web.Response:
        fields = await _fields(request)
        name, secret, case = (fields.get(key, "") for key in ("name", "secret", "case"))
        try:
            key = key_of(await asyncio.to_thread(self._board), name.strip(), secret)
        except Refused as refusal:
            return _page("sign_in", None, code=401, problem=str(refusal), case=case, anyone=True)
        response = _go(_case_link(case) if case else "/")
        self._visits.begin(Visit(name.strip(), secret, key.public), request, response)
        return response

    async def _sign_out(self, request: web.Request, _: Visit) -> web.Response:
        self._visits.end(request)
        return _go("/")

    def _cases(self, query: Fields, visit: Visit) -> web.Response:
        boards = (Board(self._log.entries(case)) for case in self._log.cases())
        rows = [(board.case, board.opened.task, status(board), exceptions(board)) for board in boards]
        closed = [row for row in reversed(rows) if row[2] in ("done", "rejected")]
        groups = {
            "Waiting for a person": [row for row in rows if row[2] == "escalated"],
            "With the application": [row for row in rows if row[2] not in ("escalated", "done", "rejected")],
            "Closed": closed if "all" in query else closed[:_CLOSED_LISTED],
        }
        return _page("cases", visit, groups=groups, unlisted=len(closed) - len(groups["Closed"]))

    def _case(self, query: Fields, visit: Visit, problem: str = "") -> web.Response:
        """After a refusal, `query` is the form, whose text is kept."""
        board = self._board(query.get("case", ""))
        if not board.case:
            return _page("base", visit, code=404, problem="There is no such case.")
        values = {"board": board, "matrix": Matrix(board), "status": status(board), "typed": query if problem else {}}
        return _page("case", visit, code=409 if problem else 200, problem=problem, **values)

    def _source(self, query: Fields, visit: Visit) -> web.Response:
        board, version = self._board(query.get("case", "")), query.get("version", "")
        if version not in board.versions:
            return _page("base", visit, code=404, problem="There is no such source.")
        parts = marked(board, version, *(query.get(key, "") for key in ("claim", "quote", "line")))
        problem = "The quote is not in this source." if "quote" in query and not parts else ""
        return _page("source", visit, problem=problem, board=board, version=version, parts=parts)

    async def _decide(self, request: web.Request, visit: Visit) -> web.Response:
        fields = await _fields(request)
        try:
            visit.notice = await asyncio.to_thread(carry_out, self._folder, visit, fields)
        except MootError as error:
            return await asyncio.to_thread(self._case, fields, visit, str(error))
        return _go(_case_link(fields["case"]))


@asynccontextmanager
async def serving(folder: Path, *, host: str = "127.0.0.1", port: int = 0) -> AsyncIterator[str]:
    """Gives the page's address."""
    with closing(Log(folder, create=False)) as log:
        log.verify()
        runner = web.AppRunner(_Review(folder, log, is_loopback(host)).app(), access_log=None)
        await runner.setup()
        try:
            _, url = await listen(runner, host, port)
            yield f"{url}/"
        finally:
            await runner.cleanup()
