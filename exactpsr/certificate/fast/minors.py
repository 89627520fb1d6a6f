"""Lower bounds: whether minors, the matrices of products x(h) u(t), are invertible modulo a prime.

x(h) is a history's joint probability with each state, and u(t) a test's probability from each state. If k
histories and k tests give an invertible matrix, the rank is at least k. A *cell* is a position in a matrix,
and an *entry* is a cell that holds a stored value.

A matrix whose rows and columns can be put in *block triangular form* is invertible exactly if each block on
the diagonal is, so only those are eliminated. A large minor is put in that form twice. The first time goes by
the *supports* of its vectors, the states where they have entries, before any product is formed. The second
goes by the entries of the products. A large block that is still sparse is shrunk by sparse elimination.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from flint import nmod_mat

from exactpsr.certificate.fast.dense import is_dense_invertible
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

# These constants only choose among exact methods.
# Small minors are multiplied out together, with this many rows at once.
_MINOR_BATCH_ROWS = 2048
# Up to this size, FLINT is quicker than BLAS.
_LARGEST_FOR_FLINT = 48
# Below this size, looking for blocks takes longer than eliminating.
_SMALLEST_TO_SPLIT = 400
# Vectors with fewer entries than this are quicker to multiply than to sort into blocks.
_WIDE_ROW_ENTRIES = 16
# A matrix with an entry in every so many cells seldom has blocks.
_CELLS_PER_DENSE_ENTRY = 3
# Sparse elimination goes on until fill has put an entry in every so many cells.
_CELLS_PER_SPARSE_ENTRY = 25
# A minor is multiplied out beside others if it has so many cells for each entry of its histories, and tests.
_CELLS_PER_HISTORY_ENTRY, _CELLS_PER_TEST_ENTRY = 50, 4
# A sparse product beats BLAS if under 1/30 of its first factor is filled, and under 1/300 of both together.
_CELLS_PER_FACTOR_ENTRY, _CELLS_PER_TERM = 30, 300
# Multiplying by this modulo that prime scatters consecutive rows, as their quotient is near the golden ratio.
_SCATTER_FACTOR, _SCATTER_PRIME = 40503, 65537


class MinorIndices(NamedTuple):
    """A minor, as the rows of its histories and of its tests in their `Vectors`."""

    histories: Array
    tests: Array


class _BlockLabels(NamedTuple):
    """For each row and for each column, its diagonal block in a block triangular form."""

    rows: Array
    columns: Array


def singular_minors(histories: Vectors, tests: Vectors, minors: Sequence[MinorIndices]) -> set[int]:
    """The indices of the minors that are not invertible."""
    singular = set()
    batched, owners = [], []  # the parts that are multiplied out together, and the minor that each is from
    for index, minor in enumerate(minors):
        for part in _split(histories, tests, minor):
            if len(part.histories) != len(part.tests):
                singular.add(index)
            elif _is_small_or_sparse(histories, tests, part):
                owners.append(index)
                batched.append(part)
            elif not _is_product_invertible(histories.take(part.histories), tests.take(part.tests)):
                singular.add(index)
    sizes = np.array([len(part.histories) for part in batched], np.int64)
    for batch in batches(sizes, _MINOR_BATCH_ROWS) if batched else ():
        square = _block_diagonal(histories, tests, batched[batch])
        singular.update(owners[batch.start + block] for block in _singular_blocks(square, sizes[batch]))
    return singular


def _is_small_or_sparse(histories: Vectors, tests: Vectors, minor: MinorIndices) -> bool:
    """Whether a minor is best multiplied out beside others: its vectors have few entries for its cells."""
    size = len(minor.histories)
    if size <= _LARGEST_FOR_FLINT:
        return True
    history_entries, test_entries = histories.counts[minor.histories].sum(), tests.counts[minor.tests].sum()
    return bool(
        max(_CELLS_PER_HISTORY_ENTRY * history_entries, _CELLS_PER_TEST_ENTRY * test_entries) < size**2
    )


def _split(histories: Vectors, tests: Vectors, minor: MinorIndices) -> list[MinorIndices]:
    """Smaller minors, which are all square and invertible exactly if this one is invertible.

    Histories whose supports overlap, directly or through others, make one *group*. A test's products with a
    group are zero unless their supports meet, which is a *link*. So the links show where the minor must have
    zeros, before any product is formed. The smaller minors are the diagonal blocks that those zeros leave.
    """
    counts = histories.counts[minor.histories]
    if len(counts) < _SMALLEST_TO_SPLIT or counts.sum() < _WIDE_ROW_ENTRIES * len(counts):
        return [minor]
    supports, support_of = histories.distinct_supports(minor.histories)
    state_labels, support_labels = _overlapping(supports)
    groups, group_of = distinct(support_labels[support_of])  # for each history
    group_at, is_in_group = locate(groups, state_labels)  # for each state
    supports, support_of = tests.distinct_supports(minor.tests)
    # Both are the tests' supports × groups. `met` has an entry for each state that the two share, and `links`
    # merges those of one cell.
    met = supports.with_columns(group_at[supports.columns], len(groups)).where(is_in_group[supports.columns])
    links = Sparse.of_entries((met.height, met.width), met.entry_rows(), met.columns, met.values, 0)
    blocks = _blocks(links.take(support_of), np.bincount(group_of))
    if blocks is None:
        return [MinorIndices(minor.histories, minor.tests[:0])]  # singular: say so by a part with no tests
    rows, columns = _parts(minor.histories, blocks.columns[group_of]), _parts(minor.tests, blocks.rows)
    return [MinorIndices(*part) for part in zip(rows, columns, strict=True)]


def _overlapping(supports: Sparse) -> list[Array]:
    """A label for each state and one for each support: its component when supports are joined to states.

    The supports {0, 1}, {1, 2} and {3} give one label to the first two and to the states 0, 1 and 2.
    """
    from scipy.sparse.csgraph import connected_components

    # A graph on the states and then the supports, in which each support is joined to its states.
    starts = np.concatenate([np.zeros(supports.width, np.int64), supports.starts])
    graph = Sparse(starts, supports.columns, supports.values, len(starts) - 1, 0)
    return np.split(connected_components(as_scipy(graph).copy(), directed=False)[1], [supports.width])


def _parts(items: Array, labels: Array) -> list[Array]:
    """The items that have the label 0, those that have the label 1, and so on."""
    ordered = items[labels.argsort(kind="stable")]
    return [ordered[start:end] for start, end in pairwise(offsets(np.bincount(labels)).tolist())]


def _blocks(links: Sparse, sizes: Array) -> _BlockLabels | None:
    """A block triangular form of a square matrix, or None if its zeros alone make it singular.

    Column j of `links` stands for `sizes[j]` columns of that matrix, and has an entry in each row where any
    of them has one. An invertible matrix has a *matching*: an entry in each row, each in a column of its own.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    column_of = _matching(links, sizes)
    if len(column_of) != links.height or (np.bincount(column_of, minlength=links.width) != sizes).any():
        return None
    # Move each row to the place of its matched column, which puts the matching on the diagonal, and read each
    # entry (i, j) as an edge from i to j. The strong components of that graph are the diagonal blocks.
    edges = column_of[links.entry_rows()], links.columns
    graph = coo_array((np.ones(len(links.columns)), edges), shape=(links.width, links.width))
    labels = connected_components(graph, connection="strong")[1]
    return _BlockLabels(labels[column_of], labels)


