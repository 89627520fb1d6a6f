"""Whether a model is exact or rounded and, if it is rounded, how its numbers were printed.

Some long numerals look typed, and leave a model exact:

- near ties, and rare events such as `0.000001`;
- numbers of over 17 digits, except doubles that `numpy.savetxt` prints so, in a table with a row that misses
  1;
- one rounded share and its remainder, as `0.083333` and `0.083337` in a uniform row;
- if every row sums to 1, products of two-digit numbers, as `0.001127` is of 0.23, 0.07 and 0.07;
- if every row sums to 1 and no zero is printed as `0.000000`, a single six-digit number and its complement.

A table of only short numbers has no error, even in a rounded model.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from decimal import ROUND_UP
from fractions import Fraction
from functools import reduce
from itertools import islice
from math import factorial, gcd
from statistics import median_high
from typing import Literal, NamedTuple, get_args

import numpy as np
from flint import fmpq

from exactpsr.algebra.sparse import ZERO, exact_value, nearest_float
from exactpsr.builders.numbers.numerals import (
    DOUBLE,
    FULL_DIGITS,
    MOST_DOUBLE_DIGITS,
    SINGLE,
    Numeral,
    approximately,
    unit,
)
from exactpsr.builders.numbers.python_values import is_computed_float
from exactpsr.builders.numbers.simple import Meanings, count_distinct, float_bits, is_intricate, meaning_key
from exactpsr.model.precision import FINE_DIGITS, Precision, Uncertainty, uncertainty_of_product

Role = Literal["start", "transitions", "emissions"]
# So many of a table's numerals are examined, which is plenty for medians.
_SAMPLE = 200
# Fewer numerals than this can agree in their length, or be float32 numbers, by chance.
_MIN_TELLING_NUMERALS = 8
# A multiple of the primes below 100. A number of six digits has only such factors about once in 15 times.
_SMALL_PRIMES = factorial(99)


@dataclass
class TableNumerals:
    """The distinct numerals of one table of probabilities, and the most that reading moved an entry."""

    role: Role
    numerals: list[Numeral] = field(default_factory=list)
    absolute_change: fmpq = ZERO
    relative_change: fmpq = ZERO
    # Whether a row missed 1, and whether one did so by more than six places explain.
    misses: bool = False
    is_coarse: bool = False


class PrintFormat(NamedTuple):
    """Floats of `bits` bits, printed to `length` decimal places if `is_fixed`, or else significant digits.

    Without a `length` they were printed in full.
    """

    length: int | None
    is_fixed: bool
    bits: int

    @property
    def digits(self) -> int:
        return min(self.length or FULL_DIGITS[DOUBLE], FULL_DIGITS[self.bits])


def precision_of(
    tables: Sequence[TableNumerals], meanings: Meanings, zero_places: set[int]
) -> Precision | None:
    """None for an exact model. `zero_places` holds the numbers of places with which zeros were printed."""
    samples = [_sample(table, meanings) for table in tables]
    formats = [
        _format(sample, table.misses, 0, zero_places) for sample, table in zip(samples, tables, strict=True)
    ]
    everything = [numeral for sample in samples for numeral in sample]
    # Rounded fractions show that a printer was at work, too.
    typed = (numeral for table in tables for numeral in table.numerals if everything and meanings)
    fractions = count_distinct(n for n in typed if not n.fills_float and meaning_key(n) in meanings)
    # The format of the model as a whole, which a table takes unless its own is plainly another.
    pooled = _format(everything, any(table.misses for table in tables), fractions, zero_places)
    usual = pooled or min(filter(None, formats), key=lambda printed: printed.digits, default=None)
    if usual is None:
        return None
    factors: dict[Role, list[Uncertainty]] = {role: [] for role in get_args(Role)}
    lengths = []
    for table, sample, own in zip(tables, samples, formats, strict=True):
        # A few numerals tell little: they may all have lost a final zero, or have as many digits as places.
        is_telling = len(sample) >= _MIN_TELLING_NUMERALS
        chosen = own if own and (is_telling or abs(usual.digits - own.digits) >= 3) else usual
        if sample or table.misses or any(numeral.places >= FINE_DIGITS for numeral in table.numerals):
            factors[table.role].append(_uncertainty(table, chosen, zero_places))
            lengths.append(min(chosen.digits, FINE_DIGITS - 1) if table.is_coarse else chosen.digits)
    start, transitions, emissions = (
        _shortened(reduce(uncertainty_of_product, parts, Uncertainty())) for parts in factors.values()
    )
    return Precision(start, transitions, emissions, min(lengths))


def signed_precision(numerals: Sequence[Numeral]) -> Precision | None:
    """That of a signed model with these entries, or None if each full-length float is a simple number."""
    floats = list(filter(is_computed_float, numerals))
    if not floats:
        return None
    bits = min(map(float_bits, floats))
    # Signed entries come from sums that cancel, so each has the error of the largest.
    largest = max(abs(numeral.value) for numeral in numerals if isinstance(numeral.value, fmpq))
    uncertainty = _shortened(Uncertainty(absolute=fmpq(64, 2**bits) * largest))
    return Precision(uncertainty, uncertainty, Uncertainty(), FULL_DIGITS[bits])


def _sample(table: TableNumerals, meanings: Meanings) -> list[Numeral]:
    """Some of the table's numerals that are not simple, spread over all of it."""
    stride = len(table.numerals) // _SAMPLE + 1
    spread: Iterator[Numeral] = (n for first in range(stride) for n in table.numerals[first::stride])
    rounded = (n for n in spread if is_intricate(n) or (table.misses and _is_long_double(n)))
    return list(islice((n for n in rounded if meaning_key(n) not in meanings), _SAMPLE))


