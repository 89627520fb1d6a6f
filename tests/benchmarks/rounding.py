"""Are a rounded model's answers those that were meant, and at what cost?

The results are in docs/reference/performance.md.

python tests/benchmarks/rounding.py [--seeds N] [--large] [FAMILY...]
python tests/benchmarks/rounding.py --answers [--seeds N]
"""

import argparse
import itertools
import sys
import tempfile
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

import exactpsr

sys.path.insert(0, str(Path(__file__).parent.parent))
import meant_models
import rounded_models

# States and the rank that a family's low-rank part has.
SIZES = ((6, 2), (12, 3), (30, 5), (60, 12), (100, 8))
LARGE_SIZES = ((200, 20), (400, 10))


def timed(system):
    """The analysis without memories, and the CPU seconds for it and its report."""
    began = time.process_time()
    analysis = exactpsr.analyze(system, memory=0)
    str(analysis)
    return analysis, time.process_time() - began


def trials(family, sizes, seeds, folder):
    """For each model and spelling: how the answer compares with what was meant, and its cost."""
    for states, rank in sizes:
        for seed in range(seeds):
            meant = family(np.random.default_rng([states, seed]), states, rank)
            for spelling in rounded_models.SPELLINGS:
                system = rounded_models.rounded(meant, spelling, folder)
                _, as_written = timed(replace(system, precision=None))
                analysis, cost = timed(rounded_models.rounded(meant, spelling, folder))
                # Printed zeros can cut states off, and then even the rank as written is lower.
                expected = min(meant.rank, analysis.rank_as_written)
                outcome = {-1: "too low", 0: "right", 1: "too high"}[np.sign(analysis.rank - expected)]
                outcome = "unsound" if analysis.rank_at_least > meant.rank else outcome
                if outcome != "right":
                    print(f"  {states} states, seed {seed}, {spelling}: {analysis.rank} for {meant.rank}")
                yield outcome, cost / (3 * as_written + 0.05)


def compare_answers(seeds, folder):
    """Print how often each kind of answer is the meant one, on the families that are known exactly."""
    counts = Counter()
    for family, seed, spelling in itertools.product(
        meant_models.FAMILIES, range(seeds), rounded_models.SPELLINGS
    ):
        counts.update(
            meant_models.agreements(*meant_models.meant_and_rounded(family, seed, spelling, folder))
        )
    for kind in dict.fromkeys(kind for kind, _ in counts):
        print(f"{kind}: {counts[kind, True]} of {counts[kind, True] + counts[kind, False]}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", default=list(rounded_models.FAMILIES))
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--large", action="store_true", help="200 and 400 states")
    parser.add_argument(
        "--answers", action="store_true", help="compare core tests, landmarks and verdicts too"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.answers:
            compare_answers(options.seeds, Path(folder))
        for name in [] if options.answers else options.families:
            sizes = LARGE_SIZES if options.large else SIZES
            found = trials(rounded_models.FAMILIES[name], sizes, options.seeds, Path(folder))
            outcomes, shares = zip(*found, strict=True)
            counts = ", ".join(f"{count} {outcome}" for outcome, count in Counter(outcomes).most_common())
            print(f"{name}: {counts}; at most {max(shares):.2f} of 3 × as written + 50 ms", flush=True)


if __name__ == "__main__":
    main()
