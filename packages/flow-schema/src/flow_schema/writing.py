"""Write a document so that reading it back gives the same document."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path
from typing import Any

from .diagnostics import Place, json_pointer
from .reading import SVG_METADATA_ID, syntax_of

_EMPTY_SVG = '<svg xmlns="http://www.w3.org/2000/svg">\n</svg>\n'


def dump_document(document: Any, syntax: str = "json") -> str:
    """The text of a `json`, `toml` or `svg` file. Raises `ValueError` for a null in TOML, which has none."""
    if syntax == "svg":
        return embed_in_svg(document, _EMPTY_SVG)
    if syntax == "toml":
        import tomlkit

        return tomlkit.dumps(_to_toml(document, ()))
    return _escape(r"[\ud800-\udfff]", json.dumps(document, indent=2, ensure_ascii=False)) + "\n"


def embed_in_svg(document: Any, svg: str) -> str:
    """Add the document to a picture that does not carry one yet."""
    # These characters occur only inside JSON strings, where an escape means the same and XML sees no markup.
    text = _escape(r"[<>&\ufffe\uffff]", dump_document(document))
    picture, end, rest = svg.rpartition("</svg>")
    return f'{picture}<metadata id="{SVG_METADATA_ID}">\n{text}</metadata>\n{end}{rest}'


def write_document(document: Any, path: str | os.PathLike[str]) -> None:
    """Save in the syntax that the file's extension names."""
    write_atomically(path, dump_document(document, syntax_of(path)).encode())


def write_atomically(path: str | os.PathLike[str], data: bytes) -> None:
    """Replace a file all at once, keeping its permissions and any symlink to it."""
    if Path(path).exists() and not Path(path).is_file():  # a device or a pipe must stay one
        Path(path).write_bytes(data)
        return
    target = Path(path).resolve()
    draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}")
    try:
        with draft.open("xb") as stream:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _escape(characters: str, json_text: str) -> str:
    return re.sub(characters, lambda found: f"\\u{ord(found[0]):04x}", json_text)


def _to_toml(value: Any, place: Place) -> Any:
    import tomlkit

    if value is None:
        raise ValueError(f"TOML has no null, so {json_pointer(place)} cannot be written; save as JSON")
    if isinstance(value, dict):
        return {key: _to_toml(item, (*place, key)) for key, item in value.items()}
    if isinstance(value, list):
        return [_to_toml(item, (*place, index)) for index, item in enumerate(value)]
    if isinstance(value, str) and "\n" in value[1:] and value[0] != "\n" and "\r" not in value:
        return tomlkit.string(value, multiline=True)
    return value
