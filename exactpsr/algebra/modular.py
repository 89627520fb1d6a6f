"""Arithmetic modulo a prime, in float64 so that it runs in BLAS.

Residues are whole numbers of size about p/2 < 2^19. A product is then about 2^38, and a sum of 2^14
products is below 2^53, so every float operation here is exact. A matrix is a NumPy array, or a SciPy
CSR array when it is large and mostly zero; small models never pay for importing SciPy.
"""

from __future__ import annotations

import itertools
import random
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from flint import fmpq, fmpz

from exactpsr.algebra.functions import value_at
from exactpsr.algebra.sparse import Floats, Indices, Scalar, SparseMatrix

Matrix: TypeAlias = Any

_EXACT_TERMS = 2**14
_ALWAYS_DENSE = 2**18
_SPARSE_SHARE = 0.08
_CACHE_ENTRIES = 2**15


class UnluckyPrimeError(Exception):
    """The prime divides a denominator, or the random point is a pole. Take another."""


def primes(first: int = 0) -> Iterator[int]:
    """The engine's primes, between 2^19 and 2^20. They are far apart, so as not to share bad luck."""
    for step in itertools.count(first):
        candidate = 2**20 - 1 - step * 7_918 % 2**19
        while not fmpz(candidate).is_prime():
            candidate -= 2
        yield candidate


class Modulus:
    """A prime, a random value for each of a model's parameters, and a seeded source of random vectors."""

    def __init__(self, prime: int, parameters: int = 0) -> None:
        self.prime = prime
        self._random = random.Random(prime)
        self.point = [fmpq(self._random.randrange(prime)) for _ in range(parameters)]

    def random(self, count: int) -> Floats:
        """Random non-zero residues."""
        bits = np.frombuffer(self._random.randbytes(4 * count), dtype="<u4")
        return self.reduce((bits % (self.prime - 1) + 1).astype(np.float64))

    def residue(self, value: Scalar) -> int:
        try:
            value = value_at(value, self.point)
            return int(value.p % self.prime) * pow(int(value.q % self.prime), -1, self.prime) % self.prime
        except (ValueError, ZeroDivisionError):
            raise UnluckyPrimeError from None

    def image(self, matrix: SparseMatrix) -> Matrix:
        table = self.reduce(np.array([self.residue(value) for value in matrix.values], dtype=np.float64))
        return assemble(matrix.shape, matrix.rows, matrix.columns, table[matrix.codes])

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
        if len(residues) < 128:
            return self.reduce(np.array([pow(int(x), -1, self.prime) for x in residues.tolist()], np.float64))
        power = np.ones(len(residues))
        for bit in f"{self.prime - 2:b}":
            power = self.reduce(power * power)
            power = self.reduce(power * residues) if bit == "1" else power
        return power

    def multiply(self, left: Matrix, right: Matrix) -> Matrix:
        if left.shape[1] <= _EXACT_TERMS:
            return self._reduced(left @ right)
        parts = (slice(start, start + _EXACT_TERMS) for start in range(0, left.shape[1], _EXACT_TERMS))
        return self._reduced(sum(self.multiply(left[:, part], right[part]) for part in parts))

    def subtract_product(self, total: Floats, left: Floats, right: Floats) -> Floats:
        """`total - left @ right` for dense matrices, in place, with one reduction where that is exact."""
        total -= left @ right if left.shape[1] <= _EXACT_TERMS else self.multiply(left, right)
        return self.reduce(total)

    def entrywise(self, left: Matrix, right: Matrix) -> Matrix:
        """The entrywise product, with broadcasting."""
        if is_dense(left) and is_dense(right):
            return self.reduce(left * right)
        return self._reduced((right.multiply(left) if is_dense(left) else left.multiply(right)).tocsr())

    def _reduced(self, matrix: Matrix) -> Matrix:
        if is_dense(matrix):
            return self.reduce(matrix)
        self.reduce(matrix.data)
        matrix.eliminate_zeros()
        return matrix


def is_dense(matrix: Matrix) -> bool:
    return isinstance(matrix, np.ndarray)


def dense(matrix: Matrix) -> Floats:
    result: Floats = matrix if is_dense(matrix) else matrix.toarray()
    return result


def transpose(matrix: Matrix) -> Matrix:
    return matrix.T if is_dense(matrix) else matrix.T.tocsr()


def assemble(shape: tuple[int, int], rows: Indices, columns: Indices, entries: Floats) -> Matrix:
    size = shape[0] * shape[1]
    if size > _ALWAYS_DENSE and len(entries) < _SPARSE_SHARE * size:
        from scipy.sparse import csr_array

        return csr_array((entries, (rows.astype(np.int32), columns.astype(np.int32))), shape=shape)
    matrix = np.zeros(shape)
    matrix[rows, columns] = entries
    return matrix


def stack(blocks: Sequence[Matrix]) -> Matrix:
    """The blocks' rows in one matrix, in the form that suits it."""
    size = sum(block.shape[0] for block in blocks) * blocks[0].shape[1]
    if size > _ALWAYS_DENSE:
        filled = sum(np.count_nonzero(block) if is_dense(block) else block.nnz for block in blocks)
        if filled < _SPARSE_SHARE * size:
            from scipy.sparse import csr_array, vstack

            return vstack([csr_array(block) for block in blocks], format="csr")
    return dense(blocks[0]) if len(blocks) == 1 else np.concatenate([dense(block) for block in blocks])


def used_rows(matrix: Matrix) -> Indices:
    return np.flatnonzero(matrix.any(axis=1) if is_dense(matrix) else np.diff(matrix.tocsr().indptr))


def used_columns(matrix: Matrix) -> Indices:
    return np.flatnonzero(matrix.any(axis=0) if is_dense(matrix) else np.bincount(matrix.tocsr().indices))


def take_columns(matrix: Matrix, columns: Indices) -> Floats:
    """A dense copy of some columns."""
    return dense(matrix.take(columns, axis=1) if is_dense(matrix) else matrix[:, columns])
