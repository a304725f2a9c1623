"""Where a server listens, and whether an address means this machine."""

import ipaddress
from urllib.parse import urlsplit

from aiohttp import web

from moot.util.errors import MootError


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def is_loopback_url(url: str) -> bool:
    try:
        return is_loopback(urlsplit(url).hostname or "")
    except ValueError:
        return False


async def listen(runner: web.AppRunner, host: str, port: int) -> tuple[web.TCPSite, str]:
    """Start listening, and return the site and its URL with no path."""
    site = web.TCPSite(runner, host, port, backlog=1024)
    try:
        await site.start()
    except OSError as error:
        raise MootError(f"Cannot listen on {host}, port {port}: {error.strerror}. Try another --port.") from None
    return site, f"http://{f'[{host}]' if ':' in host else host}:{runner.addresses[0][1]}"
