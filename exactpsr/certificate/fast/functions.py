"""Rational functions of a model's parameters."""

from __future__ import annotations

import math

from flint import fmpq, fmpq_mpoly

from exactpsr.certificate import checker

# Cancelling can fill in every lower term, as in (p⁹⁹⁹⁹ − 1) / (p − 1), and FLINT aborts if it runs out of
# memory. This many terms take about 1 GB.
_MOST_POLYNOMIAL_TERMS = 20_000_000


def _possible_terms(polynomial: fmpq_mpoly) -> int:
    """How many monomials have no higher degree than this polynomial, in total and in each parameter."""
    degrees = [int(degree) for degree in polynomial.degrees()]
    within_total = math.comb(int(polynomial.total_degree()) + len(degrees), len(degrees))
    return min(math.prod(degree + 1 for degree in degrees), within_total)


class Ratio:
    """A quotient of polynomials in lowest terms. Sums and products may mix it with rationals.

    Its numerator and denominator are called `above` and `below`, since `checker.py` takes anything with an
    attribute `denominator` for a rational number.
    """

    def __init__(self, above: fmpq_mpoly, below: fmpq_mpoly) -> None:
        if len(above) > 1 and len(below) > 1:  # cancelling against a single term cannot add terms
            terms = max(_possible_terms(above), _possible_terms(below))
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
