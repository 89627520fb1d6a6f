"""The policy for rows of probabilities: rounding must not change a rank unnoticed, nor a typo be repaired.

Numerals are read as the simple numbers that they were printed from. A row that then misses 1 is scaled if
rounding explains that, and refused otherwise. docs/reference/numbers.md states the rules in full.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from decimal import ROUND_UP
from itertools import compress, count, pairwise
from typing import cast

import numpy as np
from flint import fmpq
from numpy.typing import NDArray

from exactpsr.algebra.sparse import ONE, ZERO, Indices
from exactpsr.builders.numbers.numerals import SINGLE, Numeral, approximately, unit
from exactpsr.builders.numbers.printing import Role, TableNumerals, precision_of
from exactpsr.builders.numbers.python_values import NumberLike, is_computed_float, to_rational
from exactpsr.builders.numbers.simple import (
    Meanings,
    NumeralEvidence,
    is_cancellation,
    is_intricate,
    meaning_key,
    simple_fit,
)
from exactpsr.builders.numbers.table import NumberTable
from exactpsr.errors import InputError, ModelError
from exactpsr.model.precision import FINE_DIGITS, Precision
from exactpsr.model.system import LinearSystem, with_typed

# A row of a file is scaled if it misses 1 by at most this, as rows that are typed to four places do.
DEFAULT_ROW_TOLERANCE = "1e-4"
# The same as a number. It also limits the miss of a row of computed floats, and of any row in `as_typed`.
_SMALL_MISS = fmpq(1, 10**4)
# The limit for other rows of Python floats: they may have passed through float32, which has seven digits.
_MAX_MISS_OF_SIMPLE_FLOATS = fmpq(1, 10**6)
# However long a row is, a larger miss is more likely a lost entry than the rounding of the others.
_MAX_MISS_BY_PRINTING = fmpq(1, 10**3)
# Printing to six digits changes a number by at most half this share of itself.
_SIX_DIGIT_CHANGE = fmpq(1, 10**5)
# Scaled floats keep this many digits, so that cutting them adds next to nothing to a double's own error.
_SCALED_DIGITS = 24
# The ways in which reading changes a row, as the note names them.
_FREED, _REREAD, _SCALED = "freed of a zero's noise", "read as simple fractions", "scaled to sum to 1"


class RowPolicy:
    """Judges the rows of one model as a reader hands them over, and keeps account of what it changed.

    With `literal`, no numeral is read as a fraction, and the model counts as exact. A row within `tolerance`
    of 1 is scaled whatever its digits.
    """

    def __init__(self, literal: bool = False, tolerance: NumberLike | None = DEFAULT_ROW_TOLERANCE) -> None:
        self.numbers = NumberTable()
        # True while a model is read for `as_typed`: no row is judged.
        self.keeps_typed = False
        self.is_literal = literal
        self.tolerance = ZERO if tolerance is None else to_rational(tolerance, "the row tolerance")
        if not 0 <= self.tolerance < 1:
            raise InputError(f"the row tolerance must be at least 0 and less than 1, not {tolerance!s:.40}")
        self._evidence = None if literal else NumeralEvidence(self.numbers.numerals)
        # Whether the file states its own precision, and that precision.
        self._is_stated = False
        self._stated: Precision | None = None
        self._meanings: Meanings = {}
        # Each table, with the meanings that were known when it was judged.
        self._tables: list[tuple[TableNumerals, Meanings]] = []
        # How many rows have been changed in each way.
        self._changed = {_FREED: 0, _REREAD: 0, _SCALED: 0}
        self._largest_change = self._largest_miss = ZERO

    def trust(self, precision: Precision | None) -> None:
        """Take a file's own word for its precision. Its writer has left no short decimal to be reread."""
        self._is_stated, self._stated = True, precision
        if self._evidence is not None:
            self._evidence.doubles_only = True

    def read(self, build: Callable[[RowPolicy], LinearSystem]) -> LinearSystem:
        """The system that `build` makes under this policy, with its notes, precision and `as_typed`.

        `build` is called again if a late row changes the meaning of an earlier numeral, and for `as_typed`.
        """
        policy, system = self, build(self)
        if self._judged_too_early():
            policy = RowPolicy(self.is_literal, self.tolerance)
            policy._evidence, policy._meanings = None, self._meanings
            policy._is_stated, policy._stated = self._is_stated, self._stated
            system = build(policy)
        system = replace(
            system,
            notes=system.notes + policy._notes(),
            scaled=system.scaled or policy._changed[_SCALED] > 0,
            precision=None if self.is_literal else system.precision or policy.precision(),
        )
        differs = any(policy._changed.values()) or self.numbers.has_narrow_floats
        if not differs or policy._largest_miss > _SMALL_MISS:
            return system

        def read_as_typed() -> LinearSystem:
            typed = RowPolicy(literal=True)
            typed.keeps_typed = True
            return replace(build(typed), precision=None)

        return with_typed(system, read_as_typed)

    def precision(self) -> Precision | None:
        """That of the tables judged so far, or None if they are exact."""
        tables = [table for table, _ in self._tables]
        if self.is_literal:
            return None
        if self._stated or (self._is_stated and not any(table.misses for table in tables)):
            return self._stated
        return precision_of(tables, self._meanings, self.numbers.zero_places)

    def is_probability(self, code: int) -> bool:
        """Whether it lies in [0, 1], or may: an expression, or 1 with a float's noise."""
        numeral = self.numbers.numerals[code]
        if self.keeps_typed or not isinstance(numeral.value, fmpq) or ZERO <= numeral.value <= ONE:
            return True
        # Its row is judged later, like any other that misses 1.
        is_float = bool(numeral.bits) or numeral.fills_float
        return is_float and not self.is_literal and ONE < numeral.value <= 1 + _SMALL_MISS

    def cancellations(self, rows: Indices, codes: Indices) -> NDArray[np.bool_]:
        """Which entries are what floats leave of a zero, as in `1 - 0.9 - 0.1`. They count as changes.

        A positive one might be a rare event, so it must stand beside simple numbers that sum to 1.
        """
        numerals, found = self.numbers.numerals, np.zeros(len(codes), dtype=bool)
        suspects = [
            code for code in np.flatnonzero(np.bincount(codes)).tolist() if is_cancellation(numerals[code])
        ]
        for entry in np.flatnonzero(np.isin(codes, suspects)).tolist():
            value = numerals[codes[entry]].number
            row = codes[slice(*np.searchsorted(rows, (rows[entry], rows[entry] + 1)))].tolist()
            others = (numerals[code] for code in row if code and code not in suspects)
            simple = [(simple_fit(numeral) or numeral).value for numeral in others]
            if value < 0 or (len(simple) > 1 and sum(simple, ZERO) == 1):
                found[entry], self._largest_change = True, max(self._largest_change, abs(value))
        self._changed[_FREED] += len(np.unique(rows[found]))
        return found

    def settle(
        self, rows: Indices, codes: Indices, height: int, describe: Callable[[int], str], role: Role
    ) -> Indices:
        """Codes with which each of the `height` rows sums to exactly 1. Each distinct row is judged once.

        Entry `i` is non-zero and lies in `rows[i]`, which ascend. `describe` names a row for an error.
        """
        if self.keeps_typed:
            return codes
        bounds = np.searchsorted(rows, np.arange(height + 1))
        kinds, examples = distinct_rows(bounds, codes)
        spans = [slice(bounds[row], bounds[row + 1]) for row in examples.tolist()]
        distinct = [codes[span].tolist() for span in spans]
        numerals, used = self.numbers.numerals, np.flatnonzero(np.bincount(codes)).tolist()
        symbolic = {code for code in used if not isinstance(numerals[code].value, fmpq)}
        if self._evidence is not None:
            for row in filter(symbolic.isdisjoint, distinct):
                self._evidence.weigh(row)
            self._meanings = self._evidence.meanings()
        table = TableNumerals(role, [numerals[code] for code in used])
        self._tables.append((table, self._meanings))
        known = ((code, self._meanings.get(meaning_key(numerals[code]))) for code in used if self._meanings)
        meant = {code: self.numbers.exact(value) for code, value in known if value is not None}
        settled = codes.copy()
        for example, span, row, copies in zip(examples, spans, distinct, np.bincount(kinds), strict=True):
            try:
                judge = self._judge if symbolic.isdisjoint(row) else self._judge_expressions
                settled[span] = judge(row, [meant.get(code, code) for code in row], table, int(copies))
            except ModelError as error:
                raise ModelError(f"{describe(int(example))} {error}") from None
        # Each entry takes the code at the same place in the first row of its kind.
        return settled[np.arange(len(rows)) + (bounds[examples[kinds]] - bounds[:-1])[rows]]

    def _judge_expressions(
        self, typed: list[int], read: list[int], table: TableNumerals, copies: int
    ) -> list[int]:
        """The same as `_judge` for a row with parameters, which is never scaled."""
        for codes in (read, typed):
            if (total := sum(map(self.numbers.values.__getitem__, codes), ZERO)) == 1:
                return codes
        raise ModelError(f"sums to {approximately(total)}, which is not 1 for all parameter values")

    def _judge(self, typed: list[int], read: list[int], table: TableNumerals, copies: int) -> list[int]:
        """The codes that a row is held with, from those of its numerals as typed and as they are read."""
        numbers = self.numbers
        values = cast("list[fmpq]", numbers.values)
        old, new = ([values[code] for code in codes] for codes in (typed, read))
        total = sum(old, ZERO)
        miss, is_reread = abs(total - 1), read != typed and new != old
        if not miss and not is_reread:
            return typed
        self._largest_miss = max(self._largest_miss, miss)
        numerals = [numbers.numerals[code] for code in typed]
        total_read = sum(new, ZERO) if is_reread else total
        self._changed[_REREAD if total_read == 1 else _SCALED] += copies
        if total_read != 1:
            self._require_near_one(numerals, total, table)
            if not is_reread:
                return self._scale(typed, numerals, total, table)
            is_free = [a == b and is_intricate(n) for a, b, n in zip(typed, read, numerals, strict=True)]
            new = _made_up_to_one(new, is_free)
        self._record_changes(old, new, table)
        return [numbers.exact(value) for value in new]

    def _scale(
        self, codes: list[int], numerals: list[Numeral], total: fmpq, table: TableNumerals
    ) -> list[int]:
        """The codes of a row that is divided by its total."""
        values, miss = [numeral.number for numeral in numerals], abs(total - 1)
        if any(n.bits and n.fills_float for n in numerals) and all(n.digits for n in numerals):
            # A long denominator of its own in every row would make exact work on the model far slower.
            places = max(numeral.places - numeral.digits for numeral in numerals) + _SCALED_DIGITS
            scaled = _scaled_decimals(values, total, places)
            miss += len(codes) * unit(_SCALED_DIGITS - 2)
        else:
            scaled = [value / total for value in values]
        table.relative_change = max(table.relative_change, miss)
        self._largest_change = max(self._largest_change, max(values) * miss / total)
        return self.numbers.renumber(codes, scaled)

    def _record_changes(self, old: list[fmpq], new: list[fmpq], table: TableNumerals) -> None:
        """Add to the table's uncertainty: as a share of the entry where that is small, or else absolutely."""
        for before, after in zip(old, new, strict=True):
            change = abs(before - after)
            self._largest_change = max(self._largest_change, change)
            if change <= after * _SIX_DIGIT_CHANGE:
                table.relative_change = max(table.relative_change, change / after)
            else:
                table.absolute_change = max(table.absolute_change, change)

    def _require_near_one(self, numerals: list[Numeral], total: fmpq, table: TableNumerals) -> None:
        """Note in `table` that a row misses 1, and refuse the row unless it may be scaled."""
        miss = abs(total - 1)
        table.misses = True
        table.is_coarse |= miss > max(_SIX_DIGIT_CHANGE, len(numerals) * unit(FINE_DIGITS))
        if numerals and (
            miss <= self.tolerance
            or _are_equal_shares(numerals)
            or arithmetic_explains(numerals, miss)
            or _printing_explains(numerals, miss)
        ):
            return
        advice = f"; it is off by {approximately(miss, 2)}, and if that is only rounding, a larger "
        advice += "--row-tolerance (row_tolerance=) scales it"
        raise ModelError(f"sums to {approximately(total)}, not 1{advice if miss < fmpq(1, 50) else ''}")

    def _judged_too_early(self) -> bool:
        """Whether some table holds a numeral whose meaning changed after the table was judged."""
        final = self._meanings
        for table, then in self._tables:
            if (changed := then.keys() ^ final.keys()) and not changed.isdisjoint(
                map(meaning_key, table.numerals)
            ):
                return True
        return False

    def _notes(self) -> tuple[str, ...]:
        parts = [
            f"{rows:,} {'row was' if rows == 1 else 'rows were'} {deed}"
            for deed, rows in self._changed.items()
            if rows
        ]
        largest = approximately(self._largest_change, 2, ROUND_UP)
        return (f"{' and '.join(parts)}; no probability moved by more than {largest}",) if parts else ()


