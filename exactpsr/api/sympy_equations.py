"""Projection equations as SymPy objects."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import sympy

from exactpsr.algebra.symbolic import to_sympy
from exactpsr.model.alphabet import Steps

if TYPE_CHECKING:
    from exactpsr.projection.equations import Projections


class Prediction(sympy.Symbol):  # type: ignore[misc]
    """A symbol named `Pr(test)`. Its LaTeX keeps the names as text, where SymPy would see subscripts."""

    def _latex(self, printer: Any) -> str:
        from exactpsr.report.latex import math_text

        return rf"\Pr({math_text(self.name[3:-1])})"


def prediction(test: Steps) -> Any:
    return Prediction(f"Pr({test})") if test else sympy.S.One


class Equations(list[Any]):
    """A list of `sympy.Eq`. `projections.items` has the memory of each, and says where it holds."""

    def __init__(self, projections: Projections) -> None:
        self.projections = projections
        for item in projections.items:
            right = sympy.Add(*(to_sympy(value) * prediction(test) for test, value in item.terms.items()))
            self.append(sympy.Eq(prediction(item.test), right, evaluate=False))

    def __repr__(self) -> str:
        from exactpsr.report.equations import equation_lines, is_abridged

        return (
            "\n".join(equation_lines(self.projections))
            if is_abridged(self.projections)
            else super().__repr__()
        )

    def _repr_latex_(self) -> str | None:
        from exactpsr.report.latex import notebook_equations

        return notebook_equations(self.projections)
