"""The server behind `flow mcp`."""
