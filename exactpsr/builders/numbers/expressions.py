r"""A small parser for exact arithmetic, so that users' text never reaches `eval` or `sympify`.

It reads `+ - * /`, whole powers (`^` or `**`), brackets, decimals, the typographic signs, `\frac{a}{b}`,
and products without a sign. Those bind like `*`, so `1/2 p` is half of `p`.

The caller supplies anything else that the text may hold, such as parameters or predictions, through an
*atom*: a function that reads one such thing. The parser works out values as it goes, with Python's operators,
so an atom's values may be of any type that has those.
"""

import operator
import re
from collections.abc import Callable, Mapping
from typing import Any, NoReturn, TypeAlias

from flint import fmpq

from exactpsr import limits
from exactpsr.algebra.functions import RationalFunction
from exactpsr.algebra.sparse import ONE
from exactpsr.builders.numbers.numerals import DECIMAL, read_numeral
from exactpsr.errors import InputError
from exactpsr.model.alphabet import skip_spaces

# Given the text and a position, the value that starts there and where it ends, or None.
Atom: TypeAlias = Callable[[str, int], tuple[Any, int] | None]

_PLUS = re.compile(r"\+")
_MINUS = re.compile(r"[-−–]")
_TIMES = re.compile(r"[*×·⋅]|\\cdot|\\times")
_DIVIDE = re.compile(r"[/÷]")
_POWER = re.compile(r"\^|\*\*")
_LATEX_FRACTION = re.compile(r"\\[dt]?frac")
# An opening bracket, its closing one, and that one as an error names it.
_BRACKETS = (
    (re.compile(r"(\\left)?\("), re.compile(r"(\\right)?\)"), "')'"),
    (re.compile(r"(\\left)?\["), re.compile(r"(\\right)?\]"), "']'"),
    (re.compile(r"\{"), re.compile(r"\}"), "'}'"),
)
# What a rule of the parser returns if no factor begins at the position.
_NO_FACTOR = object()


def evaluate(text: str, atom: Atom | None = None) -> Any:
    """The value of the whole of `text`. Numbers are `fmpq`s, and `atom` supplies everything else.

    >>> evaluate("1 - 2(0.1 + 1/3)^2")
    281/450
    """
    parser = _Parser(text, 0, atom)
    value = parser.sum()
    if parser.position < len(text):
        parser.expected("an operator")
    return value


def read_expression(text: str, start: int, atom: Atom) -> tuple[Any, int]:
    """The longest expression at `start`, and the position of what follows it and its spaces."""
    parser = _Parser(text, start, atom)
    return parser.sum(), parser.position


def named(values: Mapping[str, Any]) -> Atom:
    """An atom that reads the names in `values`. Where several fit, it takes the longest."""
    names = sorted(values, key=len, reverse=True)

    def atom(text: str, position: int) -> tuple[Any, int] | None:
        fitting = (name for name in names if text.startswith(name, position))
        return next(((values[name], position + len(name)) for name in fitting), None)

    return atom


