"""Gauss-Jordan elimination modulo a prime, which keeps the first independent rows.

A sparse matrix is split into *blocks* of rows that share no column with the others. If each state has just
one observation, for example, beliefs after different observations are in different blocks. Tiny blocks are
eliminated side by side, and dense ones by halving their rows, so that nearly all the work is matrix products.

A matrix is a NumPy array or a SciPy sparse one, of residues held in floats. The `size` of a sparse one counts
only its stored entries. Functions that eliminate return the indices of the independent rows first.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from exactpsr import limits
from exactpsr.algebra.matrices import (
    NO_INDICES,
    Matrix,
    assemble,
    components,
    compressed,
    dense,
    distinct,
    entries,
    is_dense,
    locate,
    sparse,
    spread_columns,
    stack,
    take_columns,
    take_rows,
    used_columns,
    used_rows,
    without_zero_columns,
)
from exactpsr.algebra.modular import Modulus
from exactpsr.algebra.sparse import Floats, Indices

# Up to this many rows are eliminated one by one, since halving them again would cost more in calls.
_LEAF_ROWS = 24
# A block is tiny, and eliminated beside others, if height × width × its highest possible rank is at most
# this. Alone, it would spend more time on NumPy's calls than on arithmetic.
_TINY_WORK = 2**15
# A connected block is made dense if it has so few cells, or is so full that elimination would soon fill it.
_ALWAYS_DENSE_ENTRIES = 2**16
_DENSE_SHARE = 0.02
# Past this share of non-zero entries, a dense array takes little more room than a sparse one.
_FILLED_SHARE = 0.4
# Dropping a dense block's zero columns repays its copy if less than this share of the columns is left.
_MAX_USED_SHARE = 0.75


class Submatrix(NamedTuple):
    """Rows that are `values` at the ascending `columns`, and zero elsewhere."""

    columns: Indices
    values: Matrix

    @classmethod
    def of(cls, matrix: Matrix) -> Submatrix:
        """The rows of a matrix, without its zero columns. If what is left is well filled, it is dense."""
        columns, values = without_zero_columns(matrix)
        is_filled = values.size > _FILLED_SHARE * values.shape[0] * values.shape[1]
        return cls(columns, dense(values) if is_filled else values)

    def rows(self, chosen: Indices) -> Submatrix:
        """Some rows in ascending order, without the columns that they leave zero."""
        used, values = without_zero_columns(take_rows(self.values, chosen))
        return Submatrix(self.columns[used], values)

    def at(self, columns: Indices) -> Matrix:
        """These rows at any columns, which need not be among their own. It may be `values` itself."""
        # Which of the wanted columns are stored, and where each of those is in `values`.
        found, places = locate(columns, self.columns)
        is_whole = len(places) == len(self.columns) and (places[1:] > places[:-1]).all()
        taken = self.values if is_whole else take_columns(self.values, places)
        return taken if len(found) == len(columns) else spread_columns(taken, found, len(columns))


class Reduced(NamedTuple):
    """A basis in reduced echelon form.

    Row `i` is 1 at `pivots[i]`, plus row `i` of `rest`, which is zero at every pivot.
    """

    pivots: Indices
    rest: Submatrix

    def rows(self, chosen: Indices) -> Reduced:
        """Some of the rows, in ascending order."""
        return Reduced(self.pivots[chosen], self.rest.rows(chosen))


NO_ROWS = Reduced(NO_INDICES, Submatrix(NO_INDICES, np.empty((0, 0))))


def remainders(block: Submatrix, basis: Reduced, modulus: Modulus) -> Submatrix:
    """What is left of each row once multiples of the basis have cleared its pivots."""
    # The basis rows whose pivots the block uses, and where those pivots are among its columns.
    hit, places = locate(basis.pivots, block.columns)
    if not len(hit):
        return block
    rest = basis.rest.rows(hit)
    is_kept = np.ones(len(block.columns), dtype=bool)
    is_kept[places] = False
    columns = distinct(np.concatenate([block.columns[is_kept], rest.columns]))
    weights = take_columns(block.values, places)
    return Submatrix(columns, _subtract(block.at(columns), weights, rest.at(columns), modulus))


def joined(old: Reduced, new: Reduced, modulus: Modulus) -> Reduced:
    """The reduced basis of two spaces together. The rows of `new` must be zero at the pivots of `old`."""
    if not len(old.pivots) or not len(new.pivots):
        return old if len(old.pivots) else new
    cleared = remainders(old.rest, new, modulus)
    columns = distinct(np.concatenate([cleared.columns, new.rest.columns]))
    values = stack([cleared.at(columns), new.rest.at(columns)])
    limits.require(values.size, limits.BASIS_ENTRIES, "entries in one echelon basis")
    return Reduced(np.concatenate([old.pivots, new.pivots]), Submatrix(columns, values))


def eliminate(block: Submatrix, modulus: Modulus) -> tuple[Indices, Reduced]:
    """The rows that do not depend on those before them, and their span with the leftmost pivots."""
    alive = used_rows(block.values)
    if not len(alive):
        return alive, NO_ROWS
    columns, values = block.rows(alive)
    if is_dense(values) or len(alive) <= _LEAF_ROWS:
        kept, reduced = _eliminate_connected(Submatrix(columns, dense(values)), modulus)
    else:
        kept, reduced = _eliminate_sparse(Submatrix(columns, values), modulus)
    return alive[kept], reduced


def _eliminate_connected(block: Submatrix, modulus: Modulus) -> tuple[Indices, Reduced]:
    """The first independent rows of one block, and their reduced form.

    A large sparse block is halved, since the halves may fall into blocks again.
    """
    height, width = block.values.shape
    if height * width <= _ALWAYS_DENSE_ENTRIES or block.values.size >= _DENSE_SHARE * height * width:
        kept, pivots, basis = _eliminate_dense(dense(block.values), modulus)
        basis[np.arange(len(kept)), pivots] = 0
        used, rest = without_zero_columns(basis)
        return kept, Reduced(block.columns[pivots], Submatrix(block.columns[used], rest))
    top, bottom = np.array_split(np.arange(height), 2)
    first, upper = eliminate(block.rows(top), modulus)
    later, lower = eliminate(remainders(block.rows(bottom), upper, modulus), modulus)
    return np.concatenate([first, bottom[later]]), joined(upper, lower, modulus)


class _BlockMembers:
    """The rows, or the columns, of a matrix, sorted into its blocks.

    If three rows are in the blocks `labels` = [1, 0, 1], the blocks have the `sizes` [1, 2], and the rows
    have the `places` [0, 0, 1] within their blocks.
    """

    def __init__(self, labels: Indices) -> None:
        self.labels, self.sizes = labels, np.bincount(labels)
        self.order = np.argsort(labels, kind="stable")
        self.starts = np.cumsum(self.sizes) - self.sizes
        self.places = np.empty(len(labels), dtype=np.int32)
        self.places[self.order] = np.arange(len(labels)) - self.starts[labels[self.order]]

    def of(self, label: int) -> Indices:
        """The members of one block."""
        return self.order[self.starts[label] : self.starts[label] + self.sizes[label]]

    def at(self, labels: Indices, places: Indices) -> Indices:
        """The members at these places in these blocks."""
        return self.order[self.starts[labels] + places]


class _Eliminated(NamedTuple):
    """The reduced form of some blocks. All indices are those of the whole matrix."""

    # The independent rows, and the pivot of each.
    kept: Indices
    pivots: Indices
    # The entries other than the 1s at the pivots.
    rows: Indices
    columns: Indices
    values: Floats


def _eliminate_sparse(block: Submatrix, modulus: Modulus) -> tuple[Indices, Reduced]:
    """The first independent rows of a sparse matrix, and their reduced form, found block by block."""
    matrix = block.values
    rows, columns = map(_BlockMembers, components(matrix))
    if len(rows.sizes) == 1:
        return _eliminate_connected(block, modulus)
    found: list[_Eliminated] = []
    is_tiny = rows.sizes * columns.sizes * np.minimum(rows.sizes, columns.sizes) <= _TINY_WORK
    for label in np.flatnonzero(~is_tiny).tolist():
        # Cut the block out, with its columns numbered from 0.
        own, part = rows.of(label), matrix[rows.of(label)]
        shape = len(own), int(columns.sizes[label])
        part = compressed((part.data, columns.places[part.indices], part.indptr), shape=shape)
        kept, (pivots, rest) = _eliminate_connected(Submatrix(columns.of(label), part), modulus)
        at_rows, at_columns, values = entries(rest.values)
        found.append(_Eliminated(own[kept], pivots, own[kept][at_rows], rest.columns[at_columns], values))
    for batch in _batches(np.flatnonzero(is_tiny), rows.sizes, columns.sizes):
        found.append(_eliminate_batch(matrix, batch, rows, columns, modulus))
    # Put the blocks' results together, with the kept rows in their original order.
    kept, pivots, at_rows, at_columns, values = map(np.concatenate, zip(*found, strict=True))
    order, new_rows = np.argsort(kept), np.empty(matrix.shape[0], dtype=np.int64)
    new_rows[kept[order]] = np.arange(len(kept))
    used, rest = without_zero_columns(
        assemble((len(kept), matrix.shape[1]), new_rows[at_rows], at_columns, values)
    )
    return kept[order], Reduced(block.columns[pivots[order]], Submatrix(block.columns[used], rest))


def _batches(labels: Indices, heights: Indices, widths: Indices) -> Iterator[Indices]:
    """Tiny blocks in groups of about one shape, or all together where padding them costs little."""
    heights, widths = heights[labels], widths[labels]
    # Height and width are rounded up to powers of two. Their exponents, both below 64, make one key.
    shapes = np.ceil(np.log2(heights)).astype(int) * 64 + np.ceil(np.log2(widths)).astype(int)
    if len(labels) * heights.max(initial=0) * widths.max(initial=0) <= _TINY_WORK:
        shapes[:] = 0
    return (labels[shapes == shape] for shape in distinct(shapes))


def _eliminate_batch(
    matrix: Matrix, labels: Indices, rows: _BlockMembers, columns: _BlockMembers, modulus: Modulus
) -> _Eliminated:
    """Eliminate these blocks as the layers of one array, with a pivot in each layer at each turn."""
    # The matrix's rows that are in these blocks, and the layer of each.
    own, layers = locate(rows.labels, labels)
    at_rows, at_columns, values = entries(take_rows(matrix, own))
    # Blocks × rows × columns, padded with zeros.
    cube = np.zeros((len(labels), rows.sizes[labels].max(), columns.sizes[labels].max()))
    cube[layers[at_rows], rows.places[own[at_rows]], columns.places[at_columns]] = values
    # Each row's pivot, or -1 so far. At each turn, a layer's first non-zero row without one gets one.
    pivots = np.full(cube.shape[:2], -1)
    while (waiting := cube.any(axis=2) & (pivots < 0)).any():
        active = np.flatnonzero(waiting.any(axis=1))
        part, each, row = cube[active], np.arange(len(active)), waiting[active].argmax(axis=1)
        leading = part[each, row]
        pivots[active, row] = column = (leading != 0).argmax(axis=1)
        leading = modulus.reduce(leading * modulus.inverse(leading[each, column])[:, None])
        # With a 1 at its pivot, each layer's leading row clears that column in the others.
        part -= part[each, :, column][:, :, None] * leading[:, None, :]
        part[each, row] = leading
        cube[active] = modulus.reduce(part)
    layer, row = np.nonzero(pivots >= 0)
    cube[layer, row, pivots[layer, row]] = 0
    kept, kept_pivots = rows.at(labels[layer], row), columns.at(labels[layer], pivots[layer, row])
    layer, row, column = np.nonzero(cube)
    return _Eliminated(
        kept,
        kept_pivots,
        rows.at(labels[layer], row),
        columns.at(labels[layer], column),
        cube[layer, row, column],
    )


def _subtract(rows: Matrix, weights: Matrix, basis: Matrix, modulus: Modulus) -> Matrix:
    """`rows - weights @ basis`, in place if `rows` is dense.

    The branches only save time. For sparse `rows`, a dense `basis` is made sparse, lest the result be dense.
    Of dense `rows`, only those with a weight are computed, if they are at most half.
    """
    touched = used_rows(weights)
    if not is_dense(rows) and is_dense(basis):
        return modulus.subtract_product(rows, sparse(weights), sparse(basis))
    if not is_dense(rows) or 2 * len(touched) > len(rows):
        return modulus.subtract_product(rows, weights, basis)
    if len(touched):
        rows[touched] = modulus.subtract_product(rows[touched], weights[touched], basis)
    return rows


def _eliminate_dense(rows: Floats, modulus: Modulus) -> tuple[Indices, Indices, Floats]:
    """The first independent rows, their pivots, and their reduced form, in which the pivots' 1s are present.

    The upper half is eliminated and clears the lower, which is then eliminated and clears the upper.
    """
    alive, columns = used_rows(rows), used_columns(rows)
    if not len(alive):
        return alive, columns, rows[:0]
    narrowed = len(columns) < _MAX_USED_SHARE * rows.shape[1]
    block = rows[alive].take(columns, axis=1) if narrowed else rows[alive]
    if len(block) <= _LEAF_ROWS:
        kept, pivots, basis = _eliminate_few(block, modulus)
    else:
        top, bottom = np.array_split(block, 2)
        first, first_pivots, upper = _eliminate_dense(top, modulus)
        bottom = _subtract(bottom, bottom.take(first_pivots, axis=1), upper, modulus)
        later, later_pivots, lower = _eliminate_dense(bottom, modulus)
        upper = _subtract(upper, upper.take(later_pivots, axis=1), lower, modulus)
        kept, pivots = np.concatenate([first, later + len(top)]), np.concatenate([first_pivots, later_pivots])
        basis = np.concatenate([upper, lower])
    if not narrowed:
        return alive[kept], pivots, basis
    widened = np.zeros((len(kept), rows.shape[1]))
    widened[:, columns] = basis
    return alive[kept], columns[pivots], widened


def _eliminate_few(rows: Floats, modulus: Modulus) -> tuple[Indices, Indices, Floats]:
    """The first independent rows, their pivots, and their reduced form, found row by row."""
    # Integers are reduced by one NumPy call where floats take four, and so few updates cannot overflow them.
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
