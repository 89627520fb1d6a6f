"""From a span modulo a prime to an exact echelon basis. The result is a guess until it is checked.

Only the reduced basis is *lifted* from residues to fractions, because its entries are far shorter than those
of the vectors that were found. Most are ±1, which one prime shows. Short fractions come from a few more
primes, by the Chinese remainder theorem. Long ones, and rational functions, come from exact elimination.

A basis falls into *blocks*: groups of rows that share no column with the others. A block that has only 0 and
±1 needs no further work.

Real bases repeat a few numbers, so entries are given as *codes*: indices into a list of the distinct values.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np
from flint import fmpq

from exactpsr.algebra.closure import Span
from exactpsr.algebra.echelon import Echelon, ModularBasis, independent_rows
from exactpsr.algebra.exact import Subspace
from exactpsr.algebra.matrices import Matrix, joined_by, take_columns
from exactpsr.algebra.modular import Modulus, UnluckyPrimeError, primes
from exactpsr.algebra.sparse import ONE, Indices, Scalar, SparseMatrix, Vector

# FLINT's exact elimination is quicker than further primes for a basis of up to this many entries, and for one
# that needs more than this many primes. It lifts p-adically, and has no cap on the length of the entries.
_SMALL_ENTRIES = 10_000
_MOST_LIFTING_PRIMES = 32
# A narrower basis is lifted whole, since finding its blocks would cost more, SciPy's import included.
_FEW_COLUMNS = 2**10
# Exact elimination visits the zeros too. So a basis n times sparser than this gets n times the primes.
_CELLS_PER_ENTRY = 4
# A random residue passes for a fraction about once in this many tries.
_TRIES_PER_FALSE_FRACTION = 2**24
_UNITS = [ONE, -ONE]


def lift(
    span: Span,
    modulo: Callable[[Sequence[int], int, Indices], Matrix] | None,
    exactly: Callable[[Sequence[int]], list[Vector]],
) -> Subspace:
    """The exact space of a span that has entries other than 0 and ±1, so that `lift_units` gave None.

    Each vector of the span is that of a test or a history, which is named by its *node*: its number in the
    search's tree of sequences. So the vectors can be computed again. `exactly(nodes)` gives them in exact
    numbers, and `modulo(nodes, prime, columns)` gives those columns of them modulo another prime. Without
    `modulo`, no further primes are tried.
    """
    basis = span.basis
    if span.rank * (span.rank + len(set(basis.columns.tolist()))) <= _SMALL_ENTRIES:
        return Subspace.spanned_by(exactly(span.nodes), basis.width)
    # Narrow the work to the blocks that need it: their `columns`, their entries (`cells`, which index
    # `basis.values`), and the `nodes` of enough vectors to span them.
    columns = _columns_to_lift(basis)
    cells, nodes = np.flatnonzero(np.isin(basis.columns, columns)), span.nodes
    if len(columns) < basis.width:
        needed = independent_rows(take_columns(span.vectors, columns), basis.modulus)
        nodes = [nodes[index] for index in needed.tolist()]
    # In the narrowed basis, an entry's *place* is its row's pivot × the width + its column. Places let the
    # entries be matched with those of another elimination.
    pivots = columns.searchsorted(basis.pivots[basis.rows[cells]])
    places = pivots * len(columns) + columns.searchsorted(basis.columns[cells])
    lifted = None
    if modulo and not basis.modulus.point:  # residues at one point cannot give functions of the parameters
        sparsity = max(1, len(nodes) * len(columns) // (_CELLS_PER_ENTRY * len(cells)))
        lifted = _lift_by_remainders(
            basis.values[cells],
            places,
            basis.modulus.prime,
            lambda prime: modulo(nodes, prime, columns),
            _MOST_LIFTING_PRIMES * sparsity,
        )
    codes, values = lifted or _lift_exactly(exactly(nodes), columns, places)
    all_codes = _unit_codes(basis)
    all_codes[cells] = len(_UNITS) + codes
    return _subspace(basis, all_codes, [*_UNITS, *values])


def lift_units(basis: ModularBasis) -> Subspace | None:
    """The basis, if its entries are all 0 and ±1, as they are for most real models."""
    if not len(basis.values):
        return _subspace(basis, basis.values, [])
    return _subspace(basis, _unit_codes(basis), _UNITS) if _is_unit(basis).all() else None


def _is_unit(basis: ModularBasis) -> Indices:
    """For each of the basis's entries, whether its residue is that of 1 or −1."""
    return np.asarray((basis.values == 1) | (basis.values == basis.modulus.prime - 1))


