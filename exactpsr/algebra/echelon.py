"""Reduced row echelon forms modulo a prime, grown a block of rows at a time.

Elimination halves its rows recursively, so nearly all of its work is matrix products. Rows and columns
that are zero take no part, so a model that splits into blocks costs about what its blocks cost.
"""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from exactpsr import limits
from exactpsr.algebra.modular import Matrix, Modulus, assemble, take_columns, used_columns, used_rows
from exactpsr.algebra.sparse import Floats, Indices

BLOCK_ROWS = 512
_LEAF_ROWS = 24
_SMALL_GROUP = 2**16
_NONE: Indices = np.empty(0, dtype=np.int64)


class Rows(NamedTuple):
    """Row `i` is 1 at `pivots[i]`, `rest[i]` at `columns`, and zero elsewhere."""

    pivots: Indices
    columns: Indices
    rest: NDArray[Any]

    def some(self, rows: Indices) -> Rows:
        return (
            self if len(rows) == len(self.pivots) else Rows(self.pivots[rows], self.columns, self.rest[rows])
        )

    def trimmed(self) -> Rows:
        used = self.rest.any(axis=0)
        return self if used.all() else Rows(self.pivots, self.columns[used], self.rest.compress(used, axis=1))


class Echelon:
    """The rows are kept in groups, each over its own columns. A dense space has a single group."""

    def __init__(self, width: int, modulus: Modulus) -> None:
        self.width, self.modulus, self.rank = width, modulus, 0
        self._groups: list[Rows] = []

    @property
    def pivots(self) -> Indices:
        return np.concatenate([_NONE, *(group.pivots for group in self._groups)])

    def copy(self) -> Echelon:
        """Inserting replaces groups and never changes one, so they can be shared."""
        return copy.copy(self)

    def scaled(self, factors: Floats) -> Echelon:
        """The space whose vectors are these, entry by entry times non-zero `factors`."""
        other, times = self.copy(), self.modulus.entrywise
        other._groups = [
            Rows(
                pivots,
                columns,
                times(times(rest, factors[columns]), self.modulus.inverse(factors[pivots])[:, None]),
            )
            for pivots, columns, rest in self._groups
        ]
        return other

    def insert(self, rows: Matrix, most: int | None = None) -> Indices:
        """Add the rows in order, until the rank is at least `most`. Returns those that raised the rank."""
        most = self.width if most is None else most
        candidates, kept = used_rows(rows), [_NONE]
        for start in range(0, len(candidates), BLOCK_ROWS):
            if self.rank < most:
                block = candidates[start : start + BLOCK_ROWS]
                kept.append(block[self._insert(rows if len(block) == rows.shape[0] else rows[block])])
        return np.concatenate(kept)

    def annihilator(self) -> Floats:
        """A random column whose product with every row is zero."""
        column = self.modulus.random(self.width)
        for pivots, columns, rest in self._groups:
            column[pivots] = -self.modulus.multiply(rest, column[columns])
        return column[:, None]

    def canonical(self) -> Rows:
        """The one form that every basis of this space leads to, with residues from 0 to the prime."""
        pivots, columns, rest = _joined(self._groups, _NONE)
        order = np.argsort(pivots)
        return Rows(pivots[order], columns, rest[order].astype(np.int64) % self.modulus.prime)

    @property
    def key(self) -> bytes:
        """Equal for equal spaces."""
        pivots, columns, rest = self.canonical()
        return b"".join(part.tobytes() for part in (np.array(rest.shape), pivots, columns, rest))

    def basis(self) -> Matrix:
        """The rows, in the order of `pivots`."""
        pivots, columns, rest = _joined(self._groups, _NONE)
        rows, places = np.nonzero(rest)
        return assemble(
            (self.rank, self.width),
            np.concatenate([np.arange(self.rank), rows]),
            np.concatenate([pivots, columns[places]]),
            np.concatenate([np.ones(self.rank), rest[rows, places]]),
        )

    def _insert(self, rows: Matrix) -> Indices:
        used = np.zeros(self.width, dtype=bool)
        used[used_columns(rows)] = True
        touched = [group.some(hit) for group in self._groups if len(hit := used[group.pivots].nonzero()[0])]
        used[self.pivots] = False
        known = _joined(touched, used.nonzero()[0])
        block = take_columns(rows, known.columns)
        if any(len(group.columns) for group in touched):
            self.modulus.subtract_product(block, take_columns(rows, known.pivots), known.rest)
        kept, pivots, block = _eliminate(block, self.modulus)
        if len(kept):
            block[np.arange(len(kept)), pivots] = 0
            self._add(Rows(known.columns[pivots], known.columns, block).trimmed())
        return kept

    def _add(self, new: Rows) -> None:
        """Clear the new pivots from the old rows. Those that change join the new rows' group."""
        is_pivot = np.zeros(self.width, dtype=bool)
        is_pivot[new.pivots] = True
        staying, changing = [], []
        for group in self._groups:
            changes = group.rest.compress(is_pivot[group.columns], axis=1).any(axis=1)
            if changes.all() or _entries(group, new) <= _SMALL_GROUP:
                changing.append(group)
            elif changes.any():
                changing.append(group.some(np.flatnonzero(changes)))
                staying.append(group.some(np.flatnonzero(~changes)).trimmed())
            else:
                staying.append(group)
        self.rank += len(new.pivots)
        if changing:
            pivots, columns, rest = _joined([*changing, new], new.pivots)
            old, places = len(pivots) - len(new.pivots), np.searchsorted(columns, new.pivots)
            _clear(rest[:old], places, rest[old:], self.modulus)
            rest[:old, places] = 0
            new = Rows(pivots, columns, rest).trimmed()
        self._groups = sorted([*staying, new], key=_entries)
        while len(self._groups) > 1 and _entries(*self._groups[:2]) <= _SMALL_GROUP:
            self._groups[:2] = [_joined(self._groups[:2], _NONE)]


