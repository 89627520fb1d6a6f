"""The policy for rows of probabilities: rounding must not change a rank unnoticed, nor a typo be repaired.

A row goes through these stages. docs/reference/numbers.md states the rules in full.

1. As *typed*, it is a list of numerals. Its *miss* is how far their sum is from 1.
2. As *read*, numerals such as `0.333333` have their *meanings*, such as 1/3, which `simple.py` finds.
3. As *held*, it sums to exactly 1. A row that does not as read is scaled if rounding explains its miss, and
   is refused otherwise.

Rows are lists of *codes*, which are indices into the model's `NumberTable`. A `Numeral` is a value with how
it was written: its significant `digits`, its decimal `places`, and its `bits` if it was a Python float.
`unit(k)` is 10⁻ᵏ. A system's `as_typed` is the model with its rows as in stage 1.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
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
    MOST_TYPED_PLACES,
    Meanings,
    NumeralEvidence,
    is_cancellation,
    looks_rounded,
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
# Equal shares that are cut to two digits, as 0.16 for a sixth, miss 1 by up to about this.
_MAX_MISS_OF_EQUAL_SHARES = fmpq(1, 20)
# An error suggests a larger tolerance only below this miss. A larger one is surely a mistake in the row.
_MAX_MISS_WITH_ADVICE = fmpq(1, 50)
# The ways in which reading changes a row, as the note names them.
_FREED, _REREAD, _SCALED = "freed of a zero's noise", "read as simple fractions", "scaled to sum to 1"


class RowPolicy:
    """Judges the rows of one model as a reader hands them over, and keeps account of what it changed.

    A reader is a function that `read` calls. It adds the model's numerals to `numbers`, checks each
    probability with `is_probability`, and passes each table of probabilities through `settle`.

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
        # Collects what the rows say of their numerals' meanings. None where the meanings are fixed: there
        # are none, or an earlier reading has found them.
        self._evidence = None if literal else NumeralEvidence(self.numbers.numerals)
        # Whether the file states its own precision, and that precision.
        self._is_stated = False
        self._stated: Precision | None = None
        self._meanings: Meanings = {}
        # Each table, with the meanings that were known when it was judged.
        self._tables: list[tuple[TableNumerals, Meanings]] = []
        # How many rows have been changed in each way.
        self._changed = {_FREED: 0, _REREAD: 0, _SCALED: 0}
        # The most that any entry has moved, and that any row has missed 1 as typed.
        self._largest_change = self._largest_miss = ZERO

    def trust(self, precision: Precision | None) -> None:
        """Take a file's own word for its precision, which is None if it says that it is exact.

        Such a file was written by exactpsr, so its short decimals mean what they say, and are not reread.
        """
        self._is_stated, self._stated = True, precision
        if self._evidence is not None:
            self._evidence.doubles_only = True

    def read(self, build: Callable[[RowPolicy], LinearSystem]) -> LinearSystem:
        """The system that `build` makes under this policy, with its notes, precision and `as_typed`.

        Meanings depend on the whole model. So `build` is called again, with all of them known, if a late row
        has changed the meaning of an earlier numeral. It is called once more if `as_typed` is asked for.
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
        differs_as_typed = any(policy._changed.values()) or self.numbers.has_narrow_floats
        if not differs_as_typed or policy._largest_miss > _SMALL_MISS:
            return system

        def read_as_typed() -> LinearSystem:
            typed = RowPolicy(literal=True)
            typed.keeps_typed = True
            return replace(build(typed), precision=None)

        return with_typed(system, read_as_typed)

    def precision(self) -> Precision | None:
        """The precision of the tables judged so far, or None if they are exact."""
        if self.is_literal:
            return None
        tables = [table for table, _ in self._tables]
        # A file that says it is exact is not believed if a row misses 1: somebody has edited it.
        if self._stated or (self._is_stated and not any(table.misses for table in tables)):
            return self._stated
        return precision_of(tables, self._meanings, self.numbers.zero_places)

    def is_probability(self, code: int) -> bool:
        """Whether the value lies in [0, 1], or may be meant to: an expression, or 1 with a float's noise."""
        numeral = self.numbers.numerals[code]
        if self.keeps_typed or not isinstance(numeral.value, fmpq) or ZERO <= numeral.value <= ONE:
            return True
        # Its row is judged later, like any other that misses 1.
        is_float = bool(numeral.bits) or numeral.fills_float
        return is_float and not self.is_literal and ONE < numeral.value <= 1 + _SMALL_MISS

    def cancellations(self, rows: Indices, codes: Indices) -> NDArray[np.bool_]:
        """Which entries are what floats leave of a zero, as in `1 - 0.9 - 0.1`. They count as changes.

        Entry `i` has the code `codes[i]` and lies in `rows[i]`, which ascend. A tiny positive entry might be
        a rare event, so it counts only beside two or more simple numbers that sum to 1.
        """
        numerals, found = self.numbers.numerals, np.zeros(len(codes), dtype=bool)
        suspects = [code for code in _distinct(codes) if is_cancellation(numerals[code])]
        for entry in np.flatnonzero(np.isin(codes, suspects)).tolist():
            value = numerals[codes[entry]].number
            first, end = np.searchsorted(rows, (rows[entry], rows[entry] + 1))
            others = (numerals[code] for code in codes[first:end].tolist() if code and code not in suspects)
            simple = [(simple_fit(numeral) or numeral).value for numeral in others]
            if value < 0 or (len(simple) > 1 and sum(simple, ZERO) == 1):
                found[entry], self._largest_change = True, max(self._largest_change, abs(value))
        self._changed[_FREED] += len(np.unique(rows[found]))
        return found

    def settle(
        self, rows: Indices, codes: Indices, height: int, describe: Callable[[int], str], role: Role
    ) -> Indices:
        """New codes for a table's entries, with which each of its `height` rows sums to exactly 1.

        Entry `i` has the non-zero code `codes[i]` and lies in `rows[i]`, which ascend. `describe` names a row
        for an error. Rows with the same codes are of one *kind*, and only the first of each kind is judged.
        """
        if self.keeps_typed:
            return codes
        starts = np.searchsorted(rows, np.arange(height + 1))
        kind_of_row, first_rows = distinct_rows(starts, codes)
        spans = [slice(starts[row], starts[row + 1]) for row in first_rows.tolist()]
        typed_rows = [codes[span].tolist() for span in spans]
        numerals = {code: self.numbers.numerals[code] for code in _distinct(codes)}
        symbolic = {code for code, numeral in numerals.items() if not isinstance(numeral.value, fmpq)}
        if self._evidence is not None:
            for typed in filter(symbolic.isdisjoint, typed_rows):
                self._evidence.weigh(typed)
            self._meanings = self._evidence.meanings()
        table = TableNumerals(role, list(numerals.values()))
        self._tables.append((table, self._meanings))
        meant = self._codes_of_meanings(numerals)
        held, copies = codes.copy(), np.bincount(kind_of_row).tolist()
        for kind, typed in enumerate(typed_rows):
            read = [meant.get(code, code) for code in typed]
            try:
                if symbolic.isdisjoint(typed):
                    held[spans[kind]] = self._judge(typed, read, table, copies[kind])
                else:
                    held[spans[kind]] = self._judge_expressions(typed, read)
            except ModelError as error:
                raise ModelError(f"{describe(int(first_rows[kind]))} {error}") from None
        # Each entry takes the code at the same place in the first row of its kind.
        shift_of_row = starts[first_rows[kind_of_row]] - starts[:-1]
        return held[np.arange(len(rows)) + shift_of_row[rows]]

    def _codes_of_meanings(self, numerals: Mapping[int, Numeral]) -> dict[int, int]:
        """For the code of each of these numerals that has a meaning, the code of that meaning."""
        if not self._meanings:
            return {}
        meanings = ((code, self._meanings.get(meaning_key(numeral))) for code, numeral in numerals.items())
        return {code: self.numbers.exact(value) for code, value in meanings if value is not None}

    def _judge_expressions(self, typed: list[int], read: list[int]) -> list[int]:
        """The codes to hold for a row with parameters. It is never scaled, so one version must sum to 1."""
        for codes in (read, typed):
            if (total := sum((self.numbers.values[code] for code in codes), ZERO)) == 1:
                return codes
        raise ModelError(f"sums to {approximately(total)}, which is not 1 for all parameter values")

    def _judge(self, typed: list[int], read: list[int], table: TableNumerals, copies: int) -> list[int]:
        """The codes to hold for a row of numbers, given as typed and as read. It occurs `copies` times.

        A row that sums to 1 as read is held so. Any other is refused unless it is near 1. If nothing in it
        was reread, it is divided by its sum. If something was, those fractions are kept where they can be,
        and the rounded entries beside them make up the difference.
        """
        values = cast("list[fmpq]", self.numbers.values)
        old, new = [values[code] for code in typed], [values[code] for code in read]
        total, is_reread = sum(old, ZERO), read != typed and new != old
        if total == 1 and not is_reread:
            return typed
        self._largest_miss = max(self._largest_miss, abs(total - 1))
        needs_scaling = not is_reread or sum(new, ZERO) != 1
        self._changed[_SCALED if needs_scaling else _REREAD] += copies
        if needs_scaling:
            numerals = [self.numbers.numerals[code] for code in typed]
            self._require_near_one(numerals, total, table)
            if not is_reread:
                return self._scale(typed, numerals, total, table)
            # The miss is put down to the numerals that look rounded and have no meaning.
            is_free = [a == b and looks_rounded(n) for a, b, n in zip(typed, read, numerals, strict=True)]
            new = _made_up_to_one(new, is_free)
        self._record_changes(old, new, table)
        return [self.numbers.exact(value) for value in new]

    def _scale(
        self, codes: list[int], numerals: list[Numeral], total: fmpq, table: TableNumerals
    ) -> list[int]:
        """The codes of a row that is divided by its total. `table` records by what share its entries move."""
        values, share = [numeral.number for numeral in numerals], abs(total - 1)
        is_of_floats = any(n.bits and n.fills_float for n in numerals) and all(n.digits for n in numerals)
        if is_of_floats:
            # Exact division would give every row a long denominator of its own, and make exact work on the
            # model far slower. So the quotients are cut to decimals, long enough for the least of them.
            leading_zeros = max(numeral.places - numeral.digits for numeral in numerals)
            scaled = _scaled_decimals(values, total, leading_zeros + _SCALED_DIGITS)
            # Cutting moves an entry by under one last place for each entry of the row. The - 2 is a margin.
            share += len(codes) * unit(_SCALED_DIGITS - 2)
        else:
            scaled = [value / total for value in values]
        table.relative_change = max(table.relative_change, share)
        self._largest_change = max(self._largest_change, max(values) * share / total)
        return self.numbers.replacements(codes, scaled)

    def _record_changes(self, old: list[fmpq], new: list[fmpq], table: TableNumerals) -> None:
        """Record in `table` how far a row has moved from `old` to `new`.

        A change counts as a share of its entry where that share is small. The others count as absolute, lest
        one tiny entry's large share be allowed to all the entries.
        """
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
        advice = (
            f"; it is off by {approximately(miss, 2)}, and if that is only rounding, a larger "
            "--row-tolerance (row_tolerance=) scales it"
        )
        raise ModelError(
            f"sums to {approximately(total)}, not 1{advice if miss < _MAX_MISS_WITH_ADVICE else ''}"
        )

    def _judged_too_early(self) -> bool:
        """Whether some table holds a numeral that gained or lost a meaning after the table was judged."""
        for table, known_then in self._tables:
            changed = known_then.keys() ^ self._meanings.keys()
            if changed and not changed.isdisjoint(map(meaning_key, table.numerals)):
                return True
        return False

    def _notes(self) -> tuple[str, ...]:
        """One line on what reading has changed, or none if it has changed nothing."""
        parts = [
            f"{rows:,} {'row was' if rows == 1 else 'rows were'} {deed}"
            for deed, rows in self._changed.items()
            if rows
        ]
        largest = approximately(self._largest_change, 2, ROUND_UP)
        return (f"{' and '.join(parts)}; no probability moved by more than {largest}",) if parts else ()


