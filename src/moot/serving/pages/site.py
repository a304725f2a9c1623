"""A site of HTML forms for signed-in people, which no other site can read, frame or post to."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2
from aiohttp import web
from aiohttp.typedefs import Handler
from markupsafe import Markup

from moot.serving.address import is_loopback, listen
from moot.serving.pages.access import HEADERS, Login, Logins, is_cross_site
from moot.util.errors import MootError
from moot.util.text import escape_controls, replace_surrogates

Fields = Mapping[str, str]
"""A request's query, or its form."""
View = Callable[[Fields, Login], web.Response]
FormHandler = Callable[[Fields, Login], Awaitable[web.Response]]
_SHARED = "moot.serving.pages"
_MAX_FORM_BYTES = 4_000_000


def _escape_value(value: object) -> object:
    """Escape control characters, which could make one text look like another."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return escape_controls(value.replace("\r\n", "\n"))
    return value


@cache
def _templates_of(package: str) -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(name) for name in (package, _SHARED)]),
        autoescape=True,
        finalize=_escape_value,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def redirect(link: str) -> web.Response:
    return web.Response(status=303, headers={"Location": link})


async def _read_fields(request: web.Request) -> dict[str, str]:
    try:
        given = await request.post() if request.method == "POST" else request.query
    except (ValueError, LookupError):
        raise web.HTTPBadRequest(text="That is not a form.") from None
    return {name: value.replace("\r\n", "\n") for name, value in given.items() if isinstance(value, str)}


def _asset(content_type: str, *parts: bytes) -> Handler:
    async def handle(_: web.Request) -> web.Response:
        return web.Response(body=b"\n".join(parts), content_type=content_type, charset="utf-8")

    return handle


class Site(ABC):
    """Subclass it, say who may sign in, and add views and forms.

    `package` holds the site's `style.css`, which follows the shared one, and its `templates/`. Among them is
    `base.html`, which extends `layout.html`. The methods that are not async run in threads, so they may block.
    """

    def __init__(self, package: str) -> None:
        self.templates = _templates_of(package)
        self._logins, self._loopback = Logins(), True
        self._app = web.Application(middlewares=[self._guard], client_max_size=_MAX_FORM_BYTES)
        styles = ((files(name) / "style.css").read_bytes() for name in (_SHARED, package))
        self._app.router.add_get("/style.css", _asset("text/css", *styles))
        self._app.router.add_get("/keys.js", _asset("text/javascript", (files(_SHARED) / "keys.js").read_bytes()))
        self._app.router.add_post("/sign-in", self._sign_in)
        self.add_form("/sign-out", self._sign_out)

    @abstractmethod
    def authenticate(self, name: str, secret: str) -> str:
        """Return the `key` of this person's login, or raise MootError with the reason why they may not sign in."""

    def refusal(self, login: Login, form: Fields) -> str:
        """Return why a signed-in person may no longer use the site, or "". `form` is what they posted, if anything."""
        return ""

    def sign_in_page(self, fields: Fields, problem: str = "") -> web.Response:
        return self.render("sign_in_form", None, code=401, problem=problem)

    def first_page(self, fields: Fields) -> str:
        """Return where a person goes once they have sent this sign-in form."""
        return "/"

    def add_view(self, path: str, view: View) -> None:
        self._app.router.add_get(path, self._require_login(lambda *given: asyncio.to_thread(view, *given)))

    def add_form(self, path: str, handler: FormHandler) -> None:
        """Handle a form, which must carry `login.token` in its field `token`."""
        self._app.router.add_post(path, self._require_login(handler))

    def render(
        self, template: str, login: Login | None, *, code: int = 200, problem: str = "", **values: Any
    ) -> web.Response:
        notice = ""
        if login:
            problem, notice = f"{login.problem} {problem}".strip(), login.notice
            login.problem = login.notice = ""
        page = self.templates.get_template(f"{template}.html")
        text = page.render(login=login, problem=problem, notice=notice, **values)
        return web.Response(text=replace_surrogates(text), status=code, content_type="text/html")

    @asynccontextmanager
    async def serve(self, host: str, port: int) -> AsyncIterator[str]:
        """Serve the site, and yield its address."""
        self._loopback = is_loopback(host)
        async with listen(web.AppRunner(self._app, access_log=None), host, port) as (_, url):
            yield f"{url}/"

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        response: web.StreamResponse
        try:
            if is_cross_site(request, loopback=self._loopback):
                response = self.render("base", None, code=403, problem="That request did not come from this page.")
            else:
                response = await handler(request)
        except MootError as error:
            response = self.render("base", None, code=500, problem=str(error))
        response.headers.update(HEADERS)
        return response

    def _require_login(self, handler: FormHandler) -> Handler:
        async def handle(request: web.Request) -> web.Response:
            login, fields = self._logins.get(request), await _read_fields(request)
            if not login:
                return await asyncio.to_thread(self.sign_in_page, fields)
            is_form = request.method == "POST"
            is_genuine = is_form and login.has_token(fields.get("token", ""))
            if problem := await asyncio.to_thread(self.refusal, login, fields if is_genuine else {}):
                return await asyncio.to_thread(self.sign_in_page, fields, problem)
            if is_form and not is_genuine:
                problem = "That form is not from this visit. Open the page again."
                return self.render("base", login, code=403, problem=problem)
            return await handler(fields, login)

        return handle

    async def _sign_in(self, request: web.Request) -> web.Response:
        fields = await _read_fields(request)
        name, secret = fields.get("name", "").strip(), fields.get("secret", "")
        try:
            key = await asyncio.to_thread(self.authenticate, name, secret)
        except MootError as refusal:
            return await asyncio.to_thread(self.sign_in_page, fields, str(refusal))
        response = redirect(self.first_page(fields))
        self._logins.begin(Login(name, secret, key), request, response)
        return response

    async def _sign_out(self, _: Fields, login: Login) -> web.Response:
        self._logins.end(login)
        return redirect("/")
