"""The conformance cases, and the check that any engine's result must pass.

An engine's test is: write the case, run it with `case.arguments`, and hand the result to `case.check`.
"""

import json
from dataclasses import dataclass, field

from support.command import REPOSITORY


@dataclass(frozen=True)
class Case:
    name: str
    about: str
    workflow: dict = field(repr=False)
    expect: dict
    files: dict = field(default_factory=dict, repr=False)
    args: list = field(default_factory=list)
    signals: list = field(default_factory=list)

    def __str__(self):
        return self.name

    @property
    def arguments(self):
        """The options for `flow run` or a generated module."""
        return [f"--input={arg}" for arg in self.args] + [f"--signal={name}" for name in self.signals]

    def write(self, folder):
        """Save the workflow and its files in `folder`; return the workflow's path."""
        for name, text in {**self.files, "case.json": json.dumps(self.workflow, indent=1)}.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, encoding="utf-8")
        return folder / "case.json"

    def check(self, result):
        """Check the `support.command.Result` of a run."""
        if "output" in self.expect:
            # Compared as JSON text, because Python holds that 1 == 1.0 == True.
            assert canonical(result.output) == canonical(self.expect["output"])
            assert result.context.get("stoppedBy") == self.expect.get("stoppedBy")
            assert sorted(result.context.get("failed", ())) == sorted(self.expect.get("failed", ()))
            return
        assert result.envelope["success"] is False and result.envelope["output"] == {}, str(result)
        assert result.exit_code == (3 if "paused" in self.expect else 1), str(result)
        if "paused" in self.expect:
            stopped_by = result.context["stoppedBy"]
            assert (stopped_by["reason"], stopped_by["node"]) == ("paused", self.expect["paused"])
        elif "error" in self.expect:
            assert self.expect["error"] in result.envelope["message"]

    def check_refused(self, result):
        """Check the `support.command.Result` of `flow validate --json` on an invalid case."""
        assert result.exit_code == 1 and result.json["ok"] is False, str(result)
        assert self.expect["invalid"] in [error["code"] for error in result.json["errors"]], str(result)


def canonical(value):
    return json.dumps(value, sort_keys=True, indent=1)


CASES = [
    Case(path.stem, **json.loads(path.read_bytes()))
    for path in sorted((REPOSITORY / "tests/conformance/cases").glob("*.json"))
]
VALID_CASES = [case for case in CASES if "invalid" not in case.expect]
INVALID_CASES = [case for case in CASES if "invalid" in case.expect]
