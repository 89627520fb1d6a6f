"""Reading an equation between predictions, from text or from SymPy. Nothing is ever evaluated as code."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

from exactpsr.algebra.sparse import ONE, ZERO, Scalar
from exactpsr.builders.numbers.expressions import Atom, named, read_expression
from exactpsr.builders.numbers.python_values import denoised, to_numeral
from exactpsr.builders.parameters import variables_of
from exactpsr.errors import InputError
from exactpsr.model.alphabet import ACTION, Word, excerpt
from exactpsr.model.system import LinearSystem

if TYPE_CHECKING:
    import sympy

# The coefficient of each test. A constant belongs to the empty test, whose prediction is always 1.
Terms = dict[Word, Scalar]

_OPENING = re.compile(r"(\\?Pr|Prob|pr|P|p)\s*\(")
_ENDING = re.compile(r"(\|\s*h\s*)?\)")
_EQUALS = re.compile(r"==?")
# A comment runs to any of the line ends that `str.splitlines` knows.
_COMMENTS = re.compile(r"(?:\s|#[^\n\r\v\f\x1c-\x1e\x85\u2028\u2029]*)*+")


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


def read_equation(system: LinearSystem, equation: str | sympy.Eq) -> tuple[Terms, Terms]:
    """The left and right sides of a linear equation. Every character of it is used or refused."""
    if isinstance(equation, str):
        sides = _sides_of_text(system, equation)
    elif getattr(equation, "is_Equality", False):
        sides = [_from_sympy(system, side) for side in equation.args]
    else:
        advice = " (give sympy.Eq evaluate=False)" if str(equation) in ("True", "False") else ""
        raise InputError(f"an equation is text or a sympy.Eq, not {equation!r:.60}{advice}")
    left, right = ({test: c for test, c in _terms(side).items() if c} for side in sides)
    return left, right


def _terms(value: Any) -> Terms:
    return value.terms if isinstance(value, _Form) else {(): value}


def _sides_of_text(system: LinearSystem, text: str) -> list[_Form | Scalar]:
    atom = _atoms(system)
    left, position = read_expression(text, _past_comments(text, 0), atom)
    if not (equals := _EQUALS.match(text, position)):
        raise InputError(f"in {excerpt(text)}, at character {position + 1}: expected an operator or '='")
    right, position = read_expression(text, equals.end(), atom)
    if (end := _past_comments(text, position)) < len(text):
        advice = "; a comment ends with its line, and may only follow the whole equation" * (end > position)
        raise InputError(
            f"in {excerpt(text)}, at character {end + 1}: unexpected {excerpt(text[end:], 20)}{advice}"
        )
    return [left, right]


def _past_comments(text: str, position: int) -> int:
    comments = _COMMENTS.match(text, position)
    return comments.end() if comments else position


def _atoms(system: LinearSystem) -> Atom:
    """The reader of what an equation may hold besides numbers: predictions, and the model's parameters."""
    variables = variables_of(system.parameters)
    parameter = named(variables)

    def atom(text: str, position: int) -> tuple[_Form | Scalar, int] | None:
        opening = _OPENING.match(text, position)
        # With a parameter p, `p(1 - p)` is a product.
        if not opening or (opening[1] in variables and opening[1] != "Pr"):
            return parameter(text, position)
        symbols, end = system.alphabet.read(text, opening.end(), (ACTION,), ")|")
        ending = _ENDING.match(text, end)
        # `| h` stands for every history, unless the model could mean a particular one by it.
        if not ending or (ending[1] and len(system.actions) == 1 and "h" in system.observations):
            raise InputError(
                f"in {excerpt(text)}, at character {end + 1}: expected ')'. An equation is about every "
                "history; use --at for those with one memory"
            )
        return _Form({system.alphabet.join(symbols): ONE}), ending.end()

    return atom


def _from_sympy(system: LinearSystem, expression: sympy.Basic) -> _Form:
    import sympy

    if not isinstance(expression, sympy.Expr) or expression.is_Matrix:
        raise InputError(f"a side of an equation is a sum of predictions, not {expression!s:.60}")
    variables, total = variables_of(system.parameters), _Form({})
    predictions = {symbol for symbol in expression.free_symbols if symbol.name not in variables}
    for term in sympy.Add.make_args(expression):
        coefficient, rest = term.as_independent(*(term.free_symbols & predictions), as_Add=False)
        if isinstance(rest, sympy.Symbol):
            value = _named_prediction(system, rest.name)
        elif rest.is_Add:
            value = _from_sympy(system, rest)
        elif rest.is_Number:
            value = _Form({(): ONE})
        else:
            raise InputError(f"{rest!s:.60} is not linear in the predictions")
        total += value * denoised(to_numeral(coefficient, variables))
    return total


def _named_prediction(system: LinearSystem, name: str) -> _Form:
    found = _atoms(system)(name, 0)
    if found is None or not isinstance(found[0], _Form) or found[1] < len(name):
        raise InputError(
            f"the symbol {excerpt(name)} is neither a parameter of the model nor one prediction, Pr(test)"
        )
    return found[0]