def _matching(links: Sparse, sizes: Array) -> Array:
    """A linked column for as many rows as possible, in their order. Column j serves `sizes[j]` rows at most.

    It is a maximum flow from a source, through the rows and then the columns, to a sink. SciPy's own
    `maximum_bipartite_matching` can stall for good.
    """
    from scipy.sparse.csgraph import maximum_flow

    height, width = links.height, links.width
    # The network's nodes are the rows, the columns, the source and the sink, and its edges are in that order.
    source, sink = height + width, height + width + 1
    starts = offsets(np.concatenate([links.counts, np.ones(width, np.int64), [height, 0]]))
    heads = np.concatenate([links.columns + height, np.full(width, sink), np.arange(height)], dtype=np.int32)
    capacities = np.concatenate([np.ones_like(links.columns), sizes, np.ones(height, np.int64)])
    network = Sparse(starts.astype(np.int32), heads, capacities.astype(np.int32), sink + 1, 0)
    flow = maximum_flow(as_scipy(network), source, sink).flow[:height]
    return np.asarray(flow.indices[flow.data > 0] - height)


def _block_diagonal(histories: Vectors, tests: Vectors, minors: Sequence[MinorIndices]) -> Sparse:
    """The matrix that has these square minors along its diagonal."""
    used, test_of = distinct(np.concatenate([minor.tests for minor in minors]))
    rows = np.concatenate([minor.histories for minor in minors])
    products = histories.take(rows) @ tests.take(used).transposed()
    # A product is kept if its history and its test are in one minor. To look that up, a minor and a test have
    # the key minor × len(used) + test. Minors are square, so `first_keys` serves both rows and columns.
    first_keys = len(used) * np.arange(len(minors)).repeat([len(minor.tests) for minor in minors])
    column_keys = first_keys + test_of
    order = column_keys.argsort()
    # A test that a minor repeats is found only once. That leaves a zero column, so it is still singular.
    places, is_inside = locate(column_keys[order], first_keys.repeat(products.counts) + products.columns)
    return products.with_columns(order.take(places, mode="clip"), len(rows)).where(is_inside)


