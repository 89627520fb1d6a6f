"""How soon the testing kit finds and shrinks some planted faults. For docs/testing.md.

python tests/benchmarks/shrinking.py
"""

import time

import numpy as np
from hypothesis import Phase, given, seed, settings
from timing import heading, row, shown

import exactpsr
from exactpsr.testing import assert_core_tests, assert_equivalent, systems

SEEDS = 10


def transposed_transitions(system):
    T, O, start = system.to_arrays(floats=True)
    assert_equivalent(system, (start, np.einsum("ats,ato->aost", T, O), np.ones(len(start))))


def search_cut_off_at_depth_2(system):
    tests = exactpsr.analyze(system, memory=0).core_tests
    assert_core_tests(system, [test for test in tests if len(test) <= 2])


def seconds_to_fail(check, number, phases):
    """Processor seconds for the whole test, or None if it passed."""

    @seed(number)
    @settings(database=None, deadline=None, phases=phases)
    @given(systems())
    def test(system):
        check(system)

    start = time.process_time()
    try:
        test()
    except AssertionError:
        return time.process_time() - start
    return None


if __name__ == "__main__":
    heading("Fault", "Shrunk", f"Found, of {SEEDS} seeds", "Median", "Longest")
    for check, shrinks in ((transposed_transitions, True), (search_cut_off_at_depth_2, False)):
        phases = settings.default.phases if shrinks else [Phase.generate]
        times = list(filter(None, (seconds_to_fail(check, number, phases) for number in range(SEEDS))))
        row(check.__name__.replace("_", " "), shrinks, len(times), shown(np.median(times)), shown(max(times)))
