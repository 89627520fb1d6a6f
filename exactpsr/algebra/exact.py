"""Exact elimination: in FLINT over the rationals, and in plain loops over any other field."""

from __future__ import annotations

import operator
import random
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, cast

from flint import fmpq, fmpq_mat

from exactpsr import limits
from exactpsr.algebra.functions import RationalFunction, vector_at
from exactpsr.algebra.interpolation import interpolate
from exactpsr.algebra.sparse import ONE, ZERO, Scalar, SparseMatrix, Vector, combine, rational, times
from exactpsr.errors import LimitError
from exactpsr.signals import long_library_call

# Elimination with parameters gets this many products of terms, about a second, before interpolation is tried.
_QUICK_WORK = 1_000_000
# FLINT's dense solve is quicker than a sparse one, unless the matrix is this large and its rows this short.
_MIN_SPARSE_SIZE, _MAX_SPARSE_ROW = 200, 4
# An operation on two short fractions in Python takes as long as this many products of terms in FLINT.
_WORK_PER_FRACTION = 50
# Up to this size one exact solve takes under a second.
_QUICK_SOLVE = 100
# FLINT cannot be interrupted, so it is given this many vectors at a time.
_VECTORS_PER_CALL = 32


@dataclass(frozen=True, eq=False)
class Subspace:
    """A reduced echelon basis: row `i` is 1 at `pivots[i]`, plus `rest[i]`, which is zero at every pivot."""

    pivots: list[int]
    rest: SparseMatrix

    @classmethod
    def spanned_by(cls, vectors: Sequence[Vector], width: int) -> Subspace:
        reduced = _reduce_rational(vectors) if all_rational(vectors) else _reduce(vectors)
        pivots = sorted(reduced)
        return cls(pivots, SparseMatrix.from_rows([reduced[pivot] for pivot in pivots], width))

    @property
    def rank(self) -> int:
        return len(self.pivots)

    @property
    def width(self) -> int:
        return self.rest.shape[1]

    @cached_property
    def basis(self) -> SparseMatrix:
        rest, each = self.rest, range(self.rank)
        return SparseMatrix.from_codes(
            rest.shape,
            [*each, *rest.rows.tolist()],
            [*self.pivots, *rest.columns.tolist()],
            [len(rest.values)] * self.rank + rest.codes.tolist(),
            [*rest.values, ONE],
        )

    def coordinates(self, vector: Vector) -> Vector:
        """The weights of the basis rows in a vector of this space."""
        return {self._row_of[column]: value for column, value in vector.items() if column in self._row_of}

    def placed(self, coordinates: Vector) -> Vector:
        """The vector that has these values at the pivots and is zero elsewhere."""
        return {self.pivots[row]: value for row, value in coordinates.items()}

    def pairings(self, vector: Vector) -> Vector:
        """The product of `vector` with each basis row."""
        return times(vector, self.basis.transposed)

    def remainder(self, vector: Vector) -> Vector:
        """Empty exactly when `vector` lies in this space."""
        return combine([(ONE, vector), (-ONE, times(self.coordinates(vector), self.basis))])

    def beside(self, others: SparseMatrix) -> Subspace:
        """The wider space in which each basis row is followed by that row of `others`."""
        rows = [
            rest | {self.width + column: value for column, value in other.items()}
            for rest, other in zip(self.rest.by_row, others.by_row, strict=True)
        ]
        return Subspace(self.pivots, SparseMatrix.from_rows(rows, self.width + others.shape[1]))

    def annihilators(self) -> list[Vector]:
        """A basis of the vectors whose product with this whole space is zero."""
        columns = self.rest.transposed.by_row
        free = (column for column in range(self.width) if column not in self._row_of)
        return [self.placed(columns[column]) | {column: -ONE} for column in free]

    @cached_property
    def _row_of(self) -> dict[int, int]:
        return {pivot: row for row, pivot in enumerate(self.pivots)}


def all_rational(vectors: Iterable[Vector]) -> bool:
    return all(isinstance(value, fmpq) for vector in vectors for value in vector.values())


def to_flint(vectors: Sequence[Vector], columns: Sequence[int]) -> fmpq_mat:
    entries = [vector.get(column, ZERO) for vector in vectors for column in columns]
    return fmpq_mat(len(vectors), len(columns), cast("list[fmpq]", entries))


def from_flint(matrix: fmpq_mat, columns: Sequence[int]) -> list[Vector]:
    return [{c: value for c, value in zip(columns, row, strict=True) if value} for row in matrix.tolist()]


def express(vectors: Sequence[Vector], basis: Sequence[Vector]) -> list[Vector]:
    """The weights of the `basis` rows in each vector. The basis is square and invertible."""
    size = len(basis)
    if not vectors or not size:
        return [{} for _ in vectors]
    is_sparse = size > _MIN_SPARSE_SIZE and sum(map(len, basis)) < _MAX_SPARSE_ROW * size
    if not is_sparse and all_rational([*basis, *vectors]):
        limits.require(size, limits.COUPLED_UNKNOWNS, "unknowns that depend on each other")
        return _express_rational(vectors, to_flint(basis, range(size)))
    return express_sparse(vectors, basis)


