"""Results as JUnit XML, which most CI systems read."""

from __future__ import annotations

import os
import re
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from .running import CaseResult

_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class JUnitReport:
    def __init__(self) -> None:
        self._root = Element("testsuites", name="flow test")
        self._suites: dict[Path, Element] = {}

    def add(self, suite: Path, result: CaseResult) -> None:
        case = self._add_case(suite, result.case.name, result.seconds)
        if not result.passed:
            SubElement(case, "failure", message=result.problems[0]).text = result.report()

    def add_broken(self, suite: Path, reason: str) -> None:
        SubElement(self._add_case(suite, "load", 0), "error", message=reason.partition("\n")[0]).text = reason

    def write(self, file: str | os.PathLike[str]) -> None:
        for element in (self._root, *self._root):
            for total, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
                element.set(total, str(len(element.findall(f".//{tag}"))))
            element.set("time", f"{sum(float(case.attrib['time']) for case in element.iter('testcase')):.6f}")
        indent(self._root)
        text = _NOT_XML.sub(lambda found: ascii(found[0])[1:-1], tostring(self._root, encoding="unicode"))
        Path(file).parent.mkdir(parents=True, exist_ok=True)
        Path(file).write_text(f'<?xml version="1.0" encoding="utf-8"?>\n{text}\n', encoding="utf-8")

    def _add_case(self, suite: Path, name: str, seconds: float) -> Element:
        if suite not in self._suites:
            self._suites[suite] = SubElement(self._root, "testsuite", name=str(suite))
        fields = {"name": name, "classname": str(suite), "file": str(suite), "time": f"{seconds:.6f}"}
        return SubElement(self._suites[suite], "testcase", fields)
