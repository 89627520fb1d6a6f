"""Checks on the plain arguments that users give."""

from __future__ import annotations

import csv
from decimal import Decimal, InvalidOperation
from typing import TYPE_CHECKING, Any

from exactpsr.errors import InputError

if TYPE_CHECKING:
    from numpy.typing import NDArray


# A count of more digits is a mistake, and turning text such as "1e999999999" into an `int` would hang.
_MOST_DIGITS = 100
# A larger integer is not printed in a message. Python refuses to print one of over 4,300 digits.
_LARGEST_SHOWN = 10**40


def whole_number(value: object, what: str, least: int = 1) -> int:
    """`value` as an `int` of at least `least`. It may be of any numeric type, or text such as "1e6"."""
    try:
        # Through text, so that True is refused and NumPy's integers are not.
        number = Decimal(str(value))
        if least <= number < 10**_MOST_DIGITS and number == int(number):
            return int(number)
    except (InvalidOperation, ValueError):
        pass
    shown = (
        "so large a number" if isinstance(value, int) and abs(value) > _LARGEST_SHOWN else f"{value!r:.60}"
    )
    raise InputError(f"{what} must be a whole number, {least} or more, not {shown}")


def comma_separated(text: str) -> list[str]:
    """The items in text with commas or line ends between them. One that holds a comma is put in quotes."""
    try:
        return [item.strip() for row in csv.reader(text.splitlines(), skipinitialspace=True) for item in row]
    except csv.Error as error:
        raise InputError(f"the list {text!r:.60} cannot be read ({error})") from None


def as_array(item: Any) -> NDArray[Any]:
    """An array of NumPy, JAX or torch, or nested lists of them or of numbers, as a NumPy array.

    Nothing is rounded. Floats keep their type, except that those which NumPy lacks, such as bfloat16,
    become float32. Integers that a float cannot hold make an array of objects. A ragged list is a ValueError.
    """
    import numpy as np

    # A flat list of plain floats needs no care, and is by far the most common.
    if isinstance(item, list | tuple) and not {float}.issuperset(map(type, item)):
        parts = [as_array(part) for part in item]
        array = np.array(parts)
        # Beside floats, NumPy makes floats of integers, and that rounds those from 2^53 on.
        integers = (part.astype(float) for part in parts if part.dtype.kind in "iu" and part.size)
        is_rounded = array.dtype.kind == "f" and any(np.abs(part).max() >= 2**53 for part in integers)
        if is_rounded or array.dtype == object:
            return np.array([part.tolist() for part in parts], dtype=object)
        return array
    if hasattr(item, "detach"):  # a tensor of torch
        item = item.detach().cpu()
        item = item.float() if str(item.dtype).startswith(("torch.bfloat", "torch.float8")) else item
    array = np.asarray(item)
    return array.astype(np.float32) if array.dtype.name.startswith(("bfloat", "float8")) else array
