"""Whether a model is exact or rounded and, if it is rounded, how its numbers were printed.

A *numeral* is a number as it was written: `0.0250` has three significant *digits* and four *places*. Some
numerals have already been *read as fractions*, such as `0.333333` as 1/3.

A *table* is a model's start, transitions or emissions (observation probabilities), or one factor of them. Its
*sample* holds numerals that look rounded and were not read as fractions. If most of a sample have one length,
as `%.6f` or `%g` gives them, that is the table's *format*, which bounds its error. A model with no format is
exact. A row *misses* if it does not sum to 1 even with its fractions, which is further evidence of rounding.

A float is printed *in full* if it has `FULL_DIGITS`, 15 for a double, or more. Numerals of `FINE_DIGITS`,
which is six, or more are presumed to be printed by a program, and shorter ones to be typed.

Some long numerals look typed, and leave a model exact:

- near ties, and rare events such as `0.000001`;
- numbers of over 17 digits, unless a row misses and they are doubles, as `numpy.savetxt` prints them;
- one rounded share and its remainder, as `0.083333` and `0.083337` in a uniform row;
- if no row misses, products of two-digit numbers, as `0.001127` is of 0.23, 0.07 and 0.07;
- if no row misses and no zero is printed as `0.000000`, a single six-digit number and its complement.

A table of only short numbers has no error, even in a rounded model.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import ROUND_UP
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
    rounded_to,
    unit,
)
from exactpsr.builders.numbers.python_values import is_computed_float
from exactpsr.builders.numbers.simple import Meanings, count_distinct, float_bits, looks_rounded, meaning_key
from exactpsr.model.precision import FINE_DIGITS, Precision, Uncertainty, uncertainty_of_product

Role = Literal["start", "transitions", "emissions"]
# So many of a table's numerals are examined, which is plenty for medians.
_SAMPLE_SIZE = 200
# Fewer numerals than this can agree in their length, or be float32 numbers, by chance.
_MIN_TELLING_NUMERALS = 8
# A few numerals may all have lost a final zero or two, so they need this many more or fewer digits than the
# rest of the model to count as another format.
_MIN_TELLING_DIGITS = 3
# A multiple of the primes below 100. A number of six digits has only such factors about once in 15 times.
_SMALL_PRIMES = factorial(99)


@dataclass
class TableNumerals:
    """The distinct numerals of one table of probabilities, and what reading did to its entries.

    No entry has moved by more than `absolute_change` plus `relative_change` times itself.
    """

    role: Role
    numerals: list[Numeral] = field(default_factory=list)
    absolute_change: fmpq = ZERO
    relative_change: fmpq = ZERO
    # Whether some row misses 1, and whether one does so by more than rounding to six places explains.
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
        """How many places or digits of a number mean something."""
        return min(self.length or FULL_DIGITS[DOUBLE], FULL_DIGITS[self.bits])


def precision_of(
    tables: Sequence[TableNumerals], meanings: Meanings, zero_places: set[int]
) -> Precision | None:
    """How far each table can be from what was meant, or None for an exact model.

    `meanings` holds the numerals that were read as fractions, and `zero_places` the numbers of places with
    which zeros were printed.

    A format is sought for each table, and one for the whole model, since a small table says little alone.
    Each table that shows any sign of rounding then gets the error of the format that applies to it.
    """
    samples = [_sample(table, meanings) for table in tables]
    own_formats = [
        _format(sample, table.misses, 0, zero_places) for sample, table in zip(samples, tables, strict=True)
    ]
    pooled = [numeral for sample in samples for numeral in sample]
    fractions = _count_rounded_fractions(tables, meanings) if pooled and meanings else 0
    # The model's format is that of all samples together or, if they have none, the coarsest of any table.
    model_format = _format(pooled, any(table.misses for table in tables), fractions, zero_places) or min(
        filter(None, own_formats), key=lambda printed: printed.digits, default=None
    )
    if model_format is None:
        return None
    # A role may have several tables, whose entries are multiplied together, so their errors compound.
    bounds = dict.fromkeys(get_args(Role), Uncertainty())
    digits = []
    for table, sample, own in zip(tables, samples, own_formats, strict=True):
        if sample or table.misses or any(numeral.places >= FINE_DIGITS for numeral in table.numerals):
            printed = _table_format(own, len(sample), model_format)
            bound = _uncertainty(table, printed, zero_places)
            bounds[table.role] = uncertainty_of_product(bounds[table.role], bound)
            # A row that misses 1 by much shows that the numbers are coarser than their length suggests,
            # so they count as having at most five digits.
            digits.append(min(printed.digits, FINE_DIGITS - 1) if table.is_coarse else printed.digits)
    start, transitions, emissions = map(_rounded_up, bounds.values())
    return Precision(start, transitions, emissions, min(digits))


def _count_rounded_fractions(tables: Sequence[TableNumerals], meanings: Meanings) -> int:
    """How many numerals such as `0.333333` were read as fractions. They too are evidence of printing.

    Floats in full are left out, since they say nothing for a format of some length.
    """
    numerals = (numeral for table in tables for numeral in table.numerals)
    return count_distinct(n for n in numerals if not n.fills_float and meaning_key(n) in meanings)


def _table_format(own: PrintFormat | None, sample_size: int, model_format: PrintFormat) -> PrintFormat:
    """The model's format, unless the table's `own` has a large sample or a very different length."""
    if own is None:
        return model_format
    is_far = abs(model_format.digits - own.digits) >= _MIN_TELLING_DIGITS
    return own if sample_size >= _MIN_TELLING_NUMERALS or is_far else model_format


def signed_precision(numerals: Sequence[Numeral]) -> Precision | None:
    """The precision of a model whose entries have signs, and so form no rows of probabilities.

    It is None, for exact, unless some entry is a float in full that is no simple number.
    """
    floats = list(filter(is_computed_float, numerals))
    if not floats:
        return None
    bits = min(map(float_bits, floats))
    # Signed entries come from long sums that cancel, so each is allowed 64 roundings of the largest.
    largest = max(abs(numeral.value) for numeral in numerals if isinstance(numeral.value, fmpq))
    uncertainty = _rounded_up(Uncertainty(absolute=fmpq(64, 2**bits) * largest))
    return Precision(uncertainty, uncertainty, Uncertainty(), FULL_DIGITS[bits])


def _sample(table: TableNumerals, meanings: Meanings) -> list[Numeral]:
    """Some numerals from all over the table that look rounded, and were not read as fractions."""
    # With a stride of 3 the order is 0, 3, 6, …, 1, 4, 7, …, so the first that qualify are spread out.
    stride = len(table.numerals) // _SAMPLE_SIZE + 1
    spread = (numeral for first in range(stride) for numeral in table.numerals[first::stride])
    rounded = (n for n in spread if looks_rounded(n) or (table.misses and _is_long_double(n)))
    return list(islice((n for n in rounded if meaning_key(n) not in meanings), _SAMPLE_SIZE))


def _is_long_double(numeral: Numeral) -> bool:
    """Whether it is a double printed with more digits than that needs, as `numpy.savetxt` does by default."""
    if numeral.digits <= MOST_DOUBLE_DIGITS or numeral.number.q < 10 ** FULL_DIGITS[DOUBLE]:
        return False
    return abs(exact_value(nearest_float(numeral.number)) - numeral.number) <= unit(numeral.places) / 2


def _format(
    sample: Sequence[Numeral], rows_miss: bool, fractions: int, zero_places: set[int]
) -> PrintFormat | None:
    """The format in which a sample was printed, or None if it does not count as rounded.

    It has a format of some length if at least half of it has that length, and it looks printed, not typed.
    Failing that, one float in full makes it rounded. So `0.354784 0.129463 0.515753` was printed to six
    places, while `0.354784 0.645216`, which is one number and its complement, may have been typed.

    `fractions` counts the numerals outside the sample, such as `0.333333`, that were read as fractions. They
    add to the `evidence`, which is the number of distinct numerals that speak for printing.
    """
    if not sample:
        return None
    bits = SINGLE if _were_float32(sample) else median_high(map(float_bits, sample))
    length, is_fixed, of_length = _usual_length(sample)
    evidence = count_distinct(of_length) + fractions
    if length < FINE_DIGITS:
        # People type four or five places too, so it takes many such numerals, and a row that misses.
        looks_printed = rows_miss and evidence >= _MIN_TELLING_NUMERALS
    elif evidence <= 2 and all(map(_is_equal_share, sample)):
        looks_printed = False  # a uniform row, typed as `0.083333 … 0.083337`
    else:
        # If every row sums to 1, the numerals must show it themselves. One number of six digits may have been
        # typed, unless a zero too has six places. Products of short decimals may be exact.
        is_unlike_typing = evidence > 1 or length > FINE_DIGITS or length in zero_places
        looks_printed = rows_miss or (is_unlike_typing and not _are_products(sample))
    in_full = sum(numeral.digits >= FULL_DIGITS[bits] for numeral in sample)
    # Floats in full mostly have one number of digits too, but that is no format.
    is_mostly_in_full = not is_fixed and 2 * in_full >= len(sample)
    if looks_printed and 2 * len(of_length) >= len(sample) and not is_mostly_in_full:
        return PrintFormat(length, is_fixed, bits)
    # Nobody types a float in full, so one is enough.
    return PrintFormat(None, False, bits) if in_full else None


def _usual_length(sample: Sequence[Numeral]) -> tuple[int, bool, list[Numeral]]:
    """The median length, whether it counts places (`%f`) or digits (`%g`), and the numerals that have it.

    It counts places if as many numerals agree in those as in digits, and at most a tenth have more places.
    """
    places, digits = median_high(n.places for n in sample), median_high(n.digits for n in sample)
    with_places = [numeral for numeral in sample if numeral.places == places]
    with_digits = [numeral for numeral in sample if numeral.digits == digits]
    longer = sum(numeral.places > places for numeral in sample)
    if len(with_places) >= len(with_digits) and 10 * longer <= len(sample):
        return places, True, with_places
    return digits, False, with_digits


def _is_equal_share(numeral: Numeral) -> bool:
    """Whether it may be one of k equal shares, or what the others leave: how people type a uniform row."""
    k = round(1 / numeral.number)
    # The last share makes up for the rounding of all the others.
    return bool(abs(numeral.number - fmpq(1, k)) <= k * unit(numeral.places))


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
    # Half a unit in each one's last place, and a little more for the rounding of this check itself.
    slack = 0.51 * 10.0 ** -np.array([numeral.places for numeral in numerals])
    return bool((np.abs(values.astype(np.float32) - values) <= slack).all())


def _uncertainty(table: TableNumerals, printed: PrintFormat, zero_places: set[int]) -> Uncertainty:
    """How far an entry of the table can be from what was meant, through arithmetic, printing and reading."""
    # The arithmetic that made a float is allowed some roundings, each of one part in 2^bits.
    roundings = 4
    if printed.bits == DOUBLE:
        # `%.15g` counts as printed in full, but its error is up to 45 such roundings, so it is allowed more.
        digits = median_high(numeral.digits for numeral in table.numerals[:_SAMPLE_SIZE])
        roundings = 64 if digits == FULL_DIGITS[DOUBLE] else 8
    absolute, relative, zeros_are_rounded = ZERO, fmpq(roundings, 2**printed.bits), False
    if printed.length is not None and printed.is_fixed:
        absolute = unit(printed.length) / 2
        # A zero may hide a small number if it is printed as `0.000000`. Python's `round` gives only `0.0`,
        # so a zero is doubted too if the table has entries that nearly rounded to it, such as `0.000042`.
        has_tiny = any(n.places == printed.length and n.digits <= 2 for n in table.numerals)
        zeros_are_rounded = printed.length in zero_places or has_tiny
    elif printed.length is not None:
        relative += unit(printed.length - 1) / 2
    # Those errors are from the meant number to the typed one. Reading then changed that to the one held, so
    # its changes add to them, and `relative` applies to the changes too.
    return Uncertainty(
        absolute + table.absolute_change * (1 + relative),
        (1 + relative) * (1 + table.relative_change) - 1,
        zeros_are_rounded,
    )


def _rounded_up(bound: Uncertainty) -> Uncertainty:
    """The bound with its two sizes rounded up to two digits, so that they are short to show and to save."""
    absolute, relative = (rounded_to(2, size, ROUND_UP) for size in (bound.absolute, bound.relative))
    return Uncertainty(absolute, relative, bound.zeros)
