"""Rational functions of named parameters, on FLINT's polynomials (FLINT has no such field in Python)."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from flint import fmpq, fmpq_mpoly, fmpq_mpoly_ctx


class RationalFunction:
    """A quotient of polynomials in lowest terms, with a monic denominator. It is never constant:
    arithmetic that gives a constant returns an `fmpq`, so the two types mix freely."""

    __slots__ = ("denominator", "numerator")

    def __init__(self, numerator: fmpq_mpoly, denominator: fmpq_mpoly) -> None:
        self.numerator = numerator
        self.denominator = denominator

    def at(self, point: Sequence[Any]) -> Any:
        """The value at `point`, whose coordinates lie in any field. Raises ZeroDivisionError at a pole."""
        return _evaluate(self.numerator, point) / _evaluate(self.denominator, point)

    @property
    def term_count(self) -> int:
        """How many terms the numerator and the denominator have together."""
        return len(self.numerator) + len(self.denominator)

    def __add__(self, other: Scalar | int) -> Scalar:
        if isinstance(other, fmpq | int):
            return RationalFunction(self.numerator + self.denominator * other, self.denominator)
        if not isinstance(other, RationalFunction):
            return NotImplemented
        shared = self.denominator.gcd(other.denominator)
        mine, theirs = self.denominator / shared, other.denominator / shared
        return quotient(self.numerator * theirs + other.numerator * mine, mine * other.denominator)

    def __mul__(self, other: Scalar | int) -> Scalar:
        if isinstance(other, fmpq | int):
            return RationalFunction(self.numerator * other, self.denominator) if other else fmpq()
        if not isinstance(other, RationalFunction):
            return NotImplemented
        return quotient(self.numerator * other.numerator, self.denominator * other.denominator)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> RationalFunction:
        return RationalFunction(-self.numerator, self.denominator)

    def __sub__(self, other: Scalar | int) -> Scalar:
        return self + -other

    def __rsub__(self, other: fmpq | int) -> Scalar:
        return -self + other

    def __truediv__(self, other: Scalar | int) -> Scalar:
        return self * (fmpq(1) / other)

    def __rtruediv__(self, other: fmpq | int) -> Scalar:
        return quotient(self.denominator * other, self.numerator)

    def __pow__(self, exponent: int) -> Scalar:
        if exponent < 0:
            return (1 / self) ** -exponent
        return quotient(self.numerator**exponent, self.denominator**exponent)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, RationalFunction)
            and self.numerator == other.numerator
            and self.denominator == other.denominator
        )

    def __hash__(self) -> int:
        return hash(str(self))

    def __str__(self) -> str:
        if self.denominator.is_one():
            return str(self.numerator)
        return f"({self.numerator})/({self.denominator})"

    __repr__ = __str__

    def __reduce__(self) -> tuple[Any, ...]:
        parts = (self.numerator.to_dict(), self.denominator.to_dict())
        return from_terms, (self.numerator.context().names(), *parts)


# An exact number of a model.
Scalar: TypeAlias = fmpq | RationalFunction


def variables(names: Sequence[str]) -> list[RationalFunction]:
    """The parameters themselves. Functions mix only if they were made from the same `names`."""
    ring = fmpq_mpoly_ctx.get(tuple(names), "deglex")
    return [RationalFunction(generator, ring.constant(1)) for generator in ring.gens()]


def from_terms(names: Sequence[str], numerator: dict[Any, Any], denominator: dict[Any, Any]) -> Scalar:
    """The quotient of two polynomials given as maps from exponent tuples to coefficients."""
    ring = fmpq_mpoly_ctx.get(tuple(names), "deglex")
    return quotient(ring.from_dict(numerator), ring.from_dict(denominator))


def quotient(numerator: fmpq_mpoly, denominator: fmpq_mpoly) -> Scalar:
    """`numerator / denominator` in lowest terms: an `fmpq` if it is constant."""
    if denominator.is_zero():
        raise ZeroDivisionError("division by the zero polynomial")
    if numerator.is_zero():
        return fmpq()
    if not denominator.is_one():
        shared = numerator.gcd(denominator) * denominator.leading_coefficient()
        numerator, denominator = numerator / shared, denominator / shared
    if numerator.is_constant() and denominator.is_one():
        return numerator.leading_coefficient()
    return RationalFunction(numerator, denominator)


def value_at(value: Any, point: Sequence[Any]) -> Any:
    """A scalar with the parameters set to `point`. A constant stays as it is."""
    return value.at(point) if isinstance(value, RationalFunction) else value


def vector_at(vector: Mapping[int, Any], point: Sequence[Any]) -> dict[int, Any]:
    """A sparse vector with the parameters set to `point`."""
    return {position: entry for position, value in vector.items() if (entry := value_at(value, point))}


def _evaluate(polynomial: fmpq_mpoly, point: Sequence[Any]) -> Any:
    """The value of a polynomial at a point. FLINT can do that only if the point is rational."""
    if all(isinstance(coordinate, fmpq) for coordinate in point):
        return polynomial(*point)
    total = fmpq()
    for exponents, term in polynomial.terms():
        for coordinate, exponent in zip(point, exponents, strict=True):
            term = term * coordinate ** int(exponent)
        total = total + term
    return total
