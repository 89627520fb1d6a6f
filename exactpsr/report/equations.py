"""Equations as text and as JSON. Each line of text that is not a comment can be typed back."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from flint import fmpq

from exactpsr.algebra.sparse import ZERO, Scalar, exact_value, rational
from exactpsr.builders.numbers.numerals import approximately
from exactpsr.model.alphabet import Alphabet, Steps, shown
from exactpsr.projection.equations import Projection, Projections
from exactpsr.projection.parsing import Side, Terms
from exactpsr.projection.update_rule import Matrices, Sum, memory_rules
from exactpsr.report.layout import (
    BRIEF_DIGITS,
    WIDTH,
    brief,
    clipped,
    condition_text,
    exact,
    is_long,
    listed,
    table,
)
from exactpsr.report.sections import Section, ShortName, Statement, rounded_to, sections
from exactpsr.verification.bounds.figures import float_above

# Unless it is asked for everything, text shows so many terms in all, which is a few pages, and in one sum.
_TERMS_IN_ALL, _TERMS_IN_A_SUM = 4_000, 60
# More than the coefficients for a rounded model ever have.
_ALL_DIGITS = 60


@dataclass(frozen=True)
class Style:
    """How equations are to be shown."""

    # Everything, however long.
    full: bool = False
    # Coefficients as decimals of this many significant digits.
    digits: int | None = None
    # M_ao and m_ao in place of quotients.
    matrices: bool = False
    # Tests with their names run together.
    compact: bool = False
    # The coefficients are themselves decimals that only approximate.
    is_rounded: bool = False

    def test(self, steps: Steps) -> str:
        """A test as it is shown. It can be typed back."""
        return shown(steps, self.compact)

    def suited_to(self, projections: Projections) -> Style:
        """This style, with `is_rounded` set as these equations need it."""
        return replace(self, is_rounded=any(item.bound is not None for item in projections.items))

    def decimal(self, value: Scalar) -> str | None:
        """The correctly rounded decimal that is shown for a number, or None if it is shown as it is."""
        if not isinstance(value, fmpq):
            return None
        if self.digits or self.is_rounded:
            return approximately(value, self.digits or _ALL_DIGITS)
        return approximately(value, BRIEF_DIGITS) if not self.full and is_long(value) else None

    def is_approximate(self, values: Iterable[Scalar]) -> bool:
        """Whether an equation with these coefficients needs ≈."""
        decimals = ((value, self.decimal(value)) for value in values)
        return self.is_rounded or any(
            text and fmpq(*Decimal(text).as_integer_ratio()) != value for value, text in decimals
        )

    def remarks(self) -> list[str]:
        """What a reader must be told before the equations."""
        if not self.digits:
            return []
        return [f"Where ≈ stands, numbers are rounded to {self.digits} significant digits."]


def with_digits(item: Projection, digits: int) -> Projection:
    """A rounded model's equation with shorter coefficients, and a bound that covers what they change.

    An exact equation has no bound, and keeps its coefficients until it is printed with ≈.
    """
    if item.bound is None:
        return item
    terms: dict[Steps, Scalar] = {test: rounded_to(digits, value) for test, value in item.terms.items()}
    changes = {test: rational(terms[test] - value) for test, value in item.terms.items()}
    # Each prediction lies from 0 to 1, so the right side moves by some amount from `lowest` to `highest`.
    constant = changes.pop(Steps(), ZERO)
    lowest = sum((change for change in changes.values() if change < 0), constant)
    highest = sum((change for change in changes.values() if change > 0), constant)
    bound = exact_value(item.bound) + max(abs(lowest), abs(highest))
    return replace(item, terms=terms, bound=float_above(bound))


def signed(terms: Sum) -> Iterator[tuple[bool, Scalar, Steps]]:
    """Each term as whether it is subtracted, the size of its coefficient, and its test."""
    for test, value in terms.items():
        negative = (value if isinstance(value, fmpq) else value.numerator.leading_coefficient()) < 0
        yield negative, -value if negative else value, test


def fills_pages(items: Sequence[Projection]) -> bool:
    """Whether these are more equations than text shows unless it is asked for all."""
    return len(_first_pages(items)) < len(items)


def is_abridged(projections: Projections, style: Style) -> bool:
    """Whether the text leaves out equations, terms or digits that it was not told to."""
    items = projections.items
    if style.full:
        return False
    if not style.matrices and (
        fills_pages(items) or any(len(each.terms) > _TERMS_IN_A_SUM for each in items)
    ):
        return True
    has_long_numbers = not style.digits and any(
        is_long(value) for each in items for value in each.terms.values()
    )
    return has_long_numbers or not projections.is_complete


def _first_pages(items: Sequence[Projection]) -> list[Projection]:
    """As many equations as make a few pages."""
    total = 0
    for count, item in enumerate(items):
        # A left side takes about the room of two terms, and a term with a long number that of four.
        room_per_term = 4 if any(map(is_long, item.terms.values())) else 1
        total += 2 + room_per_term * min(len(item.terms), _TERMS_IN_A_SUM)
        if total > _TERMS_IN_ALL:
            return list(items[:count])
    return list(items)


def equation_lines(projections: Projections, style: Style) -> list[str]:
    if not (style.full or style.matrices) and fills_pages(projections.items):
        projections = replace(projections, items=_first_pages(projections.items), is_complete=False)
    style = style.suited_to(projections)
    lines = [f"# {remark}" for remark in style.remarks()]
    if projections.condition and projections.condition.polynomials:
        where = condition_text(projections.condition, style.full)
        lines.append(f"# The coefficients are defined where {where}")
    for section in sections(projections, style.matrices):
        lines += _section_lines(section, style)
    return lines if projections.is_complete else [*lines, "# … and more equations"]


def _section_lines(section: Section, style: Style) -> list[str]:
    texts = [_statement_text(statement, section.names, style) for statement in section.statements]
    if section.is_start:
        return [f"# {section.heading}: {listed(texts, len(texts), None if style.full else WIDTH)}"]
    if not section.steps:
        return [f"# {section.heading} {section.formula}".rstrip(), *texts]
    after = f"after {', '.join(map(style.test, section.steps))}:"
    if section.matrices:
        return [f"{after} {section.heading}".rstrip(), *_matrix_lines(section.matrices, style)]
    lines = [f"# {after} {section.heading}"] if section.heading else []
    for statement, text in zip(section.statements, texts, strict=True):
        is_update = isinstance(statement.left[0], ShortName)
        lines.append(f"{after} {text}" if is_update else text)
    return lines


def _matrix_lines(matrices: Matrices, style: Style) -> list[str]:
    relation = _relation(matrices.entries, style)
    cells = [[_number(value, style) for value in row] for row in matrices.M_ao]
    return [
        f"  m_ao {relation} ({', '.join(_number(value, style) for value in matrices.m_ao)})",
        f"  M_ao {relation}",
        *(f"    {line}" for line in table(cells, right=range(len(cells[0])))),
    ]


def _relation(coefficients: Iterable[Scalar], style: Style) -> str:
    return "≈" if style.is_approximate(coefficients) else "="


def _statement_text(statement: Statement, names: Mapping[Steps, ShortName], style: Style) -> str:
    left = f" {_relation([], style)} ".join(_name(name, style) for name in statement.left)
    right = _quotient_text(statement.terms, statement.divisor, names, style)
    relation = "=" if statement.is_definition else _relation(statement.coefficients, style)
    return f"{left} {relation} {right}"


def _quotient_text(terms: Sum, divisor: Sum | None, names: Mapping[Steps, ShortName], style: Style) -> str:
    def bracketed(part: Sum) -> str:
        text = _sum_text(part, names, style)
        return text if list(part.values()) == [1] else f"({text})"

    return _sum_text(terms, names, style) if divisor is None else f"{bracketed(terms)}/{bracketed(divisor)}"


def _sum_text(terms: Sum, names: Mapping[Steps, ShortName], style: Style) -> str:
    count = len(terms) if style.full else min(len(terms), _TERMS_IN_A_SUM)
    text = ""
    for is_negative, size, test in itertools.islice(signed(terms), count):
        plus, minus = (" + ", " - ") if text else ("", "-")
        text += minus if is_negative else plus
        text += _factor(size, style) + _name(names.get(test, test), style) if test else _number(size, style)
    return f"{text} + … ({len(terms) - count:,} more terms)" if count < len(terms) else text or "0"


def _factor(value: Scalar, style: Style) -> str:
    """What stands before a prediction that is multiplied by `value`."""
    if value == 1:
        return ""
    text = _number(value, style)
    # Without the sign, `(1 - p)/2 q_1` would read as a division by `2 q_1`.
    return f"{text} * " if "/" in text and not isinstance(value, fmpq) else f"{text} "


def _number(value: Scalar, style: Style) -> str:
    text = style.decimal(value) or brief(value, style.full)
    return f"({text})" if text.endswith("…") else text


def _name(name: Steps | ShortName, style: Style) -> str:
    if isinstance(name, ShortName):
        return f"{name.letter}_{name.number}'" if name.is_new else f"{name.letter}_{name.number}"
    return f"Pr({style.test(name)})"


def equation_text(test: Steps, terms: Sum, style: Style) -> str:
    """One prediction as a sum of others."""
    return _statement_text(Statement([test], terms), {}, style)


def sides_text(alphabet: Alphabet, sides: Sequence[Side], full: bool) -> str:
    """An equation as it was parsed, with every test written out."""

    def named(terms: Terms) -> Sum:
        return {alphabet.steps(test): value for test, value in terms.items()}

    # A claim's coefficients are never rounded: the verdict is about them as they are.
    style = Style(full=True)
    texts = (
        _quotient_text(named(side.terms), named(side.divisor) if side.divisor else None, {}, style)
        for side in sides
    )
    return " = ".join(clipped(text, None if full else 4 * WIDTH) for text in texts)


def equation_records(projections: Projections, style: Style) -> Iterator[dict[str, Any]]:
    """One record for each equation or, for matrices, for each memory and step."""
    style = replace(style.suited_to(projections), full=True)
    shared: dict[str, Any] = {"digits": style.digits} if style.digits else {}
    if projections.condition:
        shared["condition"] = projections.condition.clauses("!=")

    def number(value: Scalar) -> str:
        return style.decimal(value) or exact(value)

    if not style.matrices:
        for item in projections.items:
            yield {
                "test": str(item.test),
                "terms": {str(test): number(value) for test, value in item.terms.items()},
                "memory": item.memory,
                "in_every_state": item.in_every_state,
                **shared,
                **({} if item.bound is None else {"bound": item.bound}),
            }
        return
    for rule in memory_rules(projections):
        for step in rule.steps:
            matrices = step.matrices()
            yield shared | {
                "memory": rule.memory,
                "step": str(step.step),
                "next_memory": step.next_memory or rule.memory,
                "core_tests": list(map(str, rule.core)),
                "initial": None if rule.start is None else list(map(number, rule.start)),
                "M_ao": [list(map(number, row)) for row in matrices.M_ao],
                "m_ao": list(map(number, matrices.m_ao)),
            }
