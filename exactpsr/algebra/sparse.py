"""Exact sparse vectors and matrices.

Real models repeat a few numbers many times, so a matrix stores small integer codes into a table of
values. Turning it into residues, floats or text then costs one conversion for each value.

A `Scalar` is a fraction (FLINT's `fmpq`) or, in a model with parameters, a rational function of them.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cache, cached_property, reduce
from typing import Any, TypeAlias, cast

import numpy as np
from flint import fmpq, fmpq_mat, fmpz, fmpz_mat
from numpy.typing import ArrayLike, NDArray

from exactpsr.algebra.functions import Scalar as Scalar

# The non-zero entries, by position.
Vector: TypeAlias = dict[int, Scalar]
Indices: TypeAlias = NDArray[np.int64]
Floats: TypeAlias = NDArray[np.float64]

ZERO = fmpq(0)
ONE = fmpq(1)
# A product goes to FLINT if a Python loop would take more than `_MIN_FLINT_STEPS` steps, which repay the
# conversions, and if the matrix is full enough: FLINT visits `_CELLS_PER_STEP` cells, zero or not, in the
# time of one step.
_MIN_FLINT_STEPS, _CELLS_PER_STEP = 400, 8
# A matrix of up to this many entries is turned into rows all at once, in a few milliseconds.
_EAGER_ENTRIES = 10_000
# A common denominator of more bits than this makes the whole numbers slower than the fractions were.
_LONGEST_SCALE = 2_000


@dataclass(frozen=True, eq=False)
class SparseMatrix:
    """Entry `i` is `values[codes[i]]` at `(rows[i], columns[i])`.

    Entries are non-zero, sorted by row and then column, and no cell occurs twice. `values` may repeat.
    """

    shape: tuple[int, int]
    rows: Indices
    columns: Indices
    codes: Indices
    values: Sequence[Scalar]

    @classmethod
    def from_codes(
        cls,
        shape: tuple[int, int],
        rows: ArrayLike,
        columns: ArrayLike,
        codes: ArrayLike,
        values: Sequence[Scalar],
    ) -> SparseMatrix:
        """From distinct cells in any order. Zeros and unused values are dropped."""
        rows, columns, codes = (np.asarray(part, dtype=np.int64) for part in (rows, columns, codes))
        used, codes = np.unique(codes, return_inverse=True)
        table = [values[code] for code in used.tolist()]
        nonzero = np.array([bool(value) for value in table], dtype=bool)
        kept = np.flatnonzero(nonzero[codes])
        kept = kept[np.argsort(rows[kept] * shape[1] + columns[kept], kind="stable")]
        renumbered = np.cumsum(nonzero) - 1
        return cls(shape, rows[kept], columns[kept], renumbered[codes[kept]], list(filter(None, table)))

    @classmethod
    def from_entries(
        cls, shape: tuple[int, int], rows: ArrayLike, columns: ArrayLike, entries: Sequence[Scalar]
    ) -> SparseMatrix:
        """From distinct cells in any order, and the number in each."""
        # Hashing an fmpq is slow, so equal values share a code only if they are one object.
        distinct = dict(zip(map(id, entries), entries, strict=True))
        code_of = {key: code for code, key in enumerate(distinct)}
        codes = np.fromiter(map(code_of.__getitem__, map(id, entries)), np.int64)
        return cls.from_codes(shape, rows, columns, codes, list(distinct.values()))

    @classmethod
    def from_rows(cls, vectors: Sequence[Mapping[int, Scalar]], width: int) -> SparseMatrix:
        """From a sparse vector for each row."""
        return cls.from_entries(
            (len(vectors), width),
            np.repeat(np.arange(len(vectors)), [len(vector) for vector in vectors]) if vectors else [],
            [column for vector in vectors for column in vector],
            [value for vector in vectors for value in vector.values()],
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy leaves the cached forms behind."""
        return SparseMatrix, (self.shape, self.rows, self.columns, self.codes, self.values)

    def entries(self) -> Iterator[tuple[int, int, Scalar]]:
        """The row, column and value of each non-zero entry."""
        values = map(self.values.__getitem__, self.codes.tolist())
        return zip(self.rows.tolist(), self.columns.tolist(), values, strict=True)

    @cached_property
    def by_row(self) -> list[Vector]:
        """Each row as a vector. Shared between callers: do not change it."""
        vectors: list[Vector] = [{} for _ in range(self.shape[0])]
        for row, column, value in self.entries():
            vectors[row][column] = value
        return vectors

    @cached_property
    def row(self) -> Callable[[int], Vector]:
        """`row(i)` is `by_row[i]`. Of a large matrix, only the rows that are asked for are converted."""
        if len(self.codes) <= _EAGER_ENTRIES:
            return self.by_row.__getitem__
        starts, values = self.rows.searchsorted(np.arange(self.shape[0] + 1)), self.values
        columns, codes = self.columns, self.codes

        @cache
        def row(index: int) -> Vector:
            cells = slice(*starts[index : index + 2].tolist())
            return dict(
                zip(columns[cells].tolist(), map(values.__getitem__, codes[cells].tolist()), strict=True)
            )

        return row

    @cached_property
    def transposed(self) -> SparseMatrix:
        order = np.argsort(self.columns, kind="stable")
        shape = (self.shape[1], self.shape[0])
        return SparseMatrix(shape, self.columns[order], self.rows[order], self.codes[order], self.values)

    @cached_property
    def in_flint(self) -> tuple[fmpz_mat, fmpz] | None:
        """The matrix as dense whole numbers, with the denominator that they share.

        None if it has parameters, or if that denominator is too long to be of use.
        """
        scale = common_denominator(self.values, _LONGEST_SCALE)
        if scale.bit_length() > _LONGEST_SCALE or not all(isinstance(value, fmpq) for value in self.values):
            return None
        wholes = self.as_objects(lambda value: int((rational(value) * scale).p))
        return fmpz_mat(wholes.tolist()), scale

    def entries_in_rows(self, rows: Indices) -> tuple[Indices, Indices]:
        """For each entry of these rows, which may repeat: its row's place in `rows`, and its own index."""
        firsts, ends = (np.searchsorted(self.rows, rows, side) for side in ("left", "right"))
        return spans(firsts, ends - firsts)

    def extended(
        self, shape: tuple[int, int], rows: ArrayLike, columns: ArrayLike, entries: Sequence[Scalar]
    ) -> SparseMatrix:
        """This matrix in the corner of a larger one, with further entries in cells that were empty."""
        added = SparseMatrix.from_entries(shape, rows, columns, entries)
        return SparseMatrix.from_codes(
            shape,
            np.append(self.rows, added.rows),
            np.append(self.columns, added.columns),
            np.append(self.codes, added.codes + len(self.values)),
            [*self.values, *added.values],
        )

    def map_values(self, convert: Callable[[Scalar], Scalar]) -> SparseMatrix:
        """The matrix with `convert` applied to each non-zero entry."""
        values = [convert(value) for value in self.values]
        return SparseMatrix.from_codes(self.shape, self.rows, self.columns, self.codes, values)

    def without_column(self, column: int) -> SparseMatrix:
        """The matrix of the same shape that is zero in this column."""
        kept = self.columns != column
        return SparseMatrix(self.shape, self.rows[kept], self.columns[kept], self.codes[kept], self.values)

    def rounded_entries(self) -> Floats:
        """The nearest float to each entry, in the order of `rows` and `columns`."""
        return np.array([nearest_float(value) for value in self.values], dtype=np.float64)[self.codes]

    def rounded(self) -> Floats:
        """The dense array of the nearest floats."""
        dense = np.zeros(self.shape)
        dense[self.rows, self.columns] = self.rounded_entries()
        return dense

    def as_objects(self, convert: Callable[[Scalar], object] = lambda value: value) -> NDArray[Any]:
        """The dense array of what `convert` makes of each entry, zeros included. It sees each value once."""
        dense = np.full(self.shape, convert(ZERO), dtype=object)
        dense[self.rows, self.columns] = np.array(list(map(convert, self.values)), dtype=object)[self.codes]
        return dense


