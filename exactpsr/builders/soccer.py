"""The soccer domain of Jong and Stone, "Towards employing PSRs in a continuous domain" (2004).

Angles are in degrees, clockwise from the direction of a goal. Each is a rational plus a rational multiple
of the corner flags' bearing, which is irrational, so interval arithmetic settles every comparison.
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

_FIELD_LENGTH, _FIELD_WIDTH = 105, 68


@dataclass(frozen=True)
class _Angle:
    degrees: fmpq
    corners: fmpq = ZERO

    def __add__(self, other: _Angle) -> _Angle:
        return _Angle(self.degrees + other.degrees, self.corners + other.corners)

    def __sub__(self, other: _Angle) -> _Angle:
        return self + other.times(-ONE)

    def __lt__(self, other: _Angle) -> bool:
        return (self - other).whole(ONE) < 0

    def times(self, factor: fmpq) -> _Angle:
        return _Angle(self.degrees * factor, self.corners * factor)

    def whole(self, period: fmpq) -> int:
        """The floor of `self / period`."""
        if not self.corners:
            return int((self.degrees / period).floor())
        precision, floor = 64, None
        while floor is None:
            with ctx.workprec(precision):
                corner = arb(fmpq(_FIELD_WIDTH, _FIELD_LENGTH)).atan() * 180 / arb.pi()
                floor = ((corner * self.corners + self.degrees) / period).floor().unique_fmpz()
            precision *= 2
        return int(floor)

    def modulo(self, period: fmpq) -> _Angle:
        return self - _Angle(period * self.whole(period))


_ROUNDER_TURN = "choose a turn that returns to its start in fewer steps"
_CIRCLE = fmpq(360)
# By the observation that each flag gives when it is seen alone.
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
    """The player's headings as states, and the flags in view as observations."""
    step, width = to_rational(turn, "the turn"), to_rational(view, "the view")
    if not 0 <= width <= 360:
        raise InputError(f"the view must be between 0 and 360 degrees, not {width}")
    # Turns reach exactly the multiples of this.
    stops = int((step / _CIRCLE).q)
    limits.require(stops, limits.STATES, "headings that turns can reach", _ROUNDER_TURN)
    grid, half = _CIRCLE / stops, _Angle(width / 2)
    if headings is None:
        starts = _arc_middles(half, grid, stops)
        names = {angle: f"arc{number}" for number, angle in enumerate(starts, 1)}
    else:
        if isinstance(headings, str) or not isinstance(headings, Iterable):
            raise InputError(f"headings takes a list of angles, or None for any angle, not {headings!r:.60}")
        starts, names = [_Angle(to_rational(angle, "a heading")).modulo(_CIRCLE) for angle in headings], {}
    angles = {name: angle for angle, name in names.items()}

    def label(angle: _Angle) -> str:
        name = names.get(angle) or f"h{angle.degrees}"
        angles[name] = angle
        return name

    def outcomes(state: str, action: str) -> list[tuple[int, str, _Sight]]:
        heading = (angles[state] + _Angle(step if action == "R" else -step)).modulo(_CIRCLE)
        return [(1, label(heading), _sight(heading, half))]

    start = {state: fmpq(copies, len(starts)) for state, copies in Counter(map(label, starts)).items()}
    name = "soccer-continuous" if headings is None else "soccer"
    return from_function(outcomes, start, ["R", "L"], None, None, limits.STATES, {"name": name})


@dataclass(frozen=True, order=True)
class _Sight:
    """An observation. Those that the report numbers sort first."""

    size: int
    numbers: tuple[int, ...]

    def __str__(self) -> str:
        return "+".join(map(str, self.numbers)) or "0"


def _sight(heading: _Angle, half_view: _Angle) -> _Sight:
    # A flag is in view if a whole number of turns fits between its offsets from the two edges.
    flags = tuple(
        number
        for number, flag in _FLAGS.items()
        if (flag - heading + half_view).whole(_CIRCLE) + (heading - flag + half_view).whole(_CIRCLE) >= 0
    )
    if flags == (1, 11):
        flags = (12,)
    elif len(flags) == 2 and flags[1] - flags[0] == 2:
        flags = (flags[0] + 1,)
    return _Sight(len(flags), flags)


def _arc_middles(half_view: _Angle, grid: fmpq, stops: int) -> list[_Angle]:
    """The middle of each arc between the headings at which a flag, after any turns, meets the view's edge."""
    edges = {edge.modulo(grid) for flag in _FLAGS.values() for edge in (flag - half_view, flag + half_view)}
    limits.require(len(edges) * stops, limits.STATES, "states", _ROUNDER_TURN)
    cuts = sorted(edges)
    arcs = pairwise([*cuts, cuts[0] + _Angle(grid)])
    middles = [(first + second).times(fmpq(1, 2)) for first, second in arcs]
    return [(middle + _Angle(grid * stop)).modulo(_CIRCLE) for stop in range(stops) for middle in middles]