def _made_up_to_one(values: list[fmpq], is_free: list[bool]) -> list[fmpq]:
    """The values with the free ones scaled to make the sum 1, so that a third stays a third.

    All are scaled if the free ones would have to change by more than half.
    """
    total, share = sum(values, ZERO), sum(compress(values, is_free), ZERO)
    if share < 2 * abs(total - 1):
        return [value / total for value in values]
    factor = 1 + (1 - total) / share
    return [value * factor if free else value for value, free in zip(values, is_free, strict=True)]


def _scaled_decimals(values: list[fmpq], total: fmpq, places: int) -> list[fmpq]:
    """The values over their total, cut to so many places. The largest share what that leaves over."""
    one = unit(places).q
    factor = one / total
    units = [(value * factor).floor() for value in values]
    most = max(units)
    largest = (most + fmpq(one - sum(units), units.count(most))) / one
    return [largest if whole == most else fmpq(whole, one) for whole in units]


def _are_equal_shares(numerals: Sequence[Numeral]) -> bool:
    """Whether all k entries are 1/k, rounded or cut to two or more significant digits."""
    value, (_, digits, places, _) = numerals[0].number, numerals[0]
    # 0.01 is a hundredth, so 91 of them are a row with entries missing.
    if digits < 2 or value.p == 1 or any(numeral.value != value for numeral in numerals):
        return False
    # Zeros at the end, as in 0.3300, are no digits of the share.
    padding = digits - max(2, len(str((value / unit(places)).p).rstrip("0")))
    last = unit(places - padding)
    near = abs(value * len(numerals) - 1) <= fmpq(1, 20)
    return bool(near and -last < value - fmpq(1, len(numerals)) <= last / 2)


