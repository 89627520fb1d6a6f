"""`equations`: predictions as combinations of the predictions of core tests."""

from __future__ import annotations

from typing import TYPE_CHECKING

from exactpsr.api.load import open_model
from exactpsr.api.system import System
from exactpsr.compression.stable_core import read_core
from exactpsr.formats.files import PathLike
from exactpsr.model.memory import SchemeLike
from exactpsr.projection.equations import Tests, project
from exactpsr.projection.scope import Scope
from exactpsr.report.equations import checked_style
from exactpsr.rounding.analysis import claims_within_rounding

if TYPE_CHECKING:
    from exactpsr.api.sympy_equations import Equations


def equations(
    model: System | PathLike,
    tests: Tests | None = None,
    *,
    core: Tests | None = None,
    memory: SchemeLike | None = None,
    at: str | None = None,
    any_start: bool = False,
    sparse: int | None = None,
    matrices: bool = False,
    digits: int | None = None,
    compact: bool = False,
    effort: int = 1,
) -> Equations:
    """Write the prediction of a test as a linear combination of the predictions of the core tests.

    If the model's rank is within rounding, the coefficients are decimals, with a proved bound on the error.

    Parameters
    ----------
    model : System or path
        The model, its file, or the name of a bundled one.
    tests : str or list of tests, optional
        The tests to write equations for. Without them you get the whole update rule: each possible step,
        alone and before each core test.
    core : str or list of tests, optional
        The core tests to use, or "stable" for well-conditioned ones. By default, those of `analyze`.
    memory : int or str, optional
        A memory scheme. There is then an equation for each of its memories.
    at : str, optional
        Write equations only for the histories with this memory.
    any_start : bool
        Make the equations hold from any hidden state.
    sparse : int, optional
        Look for few terms among all tests of up to this many steps.
    matrices : bool
        Give the update rule as the matrix `M_ao` and the vector `m_ao` of each step.
    digits : int, optional
        Round the coefficients to this many significant digits.
    compact : bool
        Print tests with their names run together, as in `Pr(R1R3)`. The symbols keep their names.
    effort : int
        Multiplies the budget of `memory="auto"`.

    Returns
    -------
    Equations
        A list of unevaluated `sympy.Eq`, over symbols named `Pr(test)`.

    Examples
    --------
    >>> equations("tiger", "listen tiger-right")
    [Eq(Pr(listen tiger-right), 1 - Pr(listen tiger-left))]
    """
    from exactpsr.api.sympy_equations import Equations

    scope, core = read_core(Scope(open_model(model, any_start), any_start, memory, at, effort), core)
    style = checked_style(
        scope,
        digits=digits,
        matrices=matrices,
        compact=compact,
        is_whole_rule=tests is None and sparse is None,
    )
    return Equations(project(scope, tests, core, sparse, rounded=claims_within_rounding(scope)), style)
