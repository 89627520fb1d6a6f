"""Checks on the arrays of somebody else's linear model. They are refused or taken whole, never repaired.

Throughout, `name` is what the user calls the array, for messages, and `k` counts the model's dimensions.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exactpsr import arguments, limits
from exactpsr.algebra.sparse import Floats
from exactpsr.errors import ModelError
from exactpsr.model.alphabet import clean_names, excerpt, numbered

Shape = tuple[int, ...]
NamesLike = Sequence[object] | NDArray[Any]
_LAYOUT = "(actions, observations, k, k)"


def as_array(values: object, name: str) -> NDArray[Any]:
    """An array of any library as NumPy's."""
    try:
        return arguments.as_array(values)
    except ValueError:
        raise ModelError(f"{name} is ragged: its parts differ in shape") from None


def as_floats(values: object, name: str) -> Floats:
    """The numbers as float64. One that would be rounded is refused, since a verdict is about exact values."""
    array = as_array(values, name)
    if array.dtype.kind == "c":
        raise ModelError(f"{name} is complex: give the model in a real basis")
    if array.dtype.kind not in "biufO":  # booleans, integers, floats and Python objects
        raise ModelError(f"{name} must hold numbers, not {array.dtype}")
    try:
        with np.errstate(over="ignore"):
            floats = array.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError):
        raise ModelError(f"{name} must be an array of real numbers") from None
    _refuse(~np.isfinite(floats), array, name, "every entry must be finite")
    if array.dtype != np.float64 and array.dtype.itemsize >= 8:
        # Python compares integers and fractions with floats exactly, and NumPy does not.
        _refuse(array.astype(object) != floats.astype(object), array, name, "float64 cannot hold it exactly")
    return floats


def as_vector(array: NDArray[Any]) -> NDArray[Any]:
    """A row or a column as a plain vector."""
    return array.ravel() if array.ndim == 2 and 1 in array.shape else array


def require_float_sizes(steps: int, dimensions: int) -> None:
    """Refuse a float model of so many pairs of an action and an observation, if it is too large to hold."""
    limits.require(steps, limits.STEP_KINDS, "pairs of an action and an observation")
    limits.require(dimensions, limits.FLOAT_DIMENSIONS, "dimensions in a floating-point model")
    limits.require(steps * dimensions**2, limits.FLOAT_ENTRIES, "operator entries in a floating-point model")


def check_shapes(initial: Shape, operators: Shape, name: str) -> None:
    """Refuse an initial vector and operators whose shapes do not fit each other, or are too large."""
    if len(initial) != 1 or not initial[0]:
        raise ModelError(f"initial has shape {initial}, but must be a vector with at least one entry")
    (size,) = initial
    if len(operators) != 4 or operators[2:] != (size, size):
        places = [str(axis) for axis, length in enumerate(operators) if length == size]
        hint = ""
        if len(operators) == 4 and len(places) >= 2:
            hint = f". Its axes look swapped: those of length k are {' and '.join(places)}, and belong last"
        raise ModelError(
            f"{name} has shape {operators}, but must be {_LAYOUT} with k = {size}, as in initial{hint}"
        )
    if 0 in operators:
        raise ModelError(f"{name} has shape {operators}: a model needs an action and an observation")
    require_float_sizes(operators[0] * operators[1], size)


def check_shape(shape: Shape, wanted: Shape, name: str) -> None:
    """Refuse an array that has not the shape which the operators call for."""
    if shape != wanted:
        hint = ". Its axes look swapped" if sorted(shape) == sorted(wanted) else ""
        raise ModelError(f"{name} has shape {shape}, but the operators call for {wanted}{hint}")


def as_texts(values: object, name: str) -> tuple[str, ...]:
    """A flat list or array of names, as strings."""
    items = values.tolist() if isinstance(values, np.ndarray) else values
    if isinstance(items, str | bytes) or not isinstance(items, Sequence):
        raise ModelError(f"{name} must be a list of names")
    if any(isinstance(item, list) for item in items):
        raise ModelError(f"{name} must be a flat list of names")
    return tuple(item.decode(errors="replace") if isinstance(item, bytes) else str(item) for item in items)


def step_names(
    actions: object, observations: object, shape: Shape
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The names for the first two axes of operators of this shape; numbers where none are given."""

    def names(given: object, count: int, kind: str) -> tuple[str, ...]:
        return numbered(count) if given is None else clean_names(as_texts(given, f"{kind}s"), kind)

    first, second = names(actions, shape[0], "action"), names(observations, shape[1], "observation")
    if (len(first), len(second)) != shape[:2]:
        actions_fit_second_axis = actions is None or len(first) == shape[1]
        observations_fit_first_axis = observations is None or len(second) == shape[0]
        swapped = actions_fit_second_axis and observations_fit_first_axis
        raise ModelError(
            f"the operators have shape {shape}, read as {_LAYOUT}, but there are {len(first)} action names "
            f"and {len(second)} observation names" + (". The first two axes look swapped" if swapped else "")
        )
    return first, second


def _refuse(wrong: NDArray[np.bool_], array: NDArray[Any], name: str, reason: str) -> None:
    """Name the first entry that is marked `wrong`, if there is one."""
    if np.any(wrong):
        place = np.unravel_index(np.argmax(wrong), array.shape)
        raise ModelError(f"{name}[{', '.join(map(str, place))}] is {excerpt(str(array[place]))}: {reason}")