def _singular_blocks(square: Sparse, sizes: Array) -> Iterator[int]:
    """The blocks that are not invertible, in a block diagonal matrix with blocks of these sizes."""
    starts = offsets(sizes)
    # Most blocks are 1 × 1, and those are invertible if they have an entry.
    is_one_entry = (sizes == 1) & (square.counts[starts[:-1]] > 0)
    for index in np.flatnonzero(~is_one_entry).tolist():
        block = square.between(starts[index], starts[index + 1])
        if not is_invertible(block.with_columns(block.columns - starts[index], block.height)):
            yield index


def _is_product_invertible(rows: Sparse, columns: Sparse) -> bool:
    """Whether the products of the vectors in `rows` with those in `columns` make an invertible matrix."""
    states, state_of = distinct(rows.columns)
    cells = rows.height * len(states)
    has_sparse_rows = _CELLS_PER_FACTOR_ENTRY * len(rows.columns) <= cells
    if has_sparse_rows and _CELLS_PER_TERM * len(rows.columns) * len(columns.columns) <= cells**2:
        # The product's transpose will do, and the factor with fewer entries is the quicker to transpose.
        fewer, more = sorted((rows, columns), key=lambda factor: len(factor.columns))
        # With its rows in the order of their first states, the product's entries often need no sorting.
        first_states = np.append(fewer.columns, 0)[fewer.starts[:-1]]
        return is_invertible(more @ fewer.take(first_states.argsort()).transposed())
    # Otherwise multiply densely, over only the states at which some row has an entry.
    places = np.full(columns.width, len(states))  # one spare column takes the states where every row is zero
    places[states] = np.arange(len(states))
    left = rows.with_columns(state_of, len(states)).dense(np.float64)
    right = columns.with_columns(places[columns.columns], len(states) + 1).dense(np.float64)[:, :-1]
    square = dense_product(left, right.T, rows.prime)
    if _may_have_blocks(len(square), int(np.count_nonzero(square))):
        return is_invertible(Sparse.of_dense(square, rows.prime))
    return is_dense_invertible(square.astype(np.float64), rows.prime)


def _may_have_blocks(size: int, entries: int) -> bool:
    return size >= _SMALLEST_TO_SPLIT and _CELLS_PER_DENSE_ENTRY * entries <= size**2


