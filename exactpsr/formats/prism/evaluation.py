"""The exact values of an expression in many states at once."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from exactpsr.algebra.sparse import Indices
from exactpsr.formats.prism.expressions import COMPARISONS, ExactValue, Expression, compute

# The operators of integral expressions, on arrays.
_ON_ARRAYS: dict[str, Callable[..., Any]] = {
    **COMPARISONS,
    "?": np.where,
    "!": np.logical_not,
    "&": np.logical_and,
    "|": np.logical_or,
    "negative": np.negative,
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
    "floor": np.asarray,
    "ceil": np.asarray,
    "mod": np.mod,
    "pow": np.power,
}


class Column(NamedTuple):
    """A value for each of some states, as `codes` into the distinct `values`."""

    codes: Indices
    values: list[ExactValue]

    @classmethod
    def of_array(cls, array: NDArray[Any]) -> Column:
        values, codes = np.unique(array, return_inverse=True)
        return cls(codes, values.tolist())

    def array(self) -> NDArray[np.object_]:
        """The value in each state."""
        return np.fromiter(self.values, dtype=object)[self.codes]

    def test(self, predicate: Callable[[ExactValue], bool]) -> NDArray[np.bool_]:
        """In which states the value has a property."""
        return np.fromiter(map(predicate, self.values), dtype=bool)[self.codes]


def evaluate(expression: Expression, variables: Mapping[str, NDArray[Any]], states: Indices) -> Column:
    """An expression's value in each of the `states`, which index the `variables`' arrays of values.

    What machine integers compute without error is done on whole arrays. The rest is done in exact numbers.
    """
    if expression.operator == "literal":
        return Column(np.zeros_like(states), [expression.value])
    if expression.operator == "parameter":
        import sympy

        return Column(np.zeros_like(states), [sympy.Symbol(expression.value)])
    if expression.is_integral:
        return Column.of_array(_integral_values(expression, variables, states))
    operands = [evaluate(operand, variables, states) for operand in expression.operands]
    # The operator is applied once to each distinct combination of its operands.
    combination, examples = distinct_combinations([operand.codes for operand in operands])
    arguments = [[operand.values[code] for code in operand.codes[examples].tolist()] for operand in operands]
    results = [compute(expression.operator, each) for each in zip(*arguments, strict=True)]
    code_of = {value: code for code, value in enumerate(dict.fromkeys(results))}
    return Column(np.array([code_of[value] for value in results], dtype=np.int64)[combination], list(code_of))


def distinct_combinations(columns: Sequence[Indices]) -> tuple[Indices, Indices]:
    """For each state, the number of its combination of codes. And for each combination, its first state."""
    combination = np.zeros_like(columns[0])
    for codes in columns:
        # Numbering afresh after each column keeps the keys from overflowing.
        keys = combination * (codes.max(initial=0) + 1) + codes
        _, examples, combination = np.unique(keys, return_index=True, return_inverse=True)
    return combination, examples


def _integral_values(expression: Expression, variables: Mapping[str, NDArray[Any]], states: Indices) -> Any:
    """The array of an integral expression's values in the `states`, or a literal's one value."""
    if expression.operator == "literal":
        return expression.value
    if expression.operator == "variable":
        return variables[expression.value.name][states]
    operands = [_integral_values(operand, variables, states) for operand in expression.operands]
    return _ON_ARRAYS[expression.operator](*operands)
