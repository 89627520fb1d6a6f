"""Reading equations between predictions, from text or from SymPy. Nothing is ever evaluated as code.

A prediction is written `Pr(test)`, or by a *short name*: `q_1` is that of the first core test besides ε.
There are two kinds of equation:

- a linear one, such as `Pr(a o) = 1/2 - q_1`;
- an *update*, such as `after a o: q_1' = (1 - q_2)/q_1`. The prime marks a *new prediction*, one made after
  the step, and that may equal a quotient of two linear sides.

A step is held as one number, its *letter*, and a test as a `Word`, which is a tuple of those.

The arithmetic is read by `builders.numbers.expressions`, which works it out with Python's operators.
`_ParsedSum` and `_ParsedQuotient` give those operators their meaning for predictions, and refuse what is not
linear. Every character is used or refused.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple, NoReturn, TypeAlias

from exactpsr.algebra.sparse import ONE, ZERO, Scalar
from exactpsr.builders.numbers.expressions import named, read_expression
from exactpsr.builders.numbers.python_values import denoised, to_numeral
from exactpsr.builders.parameters import variables_of
from exactpsr.errors import InputError
from exactpsr.model.alphabet import ACTION, Word, excerpt
from exactpsr.model.system import LinearSystem

if TYPE_CHECKING:
    import sympy

# The coefficient of each test. A constant belongs to the empty test, whose prediction is always 1.
Terms: TypeAlias = dict[Word, Scalar]
# Gives the tests that q_1, q_2, … predict: at present for None, or after the step with a given letter.
ShortNames: TypeAlias = Callable[[int | None], Sequence[Word]]

_PREDICTION_OPENING = re.compile(r"(\\?Pr|Prob|pr|P|p)\s*\(")
_PREDICTION_ENDING = re.compile(r"(\|\s*h\s*)?\)")
_RELATION = re.compile(r"==?|≈|\\approx")
_UPDATE_OPENING = re.compile(r"after\s+", re.IGNORECASE)
# A comment runs to any of the line ends that `str.splitlines` knows.
_SPACES_AND_COMMENTS = re.compile(r"(?:\s|#[^\n\r\v\f\x1c-\x1e\x85\u2028\u2029]*)*+")


class Side(NamedTuple):
    """One side of an equation: `terms`, over `divisor` if there is one."""

    terms: Terms
    divisor: Terms | None = None


class Equation(NamedTuple):
    """`left = right`. An update has the letter of its `step`, and its `left` is the new prediction."""

    left: Side
    right: Side
    step: int | None = None


class Claim(NamedTuple):
    """The equations that some text stands for, and whether it used ≈ for any of them."""

    equations: list[Equation]
    is_approximate: bool = False


def short_name_stem(system: LinearSystem) -> str:
    """The q of q_1, q_2, …, or another character if a parameter's name begins with q."""
    taken = {parameter.name[0] for parameter in system.parameters}
    return next(stem for stem in "qxyzuvwrsbcdg" if stem not in taken)


def read_claim(system: LinearSystem, equation: str | sympy.Eq, short_names: ShortNames) -> Claim:
    """What a user's equation says. A chain such as `a = b = c`, or `after` several steps, gives several."""
    if isinstance(equation, str):
        return _read_text(system, equation, short_names)
    if not getattr(equation, "is_Equality", False):
        advice = " (give sympy.Eq evaluate=False)" if str(equation) in ("True", "False") else ""
        raise InputError(f"an equation is text or a sympy.Eq, not {equation!r:.60}{advice}")
    reader = _NameReader(system, short_names)
    left, right = (_side(_from_sympy(reader, side)) for side in equation.args)
    return Claim([Equation(left, right)])


class _ParsedSum:
    """A sum of predictions while it is being parsed. Each is used once, so sums are made in place."""

    def __init__(self, terms: Terms) -> None:
        self.terms = terms

    def __add__(self, other: _Value) -> _ParsedSum:
        for test, coefficient in _terms(other).items():
            self.terms[test] = self.terms.get(test, ZERO) + coefficient
        return self

    def __mul__(self, other: _Value) -> _ParsedSum:
        if isinstance(other, _ParsedSum | _ParsedQuotient):
            raise InputError("predictions are multiplied, so the equation is not linear")
        return _ParsedSum({test: coefficient * other for test, coefficient in self.terms.items()})

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> _ParsedSum:
        return self * -ONE

    def __sub__(self, other: _Value) -> _ParsedSum:
        return self + _ParsedSum(_terms(other)) * -ONE

    def __rsub__(self, other: _Value) -> _ParsedSum:
        return _ParsedSum(_terms(other)) - self

    def __truediv__(self, other: _Value) -> _ParsedSum | _ParsedQuotient:
        if isinstance(other, _ParsedSum | _ParsedQuotient):
            return _ParsedQuotient(self.terms, _terms(other))
        return self * (ONE / other)

    def __rtruediv__(self, other: _Value) -> _ParsedQuotient:
        return _ParsedQuotient(_terms(other), self.terms)


