"""Checks on the plain arguments that users give."""

from decimal import Decimal, InvalidOperation

from exactpsr.errors import InputError


def whole_number(value: object, what: str, least: int = 1) -> int:
    """`value` as an `int` of at least `least`. It may be of any numeric type, or text such as "1e6"."""
    try:
        # Through text, so that True is refused and NumPy's integers are not.
        number = Decimal(str(value))
        if least <= number < 10**100 and number == int(number):
            return int(number)
    except (InvalidOperation, ValueError):
        pass
    shown = "so large a number" if isinstance(value, int) and abs(value) > 10**40 else f"{value!r:.60}"
    raise InputError(f"{what} must be a whole number, {least} or more, not {shown}")
