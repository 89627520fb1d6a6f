"""Spectra and verdicts on large models: python tests/benchmarks/verification.py DATA.

The unit is one SVD of a 1000 × 1000 matrix in the same run.
"""

import sys
import tempfile
from pathlib import Path

from timing import COMMAND, find, heading, process, row, seconds, shown, svd_seconds

import exactpsr


def main(data):
    unit = svd_seconds()
    heading("Work", "Time", "Units", "Memory")
    for name in ("network", "hallway2", "cit"):
        duration = seconds(lambda name=name: exactpsr.spectrum(find(data, name), 15))
        row(f"spectrum of {name} at length 15, after start-up", shown(duration), f"{duration / unit:.2g}", "")
    with tempfile.TemporaryDirectory() as folder:
        for name in ("hallway2", "cit", "fourth"):
            model, floats = find(data, name), Path(folder) / "floats.npz"
            commands = {
                f"export {name} as .npz": ["export", model, "-o", floats],
                f"verify {name} against that export": ["verify", model, floats],
                f"verify {name} against itself": ["verify", model, model],
            }
            for label, arguments in commands.items():
                duration, peak = process([*COMMAND, *arguments], 1)
                row(label, shown(duration), f"{duration / unit:.2g}", f"{peak:,.0f} MB")


if __name__ == "__main__":
    main(sys.argv[1])