def _distinct(codes: Indices) -> list[int]:
    """The codes that occur, in order. Counting them is quicker than sorting, since codes are small."""
    return np.flatnonzero(np.bincount(codes)).tolist()


def _made_up_to_one(values: list[fmpq], is_free: list[bool]) -> list[fmpq]:
    """The values, made to sum to 1 by scaling only those marked `is_free`, so that a third stays a third.

    All are scaled if the free ones would have to change by more than half.
    """
    total, free_total = sum(values, ZERO), sum(compress(values, is_free), ZERO)
    if free_total < 2 * abs(total - 1):
        return [value / total for value in values]
    factor = 1 + (1 - total) / free_total
    return [value * factor if free else value for value, free in zip(values, is_free, strict=True)]


def _scaled_decimals(values: list[fmpq], total: fmpq, places: int) -> list[fmpq]:
    """The values over their total, cut to so many places.

    What cutting loses is divided among the largest entries, so that the sum is 1 and equal values stay equal.
    """
    units_in_one = unit(places).q
    factor = units_in_one / total
    units = [(value * factor).floor() for value in values]
    most = max(units)
    # The new value of each of the largest entries.
    largest = (most + fmpq(units_in_one - sum(units), units.count(most))) / units_in_one
    return [largest if each == most else fmpq(each, units_in_one) for each in units]


