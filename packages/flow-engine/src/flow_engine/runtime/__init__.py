"""Everything that runs a plan, for both the interpreter and generated modules.

Generated modules carry this source in one flat namespace, which sets three rules: it imports nothing of
Flow's from outside this package, every top-level name is unique across the package, and a module that only
some workflows need is imported inside the function that needs it.
"""