def _is_long_double(numeral: Numeral) -> bool:
    """Whether it is a double printed with more digits than that needs, as `numpy.savetxt` does by default."""
    if numeral.digits <= MOST_DOUBLE_DIGITS or numeral.number.q < 10 ** FULL_DIGITS[DOUBLE]:
        return False
    return abs(exact_value(nearest_float(numeral.number)) - numeral.number) <= unit(numeral.places) / 2


def _format(
    numerals: Sequence[Numeral], rows_miss: bool, fractions: int, zero_places: set[int]
) -> PrintFormat | None:
    """The format that most of these numerals fill, or None if they do not count as rounded.

    `fractions` counts the further numerals that were recognised as rounded fractions.
    """
    if not numerals:
        return None
    places, digits = median_high(n.places for n in numerals), median_high(n.digits for n in numerals)
    by_places = [numeral for numeral in numerals if numeral.places == places]
    by_digits = [numeral for numeral in numerals if numeral.digits == digits]
    bits = SINGLE if _were_float32(numerals) else median_high(map(float_bits, numerals))
    longer = sum(numeral.places > places for numeral in numerals)
    is_fixed = len(by_places) >= len(by_digits) and 10 * longer <= len(numerals)
    length, filling = (places, by_places) if is_fixed else (digits, by_digits)
    count = count_distinct(filling) + fractions
    if length < FINE_DIGITS:
        is_printed = rows_miss and count >= _MIN_TELLING_NUMERALS
    elif count <= 2 and all(map(_is_equal_share, numerals)):
        is_printed = False
    else:
        # One number of six digits may have been typed, unless a zero too has six places.
        is_unlike_typing = count > 1 or length > FINE_DIGITS or length in zero_places
        is_printed = rows_miss or (is_unlike_typing and not _are_products(numerals))
    full = [numeral for numeral in numerals if numeral.digits >= FULL_DIGITS[bits]]
    if is_printed and 2 * len(filling) >= len(numerals) and (is_fixed or 2 * len(full) < len(numerals)):
        return PrintFormat(length, is_fixed, bits)
    # Nobody types a float in full, so one is enough.
    return PrintFormat(None, False, bits) if full else None


def _is_equal_share(numeral: Numeral) -> bool:
    """Whether it may be one of k equal shares, or what the others leave: how people type a uniform row."""
    parts = int((1 / numeral.number + fmpq(1, 2)).floor()) or 1
    return bool(abs(numeral.number - fmpq(1, parts)) <= parts * unit(numeral.places))


def _are_products(numerals: Sequence[Numeral]) -> bool:
    """Whether each is a product of decimals of two digits, which a rounded number seldom is."""
    return all(_has_only_small_factors(int(numeral.number.p)) for numeral in numerals)


def _has_only_small_factors(number: int) -> bool:
    """Whether all its prime factors are below 100."""
    while (common := gcd(number, _SMALL_PRIMES)) > 1:
        number //= common
    return number == 1


def _were_float32(numerals: Sequence[Numeral]) -> bool:
    """Whether every numeral is a printed float32, and enough are too long for that to be chance."""
    if sum(numeral.digits > FULL_DIGITS[SINGLE] for numeral in numerals) < _MIN_TELLING_NUMERALS:
        return False
    values = np.array([nearest_float(numeral.number) for numeral in numerals])
    halves = 0.51 * 10.0 ** -np.array([numeral.places for numeral in numerals])
    return bool((np.abs(values.astype(np.float32) - values) <= halves).all())


def _uncertainty(table: TableNumerals, printed: PrintFormat, zero_places: set[int]) -> Uncertainty:
    """How far an entry of the table can be from what was meant, through printing and through reading."""
    # The arithmetic that made a float has rounded several times, and `%.15g` counts as printed in full.
    absolute, relative, zeros = ZERO, fmpq(4, 2**printed.bits), False
    if printed.bits == DOUBLE:
        shortest = median_high(n.digits for n in table.numerals[:_SAMPLE]) == FULL_DIGITS[DOUBLE]
        relative *= 16 if shortest else 2
    if printed.length is not None and printed.is_fixed:
        absolute = unit(printed.length) / 2
        # `round` drops the places of a zero, but beside tiny entries it is likely a rounded one.
        tiny = any(n.places == printed.length and 0 < n.digits <= 2 for n in table.numerals)
        zeros = printed.length in zero_places or tiny
    elif printed.length is not None:
        relative += unit(printed.length - 1) / 2
    # So far this is relative to the typed number, which may be above the one held.
    growth = 1 + table.relative_change
    return Uncertainty(absolute + table.absolute_change * (1 + relative), (1 + relative) * growth - 1, zeros)


def _shortened(bound: Uncertainty) -> Uncertainty:
    absolute, relative = (Fraction(approximately(size, 2, ROUND_UP)).as_integer_ratio() for size in bound[:2])
    return Uncertainty(fmpq(*absolute), fmpq(*relative), bound.zeros)
