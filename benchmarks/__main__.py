"""Run the benchmark, or the parts of it that are named, and print the figures as Markdown."""

from __future__ import annotations

import argparse
import sys
import time
from collections.abc import Callable
from functools import partial

from benchmarks.harness import collected, page
from benchmarks.harness.processes import BenchmarkError
from benchmarks.harness.sections import MET, MISSED, Section
from benchmarks.parts import peers, scale, startup, wide


def all_parts(peers_python: str | None) -> dict[str, Callable[[], Section]]:
    return {
        "peers": partial(peers.report, peers_python),
        "startup": startup.report,
        "scale": scale.report,
        "wide": wide.report,
        **{name: partial(collected.report, script) for name, script in collected.SCRIPTS.items()},
    }


def parse_arguments() -> argparse.Namespace:
    known = list(all_parts(None))
    parser = argparse.ArgumentParser(prog="nox -s bench --", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", default=known, help=", ".join(known))
    parser.add_argument("--write", action="store_true", help="put the figures into docs/performance.md")
    parser.add_argument(
        "--peers-python", metavar="PATH", help="a Python with the peers; else Flow runs alone"
    )
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in known]:
        parser.error(f"no part is named {unknown[0]!r}; the parts are {', '.join(known)}")
    if arguments.write and "peers" in arguments.names and not arguments.peers_python:
        parser.error("--write needs --peers-python for the part 'peers'")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    parts, text, failed = all_parts(arguments.peers_python), "", []
    print(page.describe_machine())
    for name in arguments.names:
        print(f"\n## {name}\n", flush=True)
        started = time.monotonic()
        try:
            section = parts[name]()
        except collected.Skipped as reason:
            print(f"Skipped: {reason}")
        except BenchmarkError as error:
            print(f"Failed: {error}")
            failed.append(name)
        else:
            print(f"{section.text}\n\nMeasured in {time.monotonic() - started:.0f} s.")
            text += section.text
            if arguments.write:
                page.write(name, section)
    print(f"\nTargets: {text.count(f': {MET}')} met, {text.count(MISSED)} missed.")
    if failed:
        print(f"Failed: {', '.join(failed)}")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
