"""Declaring a model's parameters, and giving them values."""

from __future__ import annotations

import keyword
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from flint import fmpq

from exactpsr import limits
from exactpsr.algebra.functions import RationalFunction, variables
from exactpsr.algebra.sparse import Scalar, Vector
from exactpsr.builders.numbers.numerals import approximately
from exactpsr.builders.numbers.python_values import NumberLike, to_rational
from exactpsr.errors import InputError, ModelError
from exactpsr.model.alphabet import excerpt, some
from exactpsr.model.system import LinearSystem, Parameter, changed_alike, mapped_start

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]*")


def declare(ranges: Iterable[tuple[str, NumberLike, NumberLike]]) -> tuple[Parameter, ...]:
    """Checked parameters, from each one's name and the two ends of its range."""
    parameters: dict[str, Parameter] = {}
    for name, *ends in ranges:
        if not _NAME.fullmatch(name) or keyword.iskeyword(name):
            raise ModelError(
                f"{excerpt(name)} cannot name a parameter: use an ASCII letter, then letters, digits or _, "
                "and no keyword of Python"
            )
        if name in parameters:
            raise ModelError(f"the parameter {name} is declared twice")
        low, high = (to_rational(end, f"the range of {name}") for end in ends)
        if low >= high:
            raise ModelError(f"the range of {name} must run from a lower number to a higher one")
        parameters[name] = Parameter(name, low, high)
        limits.require(len(parameters), limits.PARAMETERS, "parameters")
    return tuple(parameters.values())


def variables_of(parameters: Sequence[Parameter]) -> dict[str, RationalFunction]:
    names = [parameter.name for parameter in parameters]
    return dict(zip(names, variables(names), strict=True)) if names else {}


def substitute(system: LinearSystem, values: Mapping[Any, NumberLike]) -> LinearSystem:
    """The system with these parameters fixed. Any others stay symbols."""
    return changed_alike(system, partial(_substitute, chosen=_checked_values(system, values)))


def _substitute(system: LinearSystem, chosen: Mapping[str, fmpq]) -> LinearSystem:
    remaining = tuple(parameter for parameter in system.parameters if parameter.name not in chosen)
    meanings: dict[str, Scalar] = {**variables_of(remaining), **chosen}
    point = [meanings[parameter.name] for parameter in system.parameters]
    setting = ", ".join(f"{name} = {value!s:.40}" for name, value in chosen.items())

    def convert(value: Scalar, probability: bool = system.has_hidden_states) -> Scalar:
        if not isinstance(value, RationalFunction):
            return value
        try:
            result: Scalar = value.at(point)
        except ZeroDivisionError:
            raise ModelError(f"at {setting}, {approximately(value)} divides by zero") from None
        if probability and isinstance(result, fmpq) and not 0 <= result <= 1:
            raise ModelError(
                f"at {setting}, the probability {approximately(value)} is {approximately(result)}, "
                "which lies outside [0, 1]"
            )
        return result

    def convert_vector(vector: Vector) -> Vector:
        return {state: result for state, value in vector.items() if (result := convert(value))}

    rewards = system.rewards
    if rewards is not None:
        rewards = replace(rewards, values=list(map(partial(convert, probability=False), rewards.values)))
    return replace(
        system,
        **mapped_start(system, convert_vector),
        dynamics=tuple(dynamics.map_values(convert) for dynamics in system.dynamics),
        final=convert_vector(system.final),
        rewards=rewards,
        parameters=remaining,
    )


def _checked_values(system: LinearSystem, values: Mapping[Any, NumberLike]) -> dict[str, fmpq]:
    if not isinstance(values, Mapping):
        raise InputError(f"values map parameters to numbers, as in {{'p': '17/20'}}, not {values!r:.60}")
    declared = {parameter.name: parameter for parameter in system.parameters}
    chosen = {}
    for key, item in values.items():
        name = str(key)
        if name not in declared:
            known = f"it has {some(list(declared), limits.PARAMETERS)}" if declared else "it has none"
            raise ModelError(f"{system.name} has no parameter {excerpt(name)}: {known}")
        _, low, high = declared[name]
        chosen[name] = to_rational(item, f"the value of {name}")
        if not low <= chosen[name] <= high:
            raise ModelError(f"{name} = {chosen[name]!s:.40} is outside its range, [{low}, {high}]")
    return chosen