def _are_equal_shares(numerals: Sequence[Numeral]) -> bool:
    """Whether all k entries are 1/k, rounded or cut to two or more significant digits.

    Six entries of `0.17` or of `0.16` are, but three of `0.34` are not.
    """
    first, k = numerals[0], len(numerals)
    share = first.number
    # 0.01 is exactly a hundredth, so 91 of them are a row with entries missing.
    if first.digits < 2 or share.p == 1 or any(numeral.value != share for numeral in numerals):
        return False
    # Zeros at the end, as in 0.3300, are padding. Two digits count in any case.
    digits = max(2, len(str((share / unit(first.places)).p).rstrip("0")))
    # One unit in the last of those digits: 1/100 for 0.3300.
    last_unit = unit(first.places - first.digits + digits)
    # Cutting lowers a number by less than a unit, and rounding raises it by at most half of one.
    is_rounded_or_cut = -last_unit < share - fmpq(1, k) <= last_unit / 2
    return bool(is_rounded_or_cut and abs(share * k - 1) <= _MAX_MISS_OF_EQUAL_SHARES)


def arithmetic_explains(numerals: Sequence[Numeral], miss: fmpq) -> bool:
    """Whether a row that holds Python floats can miss 1 by so much through the way they were computed."""
    bits = min((numeral.bits for numeral in numerals if numeral.bits), default=0)
    if not bits:
        return False
    # The row was normalised by a sum and a division, in float32 at least: they are allowed a rounding for
    # each entry, and 16 more. Four further roundings are allowed in the entries' own type.
    last_bits = fmpq(4, 2**bits) + fmpq(16 + len(numerals), 2 ** max(bits, SINGLE))
    if miss <= max(last_bits, _MAX_MISS_OF_SIMPLE_FLOATS):
        return True
    # A learner loses far more than the last bits, in long sums or in the logarithms of small likelihoods.
    return miss <= _SMALL_MISS and any(map(is_computed_float, numerals))


