"""Dependencies of the meta-package.

A source install names each of Flow's packages by its path in this tree, so that a package of the same name on
an index is never taken, whatever its version. A release build (`FLOW_RELEASE_BUILD=1`) keeps the version
ranges, because the paths mean nothing on another machine.
"""

import os
from pathlib import Path
from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface
from packaging.requirements import Requirement


class SiblingsHook(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        metadata["dependencies"] = [self._locate(line) for line in self.config["dependencies"]]
        metadata["optional-dependencies"] = {
            extra: [self._locate(line) for line in lines]
            for extra, lines in self.config["optional-dependencies"].items()
        }

    def _locate(self, line: str) -> str:
        if os.environ.get("FLOW_RELEASE_BUILD") == "1":
            return line
        wanted = Requirement(line)
        extras = f"[{','.join(sorted(wanted.extras))}]" if wanted.extras else ""
        return f"{wanted.name}{extras} @ {Path(self.root, 'packages', wanted.name).as_uri()}"
