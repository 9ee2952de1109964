"""Helpers that the tests of every package may import."""
