"""Bounds in three digits, rounded the way that keeps them true."""

from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal


def at_most(bound: float) -> str:
    return _text(bound, ROUND_CEILING)


def at_least(bound: float) -> str:
    return _text(bound, ROUND_FLOOR)


def _text(bound: float, rounding: str) -> str:
    short = Decimal(bound).normalize(Context(3, rounding))
    return format(short, "f" if -4 <= short.adjusted() < 6 else "e")
