"""The editing model that the terminal builder and the web page share. It has no screen in it.

    editor = Editor("flow.toml")                  # .json, .toml or .svg; it need not exist yet
    node = editor.add_node("script", "count")     # ("nodes", 0): a place in the document
    for field in editor.form(node): ...           # what to show for it; see `Field`
    editor.add_item((*node, "outputs"), "total")
    editor.enter((*node, "outputs", 0, "schema"), "integer")
    edge = editor.connect("count", "$output")
    editor.enter((*edge, "when"), "total > 0")
    editor.check()                                # diagnostics and the signature
    editor.save()

A refused edit raises `EditError` and changes nothing.
"""

from .editor import ChangedOnDiskError, Editor, Findings
from .forms import Field
from .values import ABSENT, EditError

__all__ = ["ABSENT", "ChangedOnDiskError", "EditError", "Editor", "Field", "Findings"]
