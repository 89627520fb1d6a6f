"""Equations as text and as JSON. Each line of text that is not a comment can be typed back.

A `Projection` is one equation, which gives a test's prediction as a `Sum` of others, each with a coefficient.
`sections.py` arranges them, and `names` holds the short names, such as q_1, that some predictions have there.

A *rounded* model is one whose numbers look cut short. Its equations have decimal coefficients, and a `bound`
on how far apart their sides can be. A model's *parameters* are symbols in it, so a coefficient may be a
function of those.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from flint import fmpq

from exactpsr.algebra.sparse import Scalar, exact_value
from exactpsr.builders.numbers.numerals import approximately, rounded_to
from exactpsr.model.alphabet import Alphabet, Steps, shown
from exactpsr.projection.claims import largest_between_0_and_1
from exactpsr.projection.equations import Projection, Projections
from exactpsr.projection.parsing import Side, Terms
from exactpsr.projection.update_rule import Matrices, Sum, memory_rules
from exactpsr.report.layout import (
    BRIEF_DIGITS,
    WIDTH,
    brief,
    clipped,
    condition_record,
    condition_text,
    exact,
    is_long,
    listed,
    signed_sum,
    table,
)
from exactpsr.report.sections import Section, ShortName, Statement, sections
from exactpsr.verification.bounds.figures import float_above

# Unless it is asked for everything, text shows so many terms in all, which is a few pages, and in one sum.
_TERMS_IN_ALL, _TERMS_IN_A_SUM = 4_000, 60
# In that total, a left side counts as so many terms, and each term of a sum with a long number as so many.
_LEFT_SIDE_TERMS, _LONG_TERM_TERMS = 2, 4
# More significant digits than a rounded model's coefficients ever have, so that those are shown whole.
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
    # The equations are a rounded model's: the coefficients are decimals, and the sides are only near.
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
            text and exact_value(Decimal(text)) != value for value, text in decimals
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
    changes = {test: terms[test] - value for test, value in item.terms.items()}
    bound = exact_value(item.bound) + largest_between_0_and_1(changes)
    return replace(item, terms=terms, bound=float_above(bound))


def signed_terms(terms: Sum) -> Iterator[tuple[bool, Scalar, Steps]]:
    """Each term as whether it is subtracted, its coefficient without that sign, and its test.

    A coefficient with parameters has the sign of its numerator's leading term.
    """
    for test, value in terms.items():
        is_negative = (value if isinstance(value, fmpq) else value.numerator.leading_coefficient()) < 0
        yield is_negative, -value if is_negative else value, test


def fills_pages(items: Sequence[Projection]) -> bool:
    """Whether these are more equations than text shows unless it is asked for all."""
    return len(_first_pages(items)) < len(items)


def is_abridged(projections: Projections, style: Style) -> bool:
    """Whether the text leaves out equations, terms or digits. Rounding to `style.digits` does not count."""
    items = projections.items
    if style.full:
        return False
    # Matrices are always shown whole, but their numbers may be shortened.
    if not style.matrices and (
        fills_pages(items) or any(len(item.terms) > _TERMS_IN_A_SUM for item in items)
    ):
        return True
    coefficients = (value for item in items for value in item.terms.values())
    return not projections.is_complete or (not style.digits and any(map(is_long, coefficients)))


def _first_pages(items: Sequence[Projection]) -> list[Projection]:
    """As many equations as make a few pages."""
    total = 0
    for count, item in enumerate(items):
        room_per_term = _LONG_TERM_TERMS if any(map(is_long, item.terms.values())) else 1
        total += _LEFT_SIDE_TERMS + room_per_term * min(len(item.terms), _TERMS_IN_A_SUM)
        if total > _TERMS_IN_ALL:
            return list(items[:count])
    return list(items)


def equation_lines(projections: Projections, style: Style) -> list[str]:
    """The text: remarks on the numbers, and then each section. Unless `full`, only the first few pages."""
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
    """One section, with its words as comments. A new prediction is written "after a o: q_1' = …"."""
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
    """A step's vector on one line, and its matrix as a table."""
    relation = _relation(matrices.entries, style)
    cells = [[_number(value, style) for value in row] for row in matrices.M_ao]
    return [
        f"  m_ao {relation} ({', '.join(_number(value, style) for value in matrices.m_ao)})",
        f"  M_ao {relation}",
        *(f"    {line}" for line in table(cells, right=range(len(cells[0])))),
    ]


