"""Arithmetic modulo a prime near 2^20, in float64 so that it runs in BLAS.

A *residue* is held as the whole number nearest to zero, so its size is at most about p/2 < 2^19. A product is
then about 2^38, and a sum of 2^14 products is below 2^53, so every float operation here is exact. A product's
*terms* are its multiplications.
"""

from __future__ import annotations

import itertools
import random
from collections.abc import Iterator, Sequence
from typing import cast

import numpy as np
from flint import fmpq, fmpz

from exactpsr import limits
from exactpsr.algebra.functions import value_at
from exactpsr.algebra.matrices import (
    Matrix,
    assemble,
    compressed,
    dense,
    is_dense,
    joined_by,
    product,
    product_terms,
    row_sizes,
    sparse,
    spread_columns,
    stack_sparse,
    without_zero_columns,
)
from exactpsr.algebra.sparse import Floats, Indices, Scalar, SparseMatrix

# So many products can be summed exactly, as above.
_EXACT_TERMS = 2**14
# Reducing makes four passes over an array, so it takes pieces that stay in the processor's cache: 256 KB.
_CACHE_ENTRIES = 2**15
# From this many residues on, forty passes of NumPy invert them sooner than Python does one by one.
_MANY_INVERSES = 128
# A sparse product has dense blocks worth finding if it has this many terms, and this many for each entry of
# its left factor.
_MANY_TERMS = 2**20
_TERMS_PER_ENTRY = 12
# BLAS does about this many terms in the time that a sparse product takes for one.
_BLAS_SPEEDUP = 40
# A dense block has at most so many rows, to bound its memory, and at least so many entries, to be worth the
# overhead of its own NumPy calls.
_BLOCK_ROWS = 1024
_LEAST_BLOCK_ENTRIES = 2**11
# The distance between the starts of successive searches for a prime. It is even, so they are all odd, and
# half of it is odd, so they wrap around to every odd number of the range before one comes again.
_PRIME_STRIDE = 7_918


class UnluckyPrimeError(Exception):
    """The prime divides a denominator, or the random point is a pole. Take another."""


def primes(first: int = 0) -> Iterator[int]:
    """An endless, fixed sequence of primes from about 2^19 to 2^20, without its `first` so many.

    Each is the largest prime up to a starting point, which moves down by `_PRIME_STRIDE` and wraps around.
    Successive ones are far apart, so as not to share bad luck.
    """
    for step in itertools.count(first):
        candidate = 2**20 - 1 - step * _PRIME_STRIDE % 2**19
        while not fmpz(candidate).is_prime():
            candidate -= 2
        yield candidate


