"""Reduced row echelon forms modulo a prime, grown a batch of rows at a time."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from exactpsr.algebra.elimination import NO_ROWS, Reduced, Submatrix, eliminate, joined, remainders
from exactpsr.algebra.matrices import (
    NO_INDICES,
    Matrix,
    assemble,
    dense,
    entries,
    is_dense,
    row_sizes,
    spread_columns,
    stack,
    take_columns,
    used_rows,
)
from exactpsr.algebra.modular import Modulus
from exactpsr.algebra.sparse import Floats, Indices

# Each batch updates the whole basis, so it has at least this many rows, or as many as have this many entries.
_INSERTED_ROWS = 512
_INSERTED_ENTRIES = 2**19
# A space is large past this width. Below it, a dense basis is cheap, and no row is set aside.
_LARGE_WIDTH = 2**12
# A row is wide past this many entries, which is more than most classes of states have. Wide rows are dense,
# so only so many are set aside. If there are more, the classes are larger, and "wide" becomes 4 times wider.
_WIDE_ROW = 256
_MOST_WIDE_ROWS = 64


@dataclass(frozen=True, eq=False)
class ModularBasis:
    """The one basis that every spanning set of a space leads to.

    Row `i` is 1 at the ascending `pivots[i]`. Its other entries are the `values`, from 1 to the prime, at
    `rows` and `columns`, in that order.
    """

    modulus: Modulus
    width: int
    pivots: Indices
    rows: Indices
    columns: Indices
    values: Indices

    @property
    def rank(self) -> int:
        return len(self.pivots)

    @cached_property
    def key(self) -> bytes:
        """Equal for equal spaces."""
        parts = (self.pivots, self.rows, self.columns, self.values)
        return self.rank.to_bytes(4) + b"".join([part.tobytes() for part in parts])

    def matrix(self) -> Matrix:
        return basis_rows([self])

    def scaled(self, factors: Floats) -> ModularBasis:
        """The space whose vectors are these, entry by entry times non-zero `factors`."""
        modulus = self.modulus
        ratios = modulus.reduce(factors[self.columns] * modulus.inverse(factors[self.pivots])[self.rows])
        values = self.values * ratios.astype(np.int64) % modulus.prime
        return ModularBasis(modulus, self.width, self.pivots, self.rows, self.columns, values)


def basis_rows(bases: list[ModularBasis]) -> Matrix:
    """The rows of several bases of one width, in one matrix."""
    ends = np.cumsum([basis.rank for basis in bases])
    rows = [basis.rows + (end - basis.rank) for basis, end in zip(bases, ends.tolist(), strict=True)]
    return assemble(
        (int(ends[-1]), bases[0].width),
        np.concatenate([np.arange(ends[-1]), *rows]),
        np.concatenate([*(basis.pivots for basis in bases), *(basis.columns for basis in bases)]),
        bases[0].modulus.reduce(np.concatenate([np.ones(ends[-1]), *(basis.values for basis in bases)])),
    )


class Echelon:
    """A growing space, which tells which of some rows are new to it.

    A row that has become a unit vector is only marked, so a class of states that is full costs nothing.
    A few wide rows, such as the empty test's, would tie all classes together. They are set aside, and
    reduced by the others without reducing them.
    """

    def __init__(self, width: int, modulus: Modulus) -> None:
        self.width, self.modulus, self.rank = width, modulus, 0
        self._is_unit = np.zeros(width, dtype=bool)
        self._main = self._wide = NO_ROWS
        self._wide_size = _WIDE_ROW if width > _LARGE_WIDTH else width

    @classmethod
    def of(cls, basis: ModularBasis) -> Echelon:
        echelon = cls(basis.width, basis.modulus)
        values = basis.modulus.reduce(basis.values.astype(np.float64))
        rest = assemble((basis.rank, basis.width), basis.rows, basis.columns, values)
        echelon._extend(Reduced(basis.pivots, Submatrix.of(rest)))
        echelon.rank = basis.rank
        return echelon

    def batch_size(self, sizes: Indices) -> int:
        """How many rows of these sizes to insert at once: enough to outweigh the cost of one update."""
        if len(sizes) <= _INSERTED_ROWS:
            return len(sizes)
        rest = self._main.rest.values
        budget = max(_INSERTED_ENTRIES, 0 if is_dense(rest) else rest.size // 2)
        return max(_INSERTED_ROWS, int(sizes.cumsum().searchsorted(budget)))

    def insert(self, rows: Matrix, most: int | None = None) -> Indices:
        """Add the rows in order, until the rank is at least `most`. Returns those that raised the rank."""
        most = self.width if most is None else most
        pending, sizes, kept = used_rows(rows), row_sizes(rows), [NO_INDICES]
        if is_dense(rows) and self._wide_size < self.width:
            sizes = np.count_nonzero(rows, axis=1)
        while len(pending) and self.rank < most:
            batch = pending[: self.batch_size(sizes[pending])]
            wide = (sizes[batch] > self._wide_size).nonzero()[0]
            if len(wide) > _MOST_WIDE_ROWS:
                batch, wide = batch[: wide[_MOST_WIDE_ROWS]], wide[:_MOST_WIDE_ROWS]
            part = rows if len(batch) == rows.shape[0] else rows[batch]
            if len(wide) or len(self._wide.pivots):
                kept.append(batch[self._insert_mixed(part, wide)])
            else:
                independent, new = eliminate(self._remainders(part), self.modulus)
                self._extend(new)
                kept.append(batch[independent])
            self.rank += len(kept[-1])
            pending = pending[len(batch) :]
        return np.concatenate(kept)

    def annihilators(self) -> Floats:
        """Random columns whose product with this whole space is zero.

        One misses a new row with the chance 1/prime. A large space has so many rows that it gets four,
        which are also enough to tell rows apart.
        """
        count = 1 if self.width <= _LARGE_WIDTH else 4
        columns = self.modulus.random(self.width * count).reshape(self.width, count)
        columns[self._is_unit] = 0
        for pivots, rest in (self._wide, self._main):
            if len(pivots):
                columns[pivots] = -self.modulus.multiply(rest.values, columns[rest.columns])
        return columns

    def basis(self) -> ModularBasis:
        """The space so far, with its unit vectors and wide rows put back."""
        live, rest = joined(self._main, self._wide, self.modulus)
        is_pivot = self._is_unit.copy()
        is_pivot[live] = True
        pivots = is_pivot.nonzero()[0]
        rows, places, values = entries(rest.values)
        rows, columns = pivots.searchsorted(live)[rows], rest.columns[places]
        order = np.argsort(rows * self.width + columns, kind="stable")
        residues = values[order].astype(np.int64) % self.modulus.prime
        return ModularBasis(self.modulus, self.width, pivots, rows[order], columns[order], residues)

    def _remainders(self, rows: Matrix) -> Submatrix:
        """The rows, reduced by all but the wide ones."""
        block = Submatrix.of(rows)
        open_places = (~self._is_unit[block.columns]).nonzero()[0]
        if len(open_places) < len(block.columns):
            block = Submatrix(block.columns[open_places], take_columns(block.values, open_places))
        return remainders(block, self._main, self.modulus)

    def _extend(self, new: Reduced) -> None:
        """Add rows that are reduced by the main ones. Any row that is then a unit vector becomes a mark."""
        if len(new.pivots):
            both = joined(self._main, new, self.modulus)
            live = used_rows(both.rest.values)
            self._is_unit[both.pivots] = True
            self._main = both.rows(live)
            self._is_unit[self._main.pivots] = False

    def _insert_mixed(self, rows: Matrix, wide: Indices) -> Indices:
        """Insert rows of which some are `wide`, or beside earlier wide ones. Returns the independent ones.

        The narrow rows are inserted as if there were no wide ones. Each relation that then holds among the
        wide rows makes one row dependent after all: the last of those, wide or narrow, that it involves.
        """
        modulus, narrow = self.modulus, np.delete(np.arange(rows.shape[0]), wide)
        wide_rows = self._remainders(stack([self._wide_rows(), rows[wide]]))
        narrow_rows = self._remainders(rows[narrow])
        kept, new = eliminate(narrow_rows, modulus)
        # Where the wide and the kept rows stand in `rows`. The earlier wide ones come before them all.
        positions = np.concatenate([np.full(len(self._wide.pivots), -1), wide, narrow[kept]])
        backwards, struck = np.argsort(-positions, kind="stable"), NO_INDICES
        self._extend(new)
        self._wide, relations = _eliminate_wide(remainders(wide_rows, new, modulus), modulus)
        if len(relations):
            # What a relation leaves of the wide rows is a combination of the kept ones, with these weights.
            weights = modulus.multiply(relations, wide_rows.at(new.pivots))
            if weights.any():
                weights = modulus.multiply(weights, _inverse(narrow_rows.rows(kept).at(new.pivots), modulus))
            relations = np.concatenate([relations, weights], axis=1)
            struck = eliminate(Submatrix.of(relations[:, backwards]), modulus)[1].pivots
        if len(self._wide.pivots) > _MOST_WIDE_ROWS:
            self._wide_size *= 4
            self._extend(self._wide)
            self._wide = NO_ROWS
        independent = np.delete(positions[backwards], struck)[::-1]
        return independent[independent >= 0]

    def _wide_rows(self) -> Matrix:
        pivots, rest = self._wide
        units = assemble((len(pivots), self.width), np.arange(len(pivots)), pivots, np.ones(len(pivots)))
        return units + spread_columns(rest.values, rest.columns, self.width)


def _with_identity(matrix: Matrix) -> Submatrix:
    """The rows, each followed by a unit vector, so that elimination records what it does to them."""
    height, width = matrix.shape
    rows, columns, values = entries(matrix)
    each = np.arange(height)
    cells = np.append(rows, each), np.append(columns, each + width), np.append(values, np.ones(height))
    return Submatrix.of(assemble((height, width + height), *cells))


def _inverse(square: Matrix, modulus: Modulus) -> Matrix:
    size = square.shape[0]
    pivots, rest = eliminate(_with_identity(square), modulus)[1]
    return rest.at(size + np.arange(size))[np.argsort(pivots)]


def _eliminate_wide(block: Submatrix, modulus: Modulus) -> tuple[Reduced, Floats]:
    """The span of a few long rows, and a basis of the relations among them."""
    height = block.values.shape[0]
    # Most of their columns repeat, and only the first of each kind can be a pivot.
    kinds = np.sort(np.unique(np.random.default_rng(0).random(height) @ block.values, return_index=True)[1])
    pivots, rest = eliminate(_with_identity(take_columns(block.values, kinds)), modulus)[1]
    # A row whose pivot lies in the identity has become zero, and its record is a relation.
    weights, is_relation = dense(rest.at(len(kinds) + np.arange(height))), pivots >= len(kinds)
    weights[is_relation, pivots[is_relation] - len(kinds)] = 1
    basis, places = modulus.multiply(weights[~is_relation], block.values), kinds[pivots[~is_relation]]
    basis[np.arange(len(places)), places] = 0
    used, values = Submatrix.of(basis)
    return Reduced(block.columns[places], Submatrix(block.columns[used], values)), weights[is_relation]


def independent_rows(rows: Matrix, modulus: Modulus, most: int | None = None) -> Indices:
    """The rows that do not depend on those before them; only the first `most`, if given."""
    return Echelon(rows.shape[1], modulus).insert(rows, most)[:most]
