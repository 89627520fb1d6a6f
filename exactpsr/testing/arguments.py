"""Strategies check their arguments when they are made, where the mistake is."""

from hypothesis.errors import InvalidArgument


def require_range(name: str, least: int, most: int, floor: int) -> None:
    for label, value in ((f"min_{name}", least), (f"max_{name}", most)):
        if not isinstance(value, int) or value < floor:
            raise InvalidArgument(f"{label}={value!r} must be a whole number, {floor} or more")
    if least > most:
        raise InvalidArgument(f"min_{name}={least} is more than max_{name}={most}")
