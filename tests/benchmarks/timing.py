"""Clocks that the benchmarks share. Each ratio is of two times taken in the same run."""

import json
import resource
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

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


def svd_seconds():
    """The unit that makes times on different machines comparable."""
    square = np.random.default_rng(0).random((1000, 1000))
    return seconds(lambda: np.linalg.svd(square))


def process(arguments, repeats=5):
    """Seconds and peak megabytes of a whole process, which must succeed.

    A small process starts it, because a child's peak memory is at least that of its parent.
    """
    launcher = [sys.executable, __file__, repeats, *arguments]
    return json.loads(subprocess.run(list(map(str, launcher)), stdout=subprocess.PIPE, check=True).stdout)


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


if __name__ == "__main__":
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    duration = seconds(lambda: subprocess.run(sys.argv[2:], check=True, **quiet), int(sys.argv[1]))
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    print(json.dumps([duration, peak / (2**20 if sys.platform == "darwin" else 2**10)]))
