"""Projection equations as SymPy objects. Only `equations` imports this, because SymPy is slow to load.

A *projection equation* gives a test's prediction as a linear combination of those of the core tests.
"""

from collections.abc import Iterator

import sympy

from exactpsr.algebra.sparse import Scalar
from exactpsr.algebra.symbolic import to_sympy
from exactpsr.model.alphabet import Steps
from exactpsr.projection.equations import Projections
from exactpsr.projection.update_rule import memory_rules
from exactpsr.report import latex
from exactpsr.report.equations import Style, equation_lines, is_abridged
from exactpsr.report.latex_equations import equations_latex, notebook_equations


class _Prediction(sympy.Symbol):  # type: ignore[misc]
    """A symbol named `Pr(test)`. Its LaTeX keeps the names as text, where SymPy would see subscripts."""

    def _latex(self, printer: object) -> str:
        return rf"\Pr({latex.text(self.name.removeprefix('Pr(').removesuffix(')'))})"


class Equations(list[sympy.Eq]):
    """A list of unevaluated `sympy.Eq`, which prints, and shows in a notebook, as a paper would have it.

    Attributes
    ----------
    memories : list of str
        For each equation, the memory at whose histories it holds. It is "ε" for all histories.
    condition : sympy.logic.boolalg.Boolean or None
        For a model with parameters, where the coefficients are defined.
    projections : Projections
        `projections.items` has the same equations as records, each with its `memory`, `in_every_state` and,
        for a rounded model, the proved `bound` on its error.

    Examples
    --------
    >>> import exactpsr
    >>> print(exactpsr.equations("tiger", "listen tiger-right"))
    # holds in every hidden state
    Pr(listen tiger-right) = 1 - Pr(listen tiger-left)
    """

    def __init__(self, projections: Projections, style: Style) -> None:
        self.projections, self._style = projections, style.suited_to(projections)
        self.condition = projections.condition and projections.condition.to_sympy()
        pairs = list(self._matrices() if style.matrices else self._sums())
        self.memories = [memory for memory, _ in pairs]
        super().__init__(equation for _, equation in pairs)

    def to_latex(self) -> str:
        """The equations as `align*` blocks that fit an article's page. They need only amsmath.

        Examples
        --------
        >>> import exactpsr
        >>> r"\\tfrac{51}{400}" in exactpsr.equations("tiger").to_latex()
        True
        """
        return equations_latex(self.projections, self._style)

    def _sums(self) -> Iterator[tuple[str, sympy.Eq]]:
        """Each equation between predictions, with its memory."""

        def prediction(test: Steps) -> sympy.Expr:
            return _Prediction(f"Pr({test})") if test else sympy.S.One

        for item in self.projections.items:
            right = sympy.Add(*(self._number(value) * prediction(test) for test, value in item.terms.items()))
            yield item.memory, sympy.Eq(prediction(item.test), right, evaluate=False)

    def _matrices(self) -> Iterator[tuple[str, sympy.Eq]]:
        """An equation for each step's `M_ao` and one for its `m_ao`, each with its memory."""
        for rule in memory_rules(self.projections):
            place = f" | {rule.memory}" if self.projections.psr.scheme.length else ""
            for step in rule.steps:
                matrices = step.matrices()
                for letter, rows in (("M", matrices.M_ao), ("m", [[value] for value in matrices.m_ao])):
                    matrix = sympy.ImmutableMatrix([list(map(self._number, row)) for row in rows])
                    symbol = sympy.MatrixSymbol(f"{letter}[{step.step}{place}]", *matrix.shape)
                    yield rule.memory, sympy.Eq(symbol, matrix, evaluate=False)

    def _number(self, value: Scalar) -> sympy.Expr:
        """A coefficient: exact, or a `Float` where text would show a decimal. 0, 1 and -1 stay exact."""
        is_decimal = (self._style.digits or self._style.is_rounded) and value not in (0, 1, -1)
        text = self._style.decimal(value) if is_decimal else None
        # With only as many bits as it has digits, a Float would differ visibly from the decimal. So it gets
        # at least the 15 digits of a double.
        return to_sympy(value) if text is None else sympy.Float(text, max(15, len(text)))

    def __str__(self) -> str:
        return "\n".join(equation_lines(self.projections, self._style))

    def __repr__(self) -> str:
        """A few single equations print as a list. A whole rule, or long numbers, print as the text."""
        is_plain_list = not self.projections.is_rule and not is_abridged(self.projections, self._style)
        return super().__repr__() if is_plain_list else str(self)

    def _repr_latex_(self) -> str | None:
        return notebook_equations(self.projections, self._style)
