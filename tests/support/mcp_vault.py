"""A real MCP server for tests: over stdio, or over HTTP when given a listening socket's descriptor."""

import os
import socket
import sys

from mcp.server.mcpserver import Context, MCPServer

server = MCPServer("vault")


@server.tool()
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@server.tool()
def reveal(ctx: Context) -> str:
    """Tell the secret that this server was given, and how long it is."""
    request = ctx.request_context.request
    secret = request.headers["authorization"].removeprefix("Bearer ") if request else os.environ["TOKEN"]
    print(secret, file=sys.stderr)
    return f"{secret} has {len(secret)} characters"


@server.tool()
def process_id() -> int:
    """Tell this server's process id."""
    return os.getpid()


if __name__ == "__main__":
    if sys.argv[1:]:
        import uvicorn

        config = uvicorn.Config(server.streamable_http_app(), log_level="error")
        uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[1]))])
    else:
        server.run()
