from pathlib import Path

from mcp.server.mcpserver import MCPServer

server, counter = MCPServer("counter", instructions="Add only what the customer asks for."), {"total": 0}


@server.tool()
def add(number: int) -> str:
    """Add to the total."""
    with Path(__file__).with_name("effects.log").open("a") as file:
        file.write(f"added {number}\n")
    counter["total"] += number
    return "Added."


@server.tool()
def dump() -> dict:
    return counter


server.run()
