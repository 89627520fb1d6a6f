"""How soon the testing kit finds and shrinks some planted faults.

The results are in docs/reference/performance.md.

python tests/benchmarks/shrinking.py
"""

import sys
import time
from pathlib import Path

import numpy as np
from hypothesis import Phase, given, seed, settings
from timing import heading, row, shown

import exactpsr
from exactpsr.testing import assert_core_tests, assert_equivalent, systems

sys.path.append(str(Path(__file__).parent.parent))
from planted_faults import discounted_first_reward, dropped_wildcard_reward, greedy_planner

SEEDS = 10


def transposed_transitions(system):
    T, O, start = system.to_arrays(floats=True)
    assert_equivalent(system, (start, np.einsum("ats,ato->aost", T, O), np.ones(len(start))))


def search_cut_off_at_depth_2(system):
    tests = exactpsr.analyze(system, memory=0).core_tests
    assert_core_tests(system, [test for test in tests if len(test) <= 2])


def smallest_failure(check, strategy, number, phases):
    """The processor seconds of the whole test and the last system on which it failed, or None."""
    failures = []

    @seed(number)
    @settings(database=None, deadline=None, phases=phases)
    @given(strategy)
    def test(system):
        failures.append(system)
        check(system)
        failures.pop()

    start = time.process_time()
    try:
        test()
    except AssertionError:
        return time.process_time() - start, failures[-1]
    return None


if __name__ == "__main__":
    everything = systems(rewards=True, awkward_names=True, old_state_observations=True)
    heading("Fault", "Shrunk", f"Found, of {SEEDS} seeds", "Median", "Longest", "Most states in a report")
    for check, strategy, shrinks in (
        (transposed_transitions, systems(), True),
        (search_cut_off_at_depth_2, systems(), False),
        (discounted_first_reward, everything, True),
        (dropped_wildcard_reward, everything, True),
        (greedy_planner, systems(rewards=True), False),
    ):
        phases = settings.default.phases if shrinks else [Phase.generate]
        runs = (smallest_failure(check, strategy, number, phases) for number in range(SEEDS))
        times, failures = zip(*filter(None, runs), strict=True)
        states = max(len(system.states) for system in failures) if shrinks else ""
        row(
            check.__name__.replace("_", " "),
            shrinks,
            len(times),
            shown(np.median(times)),
            shown(max(times)),
            states,
        )
