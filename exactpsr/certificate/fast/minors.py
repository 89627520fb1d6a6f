"""Lower bounds: whether matrices are invertible modulo a prime below 2^20.

A large sparse matrix is put in block triangular form, and only its diagonal blocks are eliminated.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from flint import nmod_mat

from exactpsr.certificate.fast.sparse import Array, Sparse, as_scipy, distinct, locate, offsets

_BATCH_ROWS = 2048
_SMALL = 96  # up to this size, FLINT is quicker than BLAS
_SPARSE = 400  # below this size, looking for blocks does not pay


def first_singular(rows: Sparse, columns: Sparse, minors: Sequence[tuple[Array, Array]]) -> int | None:
    """The first minor that is not invertible. Each names some of `rows` and as many of `columns`."""
    sizes = np.array([len(histories) for histories, _ in minors])
    batches = np.flatnonzero(np.diff(offsets(sizes)[1:] // _BATCH_ROWS, prepend=-1)).tolist()
    for first, last in pairwise([*batches, len(minors)]):
        histories, tests = (np.concatenate(side) for side in zip(*minors[first:last], strict=True))
        blocks = np.arange(last - first).repeat(sizes[first:last])
        used, test_of = distinct(tests)
        products = rows.take(histories) @ columns.take(used).transposed()
        order = (keys := blocks * len(used) + test_of).argsort()
        # A test that a minor repeats is found only once. That leaves a zero column, so it is still singular.
        places, is_inside = locate(keys[order], blocks.repeat(products.counts) * len(used) + products.columns)
        square = products.with_columns(order.take(places, mode="clip"), len(tests)).where(is_inside)
        for block in singular_blocks(square, sizes[first:last]):
            return first + block
    return None


def singular_blocks(square: Sparse, sizes: Array) -> Iterator[int]:
    """The blocks that are not invertible, in order, in a block diagonal matrix with blocks of these sizes."""
    starts = offsets(sizes)
    is_settled = sizes == 1
    is_settled[is_settled] = square.counts[starts[:-1][is_settled]] > 0
    for index in np.flatnonzero(~is_settled).tolist():
        block = square.between(starts[index], starts[index + 1])
        if not is_invertible(block.with_columns(block.columns - starts[index], block.height)):
            yield index


def is_invertible(square: Sparse) -> bool:
    size, prime = square.height, square.prime
    if size <= _SMALL:
        return bool(nmod_mat(size, size, square.dense(np.int64).ravel().tolist(), prime).rank() == size)
    if size < _SPARSE or 3 * len(square.values) > size**2:
        return _is_dense_invertible(square.dense(np.float64), prime)
    if (matching := _matching(square)) is None:
        return False
    from scipy.sparse.csgraph import connected_components

    # With its columns in any order, a matrix is block triangular over its strongly connected components.
    square = square.with_columns(matching.argsort()[square.columns], size)
    count, labels = connected_components(as_scipy(square).copy(), connection="strong")
    if count == 1:
        return _is_dense_invertible(square.dense(np.float64), prime)
    order = labels.argsort(kind="stable")
    diagonal = square.where(labels[square.columns] == labels.repeat(square.counts)).take(order)
    diagonal = diagonal.with_columns(order.argsort()[diagonal.columns], size)
    return next(singular_blocks(diagonal, np.bincount(labels)), None) is None


def _matching(square: Sparse) -> Array | None:
    """For each row, a column of its own in which it is not zero. Without one, the matrix is singular.

    It is found as a maximum flow, because SciPy's `maximum_bipartite_matching` can take exponential time.
    """
    from scipy.sparse.csgraph import maximum_flow

    size, nodes = square.height, np.arange(square.height)
    source, sink = 2 * size, 2 * size + 1
    starts = offsets(np.concatenate([square.counts, np.ones_like(nodes), [size, 0]]))
    heads = np.concatenate([square.columns + size, np.full(size, sink), nodes])
    network = Sparse(
        starts.astype(np.int32), heads.astype(np.int32), np.ones(len(heads), np.int32), sink + 1, 0
    )
    flow = maximum_flow(as_scipy(network), source, sink).flow[:size]
    matching: Array = flow.indices[flow.data > 0] - size
    return matching if len(matching) == size else None


def _is_dense_invertible(square: Array, prime: int) -> bool:
    """Block elimination: the upper rows need pivots, and their Schur complement must be invertible."""
    while len(square):
        height = min(max(len(square) // 6, 32), 512)
        if (solved := _reduced_form(square[:height], prime)) is None:
            return False
        (upper, pivots), lower = solved, square[height:]
        others = np.delete(np.arange(len(square)), pivots)
        square = _residues(lower.take(others, 1) - lower.take(pivots, 1) @ upper.take(others, 1), prime)
    return True


def _reduced_form(rows: Array, prime: int) -> tuple[Array, list[int]] | None:
    """At most 512 rows in reduced echelon form, with their pivots, or None if they are dependent."""
    if len(rows) > 16:
        half = len(rows) // 2
        if (first := _reduced_form(rows[:half], prime)) is None:
            return None
        lower = _residues(rows[half:] - rows[half:, first[1]] @ first[0], prime)
        if (second := _reduced_form(lower, prime)) is None:
            return None
        upper = _residues(first[0] - first[0][:, second[1]] @ second[0], prime)
        return np.concatenate([upper, second[0]]), first[1] + second[1]
    block, pivots = rows.astype(np.int64), []
    for index in range(len(block)):
        row = block[index] % prime
        pivots.append(pivot := int((row != 0).argmax()))
        if not row[pivot]:
            return None
        row = row * pow(int(row[pivot]), -1, prime) % prime
        block -= block[:, pivot, None] % prime * row
        block[index] = row
    return _residues(block.astype(np.float64), prime), pivots


def _residues(array: Array, prime: int) -> Array:
    """Whole floats that are congruent to these, and less than the prime in size."""
    multiples = array * (1 / prime)
    np.rint(multiples, out=multiples)
    multiples *= -prime
    multiples += array
    return multiples
