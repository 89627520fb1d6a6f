"""Pieces of reports: numbers, lists and tables as text that stays short however large the result is."""

import itertools
from collections.abc import Iterable, Sequence
from typing import TypeAlias

from flint import fmpq, fmpz

from exactpsr.algebra.conditions import Condition
from exactpsr.algebra.sparse import Scalar
from exactpsr.algebra.symbolic import Factors, factored
from exactpsr.builders.numbers.numerals import approximately
from exactpsr.model.alphabet import shown
from exactpsr.model.system import LinearSystem

# A row of a report: its label, and its text.
Fact: TypeAlias = tuple[str, str]

# The characters in a line of a report.
WIDTH = 100
# The characters of a name that share a line with other things, or stand in a plot.
NAME_WIDTH = 30
# The significant digits that stand for a long number, which are about those of a float32.
BRIEF_DIGITS = 8
# In characters, beyond which a value is long: half a line for a fraction, and four for a rational function.
_LONGEST_NUMBER, _LONGEST_FUNCTION = WIDTH // 2, 4 * WIDTH
# A function that is this long unfactored is taken as long. Factoring it would be slow, and hardly shorten it.
_LONGEST_FACTORED = 50 * _LONGEST_FUNCTION
# More ranks are listed as runs of equal ones, and more runs as a range, so that they fit a table's cell.
_MOST_RANKS, _MOST_RANK_RUNS = 12, 8


def exact(value: Scalar) -> str:
    """A fraction or a factored rational function, in full. It can be typed back."""
    if isinstance(value, fmpq):
        return str(value)
    constant, above, below = factored(value)
    numerator, denominator = _factor_texts(abs(constant.p), above) or ["1"], _factor_texts(constant.q, below)
    text = ("-" if constant < 0 else "") + "*".join(numerator)
    if len(denominator) > 1:
        return f"{text}/({'*'.join(denominator)})"
    return "/".join([text, *denominator])


def _factor_texts(constant: fmpz, factors: Factors) -> list[str]:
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
    return len(str(value)) > _LONGEST_FACTORED or len(exact(value)) > _LONGEST_FUNCTION


def brief(value: Scalar, full: bool = False) -> str:
    """A value as text. Unless `full`, a long one is shortened, and marked with ≈ or … to show that."""
    if full or not is_long(value):
        return exact(value)
    return f"≈{approximately(value, BRIEF_DIGITS)}" if isinstance(value, fmpq) else approximately(value)


def counted(count: int, noun: str) -> str:
    """Such as "1 state" or "1,000 states"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def model_heading(system: LinearSystem) -> str:
    """Such as "tiger-p: 2 states, 3 actions, 2 observations, p in [0, 1]"."""
    sizes = (
        counted(len(system.states), "state" if system.has_hidden_states else "dimension"),
        counted(len(system.actions), "action"),
        counted(len(system.observations), "observation"),
        *(f"{name} in [{low}, {high}]" for name, low, high in system.parameters),
    )
    return f"{system.name}: {', '.join(sizes)}"


def clipped(text: str, width: int | None) -> str:
    """The text, cut to `width` characters. Here and in `listed`, a width of None cuts nothing."""
    return text if width is None or len(text) <= width else text[: width - 1] + "…"


def listed(items: Iterable[object], total: int, width: int | None) -> str:
    """As many whole items as fit in `width`, and a count of the others, of which there are `total` in all.

    Only those that fit are read, so items may be costly to make. The first is always shown, perhaps cut.
    """
    fitting: list[str] = []
    used = 0
    for text in map(shown, items):
        used += len(text) + len(", ")
        if width is not None and fitting and used > width:
            return f"{', '.join(fitting)}, … ({total - len(fitting):,} more)"
        fitting.append(clipped(text, width))
    return ", ".join(fitting)


def signed_sum(terms: Iterable[tuple[bool, str]]) -> list[str]:
    """Each term with its sign in front, given whether it is subtracted, as in ["-1", " + q"]."""
    pieces: list[str] = []
    for is_negative, term in terms:
        plus, minus = (" + ", " - ") if pieces else ("", "-")
        pieces.append((minus if is_negative else plus) + term)
    return pieces or ["0"]


def rank_list(ranks: Sequence[int], times: str = " × ") -> str:
    """Memories' ranks, lowest first, as in "1,1,2". In a long list, `52 × 16` is sixteen of rank 52."""
    if len(ranks) <= _MOST_RANKS:
        return ",".join(map(str, sorted(ranks)))
    runs = [(rank, len(list(run))) for rank, run in itertools.groupby(sorted(ranks))]
    if len(runs) > _MOST_RANK_RUNS:
        return f"{runs[0][0]} to {runs[-1][0]} ({len(ranks):,} memories)"
    return ", ".join(f"{rank}{times}{count}" if count > 1 else str(rank) for rank, count in runs)


def table(rows: Sequence[Sequence[str]], right: Iterable[int] = ()) -> list[str]:
    """The rows as lines, in aligned columns. The columns whose places are in `right` are flush right."""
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
    """Where a result with parameters holds, such as "2*p - 1 ≠ 0"."""
    clauses = condition.clauses()
    return listed(clauses, len(clauses), None if full else 2 * WIDTH) or "the model is defined"


def condition_facts(condition: Condition | None, full: bool) -> list[Fact]:
    """The row that says where a result with parameters holds. A result without them has no condition."""
    return [("holds where", condition_text(condition, full))] if condition else []


def condition_record(condition: Condition | None) -> dict[str, list[str]]:
    """The JSON key that says where a result with parameters holds, if it has a condition."""
    return {"condition": condition.clauses("!=")} if condition else {}
