"""Equations as LaTeX that fits an article's page. Nothing that they mean is left to a comment.

A statement or a sum is a list of *pieces* of code, between which its line may break. A *block* is one
`align*` environment. An *alias* is a short name, such as t₁, for a test, a number or a polynomial that is too
wide for its place. Widths are in characters, as `latex.width` counts them.

`Projections` holds the equations: those of single tests or, if `is_rule`, a PSR's whole update rule. A rule
calls its core tests' predictions by *short names*, such as q₁. `Steps` is a test, and a `Sum` maps each test
to the coefficient of its prediction, with the constant under the empty test.
"""

import functools
import itertools
import operator
import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from flint import fmpq, fmpz

from exactpsr.algebra.sparse import Scalar
from exactpsr.algebra.symbolic import Factors, factored
from exactpsr.model.alphabet import Steps
from exactpsr.projection.equations import Projections
from exactpsr.projection.update_rule import Matrices, Sum
from exactpsr.report import latex
from exactpsr.report.equations import Style, is_abridged, signed_terms
from exactpsr.report.latex import LINE_WIDTH, THIN_SPACE, broken, width, words
from exactpsr.report.layout import signed_sum
from exactpsr.report.sections import Section, ShortName, Statement, sections

# A wider coefficient or test gets an alias, so that the two always fit on one line.
_WIDEST_FACTOR = 28
# `width` counts the spaces around a polynomial's signs, so a product prints narrower than it counts.
_WIDEST_PRODUCT = _WIDEST_FACTOR + 4
# A long number's definition may break after every so many digits, so three such pieces fill a line.
_DIGITS_IN_A_PIECE = 20
# What a left side such as `q_1' =` or `M_ao =` leaves of a line.
_WIDEST_RIGHT_SIDE = LINE_WIDTH - 12
# The rows of a matrix that fit on a page beside its heading.
_TALLEST_MATRIX = 24
# TeX holds a whole block in its memory, so a long one is cut. TeX also puts space around each block, so short
# sections share one.
_MOST_LINES_IN_A_BLOCK, _LINES_IN_A_SHARED_BLOCK = 400, 40
_INDENT, _STATEMENT_GAP = r"\quad ", r", \qquad "
# Two words of text in a row, which can share a command so that the source is easy to edit.
_NEXT_WORD = re.compile(r"(?<= )\}\\text\{")


def equations_latex(projections: Projections, style: Style) -> str:
    """The equations as `align*` blocks, which may break across pages."""
    blocks = [
        _aligned(lines[first : first + _MOST_LINES_IN_A_BLOCK], "align*")
        for lines in _LatexWriter(projections, style).blocks()
        for first in range(0, len(lines), _MOST_LINES_IN_A_BLOCK)
    ]
    return "\n".join([r"\begingroup\allowdisplaybreaks", *blocks, r"\endgroup"])


def notebook_equations(projections: Projections, style: Style) -> str | None:
    """The equations for a notebook. None, so that it shows the short text, if they would flood it."""
    if is_abridged(projections, style):
        return None
    lines = itertools.chain(*_LatexWriter(projections, style).blocks())
    return f"$${_aligned(lines, 'aligned')}$$"


def _aligned(lines: Iterable[str], environment: str) -> str:
    """The lines, flush left, in one environment of amsmath."""
    rows = " \\\\\n".join(f"& {_NEXT_WORD.sub('', line).strip()}" for line in lines)
    return f"\\begin{{{environment}}}\n{rows}\n\\end{{{environment}}}"


