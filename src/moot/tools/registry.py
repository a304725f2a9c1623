"""The entries of an agent's `tools:`, and the tools that each one gives."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any

from pydantic import PlainValidator, ValidationError

from moot.tools.builtin import BUILT_IN
from moot.tools.functions import FunctionGrant, FunctionTool
from moot.tools.mcp import ServerGrant, server_tools
from moot.tools.tool import Tool, ToolContext
from moot.util.errors import MootError, did_you_mean

_Grant = str | FunctionGrant | ServerGrant


def _parse(value: object) -> _Grant:
    if isinstance(value, FunctionGrant | ServerGrant):
        return value
    if isinstance(value, dict):
        return FunctionGrant.model_validate(value) if "function" in value else ServerGrant.model_validate(value)
    if isinstance(value, str) and value.startswith(("http://", "https://")):
        raise ValueError("an MCP server's address is written as {url: ADDRESS}")
    if callable(value) or (isinstance(value, str) and ":" in value):
        return FunctionGrant(function=value)
    if isinstance(value, str) and value in BUILT_IN:
        return value
    raise ValueError(
        f"there is no tool {value!r}. {did_you_mean(str(value), BUILT_IN)} "
        "Your own function is written as module:name, and an MCP server as {command: [...]} or {url: ...}"
    )


ToolGrant = Annotated[_Grant | Callable[..., Any] | dict[str, Any], PlainValidator(_parse)]
"""A built-in tool's name, a function or its `module:name`, or a mapping for a function or an MCP server."""


def _parsed(grant: ToolGrant) -> _Grant:
    try:
        return _parse(grant)
    except ValidationError as error:
        said = "; ".join(": ".join([*map(str, fault["loc"]), fault["msg"]]) for fault in error.errors())
    except ValueError as error:
        said = str(error)
    raise MootError(f"An agent's `tools:` cannot be used: {said.replace('Value error, ', '')}.")


def grant_name(grant: ToolGrant, base: Path) -> str:
    """The grant's key in `ToolContext.tools`. For a user's own code it ends in `#` and a hash of the source."""
    parsed = _parsed(grant)
    if isinstance(parsed, FunctionGrant):
        return FunctionTool(parsed, base).grant_name
    return parsed if isinstance(parsed, str) else parsed.name(base)


async def register_tools(context: ToolContext, grants: Iterable[ToolGrant]) -> None:
    """Make the grants usable at the venue's tables. A server is started once, and stops when the venue closes."""
    for grant in map(_parsed, grants):
        name = grant_name(grant, context.base)
        tools: tuple[Tool, ...]
        if isinstance(grant, FunctionGrant):
            tools = (FunctionTool(grant, context.base),)
            if context.tools.get(name, tools) != tools:
                raise MootError(
                    f"Two different tools are both named {tools[0].spec.name!r}, and come from the same source. "
                    "Give each its own __name__, or grant the very same function to every agent."
                )
        elif isinstance(grant, ServerGrant):
            tools = await server_tools(grant, context)
        else:
            tools = (BUILT_IN[grant](context),)
        context.tools.setdefault(name, tools)
