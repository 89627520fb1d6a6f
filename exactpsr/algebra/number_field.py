"""Exact arithmetic with a root of an irreducible polynomial, such as √2.

A model's rank can drop where its parameter is such a root, and is computed there with these numbers.
"""

from __future__ import annotations

from typing import Any

from flint import fmpq, fmpq_poly


class Algebraic:
    """A polynomial in the root, reduced by the root's minimal polynomial. It mixes with `fmpq`."""

    __slots__ = ("minimal", "polynomial")

    def __init__(self, polynomial: fmpq_poly, minimal: fmpq_poly) -> None:
        self.polynomial = polynomial % minimal
        self.minimal = minimal

    def __add__(self, other: Any) -> Algebraic:
        return Algebraic(self.polynomial + getattr(other, "polynomial", other), self.minimal)

    def __mul__(self, other: Any) -> Algebraic:
        return Algebraic(self.polynomial * getattr(other, "polynomial", other), self.minimal)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Algebraic:
        return self * -1

    def __pow__(self, exponent: int) -> Algebraic:
        return Algebraic(self.polynomial**exponent, self.minimal)

    def __truediv__(self, other: Any) -> Any:
        return self * (fmpq(1) / other)

    def __rtruediv__(self, other: Any) -> Any:
        if not self:
            raise ZeroDivisionError("division by zero in a number field")
        # The two polynomials are coprime, so `inverse × polynomial` is 1 plus a multiple of `minimal`.
        _, inverse, _ = self.polynomial.xgcd(self.minimal)
        return Algebraic(inverse, self.minimal) * other

    def __bool__(self) -> bool:
        return not self.polynomial.is_zero()


def root_of(minimal: fmpq_poly) -> Any:
    """A root of an irreducible polynomial: an `Algebraic` or, if it is rational, the much faster `fmpq`."""
    return -minimal[0] / minimal[1] if minimal.degree() == 1 else Algebraic(fmpq_poly([0, 1]), minimal)
