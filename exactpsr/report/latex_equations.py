"""Equations as LaTeX that fits an article's page. Nothing that they mean is left to a comment."""

from __future__ import annotations

import functools
import itertools
import operator
import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from flint import fmpq, fmpq_mpoly, fmpz

from exactpsr.algebra.sparse import Scalar
from exactpsr.model.alphabet import Steps
from exactpsr.projection.equations import Projections
from exactpsr.report import latex
from exactpsr.report.equations import Style, coefficients, is_abridged, signed
from exactpsr.report.latex import EQUALS, NEARLY_EQUALS, TEXT_WIDTH, THIN_SPACE, Box, broken, joined, words
from exactpsr.report.sections import Section, ShortName, Statement, Sum, sections

# A wider number or test gets an alias, so that a coefficient and its prediction always fit on one line.
_WIDEST_NUMBER, _WIDEST_TEST = 150, 130
_LONGEST_WHOLE_NUMBER = 34
_TALLEST_MATRIX = 24
# TeX holds a whole block in its memory.
_LINES_PER_BLOCK = 400
_GAP = Box(r", \qquad ", 25)


def equations_latex(projections: Projections, style: Style) -> str:
    """`align*` blocks: one for each step of an update rule, and one before them for its core tests."""
    blocks = [
        _aligned(lines[first : first + _LINES_PER_BLOCK], "align*")
        for lines in _Writer(projections, style).blocks()
        for first in range(0, len(lines), _LINES_PER_BLOCK)
    ]
    return "\n".join([r"\begingroup\allowdisplaybreaks", *blocks, r"\endgroup"])


def notebook_equations(projections: Projections, style: Style) -> str | None:
    """None, so that the notebook shows the short text, if the equations would flood it."""
    if is_abridged(projections, style):
        return None
    return f"$${_aligned(list(itertools.chain(*_Writer(projections, style).blocks())), 'aligned')}$$"


def _aligned(lines: Sequence[Box], environment: str) -> str:
    rows = " \\\\\n".join(f"& {line.code.strip()}" for line in lines)
    return f"\\begin{{{environment}}}\n{rows}\n\\end{{{environment}}}"