class _ParsedQuotient:
    """A sum over a sum. It can only be a whole side of an update, so it refuses all arithmetic but a sign.

    A new prediction is one too: that of the test `t` after the step `s` is `Pr(s t) / Pr(s)`.
    """

    def __init__(self, terms: Terms, divisor: Terms, is_new_prediction: bool = False) -> None:
        self.terms, self.divisor, self.is_new_prediction = terms, divisor, is_new_prediction

    def __neg__(self) -> _ParsedQuotient:
        return _ParsedQuotient((-_ParsedSum(self.terms)).terms, self.divisor)

    def _refuse(self, other: object) -> NoReturn:
        raise InputError(_NOT_LINEAR)

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = _refuse


_Value: TypeAlias = "_ParsedSum | _ParsedQuotient | Scalar"
_NOT_LINEAR = (
    "a prediction is a divisor, so the equation is not linear; a quotient can only be one whole side of an "
    'update, as in "after a o: q_1\' = (1 - q_2)/q_1"'
)


def _terms(value: _Value) -> Terms:
    """A sum's terms. A number is a multiple of the empty test."""
    if isinstance(value, _ParsedQuotient):
        raise InputError(_NOT_LINEAR)
    return value.terms if isinstance(value, _ParsedSum) else {(): value}


def _side(value: _Value) -> Side:
    """A side that has been parsed, without the terms that cancelled."""

    def nonzero(terms: Terms) -> Terms:
        return {test: coefficient for test, coefficient in terms.items() if coefficient}

    if not isinstance(value, _ParsedQuotient):
        return Side(nonzero(_terms(value)))
    if not nonzero(value.divisor):
        raise InputError("a divisor in the equation is zero")
    return Side(nonzero(value.terms), nonzero(value.divisor))


class _NameReader:
    """Reads what an equation may hold besides numbers: predictions, short names and parameters.

    `step` is the letter of the step that new predictions follow, or None outside an update.
    """

    def __init__(self, system: LinearSystem, short_names: ShortNames, step: int | None = None) -> None:
        self.system, self.short_names, self.step = system, short_names, step
        self.variables = variables_of(system.parameters)
        self._parameter = named(self.variables)
        self._short_name = re.compile(
            # Its groups are the number, as in q_1 or q1; or that in braces, as in q_{1}; and the prime.
            short_name_stem(system) + r"_?(?:([0-9]{1,9})|\{([0-9]{1,9})\})(['′]?)"
        )

    def __call__(self, text: str, position: int) -> tuple[_Value, int] | None:
        """The value of the name that begins at `position`, and where it ends. None if none begins there."""
        if name := self._short_name.match(text, position):
            return self._named(name), name.end()
        opening = _PREDICTION_OPENING.match(text, position)
        # With a parameter p, `p(1 - p)` is a product, and no prediction.
        if not opening or (opening[1] in self.variables and opening[1] != "Pr"):
            return self._parameter(text, position)
        system = self.system
        symbols, end = system.alphabet.read(text, opening.end(), (ACTION,), ")|")
        ending = _PREDICTION_ENDING.match(text, end)
        # `| h` stands for every history. But an only action may be left out, so with an observation named h
        # it could also be a history of one step, and is refused.
        if not ending or (ending[1] and len(system.actions) == 1 and "h" in system.observations):
            _fail(
                text,
                end,
                "expected ')'. An equation is about every history; use --at for those with one memory",
            )
        return _ParsedSum({system.alphabet.join(symbols): ONE}), ending.end()

    def _named(self, name: re.Match[str]) -> _Value:
        """What a short name such as q_1 or q_1' stands for."""
        text, position, number, is_new = name.string, name.start(), int(name[1] or name[2]), bool(name[3])
        step = self.step if is_new else None
        if is_new and step is None:
            _fail(text, position, "say which step the new prediction follows: 'after a o: …'")
        tests = self.short_names(step)
        if not 1 <= number <= len(tests):
            _fail(text, position, f"{name[0]} names nothing: there are {len(tests)} core tests besides ε")
        if step is None:
            return _ParsedSum({tests[number - 1]: ONE})
        return _ParsedQuotient({(step, *tests[number - 1]): ONE}, {(step,): ONE}, is_new_prediction=True)