def spans(firsts: Indices, lengths: Indices) -> tuple[Indices, Indices]:
    """Concatenate the integer ranges that have these firsts and lengths.

    It returns which range each number came from, and the numbers. The firsts 5 and 2 with the lengths 2 and 1
    give [0, 0, 1] and [5, 6, 2].
    """
    owners = np.repeat(np.arange(len(firsts)), lengths)
    return owners, np.arange(len(owners)) + (firsts - np.cumsum(lengths) + lengths)[owners]


def rational(value: Scalar) -> fmpq:
    """A scalar of a model that has no parameters, which can be compared and rounded."""
    return cast(fmpq, value)


def magnitude(value: Scalar) -> fmpq:
    """The absolute value of such a scalar."""
    return abs(rational(value))


def nearest_float(value: Scalar) -> float:
    """The float nearest to a rational scalar. Python's division of whole numbers rounds correctly."""
    number = rational(value)
    return int(number.p) / int(number.q)


def exact_value(number: float | Decimal) -> fmpq:
    """A finite float or decimal as the fraction that it is."""
    return fmpq(*number.as_integer_ratio())


def combine(terms: Iterable[tuple[Scalar, Mapping[int, Scalar]]]) -> Vector:
    """The sum of `weight * vector` over the `(weight, vector)` pairs."""
    total: Vector = {}
    for weight, vector in terms:
        for position, value in vector.items():
            if position in total:
                total[position] += weight * value
            else:
                total[position] = weight * value
    return {position: value for position, value in total.items() if value}


