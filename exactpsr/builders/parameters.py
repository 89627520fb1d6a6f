"""Declaring a model's parameters, and giving them values.

A parameter is a symbol with a range, such as the accuracy `p` of a sensor. The entries of a model that has
parameters are rational functions of them.
"""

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
    """Each parameter, by its name, as a value that can be calculated with."""
    names = [parameter.name for parameter in parameters]
    return dict(zip(names, variables(names), strict=True)) if names else {}


def substitute(system: LinearSystem, values: Mapping[Any, NumberLike]) -> LinearSystem:
    """The system with these parameters fixed. Any others stay symbols."""
    # `changed_alike` also substitutes in the system's copy with its numbers as typed, if it has one.
    return changed_alike(system, partial(_substitute, chosen=_checked_values(system, values)))


def _substitute(system: LinearSystem, chosen: Mapping[str, fmpq]) -> LinearSystem:
    remaining = tuple(parameter for parameter in system.parameters if parameter.name not in chosen)
    # What each old parameter becomes: its number, or a variable among the fewer that remain.
    replacements: dict[str, Scalar] = {**variables_of(remaining), **chosen}
    point = [replacements[parameter.name] for parameter in system.parameters]
    setting = ", ".join(f"{name} = {value!s:.40}" for name, value in chosen.items())

    def evaluated(value: Scalar) -> Scalar:
        try:
            return value.at(point) if isinstance(value, RationalFunction) else value
        except ZeroDivisionError:
            raise ModelError(f"at {setting}, {approximately(value)} divides by zero") from None

    def entry(value: Scalar) -> Scalar:
        """An entry of the process. With hidden states it must be a probability, while a PSR's have signs."""
        result = evaluated(value)
        was_symbolic = isinstance(value, RationalFunction)
        if system.has_hidden_states and was_symbolic and isinstance(result, fmpq) and not 0 <= result <= 1:
            raise ModelError(
                f"at {setting}, the probability {approximately(value)} is {approximately(result)}, "
                "which lies outside [0, 1]"
            )
        return result

    def entries(vector: Vector) -> Vector:
        return {state: result for state, value in vector.items() if (result := entry(value))}

    rewards = system.rewards
    return replace(
        system,
        rewards=None if rewards is None else replace(rewards, values=list(map(evaluated, rewards.values))),
        **mapped_start(system, entries),
        dynamics=tuple(dynamics.map_values(entry) for dynamics in system.dynamics),
        final=entries(system.final),
        parameters=remaining,
    )


def _checked_values(system: LinearSystem, values: Mapping[Any, NumberLike]) -> dict[str, fmpq]:
    """The user's values as exact numbers, by name. Each must be a parameter's, and lie in its range."""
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
