"""A user's Python function as a tool: its signature is the schema, and its docstring the description."""

import asyncio
import contextlib
import inspect
import re
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError
from pydantic_core import to_json

from moot.records.agent import Agent
from moot.records.call import ToolSpec
from moot.records.question import Question
from moot.util.errors import MootError
from moot.util.hashing import fingerprint
from moot.util.user_code import import_reference, source_fingerprint

Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False, strict=True)]
TIME_LIMIT = 60.0


class FunctionGrant(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    function: str | Callable[..., Any]
    timeout: Seconds = TIME_LIMIT


class UserFunction:
    """A function that a study names as `module:name`, or that was handed over in Python."""

    def __init__(self, given: object, base: Path, use: str) -> None:
        function = import_reference(given, base) if isinstance(given, str) else given
        inner = function.func if isinstance(function, partial) else function
        self.name: str = getattr(function, "__name__", None) or getattr(inner, "__name__", type(inner).__name__)
        if not callable(function) or inspect.isclass(function):
            raise MootError(f"The {use} {given!r} should be a function.")
        self.function: Callable[..., Any] = function
        self._use = use
        self.about = inspect.getdoc(inner) or ""
        self.version = fingerprint(source_fingerprint(inner), _settings(function), _settings(inner))[:12]

    def must_take(self, *names: str) -> None:
        try:
            inspect.signature(self.function).bind(*names)
        except (TypeError, ValueError):
            raise MootError(f"The {self._use} {self.name} should take ({', '.join(names)}).") from None

    async def run(self, call: Callable[[], Any], seconds: float) -> Any:
        """Make a call of the function in a thread, and await what it returns if that can be awaited."""
        limit = asyncio.timeout(seconds)
        try:
            async with limit:
                result = await _in_thread(call)
                return await result if inspect.isawaitable(result) else result
        except SystemExit:
            raise RuntimeError(f"{self.name} called sys.exit") from None
        except TimeoutError:
            if limit.expired():
                raise TimeoutError(f"{self.name} took more than {seconds:g} seconds") from None
            raise


def _settings(function: object) -> list[str]:
    """The plain values bound into a function, which tell apart those that one factory makes."""
    values = [*getattr(function, "args", ()), *getattr(function, "keywords", {}).values()]
    values += getattr(function, "__defaults__", None) or ()
    for cell in getattr(function, "__closure__", None) or ():
        with contextlib.suppress(ValueError):
            values.append(cell.cell_contents)
    return [repr(value) for value in values if isinstance(value, str | float | int | Path)]


async def _in_thread(call: Callable[[], Any]) -> Any:
    # A thread cannot be stopped, and a pool's would keep the process alive after a function had hung.
    done: Future[Any] = Future()

    def work() -> None:
        if done.set_running_or_notify_cancel():
            try:
                done.set_result(call())
            except StopIteration:
                done.set_exception(RuntimeError("the function raised StopIteration"))
            except BaseException as error:
                done.set_exception(error)

    threading.Thread(target=work, name="moot-tool", daemon=True).start()
    return await asyncio.wrap_future(done)


class FunctionTool:
    def __init__(self, grant: FunctionGrant, base: Path) -> None:
        self._user = user = UserFunction(grant.function, base, "tool")
        self._seconds = grant.timeout
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", user.name):
            raise MootError(
                f"A model cannot call a tool named {user.name!r}. Define it with `def`, and a name of at most 64 "
                "ASCII letters, digits and underscores."
            )
        try:
            self._signature = _by_keyword(user.function)
            self._adapter: TypeAdapter[Any] = TypeAdapter(self._stand_in())
            schema = self._adapter.json_schema()
        except Exception as error:
            raise MootError(
                f"The tool {user.name!r} should take named arguments that JSON can hold, such as str, int or "
                f"list[float]: {str(error).splitlines()[0]}"
            ) from None
        self.spec = ToolSpec(user.name, user.about, schema)
        self.grant_name = f"{user.name}#{fingerprint(user.version, grant.timeout)[:8]}"

    def _stand_in(self) -> Any:
        """A function with the same parameters that returns its arguments, so that they can be checked apart."""

        def arguments(**values: Any) -> dict[str, Any]:
            return values

        arguments.__signature__ = self._signature  # type: ignore[attr-defined]
        parameters = self._signature.parameters.values()
        arguments.__annotations__ = {p.name: p.annotation for p in parameters if p.annotation is not p.empty}
        return arguments

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FunctionTool) and self._user.function == other._user.function

    async def __call__(self, arguments: dict[str, Any], question: Question, agent: Agent) -> str:
        try:
            values = self._adapter.validate_python(arguments)
        except ValidationError as error:
            raise TypeError("; ".join(f"{fault['loc'][0]}: {fault['msg']}" for fault in error.errors())) from None
        result = await self._user.run(partial(self._user.function, **values), self._seconds)
        return result if isinstance(result, str) else to_json(result, fallback=str).decode()


def _by_keyword(function: Callable[..., Any]) -> inspect.Signature:
    """The parameters that a model fills. What a partial has bound is neither shown to it nor open to it."""
    bound = function.keywords if isinstance(function, partial) else {}
    offered = []
    for parameter in inspect.signature(function, eval_str=True).parameters.values():
        if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.VAR_POSITIONAL):
            raise TypeError(f"{parameter.name!r} cannot be passed by name.")
        if parameter.kind is not parameter.VAR_KEYWORD and parameter.name not in bound:
            offered.append(parameter.replace(kind=parameter.KEYWORD_ONLY))
    return inspect.Signature(offered)