def times(vector: Mapping[int, Scalar], matrix: SparseMatrix) -> Vector:
    """The product of a row vector with a matrix.

    A sparse or small product is a plain loop. A dense one is done in whole numbers, by FLINT where the matrix
    allows it.
    """
    height, width = matrix.shape
    loop_steps = len(vector) * len(matrix.codes) / max(height, 1)
    is_dense = loop_steps > max(_MIN_FLINT_STEPS, height * width // _CELLS_PER_STEP)
    if not is_dense or not all(isinstance(weight, fmpq) for weight in vector.values()):
        row = matrix.row
        return combine((weight, row(position)) for position, weight in vector.items())
    weights = fmpq_mat(1, height, [rational(vector.get(position, ZERO)) for position in range(height)])
    numerators, denominator = weights.numer_denom()
    if matrix.in_flint:
        table, scale = matrix.in_flint
        totals = enumerate((numerators * table).entries())
        return {column: fmpq(total, denominator * scale) for column, total in totals if total}
    # Whole weights spare each sum the greatest common divisor of two long denominators.
    sums = combine((fmpq(numerators[0, position]), matrix.row(position)) for position in vector)
    return {column: total / fmpq(denominator) for column, total in sums.items()}


def dot(left: Mapping[int, Scalar], right: Mapping[int, Scalar]) -> Scalar:
    """The scalar product of two sparse vectors."""
    if len(right) < len(left):
        left, right = right, left
    return sum((value * right[position] for position, value in left.items() if position in right), ZERO)


def rows_times(rows: Sequence[Vector], vector: Vector) -> Vector:
    """The matrix with these rows times a column vector."""
    return {index: total for index, row in enumerate(rows) if (total := dot(row, vector))}


def common_denominator(values: Iterable[Scalar], most_bits: float = math.inf) -> fmpz:
    """The least whole number that makes the fractions among `values` whole.

    Sums of long fractions are slow because of their greatest common divisors, and whole numbers need none.
    Past `most_bits` bits it gives up and returns the number so far, so the caller must check the size.
    """
    denominator = fmpz(1)
    for value in values:
        if isinstance(value, fmpq) and denominator % value.q:
            denominator = denominator.lcm(value.q)
            if denominator.bit_length() > most_bits:
                break
    return denominator


def in_whole_numbers(vector: Vector, most_bits: float = math.inf) -> tuple[Vector, fmpq]:
    """A rational vector as whole numbers with no common factor, and the scale that gives it back.

    The vector stays as it is if its common denominator has more than `most_bits`.
    """
    below = common_denominator(vector.values(), most_bits)
    if below.bit_length() > most_bits:
        return vector, ONE
    scale = fmpq(reduce(fmpz.gcd, (rational(value).p for value in vector.values()), fmpz(0)) or 1, below)
    return vector if scale == 1 else {position: value / scale for position, value in vector.items()}, scale
