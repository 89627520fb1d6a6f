"""The soccer domain of Jong and Stone, "Towards employing PSRs in a continuous domain" (2004).

A player stands at the centre of the field, turns left or right by a fixed angle, and sees the flags within
its view. There are six: one at each corner, and one at the middle of each long side. The hidden state is the
player's heading.

Angles are in degrees, clockwise from the direction of a goal. The *corner bearing*, that of the first corner
flag, is irrational. So an angle is held as a rational plus a rational multiple of it, and interval arithmetic
settles every comparison.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

from flint import arb, ctx, fmpq

from exactpsr import limits
from exactpsr.algebra.sparse import ONE, ZERO
from exactpsr.builders.numbers.python_values import NumberLike, to_rational
from exactpsr.builders.step_functions import from_function
from exactpsr.errors import InputError
from exactpsr.model.system import LinearSystem

# In metres.
_FIELD_LENGTH, _FIELD_WIDTH = 105, 68


@dataclass(frozen=True)
class _Angle:
    """The angle of `degrees` plus `corners` times the corner bearing."""

    degrees: fmpq
    corners: fmpq = ZERO

    def __add__(self, other: _Angle) -> _Angle:
        return _Angle(self.degrees + other.degrees, self.corners + other.corners)

    def __sub__(self, other: _Angle) -> _Angle:
        return self + other.times(-ONE)

    def __lt__(self, other: _Angle) -> bool:
        return (self - other).periods(ONE) < 0

    def times(self, factor: fmpq) -> _Angle:
        return _Angle(self.degrees * factor, self.corners * factor)

    def periods(self, period: fmpq) -> int:
        """How many whole periods fit in the angle: the floor of `self / period`."""
        if not self.corners:
            return int((self.degrees / period).floor())
        # The quotient is irrational, so an interval around it that is narrow enough has only one floor.
        bits, floor = 64, None
        while floor is None:
            with ctx.workprec(bits):
                bearing = arb(fmpq(_FIELD_WIDTH, _FIELD_LENGTH)).atan() * 180 / arb.pi()
                floor = ((bearing * self.corners + self.degrees) / period).floor().unique_fmpz()
            bits *= 2
        return int(floor)

    def modulo(self, period: fmpq) -> _Angle:
        return self - _Angle(period * self.periods(period))


# The advice for a model with too many states.
_ROUNDER_TURN = "choose a turn that returns to its start in fewer steps"
_CIRCLE = fmpq(360)
# The direction of each flag, by the paper's number for it. The numbers run clockwise.
_FLAGS = {
    number: _Angle(fmpq(degrees), fmpq(corners))
    for number, degrees, corners in (
        (1, 270, 0),
        (3, 0, -1),
        (5, 0, 1),
        (7, 90, 0),
        (9, 180, -1),
        (11, 180, 1),
    )
}


def soccer_system(turn: NumberLike, view: NumberLike, headings: Iterable[NumberLike] | None) -> LinearSystem:
    """The player who turns by `turn` degrees, sees `view` degrees, and starts with one of `headings`.

    Without `headings` it may start with any. Headings that no sequence of turns can tell apart then form an
    arc of the circle, and each arc is one state.
    """
    step, width = to_rational(turn, "the turn"), to_rational(view, "the view")
    if not 0 <= width <= 360:
        raise InputError(f"the view must be between 0 and 360 degrees, not {width}")
    # From any heading, turns reach so many, which are evenly spaced: 18 for a turn of 100 degrees.
    stops = int((step / _CIRCLE).q)
    limits.require(stops, limits.STATES, "headings that turns can reach", _ROUNDER_TURN)
    half_view = _Angle(width / 2)
    if headings is None:
        middles = enumerate(_arc_middles(half_view, stops), 1)
        starts = [_Heading(angle, f"arc{number}") for number, angle in middles]
    elif isinstance(headings, str) or not isinstance(headings, Iterable):
        raise InputError(f"headings takes a list of angles, or None for any angle, not {headings!r:.60}")
    else:
        starts = [_Heading(_Angle(to_rational(angle, "a heading")).modulo(_CIRCLE)) for angle in headings]
    # The name of each arc, by its middle. A turn takes one arc's middle to another's.
    arcs = {heading.angle: heading.arc for heading in starts}

    def outcomes(heading: _Heading, action: str) -> list[tuple[int, _Heading, _Sight]]:
        turned = (heading.angle + _Angle(step if action == "R" else -step)).modulo(_CIRCLE)
        return [(1, _Heading(turned, arcs.get(turned)), _sight(turned, half_view))]

    start = {heading: fmpq(copies, len(starts)) for heading, copies in Counter(starts).items()}
    name = "soccer-continuous" if headings is None else "soccer"
    return from_function(outcomes, start, ["R", "L"], None, None, limits.STATES, {"name": name})


@dataclass(frozen=True)
class _Heading:
    """A state, which prints as its name. It is one angle, or the middle of the arc with the name `arc`."""

    angle: _Angle
    arc: str | None = None

    def __str__(self) -> str:
        return self.arc or f"h{self.angle.degrees}"


@dataclass(frozen=True, order=True)
class _Sight:
    """An observation, which prints as its name. It sorts by `size`, the count of its `numbers`, first."""

    size: int
    numbers: tuple[int, ...]

    def __str__(self) -> str:
        return "+".join(map(str, self.numbers)) or "0"


def _sight(heading: _Angle, half_view: _Angle) -> _Sight:
    """What the player sees, numbered as in the paper as far as that goes.

    No flag is 0, one flag is its odd number, and two neighbours are the even number between theirs. Any other
    set of flags is named by listing them, as in `1+3+5`.
    """
    # A flag is in view if it lies at most `2 * half_view` clockwise from the view's left edge.
    left_edge, view = heading - half_view, half_view + half_view
    flags = tuple(number for number, flag in _FLAGS.items() if not view < (flag - left_edge).modulo(_CIRCLE))
    if flags == (1, 11):
        flags = (12,)
    elif len(flags) == 2 and flags[1] - flags[0] == 2:
        flags = (flags[0] + 1,)
    return _Sight(len(flags), flags)


def _arc_middles(half_view: _Angle, stops: int) -> list[_Angle]:
    """The middle of each arc of headings that look alike after any turns, if turns reach `stops` headings.

    An arc ends at a heading from which some turns put a flag on an edge of the view. So the arcs repeat with
    the `spacing` of the headings that turns reach.
    """
    spacing = _CIRCLE / stops
    edges = (edge for flag in _FLAGS.values() for edge in (flag - half_view, flag + half_view))
    ends = sorted({edge.modulo(spacing) for edge in edges})
    limits.require(len(ends) * stops, limits.STATES, "states", _ROUNDER_TURN)
    arcs = pairwise([*ends, ends[0] + _Angle(spacing)])
    middles = [(first + last).times(fmpq(1, 2)) for first, last in arcs]
    return [(middle + _Angle(spacing * stop)).modulo(_CIRCLE) for stop in range(stops) for middle in middles]
