"""Guessing a rational function of low degree from its values. The caller must check the guess."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

from flint import fmpq, fmpq_mat, nmod_mat

from exactpsr.algebra.functions import from_terms

# The degrees that are tried. 7 and 13 are the highest that three and two parameters allow.
_DEGREES = (0, 1, 2, 3, 5, 7, 13, 40)
# Each monomial costs two samples, and each sample an exact elimination.
_MOST_MONOMIALS = 120
# The samples beyond the unknowns, which a false fit is most unlikely to pass.
_SPARE_POINTS = 4
# The prime modulo which a fit is sought, before the fractions of its terms are solved for.
_PRIME = 2**61 - 1


def interpolate(names: Sequence[str], sample: Callable[[int], tuple[Sequence[int], fmpq]]) -> Any:
    """The rational function of `names` that fits the samples, or None if none of low degree does.

    `sample(i)` is a point and the value there. Each gives one linear equation in the unknown coefficients:
    numerator(point) − value × denominator(point) = 0.
    """
    for degree in _DEGREES:
        if math.comb(len(names) + degree, degree) > _MOST_MONOMIALS:
            break
        monomials = _exponents(len(names), degree)
        # Unknown 2i is the numerator's coefficient of monomial i, and unknown 2i + 1 the denominator's.
        equations = []
        for point, value in map(sample, range(2 * len(monomials) + _SPARE_POINTS)):
            at_point = (math.prod(map(pow, point, exponents)) for exponents in monomials)
            equations.append([entry for each in at_point for entry in (each * value.q, -each * value.p)])
        if solution := _earliest_solution(equations):
            numerator = {monomials[unknown // 2]: x for unknown, x in solution.items() if unknown % 2 == 0}
            denominator = {monomials[unknown // 2]: x for unknown, x in solution.items() if unknown % 2 == 1}
            return from_terms(names, numerator, denominator) if denominator else None
    return None


def _exponents(variables: int, degree: int) -> list[tuple[int, ...]]:
    """The exponents of each monomial of at most this degree, with low degrees first."""
    # A monomial is `degree` factors, each a variable or the constant 1.
    factors = itertools.combinations_with_replacement(range(variables + 1), degree)
    return sorted((tuple(map(chosen.count, range(variables))) for chosen in factors), key=sum)


def _earliest_solution(equations: list[list[Any]]) -> dict[int, fmpq]:
    """The solution of homogeneous equations whose last non-zero unknown comes earliest, if there is one.

    That unknown is the first column that depends on those before it. A prime shows which columns it needs.
    Unknowns are in order of degree, so this solution has the lowest degree and no needless common factor. It
    is given as the value of each non-zero unknown, and is empty if there is none.
    """
    reduced, rank = nmod_mat(equations, _PRIME).rref()
    last = next((column for column in range(rank) if not reduced[column, column]), rank)
    if last == len(equations[0]):
        return {}
    used = [column for column in range(last) if reduced[column, last]]
    solved = fmpq_mat([[row[column] for column in (*used, last)] for row in equations]).rref()[0]
    weights = {column: solved[row, len(used)] for row, column in enumerate(used) if solved[row, len(used)]}
    return weights | {last: fmpq(-1)}
