"""The tools of an MCP server, as a study file grants them."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

import msgspec
from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from moot.records.agent import Agent
from moot.records.call import ToolSpec
from moot.records.question import Question
from moot.records.stops import NotStored
from moot.tools.functions import TIME_LIMIT, Seconds
from moot.tools.mcp_connection import Address, Connection
from moot.tools.tool import Tool, ToolContext
from moot.util.errors import MootError, did_you_mean
from moot.util.hashing import fingerprint

_SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".rb")


class ServerGrant(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    command: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    env: tuple[str, ...] = ()
    """The names of the environment variables that the command gets, beyond PATH, HOME and the like."""
    url: str | None = None
    api_key_env: str | None = None
    only: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    timeout: Seconds = TIME_LIMIT

    @field_validator("command", mode="before")
    @classmethod
    def _words(cls, command: Any) -> Any:
        if isinstance(command, str):
            raise ValueError("should be a list, such as [python, server.py]")
        return [str(word) if type(word) is int else word for word in command] if isinstance(command, list) else command

    @field_validator("env", "api_key_env", mode="before")
    @classmethod
    def _names_not_values(cls, given: Any) -> Any:
        names = given if isinstance(given, list | tuple) else [] if given is None else [given]
        if not all(isinstance(name, str) and re.fullmatch(r"[A-Za-z_]\w*", name) for name in names):
            raise ValueError("takes names of environment variables, such as MY_TOKEN, and never their values")
        return given

    @model_validator(mode="after")
    def _one_address(self) -> Self:
        if (self.command is None) == (self.url is None):
            raise ValueError("an MCP server needs either a command or a url")
        if (self.env and self.url) or (self.api_key_env and self.command):
            raise ValueError("env goes with a command, and api_key_env with a url")
        if self.url is not None:
            parts = urlsplit(self.url)
            if parts.scheme not in ("http", "https") or not parts.hostname:
                raise ValueError("url should look like http://localhost:8000/mcp")
            if parts.username or parts.password:
                raise ValueError("url holds a password. Put the key in a variable and name that in api_key_env")
        return self

    def address(self, base: Path) -> Address:
        # Only scripts count as source: another file in the command may be data that the server itself changes.
        command = self.command or ()
        scripts = [base / word for word in command if word.endswith(_SCRIPTS) and (base / word).is_file()]
        version = fingerprint(command, self.url, self.env, [script.read_bytes() for script in scripts])[:8]
        # The rest of a command or a URL may hold a key, so it is never shown.
        label = urlsplit(self.url).netloc if self.url else (scripts[0] if scripts else Path(command[0])).name
        return Address(label, version, command, self.env, self.url, self.api_key_env)

    def name(self, base: Path) -> str:
        address = self.address(base)
        narrowed = f"[{','.join(sorted(set(self.only)))}]" if self.only else ""
        return f"mcp:{address.label}{narrowed}#{fingerprint(address.version, self.timeout)[:8]}"


@dataclass(frozen=True)
class _ServerTool:
    spec: ToolSpec
    own_name: str
    connection: Connection
    seconds: float

    async def __call__(self, arguments: dict[str, Any], question: Question, agent: Agent) -> str:
        return await self.connection.call(self.own_name, arguments, self.seconds)


async def server_tools(grant: ServerGrant, context: ToolContext) -> tuple[Tool, ...]:
    """The list is remembered, so that an offline replay, whose results are all stored, needs no server."""
    address = grant.address(context.base)
    key, store = f"mcp:{address.version}", context.memo
    if key not in context.services:
        context.services[key] = Connection(address, context.base)
        context.cleanup.push_async_callback(context.services[key].close)
    connection: Connection = context.services[key]
    if not context.offline:
        store.remember(key, msgspec.json.encode(await connection.tools()).decode())
    if (listed := store.recall(key)) is None:
        raise NotStored(f"the tools of the MCP server {address.label} are not stored, and the study was run offline")
    offered = {spec.name: spec for spec in msgspec.json.decode(listed, type=list[ToolSpec])}
    if not offered:
        raise MootError(f"The MCP server {address.label} offers no tools.")
    for name in grant.only or ():
        if name not in offered:
            raise MootError(f"The MCP server {address.label} has no tool {name!r}. {did_you_mean(name, offered)}")
    return tuple(
        # MCP allows dots in a name, and providers do not.
        _ServerTool(msgspec.structs.replace(offered[name], name=_plain(name)), name, connection, grant.timeout)
        for name in sorted(set(grant.only or offered))
    )


def _plain(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64]
