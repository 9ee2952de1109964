"""Skills: instructions in `skills/<name>/SKILL.md` beside the workflow, or in an installed package."""

from __future__ import annotations

import re
from pathlib import Path

from ..errors import NodeError

_FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n.*?^---[ \t]*$", re.DOTALL | re.MULTILINE)


def read_skill(name: str, folder: Path) -> str:
    """The skill's body, without its front matter."""
    try:
        local = folder / "skills" / name / "SKILL.md"
        text = local.read_text("utf-8-sig") if local.is_file() else _installed_skill(name)
    except (OSError, ValueError, ImportError, TypeError) as error:
        raise NodeError(f"cannot read the skill {name!r}: {error}") from None
    return _FRONT_MATTER.sub("", text).strip()


def _installed_skill(name: str) -> str:
    """An entry point in `flow.skills` names the package that holds SKILL.md."""
    from importlib.metadata import entry_points
    from importlib.resources import files

    for entry in entry_points(group="flow.skills", name=name):
        return files(entry.module).joinpath("SKILL.md").read_text("utf-8-sig")
    raise NodeError(f"the skill {name!r} is neither in skills/ beside the workflow nor installed")
