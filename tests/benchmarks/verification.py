"""Spectra, float exports and verdicts: python tests/benchmarks/verification.py DATA.

The unit is one SVD of a 1000 × 1000 matrix in the same run.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from timing import COMMAND, find, heading, process, row, seconds, shown, svd_seconds

import exactpsr


def random_model(path, states, actions, spelling):
    """Write a dense model with four observations, and with its numbers in this format."""
    random = np.random.default_rng(0)
    lines = [f"states: {states}", f"actions: {actions}", "observations: 4", "start: 0"]
    for action in range(actions):
        for key, width in (("T", states), ("O", 4)):
            rows = random.dirichlet(np.full(width, 0.4), states)
            lines += [f"{key}: {action}", *(" ".join(spelling % entry for entry in each) for each in rows)]
    path.write_text("\n".join(lines))
    return path


def commands(data, folder):
    floats = folder / "floats.npz"
    for name in ("hallway2", "cit", "fourth"):
        model = find(data, name)
        yield f"export {name} as .npz", ["export", model, "-o", floats]
        yield f"verify {name} against that export", ["verify", model, floats]
        yield f"verify {name} against itself", ["verify", model, model]
    for states in (50, 100):
        model = random_model(folder / "dense.pomdp", states, 2, "%.17g")
        yield f"export {states} dense states in doubles as .npz", ["export", model, "-o", floats]
        yield "their matrices to 4 digits", ["equations", model, "--matrices", "--digits", "4"]
    model = random_model(folder / "wide.pomdp", 10, 1_000, "%.6f")
    yield "export 10 states and 1,000 actions at rank 3", ["export", model, "-o", floats, "--rank", "3"]
    yield "export sunysb at rank 5", ["export", find(data, "sunysb"), "-o", floats, "--rank", "5"]


def main(data):
    unit = svd_seconds()
    heading("Work", "Time", "Units", "Memory")
    for name in ("network", "hallway2", "cit"):
        duration = seconds(lambda name=name: exactpsr.spectrum(find(data, name), 15))
        row(f"spectrum of {name} at length 15, after start-up", shown(duration), f"{duration / unit:.2g}", "")
    with tempfile.TemporaryDirectory() as folder:
        for label, arguments in commands(data, Path(folder)):
            duration, peak = process([*COMMAND, *arguments], 1)
            row(label, shown(duration), f"{duration / unit:.2g}", f"{peak:,.0f} MB")


if __name__ == "__main__":
    main(sys.argv[1])
