"""Whether an equation or a core set is judged exactly, within a tolerance, or within rounding.

A claim is judged *within rounding* if the model's numbers look rounded: it may then be off by as much as that
explains. A `Scope` is a system together with the histories that the claim is about.
"""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from exactpsr.builders.numbers.tolerances import read_tolerance
from exactpsr.projection.claims import CoreJudgement, EquationJudgement, verify_core, verify_equation
from exactpsr.projection.equations import Tests, chosen_psr
from exactpsr.projection.scope import Scope
from exactpsr.projection.typed_claims import Judge, verify_typed
from exactpsr.rounding.analysis import claims_within_rounding

if TYPE_CHECKING:
    import sympy


def equation_verdict(
    scope: Scope, equation: str | sympy.Eq, core: Tests | None, tolerance: object
) -> EquationJudgement:
    """The verdict on a user's equation, in which q_1, q_2, … stand for the tests in `core`, if any.

    A tolerance takes the place of the allowance for rounding. So the tolerance 0 asks for exact equality.
    """
    judge: Judge | None = None  # None leaves it to the model: exactly, or within its rounding
    scope, core = _with_stable_listed(scope, core)
    if tolerance is not None:
        from exactpsr.rounding.near_equations import Tolerance, verify_near

        allowed = read_tolerance(tolerance)
        near = partial(verify_near, scope, tolerance=Tolerance.given(allowed))
        judge = near if allowed else partial(verify_equation, scope)
    return verify_typed(scope, equation, core, claims_within_rounding(scope), judge)


def core_verdict(scope: Scope, core: Tests) -> CoreJudgement:
    """The verdict on a list of core tests, for the rank that `analyze` gives."""
    scope, listed = _with_stable_listed(scope, core)
    tests = scope.system.alphabet.words(listed or core)
    rounded = claims_within_rounding(scope)  # None for an exact model
    return rounded.verify_core(tests) if rounded else verify_core(scope, tests)


def _with_stable_listed(scope: Scope, core: Tests | None) -> tuple[Scope, Tests | None]:
    """The scope and `core`, unchanged unless `core` is the word "stable".

    That word asks for well-conditioned core tests. The scope is then set to choose them, and they are listed.
    """
    from exactpsr.compression.stable_core import read_core

    scope, core = read_core(scope, core)
    if scope.choose_core is None:  # only "stable" sets it
        return scope, core
    _, psr = chosen_psr(scope, None, claims_within_rounding(scope))
    return scope, list(map(psr.alphabet.steps, psr.blocks[psr.find(scope.at)].tests))
