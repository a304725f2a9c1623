"""A small MCP server for the tests: over stdio, or over HTTP if it is given a port."""

import asyncio
import os
import sys

from mcp.server.mcpserver import MCPServer

server = MCPServer("farm")


@server.tool()
def legs(hens: int) -> int:
    """Count the legs of some hens."""
    return 2 * hens


@server.tool()
def has_variable(name: str) -> bool:
    return name in os.environ


@server.tool(name="farm.nap")
async def nap() -> str:
    await asyncio.sleep(60)
    return "awake"


@server.tool()
def crash() -> None:
    os._exit(1)


if __name__ == "__main__":
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1])) if sys.argv[1:] else server.run()
