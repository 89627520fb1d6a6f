"""Repeated squares of a matrix in fixed point: whole numbers, in which `unit` stands for 1."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from flint import fmpz_mat

from exactpsr.certificate.checker import Matrix, floor


def rounded_power_norms(matrix: Matrix, size: int, unit: int) -> Iterator[int]:
    """The largest row norm of M = ⌊unit × matrix⌋, then that of ⌊M² / unit⌋, and so on for ever.

    A row's norm is the sum of its absolute values. `checker.require_powers_vanish` uses these to show that
    the powers of a policy's discounted transition matrix tend to zero. FLINT does the squaring.
    """
    power = np.zeros((size, size), object)  # Python's integers, which cannot overflow
    for index, row in matrix.items():
        power[index, list(row)] = [int(floor(entry * unit)) for entry in row.values()]
    while True:
        yield int(abs(power).sum(axis=1).max())
        factor = fmpz_mat(power.tolist())
        power = np.fromiter(map(int, (factor * factor).entries()), object).reshape(size, size) // unit
