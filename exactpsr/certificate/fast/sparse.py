"""Sparse matrices of exact numbers, or of residues modulo a prime.

With `prime` 0 the values are exact, in arrays of objects. Otherwise they are integers from 0 to `prime` − 1.
An *entry* is a stored value, and is named by its place in `values`. A cell's *key* is row × width + column. A
product's *terms* are its multiplications. A row is *in order* if its entries' columns ascend. An exact value
is an `fmpq` or, in a model with parameters, a `Ratio` of polynomials.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import cached_property, reduce
from itertools import chain, pairwise
from typing import Any, TypeAlias

import numpy as np
from flint import fmpq, fmpq_mat, fmpz
from numpy.typing import NDArray

from exactpsr.certificate.checker import Matrix, Vector
from exactpsr.certificate.fast.functions import Ratio

Array: TypeAlias = NDArray[Any]

# A product of two residues is below 2^40. So this many of them sum to less than 2^53, exactly, in a float.
_FLOAT_TERMS = 2**13
# And this many sum to less than 2^63, in a 64-bit integer.
_INTEGER_TERMS = 2**23

# The other constants only choose among exact methods, so no answer depends on them.
# Forming more terms than this at once would take over 30 MB.
_MOST_TERMS = 2**20
# Choosing a method takes as long as forming this many terms.
_SETUP_TERMS = 2_000
# Importing and calling SciPy pays from this many terms on.
_SCIPY_TERMS = 50_000
# A left factor of up to 8 rows is put over one denominator if its denominators have 256 bits or more, since
# greatest common divisors would then dominate the time.
_FEW_ROWS, _LONG_BITS = 8, 256
# A matrix gets a table from cells to entries if that takes at most 128 MB, and 32 cells for each entry.
_MOST_TABLE_CELLS, _TABLE_CELLS_PER_ENTRY = 2**24, 32
# While the left factor's entries meet at most this many each, the terms take no more room than the factor.
_FEW_TERMS_PER_ENTRY = 2
# How many multiplications of a dense product take the time of one cell: FLINT's of fractions, and BLAS's.
_FLINT_SPEED, _BLAS_SPEED = 30, 100
# In cells of a dense array: the time of a term in NumPy, that of a term in SciPy, and that of calling SciPy.
_NUMPY_TERM_COST, _SCIPY_TERM_COST, _SCIPY_CALL_COST = 8, 0.5, 500_000
# A product that uses each entry of its right factor this often may have dense blocks, which halving finds.
_DENSE_BLOCK_REUSE = 100
# `distinct` counts instead of sorting while the largest item is below 4 × the number of items + 1000.
_COUNTED_RANGE_PER_ITEM, _COUNTED_RANGE = 4, 1000


class Sparse:
    """Row i has the entries from `starts[i]` up to `starts[i + 1]` of `columns` and `values`.

    That is SciPy's compressed row format, which cannot hold exact numbers. `counts` has the rows' lengths.
    """

    def __init__(
        self, starts: Array, columns: Array, values: Array, width: int, prime: int, is_ones: bool = False
    ) -> None:
        self.starts, self.columns, self.values, self.width, self.prime = starts, columns, values, width, prime
        self.height, self.counts = len(starts) - 1, starts[1:] - starts[:-1]
        self.is_ones = is_ones  # known to have only ones as values, which spares multiplications

    @classmethod
    def of_entries(
        cls, shape: tuple[int, int], rows: Array, columns: Array, values: Array, prime: int
    ) -> Sparse:
        """The matrix that sums the values in each cell, with zeros left out and each row in order."""
        keys = rows * shape[1] + columns
        is_ordered = (keys[1:] > keys[:-1]).all()
        if not is_ordered:
            order = keys.argsort(kind="stable")
            firsts = np.flatnonzero(np.diff(keys[order], prepend=-1))  # where each run of one key begins
            rows, columns = rows[order[firsts]], columns[order[firsts]]
            values = np.add.reduceat(values[order], firsts)
            values = values % prime if prime else values
        kept = values.astype(bool)
        if not kept.all():
            rows, columns, values = rows[kept], columns[kept], values[kept]
        return cls(rows.searchsorted(np.arange(shape[0] + 1)), columns, values, shape[1], prime)

    @classmethod
    def of_vectors(cls, vectors: Collection[Vector], width: int, prime: int = 0) -> Sparse:
        """The matrix with these dictionaries as its rows. Their columns stay in the order that they have."""
        starts = offsets(np.fromiter(map(len, vectors), np.int64))
        values = np.fromiter(chain.from_iterable(map(dict.values, vectors)), np.int64 if prime else object)
        return cls(starts, np.fromiter(chain.from_iterable(vectors), np.int64), values, width, prime)

    @classmethod
    def of_dense(cls, table: Array, prime: int) -> Sparse:
        kept = table.astype(bool)
        columns = np.broadcast_to(np.arange(table.shape[1]), table.shape)[kept]
        return cls(offsets(kept.sum(axis=1)), columns, table[kept], table.shape[1], prime)

    def as_matrix(self, names: Sequence[int]) -> Matrix:
        """The non-zero rows as dictionaries, with row i stored under `names[i]`."""
        columns, values = self.columns.tolist(), self.values.tolist()
        return {
            name: dict(zip(columns[start:end], values[start:end], strict=True))
            for name, (start, end) in zip(names, pairwise(self.starts.tolist()), strict=True)
            if start < end
        }

    def entry_rows(self) -> Array:
        """The row of each entry."""
        return np.arange(self.height).repeat(self.counts)

    def with_columns(self, columns: Array, width: int) -> Sparse:
        """The same values in the same rows, with entry i moved to `columns[i]`."""
        return Sparse(self.starts, columns, self.values, width, self.prime, self.is_ones)

    def with_values(self, values: Array) -> Sparse:
        return Sparse(self.starts, self.columns, values, self.width, self.prime)

    def _with_entries(self, starts: Array, entries: Array | slice) -> Sparse:
        """The matrix of these entries, in rows that begin at `starts`."""
        return Sparse(
            starts, self.columns[entries], self.values[entries], self.width, self.prime, self.is_ones
        )

    def take(self, rows: Array, is_wanted: Array | bool = True) -> Sparse:
        """These rows, in this order, with an empty one in place of each that is not wanted."""
        counts = self.counts[rows] * is_wanted
        return self._with_entries(offsets(counts), _ranges(self.starts[rows], counts))

    def between(self, first: int, last: int) -> Sparse:
        """The rows from `first` up to, but not including, `last`."""
        starts = self.starts[first : last + 1]
        return self._with_entries(starts - starts[0], slice(starts[0], starts[-1]))

    def where(self, kept: Array) -> Sparse:
        """The matrix with only the entries for which `kept` is true."""
        return self._with_entries(offsets(kept)[self.starts], kept)

    def transposed(self) -> Sparse:
        # NumPy sorts short integers in linear time.
        order = self.columns.astype(np.min_scalar_type(self.width)).argsort(kind="stable")
        starts = offsets(np.bincount(self.columns, minlength=self.width))
        return Sparse(starts, self.entry_rows()[order], self.values[order], self.height, self.prime)

    def by_block(self, blocks: Array) -> tuple[Sparse, Array, Array]:
        """Give each block of rows columns of its own. Row i is in the block `blocks[i]`.

        There is a new column for each pair of a block and an old column that the block uses. So one product
        can multiply each block by a different matrix, if its right factor has a row for each of those pairs.
        Returns the matrix, and the block and the old column of each new column. For example, the rows (a, b)
        and (0, c) in the blocks 0 and 1 become (a, b, 0) and (0, 0, c), with the blocks 0, 0, 1 and the old
        columns 0, 1, 1.
        """
        keys, columns = distinct(blocks.repeat(self.counts) * self.width + self.columns)
        return self.with_columns(columns, len(keys)), keys // self.width, keys % self.width

    @cached_property
    def keys(self) -> Array:
        """The key of each entry's cell."""
        return (np.arange(self.height) * self.width).repeat(self.counts) + self.columns

    @cached_property
    def _entry_at(self) -> Array:
        """For each key, the entry in that cell, or −1."""
        table = np.full(self.height * self.width, -1)
        table[self.keys] = np.arange(len(self.columns))
        return table

    def find(self, keys: Array) -> tuple[Array, Array]:
        """For each key, the entry in that cell and whether there is one. Each row must be in order."""
        if self.height * self.width > min(_MOST_TABLE_CELLS, _TABLE_CELLS_PER_ENTRY * len(self.columns)):
            return locate(self.keys, keys)
        entries = self._entry_at[keys]
        return entries, entries >= 0

    def dense(self, kind: type) -> Array:
        table: Array = np.zeros(self.height * self.width, kind)
        table[self.keys] = self.values
        return table.reshape(self.height, self.width)

    def scaled(self, values: Array, entries: Array) -> Array:
        """`values[i]` times the value of the entry `entries[i]`, for each i."""
        if self.is_ones:
            return values
        products: Array = values * self.values[entries]
        return products % self.prime if self.prime else products

    def __matmul__(self, other: Sparse) -> Sparse:
        """The product, by whichever method is estimated to be quickest."""
        counts = other.counts[self.columns]  # for each entry, how many it is multiplied by
        terms = int(counts.sum())
        if terms > _SETUP_TERMS + _FEW_TERMS_PER_ENTRY * len(counts):
            if self.height <= _FEW_ROWS and (scale := _long_denominator(self.values)):
                # Each sum of fractions takes a greatest common divisor. So multiply the common denominator
                # out first, and divide by it at the end.
                whole = self.with_values(self.values * scale) @ other
                return whole.with_values(whole.values * (1 / scale))  # a `Ratio` cannot be divided
            if (result := _library_product(self, other, terms)) is not None:
                return result
        if terms > max(_MOST_TERMS, _FEW_TERMS_PER_ENTRY * len(counts)) and self.height > 1:
            # Halving bounds the memory, and finds the dense blocks of a block diagonal product.
            half = self.height // 2
            return stack([self.between(0, half) @ other, self.between(half, self.height) @ other])
        return _product_by_terms(self, other, counts)


