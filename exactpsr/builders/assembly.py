"""From coded tables to `Dynamics` and back: what readers, builders and writers share."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from flint import fmpq

from exactpsr.algebra.sparse import ONE, ZERO, Indices, Scalar, SparseMatrix, Vector, combine, dot, spans
from exactpsr.builders.numbers.rows import distinct_rows
from exactpsr.errors import ModelError
from exactpsr.model.alphabet import excerpt
from exactpsr.model.dynamics import Dynamics
from exactpsr.model.system import LinearSystem


class Cells(NamedTuple):
    """The non-zero entries of a table, sorted by row and then column, as codes into a list of values."""

    rows: Indices
    columns: Indices
    codes: Indices

    def matrix(self, first: int, shape: tuple[int, int], values: Sequence[Scalar]) -> SparseMatrix:
        """The block of rows that begins at `first`."""
        block = slice(*np.searchsorted(self.rows, (first, first + shape[0])))
        return SparseMatrix.from_codes(
            shape, self.rows[block] - first, self.columns[block], self.codes[block], values
        )

    def vector(self, values: Sequence[Scalar]) -> Vector:
        """A table of one row."""
        return dict(zip(self.columns.tolist(), map(values.__getitem__, self.codes.tolist()), strict=True))


def select_rows(matrix: SparseMatrix, rows: Indices) -> SparseMatrix:
    """The matrix of these rows, which may repeat."""
    first, last = (np.searchsorted(matrix.rows, rows, side) for side in ("left", "right"))
    owners, entries = spans(first, last - first)
    shape = (len(rows), matrix.shape[1])
    return SparseMatrix.from_codes(
        shape, owners, matrix.columns[entries], matrix.codes[entries], matrix.values
    )


def occurrences(keys: Indices) -> Indices:
    """For each key, how often it has occurred before."""
    order = np.argsort(keys, kind="stable")
    earlier = np.empty_like(order)
    earlier[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return earlier


def all_ones(states: int) -> Vector:
    return dict.fromkeys(range(states), ONE)


def from_moves(
    transitions: SparseMatrix, emissions: SparseMatrix, targets: Indices | None = None
) -> Dynamics:
    """Dynamics in which entry `i` of `transitions` emits by row `i` of `emissions`.

    Moves into one column that emit alike share an arrival, so the result is ordinary whenever it can be.
    `targets` gives the state of each column, where that is not the column itself.
    """
    states = transitions.shape[0]
    bounds = np.searchsorted(emissions.rows, np.arange(emissions.shape[0] + 1))
    # Moves are of one kind if they emit alike, and an arrival is a pair of a column and a kind.
    kinds, first_of_kind = distinct_rows(bounds, emissions.codes * emissions.shape[1] + emissions.columns)
    arrivals, columns = np.unique(transitions.columns * len(first_of_kind) + kinds, return_inverse=True)
    reached, kind = np.divmod(arrivals, len(first_of_kind))
    reached = reached if targets is None else targets[reached]
    emitting = first_of_kind[kind]
    if np.bincount(reached).max() == 1:
        # A state that no move reaches borrows the first move's row, which changes no probability.
        by_state = np.zeros(states, dtype=np.int64)
        by_state[reached] = emitting
        columns, emitting, reached = reached[columns], by_state, np.arange(states)
    return Dynamics(
        SparseMatrix.from_codes(
            (states, len(emitting)), transitions.rows, columns, transitions.codes, transitions.values
        ),
        select_rows(emissions, emitting),
        reached,
    )


def moves_of(dynamics: Dynamics) -> Iterator[tuple[int, int, Scalar, Vector]]:
    """Each state, a state that can follow it, the chance of that, and the observation's distribution then."""
    emissions, targets = dynamics.emissions.by_row, dynamics.targets.tolist()
    for state, row in enumerate(dynamics.transitions.by_row):
        ways: dict[int, list[tuple[Scalar, Vector]]] = {}
        for arrival, chance in row.items():
            ways.setdefault(targets[arrival], []).append((chance, emissions[arrival]))
        for target in sorted(ways):
            joint = combine(ways[target])
            if total := sum(joint.values(), ZERO):
                yield state, target, total, {o: joint[o] / total for o in sorted(joint)}


def require_process(system: LinearSystem) -> None:
    """Refuse a system whose probabilities do not sum to 1 or, if it has hidden states, lie outside [0, 1]."""
    tables = [table.values for d in system.dynamics for table in (d.transitions, d.emissions)]
    for table in [system.start.values(), *tables] if system.has_hidden_states else ():
        for value in table:
            if isinstance(value, fmpq) and not 0 <= value <= 1:
                raise ModelError(f"{excerpt(str(value))} is not a probability")
    if dot(system.start, system.final) != ONE:
        raise ModelError("the initial vector gives the empty test a probability other than 1")
    # Each action must keep the final vector: sum(G[action]) @ final == final. This is checked on codes,
    # so that the many rows that are alike cost one exact sum.
    finals = SparseMatrix.from_rows([system.final], len(system.states))
    final_values, final_of = [*finals.values, ZERO], np.full(len(system.states), len(finals.values))
    final_of[finals.columns] = finals.codes
    for action, dynamics in zip(system.actions, system.dynamics, strict=True):
        emissions, transitions = dynamics.emissions, dynamics.transitions
        code_of, totals = _row_sums(emissions, final_of[dynamics.targets[emissions.rows]], final_values)
        sum_of, sums = _row_sums(transitions, code_of[transitions.columns], totals)
        _, examples = np.unique(sum_of * len(final_values) + final_of, return_index=True)
        for state in np.sort(examples).tolist():
            if sums[sum_of[state]] != final_values[final_of[state]]:
                name = system.states[state]
                raise ModelError(f"the probabilities after the action {action}, from {name}, do not sum to 1")


def _row_sums(
    matrix: SparseMatrix, codes: Indices, weights: Sequence[Scalar]
) -> tuple[Indices, list[Scalar]]:
    """Each row's sum with entry `i` weighted by `weights[codes[i]]`, as codes into a list of sums."""
    bounds = np.searchsorted(matrix.rows, np.arange(matrix.shape[0] + 1))
    kinds, examples = distinct_rows(bounds, matrix.codes * len(weights) + codes)
    rows = (slice(bounds[row], bounds[row + 1]) for row in examples.tolist())
    terms = (zip(matrix.codes[row].tolist(), codes[row].tolist(), strict=True) for row in rows)
    return kinds, [
        sum((matrix.values[value] * weights[weight] for value, weight in row), ZERO) for row in terms
    ]