def bounded(operation: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    """One step of arithmetic, refused if it is past the limits on numbers and polynomials."""
    if isinstance(left, RationalFunction) and isinstance(right, RationalFunction):
        # This is checked first, to bound the time. Like terms merge, so there may be more pairs than terms.
        pairs, most = left.term_count * right.term_count, 100 * limits.EXPRESSION_TERMS
        limits.require(pairs, most, "pairs of terms in one operation", "use lower powers")
    value = operation(left, right)
    coefficients = [value] if isinstance(value, fmpq) else []
    if isinstance(value, RationalFunction):
        degree = max(value.numerator.total_degree(), value.denominator.total_degree())
        limits.require(int(degree), limits.EXPRESSION_DEGREE, "is the degree of an expression")
        limits.require(value.term_count, limits.EXPRESSION_TERMS, "terms in an expression")
        coefficients = value.numerator.coeffs() + value.denominator.coeffs()
    bits = sum(coefficient.height_bits() for coefficient in coefficients)
    # Ten bits make three digits.
    limits.require(bits * 3 // 10, limits.NUMBER_DIGITS, "digits in an expression")
    return value


def power(base: Any, exponent: int) -> Any:
    """`base ** exponent`, by repeated squaring, so that a huge power is refused before it is computed."""
    # Past this exponent, even a power of 2 has too many digits.
    limits.require(abs(exponent), 4 * limits.NUMBER_DIGITS, "as an exponent", "use lower powers")
    if exponent < 0:
        return bounded(operator.truediv, ONE, power(base, -exponent))
    if exponent < 2:
        return base if exponent else ONE
    half = power(base, exponent // 2)
    square = bounded(operator.mul, half, half)
    return bounded(operator.mul, square, base) if exponent % 2 else square


class _Parser:
    """Recursive descent. Each rule reads from `position` on, and returns the value of what it has read.

        sum      = product {("+" | "-") product}
        product  = signed {("*" | "/") signed | raised}
        signed   = {"+" | "-"} raised
        raised   = primary ["^" signed]
        primary  = atom | decimal | LaTeX fraction | "(" sum ")"

    `position` is always past any spaces. A `place` is an earlier position, at which an error is to point.
    """

    def __init__(self, text: str, start: int, atom: Atom | None) -> None:
        self.text, self.atom, self.depth = text, atom, 0
        self.move_to(start)

    def sum(self) -> Any:
        value = self.product()
        while True:
            place = self.position
            if self.take(_PLUS):
                value = self.apply(place, bounded, operator.add, value, self.product())
            elif self.take(_MINUS):
                value = self.apply(place, bounded, operator.sub, value, self.product())
            else:
                return value

    def product(self) -> Any:
        value = self.signed()
        while True:
            place = self.position
            if self.take(_TIMES):
                value = self.apply(place, bounded, operator.mul, value, self.signed())
            elif self.take(_DIVIDE):
                value = self.apply(place, bounded, operator.truediv, value, self.signed())
            # `2 3` and `p2` are more likely slips than products.
            elif not DECIMAL.match(self.text, place) and (factor := self.raised()) is not _NO_FACTOR:
                value = self.apply(place, bounded, operator.mul, value, factor)
            else:
                return value

    def signed(self) -> Any:
        place, negative = self.position, False
        while (minus := self.take(_MINUS)) or self.take(_PLUS):
            negative = negative != minus
        value = self.required(self.raised())
        return self.apply(place, operator.neg, value) if negative else value

    def raised(self) -> Any:
        self.depth += 1
        limits.require(self.depth, limits.EXPRESSION_DEPTH, "levels of nesting in an expression")
        value = self.primary()
        place = self.position
        if value is not _NO_FACTOR and self.take(_POWER):
            exponent = self.signed()
            if not isinstance(exponent, fmpq) or exponent.q != 1:
                self.fail(place, "an exponent must be a whole number")
            value = self.apply(place, power, value, int(exponent.p))
        self.depth -= 1
        return value

    def primary(self) -> Any:
        place = self.position
        if self.atom and place < len(self.text) and (found := self.atom(self.text, place)):
            self.move_to(found[1])
            return found[0]
        if (digits := DECIMAL.match(self.text, place)) and (numeral := read_numeral(digits[0])):
            self.move_to(digits.end())
            return numeral.value
        if self.take(_LATEX_FRACTION):
            above, below = self.required(self.bracketed()), self.required(self.bracketed())
            return self.apply(place, bounded, operator.truediv, above, below)
        return self.bracketed()

    def bracketed(self) -> Any:
        for opener, closer, shown in _BRACKETS:
            if self.take(opener):
                value = self.sum()
                if not self.take(closer):
                    self.expected(shown)
                return value
        return _NO_FACTOR

    def apply(self, place: int, operation: Callable[..., Any], *operands: Any) -> Any:
        """`operation(*operands)`, whose failure becomes an error that points at `place`."""
        try:
            return operation(*operands)
        except ZeroDivisionError:
            self.fail(place, "division by zero")
        except TypeError:
            self.fail(place, "these terms cannot be combined in that way")
        except InputError as error:
            self.fail(place, str(error))

    def take(self, pattern: re.Pattern[str]) -> bool:
        """Move past the pattern if it comes next, and say whether it did."""
        match = pattern.match(self.text, self.position)
        if match:
            self.move_to(match.end())
        return match is not None

    def move_to(self, position: int) -> None:
        self.position = skip_spaces(self.text, position)

    def required(self, value: Any) -> Any:
        if value is _NO_FACTOR:
            self.expected("a number or a known name" if self.atom else "a number")
        return value

    def expected(self, wanted: str) -> NoReturn:
        rest = self.text[self.position : self.position + 20].split()
        self.fail(self.position, f"expected {wanted}, but found {repr(rest[0]) if rest else 'the end'}")

    def fail(self, place: int, reason: str) -> NoReturn:
        """Refuse the text, and show the 40 characters on either side of `place`."""
        first, last = max(0, place - 40), place + 40
        shown = "…" * (first > 0) + self.text[first:last] + "…" * (last < len(self.text))
        raise InputError(f"in {shown!r}, at character {place + 1}: {reason}") from None