def _product_by_terms(left: Sparse, right: Sparse, counts: Array) -> Sparse:
    """Form every term, and add up those of each cell. Entry i of `left` meets `counts[i]` of `right`."""
    # For each term: its row, its value in `left`, and its entry of `right`.
    rows, values, entries = left.entry_rows(), left.values, right.starts[left.columns]
    if (counts != 1).any():
        rows, values, entries = rows.repeat(counts), values.repeat(counts), _ranges(entries, counts)
    values = right.values[entries] if left.is_ones else right.scaled(values, entries)
    return Sparse.of_entries((left.height, right.width), rows, right.columns[entries], values, left.prime)


def _long_denominator(values: Array) -> Any:
    """The common denominator of rational values, if that of the first is long, and otherwise None."""
    if type(values[0]) is not fmpq or values[0].q.bit_length() < _LONG_BITS or {*map(type, values)} != {fmpq}:
        return None
    return fmpq(reduce(fmpz.lcm, (value.q for value in values)))


def _library_product(left: Sparse, right: Sparse, terms: int) -> Sparse | None:
    """The product by FLINT, BLAS or SciPy, or None if it is better formed in halves or term by term."""
    width = right.width
    # Leave out the rows and columns that take no part, which can make the rest dense.
    inners, inner_of = distinct(left.columns)
    left, right = left.with_columns(inner_of, len(inners)), right.take(inners)
    columns, column_of = distinct(right.columns)
    right = right.with_columns(column_of, len(columns))
    result = _modular_product(left, right, terms) if left.prime else _exact_product(left, right, terms)
    return None if result is None else result.with_columns(columns[result.columns], width)


