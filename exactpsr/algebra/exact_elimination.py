"""Exact Gauss-Jordan elimination: in FLINT over the rationals, and in plain loops over any field.

A reduced echelon form is a dictionary from each row's pivot to the *rest* of the row: its entries other than
the 1 at the pivot. So the rows (1, 0, 5) and (0, 1, 7) are `{0: {2: 5}, 1: {2: 7}}`. With symbolic parameters
the entries are rational functions, and the work is counted, since they can grow without bound.
"""

from __future__ import annotations

import random
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, cast

from flint import fmpq, fmpq_mat

from exactpsr import limits
from exactpsr.algebra.functions import RationalFunction, vector_at
from exactpsr.algebra.interpolation import interpolate
from exactpsr.algebra.sparse import ONE, ZERO, Scalar, Vector, combine, rational
from exactpsr.errors import LimitError

# Elimination with parameters gets this many products of terms, about a second, before interpolation is tried.
_QUICK_WORK = 1_000_000
# An operation on two short fractions in Python takes as long as this many products of terms in FLINT.
_WORK_PER_FRACTION = 50
# Interpolation samples the parameters at whole numbers below this, where a pole or a lower rank is rare.
_SAMPLE_RANGE = 10**6


def all_rational(vectors: Iterable[Vector]) -> bool:
    """Whether no entry depends on a parameter."""
    return all(isinstance(value, fmpq) for vector in vectors for value in vector.values())


def to_flint(vectors: Sequence[Vector], columns: Sequence[int]) -> fmpq_mat:
    """The dense matrix of the vectors at these columns."""
    entries = [vector.get(column, ZERO) for vector in vectors for column in columns]
    return fmpq_mat(len(vectors), len(columns), cast("list[fmpq]", entries))


def from_flint(matrix: fmpq_mat, columns: Sequence[int]) -> list[Vector]:
    """The matrix's rows as sparse vectors, in which its column `j` has the position `columns[j]`."""
    return [{c: value for c, value in zip(columns, row, strict=True) if value} for row in matrix.tolist()]


def pivot_values(square: Sequence[Vector], budget: float) -> list[Scalar] | None:
    """Scalars whose product is an invertible matrix's determinant, up to sign. None if over the budget."""
    elimination = _Elimination(budget)
    try:
        elimination.forward(square)
    except LimitError:
        return None
    return elimination.pivots_met


def reduce_in_flint(vectors: Sequence[Vector]) -> dict[int, Vector]:
    """The reduced echelon form of rational vectors, by a dense elimination."""
    columns = sorted(set().union(*vectors))
    if not columns:
        return {}
    matrix, rank = to_flint(vectors, columns).rref()
    rows = from_flint(matrix, columns)[:rank]
    return {min(row): dict(list(row.items())[1:]) for row in rows}


def reduce_sparse(vectors: Sequence[Vector]) -> dict[int, Vector]:
    """The reduced echelon form of any vectors, by an elimination that never visits a zero.

    With parameters, the entries can swell on the way to a short answer. If they start to, the answer is
    interpolated from rational points instead, and only if that fails does elimination go on.
    """
    if all_rational(vectors):
        return _Elimination(limits.SYMBOLIC_WORK, has_parameters=False).reduce(vectors)
    with suppress(LimitError):
        return _Elimination(_QUICK_WORK).reduce(vectors)
    return _interpolated(vectors) or _Elimination(limits.SYMBOLIC_WORK).reduce(vectors)


