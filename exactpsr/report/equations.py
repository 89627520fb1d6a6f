"""Projection equations as text and as JSON."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from flint import fmpq

from exactpsr.algebra.sparse import Scalar
from exactpsr.model.alphabet import Alphabet, Steps
from exactpsr.projection.parsing import Side, Terms
from exactpsr.report.layout import WIDTH, brief, exact, is_long, listed

if TYPE_CHECKING:
    from exactpsr.projection.equations import Projection, Projections

_PAGE_TERMS = 4_000
_MOST_TERMS = 60


def signed_terms(
    terms: Mapping[Steps, Scalar], number: Callable[[Scalar], str], prediction: Callable[[Steps], str]
) -> list[str]:
    """Each term with its sign in front, except a leading plus. The empty test's is a constant."""
    pieces = []
    for test, value in terms.items():
        negative = (value if isinstance(value, fmpq) else value.numerator.leading_coefficient()) < 0
        size = -value if negative else value
        factors = ([] if test and size == 1 else [number(size)]) + ([prediction(test)] if test else [])
        pieces.append(("- " if negative else "+ ") + " ".join(factors))
    first = pieces[0] if pieces else "0"
    return [first.removeprefix("+ ").replace("- ", "-", 1 if first.startswith("- ") else 0), *pieces[1:]]


def equation_text(test: Steps, terms: Mapping[Steps, Scalar], full: bool = False) -> str:
    def number(value: Scalar) -> str:
        text = brief(value, full)
        return f"({text})" if text.endswith("…") else text

    shown = terms if full else dict(itertools.islice(terms.items(), _MOST_TERMS))
    more = f" + … ({len(terms) - len(shown):,} more terms)" if len(shown) < len(terms) else ""
    return f"Pr({test}) = {' '.join(signed_terms(shown, number, 'Pr({})'.format))}{more}"


def is_abridged(projections: Projections) -> bool:
    items = projections.items
    return len(_first(items)) < len(items) or any(
        len(item.terms) > _MOST_TERMS or any(map(is_long, item.terms.values())) for item in items
    )


def _first(items: Sequence[Projection]) -> Sequence[Projection]:
    """As many equations as make a few pages."""
    sizes = itertools.accumulate(
        2 + min(len(item.terms), _MOST_TERMS) * (1 + 3 * any(map(is_long, item.terms.values())))
        for item in items
    )
    return items[: sum(1 for _ in itertools.takewhile(lambda size: size <= _PAGE_TERMS, sizes))]


def validity(projections: Projections, item: Projection) -> str:
    if item.in_every_state:
        return "holds in every hidden state"
    where = " with this memory" if projections.psr.scheme.length else ""
    histories = f"histories{where} {'from any start' if projections.any_start else 'that can occur'}"
    return f"holds {'at all' if item.in_every_state is None else 'only at'} {histories}"


def sections(projections: Projections, items: Sequence[Projection]) -> list[tuple[str, list[Projection]]]:
    """The equations under headings that say at which memory, and where, they hold."""

    def heading(item: Projection) -> str:
        memory = f"memory {item.memory}: " if projections.psr.scheme.length else ""
        return memory + validity(projections, item)

    return [(title, list(group)) for title, group in itertools.groupby(items, heading)]


def rule_remarks(projections: Projections, full: bool) -> list[str]:
    if not projections.is_rule:
        return []
    psr = projections.psr
    first = psr.scheme.locate(())
    values = [(psr.alphabet.spell(test), psr.system.prediction(test)) for test in psr.blocks[first].tests]
    start = listed(
        (f"Pr({test}) = {brief(value, full)}" for test, value in values), len(values), None if full else WIDTH
    )
    return [
        "After a step a o, each core test q has the new prediction Pr(a o q) / Pr(a o).",
        "Steps that are not listed have probability 0.",
        f"At the start: {start}",
    ]


def equation_lines(projections: Projections, full: bool = False) -> list[str]:
    shown = projections.items if full else _first(projections.items)
    lines = [f"# {remark}" for remark in rule_remarks(projections, full)]
    for title, items in sections(projections, shown):
        lines += [f"# {title}", *(equation_text(item.test, item.terms, full) for item in items)]
    hidden = len(projections.items) - len(shown)
    return lines + ([f"# … {hidden:,} more equations"] if hidden else [])


def equation_record(item: Projection) -> dict[str, Any]:
    terms = {str(test): exact(value) for test, value in item.terms.items()}
    return {
        "test": str(item.test),
        "terms": terms,
        "memory": item.memory,
        "in_every_state": item.in_every_state,
    }


def sides_text(alphabet: Alphabet, sides: Sequence[Side], full: bool) -> str:
    def text(terms: Terms) -> str:
        return equation_text(Steps(), {alphabet.steps(t): c for t, c in terms.items()}, full).partition(
            " = "
        )[2]

    return " = ".join(
        text(side.terms) if side.divisor is None else f"({text(side.terms)})/({text(side.divisor)})"
        for side in sides
    )
