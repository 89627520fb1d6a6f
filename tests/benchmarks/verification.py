"""Spectra and verdicts on large models: python tests/benchmarks/verification.py DATA.

The unit is one SVD of a 1000 × 1000 matrix in the same run.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from timing import COMMAND, find, heading, process, row, seconds, shown

import exactpsr


def main(data):
    unit = seconds(partial(np.linalg.svd, np.random.default_rng(0).random((1000, 1000))))
    heading("Work", "Time", "Units", "Memory")
    for name in ("network", "hallway2", "cit"):
        duration = seconds(lambda name=name: exactpsr.spectrum(find(data, name), 15))
        row(f"spectrum of {name} at length 15, after start-up", shown(duration), f"{duration / unit:.2g}", "")
    with tempfile.TemporaryDirectory() as folder:
        for name in ("hallway2", "cit", "fourth"):
            model, floats = find(data, name), Path(folder) / "floats.npz"
            exactpsr.export(model, floats)
            for label, candidate in (("its .npz export", floats), ("itself", model)):
                duration, peak = process([*COMMAND, "verify", model, candidate], 1)
                row(
                    f"verify {name} against {label}",
                    shown(duration),
                    f"{duration / unit:.2g}",
                    f"{peak:,.0f} MB",
                )


if __name__ == "__main__":
    main(sys.argv[1])
