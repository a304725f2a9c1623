"""Parsing the entries of an agent's `tools:`, and registering the tools that each one provides."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any

from pydantic import PlainValidator, ValidationError

from moot.tools.builtin import BUILT_IN
from moot.tools.functions import FunctionGrant, FunctionTool
from moot.tools.mcp import McpServerConfig, server_tools
from moot.tools.tool import Tool, ToolContext
from moot.util.errors import MootError, did_you_mean

_ParsedConfig = str | FunctionGrant | McpServerConfig


def _parse(value: object) -> _ParsedConfig:
    if isinstance(value, FunctionGrant | McpServerConfig):
        return value
    if isinstance(value, dict):
        return FunctionGrant.model_validate(value) if "function" in value else McpServerConfig.model_validate(value)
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


ToolGrant = Annotated[_ParsedConfig | Callable[..., Any] | dict[str, Any], PlainValidator(_parse)]
"""A built-in tool's name, a function or its `module:name`, or a mapping for a function or an MCP server."""


def _parse_or_explain(config: ToolGrant) -> _ParsedConfig:
    try:
        return _parse(config)
    except ValidationError as error:
        reason = "; ".join(": ".join([*map(str, item["loc"]), item["msg"]]) for item in error.errors())
    except ValueError as error:
        reason = str(error)
    raise MootError(f"An agent's `tools:` cannot be used: {reason.replace('Value error, ', '')}.")


def grant_name(config: ToolGrant, base: Path) -> str:
    """The entry's key in `ToolContext.tools`. For a user's own code it ends in `#` and a hash of the source."""
    parsed = _parse_or_explain(config)
    if isinstance(parsed, FunctionGrant):
        return FunctionTool(parsed, base).key
    return parsed if isinstance(parsed, str) else parsed.key(base)


async def register_tools(context: ToolContext, configs: Iterable[ToolGrant]) -> None:
    """Add the entries' tools to the context. An MCP server is started once, and stops when the context closes."""
    for config in map(_parse_or_explain, configs):
        key = grant_name(config, context.base)
        tools: tuple[Tool, ...]
        if isinstance(config, FunctionGrant):
            tools = (FunctionTool(config, context.base),)
            if context.tools.get(key, tools) != tools:
                raise MootError(
                    f"Two different tools are both named {tools[0].spec.name!r}, and come from the same source. "
                    "Give each its own __name__, or grant the very same function to every agent."
                )
        elif isinstance(config, McpServerConfig):
            tools = await server_tools(config, context)
        else:
            tools = (BUILT_IN[config](context),)
        context.tools.setdefault(key, tools)