def _unit_codes(basis: ModularBasis) -> Indices:
    """For each entry that is 1 or −1, its index in `_UNITS`."""
    return np.where(basis.values == 1, 0, 1)


def _columns_to_lift(basis: ModularBasis) -> Indices:
    """The columns, pivots included, of the blocks with entries other than 0 and ±1.

    A basis of few columns is taken as one block, apart from its rows that are unit vectors.
    """
    pivots = basis.pivots[basis.rows]
    if basis.width <= _FEW_COLUMNS:
        return np.union1d(pivots, basis.columns)
    labels = joined_by(pivots, basis.columns, basis.width)
    return np.flatnonzero(np.isin(labels, labels[pivots[~_is_unit(basis)]]))


def _lift_by_remainders(
    residues: Indices, places: Indices, first_prime: int, vectors: Callable[[int], Matrix], most_primes: int
) -> tuple[Indices, list[Scalar]] | None:
    """The basis's entries at `places` (pivot × width + column), as codes into a list of fractions.

    They have these `residues` modulo the `first_prime`. For each further prime, `vectors(prime)` are
    eliminated again, and the Chinese remainder theorem joins their residues to the earlier ones. That ends
    once each remainder is that of a short fraction. None if `most_primes` are too few.
    """
    # Entry i is `remainders[codes[i]]` modulo the `product` of the primes so far.
    distinct, codes = np.unique(residues, return_inverse=True)
    remainders, product = distinct.tolist(), first_prime
    for prime in itertools.islice(primes(), most_primes):
        if product % prime == 0:
            continue
        try:
            rows = vectors(prime)
        except UnluckyPrimeError:
            continue
        echelon = Echelon(rows.shape[1], Modulus(prime))
        echelon.insert(rows)
        other = echelon.basis()
        found = other.pivots[other.rows] * other.width + other.columns
        if other.rank < rows.shape[0] or not np.isin(found, places).all():
            continue  # the basis has another shape modulo this prime
        residues = np.zeros(len(places), dtype=np.int64)
        residues[places.searchsorted(found)] = other.values
        # Entries go on sharing a code if they have the same pair of old code and new residue.
        pairs, codes = np.unique(codes * prime + residues, return_inverse=True)
        inverse = pow(product, -1, prime)
        earlier = (remainders[code] for code in (pairs // prime).tolist())
        remainders = [
            old + product * ((new - old) * inverse % prime)
            for old, new in zip(earlier, (pairs % prime).tolist(), strict=True)
        ]
        product *= prime
        values = list(itertools.takewhile(bool, (_fraction(value, product) for value in remainders)))
        if len(values) == len(remainders):
            return codes, list(values)
    return None


def _lift_exactly(vectors: list[Vector], columns: Indices, places: Indices) -> tuple[Indices, list[Scalar]]:
    """The entries at `places` as codes and values, by exact elimination of the vectors at `columns`."""
    position = {column: index for index, column in enumerate(columns.tolist())}
    narrowed = [{position[c]: value for c, value in vector.items() if c in position} for vector in vectors]
    space = Subspace.spanned_by(narrowed, len(columns))
    found = np.array(space.pivots)[space.rest.rows] * len(columns) + space.rest.columns
    if not np.array_equal(found, places):
        raise UnluckyPrimeError
    return space.rest.codes, list(space.rest.values)


def _fraction(residue: int, modulus: int) -> fmpq:
    """The short fraction with this residue, by Euclid's algorithm, or zero if there is none."""
    bound = math.isqrt(modulus // _TRIES_PER_FALSE_FRACTION)
    # Throughout, numerator ≡ denominator × residue, and the pair before it has the same property.
    previous, numerator = modulus, residue
    before, denominator = 0, 1
    while numerator > bound:
        quotient = previous // numerator
        previous, numerator = numerator, previous - quotient * numerator
        before, denominator = denominator, before - quotient * denominator
    return fmpq(numerator, denominator) if abs(denominator) <= bound else fmpq()


def _subspace(basis: ModularBasis, codes: Indices, values: Sequence[Scalar]) -> Subspace:
    """The exact space that has the shape of `basis`, with `values[codes[i]]` as its entry `i`."""
    rest = SparseMatrix((basis.rank, basis.width), basis.rows, basis.columns, codes, values)
    return Subspace(basis.pivots.tolist(), rest)
