"""Exact scalars as the SymPy objects that users see. SymPy is slow to import, so it loads on first use."""

from functools import lru_cache
from typing import Any

from flint import fmpq_mpoly

from exactpsr.algebra.functions import RationalFunction
from exactpsr.algebra.sparse import Scalar


def to_sympy(value: Scalar) -> Any:
    """A `sympy.Rational`, or a factored rational function of plain `sympy.Symbol`s."""
    import sympy

    if not isinstance(value, RationalFunction):
        return sympy.Rational.from_coprime_ints(int(value.numerator), int(value.denominator))
    constant_above, factors_above = value.numerator.factor()
    constant_below, factors_below = value.denominator.factor()
    factors = [polynomial_to_sympy(factor) ** int(power) for factor, power in factors_above]
    factors += [polynomial_to_sympy(factor) ** -int(power) for factor, power in factors_below]
    return sympy.Mul(to_sympy(constant_above / constant_below), *factors)


def polynomial_to_sympy(polynomial: fmpq_mpoly) -> Any:
    """The polynomial as a sum of its terms, not factored."""
    import sympy

    names, terms = polynomial.context().names(), []
    for powers, coefficient in polynomial.terms():
        factors = sympy.Mul.make_args(_monomial(names, powers)) if any(powers) else ()
        # This is already SymPy's canonical order, and evaluating would study each new number at length.
        terms.append(
            sympy.Mul(*([] if coefficient == 1 else [to_sympy(coefficient)]), *factors, evaluate=False)
        )
    return sympy.Add(*terms)


@lru_cache(maxsize=2**16)
def _monomial(names: tuple[str, ...], powers: tuple[int, ...]) -> Any:
    import sympy

    return sympy.Mul(*(sympy.Symbol(name) ** int(power) for name, power in zip(names, powers, strict=True)))
