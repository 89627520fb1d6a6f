"""The package loads its parts on first use, which inside a test would count against Hypothesis's deadline."""

import exactpsr
from exactpsr.api.analyze import analyze
from exactpsr.api.system import System
from exactpsr.api.verify import verify
from exactpsr.testing.assertions import assert_core_tests, assert_equivalent


def warm_up() -> None:
    for name in dir(exactpsr):
        getattr(exactpsr, name)
    system = System.from_arrays([[[0, 1], [1, 0]]], [[["1/3", "2/3"], [1, 0]]], [1, 0])
    analysis = analyze(system)
    str(analysis)
    str(verify(system, analysis.psr.to_floats(), horizon=2))
    system.to_arrays()
    analysis.psr.predict([(0, 0)], [(0, 0)])
    assert_core_tests(system, analysis.core_tests)
    assert_equivalent(system, analysis.psr)
