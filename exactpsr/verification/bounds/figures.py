"""Bounds in three digits, rounded the way that keeps them true."""

from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal

# No two probability distributions are further apart, so a larger bound says nothing of use.
LARGEST_DISTANCE = 2


def between(lower: float, upper: float | None) -> str:
    """What two bounds say of a distance, to follow "the distance is"."""
    if lower > LARGEST_DISTANCE:
        return f"more than {LARGEST_DISTANCE}, the most that two probability distributions can differ"
    if upper is None:
        return f"at least {at_least(lower)}, and no upper bound below {LARGEST_DISTANCE} is proved"
    return f"at least {at_least(lower)}, at most {at_most(upper)}"


def at_most(bound: float) -> str:
    return _text(bound, ROUND_CEILING)


def at_least(bound: float) -> str:
    return _text(bound, ROUND_FLOOR)


def _text(bound: float, rounding: str) -> str:
    short = Decimal(bound).normalize(Context(3, rounding))
    return format(short, "f" if -4 <= short.adjusted() < 6 else "e")
