"""Matrices of residues modulo a prime, held as floats, in whichever form suits them.

A matrix is a NumPy array, or a SciPy CSR array when it is large and mostly zero. Small models never pay
for importing SciPy.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from exactpsr.algebra.sparse import Floats, Indices, spans

Matrix: TypeAlias = Any

NO_INDICES: Indices = np.empty(0, dtype=np.int64)
# Up to this many cells, or 2 MB, dense arithmetic takes less time than SciPy's calls do.
_ALWAYS_DENSE = 2**18
# But with rows longer than these, the passes over their zeros cost more: for several rows, and for one.
_LONG_ROWS, _LONG_SINGLE_ROW = 2**12, 2**15
# Below this share of non-zero entries, skipping the zeros repays the slower access to the others.
_SPARSE_SHARE = 0.08
# A search in a model of a million states may go through thousands of sequence lengths, each with a few
# entries, so it cannot afford passes over the whole width. Sorting one entry takes about as long as passing
# over this many columns.
_COLUMNS_PER_ENTRY = 32
# Past this many entries, a product's cost is estimated from an even sample of them. Counting them all took a
# twelfth of the time on RockSample 11 × 11.
_SAMPLED_ENTRIES = 2**16
# Work on this many entries takes some 100 MB on the way.
_BATCH_ENTRIES = 2**21
# Counting keys in an array is quicker than sorting them, if it needs at most this many counters for each.
_MAX_COUNTERS_PER_KEY = 4


def is_dense(matrix: Matrix) -> bool:
    """Whether it is a NumPy array, and not a sparse one."""
    return isinstance(matrix, np.ndarray)


def dense(matrix: Matrix) -> Floats:
    """A matrix of either form as a NumPy array."""
    result: Floats = matrix if is_dense(matrix) else matrix.toarray()
    return result


def compressed(parts: Any, shape: tuple[int, int] | None = None) -> Matrix:
    """A CSR array from `(values, columns, row starts)`, from `(values, (rows, columns))` or from a matrix."""
    from scipy.sparse import csr_array

    return csr_array(parts, shape=shape)


def sparse(matrix: Matrix) -> Matrix:
    """A matrix of either form as a CSR array."""
    if not is_dense(matrix):
        return matrix
    cells = np.flatnonzero(matrix != 0)
    return _from_cells(matrix.shape, cells, matrix.take(cells))


def transpose(matrix: Matrix) -> Matrix:
    return matrix.T if is_dense(matrix) else matrix.T.tocsr()


def assemble(shape: tuple[int, int], rows: Indices, columns: Indices, values: Floats) -> Matrix:
    """The matrix with these values in these distinct cells. It is sparse if it is large and mostly zero."""
    if _is_large(shape) and _is_mostly_zero(shape, len(values)):
        return compressed((values, (rows.astype(np.int32), columns.astype(np.int32))), shape=shape)
    matrix = np.zeros(shape)
    matrix[rows, columns] = values
    return matrix


def entries(matrix: Matrix) -> tuple[Indices, Indices, Floats]:
    """The row, column and value of each non-zero entry, row by row."""
    if is_dense(matrix):
        rows, columns = np.nonzero(matrix != 0)
        return rows, columns, matrix[rows, columns]
    return np.repeat(np.arange(matrix.shape[0]), row_sizes(matrix)), matrix.indices, matrix.data


def stack(blocks: Sequence[Matrix]) -> Matrix:
    """The blocks' rows in one matrix, which is sparse if it is large and mostly zero."""
    shape = sum(block.shape[0] for block in blocks), blocks[0].shape[1]
    blocks = [block for block in blocks if block.shape[0]] or blocks[:1]
    if _is_large(shape) and _is_mostly_zero(shape, sum(map(_count_nonzero, blocks))):
        return stack_sparse(blocks)
    return dense(blocks[0]) if len(blocks) == 1 else np.concatenate([dense(block) for block in blocks])


def stack_sparse(blocks: Sequence[Matrix]) -> Matrix:
    """The blocks' rows in one sparse matrix."""
    from scipy.sparse import vstack

    parts: list[Matrix] = []
    for are_dense, run in itertools.groupby(blocks, is_dense):
        alike = list(run)
        parts += [sparse(np.concatenate(alike))] if are_dense else alike
    return parts[0] if len(parts) == 1 else vstack(parts, format="csr")


