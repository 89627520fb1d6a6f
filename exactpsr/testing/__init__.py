"""Hypothesis strategies and assertions for people who write PSR or POMDP code. See docs/testing.md."""

from importlib.util import find_spec

if find_spec("hypothesis") is None:
    raise ModuleNotFoundError(
        "exactpsr.testing needs Hypothesis: install the extra, with pip install '.[testing]' in a clone",
        name="hypothesis",
    )

from exactpsr.testing.assertions import assert_core_tests, assert_equivalent, assert_predictor
from exactpsr.testing.generating import systems
from exactpsr.testing.rewriting import rewritings
from exactpsr.testing.sequences import histories, tests
from exactpsr.testing.warming import warm_up

__all__ = [
    "assert_core_tests",
    "assert_equivalent",
    "assert_predictor",
    "histories",
    "rewritings",
    "systems",
    "tests",
]

warm_up()