def _dense_cost(left: Sparse, right: Sparse, speed: int) -> int:
    """The time of a dense product, in units of the time to fill one cell.

    The cells are those of both factors and the result. `speed` multiplications take one unit.
    """
    cells = (left.height + right.width) * left.width + left.height * right.width
    return cells + left.height * left.width * right.width // speed


def _exact_product(left: Sparse, right: Sparse, terms: int) -> Sparse | None:
    """The dense product by FLINT, or None if the factors are too sparse or have rational functions."""
    is_too_sparse = terms < _dense_cost(left, right, _FLINT_SPEED)
    if is_too_sparse or Ratio in map(type, chain(left.values, right.values)):
        return None
    first, second = (fmpq_mat(m.height, m.width, m.dense(object).ravel().tolist()) for m in (left, right))
    table = np.fromiter((first * second).entries(), object)
    return Sparse.of_dense(table.reshape(left.height, right.width), 0)


def _modular_product(left: Sparse, right: Sparse, terms: int) -> Sparse | None:
    """The product of residues by BLAS or by SciPy, or None if neither pays."""
    prime = left.prime
    sparse_cost = min(_NUMPY_TERM_COST * terms, _SCIPY_TERM_COST * terms + _SCIPY_CALL_COST)
    if _dense_cost(left, right, _BLAS_SPEED) < sparse_cost:
        return Sparse.of_dense(dense_product(left.dense(np.float64), right.dense(np.float64), prime), prime)
    may_have_dense_blocks = (
        terms > max(_MOST_TERMS, _DENSE_BLOCK_REUSE * len(right.columns)) and left.height > 1
    )
    if terms < _SCIPY_TERMS or may_have_dense_blocks or left.width >= _INTEGER_TERMS:
        return None
    product = as_scipy(left) @ as_scipy(right)
    product.data %= prime
    product.eliminate_zeros()
    product.sort_indices()
    return Sparse(product.indptr.astype(np.int64), product.indices, product.data, right.width, prime)


