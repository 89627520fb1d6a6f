"""Pieces of LaTeX mathematics, each with its width, so that lines can be made to fit the page.

Only amsmath is needed. Users' names are always text, never commands. Widths are in points, for Computer
Modern at 10 pt, and err on the wide side.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from flint import fmpq, fmpq_mpoly

# The text width of LaTeX's article class is 345 pt.
TEXT_WIDTH = 338.0

# Signs are written in math mode, which TeX and notebooks read alike.
_SIGNS = {sign: f"\\{sign}" for sign in "#$%&_{}"} | {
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
_PLAIN = re.compile(r"((?:[A-Za-z0-9 .,:;+*/=()\[\]@?!]|-(?!-))+)")
_TEXT = r"\text{"
_ENDS_IN_TEXT = re.compile(r"\\text\{[^{}]*\}$")
_WIDTHS = {
    "il.,:;![]fj -": 3.4,
    "trs()I": 4.0,
    "cez0123456789ago/*?ε": 5.0,
    "mMW…": 10.3,
    "w+=@%#&<>~^≈×": 8.4,
}
_CHARACTER_WIDTHS = {character: width for characters, width in _WIDTHS.items() for character in characters}
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta kappa lambda mu nu xi pi rho sigma tau phi chi psi omega"
)


@dataclass(frozen=True)
class Box:
    """Mathematics that is never broken across lines."""

    code: str = ""
    width: float = 0

    def __add__(self, other: Box) -> Box:
        # Words on one line share a command, so that the source is easy to edit.
        if self.code.endswith(" }") and other.code.startswith(_TEXT) and _ENDS_IN_TEXT.search(self.code):
            return Box(self.code[:-1] + other.code.removeprefix(_TEXT), self.width + other.width)
        return Box(self.code + other.code, self.width + other.width)


PLUS, MINUS, NEGATIVE = Box(" + ", 12.3), Box(" - ", 12.3), Box("-", 7.8)
EQUALS, NEARLY_EQUALS, THIN_SPACE = Box(" = ", 13.4), Box(r" \approx ", 13.4), Box(r"\,", 1.7)
_INDENT = Box(r"\qquad {}", 20)


def joined(boxes: Iterable[Box], separator: Box | None = None) -> Box:
    boxes, separator = list(boxes), separator or Box()
    width = sum(box.width for box in boxes) + separator.width * max(len(boxes) - 1, 0)
    return Box(separator.code.join(box.code for box in boxes), width)


def text(characters: str, command: str = "text") -> Box:
    """Any text. What TeX's fonts may lack is shown by its code point."""
    box = Box()
    for index, run in enumerate(_PLAIN.split(characters)):
        for piece in [run] if index % 2 else run:
            shown = piece if index % 2 or piece in (*_SIGNS, "-") else f"[U+{ord(piece):04X}]"
            width = sum(_CHARACTER_WIDTHS.get(c, 7.9 if c.isupper() else 5.6) for c in shown)
            box += Box(_SIGNS.get(piece) or rf"\{command}{{{shown}}}", width)
    return box


def words(sentence: str) -> list[Box]:
    """Text that a line may break at any space, or within a very long word."""
    return [text(word) for word in re.findall(r"\S{1,24}\s*", sentence)]


def digits(number: str) -> Box:
    """A whole number or a decimal, with any exponent as a power of ten."""
    mantissa, _, exponent = number.partition("e")
    box = Box(mantissa, 5 * len(mantissa) + 3 * mantissa.startswith("-"))
    return box + Box(rf" \cdot 10^{{{int(exponent)}}}", 21 + 4 * len(exponent)) if exponent else box


def fraction(above: Box, below: Box, small: bool = False) -> Box:
    command, scale = (r"\tfrac", 0.85) if small else (r"\frac", 1)
    return Box(f"{command}{{{above.code}}}{{{below.code}}}", scale * max(above.width, below.width) + 2.5)


def bracketed(box: Box) -> Box:
    return Box(f"({box.code})", box.width + 7.9)


def subscripted(symbol: str, number: object) -> Box:
    return Box(f"{symbol}_{{{number}}}", 7.5 + 4 * len(str(number)))


def parameter(name: str) -> Box:
    """Different names look different: `p_1` has a subscript, and `p1` has not."""
    if name in _GREEK.split():
        return Box(f"\\{name} ", 6.6)
    if match := re.fullmatch(r"([A-Za-z])_([0-9]+)", name):
        return subscripted(match[1], match[2]) + Box("", 3 * match[1].isupper())
    escaped = name.replace("_", r"\_")
    return Box(name if len(name) == 1 else rf"\mathit{{{escaped}}}", 1.1 * text(name).width + 1)


def rational(value: fmpq) -> Box:
    """A number that is not negative."""
    above, below = digits(str(value.p)), digits(str(value.q))
    return above if value.q == 1 else fraction(above, below, small=True)


def power(base: Box, exponent: int) -> Box:
    return base if exponent == 1 else base + Box(f"^{{{exponent}}}", 1 + 4 * len(str(exponent)))


def signed_sum(terms: Iterable[tuple[bool, Box]]) -> list[Box]:
    """Each term with its sign in front, given whether it is subtracted."""
    boxes: list[Box] = []
    for negative, term in terms:
        boxes.append(((MINUS if negative else PLUS) if boxes else NEGATIVE if negative else Box()) + term)
    return boxes or [digits("0")]


def polynomial(value: fmpq_mpoly) -> list[Box]:
    """Its terms, with their signs."""

    def term(exponents: Sequence[int], size: fmpq) -> Box:
        used = zip(value.context().names(), map(int, exponents), strict=True)
        factors = [power(parameter(name), exponent) for name, exponent in used if exponent]
        return joined(factors if factors and size == 1 else [rational(size), *factors], THIN_SPACE)

    return signed_sum((number < 0, term(exponents, abs(number))) for exponents, number in value.terms())


def broken(boxes: Iterable[Box], width: float = TEXT_WIDTH) -> list[Box]:
    """The boxes in as few lines as fit. Later lines are indented."""
    lines = [Box()]
    for box in boxes:
        if lines[-1].code and lines[-1].width + box.width > width:
            lines.append(_INDENT)
        lines[-1] += box
    return lines
