"""From a span modulo a prime to an exact echelon basis. The result is a guess until it is checked.

Only the reduced basis is lifted, because its entries are far shorter than those of the vectors found.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np
from flint import fmpq

from exactpsr.algebra.closure import Span
from exactpsr.algebra.echelon import Echelon, Rows
from exactpsr.algebra.exact import Subspace
from exactpsr.algebra.modular import Matrix, Modulus, UnluckyPrimeError, primes
from exactpsr.algebra.operators import Path
from exactpsr.algebra.sparse import ONE, Indices, SparseMatrix, Vector

# Below this size FLINT's exact elimination beats setting up further primes, and past this many primes
# its p-adic lifting does. It has no cap on the length of the entries.
_SMALL_ENTRIES = 10_000
_MOST_PRIMES = 32
# A random residue passes for a fraction about once in this many tries.
_MARGIN = 2**24


def lift(
    span: Span,
    modulo: Callable[[int, Sequence[Path]], Matrix],
    exactly: Callable[[Sequence[Path]], list[Vector]],
) -> Subspace:
    """`modulo(prime, paths)` and `exactly(paths)` give the span's vectors again in other arithmetic."""
    echelon = span.echelon
    if guess := lift_units(echelon):
        return guess
    is_large = echelon.rank * (echelon.rank + len(echelon.canonical().columns)) > _SMALL_ENTRIES
    if is_large and not echelon.modulus.point:
        guess = _lift_by_remainders(span, modulo)
    return guess or Subspace.spanned_by(exactly(span.paths), echelon.width)


def lift_units(echelon: Echelon) -> Subspace | None:
    """The basis, if its entries are all 0 and ±1, as they are for most real models."""
    rows = echelon.canonical()
    cells = np.nonzero(rows.rest)
    is_negative = rows.rest[cells] == echelon.modulus.prime - 1
    if not (is_negative | (rows.rest[cells] == 1)).all():
        return None
    return _subspace(rows, echelon.width, cells, is_negative.astype(np.int64), [ONE, -ONE])


def _lift_by_remainders(span: Span, modulo: Callable[[int, Sequence[Path]], Matrix]) -> Subspace | None:
    first = span.echelon
    pivots, columns, rest = rows = first.canonical()
    cells = np.nonzero(rest)
    distinct, codes = np.unique(rest[cells], return_inverse=True)
    remainders, product = distinct.tolist(), first.modulus.prime
    for prime in itertools.islice(primes(), _MOST_PRIMES):
        if product % prime == 0:
            continue
        try:
            vectors = modulo(prime, span.paths)
        except UnluckyPrimeError:
            continue
        echelon = Echelon(first.width, Modulus(prime))
        echelon.insert(vectors)
        other_pivots, other_columns, rest = echelon.canonical()
        if not (np.array_equal(pivots, other_pivots) and np.array_equal(columns, other_columns)):
            continue
        # Cells that have agreed modulo every prime share one remainder.
        pairs, codes = np.unique(codes * prime + rest[cells], return_inverse=True)
        inverse = pow(product, -1, prime)
        earlier = (remainders[code] for code in (pairs // prime).tolist())
        remainders = [
            old + product * ((new - old) * inverse % prime)
            for old, new in zip(earlier, (pairs % prime).tolist(), strict=True)
        ]
        product *= prime
        values = list(itertools.takewhile(bool, (_fraction(value, product) for value in remainders)))
        if len(values) == len(remainders):
            return _subspace(rows, first.width, cells, codes, values)
    return None


def _fraction(residue: int, modulus: int) -> fmpq:
    """The short fraction with this residue, by Euclid's algorithm, or zero if there is none."""
    bound = math.isqrt(modulus // _MARGIN)
    (previous, numerator), (before, denominator) = (modulus, residue), (0, 1)
    while numerator > bound:
        quotient = previous // numerator
        previous, numerator = numerator, previous - quotient * numerator
        before, denominator = denominator, before - quotient * denominator
    return fmpq(numerator, denominator) if abs(denominator) <= bound else fmpq()


def _subspace(
    rows: Rows, width: int, cells: Sequence[Indices], codes: Indices, values: Sequence[fmpq]
) -> Subspace:
    rest = SparseMatrix.from_codes((len(rows.pivots), width), cells[0], rows.columns[cells[1]], codes, values)
    return Subspace(rows.pivots.tolist(), rest)
