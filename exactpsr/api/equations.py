"""`equations`: predictions as combinations of the predictions of core tests."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from exactpsr.api.load import open_model
from exactpsr.api.system import System
from exactpsr.formats.files import PathLike
from exactpsr.projection.equations import Tests, project
from exactpsr.projection.scope import Scope

if TYPE_CHECKING:
    from exactpsr.api.sympy_equations import Equations


def equations(
    model: System | PathLike,
    tests: Tests | None = None,
    *,
    core: Tests | None = None,
    memory: Any = None,
    at: str | None = None,
    any_start: bool = False,
    sparse: int | None = None,
    effort: int = 1,
) -> Equations:
    """A list with an unevaluated `sympy.Eq` for each test, or with no tests for the whole update rule.

    The right sides use `core`, or else our core tests; with `sparse`, few tests of up to that length.
    With `at` they hold at one memory, and with `memory` alone there is one for each memory.

    >>> equations("tiger", "listen tiger-right")
    [Eq(Pr(listen tiger-right), 1 - Pr(listen tiger-left))]
    """
    from exactpsr.api.sympy_equations import Equations

    return Equations(
        project(Scope(open_model(model, any_start), any_start, memory, at, effort), tests, core, sparse)
    )
