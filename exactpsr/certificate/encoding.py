"""Models, numbers and spaces as the JSON values of proofs/specification.md."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from exactpsr.algebra.exact import Subspace
from exactpsr.algebra.functions import RationalFunction
from exactpsr.algebra.sparse import Indices, Scalar, SparseMatrix, Vector
from exactpsr.certificate.checker import FORMAT, VERSION
from exactpsr.model.system import LinearSystem

Record: TypeAlias = dict[str, Any]


def header(kind: str) -> Record:
    """The three keys with which every certificate begins."""
    return {"format": FORMAT, "version": VERSION, "kind": kind}


def number(value: Scalar) -> Any:
    """A rational as its text, or a rational function as two lists of `[coefficient, *exponents]`."""
    if not isinstance(value, RationalFunction):
        return str(value)
    parts = {"numerator": value.numerator, "denominator": value.denominator}
    return {
        key: [[str(coefficient), *map(int, powers)] for powers, coefficient in polynomial.terms()]
        for key, polynomial in parts.items()
    }


def matrix(table: SparseMatrix, listed: Callable[[Indices], list[int]] = np.ndarray.tolist) -> Record:
    """A matrix whose cell i holds `numbers[codes[i]]` at `(rows[i], columns[i])`.

    `listed` turns an array of indices into a list. `model` passes one that takes less memory.
    """
    return {
        "numbers": list(map(number, table.values)),
        "rows": listed(table.rows),
        "columns": listed(table.columns),
        "codes": table.codes.tolist(),
    }


def space(subspace: Subspace) -> Record:
    """A reduced echelon basis, whose row i is 1 at `pivots[i]`, plus row i of the matrix `rest`."""
    return {"pivots": list(subspace.pivots), "rest": matrix(subspace.rest)}


def model(system: LinearSystem, *, rewards: bool = False) -> Record:
    """The model that a certificate is about. `rewards` adds each action's expected reward by state."""
    # Python makes a new object for each large integer. So all the lists share one object for each index, and
    # an entry takes 8 bytes and not 40.
    widest = max(len(system.states), *(max(dynamics.emissions.shape) for dynamics in system.dynamics))
    index_objects = np.arange(widest).astype(object)

    def listed(indices: Indices) -> list[int]:
        shared: list[int] = index_objects[indices].tolist()
        return shared

    def vector(entries: Vector) -> list[Any]:
        return [number(entries[state]) if state in entries else "0" for state in range(len(system.states))]

    return {
        "states": list(system.states),
        "actions": list(system.actions),
        "observations": list(system.observations),
        "parameters": [parameter.name for parameter in system.parameters],
        "start": vector(system.start),
        "final": vector(system.final),
        "dynamics": [
            {
                "transitions": matrix(dynamics.transitions, listed),
                "emissions": matrix(dynamics.emissions, listed),
                "targets": listed(dynamics.targets),
            }
            for dynamics in system.dynamics
        ],
        "rewards": list(map(vector, system.expected_rewards)) if rewards else None,
    }
