"""Compile Flow workflows to standalone Python modules and portable bundles."""

from .bundle import Bundle, write_bundle
from .errors import BundleError
from .module import Module, generate_module, make_module, write_module

__all__ = [
    "Bundle",
    "BundleError",
    "Module",
    "generate_module",
    "make_module",
    "write_bundle",
    "write_module",
]