class Modulus:
    """A prime, a random value for each of a model's parameters, and a seeded source of random vectors.

    A `Matrix` of residues is a NumPy array, or a SciPy CSR array.
    """

    def __init__(self, prime: int, parameters: int = 0) -> None:
        self.prime = prime
        self._random = random.Random(prime)
        self.point = [fmpq(self._random.randrange(prime)) for _ in range(parameters)]

    def random(self, count: int) -> Floats:
        """Random non-zero residues."""
        bits = np.frombuffer(self._random.randbytes(4 * count), dtype="<u4")
        return self.reduce((bits % (self.prime - 1) + 1).astype(np.float64))

    def residues(self, values: Sequence[Scalar]) -> Floats:
        """The residues of exact numbers, with any parameters at `point`."""
        try:
            at_point = [value_at(value, self.point) for value in values] if self.point else values
        except ZeroDivisionError:
            raise UnluckyPrimeError from None
        prime, numbers = fmpz(self.prime), cast("Sequence[fmpq]", at_point)
        numerators = np.array([int(number.p % prime) for number in numbers], dtype=np.float64)
        denominators = [int(number.q % prime) for number in numbers]
        if not all(denominators):
            raise UnluckyPrimeError
        return self.reduce(numerators * self.inverse(np.array(denominators, dtype=np.float64)))

    def image(self, matrix: SparseMatrix) -> Matrix:
        """The residues of an exact matrix."""
        return assemble(matrix.shape, matrix.rows, matrix.columns, self.residues(matrix.values)[matrix.codes])

    def reduce(self, array: Floats) -> Floats:
        """Replace each entry by its residue nearest to zero, in place."""
        if array.size > 2 * _CACHE_ENTRIES and (array.flags.c_contiguous or array.flags.f_contiguous):
            flat = array.ravel(order="K")
            for start in range(0, array.size, _CACHE_ENTRIES):
                self.reduce(flat[start : start + _CACHE_ENTRIES])
            return array
        multiples = array * (1 / self.prime)
        np.rint(multiples, out=multiples)
        multiples *= self.prime
        array -= multiples
        return array

    def inverse(self, residues: Floats) -> Floats:
        """Each non-zero residue's inverse; for many at once, by Fermat's little theorem."""
        if len(residues) < _MANY_INVERSES:
            return self.reduce(np.array([pow(int(x), -1, self.prime) for x in residues.tolist()], np.float64))
        # The inverse is the power p − 2, found by squaring and multiplying.
        power = np.ones(len(residues))
        for bit in f"{self.prime - 2:b}":
            power = self.reduce(power * power)
            power = self.reduce(power * residues) if bit == "1" else power
        return power

    def directions(self, rows: Floats) -> Indices:
        """A key for each non-zero row of four residues. Two rows share a key if they are proportional.

        Each row is divided by its first non-zero residue, so (0, 2, 4, 6) and (0, 3, 6, 9) both become
        (0, 1, 2, 3). Four such residues are as many as fit in one 64-bit integer.
        """
        leading = rows[np.arange(len(rows)), (rows != 0).argmax(axis=1)]
        scaled = (rows * self.inverse(leading)[:, None]).astype(np.int64) % self.prime
        # The first residue is now 0 or 1, and the other three have 20 bits each.
        return np.asarray(scaled @ 2 ** np.array([60, 40, 20, 0]))

    def multiply(self, left: Matrix, right: Matrix) -> Matrix:
        """The matrix product. It is sparse only if both factors are."""
        if is_dense(left) or is_dense(right):
            limits.require(
                left.shape[0] * right.shape[1], limits.BASIS_ENTRIES, "entries in one dense matrix"
            )
        elif product_terms(left, right) > max(_MANY_TERMS, _TERMS_PER_ENTRY * left.nnz):
            return self._multiply_by_blocks(left, right)
        return self._multiply(left, right)

    def subtract_product(self, total: Matrix, left: Matrix, right: Matrix) -> Matrix:
        """`total - left @ right`. A dense `total` is changed in place."""
        is_exact_in_floats = is_dense(left) and is_dense(right) and left.shape[1] <= _EXACT_TERMS
        subtracted = left @ right if is_exact_in_floats else self.multiply(left, right)
        if not is_dense(total):
            return self._reduced(total - subtracted)
        total -= dense(subtracted)
        return self.reduce(total)

    def scale_columns(self, matrix: Matrix, factors: Floats) -> Matrix:
        """The matrix with column `j` times `factors[j]`."""
        if is_dense(matrix):
            return self.reduce(matrix * factors)
        parts = matrix.data * factors[matrix.indices], matrix.indices.copy(), matrix.indptr.copy()
        return self._reduced(compressed(parts, shape=matrix.shape))

    def _multiply(self, left: Matrix, right: Matrix) -> Matrix:
        """The product, in a way that keeps its sums exact however long they are."""
        most_terms = left.shape[1]
        if most_terms > _EXACT_TERMS and not is_dense(left):
            most_terms = row_sizes(left).max(initial=0)
        if most_terms <= _EXACT_TERMS:
            return self._reduced(product(left, right))
        if is_dense(left):
            parts = (slice(start, start + _EXACT_TERMS) for start in range(0, left.shape[1], _EXACT_TERMS))
            return self._reduced(sum(self._multiply(left[:, part], right[part]) for part in parts))
        # SciPy is as quick in 64-bit integers, which hold 2^24 products: more than there can be states.
        whole = left.astype(np.int64) @ right.astype(np.int64)
        values = whole if is_dense(whole) else whole.data
        values %= self.prime
        return self._reduced(whole.astype(np.float64))

    def _multiply_by_blocks(self, left: Matrix, right: Matrix) -> Matrix:
        """The product of two sparse matrices, with the parts that are nearly dense done by BLAS.

        Such a part is a group of rows of `left` that use much the same columns, as the beliefs after one
        observation do. Without its zero columns, the group is a small dense matrix.
        """
        products, order, is_pending = [], [], np.ones(left.shape[0], dtype=bool)
        for rows in _similar_rows(left):
            # `inner` and `outer` are the columns of `left` and of `right` that this group uses. `first` is
            # rows × inner, and `second` is inner × outer.
            inner, first = without_zero_columns(left[rows])
            outer, second = without_zero_columns(right[inner])
            sparse_terms = row_sizes(second)[first.indices].sum()
            if len(rows) * len(inner) * len(outer) < _BLAS_SPEEDUP * sparse_terms:
                block = sparse(self._multiply(dense(first), dense(second)))
                products.append(spread_columns(block, outer, right.shape[1]))
                order.append(rows)
                is_pending[rows] = False
        others = np.flatnonzero(is_pending)
        products.append(self._multiply(left[others], right))
        return stack_sparse(products)[np.argsort(np.concatenate([*order, others]))]

    def _reduced(self, matrix: Matrix) -> Matrix:
        """A matrix of either form with its entries reduced, in place."""
        if is_dense(matrix):
            return self.reduce(matrix)
        self.reduce(matrix.data)
        matrix.eliminate_zeros()
        return matrix


def _similar_rows(matrix: Matrix) -> Iterator[Indices]:
    """Large groups of a sparse matrix's rows that seem to use the same columns. A bad guess only costs time.

    Only a row's first and last columns are looked at. Rows are in one group if a chain of shared ends joins
    them: those with the ends (0, 5), (0, 7) and (2, 7) are, and one with (3, 6) is not.
    """
    sizes = row_sizes(matrix)
    rows = np.flatnonzero(sizes)
    first, last = (end.reduceat(matrix.indices, matrix.indptr[rows]) for end in (np.minimum, np.maximum))
    # Rows whose sizes differ by a factor of 16 stay apart, so that one long row cannot widen a block.
    size_classes = np.log2(sizes[rows]).astype(int) // 4
    # A key is a chain of ends and a size class, as one number.
    keys = joined_by(first, last, matrix.shape[1])[first] * (size_classes.max(initial=0) + 1) + size_classes
    labels = np.unique(keys, return_inverse=True)[1]  # each row's group
    # The rows of the groups that have enough entries, and then those rows sorted by group.
    kept = np.flatnonzero(np.bincount(labels, sizes[rows])[labels] >= _LEAST_BLOCK_ENTRIES)
    order = kept[np.lexsort((first[kept], labels[kept]))]
    for group in np.split(rows[order], np.flatnonzero(np.diff(labels[order])) + 1):
        # With fewer rows, an entry of the other factor is used too seldom to be worth making dense.
        if len(group) >= _TERMS_PER_ENTRY:
            yield from np.array_split(group, 1 + len(group) // _BLOCK_ROWS)