def product(left: Matrix, right: Matrix) -> Matrix:
    """`left @ right`, not reduced by the prime.

    SciPy's sparse product passes over the result's whole width. So a wide product that takes few
    multiplications is added up in NumPy instead.
    """
    width = right.shape[1]
    if is_dense(left) or is_dense(right) or width < _COLUMNS_PER_ENTRY * left.nnz:
        return left @ right
    if width < _COLUMNS_PER_ENTRY * product_terms(left, right):
        return left @ right
    # A term is an entry of `left` times an entry of the row of `right` that it weights.
    rows, inner, weights = entries(left)
    firsts = right.indptr[inner]
    left_entries, right_entries = spans(firsts, right.indptr[inner + 1] - firsts)
    terms = weights[left_entries] * right.data[right_entries]
    cells, cell_of = np.unique(rows[left_entries] * width + right.indices[right_entries], return_inverse=True)
    return _from_cells((left.shape[0], width), cells, np.bincount(cell_of, terms).astype(np.float64))


def _from_cells(shape: tuple[int, int], cells: Indices, values: Floats) -> Matrix:
    """The sparse matrix with these values at the ascending `cells`, each of which is row × width + column."""
    starts = cells.searchsorted(np.arange(shape[0] + 1) * shape[1])
    return compressed((values, (cells % shape[1]).astype(np.int32), starts.astype(np.int32)), shape)


def product_terms(left: Matrix, right: Matrix) -> int:
    """About how many multiplications the product of two sparse matrices takes, to choose a method by.

    An entry of `left` in column j takes one for each entry in row j of `right`.
    """
    stride = 1 + left.nnz // _SAMPLED_ENTRIES
    inner = left.indices[::stride]
    return int(stride * (right.indptr[inner + 1] - right.indptr[inner]).sum())


def row_sizes(matrix: Matrix) -> Indices:
    """How many numbers are stored for each row."""
    if is_dense(matrix):
        return np.full(matrix.shape[0], matrix.shape[1])
    return np.asarray(matrix.indptr[1:] - matrix.indptr[:-1])


def used_rows(matrix: Matrix) -> Indices:
    """The indices of the rows that are not zero."""
    return used_columns(matrix.T) if is_dense(matrix) else row_sizes(matrix).nonzero()[0]


def used_columns(matrix: Matrix) -> Indices:
    """The indices of the columns that are not zero."""
    if is_dense(matrix):
        return np.flatnonzero(matrix[0] != 0 if len(matrix) == 1 else matrix.any(axis=0))
    if _has_few_entries(matrix):
        return distinct(matrix.indices.astype(np.int64))
    used = np.zeros(matrix.shape[1], dtype=bool)
    used[matrix.indices] = True
    return used.nonzero()[0]


def take_rows(matrix: Matrix, rows: Indices) -> Matrix:
    """The rows at some ascending indices. It may be `matrix` itself."""
    return matrix if len(rows) == matrix.shape[0] else matrix[rows]


def take_columns(matrix: Matrix, columns: Indices) -> Matrix:
    """The columns at any indices, in a new matrix."""
    return matrix.take(columns, axis=1) if is_dense(matrix) else matrix[:, columns]


def spread_columns(matrix: Matrix, places: Indices, width: int) -> Matrix:
    """A wider matrix, in which column `j` stands at `places[j]`."""
    shape = matrix.shape[0], width
    if is_dense(matrix) and not (_is_large(shape) and _is_mostly_zero(shape, matrix.size)):
        wider = np.zeros(shape)
        wider[:, places] = matrix
        return wider
    matrix = sparse(matrix)
    return compressed((matrix.data, places.astype(np.int32)[matrix.indices], matrix.indptr), shape=shape)


def without_zero_columns(matrix: Matrix) -> tuple[Indices, Matrix]:
    """The columns that are in use, and the matrix of those alone."""
    used = used_columns(matrix)
    if len(used) == matrix.shape[1]:
        return used, matrix
    if is_dense(matrix):
        return used, take_columns(matrix, used)
    if _has_few_entries(matrix):
        columns = used.searchsorted(matrix.indices).astype(np.int32)
    else:
        places = np.empty(matrix.shape[1], dtype=np.int32)
        places[used] = np.arange(len(used))
        columns = places[matrix.indices]
    return used, compressed((matrix.data, columns, matrix.indptr), (matrix.shape[0], len(used)))


