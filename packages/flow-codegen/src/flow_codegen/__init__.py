"""Compile Flow workflows to standalone Python modules and portable bundles."""
