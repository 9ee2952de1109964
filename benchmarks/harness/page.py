"""Put figures into docs/performance.md, each part's between its `<!-- NAME -->` and `<!-- /NAME -->`."""

from __future__ import annotations

import os
import platform
import sqlite3
from importlib.metadata import version

from cpuinfo import get_cpu_info

from benchmarks import ROOT
from benchmarks.harness.sections import Section

PAGE = ROOT / "docs/performance.md"
CHART = ROOT / "docs/images/performance.svg"


def describe_machine() -> str:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"Measured on {os.cpu_count()} cores of {get_cpu_info().get('brand_raw', 'an unnamed processor')} "
        f"({platform.machine()}) with {memory:.0f} GiB, {platform.system()}, "
        f"{platform.python_implementation()} {platform.python_version()}, SQLite {sqlite3.sqlite_version} "
        f"and Flow {version('flow-engine')}, at a load average of {os.getloadavg()[1]:.1f}."
    )


def with_block(page: str, name: str, text: str) -> str:
    """A part that the page lacks gets a heading at its end."""
    start, end = f"<!-- {name} -->", f"<!-- /{name} -->"
    if start not in page:
        page += f"\n### {name.capitalize()}\n\n{start}{end}\n"
    return f"{page.partition(start)[0]}{start}\n\n{text}\n\n{end}{page.partition(end)[2]}"


def write(name: str, section: Section) -> None:
    page = with_block(PAGE.read_text(encoding="utf-8"), "machine", describe_machine())
    PAGE.write_text(with_block(page, name, section.text), encoding="utf-8")
    if section.chart:
        from benchmarks.harness.chart import draw

        draw(section.chart, CHART)
