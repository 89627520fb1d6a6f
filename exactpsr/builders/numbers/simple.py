"""The simple numbers that a model's decimals were printed from, decided for the whole model.

A fraction is proposed for a numeral by a row in which such fractions sum to exactly 1. Over half of all
six-place numerals lie near some fraction with a denominator under 1,000, so a proposal is accepted only
if it, or a whole group of them, is too unlikely to be chance. It then holds wherever the numeral occurs.

These are proposed. Only distinct numerals count towards a group, and a number and its complement count once.

- For 15 to 17 digits: a decimal of at most 10 digits, or a fraction whose denominator is at most 100,000 or a
  power of two up to 2^30, within a few last bits. It is always accepted.
- A fraction with a denominator of at most 12, even if the numeral was cut or adjusted by one unit. It is
  always accepted.
- A fraction whose denominator has a third as many digits as there are places. It is accepted if its row
  misses 1 as typed, or else as part of a group.
- A fraction within half a unit, whose denominator has half as many digits as there are places. It is accepted
  only in a group whose chance is under 1e-6.
"""

import math
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from flint import fmpq

from exactpsr.algebra.sparse import ZERO, Scalar, nearest_float
from exactpsr.builders.numbers.numerals import DOUBLE, FULL_DIGITS, MOST_DOUBLE_DIGITS, SINGLE, Numeral, unit

# The noise that a sum or two leave in a double near 1: two units in its last place.
_DOUBLE_NOISE = fmpq(1, 2**51)
# What counts as simple beside a double. Each fits at most about one random double in 100,000.
_SHORT_DECIMAL_DIGITS = 10
_DOUBLE_DENOMINATOR = 10**5
_DOUBLE_POWER_OF_TWO = 2**30
# People mean thirds to twelfths, even where they adjusted the last digit so that the row sums to 1.
_FAMILIAR_DENOMINATOR = 12
# `%g` drops the zero of 0.370370, so a shorter numeral is taken to have had this many places.
_FEWEST_PLACES = 6
# A group of fits is accepted if at most one file in a million would have it by chance.
_MAX_CHANCE_OF_GROUP = 1e-6

# What each numeral that is not taken as typed stands for, by `meaning_key`.
Meanings = dict[str, fmpq]


class SimpleFit(NamedTuple):
    """A simple number near a numeral, and the chance that a random numeral has one as simple."""

    value: fmpq
    chance: float = 0.0


def meaning_key(numeral: Numeral) -> str:
    """What numerals share if they must have one meaning. Printing an fmpq is quicker than hashing it."""
    return str(numeral.number) if numeral.may_be_rounded else ""


class NumeralEvidence:
    """What the rows seen so far say about the numerals in `numerals`, a list that may grow."""

    def __init__(self, numerals: Sequence[Numeral]) -> None:
        self._numerals = numerals
        self.doubles_only = False
        self._fits: dict[int, SimpleFit | None] = {}
        self._seen: set[int] = set()
        # Codes in some row whose fits sum to 1, and those of them that need no further evidence.
        self._proposed: dict[int, SimpleFit] = {}
        self._certain: set[int] = set()

    def weigh(self, row: Sequence[int]) -> None:
        """Take in a row of codes of rational numbers."""
        self._seen.update(row)
        for code in row:
            numeral = self._numerals[code]
            if code not in self._fits:
                self._fits[code] = _double_fit(numeral) if self.doubles_only else simple_fit(numeral)
            if self._fits[code] is None and numeral.fills_float:
                # A computed float stands for nothing simple, so neither does its row.
                return
        fits = self._fits_that_sum_to_one(row)
        misses_one = bool(fits) and self._total(row, {}) != 1
        for code, found in fits.items():
            self._proposed[code] = found
            largest = _small_denominator(self._numerals[code]) if misses_one else _FAMILIAR_DENOMINATOR
            if not found.chance or found.value.q <= largest:
                self._certain.add(code)

    def _fits_that_sum_to_one(self, row: Sequence[int]) -> dict[int, SimpleFit]:
        """The fits, by code, with which the row sums to exactly 1. Empty if there are none."""
        every = {code: found for code in row if (found := self._fits[code])}
        # Among printed floats, a short decimal is more likely itself than a fraction near it.
        of_floats = {code: found for code, found in every.items() if self._numerals[code].fills_float}
        for fits in (every, of_floats):
            if fits and self._total(row, fits) == 1:
                return fits
        return {}

    def _total(self, row: Sequence[int], fits: dict[int, SimpleFit]) -> Scalar:
        """The sum of a row in which these fits replace their numerals."""
        return sum([(fits.get(code) or self._numerals[code]).value for code in row], ZERO)

    def meanings(self) -> Meanings:
        """The proposals that are accepted on the evidence so far."""
        accepted = self._certain | self._unlikely_group()
        return {meaning_key(self._numerals[code]): self._proposed[code].value for code in accepted}

    def _unlikely_group(self) -> set[int]:
        """The largest group of proposals that chance does not explain, given how many numerals there are."""
        if len(self._certain) == len(self._proposed):
            return set()
        chances = {_pair(found.value): found.chance for found in self._proposed.values() if found.chance}
        others = (self._numerals[code] for code in self._seen - self._proposed.keys())
        count = len(chances) + count_distinct(filter(is_intricate, others))
        # The `size` simplest fits each have at most this chance, and could be any `size` of the numerals.
        for size, chance in reversed(list(enumerate(sorted(chances.values()), 1))):
            log_groups = math.lgamma(count + 1) - math.lgamma(size + 1) - math.lgamma(count - size + 1)
            if log_groups + size * math.log(chance) <= math.log(_MAX_CHANCE_OF_GROUP):
                return {code for code, found in self._proposed.items() if found.chance <= chance * 1.001}
        return set()


