"""Where a result about a model with parameters holds."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from flint import fmpq_mpoly

from exactpsr.algebra.sparse import Scalar
from exactpsr.algebra.symbolic import polynomial_to_sympy, to_sympy

if TYPE_CHECKING:
    from sympy.logic.boolalg import Boolean


class Determinant(NamedTuple):
    """A determinant that is too long to expand: how to name it, and how to get its entries."""

    name: str
    entries: Callable[[], Sequence[Sequence[Scalar]]]


@dataclass(frozen=True)
class Condition:
    """True wherever the model is defined and none of these polynomials and determinants is zero."""

    polynomials: Sequence[fmpq_mpoly]
    determinants: Sequence[Determinant] = ()

    def clauses(self, unequal: str = "≠") -> list[str]:
        """Each requirement as text."""
        names = dict.fromkeys(determinant.name for determinant in self.determinants)
        return [f"{side} {unequal} 0" for side in (*map(polynomial_to_sympy, self.polynomials), *names)]

    def to_sympy(self) -> Boolean:
        """The condition as users get it, with any determinants left unexpanded."""
        import sympy

        clauses = [sympy.Ne(polynomial_to_sympy(polynomial), 0) for polynomial in self.polynomials]
        for determinant in self.determinants:
            matrix = sympy.ImmutableMatrix([list(map(to_sympy, row)) for row in determinant.entries()])
            clauses.append(sympy.Ne(sympy.Determinant(matrix), 0, evaluate=False))
        # Left to simplify its arguments, And would expand the determinants.
        return sympy.And(*clauses, evaluate=len(clauses) < 2 or not self.determinants)


def all_of(conditions: Iterable[Condition | None]) -> Condition | None:
    """The condition that all of these hold. None means "no parameters", and results if all are None."""
    given = [condition for condition in conditions if condition]
    polynomials = {str(each): each for condition in given for each in condition.polynomials}
    determinants = [each for condition in given for each in condition.determinants]
    return Condition(list(polynomials.values()), determinants) if given else None
