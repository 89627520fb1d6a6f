"""Reduced row echelon forms modulo a prime, grown a batch of rows at a time.

A space's *width* is the length of its vectors. From `elimination.py` come a `Submatrix`, which is rows stored
only at some `columns`, and a `Reduced` basis: its `pivots`, and a `Submatrix` of the `rest` of its entries.
"""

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
    take_rows,
    used_rows,
)
from exactpsr.algebra.modular import Modulus
from exactpsr.algebra.sparse import Floats, Indices

# Each batch updates the whole basis, so it has at least this many rows, or as many as have this many entries.
_INSERTED_ROWS = 512
_INSERTED_ENTRIES = 2**19
# A space is large past this width. Below it, a dense basis is cheap, and no row is set aside.
_LARGE_WIDTH = 2**12
# A row is wide past this many non-zero entries: in most models, fewer states share an observation. Only so
# many wide rows are set aside, in `Echelon._wide`. If there are more, they are ordinary in this model, and
# "wide" becomes 4 times wider.
_WIDE_ROW = 256
_MOST_WIDE_ROWS = 64


@dataclass(frozen=True, eq=False)
class ModularBasis:
    """A space modulo a prime in reduced row echelon form: the one basis that every spanning set leads to.

    Row `i` is 1 at `pivots[i]`, and the pivots ascend. The other non-zero entries are listed by row and then
    by column: `values[k]`, a positive residue, stands at `rows[k]` and `columns[k]`.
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
        """The basis vectors, as rows."""
        return basis_rows([self])

    def scaled(self, factors: Floats) -> ModularBasis:
        """The space whose vectors are these, entry by entry times non-zero `factors`."""
        modulus = self.modulus
        # Each row is divided by the factor at its pivot, to be 1 there again.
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

    Its basis is kept in three parts, so that a large sparse space stays sparse:

    - `_is_unit` marks the columns whose unit vector is a basis row. Such rows, which are common, need no
      storage, and reducing by one only drops a column.
    - `_main` has the ordinary rows, reduced by each other and by the units.
    - `_wide` has a few rows of very many entries, such as the empty test's. They are reduced by the other
      rows, but not the reverse, which would spread their entries over the whole basis.
    """

    def __init__(self, width: int, modulus: Modulus) -> None:
        self.width, self.modulus, self.rank = width, modulus, 0
        self._is_unit = np.zeros(width, dtype=bool)
        self._main = self._wide = NO_ROWS
        # A row with more non-zero entries than this is wide. In a small space none is.
        self._wide_size = _WIDE_ROW if width > _LARGE_WIDTH else width

    @classmethod
    def of(cls, basis: ModularBasis) -> Echelon:
        """An echelon form that begins as the space with this basis."""
        echelon = cls(basis.width, basis.modulus)
        values = basis.modulus.reduce(basis.values.astype(np.float64))
        rest = assemble((basis.rank, basis.width), basis.rows, basis.columns, values)
        echelon._extend(Reduced(basis.pivots, Submatrix.of(rest)))
        echelon.rank = basis.rank
        return echelon

    def batch_size(self, sizes: Indices) -> int:
        """How many of the next rows to insert at once, given the number of entries in each.

        A batch should have enough entries to outweigh the update of the basis that follows it.
        """
        if len(sizes) <= _INSERTED_ROWS:
            return len(sizes)
        rest = self._main.rest.values
        # A sparse basis is built anew by each update, so the batches grow with it.
        budget = _INSERTED_ENTRIES if is_dense(rest) else max(_INSERTED_ENTRIES, rest.size // 2)
        return max(_INSERTED_ROWS, int(sizes.cumsum().searchsorted(budget)))

    def insert(self, rows: Matrix, most: int | None = None) -> Indices:
        """Add the rows in order, and return the indices of those that raised the rank.

        It stops after the batch in which the rank reaches `most`, so the rank may pass that.
        """
        most = self.width if most is None else most
        pending, sizes, kept = used_rows(rows), row_sizes(rows), [NO_INDICES]
        if is_dense(rows) and self._wide_size < self.width:
            sizes = np.count_nonzero(rows, axis=1)  # zeros must not make a row count as wide
        while len(pending) and self.rank < most:
            batch = pending[: self.batch_size(sizes[pending])]
            wide = (sizes[batch] > self._wide_size).nonzero()[0]  # the wide rows' places in the batch
            if len(wide) > _MOST_WIDE_ROWS:
                # End the batch before the first wide row too many.
                batch, wide = batch[: wide[_MOST_WIDE_ROWS]], wide[:_MOST_WIDE_ROWS]
            part = take_rows(rows, batch)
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
        """Random columns whose product with this whole space is zero, to test rows without reducing them.

        The result is width × columns. A row outside the space gives zero on one column with the chance
        1/prime. A large space tests so many rows that it gets four columns, as `Modulus.directions` needs.
        """
        count = 1 if self.width <= _LARGE_WIDTH else 4
        columns = self.modulus.random(self.width * count).reshape(self.width, count)
        columns[self._is_unit] = 0
        # Solve for the entries at the pivots. The wide rows' come first, since the main rows use them.
        for pivots, rest in (self._wide, self._main):
            if len(pivots):
                columns[pivots] = -self.modulus.multiply(rest.values, columns[rest.columns])
        return columns

    def basis(self) -> ModularBasis:
        """The space so far, with its three parts merged and fully reduced."""
        stored_pivots, rest = joined(self._main, self._wide, self.modulus)
        is_pivot = self._is_unit.copy()
        is_pivot[stored_pivots] = True
        pivots = is_pivot.nonzero()[0]
        rows, places, values = entries(rest.values)
        rows, columns = pivots.searchsorted(stored_pivots)[rows], rest.columns[places]
        order = np.argsort(rows * self.width + columns, kind="stable")
        residues = values[order].astype(np.int64) % self.modulus.prime
        return ModularBasis(self.modulus, self.width, pivots, rows[order], columns[order], residues)

    def _remainders(self, rows: Matrix) -> Submatrix:
        """What is left of these rows once the unit rows and the main rows have cleared their pivots."""
        block = Submatrix.of(rows)
        open_places = (~self._is_unit[block.columns]).nonzero()[0]
        if len(open_places) < len(block.columns):
            block = Submatrix(block.columns[open_places], take_columns(block.values, open_places))
        return remainders(block, self._main, self.modulus)

    def _extend(self, new: Reduced) -> None:
        """Add rows that are zero at the main pivots. Rows that are then unit vectors move to `_is_unit`."""
        if len(new.pivots):
            both = joined(self._main, new, self.modulus)
            self._main = both.rows(used_rows(both.rest.values))
            self._is_unit[both.pivots] = True
            self._is_unit[self._main.pivots] = False

    def _insert_mixed(self, rows: Matrix, wide: Indices) -> Indices:
        """Insert a batch whose rows at `wide` are wide, and return the indices that raised the rank.

        The narrow rows go in first, and then reduce the wide rows, old and new. That gives the right space,
        but may credit the wrong rows. Of (1, 1), (1, 0), (0, 1), with the first one wide, it keeps the last
        two, where the answer is the first two. So the linear relations among all these rows are found, and
        each strikes out the row that comes last in it.
        """
        modulus, narrow = self.modulus, np.delete(np.arange(rows.shape[0]), wide)
        # The wide rows of earlier batches come before all of this one, and get the index -1.
        wide_indices = np.concatenate([np.full(len(self._wide.pivots), -1), wide])
        wide_rows = self._remainders(stack([self._wide_rows(), rows[wide]]))
        narrow_rows = self._remainders(rows[narrow])
        kept, new = eliminate(narrow_rows, modulus)
        self._extend(new)
        self._wide, relations = _eliminate_wide(remainders(wide_rows, new, modulus), modulus)
        if len(relations):
            # `relations` is relations × wide rows: combinations that lie in the span of the kept narrow rows.
            # Those rows' weights are solved for at the new pivots, and appended as further columns.
            weights = modulus.multiply(relations, wide_rows.at(new.pivots))
            if weights.any():
                weights = modulus.multiply(weights, _inverse(narrow_rows.rows(kept).at(new.pivots), modulus))
            relations = np.concatenate([relations, weights], axis=1)
        if len(self._wide.pivots) > _MOST_WIDE_ROWS:
            # So many wide rows are ordinary in this model, and join the main ones.
            self._wide_size *= 4
            self._extend(self._wide)
            self._wide = NO_ROWS
        independent = _without_dependent(np.concatenate([wide_indices, narrow[kept]]), relations, modulus)
        return independent[independent >= 0]

    def _wide_rows(self) -> Matrix:
        """The wide rows of the basis, written out in full."""
        pivots, rest = self._wide
        units = assemble((len(pivots), self.width), np.arange(len(pivots)), pivots, np.ones(len(pivots)))
        return units + spread_columns(rest.values, rest.columns, self.width)


def _without_dependent(indices: Indices, relations: Floats, modulus: Modulus) -> Indices:
    """Of the rows with these `indices`, those that depend on no earlier ones, in ascending order.

    Each row of `relations` is a linear relation among them, with a weight for each of the `indices`.
    """
    # A relation makes the last of its rows dependent, so its pivot is sought from the end.
    backwards = np.argsort(-indices, kind="stable")
    dependent = NO_INDICES
    if len(relations):
        _, reduced = eliminate(Submatrix.of(relations[:, backwards]), modulus)
        dependent = reduced.pivots
    return np.delete(indices[backwards], dependent)[::-1]


def _with_identity(matrix: Matrix) -> Submatrix:
    """The rows, each followed by a unit vector, so that elimination records what it does to them."""
    height, width = matrix.shape
    rows, columns, values = entries(matrix)
    diagonal = np.arange(height)
    rows, columns = np.concatenate([rows, diagonal]), np.concatenate([columns, diagonal + width])
    values = np.concatenate([values, np.ones(height)])
    return Submatrix.of(assemble((height, width + height), rows, columns, values))


def _inverse(square: Matrix, modulus: Modulus) -> Matrix:
    """The inverse of an invertible matrix: elimination turns `[A | I]` into `[I | A⁻¹]`."""
    size = square.shape[0]
    _, (pivots, rest) = eliminate(_with_identity(square), modulus)
    return rest.at(size + np.arange(size))[np.argsort(pivots)]


def _eliminate_wide(block: Submatrix, modulus: Modulus) -> tuple[Reduced, Floats]:
    """The span of a few wide rows, and a basis of their relations: weights whose sum of the rows is zero.

    Most of their columns are equal to an earlier one, and so cannot be pivots. Just the distinct columns are
    eliminated, and the row operations that this takes are then applied to the whole rows in one product.
    """
    height = block.values.shape[0]
    # Equal columns have the same random weighted sum, and others almost surely do not.
    fingerprints = np.random.default_rng(0).random(height) @ block.values
    distinct = np.sort(np.unique(fingerprints, return_index=True)[1])
    width = len(distinct)
    _, (pivots, rest) = eliminate(_with_identity(take_columns(block.values, distinct)), modulus)
    # The identity's columns now say how each reduced row combines the given ones. A row whose pivot is among
    # those columns is zero in the block, and so is a relation. Its 1 at the pivot is not in `rest`.
    weights, is_relation = dense(rest.at(width + np.arange(height))), pivots >= width
    weights[is_relation, pivots[is_relation] - width] = 1
    basis, places = modulus.multiply(weights[~is_relation], block.values), distinct[pivots[~is_relation]]
    basis[np.arange(len(places)), places] = 0  # `Reduced` leaves out the 1 at each pivot
    used, values = Submatrix.of(basis)
    return Reduced(block.columns[places], Submatrix(block.columns[used], values)), weights[is_relation]


def independent_rows(rows: Matrix, modulus: Modulus, most: int | None = None) -> Indices:
    """The rows that do not depend on those before them; only the first `most`, if given."""
    return Echelon(rows.shape[1], modulus).insert(rows, most)[:most]
