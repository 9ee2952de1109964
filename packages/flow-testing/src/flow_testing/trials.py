"""Try a drafted case once, so that what is written passes.

A script may give another value each time, and how far the other branches get before a failure is a matter of
timing. The expectations that this touches are left out, with a note. Any other difference refuses the case.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from flow_engine import Record, RunInfo, RunOptions
from flow_engine.runtime.plan import Plan, path_of
from flow_engine.runtime.values import canonical_json, copy_value
from flow_schema import Diagnostic
from flow_schema.diagnostics import Report

from .cases import Case, CaseReader
from .drafting import Draft, last_attempts
from .errors import SuiteError
from .judging import judge
from .matching import Difference, differences, path_text, shared_length
from .observing import Observation, count_calls, observe
from .races import common_end, fatal_failures, in_line_with
from .stubs import Stubs

_MOST_NAMED = 5


class Trial:
    def __init__(self, plan: Plan, run: RunInfo, records: list[Record]) -> None:
        self._plan, self._run, self._records = plan, run, records
        self._is_unchanged = run["fingerprint"] == plan.fingerprint
        self.notes: list[str] = []

    def passing_fields(self, draft: Draft) -> dict[str, Any]:
        expect = copy_value(draft.expectation())
        fields = draft.givens() | {"expect": expect}
        options = self._run["options"]
        # Scripts get no more freedom than they had in the run.
        freedom: RunOptions = {"confined": options["confined"], "allow_paths": options["allow_paths"]}
        seen = observe(self._plan, self._case(fields), freedom)
        varying = self._varying_scripts(seen)
        ended_alike = seen.envelope["success"] == (self._run["status"] == "succeeded")
        if self._is_unchanged and ended_alike and not seen.stubs.unanswered:
            fields = draft.givens(only=seen.stubs.answered) | {"expect": expect}
            self._loosen_calls(expect["calls"], seen)
            self._loosen_error(expect, seen)
            self._allow_any_first_failure(expect, seen)
            if varying:
                self._loosen_output(expect.get("output", {}), seen, varying)
            seen = seen._replace(stubs=Stubs({}))  # the rules that did not fire are gone from the case
        if problems := judge(self._case(fields), seen):
            raise self._refusal(problems, varying, draft.stubs_scripts)
        return fields

    def _case(self, fields: dict[str, Any]) -> Case:
        found: list[Diagnostic] = []
        case = CaseReader(self._plan, Report(None, found, None)).read(fields, 0)
        if found:
            raise self._refusal([each.message for each in found], [])
        return case

    def _varying_scripts(self, seen: Observation) -> list[str]:
        """Those that were given the same as in the run, and gave something else."""
        then = last_attempts(self._records)
        varying: dict[str, None] = {}
        for address, attempts in last_attempts(seen.records).items():
            if attempts[-1]["type"] == "script" and address in then:
                before, after = then[address][-1], attempts[-1]
                if before.get("inputs") == after.get("inputs") and _result_of(before) != _result_of(after):
                    varying[path_of(address)] = None
        return list(varying)

    def _loosen_calls(self, calls: dict[str, int], seen: Observation) -> None:
        halted = {
            path_of(each["address"])
            for each in self._records
            if (each["type"], each["status"]) == ("fan", "failed")
        }
        unsure = {step for step in self._plan.steps if step.name in halted}
        if self._run["status"] == "failed":
            failed = [*fatal_failures(self._records), *fatal_failures(seen.records)]
            unsure |= set(self._plan.steps) - in_line_with(self._plan, failed)
        counts, is_timed = count_calls(seen.records), _ran_scripts(seen)
        cut_short = [
            step.id
            for step in self._plan.steps
            if step in unsure and (is_timed or calls[step.id] != counts[step.name])
        ]
        for node in cut_short:
            del calls[node]
        if cut_short:
            self.notes.append(
                f"The calls of {_listed(cut_short)} are not checked: a failure cuts them short."
            )

    def _allow_any_first_failure(self, expect: dict[str, Any], seen: Observation) -> None:
        if "error" not in expect or expect["error"] not in seen.envelope["message"] or not _ran_scripts(seen):
            return
        messages = [*(fatal_failures(self._records) | fatal_failures(seen.records)).values()]
        if not all(expect["error"] in message for message in messages):
            expect["error"] = common_end([seen.envelope["message"], *messages]) or expect["error"]
            self.notes.append("Only part of the error is checked: of several failures, any may come first.")

    def _loosen_error(self, expect: dict[str, Any], seen: Observation) -> None:
        message = seen.envelope["message"]
        if expect.get("error", "") in message:
            return
        failures = (
            f"node {each['address']!r} failed: {each['error']}" for each in self._records if "error" in each
        )
        if message in failures:  # of several failures in the run, another comes first now
            expect["error"] = message
            return
        words = message.split(" ")
        shared = " ".join(words[: shared_length(words, expect["error"].split(" "))])
        if shared.partition(": ")[2]:  # it is still the same kind of error, not just the same node
            expect["error"] = shared
            self.notes.append("Only the start of the error is checked: the rest varies.")

    def _loosen_output(self, output: dict[str, Any], seen: Observation, varying: list[str]) -> None:
        dropped = [_drop(output, each) for each in list(differences(output, seen.envelope["output"]))]
        if dropped:
            self.notes.append(
                f"Not checked: {_listed(list(dict.fromkeys(dropped)), str)}, "
                f"because the result of {_listed(varying)} varies from run to run."
            )

    def _refusal(self, problems: list[str], varying: list[str], stubs_scripts: bool = False) -> SuiteError:
        run_id = self._run["id"]
        if not self._is_unchanged:
            cause = "The workflow or its code has changed since; `flow rerun` makes a run of today's file."
        elif varying:
            cause = (
                f"The result of {_listed(varying)} differs from the run's. "
                "With --replay-scripts, the case replays the scripts' results."
            )
        else:
            cause = (
                "Stubs answer at once, so the case did not stop where the run did. "
                "Take the run further with `flow resume`, and make the case then."
                + " If the scripts are safe to repeat, leaving out --replay-scripts may help."
                * stubs_scripts
            )
        lines = [
            f"a case made from run {run_id!r} would fail, so none was written:",
            *(f"  {each}" for each in problems),
        ]
        return SuiteError("\n".join([*lines, cause]))


def _ran_scripts(seen: Observation) -> bool:
    """Stubs answer in a fixed order, so only real scripts bring timing into a case."""
    return any(
        each["type"] == "script" and not seen.stubs.replaces(path_of(each["address"]), "script")
        for each in seen.records
    )


def _result_of(record: Record) -> str:
    return canonical_json([record.get("outputs"), record.get("error")])


def _drop(output: dict[str, Any], difference: Difference) -> str:
    """Remove the innermost key above a difference: an array's item cannot be left out on its own."""
    place = difference.place
    while isinstance(place[-1], int):
        place = place[:-1]
    holder: Any = output
    with suppress(KeyError):  # it went with an earlier difference
        for step in place[:-1]:
            holder = holder[step]
        del holder[place[-1]]
    return path_text("output", place)


def _listed(names: list[str], show: Callable[[str], str] = repr) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(map(show, names[:_MOST_NAMED])) + (f" and {more:,} more" if more > 0 else "")
