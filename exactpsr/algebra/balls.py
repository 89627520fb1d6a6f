"""Arb's balls, which are intervals of any precision: as matrices to multiply, and as arrays to index."""

from typing import Any

import numpy as np
from flint import arb_mat
from numpy.typing import NDArray


def ball_matrix(array: NDArray[Any]) -> arb_mat:
    """From floats, fractions or balls. Fractions are enclosed at the working precision."""
    return arb_mat(len(array), array.shape[1], array.ravel().tolist())


def ball_array(matrix: arb_mat) -> NDArray[Any]:
    """As a NumPy array of `arb` objects, of the same shape."""
    return np.fromiter(matrix.entries(), dtype=object).reshape(matrix.nrows(), matrix.ncols())