def block_diagonal(matrix: Matrix, owners: Indices) -> tuple[Indices, Matrix]:
    """Give each owner of rows its own copy of the columns that it uses, so that no two owners interact.

    `owners` has a number for each row. With the owners 0 and 1, `[[a, b], [c, 0]]` becomes
    `[[a, b, 0], [0, 0, c]]`, whose columns are copies of the columns 0, 1 and 0.

    Returns the original of each new column, and the new matrix. Its columns are in the order of the owners.
    """
    rows, columns, values = entries(matrix)
    keys, places = np.unique(owners[rows] * matrix.shape[1] + columns, return_inverse=True)
    return keys % matrix.shape[1], assemble((matrix.shape[0], len(keys)), rows, places, values)


def components(matrix: Matrix) -> tuple[Indices, Indices]:
    """A label for each row and each column of a sparse matrix, shared by those that its entries connect."""
    from scipy.sparse.csgraph import connected_components

    # The graph's nodes are the rows and then the columns, with an edge for each entry.
    height, width = matrix.shape
    starts = np.concatenate([matrix.indptr, np.full(width, matrix.nnz, dtype=matrix.indptr.dtype)])
    graph = compressed((matrix.data, matrix.indices + height, starts), shape=(height + width, height + width))
    labels = connected_components(graph, connection="weak")[1].astype(np.int64)
    return labels[:height], labels[height:]


def joined_by(first: Indices, second: Indices, size: int) -> Indices:
    """A label for each of `size` nodes, shared by those that the edges from `first` to `second` connect."""
    ends = np.column_stack([first, second]).ravel()
    edges = compressed((np.ones(len(ends)), ends, np.arange(0, len(ends) + 1, 2)), (len(first), size))
    return components(edges)[1]


def batches(sizes: Indices | Floats) -> Iterator[slice]:
    """Runs of items whose numbers of entries add up to about `_BATCH_ENTRIES`."""
    starts = np.flatnonzero(np.diff(np.cumsum(sizes) // _BATCH_ENTRIES, prepend=-1)).tolist()
    return map(slice, starts, [*starts[1:], len(sizes)])


def distinct(values: Indices) -> Indices:
    """The distinct values in ascending order. `np.unique` is several times slower."""
    values = np.sort(values)
    is_first = np.ones(len(values), dtype=bool)
    is_first[1:] = values[1:] != values[:-1]
    return values[is_first]


def distinct_with_places(keys: Indices) -> tuple[Indices, Indices]:
    """The distinct keys in ascending order, and each key's place among them. No key may be negative."""
    if keys.max(initial=0) > _MAX_COUNTERS_PER_KEY * len(keys):
        return np.unique(keys, return_inverse=True)
    occurs = np.bincount(keys) > 0
    return np.flatnonzero(occurs), (np.cumsum(occurs) - 1)[keys]


def locate(values: Indices, ascending: Indices) -> tuple[Indices, Indices]:
    """The indices of those `values` that occur in `ascending`, and their places there."""
    if not len(ascending):
        return NO_INDICES, NO_INDICES
    places = ascending.searchsorted(values)
    found = (ascending.take(places, mode="clip") == values).nonzero()[0]
    return found, places[found]


def _count_nonzero(matrix: Matrix) -> int:
    return int(np.count_nonzero(matrix != 0) if is_dense(matrix) else matrix.nnz)


def _has_few_entries(matrix: Matrix) -> bool:
    """Whether sorting a sparse matrix's entries is quicker than one pass over its width."""
    return bool(_COLUMNS_PER_ENTRY * matrix.nnz < matrix.shape[1])


def _is_large(shape: tuple[int, int]) -> bool:
    """Whether a matrix of this shape is worth keeping sparse, if it is mostly zero."""
    height, width = shape
    return height * width > _ALWAYS_DENSE or width > (_LONG_ROWS if height > 1 else _LONG_SINGLE_ROW)


def _is_mostly_zero(shape: tuple[int, int], filled: int) -> bool:
    return filled < _SPARSE_SHARE * shape[0] * shape[1]