class _LatexWriter:
    """Writes lines of equations. What is too long for one gets an alias, defined at the end."""

    def __init__(self, projections: Projections, style: Style) -> None:
        self.projections, self.style = projections, replace(style.suited_to(projections), full=True)
        # From the pieces of each definition to its alias.
        self.aliases: dict[tuple[str, ...], str] = {}

    def blocks(self) -> list[list[str]]:
        """The lines of each block. They hold remarks, the sections, any condition, and the aliases."""
        blocks = [[line for remark in self.style.remarks() for line in broken(words(remark))]]
        for section in sections(self.projections, self.style.matrices):
            lines = self.section(section)
            if len(blocks[-1]) + len(lines) > _LINES_IN_A_SHARED_BLOCK:
                blocks.append([])
            blocks[-1] += lines
        condition = self.projections.condition
        if condition and condition.polynomials:
            blocks[-1].append(latex.text("The coefficients are defined where"))
            blocks[-1] += _packed([*latex.polynomial(each), r" \neq 0"] for each in condition.polynomials)
        if self.aliases:
            blocks[-1].append(latex.text("where"))
        for pieces, alias in self.aliases.items():
            blocks[-1] += broken([f"{alias} = ", *pieces])
        return list(filter(None, blocks))

    def section(self, section: Section) -> list[str]:
        """The lines of one section. In an update rule, short statements share a line."""
        heading = section.heading
        if section.steps:
            after = f"After {', '.join(map(self.style.test, section.steps))}"
            heading = f"{after}; {heading}" if heading else after
        if section.matrices:
            return broken(words(f"{heading}:")) + self.matrices(section.matrices)
        statements = [self.statement(statement, section.names) for statement in section.statements]
        if section.formula:  # it is plain text, such as "q = (1, q_1, ..., q_12)"
            formula = re.sub(r"_(\w+)", r"_{\1}", section.formula).replace("...", r"\ldots")
            title = broken([*words(f"{heading} "), formula])
        else:
            title = broken(words(f"{heading}:" if statements else heading))
        if self.projections.is_rule:
            return _packed(statements, title)
        return title + [line for pieces in statements for line in broken(pieces)]

    def statement(self, statement: Statement, names: Mapping[Steps, ShortName]) -> list[str]:
        """The pieces of one statement: `a = b = sum`, or with a divisor `a = b = sum / sum`."""
        *others, last = map(self.name, statement.left)
        relation = " = " if statement.is_definition else self.relation(statement.coefficients)
        # No coefficients stand between two names, so only a rounded model puts ≈ there.
        left = [name + self.relation([]) for name in others] + [last + relation]
        above = self.sum(statement.terms, names)
        if statement.divisor is None:
            return [*left, *above]
        below = self.sum(statement.divisor, names)
        numerator, denominator = "".join(above), "".join(below)
        if max(width(numerator), width(denominator)) <= _WIDEST_RIGHT_SIDE:
            return [*left[:-1], left[-1] + latex.fraction(numerator, denominator)]
        # The fraction would not fit, so it is written with a slash, and may break between terms.
        if list(statement.divisor.values()) != [1]:  # a lone prediction needs no brackets
            below = _in_brackets(below)
        return [*left, *_in_brackets(above), rf"\big/{below[0]}", *below[1:]]

    def relation(self, coefficients: Iterable[Scalar]) -> str:
        """The sign between the sides of an equation that has these coefficients."""
        return r" \approx " if self.style.is_approximate(coefficients) else " = "

    def matrices(self, matrices: Matrices) -> list[str]:
        """`M_ao` and `m_ao`: side by side if they fit, and else one after the other."""
        relation = self.relation(matrices.entries)
        matrix = [list(map(self.entry, row)) for row in matrices.M_ao]
        column = [[self.entry(value)] for value in matrices.m_ao]
        lines = _matrix_lines("M", matrix, relation) + _matrix_lines("m", column, relation)
        # The second left side and the gap before it take a quarter of the line.
        are_narrow = _array_width(matrix) + _array_width(column) <= _WIDEST_RIGHT_SIDE - LINE_WIDTH // 4
        if are_narrow and len(matrix) <= _TALLEST_MATRIX:  # each is then one array, on one line of code
            return [lines[0] + _STATEMENT_GAP + lines[1].removeprefix(_INDENT)]
        return lines

    def entry(self, value: Scalar) -> str:
        """A number in a matrix, with its sign. It is written as a sum that has only a constant."""
        return "".join(self.sum({Steps(): value} if value else {}, {}))

    def sum(self, terms: Sum, names: Mapping[Steps, ShortName]) -> list[str]:
        """A piece for each term, with its sign. `names` has the short names of some predictions."""

        def term(size: Scalar, test: Steps) -> str:
            if not test:
                return self.number(size)
            factor = "" if size == 1 else self.number(size) + THIN_SPACE
            return factor + self.name(names.get(test, test))

        return signed_sum((is_negative, term(size, test)) for is_negative, size, test in signed_terms(terms))

    def name(self, name: Steps | ShortName) -> str:
        """A prediction, as Pr(test) or by its short name."""
        if isinstance(name, ShortName):
            prime = "'" if name.is_new else ""
            return f"{name.stem}{prime}_{{{name.number}}}"
        # A test that is too wide gets an alias. In an update rule it may be wider: only short names have
        # coefficients there, so it needs no room for one.
        widest = _WIDEST_RIGHT_SIDE if self.projections.is_rule else _WIDEST_FACTOR
        test = self.style.test(name)
        code = latex.text(test)
        return rf"\Pr({code if width(code) <= widest else self.alias('t', words(test))})"

    def number(self, value: Scalar) -> str:
        """A coefficient without its sign."""
        if decimal := self.style.decimal(value):
            return self.numeral(decimal)
        if isinstance(value, fmpq):
            return latex.fraction(self.numeral(str(value.p)), self.numeral(str(value.q)), small=True)
        constant, above, below = factored(value)
        denominator = self.product(constant.q, below, in_fraction=True)
        return latex.fraction(self.product(constant.p, above, in_fraction=denominator != "1"), denominator)

    def product(self, constant: fmpz, factors: Factors, in_fraction: bool) -> str:
        """A whole number times powers of polynomials, as in `2 p (1 - p)^2`, or an alias if that is too wide.

        `in_fraction` says that it stands above or below a bar, where a lone polynomial needs no brackets.
        """
        is_alone = in_fraction and constant == 1 and [exponent for _, exponent in factors] == [1]
        pieces = [self.numeral(str(constant))] if constant != 1 or not factors else []
        for factor, exponent in factors:
            base = "".join(latex.polynomial(factor))
            pieces.append(
                latex.power(f"({base})" if len(factor) > 1 and not is_alone else base, int(exponent))
            )
        if width(code := THIN_SPACE.join(pieces)) <= _WIDEST_PRODUCT:
            return code
        expanded = constant * functools.reduce(operator.mul, (base**power for base, power in factors))
        return self.alias("f", latex.polynomial(expanded))

    def numeral(self, digits: str) -> str:
        """A whole number or a decimal, such as 1.5e-9, or an alias for it if it is too wide."""
        if width(code := latex.digits(digits)) <= _WIDEST_FACTOR:
            return code
        mantissa, letter, exponent = digits.partition("e")
        *pieces, last = textwrap.wrap(mantissa, _DIGITS_IN_A_PIECE)
        return self.alias("n", [*pieces, latex.digits(last + letter + exponent)])

    def alias(self, letter: str, pieces: Sequence[str]) -> str:
        """An alias, to be defined at the end by these pieces. Equal pieces get one alias.

        `letter` is t for a test, n for a number, and f for a polynomial.
        """
        return self.aliases.setdefault(tuple(pieces), rf"\mathsf{{{letter}}}_{{{len(self.aliases) + 1}}}")