class _Writer:
    """What is too long for a line gets a short alias, and a definition that is broken across lines."""

    def __init__(self, projections: Projections, style: Style) -> None:
        self.projections, self.style = projections, replace(style.suited_to(projections), full=True)
        self.aliases: dict[str, Box] = {}
        self.definitions: list[Box] = []

    def blocks(self) -> list[list[Box]]:
        """The lines of each block. Short sections share one, since each block has space around it."""
        blocks = [[line for remark in self.style.remarks() for line in broken(words(remark))]]
        for section in sections(self.projections, self.style.matrices):
            lines = self.section(section)
            if len(blocks[-1]) + len(lines) > _LINES_PER_BLOCK // 10:
                blocks.append([])
            blocks[-1] += lines
        condition = self.projections.condition
        if condition and condition.polynomials:
            blocks[-1] += broken(words("The coefficients are defined where"))
            blocks[-1] += _packed(
                [*latex.polynomial(each), Box(r" \neq 0", 19)] for each in condition.polynomials
            )
        blocks[-1] += [latex.text("where"), *self.definitions] if self.definitions else []
        return list(filter(None, blocks))

    def section(self, section: Section) -> list[Box]:
        heading = section.heading
        if section.steps:
            heading = f"After {', '.join(map(self.style.test, section.steps))}{heading and f'; {heading}'}"
        if section.matrices:
            return broken(words(f"{heading}:")) + self.matrices(*section.matrices)
        statements = [self.statement(statement, section.names) for statement in section.statements]
        formula = Box(
            re.sub(r"_(\w+)", r"_{\1}", section.formula).replace("...", r"\ldots"), 5 * len(section.formula)
        )
        ending = " " if section.formula else ":" * bool(statements)
        title = broken([*words(heading + ending), formula])
        if not self.projections.is_rule:
            return title + [line for boxes in statements for line in broken(boxes)]
        return _packed(statements, title)

    def statement(self, statement: Statement, names: Mapping[Steps, ShortName]) -> list[Box]:
        relation = NEARLY_EQUALS if self.style.is_approximate(coefficients(statement)) else EQUALS
        *others, last = map(self.name, statement.left)
        left = [
            *(name + (NEARLY_EQUALS if self.style.is_rounded else EQUALS) for name in others),
            last + relation,
        ]
        above = self.sum(statement.terms, names)
        if statement.divisor is None:
            return [*left, *above]
        below = self.sum(statement.divisor, names)
        if (whole := latex.fraction(joined(above), joined(below))).width < TEXT_WIDTH - 50:
            return [*left, whole]
        divisor = (
            _in_brackets(below)
            if len(below) > 1 or statement.divisor != dict.fromkeys(statement.divisor, 1)
            else below
        )
        return [*left, *_in_brackets(above), Box(r"\big/", 6) + divisor[0], *divisor[1:]]

    def matrices(self, rows: list[list[Scalar]], column: list[Scalar]) -> list[Box]:
        relation = NEARLY_EQUALS if self.style.is_approximate(itertools.chain(*rows, column)) else EQUALS
        return _packed(
            [*self.matrix("M", rows, relation), *self.matrix("m", [[x] for x in column], relation)]
        )

    def matrix(self, symbol: str, rows: list[list[Scalar]], relation: Box) -> Iterator[list[Box]]:
        """The matrix in brackets or, if that would not fit, a statement for each entry that is not zero."""
        cells = [[joined(self.sum({Steps(): value} if value else {}, {})) for value in row] for row in rows]
        width = 25 + sum(10 + max(cell.width for cell in each) for each in zip(*cells, strict=True))
        if width < TEXT_WIDTH - 60 and len(rows) <= _TALLEST_MATRIX:
            body = r" \\[2pt] ".join(" & ".join(cell.code for cell in row) for row in cells)
            array = rf"\left(\begin{{array}}{{{'c' * len(rows[0])}}} {body} \end{{array}}\right)"
            yield [Box(f"{symbol}_{{ao}}", 20) + relation + Box(array, width)]
            return
        for i, j in itertools.product(range(len(rows)), range(len(rows[0]))):
            if rows[i][j]:
                place = f"{i + 1},{j + 1}" if symbol == "M" else i + 1
                yield [
                    Box(f"({symbol}_{{ao}})_{{{place}}}", 28 + 4 * len(str(place))) + relation + cells[i][j]
                ]
        yield words(f"the rest of this {len(rows)} × {len(rows[0])} matrix is 0")

    def sum(self, terms: Sum, names: Mapping[Steps, ShortName]) -> list[Box]:
        def term(size: Scalar, test: Steps) -> Box:
            factors = [] if test and size == 1 else [self.number(size)]
            return joined(factors + ([self.name(names.get(test, test))] if test else []), THIN_SPACE)

        return latex.signed_sum((negative, term(size, test)) for negative, size, test in signed(terms))

    def name(self, name: Steps | ShortName) -> Box:
        if isinstance(name, ShortName):
            return latex.subscripted(name.letter + "'" * name.is_new, name.number)
        test = latex.text(self.style.test(name))
        widest = TEXT_WIDTH - 70 if self.projections.is_rule else _WIDEST_TEST
        test = test if test.width <= widest else self.alias("t", words(self.style.test(name)))
        return Box(r"\Pr", 12.5) + latex.bracketed(test)

    def number(self, value: Scalar) -> Box:
        """A coefficient without its sign."""
        if decimal := self.style.decimal(value):
            box = latex.digits(decimal)
            return box if box.width <= _WIDEST_NUMBER else self.alias("n", _in_pieces(decimal))
        if isinstance(value, fmpq):
            above, below = map(self.whole_number, (value.p, value.q))
            return above if value.q == 1 else latex.fraction(above, below, small=True)
        (size, rising), (divisor, falling) = value.numerator.factor(), value.denominator.factor()
        above, below = self.product((size / divisor).p, rising), self.product((size / divisor).q, falling)
        return above if below.code == "1" else latex.fraction(above, below)

    def product(self, constant: fmpz, factors: Sequence[tuple[fmpq_mpoly, int]]) -> Box:
        boxes = [self.whole_number(constant)] if constant != 1 or not factors else []
        for factor, exponent in factors:
            base = joined(latex.polynomial(factor))
            boxes.append(latex.power(latex.bracketed(base) if len(factor) > 1 else base, int(exponent)))
        if (whole := joined(boxes, THIN_SPACE)).width <= _WIDEST_NUMBER:
            return whole
        return self.alias(
            "f", latex.polynomial(constant * functools.reduce(operator.mul, (f**e for f, e in factors)))
        )

    def whole_number(self, value: fmpz) -> Box:
        number = str(value)
        return (
            latex.digits(number)
            if len(number) <= _LONGEST_WHOLE_NUMBER
            else self.alias("n", _in_pieces(number))
        )

    def alias(self, letter: str, pieces: Sequence[Box]) -> Box:
        key = letter + joined(pieces).code
        if key not in self.aliases:
            name = self.aliases[key] = latex.subscripted(rf"\mathsf{{{letter}}}", len(self.aliases) + 1)
            self.definitions += broken([name + EQUALS, *pieces])
        return self.aliases[key]


def _in_pieces(number: str) -> list[Box]:
    mantissa, sign, exponent = number.partition("e")
    *pieces, last = textwrap.wrap(mantissa, 20)
    return list(map(latex.digits, [*pieces, last + sign + exponent]))


def _in_brackets(boxes: list[Box]) -> list[Box]:
    boxes = [Box(r"\bigl(", 4.6) + boxes[0], *boxes[1:]]
    return [*boxes[:-1], boxes[-1] + Box(r"\bigr)", 4.6)]


def _packed(statements: Iterable[list[Box]], title: Sequence[Box] = ()) -> list[Box]:
    """Lines that begin with the title's. A short statement follows on the same line, if it fits."""
    lines, gap = list(title), Box(r"\quad ", 10)
    for boxes in statements:
        whole = joined(boxes)
        if lines and gap.code and lines[-1].width + gap.width + whole.width <= TEXT_WIDTH:
            lines[-1] += gap + whole
            gap = _GAP
        else:
            own = broken([Box(r"\quad ", 10) + boxes[0], *boxes[1:]])
            lines += own
            gap = _GAP if len(own) == 1 else Box()
    return lines
