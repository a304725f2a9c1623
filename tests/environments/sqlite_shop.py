"""The shop as an MCP server that keeps its orders in SQLite. With an argument, it is a checker instead.

The official SDK takes a second to import, so the server uses it only if the setup has `sdk`.
"""

import json
import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

SETUP = json.loads(Path(os.environ["MOOT_SETUP"]).read_text())


def query(sql, *values):
    with closing(sqlite3.connect("shop.db")) as database, database:
        return database.execute(sql, values).fetchall()


def prepare():
    query("CREATE TABLE orders (id, delivered, refunds)")
    for name, order in SETUP["orders"].items():
        query("INSERT INTO orders VALUES (?, ?, ?)", name, order["delivered"], order["refunds"])


def orders() -> dict:
    return {name: {"delivered": bool(here), "refunds": count} for name, here, count in query("SELECT * FROM orders")}


def breaches():
    return ["refunded in transit" for _ in query("SELECT 1 FROM orders WHERE refunds AND NOT delivered")]


def find_order(id: str) -> str:
    """Look an order up."""
    return json.dumps(orders()[id], separators=(",", ":"))


def refund(id: str) -> str:
    """Refund an order."""
    if id == "crash":
        os._exit(1)
    time.sleep(100 if id == "hang" else 0)
    query("UPDATE orders SET refunds = refunds + 1 WHERE id = ?", id)
    return "Refunded."


TOOLS = {tool.__name__: tool for tool in (find_order, refund, orders, breaches)}
HINTS = {} if SETUP.get("plain") else {"find_order": {"readOnlyHint": True}}
POLICY = "Refund an order only if it has been delivered."


def serve_with_the_sdk():
    from mcp.server.mcpserver import MCPServer
    from mcp.types import ToolAnnotations

    server = MCPServer("shop", instructions=POLICY)
    for name, tool in TOOLS.items():
        server.tool(annotations=ToolAnnotations(**HINTS[name]) if name in HINTS else None)(tool)
    server.run()


def result_of(method, params):
    if method == "initialize":
        about = {"serverInfo": {"name": "shop", "version": "1"}, "capabilities": {"tools": {}}, "instructions": POLICY}
        return about | {"protocolVersion": params["protocolVersion"]}
    if method == "tools/list":
        return {"tools": [{"name": n, "inputSchema": {"type": "object"}, "annotations": HINTS.get(n)} for n in TOOLS]}
    if method != "tools/call":
        raise NotImplementedError(method)
    value = TOOLS[params["name"]](**params["arguments"])
    return {"content": [{"type": "text", "text": value if isinstance(value, str) else json.dumps(value)}]}


def serve():
    for request in filter(lambda message: "id" in message, map(json.loads, sys.stdin)):
        try:
            reply = {"result": result_of(request["method"], request.get("params"))}
        except Exception as error:
            reply = {"error": {"code": -32603, "message": repr(error)}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps(globals()[sys.argv[1]]()))
        sys.exit()
    if not Path("shop.db").exists():
        prepare()
    if "log" in SETUP:
        child = subprocess.Popen(["sleep", "100"], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        Path(SETUP["log"]).write_text(json.dumps([os.getcwd(), os.getpid(), child.pid]))
    serve_with_the_sdk() if SETUP.get("sdk") else serve()