def dense_product(left: Array, right: Array, prime: int) -> Array:
    """The product modulo the prime of two arrays of residues held as floats. No operation rounds."""
    parts = (slice(start, start + _FLOAT_TERMS) for start in range(0, len(right), _FLOAT_TERMS))
    total = np.asarray(sum((left[:, part] @ right[part]).astype(np.int64) % prime for part in parts))
    return total if len(right) <= _FLOAT_TERMS else total % prime


def as_scipy(matrix: Sparse) -> Any:
    from scipy.sparse import csr_array  # slow to import, and small models never need it

    return csr_array((matrix.values, matrix.columns, matrix.starts), shape=(matrix.height, matrix.width))


def stack(parts: Sequence[Sparse]) -> Sparse:
    """The rows of all the parts, in order."""
    starts = offsets(np.concatenate([part.counts for part in parts]))
    columns, values = np.concatenate([p.columns for p in parts]), np.concatenate([p.values for p in parts])
    return Sparse(starts, columns, values, parts[0].width, parts[0].prime)


def entrywise(left: Sparse, left_rows: Array, right: Sparse, right_rows: Array) -> Sparse:
    """Row i is the entrywise product of row `left_rows[i]` of `left` and row `right_rows[i]` of `right`.

    The side with fewer entries is looked up in the other, so both must have each row in order.
    """
    if left.counts[left_rows].sum() > right.counts[right_rows].sum():
        left, left_rows, right, right_rows = right, right_rows, left, left_rows
    fewer = left.take(left_rows)
    places, found = right.find((right_rows * right.width).repeat(fewer.counts) + fewer.columns)
    if not found.all():
        fewer, places = fewer.where(found), places[found]
    values = right.values[places] if left.is_ones else right.scaled(fewer.values, places)
    return Sparse(fewer.starts, fewer.columns, values, fewer.width, fewer.prime)


def batches(work: Array, most: int) -> list[slice]:
    """Slices that cut items into consecutive runs of about `most` work each. Item i costs `work[i]`.

    An item that costs `most` or more by itself always begins a new run.
    """
    if work.sum() <= most:
        return [slice(0, len(work))]
    run_of_item = offsets(work)[:-1] // most
    cuts = np.flatnonzero(np.diff(run_of_item, prepend=-1) | (work >= most)).tolist()
    return [slice(first, last) for first, last in pairwise([*cuts, len(work)])]


def _ranges(starts: Array, counts: Array) -> Array:
    """`counts[0]` whole numbers from `starts[0]` on, then `counts[1]` from `starts[1]` on, and so on."""
    numbers: Array = (starts + counts - counts.cumsum()).repeat(counts)
    numbers += np.arange(len(numbers))
    return numbers


def offsets(counts: Array) -> Array:
    """0 and then the running sums: where each run of these lengths begins, and where the last ends."""
    sums = np.zeros(len(counts) + 1, np.int64)
    counts.cumsum(out=sums[1:])
    return sums


def distinct(items: Array) -> tuple[Array, Array]:
    """The distinct items in order, and the position of each item among them. None may be negative."""
    if len(items) and items.max() < _COUNTED_RANGE_PER_ITEM * len(items) + _COUNTED_RANGE:
        is_present = np.bincount(items).astype(bool)
        return is_present.nonzero()[0], offsets(is_present)[items]
    return np.unique(items, return_inverse=True)


def locate(keys: Array, wanted: Array) -> tuple[Array, Array]:
    """Where each wanted item is in the increasing `keys`, and whether it is there at all."""
    places = keys.searchsorted(wanted)
    if not len(keys):
        return places, np.zeros(len(places), bool)
    return places, keys.take(places, mode="clip") == wanted
