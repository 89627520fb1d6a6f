"""The policy for rows of probabilities: rounding must not change a rank unnoticed, nor a typo be repaired.

A row is read as the simple numbers that it was printed from if they sum to exactly 1, scaled if its sum
is nearly 1, and refused otherwise. docs/formats.md states the rules in full.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from decimal import ROUND_UP
from itertools import count, pairwise

import numpy as np
from flint import fmpq

from exactpsr.algebra.sparse import ZERO, Indices, Scalar
from exactpsr.builders.numbers.numerals import (
    DOUBLE_DIGITS,
    approximately,
    is_rounded_share,
    unrounded,
    without_double_noise,
)
from exactpsr.builders.numbers.python_values import COMPUTED, to_rational
from exactpsr.builders.numbers.table import NumberTable
from exactpsr.errors import InputError, ModelError

DEFAULT_TOLERANCE = "1e-4"


class RowPolicy:
    """Judges the rows of one model, and counts what it changed. Without a tolerance it scales none."""

    def __init__(self, literal: bool = False, tolerance: object = DEFAULT_TOLERANCE) -> None:
        self.numbers = NumberTable()
        self._literal = literal
        self._tolerance = None if tolerance is None else to_rational(tolerance, "the row tolerance")
        if self._tolerance is not None and not 0 <= self._tolerance < 1:
            raise InputError(f"the row tolerance must be at least 0 and less than 1, not {tolerance!s:.40}")
        self._readings: dict[tuple[int, bool], Scalar] = {}
        self._changed = {"simplified": 0, "scaled": 0}
        self._largest_change = ZERO

    @property
    def scaled(self) -> bool:
        return self._changed["scaled"] > 0

    @property
    def notes(self) -> tuple[str, ...]:
        deeds = {"simplified": "read as simple fractions", "scaled": "scaled to sum to 1"}
        parts = [
            f"{rows:,} {'row was' if rows == 1 else 'rows were'} {deeds[kind]}"
            for kind, rows in self._changed.items()
            if rows
        ]
        largest = approximately(self._largest_change, 2, ROUND_UP)
        return (f"{' and '.join(parts)}; no probability moved by more than {largest}",) if parts else ()

    def is_probability(self, code: int) -> bool:
        """Whether it lies in [0, 1], or may: an expression, or 1 with double noise."""
        numeral = self.numbers.numerals[code]
        if not isinstance(numeral.value, fmpq) or 0 <= numeral.value <= 1:
            return True
        return not self._literal and numeral.digits in DOUBLE_DIGITS and without_double_noise(numeral) == 1

    def settle(self, rows: Indices, codes: Indices, height: int, describe: Callable[[int], str]) -> Indices:
        """Codes with which each of the `height` rows sums to exactly 1. Each distinct row is judged once.

        Entry `i` is non-zero and lies in `rows[i]`, which ascend. `describe` names a row for an error.
        """
        bounds = np.searchsorted(rows, np.arange(height + 1))
        kinds, examples = distinct_rows(bounds, codes)
        repeats = np.bincount(kinds).tolist()
        settled = codes.copy()
        for row, copies in zip(examples.tolist(), repeats, strict=True):
            span = slice(bounds[row], bounds[row + 1])
            try:
                settled[span] = self._judge(codes[span].tolist(), copies)
            except ModelError as error:
                raise ModelError(f"{describe(row)} {error}") from None
        return settled[np.arange(len(rows)) + (bounds[examples[kinds]] - bounds[:-1])[rows]]

    def _judge(self, codes: list[int], copies: int) -> list[int]:
        numerals = [self.numbers.numerals[code] for code in codes]
        values = [numeral.value for numeral in numerals]
        total = sum(values, ZERO)
        if not all(isinstance(value, fmpq) for value in values):
            if total != 1:
                raise ModelError(f"sums to {approximately(total)}, which is not 1 for all parameter values")
            return codes
        simple = None if self._literal else self._simple_row(codes, total == 1)
        if simple is not None:
            return codes if simple == values else self._change("simplified", values, simple, copies)
        for numeral in numerals:
            if numeral.computed:
                raise ModelError(f"holds {approximately(numeral.value)}, which {COMPUTED}")
        if total == 1:
            return codes
        if self._tolerance is not None and values:
            equal_shares = values.count(values[0]) == len(values) and is_rounded_share(
                numerals[0], len(values)
            )
            if equal_shares or abs(total - 1) <= self._tolerance:
                return self._change("scaled", values, [value / total for value in values], copies)
        miss = abs(total - 1)
        advice = f"; it is off by {approximately(miss, 2)}, and if that is only rounding, a larger "
        advice += "--row-tolerance (row_tolerance=) scales it"
        raise ModelError(f"sums to {approximately(total)}, not 1{advice if miss < fmpq(1, 50) else ''}")

    def _simple_row(self, codes: Sequence[int], sums_to_one: bool) -> list[Scalar] | None:
        simple = []
        for code in codes:
            if (code, sums_to_one) not in self._readings:
                self._readings[code, sums_to_one] = self._simple(code, sums_to_one)
            simple.append(self._readings[code, sums_to_one])
            if simple[-1] is None:
                return None
        return simple if sum(simple, ZERO) == 1 else None

    def _simple(self, code: int, sums_to_one: bool) -> Scalar:
        """The number that this one was printed from, or None if it is a float that shows no such number."""
        numeral = self.numbers.numerals[code]
        if numeral.digits >= DOUBLE_DIGITS.stop:
            return numeral.value
        noisy = numeral.digits in DOUBLE_DIGITS
        simple = (noisy and without_double_noise(numeral)) or unrounded(numeral, sums_to_one)
        if simple is numeral.value and (noisy or numeral.computed):
            return None
        return simple

    def _change(self, kind: str, old: list[Scalar], new: list[Scalar], copies: int) -> list[int]:
        self._changed[kind] += copies
        changes = (abs(before - after) for before, after in zip(old, new, strict=True))
        self._largest_change = max(self._largest_change, *changes)
        return [self.numbers.exact(value) for value in new]


def distinct_rows(bounds: Indices, entries: Indices) -> tuple[Indices, Indices]:
    """Number the distinct rows `entries[bounds[i] : bounds[i + 1]]` in the order of their first occurrence.

    Returns each row's number, and each number's first row.
    """
    content = entries.tobytes()
    numbers: defaultdict[bytes, int] = defaultdict(count().__next__)
    spans = pairwise((bounds * entries.itemsize).tolist())
    kinds = np.array([numbers[content[first:last]] for first, last in spans], dtype=np.int64)
    return kinds, np.searchsorted(np.maximum.accumulate(kinds), np.arange(len(numbers)))
