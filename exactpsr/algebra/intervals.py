"""Float arithmetic with proved error bounds, at the speed of BLAS (proofs/float-bounds.md, section 1).

Each class stands for real numbers that floats cannot hold, and its operators allow for their own rounding. So
a formula that is written in these classes needs no error terms of its own.

- `Intervals`: a dense matrix with a radius for each entry.
- `RowIntervals`: a matrix with a radius for each row, which may stay sparse.
- `UpperBounds`: non-negative numbers that are known only from above.

An overflow leaves an infinity or a NaN, which spreads to the result, where the caller must look for it.
"""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from exactpsr.algebra.matrices import Matrix, row_sizes
from exactpsr.algebra.sparse import Floats

# Twice the largest relative error of one rounding.
EPSILON = 2.0**-52
# Far more than underflow can lose in a sum, and large enough that its square is not a slow subnormal.
TINY = 2.0**-400
# A product with this many rows is one that BLAS shares among its threads.
_THREADED_ROWS = 256


def up(computed: Any, roundings: int) -> Floats:
    """A bound on a true sum of non-negative products, from the sum as it was `computed` in floats.

    No term may have passed through more than so many `roundings`. Each costs at most half an `EPSILON`, so
    there is room for twice as many, and the 4 more cover the roundings of this line.
    """
    bound: Floats = computed * (1 + (roundings + 4) * EPSILON) + TINY
    return bound


def has_ieee_arithmetic() -> bool:
    """Whether floats round to nearest and underflow gradually, as every bound assumes.

    A library can turn either off, and each thread has its own setting, so the test includes a product that
    is large enough for BLAS to give all its threads a share.
    """
    # Each entry of `left @ right` is the least subnormal number, whose bits are those of the integer 1.
    left = np.zeros((_THREADED_ROWS, 16 * (os.cpu_count() or 1)))
    left.view(np.int64)[:, -1] = 1
    right = np.zeros(left.shape[::-1])
    right[-1] = 1
    with np.errstate(all="ignore"):
        results = left @ right, left[:, -1] * 1.0
    # Bits are compared, because a processor that flushes would also compare these floats as zero.
    underflows_gradually = all((result.view(np.int64) == 1).all() for result in results)
    rounds_to_nearest = (1 + np.array([0.75, 0.25]) * EPSILON).tolist() == [1 + EPSILON, 1]
    return underflows_gradually and rounds_to_nearest


@dataclass(eq=False, slots=True)
class UpperBounds:
    """An array of non-negative real numbers, each of which is at most its entry in `values`."""

    values: Any

    @classmethod
    def of_row_norms(cls, matrix: Matrix) -> UpperBounds:
        """For each row of a dense or sparse matrix, the sum of its absolute values."""
        return cls(up(abs(matrix).sum(axis=1), matrix.shape[1]))

    def __getitem__(self, index: Any) -> UpperBounds:
        return UpperBounds(self.values[index])

    def __add__(self, other: UpperBounds) -> UpperBounds:
        return UpperBounds(up(self.values + other.values, 1))

    def __mul__(self, other: UpperBounds) -> UpperBounds:
        return UpperBounds(up(self.values * other.values, 1))

    def __matmul__(self, other: UpperBounds) -> UpperBounds:
        """The left side may be sparse."""
        return UpperBounds(up(self.values @ other.values, self.values.shape[-1]))

    def sum(self, axis: int) -> UpperBounds:
        return UpperBounds(up(self.values.sum(axis), self.values.shape[axis]))

    def max(self, axis: int | None = None) -> UpperBounds:
        return UpperBounds(self.values.max(axis))


class _SplitFactor(NamedTuple):
    """One side of a product of `Intervals`, with its middle parted into `high + low` without error.

    `high` keeps so few leading bits that the product of two sides' `high` is exact in floats. Rounding then
    affects only the terms with a `low`, which are far smaller. All four arrays have the matrix's shape.
    """

    high: Floats
    low: Floats
    # A bound on the absolute values of the true entries, and on those of `high`.
    size: Floats
    # The radius plus the rounding of sums with `low`. Times the other side's `size`, it bounds their effect.
    uncertainty: Floats


