"""What every engine is asked to do, and the right answers."""

import asyncio
import random
import time
from typing import Any, NamedTuple


class Work(NamedTuple):
    function: str  # its name in each engine's module
    arguments: tuple[Any, ...]
    answer: Any
    unit: float  # a run's seconds are divided by this: its steps, or the least that it could take


def _uneven_naps() -> list[list[float]]:
    chance = random.Random(7)
    return [[chance.randint(10, 100) / 1000 for _ in range(6)] for _ in range(8)]


NAPS = _uneven_naps()
LONGEST_CHAIN = max(map(sum, NAPS))
WORK = {
    "chain-100": Work("chain", (100,), 100, 100),
    "chain-1000": Work("chain", (1000,), 1000, 1000),
    "loop": Work("loop", (1000,), 1000, 1000),
    "fan-out": Work("fan_out", (1000,), list(range(1, 1001)), 1000),
    "durable": Work("durable_loop", (1000,), 1000, 1000),
    "durable-wal": Work("durable_loop_with_wal", (1000,), 1000, 1000),
    "sleeps": Work("sleeps", (NAPS, False), 48, LONGEST_CHAIN),
    "blocking-sleeps": Work("sleeps", (NAPS, True), 48, LONGEST_CHAIN),
}


async def nap(seconds: float, blocking: bool) -> None:
    """For engines whose steps are `async`, where blocking work is sent to a thread."""
    await (asyncio.to_thread(time.sleep, seconds) if blocking else asyncio.sleep(seconds))
