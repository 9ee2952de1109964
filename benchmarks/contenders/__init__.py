"""The same work, written for each engine.

A module has a function for each kind of work that its engine can do. The function builds the graph and
returns the ordinary ways to run it, as `{style: run}`. Only `run`, plain or `async`, is timed.
"""
