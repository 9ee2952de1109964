"""Nox sessions, one topic to a module."""
