"""Runs one firing. Each installed bundle has a copy, so this imports nothing of ours outside itself."""
