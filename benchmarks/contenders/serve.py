"""Keeps one engine loaded in a process of its own, and times it on request.

Each line of input is `[work, style]`. Without a style, the work is built and its styles are the reply.
"""

import asyncio
import gc
import importlib
import inspect
import json
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from benchmarks.contenders.work import WORK

SAMPLE_SECONDS = 0.05


async def _time_async(run: Callable[[], Any]) -> tuple[Any, float]:
    started = time.perf_counter()
    return await run(), time.perf_counter() - started


def _time(run: Callable[[], Any], loop: asyncio.AbstractEventLoop) -> tuple[Any, float]:
    if inspect.iscoroutinefunction(run):
        return loop.run_until_complete(_time_async(run))
    started = time.perf_counter()
    return run(), time.perf_counter() - started


def sample(run: Callable[[], Any], expected: Any, loop: asyncio.AbstractEventLoop) -> float:
    """The seconds of one run. A short run is repeated, so that waking the process does not count."""
    gc.collect()
    times: list[float] = []
    while sum(times) < SAMPLE_SECONDS:
        answer, seconds = _time(run, loop)
        if answer != expected:
            raise SystemExit(f"wrong answer: {answer!r:.200}")
        times.append(seconds)
    return statistics.median(times)


def serve(engine: str) -> None:
    replies, sys.stdout = sys.stdout, sys.stderr
    module = importlib.import_module(f"benchmarks.contenders.with_{engine}")
    loop = asyncio.new_event_loop()
    loop.set_default_executor(ThreadPoolExecutor(64))  # the default has too few threads for eight chains
    styles: dict[str, Callable[[], Any]] = {}
    for name, style in map(json.loads, sys.stdin):
        work = WORK[name]
        if style is None:
            build = getattr(module, work.function, None)
            styles = build(*work.arguments) if build else {}
        reply = list(styles) if style is None else sample(styles[style], work.answer, loop)
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    serve(sys.argv[1])
