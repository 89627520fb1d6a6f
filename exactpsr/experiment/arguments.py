"""Counts and names as users give them to `simulate`, `learn` and `crosscheck`."""

from __future__ import annotations

import csv
from collections.abc import Iterable
from numbers import Integral
from typing import Any

from exactpsr import limits
from exactpsr.arguments import whole_number
from exactpsr.model.alphabet import clean_names, numbered


def read_steps(value: object) -> int:
    steps = whole_number(value, "the number of steps")
    limits.require(steps, limits.LOG_STEPS, "steps")
    return steps


def read_list(value: Any) -> list[Any]:
    """One item, several, or text with commas between them."""
    if isinstance(value, str):
        return [item.strip() for row in csv.reader(value.splitlines(), skipinitialspace=True) for item in row]
    return list(value) if isinstance(value, Iterable) else [value]


def read_names(value: Any, kind: str) -> tuple[str, ...] | None:
    """A list of names, or how many numbered ones there are."""
    if value is None:
        return None
    if isinstance(value, Integral) or (isinstance(value, str) and value.strip().isdecimal()):
        count = whole_number(value, f"the number of {kind}s")
        limits.require(count, limits.LOG_NAMES, f"{kind}s")
        return numbered(count)
    return clean_names(read_list(value), kind)
