"""Pieces of plain text that stay short however large the result is."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence

from flint import fmpq, fmpq_mpoly, fmpz

from exactpsr.algebra.conditions import Condition
from exactpsr.algebra.sparse import Scalar
from exactpsr.builders.numbers.numerals import approximately
from exactpsr.model.alphabet import shown

# The characters in a line of a report.
WIDTH = 100
# The significant digits that stand for a long number.
BRIEF_DIGITS = 8
# In characters, beyond which a value is long: half a line for a fraction, and four for a rational function.
_LONGEST_NUMBER, _LONGEST_FUNCTION = WIDTH // 2, 4 * WIDTH
# More ranks are listed as runs of equal ones, and more runs as a range, so that they fit a table's cell.
_MOST_RANKS, _MOST_RANK_RUNS = 12, 8


def exact(value: Scalar) -> str:
    """A fraction or a factored rational function, in full. It can be typed back."""
    if isinstance(value, fmpq):
        return str(value)
    (multiple, above), (divisor, below) = value.numerator.factor(), value.denominator.factor()
    constant = multiple / divisor
    numerator, denominator = _factors(abs(constant.p), above) or ["1"], _factors(constant.q, below)
    text = ("-" if constant < 0 else "") + "*".join(numerator)
    if len(denominator) > 1:
        return f"{text}/({'*'.join(denominator)})"
    return "/".join([text, *denominator])


def _factors(constant: fmpz, factors: Sequence[tuple[fmpq_mpoly, int]]) -> list[str]:
    """A whole number, unless it is 1, and powers of polynomials with the shortest first."""
    texts = [] if constant == 1 else [str(constant)]
    for polynomial, power in sorted(factors, key=lambda factor: (len(factor[0]), str(factor[0]))):
        base = str(polynomial).replace("^", "**")
        texts.append((base if len(polynomial) == 1 else f"({base})") + (f"**{power}" if power > 1 else ""))
    return texts


def is_long(value: Scalar) -> bool:
    """Whether `brief` shortens the value."""
    if isinstance(value, fmpq):
        return len(str(value)) > _LONGEST_NUMBER
    # Factoring a huge function would take long, and would hardly make it short.
    return len(str(value)) > 50 * _LONGEST_FUNCTION or len(exact(value)) > _LONGEST_FUNCTION


def brief(value: Scalar, full: bool = False) -> str:
    """A value as text. Unless `full`, a long one is shortened, and marked with ≈ or … to show that."""
    if full or not is_long(value):
        return exact(value)
    return f"≈{approximately(value, BRIEF_DIGITS)}" if isinstance(value, fmpq) else approximately(value)


def counted(count: int, singular: str, plural: str = "") -> str:
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def clipped(text: str, width: int | None) -> str:
    """The text, cut to `width` characters. Here and in `listed`, a width of None cuts nothing."""
    return text if width is None or len(text) <= width else text[: width - 1] + "…"


def listed(items: Iterable[object], total: int, width: int | None) -> str:
    """As many whole items as fit in `width`, and a count of the others."""
    fitting: list[str] = []
    used = 0
    for text in map(shown, items):
        used += len(text) + 2
        if width is not None and fitting and used > width:
            return f"{', '.join(fitting)}, … ({total - len(fitting):,} more)"
        fitting.append(clipped(text, width))
    return ", ".join(fitting)


def rank_list(ranks: Sequence[int], times: str = " × ") -> str:
    """Sorted as in the paper's Table 1. In a long list, `52 × 16` is sixteen memories of rank 52."""
    if len(ranks) <= _MOST_RANKS:
        return ",".join(map(str, sorted(ranks)))
    runs = [(rank, len(list(run))) for rank, run in itertools.groupby(sorted(ranks))]
    if len(runs) > _MOST_RANK_RUNS:
        return f"{runs[0][0]} to {runs[-1][0]} ({len(ranks):,} memories)"
    return ", ".join(f"{rank}{times}{count}" if count > 1 else str(rank) for rank, count in runs)


def table(rows: Sequence[Sequence[str]], right: Iterable[int] = ()) -> list[str]:
    """Aligned columns; those in `right` are flush right."""
    widths, flush = [max(map(len, column)) for column in zip(*rows, strict=True)], set(right)
    return [
        "  ".join(
            cell.rjust(width) if index in flush else cell.ljust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    ]


def indented(lines: Iterable[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def condition_text(condition: Condition, full: bool) -> str:
    """Where a generic result holds."""
    clauses = condition.clauses()
    return listed(clauses, len(clauses), None if full else 2 * WIDTH) or "the model is defined"
