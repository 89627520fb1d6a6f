"""The simple numbers that a model's decimals were printed from, decided for the whole model.

A *numeral* is a number as it was written: `0.0250` has three significant *digits* and four *places*. It
*fills a float* if it is as long as a float printed in full, which is 15 to 17 digits for a double. A *narrow*
float is one with fewer bits than a double, such as a float32.

A *fit* of a numeral is a simple number near it, as 1/3 is near `0.333333`. Nearness alone proves little: over
half of all six-place numerals lie near some fraction with a denominator under 1,000. So there are two tests.

1. A fit is *proposed* only by a row of probabilities whose fits sum to exactly 1.
2. A proposal is *accepted* only if it, or a whole group of them, is too unlikely to be chance. It is then the
   numeral's *meaning*, wherever that occurs.

These are the fits, and when each is accepted. A *unit* is one in the numeral's last place.

- For 15 to 17 digits: a decimal of at most 10 digits, or a fraction whose denominator is at most 100,000 or a
  power of two up to 2^30, within a few last bits. It is always accepted.
- A fraction with a denominator of at most 12, within one unit, since the numeral may have been cut or
  adjusted. It is always accepted.
- A fraction within one unit, whose denominator has a third as many digits as there are places. It is accepted
  if its row misses 1 as typed, or else as part of a group.
- A fraction within half a unit, whose denominator has half as many digits as there are places. It is accepted
  only in a group whose chance is under 1e-6.

Only distinct numerals count towards a group, and a number and its complement count once.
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
# A fit whose chance is at most this many times that of a member of the group is as good, and joins it.
_TIED_CHANCES = 1.001
# Numbers of up to three places, such as 0.333, are what people type. They are never reread.
MOST_TYPED_PLACES = 3

# What each numeral that is not taken as typed stands for, by `meaning_key`.
Meanings = dict[str, fmpq]


class SimpleFit(NamedTuple):
    """A simple number near a numeral, and the chance that a random numeral has one as simple."""

    value: fmpq
    chance: float = 0.0


def meaning_key(numeral: Numeral) -> str:
    """The key of `Meanings`: the value as text, so that equal decimals get one meaning.

    It is empty for a numeral that cannot be rounded. Printing an fmpq is quicker than hashing it.
    """
    return str(numeral.number) if numeral.may_be_rounded else ""


class NumeralEvidence:
    """What the rows seen so far say about a model's numerals.

    A row is a list of codes, which are indices into `numerals`. That list may grow from one row to the next.
    """

    def __init__(self, numerals: Sequence[Numeral]) -> None:
        self._numerals = numerals
        # If this is set, only numerals as long as a double get a fit.
        self.doubles_only = False
        # The rest are by code: each numeral's fit once it has been sought, and the numerals of all rows.
        self._fits: dict[int, SimpleFit | None] = {}
        self._seen: set[int] = set()
        # The proposals, and those of them that are accepted without a group.
        self._proposed: dict[int, SimpleFit] = {}
        self._certain: set[int] = set()

    def weigh(self, row: Sequence[int]) -> None:
        """Take in a row of rational numbers, and propose its fits if they sum to 1.

        A proposal is accepted at once if it is a double's, or if its denominator is small enough.
        """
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
        for code, fit in fits.items():
            self._proposed[code] = fit
            # Fits that mend a row's sum are more telling than fits in a row that was right as typed.
            largest = _small_denominator(self._numerals[code]) if misses_one else _FAMILIAR_DENOMINATOR
            if fit.chance == 0 or fit.value.q <= largest:  # only the fit of a double has the chance 0
                self._certain.add(code)

    def _fits_that_sum_to_one(self, row: Sequence[int]) -> dict[int, SimpleFit]:
        """The fits, by code, with which the row sums to exactly 1. Empty if there are none."""
        every = {code: fit for code in row if (fit := self._fits[code])}
        # Failing that, try the fits of the full-length floats alone: beside those, a short decimal is more
        # likely meant as typed than as a fraction near it.
        of_floats = {code: fit for code, fit in every.items() if self._numerals[code].fills_float}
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
        """The codes in the largest group of proposals that chance does not explain.

        Of `count` random numerals, some `size` all have fits of the chance `p` or less with a probability of
        at most `binomial(count, size) * p ** size`. The best group of each size is that of the simplest fits.
        """
        if len(self._certain) == len(self._proposed):
            return set()
        chances = {_up_to_complement(fit.value): fit.chance for fit in self._proposed.values() if fit.chance}
        unproposed = (self._numerals[code] for code in self._seen - self._proposed.keys())
        count = len(chances) + count_distinct(filter(looks_rounded, unproposed))
        ascending = sorted(chances.values())
        for size in range(len(ascending), 0, -1):
            p = ascending[size - 1]
            log_binomial = math.lgamma(count + 1) - math.lgamma(size + 1) - math.lgamma(count - size + 1)
            if log_binomial + size * math.log(p) <= math.log(_MAX_CHANCE_OF_GROUP):
                return {code for code, fit in self._proposed.items() if fit.chance <= p * _TIED_CHANCES}
        return set()


def simple_fit(numeral: Numeral) -> SimpleFit | None:
    """The simple number that a non-negative numeral may have been printed from, or None to keep it as typed.

    `0.333334` gives 1/3, and `0.052632` gives 1/19. `0.333` is too short to have a fit, `0.250000` is simple
    itself, and `0.354784` is near nothing simple.
    """
    fills_float = numeral.fills_float
    # Three places count as printed only where they are all that the float has, as in a bfloat16.
    fewest_places = MOST_TYPED_PLACES if fills_float else MOST_TYPED_PLACES + 1
    if not numeral.may_be_rounded or numeral.places < fewest_places:
        return None
    value, bits = numeral.number, float_bits(numeral)
    if fills_float and bits == DOUBLE:
        return _double_fit(numeral)
    above, below = int(value.p), int(value.q)
    for window in _decimal_windows(numeral.places) if bits == DOUBLE else _narrow_float_windows(numeral):
        numerator, denominator = _convergent_within(above, below, window)
        if denominator == below:  # the numeral is a simple number itself
            return None
        # A fraction that these places can hold would have been printed exactly: 0.500001 is not 1/2.
        if numerator and (fills_float or pow(10, numeral.places, denominator) != 0):
            # About 3 q² / π² fractions in [0, 1] have a denominator of q or less. Each fits the numerals
            # within one radius on either side, so together they cover this share of all numerals.
            return SimpleFit(fmpq(numerator, denominator), 6 / math.pi**2 * denominator**2 * window.radius)
    # A double that looks like a float32 may still be simple as a double.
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
        # Past this denominator, fractions lie so densely that one in the window would tell nothing.
        telling = (2 * radius or 1) ** -0.5
        return cls(int(slack.p), int(slack.q), radius, int(min(largest_denominator, telling)))


@cache
def _decimal_windows(places: int) -> tuple[_Window, _Window]:
    """Where to look: within a unit for small fractions, which may have been cut, then within half a unit."""
    last = unit(max(places, _FEWEST_PLACES))
    return _Window.of(last, _small_denominator(Numeral(ZERO, places=places))), _Window.of(last / 2)


def _narrow_float_windows(numeral: Numeral) -> tuple[_Window, _Window]:
    """Where to look beside a float narrower than a double: for small fractions first, then for any.

    Any fraction may be off by the float's last bit. A small one may be off by the last bit of a float32 near
    1, because `1 - 0.85` keeps the error of 0.85.
    """
    own_last_bit = numeral.number / 2 ** (float_bits(numeral) - 1)
    either_last_bit = max(own_last_bit, fmpq(1, 2 ** (SINGLE - 1)))
    return _Window.of(either_last_bit, _small_denominator(numeral)), _Window.of(own_last_bit)


def float_bits(numeral: Numeral) -> int:
    """The type of float that a numeral came from, such as `DOUBLE` or `SINGLE`. Text counts as a double.

    A float32 is often widened before it is printed, so that 0.1 becomes 0.10000000149011612. So a double in
    full, of about the size of a probability, counts as a float32 if it is exactly one.
    """
    if numeral.bits not in (0, DOUBLE) or not numeral.fills_float or abs(numeral.number) > 2:
        return numeral.bits or DOUBLE
    number = nearest_float(numeral.number)
    numerator, denominator = number.as_integer_ratio()
    # Numbers such as 3/8 and 1 - 2^-20 are float32 numbers too, but use under half of its bits.
    uses_its_bits = min(numerator, abs(denominator - numerator)) > 2 ** (SINGLE // 2)
    return SINGLE if uses_its_bits and float(np.float32(number)) == number else DOUBLE


def looks_rounded(numeral: Numeral) -> bool:
    """Whether a decimal looks rounded, in that it needs all its digits, as 0.354784 does.

    These look typed: a short decimal with padding (0.850000), a decimal with a small denominator (0.015625,
    which is 1/64), and one within a few units of a shorter one (0.500001, 0.000001).
    """
    if not numeral.may_be_rounded:
        return False
    denominator = numeral.number.q
    if numeral.fills_float:
        # A narrow float has so few digits that only sixteenths look typed.
        return bool(denominator > 16)
    units_in_one = unit(numeral.places).q
    # 0.123450 is 2469/20000, whose denominator is a fiftieth of 10^6. A rounded number cancels so far only
    # about once in 20 times.
    has_small_denominator = denominator <= 10**MOST_TYPED_PLACES or denominator * 50 <= units_in_one
    last_three_digits = numeral.number.p * (units_in_one // denominator) % 1000
    return not has_small_denominator and bool(10 <= last_three_digits <= 990)


def is_cancellation(numeral: Numeral) -> bool:
    """Whether a Python float looks like what subtraction leaves of a zero, as `1 - 0.9 - 0.1` is -2.8e-17.

    A *last bit* is the gap between floats just below 1, which is 2^-53 for doubles. Such a remainder is at
    most four of those. It is also a multiple of the gap near its operands, taken to be 1/64 of a last bit or
    more. A tiny probability that is meant, such as 1e-17, is no such multiple.
    """
    # A quick test comes first: even four last bits of a float32 have six zeros after the point.
    if numeral.places - numeral.digits < 6 or numeral.bits not in (DOUBLE, SINGLE):
        return False
    number = nearest_float(numeral.value)
    last_bits = math.ldexp(number if numeral.bits == DOUBLE else float(np.float32(number)), numeral.bits)
    return abs(last_bits) <= 4 and (64 * last_bits).is_integer()


def count_distinct(numerals: Iterable[Numeral]) -> int:
    """How many different numerals there are, where a number and its complement count as one."""
    return len({_up_to_complement(numeral.number) for numeral in numerals})


def without_double_noise(numeral: Numeral) -> fmpq | None:
    """The small fraction or short decimal within a few last bits of a printed double, if there is one."""
    size = abs(numeral.number)
    own_noise = max(unit(numeral.places), size * _DOUBLE_NOISE)
    # `1 - 0.9999` keeps the error of 0.9999, so the simplest numbers are allowed the noise of 1.
    any_noise = max(own_noise, _DOUBLE_NOISE)
    window = _Window.of(any_noise)._replace(largest_denominator=_DOUBLE_DENOMINATOR)
    numerator, denominator = _convergent_within(int(size.p), int(size.q), window)
    sign = 1 if numeral.number > 0 else -1
    if numerator:
        return fmpq(sign * numerator, denominator)
    # Otherwise, try rounding to ten decimal places, to ten significant digits, and to 30 binary places.
    leading_zeros = numeral.places - numeral.digits
    for scale, slack in (
        (10**_SHORT_DECIMAL_DIGITS, any_noise),
        (unit(-leading_zeros - _SHORT_DECIMAL_DIGITS), own_noise),
        (_DOUBLE_POWER_OF_TWO, own_noise),
    ):
        rounded = fmpq(round(size * scale)) / scale
        if rounded and abs(rounded - size) <= slack:
            return sign * rounded
    return None


def _double_fit(numeral: Numeral) -> SimpleFit | None:
    """The fit of a numeral that is as long as a printed double. It is never put down to chance."""
    is_double = FULL_DIGITS[DOUBLE] <= numeral.digits <= MOST_DOUBLE_DIGITS
    simple = without_double_noise(numeral) if is_double else None
    return None if simple is None else SimpleFit(simple)


def _small_denominator(numeral: Numeral) -> int:
    """The largest denominator that has a third as many digits as the numeral has places: 99 for six.

    A narrow float counts as six places. Places past 60 are left out, so that `1e-99999` costs no long search.
    """
    places = _FEWEST_PLACES if float_bits(numeral) < DOUBLE else max(numeral.places, _FEWEST_PLACES)
    return int(10 ** (min(places, 60) // 3) - 1)


def _up_to_complement(value: fmpq) -> tuple[int, int]:
    """A key that a probability shares with 1 minus itself, which is no further evidence of anything."""
    numerator, denominator = int(value.p), int(value.q)
    return min(numerator, denominator - numerator), denominator


def _convergent_within(above: int, below: int, window: _Window) -> tuple[int, int]:
    """A fraction in the window around `above / below`, as its two terms, or (0, 0) if there is none.

    It is the first such convergent of the continued fraction, which Euclid's algorithm gives in turn. Those
    suffice, since any fraction that is so near and has so small a denominator is a convergent.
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
