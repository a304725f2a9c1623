"""Who is signed in, and whether a request really comes from this page."""

import secrets
import time
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from aiohttp import web

from moot.serving.address import is_loopback_url

LIFETIME = 8 * 3600
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; require-trusted-types-for 'script'; "
        "form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


@dataclass
class Login:
    """A signed-in person. The secret is kept in memory, so that a page can sign their steps with it."""

    name: str
    secret: str = field(repr=False)
    key: str
    """What the site knew the person by when they signed in, so that it can tell if that has been revoked."""
    token: str = field(default_factory=lambda: secrets.token_urlsafe(32), repr=False)
    """The CSRF token, which every form carries and no other site can read."""
    expires: float = field(default_factory=lambda: time.monotonic() + LIFETIME)
    problem: str = ""
    """What went wrong, to show once on the next page."""
    notice: str = ""
    """What was done, to show once on the next page."""

    def has_token(self, token: str) -> bool:
        return secrets.compare_digest(token.encode(errors="replace"), self.token.encode())


class Logins:
    def __init__(self) -> None:
        # Cookies are shared between ports, so two pages on one machine need different names.
        self._cookie_name = f"moot-{secrets.token_hex(4)}"
        self._by_cookie: dict[str, Login] = {}

    def get(self, request: web.Request) -> Login | None:
        now = time.monotonic()
        self._by_cookie = {cookie: login for cookie, login in self._by_cookie.items() if login.expires > now}
        return self._by_cookie.get(request.cookies.get(self._cookie_name, ""))

    def begin(self, login: Login, request: web.Request, response: web.StreamResponse) -> None:
        cookie = secrets.token_urlsafe(32)
        self._by_cookie[cookie] = login
        secure = request.headers.get("Origin", "").startswith("https:")
        response.set_cookie(self._cookie_name, cookie, httponly=True, samesite="Strict", secure=secure)

    def end(self, login: Login) -> None:
        self._by_cookie = {cookie: other for cookie, other in self._by_cookie.items() if other is not login}


def is_cross_site(request: web.Request, *, loopback: bool) -> bool:
    try:
        # A site whose name has been pointed at this machine would otherwise count as the same origin.
        if loopback and not is_loopback_url(f"//{request.host}"):
            return True
        if request.method in ("GET", "HEAD"):
            return False
        if site := request.headers.get("Sec-Fetch-Site"):
            return site != "same-origin"
        return "Origin" in request.headers and urlsplit(request.headers["Origin"]).netloc != request.host
    except ValueError:
        return True
