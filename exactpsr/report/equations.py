"""Equations as text and as JSON. Each line of text that is not a comment can be typed back."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from flint import fmpq

from exactpsr.algebra.sparse import Scalar
from exactpsr.builders.numbers.numerals import approximately
from exactpsr.model.alphabet import Alphabet, Steps, shown
from exactpsr.model.predictions import prediction
from exactpsr.projection.equations import Projection, Projections
from exactpsr.projection.parsing import Side, Terms
from exactpsr.projection.update_rule import matrices_of, step_rules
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
from exactpsr.report.sections import Section, ShortName, Statement, Sum, sections

_PAGE_TERMS = 4_000
_MOST_TERMS = 60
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
        return replace(self, is_rounded=any(item.bound is not None for item in projections.items))

    def decimal(self, value: Scalar) -> str | None:
        """The correctly rounded decimal that is shown for a number, or None if it is shown as it is."""
        if not isinstance(value, fmpq):
            return None
        if self.digits or self.is_rounded:
            return approximately(value, self.digits or _ALL_DIGITS)
        return approximately(value, BRIEF_DIGITS) if not self.full and is_long(value) else None

    def is_approximate(self, values: Iterator[Scalar]) -> bool:
        """Whether an equation with these coefficients needs ≈."""
        decimals = ((value, self.decimal(value)) for value in values)
        return self.is_rounded or any(
            text and fmpq(*Decimal(text).as_integer_ratio()) != value for value, text in decimals
        )

    def remarks(self) -> list[str]:
        return (
            [f"Where ≈ stands, numbers are rounded to {self.digits} significant digits."]
            if self.digits
            else []
        )


def coefficients(statement: Statement) -> Iterator[Scalar]:
    return itertools.chain(statement.terms.values(), (statement.divisor or {}).values())


def signed(terms: Sum) -> Iterator[tuple[bool, Scalar, Steps]]:
    """Each term as whether it is subtracted, the size of its coefficient, and its test."""
    for test, value in terms.items():
        negative = (value if isinstance(value, fmpq) else value.numerator.leading_coefficient()) < 0
        yield negative, -value if negative else value, test


def fills_pages(items: Sequence[Projection]) -> bool:
    """Whether these are more equations than text shows unless it is asked for all."""
    return len(_first(items)) < len(items)


def is_abridged(projections: Projections, style: Style) -> bool:
    """Whether the text leaves out equations, terms or digits that it was not told to."""
    items = projections.items
    long_sums = not style.matrices and (
        fills_pages(items) or any(len(each.terms) > _MOST_TERMS for each in items)
    )
    long_numbers = not style.digits and any(is_long(value) for each in items for value in each.terms.values())
    return not style.full and (long_sums or long_numbers or not projections.is_complete)


def _first(items: Sequence[Projection]) -> Sequence[Projection]:
    """As many equations as make a few pages."""
    sizes = itertools.accumulate(
        2 + min(len(item.terms), _MOST_TERMS) * (1 + 3 * any(map(is_long, item.terms.values())))
        for item in items
    )
    return items[: sum(1 for _ in itertools.takewhile(lambda size: size <= _PAGE_TERMS, sizes))]


def equation_lines(projections: Projections, style: Style) -> list[str]:
    if not (style.full or style.matrices) and fills_pages(projections.items):
        projections = replace(projections, items=list(_first(projections.items)), is_complete=False)
    style = style.suited_to(projections)
    lines = [f"# {remark}" for remark in style.remarks()]
    if projections.condition and projections.condition.polynomials:
        lines.append(
            f"# The coefficients are defined where {condition_text(projections.condition, style.full)}"
        )
    for section in sections(projections, style.matrices):
        lines += _section_lines(section, style)
    return lines + ["# … and more equations"] * (not projections.is_complete)


def _section_lines(section: Section, style: Style) -> list[str]:
    texts = [_statement_text(statement, section.names, style) for statement in section.statements]
    if section.is_start:
        return [f"# {section.heading}: {listed(texts, len(texts), None if style.full else WIDTH)}"]
    after = f"after {', '.join(map(style.test, section.steps))}:"
    if section.matrices:
        rows, column = section.matrices
        relation = "≈" if style.is_approximate(itertools.chain(*rows, column)) else "="
        cells = [[_number(value, style) for value in row] for row in rows]
        return [
            f"{after} {section.heading}".rstrip(),
            f"  m_ao {relation} ({', '.join(_number(value, style) for value in column)})",
            f"  M_ao {relation}",
            *(f"    {line}" for line in table(cells, right=range(len(cells[0])))),
        ]
    heading = (
        f"{after} {section.heading}" if section.steps else f"{section.heading} {section.formula}".rstrip()
    )
    return [f"# {heading}"] * bool(section.heading) + [
        f"{after} {text}" if getattr(statement.left[0], "is_new", False) else text
        for statement, text in zip(section.statements, texts, strict=True)
    ]


def _statement_text(statement: Statement, names: Mapping[Steps, ShortName], style: Style) -> str:
    relation = "≈" if style.is_approximate(coefficients(statement)) else "="
    right = _quotient_text(statement.terms, statement.divisor, names, style)
    return (
        f" {'≈' if style.is_rounded else '='} ".join(_name(name, style) for name in statement.left)
        + f" {relation} {right}"
    )


def _quotient_text(terms: Sum, divisor: Sum | None, names: Mapping[Steps, ShortName], style: Style) -> str:
    def bracketed(part: Sum) -> str:
        text = _sum_text(part, names, style)
        return text if list(part.values()) == [1] else f"({text})"

    return _sum_text(terms, names, style) if divisor is None else f"{bracketed(terms)}/{bracketed(divisor)}"


def _sum_text(terms: Sum, names: Mapping[Steps, ShortName], style: Style) -> str:
    text = ""
    for negative, size, test in itertools.islice(signed(terms), None if style.full else _MOST_TERMS):
        factors = [] if test and size == 1 else [_number(size, style)]
        factors += [_name(names.get(test, test), style)] if test else []
        text += (" - " if negative else " + ") if text else "-" * negative
        text += " ".join(factors)
    hidden = 0 if style.full else len(terms) - _MOST_TERMS
    return (text or "0") + (f" + … ({hidden:,} more terms)" if hidden > 0 else "")


def _number(value: Scalar, style: Style) -> str:
    text = style.decimal(value) or brief(value, style.full)
    return f"({text})" if text.endswith("…") else text


def _name(name: Steps | ShortName, style: Style) -> str:
    if isinstance(name, ShortName):
        return f"{name.letter}_{name.number}" + "'" * name.is_new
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
    style, psr = replace(style.suited_to(projections), full=True), projections.psr
    shared: dict[str, Any] = {"digits": style.digits} if style.digits else {}
    shared |= {"condition": projections.condition.clauses("!=")} if projections.condition else {}

    def number(value: Scalar) -> str:
        return style.decimal(value) or exact(value)

    def spell(test: Steps) -> str:
        return psr.alphabet.spell(psr.alphabet.word(test))

    for item in () if style.matrices else projections.items:
        terms = {spell(test): number(value) for test, value in item.terms.items()}
        record = {
            "test": spell(item.test),
            "terms": terms,
            "memory": item.memory,
            "in_every_state": item.in_every_state,
        }
        yield record | shared | ({} if item.bound is None or style.digits else {"bound": item.bound})
    for name, items in itertools.groupby(
        projections.items if style.matrices else (), lambda item: item.memory
    ):
        memory = psr.find(name)
        tests = psr.blocks[memory].tests
        start = (
            [number(prediction(psr.system, test)) for test in tests]
            if memory == psr.scheme.locate(())
            else None
        )
        for rule in step_rules(psr, memory, list(items)):
            rows, column = matrices_of(rule, list(map(psr.alphabet.steps, tests)))
            yield shared | {
                "memory": name,
                "step": spell(rule.step),
                "next_memory": rule.next_memory or name,
                "core_tests": list(map(psr.alphabet.spell, tests)),
                "initial": start,
                "M_ao": [list(map(number, row)) for row in rows],
                "m_ao": list(map(number, column)),
            }
