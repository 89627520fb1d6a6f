"""Reading an equation between predictions, from text or from SymPy. Nothing is ever evaluated as code."""

from __future__ import annotations

import re
from typing import Any

from exactpsr.algebra.sparse import ONE, ZERO, Scalar
from exactpsr.builders.numbers.expressions import Atom, named, read_expression
from exactpsr.builders.numbers.python_values import denoised, to_numeral
from exactpsr.builders.parameters import variables_of
from exactpsr.errors import InputError, SequenceError
from exactpsr.model.alphabet import ACTION, Word, excerpt
from exactpsr.model.system import LinearSystem

# The coefficient of each test. A constant belongs to the empty test, whose prediction is always 1.
Terms = dict[Word, Scalar]

_OPENING = re.compile(r"(\\?Pr|Prob|pr|P|p)\s*\(")
_ENDING = re.compile(r"(\|\s*h\s*)?\)")
_EQUALS = re.compile(r"==?")


class _Form:
    """A sum of predictions while it is being parsed. Each is used once, so sums are made in place."""

    def __init__(self, terms: Terms) -> None:
        self.terms = terms

    def __add__(self, other: Any) -> _Form:
        for test, coefficient in _terms(other).items():
            self.terms[test] = self.terms.get(test, ZERO) + coefficient
        return self

    def __mul__(self, other: Any) -> _Form:
        if isinstance(other, _Form):
            raise InputError("predictions are multiplied, so the equation is not linear")
        return _Form({test: coefficient * other for test, coefficient in self.terms.items()})

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> _Form:
        return self * -ONE

    def __sub__(self, other: Any) -> Any:
        return self + -other

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __truediv__(self, other: Any) -> Any:
        return self * (ONE / other)

    def __rtruediv__(self, other: Any) -> _Form:
        raise InputError("a prediction is a divisor, so the equation is not linear")


def read_equation(system: LinearSystem, equation: Any) -> tuple[Terms, Terms]:
    if isinstance(equation, str):
        sides = _sides_of_text(system, equation)
    elif getattr(equation, "is_Equality", False):
        sides = [_from_sympy(system, side) for side in equation.args]
    else:
        raise InputError(f"an equation is text or a sympy.Eq, not {equation!r:.60}")
    left, right = ({test: c for test, c in _terms(side).items() if c} for side in sides)
    return left, right


def _terms(value: Any) -> Terms:
    return value.terms if isinstance(value, _Form) else {(): value}


def _sides_of_text(system: LinearSystem, text: str) -> list[Any]:
    atom = _atoms(system)
    left, position = read_expression(text, 0, atom)
    if not (equals := _EQUALS.match(text, position)):
        raise InputError(f"in {excerpt(text)}, at character {position + 1}: expected an operator or '='")
    right, position = read_expression(text, equals.end(), atom)
    if text[position:].strip()[:1] not in ("", "#"):
        raise InputError(
            f"in {excerpt(text)}, at character {position + 1}: unexpected {excerpt(text[position:], 20)}"
        )
    return [left, right]


def _atoms(system: LinearSystem) -> Atom:
    variables = variables_of(system.parameters)
    parameter = named(variables)

    def atom(text: str, position: int) -> tuple[Any, int] | None:
        if not (opening := _OPENING.match(text, position)):
            return parameter(text, position)
        try:
            symbols, end = system.alphabet.read(text, opening.end(), (ACTION,), ")|")
        except SequenceError:
            # With a parameter p, `p(1 - p)` is a product.
            if opening[1] in variables:
                return parameter(text, position)
            raise
        if not (ending := _ENDING.match(text, end)):
            raise InputError(
                f"in {excerpt(text)}, at character {end + 1}: expected ')'. An equation is about every "
                "history; use --at for those with one memory"
            )
        return _Form({system.alphabet.join(symbols): ONE}), ending.end()

    return atom


def _from_sympy(system: LinearSystem, expression: Any) -> _Form:
    import sympy

    variables, total = variables_of(system.parameters), _Form({})
    predictions = {symbol for symbol in expression.free_symbols if symbol.name not in variables}
    for term in sympy.Add.make_args(expression):
        coefficient, rest = term.as_independent(*(term.free_symbols & predictions), as_Add=False)
        if rest.is_Symbol:
            value = read_expression(rest.name, 0, _atoms(system))[0]
        elif rest.is_Add:
            value = _from_sympy(system, rest)
        elif rest.is_Number:
            value = ONE
        else:
            raise InputError(f"{rest!s:.60} is not linear in the predictions")
        total += value * denoised(to_numeral(coefficient, variables))
    return total
