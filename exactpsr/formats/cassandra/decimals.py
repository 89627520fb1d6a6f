"""Exact numbers in a file of decimals.

Solvers read no fractions, and skip comments. So an export holds decimals, and its comments say which
fraction each rounded one stands for:

    # exactpsr reads each decimal in this file as exact, except as follows
    # exactpsr reads 0.33333333333333333 as 1 over 3
"""

import re
from collections.abc import Iterator, Sequence
from decimal import Context, Decimal

from flint import fmpq

from exactpsr.algebra.sparse import Scalar, rational
from exactpsr.builders.numbers.numerals import read_numeral
from exactpsr.errors import ModelError

_HEADING = "# exactpsr reads each decimal in this file as exact"
_POINTED_DECIMAL = re.compile(r"-?[0-9]+\.([0-9]+)")
# An editor may change the spaces.
_HEADING_FOUND, _FRACTION = (
    re.compile(pattern.replace(" ", r"\s+"))
    for pattern in (_HEADING, rf"# exactpsr reads ({_POINTED_DECIMAL.pattern}) as (-?[0-9]+) over ([0-9]+)")
)
# Enough for a solver to get the nearest double, or its neighbour.
_DIGITS = 17


class DecimalSpelling:
    """Spells the numbers of one file with a point and with no exponent, as SARSOP needs."""

    def __init__(self) -> None:
        self.largest_error = fmpq()
        # The value of each text that has been given out, and of those that are not exact.
        self._values: dict[str, fmpq] = {}
        self._rounded: dict[str, fmpq] = {}

    def __call__(self, scalar: Scalar) -> str:
        value = rational(scalar)
        near = Context(prec=_DIGITS).divide(Decimal(int(value.p)), Decimal(int(value.q)))
        places = max(1, -int(near.as_tuple().exponent))
        text = f"{near:.{places}f}"
        # A comment can give a text only one meaning, so numbers that round alike differ in their final zeros.
        while self._values.setdefault(text, value) != value:
            text += "0"
        if error := abs(fmpq(*near.as_integer_ratio()) - value):
            self._rounded[text] = value
            self.largest_error = max(self.largest_error, error)
        return text

    def comments(self) -> Iterator[str]:
        """The lines from which `exact_words` restores every number that was spelled."""
        yield _HEADING + ", except as follows" * bool(self._rounded)
        for text, value in self._rounded.items():
            yield f"# exactpsr reads {text} as {value.p} over {value.q}"


def exact_words(words: Sequence[str], text: str) -> list[str]:
    """The words of a file, with each decimal made a fraction if the file's comments ask for that.

    As a fraction, a number is exact: `0.333333` is not taken for a third, nor for a sign of rounding.
    """
    if not _HEADING_FOUND.search(text):
        return list(words)
    fractions = {}
    for comment in _FRACTION.finditer(text):
        decimal, _, numerator, denominator = comment.groups()
        fractions[decimal] = f"{numerator}/{denominator}"
        # An edited comment must not give the model a number that solvers do not see.
        near, exact = read_numeral(decimal), read_numeral(fractions[decimal])
        assert near and exact
        if abs(near.number - exact.number) > abs(exact.number) / 10 ** (_DIGITS - 1):
            line = text.count("\n", 0, comment.start()) + 1
            raise ModelError(
                f"line {line}: the decimal is no rounding of the fraction: mend or remove the line"
            )

    def exactly(word: str) -> str:
        """`0.25` as `025/100`, and any other word as it is."""
        found = _POINTED_DECIMAL.fullmatch(word)
        return f"{word.replace('.', '')}/1{'0' * len(found[1])}" if found else word

    return [fractions.get(word) or exactly(word) for word in words]
