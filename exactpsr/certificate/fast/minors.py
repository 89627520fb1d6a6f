"""Lower bounds: whether the matrices of products x(h) u(t) are invertible modulo a prime below 2^20.

A large one is put in block triangular form twice: by the supports of its vectors, before any product is
formed, and then by its entries. Only the diagonal blocks are eliminated.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from flint import nmod_mat

from exactpsr.certificate.fast.sequences import Vectors
from exactpsr.certificate.fast.sparse import (
    Array,
    Sparse,
    as_scipy,
    batches,
    dense_product,
    distinct,
    locate,
    offsets,
)

MinorIndices = tuple[Array, Array]  # some rows of the histories' vectors, and as many of the tests'

_MINOR_BATCH_ROWS = 2048
_SMALL = 48  # up to this size, FLINT is quicker than BLAS
_LARGE = 400  # below this size, looking for blocks does not pay
_WIDE_ROW_ENTRIES = (
    16  # vectors with fewer entries than this are quicker to multiply than to sort into blocks
)
_CELLS_PER_SPARSE_ENTRY = (
    25  # a block is eliminated as a dense one once it has an entry in every so many cells
)


def singular_minors(histories: Vectors, tests: Vectors, minors: Sequence[MinorIndices]) -> set[int]:
    """The indices of the minors that are not invertible."""
    owned = [(index, part) for index, minor in enumerate(minors) for part in _split(histories, tests, minor)]
    singular, sparse = [], []
    for index, (rows, columns) in owned:
        if len(rows) != len(columns):
            singular.append(index)
        elif len(rows) <= _SMALL or (
            max(50 * histories.counts[rows].sum(), 4 * tests.counts[columns].sum()) < len(rows) ** 2
        ):
            sparse.append((index, rows, columns))
        elif not _is_product_invertible(histories.take(rows), tests.take(columns)):
            singular.append(index)
    sizes = np.array([len(rows) for _, rows, _ in sparse], np.int64)
    for batch in batches(sizes, _MINOR_BATCH_ROWS) if sparse else ():
        owners, *sides = zip(*sparse[batch], strict=True)
        square = _block_diagonal(
            histories, tests, np.concatenate(sides[0]), np.concatenate(sides[1]), sizes[batch]
        )
        singular += [owners[block] for block in _singular_blocks(square, sizes[batch])]
    return set(singular)


def _split(histories: Vectors, tests: Vectors, minor: MinorIndices) -> list[MinorIndices]:
    """Minors that are all square and invertible exactly when this one is invertible.

    Histories whose supports overlap make one group. A test is linked to the groups that its support meets.
    """
    rows, columns = minor
    if len(rows) < _LARGE or histories.counts[rows].sum() < _WIDE_ROW_ENTRIES * len(rows):
        return [minor]
    from scipy.sparse.csgraph import connected_components

    support_of, sizes, states = histories.pattern(rows)
    if not sizes.all():
        return [minor]
    # A graph on the states and then the supports, in which each support is joined to its states.
    starts = offsets(np.concatenate([np.zeros(histories.width, np.int64), sizes]))
    graph = Sparse(starts, states, np.ones(len(states)), len(starts) - 1, 0)
    labels = connected_components(as_scipy(graph).copy(), directed=False)[1]
    used, group_of = distinct(labels[histories.width + support_of])
    support_of, sizes, states = tests.pattern(columns)
    groups, is_met = locate(used, labels[: histories.width])
    met = Sparse(offsets(sizes), groups[states], np.ones(len(states)), len(used), 0).where(is_met[states])
    links = Sparse.of_entries((met.height, met.width), met.rows(), met.columns, met.values, 0).take(
        support_of
    )
    if (blocks := _blocks(links, np.bincount(group_of))) is None:
        return [(rows, columns[:0])]
    return list(zip(_parts(rows, blocks[1][group_of]), _parts(columns, blocks[0]), strict=True))


def _parts(items: Array, labels: Array) -> list[Array]:
    """The items that have the label 0, those that have the label 1, and so on."""
    ordered = items[labels.argsort(kind="stable")]
    return [ordered[start:end] for start, end in pairwise(offsets(np.bincount(labels)).tolist())]


def _blocks(links: Sparse, sizes: Array) -> tuple[Array, Array] | None:
    """The diagonal block of each row and each column in a block triangular form, or None if it is singular.

    Column j of `links` stands for `sizes[j]` columns of a square matrix, with a cell wherever they have one.
    A maximum flow gives each row a column, because `maximum_bipartite_matching` can stall for good.
    """
    from scipy.sparse.csgraph import connected_components, maximum_flow

    height, width = links.height, links.width
    source, sink = height + width, height + width + 1
    starts = offsets(np.concatenate([links.counts, np.ones(width, np.int64), [height, 0]]))
    heads = np.concatenate([links.columns + height, np.full(width, sink), np.arange(height)], dtype=np.int32)
    capacities = np.concatenate(
        [np.ones_like(links.columns), sizes, np.ones(height, np.int64)], dtype=np.int32
    )
    network = as_scipy(Sparse(starts.astype(np.int32), heads, capacities, sink + 1, 0))
    flow = maximum_flow(network, source, sink).flow[:height]
    column_of = flow.indices[flow.data > 0] - height
    if len(column_of) != height or (np.bincount(column_of, minlength=width) != sizes).any():
        return None
    # With the rows put in their columns' places, the matrix is block triangular over the strong components.
    graph = as_scipy(Sparse(links.starts, links.columns, np.ones(len(links.columns)), width, 0)).tocoo()
    graph = type(graph)((graph.data, (column_of[graph.row], graph.col)), shape=(width, width))
    labels = connected_components(graph, connection="strong")[1]
    return labels[column_of], labels


def _block_diagonal(histories: Vectors, tests: Vectors, rows: Array, columns: Array, sizes: Array) -> Sparse:
    """Minors of these sizes, whose rows and columns are listed one after another, as one matrix."""
    used, test_of = distinct(columns)
    products = histories.take(rows) @ tests.take(used).transposed()
    blocks = np.arange(len(sizes)).repeat(sizes) * len(used)
    order = (keys := blocks + test_of).argsort()
    # A test that a minor repeats is found only once. That leaves a zero column, so it is still singular.
    places, is_inside = locate(keys[order], blocks.repeat(products.counts) + products.columns)
    return products.with_columns(order.take(places, mode="clip"), len(columns)).where(is_inside)


def _singular_blocks(square: Sparse, sizes: Array) -> Iterator[int]:
    """The blocks that are not invertible, in a block diagonal matrix with blocks of these sizes."""
    starts = offsets(sizes)
    for index in np.flatnonzero((sizes > 1) | (square.counts[starts[:-1]] == 0)).tolist():
        block = square.between(starts[index], starts[index + 1])
        if not is_invertible(block.with_columns(block.columns - starts[index], block.height)):
            yield index


def _is_product_invertible(rows: Sparse, columns: Sparse) -> bool:
    states, state_of = distinct(rows.columns)
    cells = rows.height * len(states)
    if 30 * len(rows.columns) <= cells and 300 * len(rows.columns) * len(columns.columns) <= cells**2:
        # The product's transpose will do, and the factor with fewer entries is the quicker to transpose.
        fewer, more = sorted((rows, columns), key=lambda factor: len(factor.columns))
        # With its rows in the order of their first states, the product's entries often need no sorting.
        fewer = fewer.take(np.append(fewer.columns, 0)[fewer.starts[:-1]].argsort())
        return is_invertible(more @ fewer.transposed())
    places = np.full(columns.width, len(states))  # one spare column takes the states where every row is zero
    places[states] = np.arange(len(states))
    left = rows.with_columns(state_of, len(states)).dense(np.float64)
    right = columns.with_columns(places[columns.columns], len(states) + 1).dense(np.float64)[:, :-1]
    square = dense_product(left, right.T, rows.prime)
    if len(square) < _LARGE or 3 * np.count_nonzero(square) > square.size:
        return _is_dense_invertible(square.astype(np.float64), rows.prime)
    return is_invertible(Sparse.of_dense(square, rows.prime))


def is_invertible(square: Sparse) -> bool:
    """Whether a square matrix of residues, with no cell that holds a zero, is invertible."""
    size, prime = square.height, square.prime
    if size <= _SMALL:
        return bool(nmod_mat(size, size, square.dense(np.int64).ravel().tolist(), prime).rank() == size)
    if size < _LARGE or 3 * len(square.values) > size**2:
        return _is_dense_invertible(square.dense(np.float64), prime)
    if (blocks := _blocks(square, np.ones(size, np.int64))) is None:
        return False
    row_blocks, column_blocks = blocks
    if not row_blocks.any():
        while _CELLS_PER_SPARSE_ENTRY * len(square.values) < square.height**2 and square.counts.all():
            square = _schur_complement(square)
        return bool(square.counts.all()) and _is_dense_invertible(square.dense(np.float64), prime)
    diagonal = square.where(column_blocks[square.columns] == row_blocks.repeat(square.counts))
    diagonal = diagonal.with_columns(column_blocks.argsort(kind="stable").argsort()[diagonal.columns], size)
    diagonal = diagonal.take(row_blocks.argsort(kind="stable"))
    return next(_singular_blocks(diagonal, np.bincount(row_blocks)), None) is None


def _schur_complement(square: Sparse) -> Sparse:
    """A smaller matrix that is invertible exactly when this one is. No row of this one may be zero.

    Pivots that cause little fill, and whose rows and columns meet only on a diagonal, are eliminated at once.
    """
    size, prime, rows = square.height, square.prime, square.rows()
    fill = (square.counts[rows] - 1) * (np.bincount(square.columns)[square.columns] - 1)
    cheapest = np.flatnonzero(fill == np.minimum.reduceat(fill, square.starts[:-1])[rows])
    cheapest = cheapest[np.diff(rows[cheapest], prepend=-1) > 0]  # one entry of each row
    # Ties are broken in a scattered order: in the order of the rows, a band would give one pivot a round.
    entries = cheapest[np.lexsort((np.arange(size) * 40503 % 65537, fill[cheapest]))[: size // 2 + 1]]
    entries = entries[np.sort(np.unique(square.columns[entries], return_index=True)[1])]
    row_turn, column_turn = np.full((2, size), -1)
    row_turn[rows[entries]] = column_turn[square.columns[entries]] = np.arange(len(entries))
    first, second = row_turn[rows], column_turn[square.columns]
    entries = np.delete(entries, np.maximum(first, second)[(first >= 0) & (second >= 0) & (first != second)])
    # Each pivot's row is solved for its column, and substituted in the other rows.
    solved, others = square.take(rows[entries]), np.delete(np.arange(size), square.columns[entries])
    scales = np.array([pow(-value, -1, prime) for value in square.values[entries].tolist()])
    place = np.full(size, -1)
    place[others] = np.arange(len(others))
    owners = np.concatenate([square.columns[entries].repeat(solved.counts), others])
    columns = np.concatenate([place[solved.columns], place[others]])
    values = np.concatenate([solved.values * scales.repeat(solved.counts) % prime, np.ones_like(others)])
    kept = columns >= 0
    substitution = Sparse.of_entries((size, len(others)), owners[kept], columns[kept], values[kept], prime)
    return square.take(np.delete(np.arange(size), rows[entries])) @ substitution


def _is_dense_invertible(square: Array, prime: int) -> bool:
    """Block elimination: the upper rows need pivots, and their Schur complement must be invertible."""
    for is_set in (square != 0, square[:, ::-1] != 0) if len(square) else ():
        # Rows that all begin, or all end, in different columns are triangular already.
        if is_set.any(axis=1).all() and np.bincount(is_set.argmax(axis=1)).max() == 1:
            return True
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
