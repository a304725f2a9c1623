from pathlib import Path

from mcp.server.mcpserver import MCPServer

server = MCPServer("counting")


@server.tool()
def successor(number: int) -> int:
    """Give the number that follows."""
    with Path(__file__).with_name("effects.log").open("a") as file:
        file.write(f"successor {number}\n")
    return number + 1


server.run()
