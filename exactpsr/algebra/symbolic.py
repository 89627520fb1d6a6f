"""Exact scalars as the SymPy objects that users see. SymPy is slow to import, so it loads on first use."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, TypeAlias

from flint import fmpq, fmpq_mpoly

from exactpsr.algebra.functions import RationalFunction
from exactpsr.algebra.sparse import Scalar

# A product of irreducible polynomials, each with its power.
Factors: TypeAlias = Sequence[tuple[fmpq_mpoly, int]]


def factored(value: RationalFunction) -> tuple[fmpq, Factors, Factors]:
    """A rational function as a constant, the factors of its numerator, and those of its denominator."""
    (multiple, above), (divisor, below) = value.numerator.factor(), value.denominator.factor()
    return multiple / divisor, above, below


def to_sympy(value: Scalar) -> Any:
    """A `sympy.Rational`, or a factored rational function of plain `sympy.Symbol`s."""
    import sympy

    if not isinstance(value, RationalFunction):
        return sympy.Rational.from_coprime_ints(int(value.numerator), int(value.denominator))
    constant, factors_above, factors_below = factored(value)
    factors = [polynomial_to_sympy(factor) ** int(power) for factor, power in factors_above]
    factors += [polynomial_to_sympy(factor) ** -int(power) for factor, power in factors_below]
    return sympy.Mul(to_sympy(constant), *factors)


def polynomial_to_sympy(polynomial: fmpq_mpoly) -> Any:
    """The polynomial as a sum of its terms, not factored."""
    import sympy

    names, terms = polynomial.context().names(), []
    for powers, coefficient in polynomial.terms():
        factors = sympy.Mul.make_args(_monomial(names, powers)) if any(powers) else ()
        # The factors are already in SymPy's canonical order. Evaluating the product would only cost time, as
        # SymPy studies each new number at length.
        terms.append(
            sympy.Mul(*([] if coefficient == 1 else [to_sympy(coefficient)]), *factors, evaluate=False)
        )
    return sympy.Add(*terms)


@lru_cache(maxsize=2**16)
def _monomial(names: tuple[str, ...], powers: tuple[int, ...]) -> Any:
    import sympy

    return sympy.Mul(*(sympy.Symbol(name) ** int(power) for name, power in zip(names, powers, strict=True)))
