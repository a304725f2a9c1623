"""Where a server listens, and whether an address means this machine."""

import ipaddress
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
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


@asynccontextmanager
async def listen(runner: web.AppRunner, host: str, port: int) -> AsyncIterator[tuple[web.TCPSite, str]]:
    """Run the application, and yield its site and its URL with no path."""
    await runner.setup()
    try:
        site = web.TCPSite(runner, host, port, backlog=1024)
        try:
            await site.start()
        except OSError as error:
            raise MootError(f"Cannot listen on {host}, port {port}: {error.strerror}. Try another --port.") from None
        yield site, f"http://{f'[{host}]' if ':' in host else host}:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()
