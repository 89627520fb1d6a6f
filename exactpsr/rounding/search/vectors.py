"""Small pieces of float linear algebra that the searches share."""

import random

import numpy as np

from exactpsr.algebra.exact import Subspace
from exactpsr.algebra.pivoting import squared_lengths
from exactpsr.algebra.sparse import Floats

# Singular values below this share of the largest are the rounding of doubles, which have 16 digits.
FLOAT_RESOLUTION = 1e-15


def row_lengths(rows: Floats) -> Floats:
    """The length of each row. On a tall matrix this is quicker than `numpy.linalg.norm`."""
    return np.sqrt(squared_lengths(rows))


def unit_rows(rows: Floats) -> Floats:
    """Each row scaled to length 1, so that a rare sequence counts like any other. Zero rows stay."""
    sizes = np.abs(rows).max(axis=1, keepdims=True, initial=0)
    rows = rows / np.where(sizes > 0, sizes, 1)  # the square of a very small entry would underflow
    scaled: Floats = rows / np.maximum(row_lengths(rows), 1)[:, None]
    return scaled


def orthonormal_columns(rows: Floats) -> Floats:
    """Orthonormal columns that span what these independent rows do."""
    return np.linalg.qr(unit_rows(rows).T)[0]


def belief_basis(outcomes: Subspace, space: Subspace) -> Floats:
    """Orthonormal columns over the states that span an exact space of histories, as far as tests can tell.

    `outcomes` is the span of the tests' outcome vectors, in echelon form. `space` holds each history as its
    products with that basis. Putting those at the pivots of `outcomes`, which are states, gives a vector over
    the states that no test tells from the history's own.
    """
    placed = np.zeros((outcomes.width, space.rank))
    placed[outcomes.pivots] = space.basis.rounded().T
    return np.linalg.qr(placed)[0]


def left_singular(columns: Floats) -> tuple[Floats, Floats]:
    """The left singular vectors of a matrix, as columns, and its singular values."""
    if columns.shape[1] > columns.shape[0]:  # QR gives a square matrix with the same answer, sooner
        columns = np.transpose(np.linalg.qr(columns.T, mode="r"))
    vectors, values, _ = np.linalg.svd(columns, full_matrices=False)
    return vectors, values


def least_squares(rows: Floats, goals: Floats) -> Floats:
    """For each row of `goals`, the weights of the combination of `rows` that comes nearest to it."""
    sizes = np.abs(rows).max(axis=1, initial=0)
    sizes[sizes == 0] = 1
    weights: Floats = np.linalg.lstsq(rows.T / sizes, goals.T, rcond=FLOAT_RESOLUTION)[0].T / sizes
    return weights


def random_table(chooser: random.Random, height: int, width: int) -> Floats:
    """Entries spread evenly from −1 to 1. NumPy's generators take longer to load than a small search."""
    whole = np.frombuffer(chooser.randbytes(2 * height * width), dtype="<i2")  # from −2¹⁵ to 2¹⁵
    return np.ldexp(whole.astype(np.float64), -15).reshape(height, width)