def arithmetic_explains(numerals: Sequence[Numeral], miss: fmpq) -> bool:
    """Whether a row that holds Python floats can miss 1 by so much through the way they were computed."""
    bits = min((numeral.bits for numeral in numerals if numeral.bits), default=0)
    if not bits:
        return False
    # Each entry was rounded to its type, after a sum and a division that are done in float32 at least.
    last_bits = fmpq(4, 2**bits) + fmpq(16 + len(numerals), 2 ** max(bits, SINGLE))
    if miss <= max(last_bits, _MAX_MISS_OF_SIMPLE_FLOATS):
        return True
    # A fit loses far more than the last bits, in long sums or in the logarithms of small likelihoods.
    return miss <= _SMALL_MISS and any(map(is_computed_float, numerals))


def _printing_explains(numerals: Sequence[Numeral], miss: fmpq) -> bool:
    """Whether a row can miss 1 by so much through being printed to four or more places."""
    decimals = [numeral for numeral in numerals if numeral.may_be_rounded]
    places = max((numeral.places for numeral in decimals), default=0)
    if places < 4 or miss > _MAX_MISS_BY_PRINTING:
        return False
    # `%g` keeps a number of digits, so that large entries have fewer places.
    digits = max(FINE_DIGITS, *(numeral.digits for numeral in decimals))
    room = sum((unit(min(places, n.places + digits - n.digits)) for n in decimals), ZERO) / 2
    if places >= FINE_DIGITS and any(numeral.bits for numeral in numerals):
        # Python's `round` leaves no trace in the entries that it took to zero.
        room += 10 * unit(places)
    return bool(miss < room or (miss == room and all(numeral.places == places for numeral in decimals)))


def distinct_rows(bounds: Indices, entries: Indices) -> tuple[Indices, Indices]:
    """Number the distinct rows `entries[bounds[i] : bounds[i + 1]]` in the order of their first occurrence.

    Returns each row's number, and each number's first row.
    """
    content = entries.tobytes()
    numbers: defaultdict[bytes, int] = defaultdict(count().__next__)
    spans = pairwise((bounds * entries.itemsize).tolist())
    kinds = np.array([numbers[content[first:last]] for first, last in spans], dtype=np.int64)
    return kinds, np.searchsorted(np.maximum.accumulate(kinds), np.arange(len(numbers)))
