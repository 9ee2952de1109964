"""Write a folder that runs with `python FOLDER`, wherever it is copied."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePath

from flow_schema import Workflow, write_atomically

from .bundle_files import MANIFEST, CarriedFiles, Paths
from .errors import BundleError
from .literals import Code, printable
from .module import module_text
from .needs import Needs
from .requirements import Requirements

_FORMAT = 1
_MAIN = '''\
"""Runs the workflow in workflow.py."""

import sys

from workflow import build, run_module

sys.exit(run_module(build))
'''


@dataclass(frozen=True)
class Bundle:
    """`third_party` are the outside modules that the workflow's code imports.

    The `unresolved` modules are missing from the requirements, as no installed package but Flow's has them.
    """

    folder: Path
    requirements: tuple[str, ...]
    third_party: tuple[str, ...]
    unresolved: tuple[str, ...]
    warnings: tuple[str, ...]

    @property
    def requirements_file(self) -> Path:
        return self.folder / "requirements.txt"


def write_bundle(
    workflow: Workflow,
    folder: str | os.PathLike[str],
    *,
    include: Paths = (),
    exclude: Paths = (),
    offline: bool = False,
) -> Bundle:
    """Write a new bundle, or replace the files that an earlier one was made of and no others.

    `include` adds files and folders, at the same place relative to the workflow. `offline` adds wheels.
    What is in `exclude` stays behind as the workspace does, unless it holds the workflow.
    """
    target = Path(folder).resolve()
    earlier = _earlier_files(target)
    needs = Needs(workflow)
    warnings = needs.check_syntax()
    requirements = Requirements(needs)
    files = CarriedFiles(needs, include, exclude, target).files
    root = Path(os.path.commonpath([*needs.imports, *(file.parent for file in files)]))
    places = {source: "code" / source.relative_to(root) if files else PurePath() for source in needs.imports}
    pins = requirements.pins(by_origin=not offline)
    bundle = Bundle(target, tuple(pins), tuple(needs.third_party), tuple(requirements.unresolved), warnings)
    texts = {
        "__main__.py": _MAIN,
        "workflow.py": module_text(needs, requirements, places, Code("HERE")),
        "requirements.txt": _requirements_text(bundle, offline),
        "README.md": _readme(workflow, bundle, offline),
    }
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".flow-", dir=target if earlier else target.parent) as name:
            draft = Path(name)
            for file_name, text in texts.items():
                (draft / file_name).write_bytes(text.encode())
            for file in files:
                copy = draft / "code" / file.relative_to(root)
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(file, copy)
            if offline and pins:
                _add_wheels(requirements.pins(), draft / "wheels")
            _move_in(draft, target, earlier)
        for place in places.values():
            (target / place).mkdir(parents=True, exist_ok=True)  # MCP servers start there
    except OSError as error:
        raise BundleError(f"cannot write the bundle {folder}: {error}") from None
    return bundle


def _earlier_files(target: Path) -> set[str]:
    if not target.exists() or (target.is_dir() and not any(target.iterdir())):
        return set()
    with suppress(OSError, ValueError, LookupError, TypeError):
        manifest = json.loads((target / MANIFEST).read_bytes())
        if manifest["format"] == _FORMAT:
            return {name for name in manifest["files"] if (target / name).resolve().is_relative_to(target)}
    raise BundleError(
        f"{target} exists and is not a bundle, so it is left alone; choose a new or empty folder"
    )


def _move_in(draft: Path, target: Path, earlier: set[str]) -> None:
    names = {path.relative_to(draft).as_posix() for path in draft.rglob("*") if path.is_file()}
    for name in sorted(names - earlier):
        if (target / name).exists():
            raise BundleError(f"{target / name} is not part of the earlier bundle; move it out of the way")
    target.mkdir(exist_ok=True)
    _write_manifest(target, names | earlier)  # so that another attempt can finish an interrupted one
    for name in earlier - names:
        (target / name).unlink(missing_ok=True)
        with suppress(OSError):
            for parent in PurePath(name).parents[:-1]:
                (target / parent).rmdir()
    for name in names:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).replace(target / name)
    for compiled in target.glob("__pycache__/*.pyc"):  # it could pass for new if written in the same second
        compiled.unlink()
    _write_manifest(target, names)


def _write_manifest(target: Path, names: set[str]) -> None:
    manifest = {"format": _FORMAT, "files": sorted(names)}
    write_atomically(target / MANIFEST, json.dumps(manifest, indent=2).encode() + b"\n")


def _add_wheels(pins: list[str], folder: Path) -> None:
    command = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-input", f"--wheel-dir={folder}", *pins]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise BundleError(f"cannot fetch the wheels for --offline:\n{done.stderr.strip()[-2000:]}")


def _requirements_text(bundle: Bundle, offline: bool) -> str:
    lines = ["--no-index", "--find-links wheels"] if offline and bundle.requirements else []
    lines += bundle.requirements or ["# Nothing to install."] * (not bundle.unresolved)
    lines += [f"# Add the package that provides: {module}" for module in bundle.unresolved]
    return "\n".join(lines) + "\n"


def _readme(workflow: Workflow, bundle: Bundle, offline: bool) -> str:
    install = (
        "python -m pip install -r requirements.txt\n" if bundle.requirements or bundle.unresolved else ""
    )
    imports = ", ".join(f"`{module}`" for module in bundle.third_party) or "none"
    wheels = (
        f"- `wheels/` has every requirement, for Python {sys.version_info[0]}.{sys.version_info[1]} "
        "on the kind of system that made this bundle.\n"
    )
    return (
        f"# Workflow bundle\n\n    {printable(workflow.name)}\n\n"
        "It needs Python 3.11 or newer, and no Flow package. In this folder:\n\n"
        f"```sh\n{install}python . --help\n```\n\n"
        "- `workflow.py` is the workflow with its prompts and skills, followed by the runtime.\n"
        "- `code/` has any local code and data.\n"
        f"{wheels if offline and bundle.requirements else ''}"
        "- `runtime/` is the default workspace. Generating the bundle again leaves it alone.\n\n"
        f"Third-party imports in the workflow's code: {imports}.\n"
    )
