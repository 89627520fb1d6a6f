"""Exact elimination: in FLINT over the rationals, and in plain loops over any other field."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from flint import fmpq, fmpq_mat

from exactpsr.algebra.functions import RationalFunction
from exactpsr.algebra.sparse import ONE, ZERO, Scalar, SparseMatrix, Vector, combine, times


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
    return fmpq_mat(len(vectors), len(columns), entries)


def from_flint(matrix: fmpq_mat, columns: Sequence[int]) -> list[Vector]:
    return [{c: value for c, value in zip(columns, row, strict=True) if value} for row in matrix.tolist()]


def express(vectors: Sequence[Vector], basis: Sequence[Vector]) -> list[Vector]:
    """The weights of the `basis` rows in each vector. The basis is square and invertible."""
    size = len(basis)
    if not vectors or not size:
        return [{} for _ in vectors]
    is_sparse = size > 200 and sum(map(len, basis)) < 4 * size
    if not is_sparse and all_rational([*basis, *vectors]):
        square, sides = (to_flint(rows, range(size)).transpose() for rows in (basis, vectors))
        return from_flint(square.solve(sides).transpose(), range(size))
    reduced = _reduce(SparseMatrix.from_rows([*basis, *vectors], size).transposed.by_row)
    places = range(size, size + len(vectors))
    return [{row: reduced[row][place] for row in range(size) if place in reduced[row]} for place in places]


def pivot_values(square: Sequence[Vector]) -> list[Scalar]:
    """Scalars whose product is the determinant of an invertible matrix, up to sign."""
    values: list[Scalar] = []
    _reduce(square, values)
    return values


def _reduce_rational(vectors: Sequence[Vector]) -> dict[int, Vector]:
    columns = sorted(set().union(*vectors))
    if not columns:
        return {}
    matrix, rank = to_flint(vectors, columns).rref()
    rows = from_flint(matrix, columns)[:rank]
    return {min(row): dict(list(row.items())[1:]) for row in rows}


def _reduce(vectors: Sequence[Vector], pivots_met: list[Scalar] | None = None) -> dict[int, Vector]:
    """The rest of each reduced row, by pivot. With `pivots_met`, only the forward half is done."""
    waiting: dict[int, list[Vector]] = defaultdict(list)
    for vector in filter(None, vectors):
        waiting[min(vector)].append(dict(vector))
    reduced: dict[int, Vector] = {}
    for pivot in sorted(set().union(*vectors)):
        if pivot in waiting:
            # Short entries and sparse rows make the least growth.
            chosen, *others = sorted(waiting.pop(pivot), key=lambda row: _weight(row, pivot))
            value = chosen.pop(pivot)
            rest = reduced[pivot] = combine([(ONE / value, chosen)])
            for row in filter(None, (_without(row, pivot, rest) for row in others)):
                waiting[min(row)].append(row)
            if pivots_met is not None:
                pivots_met.append(value)
    if pivots_met is None:
        for pivot in reversed(reduced):
            for later in reduced[pivot].keys() & reduced.keys():
                reduced[pivot] = _without(reduced[pivot], later, reduced[later])
    return reduced


def _without(row: Vector, pivot: int, rest: Vector) -> Vector:
    return combine([(-row.pop(pivot), rest), (ONE, row)])


def _weight(row: Vector, pivot: int) -> int:
    entry = row[pivot]
    terms = len(entry.numerator) + len(entry.denominator) if isinstance(entry, RationalFunction) else 0
    return len(row) * (1 + terms)