def _relation(coefficients: Iterable[Scalar], style: Style) -> str:
    """The sign between the sides of an equation that has these coefficients."""
    return "≈" if style.is_approximate(coefficients) else "="


def _statement_text(statement: Statement, names: Mapping[Steps, ShortName], style: Style) -> str:
    """Such as "Pr(a o) = Pr(b o) = 1/2 - q_1"."""
    # No rounded coefficient stands between two left sides, so they get ≈ only in a rounded model.
    left = f" {_relation([], style)} ".join(_name(name, style) for name in statement.left)
    right = _quotient_text(statement.terms, statement.divisor, names, style)
    relation = "=" if statement.is_definition else _relation(statement.coefficients, style)
    return f"{left} {relation} {right}"


def _quotient_text(terms: Sum, divisor: Sum | None, names: Mapping[Steps, ShortName], style: Style) -> str:
    """A sum or, with a divisor, the quotient of two. Brackets are left out around a lone prediction or 1."""

    def bracketed(part: Sum) -> str:
        text = _sum_text(part, names, style)
        return text if list(part.values()) == [1] else f"({text})"

    return _sum_text(terms, names, style) if divisor is None else f"{bracketed(terms)}/{bracketed(divisor)}"


def _sum_text(terms: Sum, names: Mapping[Steps, ShortName], style: Style) -> str:
    """Such as "1/2 - 3 q_1". Unless `full`, a sum of many terms is cut."""

    def term(size: Scalar, test: Steps) -> str:
        return _factor(size, style) + _name(names.get(test, test), style) if test else _number(size, style)

    count = len(terms) if style.full else min(len(terms), _TERMS_IN_A_SUM)
    first = itertools.islice(signed_terms(terms), count)
    text = "".join(signed_sum((is_negative, term(size, test)) for is_negative, size, test in first))
    return f"{text} + … ({len(terms) - count:,} more terms)" if count < len(terms) else text


def _factor(value: Scalar, style: Style) -> str:
    """What stands before a prediction that is multiplied by `value`."""
    if value == 1:
        return ""
    text = _number(value, style)
    # Without the sign, `(1 - p)/2 q_1` would read as a division by `2 q_1`.
    return f"{text} * " if "/" in text and not isinstance(value, fmpq) else f"{text} "


def _number(value: Scalar, style: Style) -> str:
    """A coefficient. A function that is cut short gets brackets, so that it is clear where it ends."""
    text = style.decimal(value) or brief(value, style.full)
    return f"({text})" if text.endswith("…") else text


def _name(name: Steps | ShortName, style: Style) -> str:
    """A prediction, as "Pr(a o)", or as "q_1" or "q_1'" if it has a short name."""
    if isinstance(name, ShortName):
        return f"{name.stem}_{name.number}'" if name.is_new else f"{name.stem}_{name.number}"
    return f"Pr({style.test(name)})"


def equation_text(test: Steps, terms: Sum, style: Style) -> str:
    """One prediction as a sum of others."""
    return _statement_text(Statement([test], terms), {}, style)


def sides_text(alphabet: Alphabet, sides: Sequence[Side], full: bool) -> str:
    """An equation as it was parsed, with every test written out. Unless `full`, long sides are cut."""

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
    """The JSON: one record for each equation or, for matrices, for each memory and step."""
    style = replace(style.suited_to(projections), full=True)
    shared = {**({"digits": style.digits} if style.digits else {}), **condition_record(projections.condition)}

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
