"""Keep checks and layouts off the thread that reads the keys."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")

# One at a time, so that work which the next key has made stale is dropped before it starts.
_THREAD = ThreadPoolExecutor(1, "flow-build")


async def in_background(work: Callable[[], T]) -> T:
    return await asyncio.get_running_loop().run_in_executor(_THREAD, work)
