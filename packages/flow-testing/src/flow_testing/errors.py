"""What stops a suite from being found, read or added to."""

from __future__ import annotations

from collections.abc import Iterable

from flow_schema import Diagnostic


class SuiteError(Exception):
    """A suite cannot be used or written. The message names the cause and the place."""

    @classmethod
    def listing(cls, diagnostics: Iterable[Diagnostic]) -> SuiteError:
        return cls("\n".join(map(str, diagnostics)))
