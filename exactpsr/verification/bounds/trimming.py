"""Changes to a float model that leave each probability exactly as it is (proofs/float-bounds.md, section 1).

Two things would widen a bound although they change no probability: dimensions that no non-zero entries link
to both the start and the final vector, and coordinates of very different scales. The first are dropped, and
the second are multiplied by powers of two, which is exact.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse
from scipy.linalg import matrix_balance
from scipy.sparse.csgraph import connected_components

from exactpsr.algebra.matrices import Matrix, dense
from exactpsr.algebra.sparse import Indices
from exactpsr.model.float_process import ExplicitProcess, FloatProcess

# Scales that differ by at most this many bits cost the bounds too little to be worth a copy of the model.
_MAX_HARMLESS_BITS = 10


def trimmed(process: ExplicitProcess, magnitudes: Matrix) -> ExplicitProcess:
    """The process with only the dimensions that link its start to its final vector, on comparable scales.

    `magnitudes` holds non-negative matrices of size × size, one below the other. Wherever some operator has a
    non-zero entry, at least one of these matrices must have one too.
    """
    graph = _graph(process, magnitudes)
    # The dimensions that matter are those that share a cycle with node 0.
    _, components = connected_components(graph != 0, connection="strong")
    nodes = np.flatnonzero(components == components[0])
    dimensions = nodes[1:] - 1
    if not len(dimensions):
        return process  # every probability is zero
    live = process if len(dimensions) == process.size else _restricted(process, dimensions)
    # Balancing finds a power of two for each node that makes its row and its column about equally large.
    _, (units, _) = matrix_balance(np.nan_to_num(dense(graph[nodes][:, nodes])), permute=False, separate=True)
    _, exponents = np.frexp(units)
    shifts = exponents[1:] - exponents[0]
    return _rescaled(live, shifts) if np.ptp(shifts) > _MAX_HARMLESS_BITS else live


def _graph(process: ExplicitProcess, magnitudes: Matrix) -> Matrix:
    """The weights of the edges along which a step carries one dimension to another.

    Node `i + 1` is dimension `i`. Node 0 has edges to the dimensions of the start, and from those of the
    final vector.
    """
    size, cells = process.size, sparse.coo_array(magnitudes)
    steps = sparse.csr_array((cells.data, (cells.row % size, cells.col)), (size, size))
    start, final = (sparse.csr_array(np.abs(end)) for end in (process.start[None], process.final[:, None]))
    return sparse.block_array([[None, start], [final, steps]], format="csr")


def _restricted(process: ExplicitProcess, kept: Indices) -> ExplicitProcess:
    """The process with only the dimensions `kept`."""
    rows = (process.size * process.operators.letters[:, None] + kept).ravel()
    operators = process.operators.with_entries(process.operators.stacked[rows][:, kept])
    return FloatProcess(process.start[kept], operators, process.final[kept])


def _rescaled(process: ExplicitProcess, shifts: Indices) -> ExplicitProcess:
    """The process with coordinate `i` times `2 ** shifts[i]`, unless that would overflow or lose bits."""
    cells = sparse.coo_array(process.operators.stacked)
    # An operator's entry takes the new scale of its column, and gives up that of its row.
    parts = process.start, cells.data, process.final
    powers = shifts, shifts[cells.col] - shifts[cells.row % process.size], -shifts
    start, entries, final = scaled = list(map(np.ldexp, parts, powers))
    restored = (np.ldexp(part, -power) for part, power in zip(scaled, powers, strict=True))
    if not all(map(np.array_equal, parts, restored)):
        return process
    stacked = sparse.csr_array((entries, (cells.row, cells.col)), cells.shape)
    return FloatProcess(start, process.operators.with_entries(stacked), final)
