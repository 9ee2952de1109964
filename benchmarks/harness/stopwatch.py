"""Run a command and write its seconds, peak bytes and exit code to a file: `stopwatch.py FILE COMMAND...`.

A child's peak memory starts from its parent's, so the parent has to be as small as this.
"""

import os
import signal
import sys
import time

LIMIT_SECONDS = 120

if __name__ == "__main__":
    started = time.perf_counter()
    child = os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ)
    signal.signal(signal.SIGALRM, lambda *_: os.kill(child, signal.SIGKILL))
    signal.alarm(LIMIT_SECONDS)
    _, status, usage = os.wait4(child, 0)
    seconds = time.perf_counter() - started
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    with open(sys.argv[1], "w") as report:  # noqa: PTH123
        print(seconds, peak, os.waitstatus_to_exitcode(status), file=report)
