"""The system's Chromium, and serving pages to it."""

import asyncio
import shutil
import threading
from contextlib import contextmanager

import pytest

# The headless shell has no windows or toolbars to draw, so it takes half the time.
_NAMES = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")
PHONE = {"width": 390, "height": 844}


@contextmanager
def chromium():
    """For plain `def` tests. While it is open, Playwright's event loop blocks any other in this thread."""
    path = next(filter(None, map(shutil.which, _NAMES)), None)
    if path is None:
        pytest.skip("needs Chromium on PATH")
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=path)
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def in_thread(site):
    """Serve a site, and yield its address. It needs a thread, since Playwright has this one's event loop."""
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever)
    thread.start()

    def call(coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, loop).result()

    try:
        address = call(site.__aenter__())
        try:
            yield address
        finally:
            call(site.__aexit__(None, None, None))
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


def skip_pauses(page):
    """Turn each page's buttons on at once, without the half second that guards against a double click."""
    page.add_init_script("window.setTimeout = (act) => act()")
