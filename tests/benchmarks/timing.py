"""Clocks that the benchmarks share. Each ratio is of two times taken in the same run."""

import os
import subprocess
import sys
import time
from pathlib import Path

import exactpsr

COMMAND = [sys.executable, "-m", "exactpsr"]


def seconds(work, repeats=5):
    """The best of a few runs, or of as many as fit in three seconds."""
    times = []
    while len(times) < repeats and sum(times) < 3:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def process(arguments, repeats=5):
    """Seconds and peak megabytes of a whole process, which must succeed."""
    peaks = []

    def run():
        child = subprocess.Popen(
            list(map(str, arguments)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            raise subprocess.CalledProcessError(child.returncode, arguments)
        peaks.append(usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))

    return seconds(run, repeats), max(peaks)


def find(data, name):
    """A bundled name, or the file under `data` whose name holds it."""
    if name in exactpsr.problems():
        return name
    return next(
        path for pattern in (f"*/{name}.*", f"*/*{name}*") for path in sorted(Path(data).glob(pattern))
    )


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def heading(*cells):
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def shown(duration):
    return f"{duration * 1000:.3g} ms" if duration < 0.9995 else f"{duration:.3g} s"