def _read_text(system: LinearSystem, text: str, short_names: ShortNames) -> Claim:
    """The claim in some text. It is read once for each step that it is about, since q_1' depends on that."""
    steps, start = _leading_steps(system, text, _past_comments(text, 0))
    equations, relations = [], set()
    for step in steps:
        reader = _NameReader(system, short_names, step)
        value, position = read_expression(text, start, reader)
        sides = [value]
        while relation := _RELATION.match(text, position):
            value, position = read_expression(text, relation.end(), reader)
            sides.append(value)
            relations.add(relation[0])
        if len(sides) == 1:
            _fail(text, position, "expected an operator or '='")
        if (end := _past_comments(text, position)) < len(text):
            advice = "; a comment ends with its line, and may only follow the whole equation"
            _fail(text, end, f"unexpected {excerpt(text[end:], 20)}{advice if end > position else ''}")
        equations += _chain(sides, step, text, start)
    return Claim(equations, not relations <= {"=", "=="})


def _leading_steps(system: LinearSystem, text: str, start: int) -> tuple[list[int | None], int]:
    """The steps that an update names in its opening, `after a o, b o:`, and where its equation begins.

    A linear equation has no such opening, and gets the one step None.
    """
    if not (after := _UPDATE_OPENING.match(text, start)) or "after" in variables_of(system.parameters):
        return [None], start
    steps: list[int | None] = []
    # Each step begins after the character at `end`: the space after "after", or a comma.
    end = after.end() - 1
    while text[end : end + 1] != ":":
        symbols, following = system.alphabet.read(text, end + 1, (ACTION,), ",:")
        if len(symbols) != 2 or following == len(text):
            _fail(text, end + 1, "expected one action and one observation, and then ':' or ','")
        steps, end = [*steps, *system.alphabet.join(symbols)], following
    return steps, end + 1


def _chain(sides: list[_Value], step: int | None, text: str, start: int) -> list[Equation]:
    """The equations in a chain: `a = b = c` gives `a = c` and `b = c`. `text` and `start` are for errors.

    An update keeps its new predictions on the left: `q_1' = 1/2 = q_2'` gives `q_1' = 1/2` and `q_2' = 1/2`.
    """
    if step is None:
        if any(isinstance(side, _ParsedQuotient) for side in sides):
            _fail(text, start, _NOT_LINEAR)
        return [Equation(_side(side), _side(sides[-1])) for side in sides[:-1]]
    *new, other = sorted(sides, key=_is_new_prediction, reverse=True)  # the new predictions come first
    if not all(map(_is_new_prediction, new)):
        _fail(text, start, "in an update, every side but one is a new prediction alone, such as q_1'")
    return [Equation(_side(side), _side(other), step) for side in new]


def _is_new_prediction(value: _Value) -> bool:
    return isinstance(value, _ParsedQuotient) and value.is_new_prediction


def _past_comments(text: str, position: int) -> int:
    comments = _SPACES_AND_COMMENTS.match(text, position)
    return comments.end() if comments else position


def _fail(text: str, position: int, reason: str) -> NoReturn:
    raise InputError(f"in {excerpt(text)}, at character {position + 1}: {reason}")


def _from_sympy(reader: _NameReader, expression: sympy.Basic) -> _ParsedSum:
    """One side of a `sympy.Eq`. Each symbol that is not a parameter must be named `Pr(test)`."""
    import sympy

    if not isinstance(expression, sympy.Expr) or expression.is_Matrix:
        raise InputError(f"a side of an equation is a sum of predictions, not {expression!s:.60}")
    total = _ParsedSum({})
    predictions = {symbol for symbol in expression.free_symbols if symbol.name not in reader.variables}
    for term in sympy.Add.make_args(expression):
        # `rest` is the factor that holds predictions: one of them, a sum in brackets, or 1 if there are none.
        coefficient, rest = term.as_independent(*(term.free_symbols & predictions), as_Add=False)
        if isinstance(rest, sympy.Symbol):
            value = _named_prediction(reader, rest.name)
        elif rest.is_Add:
            value = _from_sympy(reader, rest)
        elif rest.is_Number:
            value = _ParsedSum({(): ONE})
        else:
            raise InputError(f"{rest!s:.60} is not linear in the predictions")
        # A float with rounding noise, such as 0.30000000000000004, stands for the simple number near it.
        total += value * denoised(to_numeral(coefficient, reader.variables))
    return total


def _named_prediction(reader: _NameReader, name: str) -> _ParsedSum:
    """The prediction that a SymPy symbol stands for. Its whole name must be one `Pr(test)`."""
    found = reader(name, 0) if _PREDICTION_OPENING.match(name) else None
    if found is None or not isinstance(found[0], _ParsedSum) or found[1] < len(name):
        raise InputError(
            f"the symbol {excerpt(name)} is neither a parameter of the model nor one prediction, Pr(test)"
        )
    return found[0]
