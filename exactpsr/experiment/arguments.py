"""Counts and names as users give them to `simulate`, `learn` and `crosscheck`."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from exactpsr import limits
from exactpsr.arguments import comma_separated, whole_number
from exactpsr.errors import InputError


def read_steps(value: object) -> int:
    """A number of steps to sample."""
    steps = whole_number(value, "the number of steps")
    limits.require(steps, limits.LOG_STEPS, "steps")
    return steps


def read_confidence(value: float | str) -> float:
    """The level of a confidence interval."""
    with suppress(TypeError, ValueError):
        if 0 < float(value) < 1:
            return float(value)
    raise InputError(f"the confidence must be a number between 0 and 1, such as 0.95, not {value!r:.60}")


def read_list(value: Any) -> list[Any]:
    """One item, several, or text with commas between them."""
    if isinstance(value, str):
        return comma_separated(value)
    return list(value) if isinstance(value, Iterable) else [value]
