"""Rational functions of a model's parameters."""

from __future__ import annotations

import math

from flint import fmpq, fmpq_mpoly

from exactpsr.certificate import checker

_MOST_POLYNOMIAL_TERMS = 20_000_000


class Ratio:
    """A quotient of polynomials in lowest terms. Sums and products may mix it with rationals."""

    def __init__(self, above: fmpq_mpoly, below: fmpq_mpoly) -> None:
        for part in (above, below) if len(above) > 1 and len(below) > 1 else ():
            # Cancelling can fill in every lower term, and FLINT aborts if it runs out of memory.
            degrees = [int(degree) for degree in part.degrees()]
            lower = math.comb(int(part.total_degree()) + len(degrees), len(degrees))
            terms = min(math.prod(degree + 1 for degree in degrees), lower)
            checker.expect(terms <= _MOST_POLYNOMIAL_TERMS, "degree-limit", "quotients of lower degree")
        shared = above.gcd(below)
        self.above, self.below = above / shared, below / shared

    def __add__(self, other: Ratio | fmpq | int) -> Ratio:
        if isinstance(other, Ratio):
            return Ratio(self.above * other.below + self.below * other.above, self.below * other.below)
        return Ratio(self.above + self.below * other, self.below)

    def __mul__(self, other: Ratio | fmpq | int) -> Ratio:
        if isinstance(other, Ratio):
            return Ratio(self.above * other.above, self.below * other.below)
        return Ratio(self.above * other, self.below)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Ratio:
        return self * -1

    def __sub__(self, other: Ratio | fmpq | int) -> Ratio:
        return self + -other

    def __rsub__(self, other: fmpq | int) -> Ratio:
        return -self + other

    def __bool__(self) -> bool:
        return not self.above.is_zero()