def express_sparse(vectors: Sequence[Vector], basis: Sequence[Vector]) -> list[Vector]:
    """`express` by an elimination that never visits a zero."""
    size = len(basis)
    # The sparsest rows are eliminated first, which keeps the others sparse for longest.
    order = sorted(range(size), key=lambda row: (len(basis[row]), -row))
    equations: list[Vector] = [{} for _ in basis]
    for column, vector in enumerate([*(basis[row] for row in order), *vectors]):
        for position, value in vector.items():
            equations[position][column] = value
    reduced = _reduce(equations)
    if not all(pivot in reduced for pivot in range(size)):
        raise ZeroDivisionError("the basis is singular")
    weights: list[Vector] = [{} for _ in vectors]
    for row, pivot in sorted(zip(order, range(size), strict=True)):
        for column, value in reduced[pivot].items():
            weights[column - size][row] = value
    return weights


def express_in_span(
    vectors: Sequence[Vector], basis: Sequence[Vector], columns: Sequence[int]
) -> list[Vector] | None:
    """`express` for `basis` rows that are invertible at `columns`. None if a vector is outside their span."""
    places = {column: place for place, column in enumerate(columns)}

    def narrowed(rows: Sequence[Vector]) -> list[Vector]:
        return [{places[column]: value for column, value in row.items() if column in places} for row in rows]

    solved = express(narrowed(vectors), narrowed(basis))
    sums = (combine((weight, basis[row]) for row, weight in weights.items()) for weights in solved)
    return solved if all(map(operator.eq, sums, vectors)) else None


def _express_rational(vectors: Sequence[Vector], square: fmpq_mat) -> list[Vector]:
    columns = range(square.nrows())
    with long_library_call() if len(columns) > _QUICK_SOLVE else nullcontext():
        if len(vectors) <= len(columns):
            return from_flint(
                square.transpose().solve(to_flint(vectors, columns).transpose()).transpose(), columns
            )
        inverse, denominator = square.inv().numer_denom()
    weights: list[Vector] = []
    for first in range(0, len(vectors), _VECTORS_PER_CALL):
        some, scale = to_flint(vectors[first : first + _VECTORS_PER_CALL], columns).numer_denom()
        weights += from_flint(fmpq_mat(some * inverse) / (scale * denominator), columns)
    return weights


def pivot_values(square: Sequence[Vector], budget: float) -> list[Scalar] | None:
    """Scalars whose product is an invertible matrix's determinant, up to sign. None if over the budget."""
    elimination = _Elimination(budget)
    try:
        elimination.forward(square)
    except LimitError:
        return None
    return elimination.pivots_met


def _reduce_rational(vectors: Sequence[Vector]) -> dict[int, Vector]:
    columns = sorted(set().union(*vectors))
    if not columns:
        return {}
    matrix, rank = to_flint(vectors, columns).rref()
    rows = from_flint(matrix, columns)[:rank]
    return {min(row): dict(list(row.items())[1:]) for row in rows}


def _reduce(vectors: Sequence[Vector]) -> dict[int, Vector]:
    """The rest of each reduced row, by pivot.

    Over a function field the entries can swell on the way to a short answer. If they start to, the answer
    is interpolated from rational points instead, and only if that fails does elimination go on.
    """
    if all_rational(vectors):
        return _Elimination(limits.SYMBOLIC_WORK, has_parameters=False).reduce(vectors)
    with suppress(LimitError):
        return _Elimination(_QUICK_WORK).reduce(vectors)
    return _interpolated(vectors) or _Elimination(limits.SYMBOLIC_WORK).reduce(vectors)


def _interpolated(vectors: Sequence[Vector]) -> dict[int, Vector] | None:
    function = next(
        value for vector in vectors for value in vector.values() if isinstance(value, RationalFunction)
    )
    names, chance = function.numerator.context().names(), random.Random(0)

    @cache
    def sample(index: int) -> tuple[list[int], dict[int, Vector]]:
        while True:
            point = [chance.randrange(2, 10**6) for _ in names]
            with suppress(ZeroDivisionError):
                return point, _reduce_rational(
                    [vector_at(vector, list(map(fmpq, point))) for vector in vectors]
                )

    def entry(pivot: int, column: int) -> Any:
        return interpolate(
            names, lambda i: (sample(i)[0], rational(sample(i)[1].get(pivot, {}).get(column, ZERO)))
        )

    reduced: dict[int, Vector] = {pivot: {} for pivot in sample(0)[1]}
    for pivot, rest in sample(0)[1].items():
        for column in rest:
            if not (value := entry(pivot, column)):
                return None
            reduced[pivot][column] = value
    # The guess has the rank that a point showed, so it is right if it reproduces every vector.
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
        """Add `weight` times `other` to `row`, in place."""
        if not self.has_parameters:
            self.budget -= len(other) * (_WORK_PER_FRACTION + (rational(weight).height_bits() // 64) ** 2)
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
    return len(value.numerator) + len(value.denominator) if isinstance(value, RationalFunction) else 0
