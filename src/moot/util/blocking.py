"""Waiting for a coroutine from plain code, also in a notebook, whose own event loop is already running."""

import asyncio
from collections.abc import Coroutine
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")


def run_blocking(work: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine and return its result. Ctrl-C cancels it, waits for it to clean up, and is then raised."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        return _in_a_thread(work)
    return asyncio.run(work)


def _in_a_thread(work: Coroutine[Any, Any, T]) -> T:
    started: Future[asyncio.Task[T]] = Future()

    async def main() -> T:
        task = asyncio.create_task(work)
        started.set_result(task)
        return await task

    with ThreadPoolExecutor(1, thread_name_prefix="moot") as thread:
        outcome = thread.submit(asyncio.run, main())
        try:
            # In short waits, since on Windows a long one hides an interrupt.
            while not wait([outcome], timeout=0.2).done:
                pass
        except KeyboardInterrupt:
            task = started.result()
            with suppress(RuntimeError):  # It has just finished.
                task.get_loop().call_soon_threadsafe(task.cancel)
            raise
        return outcome.result()
