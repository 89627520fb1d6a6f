"""Hypothesis strategies and assertions for people who write PSR or POMDP code.

They need the `testing` extra. Give a test `@settings(deadline=None)`: on a busy machine an exact analysis can
take longer than Hypothesis's default deadline. `histories`, `tests` and `rewritings` take a system, so draw
them with `st.data()`.

An assertion's report holds the model as a `.pomdp` file, or as JSON where a name such as `a:b` needs that, so
a failure can be kept as a regression test. While Hypothesis shrinks, a float candidate with a plain fault
fails with one line, and the full verdict is printed for the smallest failure. After any failure, a plain
`assert` too, Hypothesis prints the drawn system as a call of `System.from_arrays`.

To test a file writer, draw systems with `awkward_names=True`, and give its file to
`assert_equivalent(system, path, rewards=True)`. That does not compare the discount.
"""

from importlib.util import find_spec

if find_spec("hypothesis") is None:
    raise ModuleNotFoundError(
        "exactpsr.testing needs Hypothesis: install the extra, with pip install '.[testing]' in a clone",
        name="hypothesis",
    )

import exactpsr
from exactpsr.testing.assertions import assert_core_tests, assert_equivalent, assert_predictor, assert_value
from exactpsr.testing.derived import histories, rewritings, tests
from exactpsr.testing.generating import systems

__all__ = [
    "assert_core_tests",
    "assert_equivalent",
    "assert_predictor",
    "assert_value",
    "histories",
    "rewritings",
    "systems",
    "tests",
]


def _warm_up() -> None:
    """Run each part of the package once, on a tiny model.

    Parts are imported on first use, which inside a user's test would count against Hypothesis's deadline.
    """
    for name in dir(exactpsr):
        getattr(exactpsr, name)
    system = exactpsr.System.from_arrays(
        [[[0, 1], [1, 0]]], [[["1/3", "2/3"], [1, 0]]], [1, 0], rewards=[[0, 1]]
    )
    analysis = exactpsr.analyze(system)
    str(analysis)
    str(exactpsr.verify(system, analysis.psr.to_floats(), horizon=2))
    system.to_arrays()
    analysis.psr.predict([(0, 0)], [(0, 0)])
    assert_core_tests(system, analysis.core_tests)
    assert_equivalent(system, analysis.psr)
    assert_value(system, 1, horizon=2)


_warm_up()