def simple_fit(numeral: Numeral) -> SimpleFit | None:
    """The simple number that a numeral may have been printed from. None if it is best taken as typed."""
    fills_float = numeral.fills_float
    # Three places are typed, unless they are all that a bfloat16 has.
    if not numeral.may_be_rounded or numeral.places < (3 if fills_float else 4):
        return None
    value, bits = numeral.number, float_bits(numeral)
    if fills_float and bits == DOUBLE:
        return _double_fit(numeral)
    if bits == DOUBLE:
        windows = _decimal_windows(numeral.places)
    else:
        # `1 - 0.85` keeps the error of 0.85.
        tight = value / 2 ** (bits - 1)
        loose = max(tight, fmpq(1, 2 ** (SINGLE - 1)))
        windows = _Window.of(loose, _small_denominator(numeral)), _Window.of(tight)
    above, below = int(value.p), int(value.q)
    for window in windows:
        numerator, denominator = _convergent_within(above, below, window)
        if denominator == below:
            return None
        # A fraction that these places can hold exactly would have been printed so.
        if numerator and (fills_float or pow(10, numeral.places, denominator)):
            # About 3 q² / π² fractions in [0, 1] have a denominator of q or less.
            return SimpleFit(fmpq(numerator, denominator), 6 / math.pi**2 * denominator**2 * window.radius)
    return None if bits == DOUBLE else _double_fit(numeral)


class _Window(NamedTuple):
    """Which fractions may stand for a numeral: those within `slack` of it, up to some denominator.

    Every numeral of a file is searched, so the slack is held as Python integers, which are quickest.
    """

    slack_numerator: int
    slack_denominator: int
    # The slack as a float.
    radius: float
    largest_denominator: int

    @classmethod
    def of(cls, slack: fmpq, largest_denominator: float = math.inf) -> "_Window":
        radius = nearest_float(slack)
        # Any number lies this near to some fraction with a larger denominator.
        telling = (2 * radius or 1) ** -0.5
        return cls(int(slack.p), int(slack.q), radius, int(min(largest_denominator, telling)))


@cache
def _decimal_windows(places: int) -> tuple[_Window, _Window]:
    """A unit in the last place for small fractions, which may have been cut, and half a unit for others."""
    last = unit(max(places, _FEWEST_PLACES))
    return _Window.of(last, _small_denominator(Numeral(ZERO, places=places))), _Window.of(last / 2)


