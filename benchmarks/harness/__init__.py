"""Timing processes, and reporting the figures."""
