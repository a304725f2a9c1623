"""A program that is a Python function, run in moot's own process but never on moot's event loop."""

import asyncio
import concurrent.futures
import copy
import dataclasses
import functools
import importlib.util
import inspect
import sys
import threading
import traceback
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from moot.external import sources
from moot.external.program import KEPT_OF_A_LOG, Access, Ending, Program
from moot.util.errors import MootError
from moot.util.text import replace_surrogates
from moot.util.user_code import import_reference

_imported: dict[Path, list[str]] = {}
"""What each of a function's files held when it was imported."""
_stdouts: list[Any] = []


@contextmanager
def _prints_aside() -> Iterator[None]:
    """Standard output is for moot's result. Unlike `redirect_stdout`, these may end in any order."""
    _stdouts.append(sys.stdout)
    sys.stdout = sys.stderr
    try:
        yield
    finally:
        first = _stdouts.pop()
        if not _stdouts:
            sys.stdout = first


def load_function(given: str | Callable[..., Any], base: Path) -> Callable[..., Any]:
    with _prints_aside():
        function = _current(given, base) if isinstance(given, str) else given
    try:
        inspect.signature(function).bind(None, **dict.fromkeys(_keywords(function)))
    except (TypeError, ValueError) as error:
        raise MootError(
            f"`function` should look like team(task, base_url, api_key, model), and pass those to its client: {error}."
        ) from None
    return function


def _current(reference: str, base: Path) -> Any:
    """Imported afresh if it was edited since, as happens in a notebook. Else old code would run under a new key."""
    function = import_reference(reference, base)
    held = {file: sources.contents([file]) for file in function_files(reference, function, base)}
    if any(_imported.get(file, content) != content for file, content in held.items()):
        for name, module in list(sys.modules.items()):
            file = getattr(module, "__dict__", {}).get("__file__")
            if name != "__main__" and isinstance(file, str) and Path(file).resolve() in held:
                del sys.modules[name]
                # Compiled code is trusted by its source's size and second, which a quick edit may leave alone.
                with suppress(OSError):
                    Path(importlib.util.cache_from_source(file)).unlink()
        function = import_reference(reference, base)
    _imported.update(held)
    return function


def _keywords(function: Callable[..., Any]) -> list[str]:
    parameters = inspect.signature(function).parameters
    takes_model = "model" in parameters or any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    return ["base_url", "api_key", *(["model"] if takes_model else [])]


def function_files(given: object, function: Any, base: Path) -> list[Path]:
    """From the file that defines it, and from the module that `given` names, which may only set it up."""
    function = inspect.unwrap(function)
    while isinstance(function, functools.partial):
        function = inspect.unwrap(function.func)
    owner = function if inspect.isroutine(function) or inspect.isclass(function) else type(function)
    named = given.rpartition(":")[0] if isinstance(given, str) else ""
    starts = []
    for holder in (owner, sys.modules.get(Path(named).stem if named.endswith(".py") else named)):
        with suppress(TypeError, OSError):
            starts.append(Path(inspect.getfile(holder)))  # type: ignore[arg-type]
    return sources.reached(filter(sources.is_file, starts), sources.import_roots(base))


class Function(Program):
    """Each run has a thread. Async functions share one loop of their own, so that they can share clients."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.name = f"`{getattr(function, '__name__', type(function).__name__)}`"
        self._function, self._keywords = function, _keywords(function)
        self._loop = asyncio.new_event_loop()
        self._closing = self._loop.create_future()
        threading.Thread(target=self._serve, name="moot-team", daemon=True).start()
        self._open = ExitStack()
        self._open.enter_context(_prints_aside())

    def _serve(self) -> None:
        async def until_closed() -> None:
            await self._closing

        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(until_closed())

    async def run(self, task: dict[str, Any], access: Access, stop: asyncio.Future[None]) -> Ending:
        offered = dataclasses.asdict(access)
        call = functools.partial(self._function, copy.deepcopy(task), **{key: offered[key] for key in self._keywords})
        running = asyncio.wrap_future(asyncio.run_coroutine_threadsafe(_ending(call), self._loop))
        either: list[asyncio.Future[Any]] = [running, stop]
        try:
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if running.cancelled():
                return Ending(failure="crashed", log="CancelledError")
            return running.result() if running.done() else Ending()
        finally:
            running.cancel()

    async def close(self) -> None:
        self._loop.call_soon_threadsafe(self._closing.set_result, None)
        self._open.close()


async def _ending(call: Callable[[], Any]) -> Ending:
    try:
        reply = await _in_a_thread(call)
        if inspect.isawaitable(reply):
            reply = await reply
        if not isinstance(reply, str | int | float | None):
            raise TypeError(f"the function should return its reply as text, not as {type(reply).__name__}")
    except asyncio.CancelledError:
        raise
    except BaseException:
        return Ending(failure="crashed", log=replace_surrogates(traceback.format_exc()[-KEPT_OF_A_LOG:]))
    return Ending("" if reply is None else replace_surrogates(str(reply)))


def _in_a_thread(call: Callable[[], Any]) -> Awaitable[Any]:
    """A daemon, unlike a pool's threads, so that a function that never returns cannot keep moot from ending."""
    result: concurrent.futures.Future[Any] = concurrent.futures.Future()
    result.set_running_or_notify_cancel()

    def work() -> None:
        try:
            result.set_result(call())
        except StopIteration as error:  # A future cannot hold one.
            result.set_exception(RuntimeError(repr(error)).with_traceback(error.__traceback__))
        except BaseException as error:
            result.set_exception(error)

    threading.Thread(target=work, name="moot-team", daemon=True).start()
    return asyncio.wrap_future(result)
