"""Loading a user's function, such as a tool, a selector or a verifier, and calling it with a timeout."""

import asyncio
import contextlib
import inspect
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Any

from moot.util.errors import MootError
from moot.util.hashing import fingerprint
from moot.util.user_code import import_reference, source_fingerprint

DEFAULT_TIMEOUT = 60.0


class UserFunction:
    """A function that a study names as `module:name`, or that was passed from Python."""

    def __init__(self, target: object, base: Path, purpose: str) -> None:
        function = import_reference(target, base) if isinstance(target, str) else target
        inner = function.func if isinstance(function, partial) else function
        self.name: str = getattr(function, "__name__", None) or getattr(inner, "__name__", type(inner).__name__)
        if not callable(function) or inspect.isclass(function):
            raise MootError(f"The {purpose} {target!r} should be a function.")
        self.function: Callable[..., Any] = function
        self._purpose = purpose
        self.description = inspect.getdoc(inner) or ""
        self.version = fingerprint(source_fingerprint(inner), _bound_values(function), _bound_values(inner))[:12]

    def check_signature(self, *names: str) -> None:
        try:
            inspect.signature(self.function).bind(*names)
        except (TypeError, ValueError):
            raise MootError(f"The {self._purpose} {self.name} should take ({', '.join(names)}).") from None

    async def run(self, call: Callable[[], Any], seconds: float) -> Any:
        """Run `call` in a thread, with a timeout. If its result is awaitable, await that too."""
        limit = asyncio.timeout(seconds)
        try:
            async with limit:
                result = await run_in_daemon_thread(call)
                return await result if inspect.isawaitable(result) else result
        except SystemExit:
            raise RuntimeError(f"{self.name} called sys.exit") from None
        except TimeoutError:
            if limit.expired():
                raise TimeoutError(f"{self.name} took more than {seconds:g} seconds") from None
            raise


def _bound_values(function: object) -> list[str]:
    """The simple values bound into a function, which distinguish functions that come from the same factory."""
    values = [*getattr(function, "args", ()), *getattr(function, "keywords", {}).values()]
    values += getattr(function, "__defaults__", None) or ()
    for cell in getattr(function, "__closure__", None) or ():
        with contextlib.suppress(ValueError):
            values.append(cell.cell_contents)
    return [repr(value) for value in values if isinstance(value, str | float | int | Path)]


async def run_in_daemon_thread(call: Callable[[], Any]) -> Any:
    # A thread cannot be stopped, and one from a pool would keep the process alive after a function had hung.
    done: Future[Any] = Future()

    def work() -> None:
        if done.set_running_or_notify_cancel():
            try:
                done.set_result(call())
            except StopIteration:  # A future cannot hold a StopIteration.
                done.set_exception(RuntimeError("the function raised StopIteration"))
            except BaseException as error:
                done.set_exception(error)

    threading.Thread(target=work, name="moot-user-code", daemon=True).start()
    return await asyncio.wrap_future(done)
