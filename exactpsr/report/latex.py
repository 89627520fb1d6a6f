"""LaTeX that needs only amsmath. Users' names are always text, never commands."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from flint import fmpq

from exactpsr.algebra.sparse import Scalar
from exactpsr.algebra.symbolic import polynomial_to_sympy, to_sympy
from exactpsr.model.alphabet import Steps
from exactpsr.report.equations import is_abridged, rule_remarks, sections, signed_terms

if TYPE_CHECKING:
    from exactpsr.projection.equations import Projection, Projections

# Signs are written in math mode, which TeX and notebooks read alike.
_SIGNS = {sign: f"\\{sign}" for sign in "#$%&_{}"} | {
    "\\": r"\backslash ",
    "^": r"{\wedge}",
    "~": r"{\sim}",
    "<": "{<}",
    ">": "{>}",
    "|": "{|}",
    "-": "",
    "ε": r"\varepsilon ",
}
_PLAIN = re.compile(r"((?:[A-Za-z0-9 .,:;+*/=()\[\]@?!]|-(?!-))+)")
_LINE = 72
_LINES_PER_BLOCK = 40


def math_text(text: str, box: str = "text") -> str:
    """Any text, for math mode. What TeX's fonts may lack is shown by its code point."""
    pieces = []
    for index, piece in enumerate(_PLAIN.split(text)):
        if index % 2:
            pieces.append(rf"\{box}{{{piece}}}")
        else:
            signs = (_SIGNS.get(sign, rf"\{box}{{[U+{ord(sign):04X}]}}") or rf"\{box}{{-}}" for sign in piece)
            pieces += signs
    return "".join(pieces)


class _Writer:
    """What is too long for a line gets a short alias, and a definition that is broken across lines."""

    def __init__(self) -> None:
        self.aliases: dict[str, str] = {}
        self.definitions: list[list[str]] = []

    def equation(self, item: Projection) -> list[str]:
        left, pieces = self.prediction(item.test), signed_terms(item.terms, self.number, self.prediction)
        return _broken(left, pieces)

    def prediction(self, test: Steps) -> str:
        if len(text := str(test)) <= _LINE * 3 // 4:
            return rf"\Pr({math_text(text)})"
        return rf"\Pr({self.alias('t', text, map(math_text, textwrap.wrap(text, _LINE)))})"

    def number(self, value: Scalar) -> str:
        if isinstance(value, fmpq):
            above, below = (self.digits(str(part)) for part in (value.p, value.q))
            return above if value.q == 1 else rf"\frac{{{above}}}{{{below}}}"
        import sympy

        expression = to_sympy(value)
        if max(len(str(part)) for part in expression.as_numer_denom()) <= _LINE:
            return (
                rf"\left({sympy.latex(expression)}\right)"
                if expression.is_Add
                else str(sympy.latex(expression))
            )
        parts = []
        for polynomial in (value.numerator, value.denominator):
            terms = [sympy.latex(term) for term in polynomial_to_sympy(polynomial).as_ordered_terms()]
            signed = [terms[0], *(term if term.startswith("-") else f"+ {term}" for term in terms[1:])]
            parts.append(terms[0] if len(terms) == 1 else self.alias("f", str(polynomial), signed))
        return rf"\frac{{{parts[0]}}}{{{parts[1]}}}"

    def digits(self, digits: str) -> str:
        return digits if len(digits) <= _LINE // 2 else self.alias("n", digits, textwrap.wrap(digits, _LINE))

    def alias(self, letter: str, key: str, pieces: Iterable[str]) -> str:
        if letter + key not in self.aliases:
            name = self.aliases[letter + key] = rf"\mathsf{{{letter}}}_{{{len(self.aliases) + 1}}}"
            self.definitions.append(_broken(name, list(pieces)))
        return self.aliases[letter + key]


def _printed_width(piece: str) -> int:
    return len(re.sub(r"\\[A-Za-z]+|[{}]", "", piece)) + 2


def _broken(left: str, pieces: Sequence[str]) -> list[str]:
    lines, used = [f"{left} = {pieces[0]}"], _printed_width(left) + _printed_width(pieces[0])
    if used > _LINE:
        lines, used = [f"{left} =", rf"\quad {pieces[0]}"], _printed_width(pieces[0])
    for piece in pieces[1:]:
        used += _printed_width(piece)
        if used > _LINE:
            lines.append(r"\quad {}")
            used = _printed_width(piece)
        lines[-1] += f" {piece}"
    return lines


def _aligned(lines: Sequence[str], environment: str) -> str:
    return "\n".join(
        [
            rf"\begin{{{environment}}}",
            " \\\\\n".join(f"& {line}" for line in lines),
            rf"\end{{{environment}}}",
        ]
    )


def equations_latex(projections: Projections) -> str:
    """One short block for each equation, so that pages can break and TeX never runs out of memory."""
    writer, parts = _Writer(), [f"% {remark}" for remark in rule_remarks(projections, False)]

    def blocks(equations: Iterable[list[str]]) -> list[str]:
        starts = ((lines, start) for lines in equations for start in range(0, len(lines), _LINES_PER_BLOCK))
        return [_aligned(lines[start : start + _LINES_PER_BLOCK], "align*") for lines, start in starts]

    for title, items in sections(projections, projections.items):
        parts += [f"% {title}", *blocks(map(writer.equation, items))]
    if writer.definitions:
        parts += ["% where", *blocks(writer.definitions)]
    return "\n".join(parts)


def notebook_equations(projections: Projections) -> str | None:
    """None, so that the notebook shows the short text, if the equations would flood it."""
    if is_abridged(projections):
        return None
    writer, lines = _Writer(), []
    for title, items in sections(projections, projections.items):
        lines += [math_text(f"{title}:"), *(line for item in items for line in writer.equation(item))]
    return f"$${_aligned(lines + [line for some in writer.definitions for line in some], 'aligned')}$$"