def _array_width(cells: Sequence[Sequence[str]]) -> int:
    """The widths of the columns, each with its margins."""
    return sum(2 + max(map(width, column)) for column in zip(*cells, strict=True))


def _matrix_lines(symbol: str, cells: Sequence[Sequence[str]], relation: str) -> list[str]:
    """The matrix in brackets or, if that would not fit, a statement for each entry that is not zero."""
    rows, columns = len(cells), len(cells[0])
    if _array_width(cells) <= _WIDEST_RIGHT_SIDE and rows <= _TALLEST_MATRIX:
        body = r" \\[2pt] ".join(map(" & ".join, cells))
        array = rf"\left(\begin{{array}}{{{'c' * columns}}} {body} \end{{array}}\right)"
        return [f"{_INDENT}{symbol}_{{ao}}{relation}{array}"]
    subscript = "{},{}" if symbol == "M" else "{}"  # the vector's entries have only a row
    statements = [
        [f"({symbol}_{{ao}})_{{{subscript.format(i, j)}}}{relation}{cell}"]
        for i, row in enumerate(cells, 1)
        for j, cell in enumerate(row, 1)
        if cell != "0"
    ]
    return _packed([*statements, words(f"the rest of this {rows} × {columns} matrix is 0")])


def _in_brackets(pieces: list[str]) -> list[str]:
    """The same pieces, of which the first opens a bracket and the last closes it."""
    pieces = [rf"\bigl({pieces[0]}", *pieces[1:]]
    return [*pieces[:-1], rf"{pieces[-1]}\bigr)"]


def _packed(statements: Iterable[list[str]], title: Sequence[str] = ()) -> list[str]:
    """The lines of `title` and then the statements, of which several share a line if they fit whole."""
    lines = list(title)
    # What separates the next statement from the last line. None if it must begin a line.
    gap = _INDENT if title else None
    for first, *others in statements:
        whole = "".join([first, *others])
        if gap and width(lines[-1] + gap + whole) <= LINE_WIDTH:
            lines[-1] += gap + whole
            gap = _STATEMENT_GAP
        else:
            own_lines = broken([_INDENT + first, *others])
            lines += own_lines
            gap = _STATEMENT_GAP if len(own_lines) == 1 else None
    return lines