def _entries(*groups: Rows) -> int:
    """At most how many entries these groups would have as one."""
    return sum(len(group.pivots) for group in groups) * sum(len(group.columns) for group in groups)


def _joined(groups: Sequence[Rows], more_columns: Indices) -> Rows:
    columns = np.bincount(np.concatenate([more_columns, *(group.columns for group in groups)])).nonzero()[0]
    if len(groups) == 1 and len(columns) == len(groups[0].columns):
        return groups[0]
    pivots = np.concatenate([_NONE, *(group.pivots for group in groups)])
    limits.require(len(pivots) * len(columns), limits.BASIS_ENTRIES, "entries in one echelon basis")
    rest, first = np.zeros((len(pivots), len(columns))), 0
    for group in groups:
        places = (
            slice(None) if len(group.columns) == len(columns) else np.searchsorted(columns, group.columns)
        )
        rest[first : first + len(group.pivots), places] = group.rest
        first += len(group.pivots)
    return Rows(pivots, columns, rest)


def independent_rows(rows: Matrix, modulus: Modulus, most: int | None = None) -> Indices:
    """The rows that do not depend on those before them; only the first `most`, if given."""
    return Echelon(rows.shape[1], modulus).insert(rows, most)[:most]


def _clear(rows: Floats, pivots: Indices, basis: Floats, modulus: Modulus) -> Floats:
    """Subtract from each of `rows`, in place, its entries at `pivots` times the rows of `basis`."""
    weights = rows.take(pivots, axis=1)
    touched = np.flatnonzero(weights.any(axis=1))
    if 2 * len(touched) > len(rows):
        modulus.subtract_product(rows, weights, basis)
    elif len(touched):
        rows[touched] = modulus.subtract_product(rows[touched], weights[touched], basis)
    return rows


def _eliminate(rows: Floats, modulus: Modulus) -> tuple[Indices, Indices, Floats]:
    """The first independent rows, their pivots, and their reduced form."""
    alive, columns = np.nonzero(rows.any(axis=1))[0], np.nonzero(rows.any(axis=0))[0]
    if not len(alive):
        return alive, columns, rows[:0]
    narrowed = 4 * len(columns) < 3 * rows.shape[1]
    block = rows[alive].take(columns, axis=1) if narrowed else rows[alive]
    if len(block) <= _LEAF_ROWS:
        kept, pivots, basis = _eliminate_few(block, modulus)
    else:
        half = len(block) // 2
        first, first_pivots, upper = _eliminate(block[:half], modulus)
        later, later_pivots, lower = _eliminate(_clear(block[half:], first_pivots, upper, modulus), modulus)
        kept, pivots = np.concatenate([first, later + half]), np.concatenate([first_pivots, later_pivots])
        basis = np.concatenate([_clear(upper, later_pivots, lower, modulus), lower])
    if not narrowed:
        return alive[kept], pivots, basis
    widened = np.zeros((len(kept), rows.shape[1]))
    widened[:, columns] = basis
    return alive[kept], columns[pivots], widened


def _eliminate_few(rows: Floats, modulus: Modulus) -> tuple[Indices, Indices, Floats]:
    # Integers need one call to reduce, not four, and these few updates cannot overflow them.
    prime, block = modulus.prime, rows.astype(np.int64)
    kept, pivots = [], []
    for index in range(len(block)):
        row = block[index] % prime
        support = row.nonzero()[0]
        if len(support):
            pivot = support[0]
            row = row * pow(int(row[pivot]), -1, prime) % prime
            block -= (block[:, pivot, None] % prime) * row
            block[index] = row
            kept.append(index)
            pivots.append(pivot)
    return np.array(kept), np.array(pivots), modulus.reduce(block[kept].astype(np.float64))
