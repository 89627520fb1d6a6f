"""Models, numbers and spaces as the JSON values of proofs/specification.md."""

from __future__ import annotations

from typing import Any, TypeAlias

from exactpsr.algebra.exact import Subspace
from exactpsr.algebra.functions import RationalFunction
from exactpsr.algebra.sparse import Scalar, SparseMatrix, Vector
from exactpsr.certificate.checker import FORMAT, VERSION
from exactpsr.model.system import LinearSystem

Record: TypeAlias = dict[str, Any]


def header(kind: str) -> Record:
    return {"format": FORMAT, "version": VERSION, "kind": kind}


def number(value: Scalar) -> Any:
    if not isinstance(value, RationalFunction):
        return str(value)
    parts = {"numerator": value.numerator, "denominator": value.denominator}
    return {
        key: [[str(coefficient), *map(int, powers)] for powers, coefficient in polynomial.terms()]
        for key, polynomial in parts.items()
    }


def matrix(table: SparseMatrix) -> Record:
    return {
        "numbers": list(map(number, table.values)),
        "rows": table.rows.tolist(),
        "columns": table.columns.tolist(),
        "codes": table.codes.tolist(),
    }


def space(subspace: Subspace) -> Record:
    return {"pivots": list(subspace.pivots), "rest": matrix(subspace.rest)}


def model(system: LinearSystem, *, rewards: bool = False) -> Record:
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
                "transitions": matrix(dynamics.transitions),
                "emissions": matrix(dynamics.emissions),
                "targets": dynamics.targets.tolist(),
            }
            for dynamics in system.dynamics
        ],
        "rewards": list(map(vector, system.expected_rewards)) if rewards else None,
    }