@dataclass(frozen=True, eq=False)
class Intervals:
    """Each entry of a real matrix, or of a stack of matrices, lies within `radius` of `middle`."""

    middle: Floats
    radius: Floats

    @classmethod
    def exact(cls, values: Floats) -> Intervals:
        """These very floats."""
        return cls(values, np.zeros(values.shape))

    @classmethod
    def stack(cls, *parts: Intervals) -> Intervals:
        """The matrices one below the other."""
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
        """The product. As `high @ high` is exact, its radius hardly grows with the length of the sums."""
        left, right = self.split_by_rows, other.split_by_columns
        middle = left.high @ right.high + (left.high @ right.low + left.low @ other.middle)
        radius = left.uncertainty @ right.size + left.size @ right.uncertainty + EPSILON * np.abs(middle)
        return Intervals(middle, up(radius, self.middle.shape[-1] + 3))

    def near_inverse(self) -> tuple[Intervals, UpperBounds]:
        """An exact `V`, and bounds on the absolute entries of the `S` for which the inverse is `V (I + S)`.

        `S` is the sum of all powers of the defect `F = I − self V`. If the rows of `|F|` sum to at most
        `φ ≤ 1/2`, the powers after the first add at most `2 φ²` to an entry. Otherwise some matrix in these
        intervals may be singular, and `LinAlgError` is raised.
        """
        guess = Intervals.exact(np.asarray(np.linalg.inv(self.middle), np.float64))
        defect = UpperBounds((Intervals.exact(np.eye(len(self.middle))) - self @ guess).magnitude)
        norm = defect.sum(axis=1).max()
        if not norm.values <= 0.5:
            raise np.linalg.LinAlgError("too near a singular matrix")
        return guess, defect + UpperBounds(2) * norm * norm

    @cached_property
    def split_by_rows(self) -> _SplitFactor:
        """This matrix as the left side of a product.

        Each row of `high` is the row rounded to multiples of its `unit`: a power of two, `bits` places below
        the row's largest entry.
        """
        terms = self.middle.shape[-1]
        # A sum of `terms` products of two numbers of this many bits fits in the 53 of a float.
        bits = (53 - terms.bit_length()) // 2
        # `TINY` keeps the units so large that the product of two does not underflow.
        _, exponents = np.frexp(np.abs(self.middle).max(axis=-1, keepdims=True, initial=TINY))
        unit = np.ldexp(1.0, exponents - bits)
        high = np.rint(self.middle / unit) * unit
        low = self.middle - high
        uncertainty = up((terms + 1) * EPSILON * np.abs(low) + self.radius, 2)
        return _SplitFactor(high, low, np.maximum(self.magnitude, np.abs(high)), uncertainty)

    @cached_property
    def split_by_columns(self) -> _SplitFactor:
        """This matrix as the right side of a product, with a unit for each column."""
        return _SplitFactor(*(part.mT for part in self.T.split_by_rows))


@dataclass(frozen=True, eq=False)
class RowIntervals:
    """Each row of a real matrix is within its `radius` of that row of `middle`, which is dense or sparse.

    The *norm* of a row, and so of a difference between rows, is the sum of its absolute values.
    """

    middle: Matrix
    radius: UpperBounds

    @classmethod
    def around(cls, middle: Matrix, radii: Matrix) -> RowIntervals:
        """From a radius for each entry."""
        return cls(middle, UpperBounds.of_row_norms(radii))

    @property
    def norms(self) -> UpperBounds:
        """Those of the real matrix's rows."""
        return UpperBounds.of_row_norms(self.middle) + self.radius

    def __sub__(self, other: RowIntervals) -> RowIntervals:
        middle = self.middle - other.middle
        rounding = UpperBounds(EPSILON) * UpperBounds.of_row_norms(middle)
        return RowIntervals(middle, self.radius + other.radius + rounding)

    def __matmul__(self, other: RowIntervals) -> RowIntervals:
        """A row of the product is a combination of the rows of `other`, and so is its error."""
        terms, norms = row_sizes(self.middle).max(), other.norms
        error_per_unit_weight = other.radius + UpperBounds(terms * EPSILON) * norms
        radius = UpperBounds(abs(self.middle)) @ error_per_unit_weight + self.radius * norms.max()
        return RowIntervals(self.middle @ other.middle, radius)