def _printing_explains(numerals: Sequence[Numeral], miss: fmpq) -> bool:
    """Whether a row can miss 1 by so much through being printed to four or more places.

    Printing moves each entry by at most half a unit in its last place, and the sum of those is the `room` for
    a miss. So three entries of four places may miss 1 by 0.0001, but not by 0.0002.
    """
    decimals = [numeral for numeral in numerals if numeral.may_be_rounded]
    places = max((numeral.places for numeral in decimals), default=0)
    if places <= MOST_TYPED_PLACES or miss > _MAX_MISS_BY_PRINTING:
        return False
    # Final zeros may have been dropped, so an entry does not show at which place it was rounded. That is
    # taken to be the coarser of two: the row's last place, as with `%f`, and the place of the entry's last
    # significant digit with `%g`, which prints six or more.
    digits = max(FINE_DIGITS, *(numeral.digits for numeral in decimals))
    room = sum((unit(min(places, n.places - n.digits + digits)) for n in decimals), ZERO) / 2
    if places >= FINE_DIGITS and any(numeral.bits for numeral in numerals):
        # Python's `round` leaves no trace of the entries that it took to zero, so twenty are allowed for.
        room += 10 * unit(places)
    # To fill the room exactly, each entry must have lain halfway between two printed values. That is believed
    # only if all have the same number of places.
    return bool(miss < room or (miss == room and all(numeral.places == places for numeral in decimals)))


def distinct_rows(starts: Indices, entries: Indices) -> tuple[Indices, Indices]:
    """Group the rows `entries[starts[i] : starts[i + 1]]` into kinds, of which each holds equal rows.

    Returns the kind of each row, and the first row of each kind. Kinds are numbered in the order in which
    they first occur: the rows [5], [7, 7], [5] give the kinds [0, 1, 0] and the first rows [0, 1].
    """
    content = entries.tobytes()
    # A row that has not been seen gets the next number.
    kind_of: defaultdict[bytes, int] = defaultdict(count().__next__)
    spans = pairwise((starts * entries.itemsize).tolist())
    kinds = np.array([kind_of[content[first:end]] for first, end in spans], dtype=np.int64)
    # The highest kind so far rises by one at each first row.
    return kinds, np.searchsorted(np.maximum.accumulate(kinds), np.arange(len(kind_of)))
