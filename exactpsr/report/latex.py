"""Pieces of LaTeX mathematics, and a rule for breaking them into lines that fit an article's page.

`code` is LaTeX for math mode. Only amsmath is needed. Users' names are always text, never commands.
"""

import re
from collections.abc import Iterable, Sequence

from flint import fmpq, fmpq_mpoly

from exactpsr.report.layout import signed_sum

# In characters, as `width` counts them. The article class has 345 pt for a line, and a digit takes 5 pt.
LINE_WIDTH = 67
THIN_SPACE = r"\,"
# What begins a continued line, and its width.
_CONTINUATION, _CONTINUATION_WIDTH = r"\qquad {}", 4
# Up to 24 characters of a word, which is about a third of a line, and the spaces after them.
_WORD = re.compile(r"\S{1,24}\s*")

# Signs are written in math mode, which TeX and notebooks read alike.
_SIGNS = {sign: f"\\{sign}" for sign in "#$%&_{}"} | {
    "-": r"\text{-}",
    "\\": r"\backslash ",
    "^": r"{\wedge}",
    "~": r"{\sim}",
    "<": "{<}",
    ">": "{>}",
    "|": "{|}",
    "ε": r"\varepsilon ",
    "≈": r"{\approx}",
    "×": r"{\times}",
    "…": r"{\ldots}",
}
# A run of characters that TeX prints as they are, or else one other. Two hyphens would print as a dash.
_PLAIN_OR_SIGN = re.compile(r"((?:[A-Za-z0-9 .,:;+*/=()\[\]@?!]|-(?!-))+)|(.)", re.DOTALL)
# Code that prints nothing of its own.
_MARKUP = re.compile(r"\\(text|mathit|mathsf|t?frac|big[lr]?|,)|(?<!\\)[{}^_]")
# What prints about twice as wide as a digit: any other command, a capital, m, w, and some signs.
_WIDE = re.compile(r"\\[A-Za-z]+|[A-Zmw+=@]")
# A parameter with one of these names is printed as that letter.
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta kappa lambda mu nu xi pi rho sigma tau phi chi psi omega"
)


def width(code: str) -> int:
    """The characters that the code prints, with both parts of a fraction, and wide ones counted twice."""
    return len(_WIDE.sub("..", _MARKUP.sub("", code)))


def broken(pieces: Iterable[str]) -> list[str]:
    """The pieces in as few lines as fit. Later lines are indented, and no piece is ever split."""
    lines, used = [""], 0
    for piece in pieces:
        if used and used + width(piece) > LINE_WIDTH:
            lines.append(_CONTINUATION)
            used = _CONTINUATION_WIDTH
        lines[-1] += piece
        used += width(piece)
    return lines


def text(characters: str) -> str:
    """The code for any text. A character that TeX's fonts may lack is shown by its code point."""
    return "".join(
        rf"\text{{{plain}}}" if plain else _SIGNS.get(sign) or rf"\text{{[U+{ord(sign):04X}]}}"
        for plain, sign in _PLAIN_OR_SIGN.findall(characters)
    )


def words(sentence: str) -> list[str]:
    """Text in pieces, so that a line may break at any space, or within a very long word."""
    return list(map(text, _WORD.findall(sentence)))


def digits(number: str) -> str:
    """A whole number or a decimal, with any exponent as a power of ten."""
    mantissa, _, exponent = number.partition("e")
    return rf"{mantissa} \cdot 10^{{{int(exponent)}}}" if exponent else mantissa


def fraction(above: object, below: object, small: bool = False) -> str:
    """`above` over `below`, or alone if that is 1. A `small` fraction is no taller than a line of text."""
    return str(above) if str(below) == "1" else rf"\{'tfrac' if small else 'frac'}{{{above}}}{{{below}}}"


def power(base: str, exponent: int) -> str:
    return base if exponent == 1 else f"{base}^{{{exponent}}}"


def parameter(name: str) -> str:
    """A parameter's name. Different names look different: `p_1` has a subscript, and `p1` has not."""
    if name in _GREEK.split():
        return f"\\{name} "
    if match := re.fullmatch(r"([A-Za-z])_([0-9]+)", name):
        return f"{match[1]}_{{{match[2]}}}"
    escaped = name.replace("_", r"\_")
    return name if len(name) == 1 else rf"\mathit{{{escaped}}}"


def polynomial(value: fmpq_mpoly) -> list[str]:
    """The terms of a polynomial in the parameters, with their signs."""

    def term(exponents: Sequence[int], size: fmpq) -> str:
        powers = zip(value.context().names(), map(int, exponents), strict=True)
        factors = [power(parameter(name), exponent) for name, exponent in powers if exponent]
        if size != 1 or not factors:
            factors.insert(0, fraction(size.p, size.q, small=True))
        return THIN_SPACE.join(factors)

    return signed_sum((number < 0, term(exponents, abs(number))) for exponents, number in value.terms())
