"""Exact subspaces, and the weights that express vectors in a basis.

A `Vector` is a dict of its non-zero entries by position. They are fractions, or rational functions of a
model's parameters.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property

from flint import fmpq_mat

from exactpsr import limits
from exactpsr.algebra.exact_elimination import (
    all_rational,
    from_flint,
    reduce_in_flint,
    reduce_sparse,
    to_flint,
)
from exactpsr.algebra.sparse import ONE, SparseMatrix, Vector, combine, times
from exactpsr.signals import long_library_call

# FLINT's dense solve is quicker than a sparse one, unless the matrix is this large and its rows this short.
_MIN_SPARSE_SIZE, _MAX_SPARSE_ROW = 200, 4
# Up to this size one exact solve takes under a second.
_QUICK_SOLVE = 100
# FLINT cannot be interrupted, so it is given this many vectors at a time.
_VECTORS_PER_CALL = 32


@dataclass(frozen=True, eq=False)
class Subspace:
    """An exact space of row vectors, as its reduced echelon basis, which is the same however it was spanned.

    Basis row `i` is 1 at `pivots[i]`, plus row `i` of `rest`, which is zero at every pivot. So a vector of
    the space is the combination of the basis rows whose weights are its own entries at the pivots.
    """

    pivots: list[int]
    rest: SparseMatrix

    @classmethod
    def spanned_by(cls, vectors: Sequence[Vector], width: int) -> Subspace:
        """The span of some vectors, which have `width` coordinates."""
        reduced = reduce_in_flint(vectors) if all_rational(vectors) else reduce_sparse(vectors)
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
        """The basis rows, with their 1s at the pivots."""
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
        """The vector that has these values at the pivots and is zero elsewhere.

        It need not lie in the space. `pairings` of it gives the same values back.
        """
        return {self.pivots[row]: value for row, value in coordinates.items()}

    def pairings(self, vector: Vector) -> Vector:
        """The product of `vector` with each basis row."""
        return times(vector, self.basis.transposed)

    def remainder(self, vector: Vector) -> Vector:
        """What is left of `vector` once the basis has cleared its pivots: empty if it is in the space."""
        return combine([(ONE, vector), (-ONE, times(self.coordinates(vector), self.basis))])

    def beside(self, others: SparseMatrix) -> Subspace:
        """The wider space whose basis is the block matrix `[basis | others]`."""
        rows = [
            rest | {self.width + column: value for column, value in other.items()}
            for rest, other in zip(self.rest.by_row, others.by_row, strict=True)
        ]
        return Subspace(self.pivots, SparseMatrix.from_rows(rows, self.width + others.shape[1]))

    def annihilators(self) -> list[Vector]:
        """A basis of the vectors whose product with this whole space is zero."""
        columns = self.rest.transposed.by_row
        # One for each column that is no pivot. Its -1 there cancels the basis rows' entries in that column.
        free = (column for column in range(self.width) if column not in self._row_of)
        return [self.placed(columns[column]) | {column: -ONE} for column in free]

    @cached_property
    def _row_of(self) -> dict[int, int]:
        return {pivot: row for row, pivot in enumerate(self.pivots)}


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
    """The weights of the square, invertible `basis` in each vector, without ever visiting a zero.

    It solves one equation for each coordinate. The unknowns are the weights, and the vectors are the
    right-hand sides.
    """
    size = len(basis)
    # The sparsest rows are eliminated first, which keeps the others sparse for longest. With parameters the
    # given order is better, since the first rows are short tests, which have short polynomials.
    order = list(range(size))
    if all_rational(basis):
        order.sort(key=lambda row: (len(basis[row]), -row))
    equations: list[Vector] = [{} for _ in basis]
    for column, vector in enumerate([*(basis[row] for row in order), *vectors]):
        for position, value in vector.items():
            equations[position][column] = value
    reduced = reduce_sparse(equations)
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
    """The weights of the `basis` rows in each vector, or None if a vector is outside their span.

    The basis need not be square, but its entries at the `columns` must make an invertible square. The weights
    are solved for on those columns, and then checked on all.
    """
    places = {column: place for place, column in enumerate(columns)}

    def narrowed(rows: Sequence[Vector]) -> list[Vector]:
        return [{places[column]: value for column, value in row.items() if column in places} for row in rows]

    solved = express(narrowed(vectors), narrowed(basis))
    sums = (combine((weight, basis[row]) for row, weight in weights.items()) for weights in solved)
    return solved if all(map(operator.eq, sums, vectors)) else None


def _express_rational(vectors: Sequence[Vector], square: fmpq_mat) -> list[Vector]:
    """The weights of the rows of `square` in each vector: by one solve for few, by an inverse for many."""
    columns = range(square.nrows())
    # Python cannot handle Ctrl-C during a FLINT call, so during a long one it kills the process at once.
    with long_library_call() if len(columns) > _QUICK_SOLVE else nullcontext():
        if len(vectors) <= len(columns):
            return from_flint(
                square.transpose().solve(to_flint(vectors, columns).transpose()).transpose(), columns
            )
        inverse, denominator = square.inv().numer_denom()
    weights: list[Vector] = []
    # The products are taken in integers, and the two common denominators are divided out afterwards.
    for first in range(0, len(vectors), _VECTORS_PER_CALL):
        some, scale = to_flint(vectors[first : first + _VECTORS_PER_CALL], columns).numer_denom()
        weights += from_flint(fmpq_mat(some * inverse) / (scale * denominator), columns)
    return weights
