"""The options of the functions that build a system from Python values."""

from collections.abc import Iterable, Mapping
from typing import Any, TypedDict


class Options(TypedDict, total=False):
    """What `from_arrays`, `from_function` and `from_table` all take."""

    name: str
    discount: Any
    # Each symbol's range, as in {"p": (0, "1/2")}. A SymPy symbol that is not listed runs from 0 to 1.
    parameters: Mapping[Any, Any] | Iterable[Any]
    # Scale rows whose sum is this near 1. By default none is scaled.
    row_tolerance: Any
    # Take floats at their exact binary values, where computed floats would be refused.
    binary_floats: bool
