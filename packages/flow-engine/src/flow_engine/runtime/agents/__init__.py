"""Agent nodes: models through pydantic-ai, and coding agents through their command-line programs."""
