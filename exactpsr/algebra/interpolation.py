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
    """`sample(i)` is a point and the value there. Returns None if no function of low degree fits."""
    for degree in _DEGREES:
        if math.comb(len(names) + degree, degree) > _MOST_MONOMIALS:
            break
        picks = itertools.combinations_with_replacement(range(len(names) + 1), degree)
        powers = sorted((tuple(map(pick.count, range(len(names)))) for pick in picks), key=sum)
        # Each row says: numerator(point) - value × denominator(point) = 0. Low degrees come first.
        rows = []
        for point, value in map(sample, range(2 * len(powers) + _SPARE_POINTS)):
            monomials = (math.prod(map(pow, point, exponents)) for exponents in powers)
            rows.append(
                [entry for monomial in monomials for entry in (monomial * value.q, -monomial * value.p)]
            )
        # The first column that depends on those before it gives the fit of lowest degree.
        reduced, rank = nmod_mat(rows, _PRIME).rref()
        last = next((column for column in range(rank) if not reduced[column, column]), rank)
        if last < 2 * len(powers):
            used = [column for column in range(last) if reduced[column, last]]
            solved = fmpq_mat([[row[column] for column in (*used, last)] for row in rows]).rref()[0]
            solution = {last: fmpq(-1)} | {column: solved[row, len(used)] for row, column in enumerate(used)}
            # Even columns are the numerator's, and odd ones the denominator's.
            above, below = (
                {powers[c // 2]: x for c, x in solution.items() if c % 2 == side and x} for side in (0, 1)
            )
            return from_terms(names, above, below) if below else None
    return None
