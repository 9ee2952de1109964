"""Name the distributions that generated code needs, from what is installed here."""

from __future__ import annotations

import json
from collections.abc import Iterable
from importlib import metadata

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from .needs import Needs

FLOW_PACKAGES = ("flow-schema", "flow-engine", "flow-codegen", "flow-testing", "flow-scheduling", "flow-cli")


class Requirements:
    """`direct` is what to install. `unresolved` are imports that no installed distribution accounts for.

    A distribution's name is never guessed from a module's, as an index might give a stranger's code for it.
    """

    def __init__(self, needs: Needs) -> None:
        self.direct = _for_runtime(needs)
        self.unresolved: list[str] = []
        modules = dict.fromkeys([*needs.third_party, *_modules_of_tools(needs.installed_tools)])
        providers = metadata.packages_distributions() if modules else {}
        for module in modules:
            names = sorted({canonicalize_name(name) for name in providers.get(module, ())} - {*FLOW_PACKAGES})
            self.unresolved += [] if names else [module]
            self.direct += [Requirement(name) for name in names if name not in self._direct_names()]

    def _direct_names(self) -> set[str]:
        return {canonicalize_name(requirement.name) for requirement in self.direct}

    def ranges(self) -> list[str]:
        return sorted(_from_origin(each.name) or str(each) for each in self.direct)

    def pins(self, *, by_origin: bool = True) -> list[str]:
        """Everything that is needed, at any remove, at its installed version."""
        lines: dict[str, str] = {}
        seen: set[tuple[str, str]] = set()
        pending = list(self.direct)
        for requirement in pending:
            name = canonicalize_name(requirement.name)
            if name in FLOW_PACKAGES:
                continue
            try:
                version = metadata.version(name)
            except metadata.PackageNotFoundError:
                lines[name] = str(requirement)
                continue
            lines[name] = (by_origin and _from_origin(name)) or f"{name}=={version}"
            for extra in ("", *sorted(requirement.extras)):
                if (name, extra) not in seen:
                    seen.add((name, extra))
                    pending += _declared_by(name, extra)
        return [lines[name] for name in sorted(lines)]


def _modules_of_tools(names: list[str]) -> Iterable[str]:
    for name in names:
        for entry in metadata.entry_points(group="flow.tools", name=name):
            yield entry.module.partition(".")[0]


def _for_runtime(needs: Needs) -> list[Requirement]:
    """The ranges are those that flow-engine itself declares."""
    wanted: set[str] = {canonicalize_name(module) for module in needs.libraries}
    if any(node.is_sdk_agent for node in needs.agents):
        wanted.add("pydantic-ai-slim")
    return [each for each in _declared_by("flow-engine", "agents") if canonicalize_name(each.name) in wanted]


def _declared_by(name: str, extra: str) -> Iterable[Requirement]:
    for requirement in map(Requirement, metadata.requires(name) or ()):
        if requirement.marker is None or requirement.marker.evaluate({"extra": extra}):
            requirement.marker = None
            yield requirement


def _from_origin(name: str) -> str | None:
    """`name @ url` for a distribution that was not installed from an index."""
    try:
        text = metadata.distribution(name).read_text("direct_url.json")
    except metadata.PackageNotFoundError:
        return None
    if not text:
        return None
    origin = json.loads(text)
    url = origin["url"]
    if vcs := origin.get("vcs_info"):
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    return f"{name} @ {url}" + (f"#subdirectory={origin['subdirectory']}" if "subdirectory" in origin else "")