def _interpolated(vectors: Sequence[Vector]) -> dict[int, Vector] | None:
    """The reduced echelon form of vectors with parameters, from its values at random points.

    Each entry is guessed as a rational function of low degree, and the guess is then checked. None if that
    fails.
    """
    function = next(
        value for vector in vectors for value in vector.values() if isinstance(value, RationalFunction)
    )
    names, chance = function.numerator.context().names(), random.Random(0)

    @cache
    def sample(index: int) -> tuple[list[int], dict[int, Vector]]:
        """A random point that is no pole, and the reduced form there."""
        while True:
            point = [chance.randrange(2, _SAMPLE_RANGE) for _ in names]
            with suppress(ZeroDivisionError):
                return point, reduce_in_flint(
                    [vector_at(vector, list(map(fmpq, point))) for vector in vectors]
                )

    def entry(pivot: int, column: int) -> Any:
        def value_at_sample(index: int) -> tuple[list[int], fmpq]:
            point, form = sample(index)
            return point, rational(form.get(pivot, {}).get(column, ZERO))

        return interpolate(names, value_at_sample)

    # The first sample shows which entries are not zero.
    _, pattern = sample(0)
    reduced: dict[int, Vector] = {pivot: {} for pivot in pattern}
    for pivot, rest in pattern.items():
        for column in rest:
            if not (value := entry(pivot, column)):
                return None
            reduced[pivot][column] = value
    # The true rank is at least that at a point, which is the guess's. So the guess is right if its rows span
    # every vector. The only weights that can give a vector are its own entries at the pivots.
    for vector in vectors:
        others = {column: value for column, value in vector.items() if column not in reduced}
        if combine((vector[pivot], rest) for pivot, rest in reduced.items() if pivot in vector) != others:
            return None
    return reduced


class _Elimination:
    """Gauss-Jordan on sparse rows, which raises `LimitError` once it has done more work than its budget.

    Work is counted in products of two terms of polynomials or, without parameters, of two machine words.
    """

    def __init__(self, budget: float, has_parameters: bool = True) -> None:
        self.budget, self.has_parameters = budget, has_parameters
        self.pivots_met: list[Scalar] = []

    def forward(self, vectors: Sequence[Vector]) -> dict[int, Vector]:
        """An echelon form: by pivot, the entries that follow the 1 with which a row begins."""
        # The rows that are still to be eliminated, by the column of their first entry.
        beginning_at: dict[int, list[Vector]] = defaultdict(list)
        for vector in filter(None, vectors):
            beginning_at[min(vector)].append(dict(vector))
        rows: dict[int, Vector] = {}
        for pivot in sorted(set().union(*vectors)):
            if pivot not in beginning_at:
                continue
            # Short entries and sparse rows make the least growth.
            chosen, *others = sorted(
                beginning_at.pop(pivot), key=lambda row: len(row) * (1 + _terms(row[pivot]))
            )
            self.pivots_met.append(chosen.pop(pivot))
            rows[pivot] = {}
            self._add(rows[pivot], ONE / self.pivots_met[-1], chosen)
            for row in others:
                self._add(row, -row.pop(pivot), rows[pivot])
                if row:
                    beginning_at[min(row)].append(row)
        return rows

    def reduce(self, vectors: Sequence[Vector]) -> dict[int, Vector]:
        """The reduced echelon form, in which no row has an entry at another's pivot."""
        rows = self.forward(vectors)
        for row in reversed(rows.values()):
            for later in [column for column in row if column in rows]:
                self._add(row, -row.pop(later), rows[later])
        return rows

    def _add(self, row: Vector, weight: Scalar, other: Vector) -> None:
        """Add `weight` times `other` to `row`, in place, and charge the budget for it."""
        if not self.has_parameters:
            words = rational(weight).height_bits() // 64
            self.budget -= len(other) * (_WORK_PER_FRACTION + words**2)
        elif terms := _terms(weight):
            self.budget -= terms * sum(map(_terms, other.values()))
        if self.budget < 0 and self.has_parameters:
            raise LimitError(
                "the exact answer needs polynomials too large for the limit on symbolic work",
                "give some parameters values with --set",
            )
        if self.budget < 0:
            raise LimitError(
                "the exact answer has too many long fractions for the limit on symbolic work",
                "use a model with fewer states or shorter numbers",
            )
        for column, value in other.items():
            if column not in row:
                row[column] = weight * value
            elif total := row[column] + weight * value:
                row[column] = total
            else:
                del row[column]


def _terms(value: Scalar) -> int:
    """How many terms a rational function has. A fraction counts as none."""
    return value.term_count if isinstance(value, RationalFunction) else 0