def float_bits(numeral: Numeral) -> int:
    """The bits of the float that a numeral came from. A double may show that it was once a float32."""
    if numeral.bits not in (0, DOUBLE) or not numeral.fills_float or abs(numeral.number) > 2:
        return numeral.bits or DOUBLE
    number = nearest_float(numeral.number)
    above, below = number.as_integer_ratio()
    # Numbers such as 3/8 and 1 - 2^-20 are float32 numbers too, but use under half of its bits.
    uses_its_bits = min(above, abs(below - above)) > 2 ** (SINGLE // 2)
    return SINGLE if uses_its_bits and float(np.float32(number)) == number else DOUBLE


def is_intricate(numeral: Numeral) -> bool:
    """Whether a decimal uses its digits, unlike 0.850000, 0.015625, 0.500001 or 0.000001."""
    if not numeral.may_be_rounded:
        return False
    denominator = numeral.number.q
    if numeral.fills_float:
        return bool(denominator > 16)
    scale = unit(numeral.places).q
    last_digits = numeral.number.p * (scale // denominator) % 1000
    is_short = denominator <= 1000 or denominator * 50 <= scale
    is_near_short = not 10 <= last_digits <= 990
    return not is_short and not is_near_short


def is_cancellation(numeral: Numeral) -> bool:
    """Whether a Python float is a few units in the last place of numbers near 1, and has no further bits."""
    # Only the first test is quick, and it rules out all but the tiniest numbers.
    if numeral.places - numeral.digits < 6 or numeral.bits not in (DOUBLE, SINGLE):
        return False
    number = nearest_float(numeral.value)
    ulps = math.ldexp(number if numeral.bits == DOUBLE else float(np.float32(number)), numeral.bits)
    return abs(ulps) <= 4 and (64 * ulps).is_integer()


def count_distinct(numerals: Iterable[Numeral]) -> int:
    """How many different numerals there are, where a number and its complement count as one."""
    return len({_pair(numeral.number) for numeral in numerals})


def without_double_noise(numeral: Numeral) -> fmpq | None:
    """The short decimal or small fraction within a few ulps of a printed double, if there is one.

    The ulps are those of 1 where the result stays short, because `1 - 0.9999` keeps the error of 0.9999.
    """
    size = abs(numeral.number)
    relative = max(unit(numeral.places), size * _DOUBLE_NOISE)
    absolute = max(relative, _DOUBLE_NOISE)
    # The grids of ten decimal places, of ten significant digits, and of 30 binary places.
    short = unit(numeral.digits - numeral.places - _SHORT_DECIMAL_DIGITS)
    grids = ((10**_SHORT_DECIMAL_DIGITS, absolute), (short, relative), (_DOUBLE_POWER_OF_TWO, relative))
    window = _Window.of(absolute)._replace(largest_denominator=_DOUBLE_DENOMINATOR)
    numerator, denominator = _convergent_within(int(size.p), int(size.q), window)
    simple = fmpq(numerator, denominator or 1)
    for scale, slack in grids:
        if not simple and abs((nearest := fmpq(round(size * scale)) / scale) - size) <= slack:
            simple = nearest
    if not simple:
        return None
    return simple if numeral.number > ZERO else -simple


def _double_fit(numeral: Numeral) -> SimpleFit | None:
    """The fit of a numeral that is as long as a printed double. It is never put down to chance."""
    is_double = FULL_DIGITS[DOUBLE] <= numeral.digits <= MOST_DOUBLE_DIGITS
    simple = without_double_noise(numeral) if is_double else None
    return None if simple is None else SimpleFit(simple)


def _small_denominator(numeral: Numeral) -> int:
    """The largest denominator that has a third as many digits as the numeral has places."""
    places = _FEWEST_PLACES if float_bits(numeral) < DOUBLE else max(numeral.places, _FEWEST_PLACES)
    return int(10 ** (min(places, 60) // 3) - 1)


def _pair(value: fmpq) -> str:
    """What a probability and its complement have in common."""
    return str(min(value, 1 - value))


def _convergent_within(above: int, below: int, window: _Window) -> tuple[int, int]:
    """The first convergent of `above / below` in the window, as its two terms, or (0, 0) if there is none.

    Convergents suffice, since any fraction that is so near and has so small a denominator is one.
    """
    slack_numerator, slack_denominator, _, largest_denominator = window
    allowed = slack_numerator * below
    numerator, previous_numerator, denominator, previous_denominator = 1, 0, 0, 1
    while True:
        whole, remainder = above // below, above % below
        numerator, previous_numerator = whole * numerator + previous_numerator, numerator
        denominator, previous_denominator = whole * denominator + previous_denominator, denominator
        if denominator > largest_denominator:
            return 0, 0
        # The convergent's error is `remainder / denominator`, divided by the first `below`.
        if remainder * slack_denominator <= allowed * denominator:
            return numerator, denominator
        above, below = below, remainder
