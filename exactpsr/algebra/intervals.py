"""Matrices known to within a radius, at the speed of BLAS (proofs/float-bounds.md, section 1).

An overflow leaves an infinity or a NaN, which spreads to the result, where the caller must look for it.
"""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from exactpsr.algebra.sparse import Floats

# Twice the largest relative error of one rounding.
EPSILON = 2.0**-52
# Far more than underflow can lose in a sum, and large enough that its square is not a slow subnormal.
TINY = 2.0**-400
# A product with this many rows is one that BLAS shares among its threads.
_THREADED_ROWS = 256


def up(computed: Any, roundings: int) -> Floats:
    """A bound on a sum of non-negative products, each of which was rounded at most this many times."""
    bound: Floats = computed * (1 + (roundings + 4) * EPSILON) + TINY
    return bound


def has_ieee_arithmetic() -> bool:
    """Whether floats round to nearest and underflow gradually, as every bound assumes.

    A library can turn either off, and each thread has its own setting, so the test includes a product that
    is large enough for BLAS to give all its threads a share.
    """
    left = np.zeros((_THREADED_ROWS, 16 * (os.cpu_count() or 1)))
    left.view(np.int64)[:, -1] = 1  # the least subnormal number
    right = np.zeros(left.shape[::-1])
    right[-1] = 1
    with np.errstate(all="ignore"):
        results = left @ right, left[:, -1] * 1.0
    nudges = np.array([0.75, 0.25]) * EPSILON
    # Bits are compared, because a processor that flushes would also compare these floats as zero.
    gradual = all((result.view(np.int64) == 1).all() for result in results)
    return gradual and (1 + nudges).tolist() == [1 + EPSILON, 1]


class _Split(NamedTuple):
    """One side of a product, with its middle parted into `high + low` without error."""

    # The leading bits: each row holds short multiples of one power of two, so products of them are exact.
    high: Floats
    low: Floats
    # A bound on the entries and on `high`.
    size: Floats
    # What each unit of the other side's size adds to the radius of the product.
    uncertainty: Floats


@dataclass(frozen=True, eq=False)
class Intervals:
    """Each entry of a real matrix, or of a stack of matrices, lies within `radius` of `middle`."""

    middle: Floats
    radius: Floats

    @classmethod
    def exact(cls, values: Floats) -> Intervals:
        return cls(values, np.zeros(values.shape))

    @classmethod
    def stack(cls, *parts: Intervals) -> Intervals:
        return cls(np.vstack([part.middle for part in parts]), np.vstack([part.radius for part in parts]))

    @cached_property
    def magnitude(self) -> Floats:
        """A bound on each entry's absolute value."""
        return up(np.abs(self.middle) + self.radius, 1)

    @property
    def T(self) -> Intervals:
        return Intervals(self.middle.mT, self.radius.mT)

    def __getitem__(self, index: Any) -> Intervals:
        return Intervals(self.middle[index], self.radius[index])

    def __add__(self, other: Intervals) -> Intervals:
        middle = self.middle + other.middle
        return Intervals(middle, up(self.radius + other.radius + EPSILON * np.abs(middle), 3))

    def __sub__(self, other: Intervals) -> Intervals:
        return self + Intervals(-other.middle, other.radius)

    def __matmul__(self, other: Intervals) -> Intervals:
        """The leading bits multiply without error, so the radius hardly grows with the length of the sums."""
        left, right = self.split_by_rows, other.split_by_columns
        middle = left.high @ right.high + (left.high @ right.low + left.low @ other.middle)
        radius = left.uncertainty @ right.size + left.size @ right.uncertainty + EPSILON * np.abs(middle)
        return Intervals(middle, up(radius, self.middle.shape[-1] + 3))

    def near_inverse(self) -> tuple[Intervals, Floats]:
        """An exact `V`, and a bound on the entries of the `S` for which the true inverse is `V (I + S)`.

        Raises `LinAlgError` unless every matrix in these intervals is proved invertible.
        """
        size = len(self.middle)
        guess = Intervals.exact(np.asarray(np.linalg.inv(self.middle), np.float64))
        defect = (Intervals.exact(np.eye(size)) - self @ guess).magnitude
        norm = up(defect.sum(axis=1).max(initial=0), size)
        if not norm <= 0.5:
            raise np.linalg.LinAlgError("too near a singular matrix")
        return guess, up(defect + 2 * norm * norm, 2)

    @cached_property
    def split_by_rows(self) -> _Split:
        """As the left side of a product."""
        terms = self.middle.shape[-1]
        # A sum of `terms` products of two numbers of this many bits fits in the 53 of a float.
        bits = (53 - terms.bit_length()) // 2
        _, exponents = np.frexp(np.abs(self.middle).max(axis=-1, keepdims=True, initial=TINY))
        unit = np.ldexp(1.0, exponents - bits)
        high = np.rint(self.middle / unit) * unit
        low = self.middle - high
        uncertainty = up((terms + 1) * EPSILON * np.abs(low) + self.radius, 2)
        return _Split(high, low, np.maximum(self.magnitude, np.abs(high)), uncertainty)

    @cached_property
    def split_by_columns(self) -> _Split:
        """As the right side of a product."""
        return _Split(*(part.mT for part in self.T.split_by_rows))