def is_invertible(square: Sparse) -> bool:
    """Whether a square matrix of residues, with no cell that holds a zero, is invertible."""
    size, prime = square.height, square.prime
    if size <= _LARGEST_FOR_FLINT:
        return bool(nmod_mat(size, size, square.dense(np.int64).ravel().tolist(), prime).rank() == size)
    if not _may_have_blocks(size, len(square.values)):
        return is_dense_invertible(square.dense(np.float64), prime)
    blocks = _blocks(square, np.ones(size, np.int64))
    if blocks is None:
        return False
    if not blocks.rows.any():  # it is one block. Shrink it while it is sparse and has no zero row
        while _CELLS_PER_SPARSE_ENTRY * len(square.values) < square.height**2 and square.counts.all():
            square = _schur_complement(square)
        return bool(square.counts.all()) and is_dense_invertible(square.dense(np.float64), prime)
    # Drop the entries outside the diagonal blocks, and sort the rows and the columns by their block.
    inside = square.where(blocks.columns[square.columns] == blocks.rows.repeat(square.counts))
    new_columns = blocks.columns.argsort(kind="stable").argsort()
    diagonal = inside.with_columns(new_columns[inside.columns], size).take(blocks.rows.argsort(kind="stable"))
    return next(_singular_blocks(diagonal, np.bincount(blocks.rows)), None) is None


def _diagonal_pivots(square: Sparse) -> Array:
    """Entries to eliminate together, whose rows and columns meet in no other entry.

    So eliminating one leaves the others as they are. They are chosen to cause little *fill*: zero cells that
    elimination gives a value. Each row offers its entry of least fill, and the better half are candidates.
    """
    size, rows = square.height, square.entry_rows()
    # Markowitz's count: eliminating an entry fills at most its row's other entries times its column's.
    fill = (square.counts[rows] - 1) * (np.bincount(square.columns)[square.columns] - 1)
    cheapest = np.flatnonzero(fill == np.minimum.reduceat(fill, square.starts[:-1])[rows])
    cheapest = cheapest[np.diff(rows[cheapest], prepend=-1) > 0]  # one entry of each row
    # Ties are broken in a scattered order: in the order of the rows, a band would give one pivot a round.
    scattered = np.arange(size) * _SCATTER_FACTOR % _SCATTER_PRIME
    entries = cheapest[np.lexsort((scattered, fill[cheapest]))[: size // 2 + 1]]
    entries = entries[np.sort(np.unique(square.columns[entries], return_index=True)[1])]  # one of each column
    # Where one candidate's row meets another's column in an entry, the later of the two is dropped.
    row_turn, column_turn = np.full((2, size), -1)  # each candidate's place in `entries`, or −1 for none
    row_turn[rows[entries]] = column_turn[square.columns[entries]] = np.arange(len(entries))
    first, second = row_turn[rows], column_turn[square.columns]
    clashes = (first >= 0) & (second >= 0) & (first != second)
    return np.delete(entries, np.maximum(first, second)[clashes])


def _schur_complement(square: Sparse) -> Sparse:
    """A smaller matrix that is invertible exactly if this one is. No row of this one may be zero.

    Read the rows as equations = 0. Each pivot's row is solved for the pivot's unknown, and that is
    substituted into the other rows. Only zero solves what is left exactly if only zero solves the whole.
    """
    size, prime, pivots = square.height, square.prime, _diagonal_pivots(square)
    pivot_rows, pivot_columns = square.entry_rows()[pivots], square.columns[pivots]
    others = np.delete(np.arange(size), pivot_columns)
    place = np.full(size, -1)  # each column's place among `others`, or −1 for a pivot's
    place[others] = np.arange(len(others))
    # `substitution` is unknowns × `others`. A pivot's row of it is its equation over −pivot, less the pivot.
    solved = square.take(pivot_rows)
    scales = np.array([pow(-value, -1, prime) for value in square.values[pivots].tolist()])
    unknowns = np.concatenate([pivot_columns.repeat(solved.counts), others])
    columns = np.concatenate([place[solved.columns], place[others]])
    values = np.concatenate([solved.values * scales.repeat(solved.counts) % prime, np.ones_like(others)])
    kept = columns >= 0
    substitution = Sparse.of_entries((size, len(others)), unknowns[kept], columns[kept], values[kept], prime)
    return square.take(np.delete(np.arange(size), pivot_rows)) @ substitution
