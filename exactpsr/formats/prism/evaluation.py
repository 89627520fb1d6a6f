"""The exact values of a PRISM expression in many states at once.

An expression that `is_integral` is computed on arrays of machine integers. Any other is computed in exact
numbers, once for each combination of values that its operands take.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exactpsr.algebra.sparse import Indices
from exactpsr.formats.prism.expressions import COMPARISONS, Expression, compute
from exactpsr.formats.prism.tables import Column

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
    # The operand is a whole number already.
    "floor": np.asarray,
    "ceil": np.asarray,
    "mod": np.mod,
    "pow": np.power,
}


def values_in_states(
    expression: Expression, variables: Mapping[str, NDArray[Any]], states: Indices
) -> Column:
    """An expression's value in each of the `states`. In state `s`, `x` has the value `variables["x"][s]`."""
    if expression.operator in ("literal", "parameter"):
        return Column(np.zeros_like(states), [expression.value])
    if expression.is_integral:
        values, codes = np.unique(_integral_values(expression, variables, states), return_inverse=True)
        return Column(codes, values.tolist())
    operands = [values_in_states(operand, variables, states) for operand in expression.operands]
    combination_of, first_states = distinct_combinations(operands)
    # For each operand, its value in each combination.
    arguments = [Column(codes[first_states], values).array() for codes, values in operands]
    results = Column.of([compute(expression.operator, each) for each in zip(*arguments, strict=True)])
    return Column(results.codes[combination_of], results.values)


def distinct_combinations(columns: Sequence[Column]) -> tuple[Indices, Indices]:
    """Number the combinations of values that several columns have in one state.

    Returns each state's combination, and each combination's first state.
    """
    combination_of = np.zeros_like(columns[0].codes)
    for codes, values in columns:
        # Numbering afresh after each column keeps the keys from overflowing.
        keys = combination_of * len(values) + codes
        _, first_states, combination_of = np.unique(keys, return_index=True, return_inverse=True)
    return combination_of, first_states


def _integral_values(expression: Expression, variables: Mapping[str, NDArray[Any]], states: Indices) -> Any:
    """The array of an integral expression's values in the `states`, or a literal's one value."""
    if expression.operator == "literal":
        return expression.value
    if expression.operator == "variable":
        return variables[expression.value.name][states]
    operands = [_integral_values(operand, variables, states) for operand in expression.operands]
    return _ON_ARRAYS[expression.operator](*operands)
