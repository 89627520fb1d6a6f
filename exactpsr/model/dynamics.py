"""The operators `G[a, o]` of one action, kept in factored form."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from flint import fmpq

from exactpsr.algebra.sparse import (
    ONE,
    Indices,
    Scalar,
    SparseMatrix,
    Vector,
    combine,
    in_whole_numbers,
    spans,
    times,
)

# A table keeps its fractions if their common denominator has more bits: whole numbers would be slower.
_MOST_SCALE_BITS = 4_000
# Finding the arrivals at a state takes as long as passing over this many arrivals.
_ARRIVALS_PER_STATE = 4


@dataclass(frozen=True, eq=False)
class Dynamics:
    """An action leads from a state to an *arrival*, which emits an observation and is in some new state:

        G[o][s, s'] = sum of transitions[s, j] * emissions[j, o] over the arrivals j with targets[j] == s'

    In an ordinary POMDP the arrivals are the new states, and the two matrices are T and O. Where the
    observation depends on the old state too, or the system is a PSR, several arrivals share a target.
    """

    transitions: SparseMatrix
    emissions: SparseMatrix
    targets: Indices

    @classmethod
    def ordinary(cls, transitions: SparseMatrix, emissions: SparseMatrix) -> Dynamics:
        return cls(transitions, emissions, np.arange(transitions.shape[1]))

    @classmethod
    def from_operators(cls, operators: Sequence[SparseMatrix]) -> Dynamics:
        """From `G[o]` for each observation."""
        states = operators[0].shape[0]
        offsets = np.cumsum([0] + [len(operator.values) for operator in operators])
        joined = SparseMatrix.from_codes(
            (states, states * len(operators)),
            np.concatenate([operator.rows for operator in operators]),
            np.concatenate([operator.columns + o * states for o, operator in enumerate(operators)]),
            np.concatenate([operator.codes + offsets[o] for o, operator in enumerate(operators)]),
            [value for operator in operators for value in operator.values],
        )
        return cls.side_by_side(joined)

    @classmethod
    def side_by_side(cls, operators: SparseMatrix) -> Dynamics:
        """From the matrix `[G[0] G[1] …]`, with one arrival for each column that is in use."""
        states, width = operators.shape
        used, columns = np.unique(operators.columns, return_inverse=True)
        observations, targets = np.divmod(used, states)
        each = np.arange(len(used))
        return cls(
            SparseMatrix((states, len(used)), operators.rows, columns, operators.codes, operators.values),
            SparseMatrix.from_codes((len(used), width // states), each, observations, 0 * each, [ONE]),
            targets,
        )

    @property
    def is_ordinary(self) -> bool:
        """Whether the arrivals are just the new states."""
        return np.array_equal(self.targets, np.arange(self.transitions.shape[0]))

    def successors(self, row: Mapping[int, Scalar]) -> dict[int, Vector]:
        """`row G[o]` for each observation `o` where that is not zero."""
        terms: dict[int, list[tuple[Scalar, Vector]]] = {}
        for arrival, weight in times(row, self.transitions).items():
            target = int(self.targets[arrival])
            for observation, chance in self.emissions.row(arrival).items():
                terms.setdefault(observation, []).append((weight, {target: chance}))
        return {o: vector for o in sorted(terms) if (vector := combine(terms[o]))}

    def forward(self, row: Mapping[int, Scalar], observation: int) -> Vector:
        """`row G[observation]`."""
        return self.emit(times(row, self.transitions), observation)

    def emit(self, arrived: Mapping[int, Scalar], observation: int) -> Vector:
        """The second half of `forward`, for callers that share the first among observations."""
        chances = self.emissions.transposed.row(observation)
        return combine(
            (arrived[j], {int(self.targets[j]): chances[j]}) for j in arrived.keys() & chances.keys()
        )

    def backward(self, observation: int, column: Mapping[int, Scalar]) -> Vector:
        """`G[observation] column`."""
        chances = self.emissions.transposed.row(observation)
        if len(chances) <= _ARRIVALS_PER_STATE * len(column):
            arrivals = list(chances)
        else:
            arrivals = [j for state in column for j in self._arrivals_at.row(state) if j in chances]
        pairs = zip(arrivals, self.targets[arrivals].tolist(), strict=True)
        weighted = {j: chances[j] * column[target] for j, target in pairs if target in column}
        return times(weighted, self.transitions.transposed)

    @cached_property
    def _arrivals_at(self) -> SparseMatrix:
        """A row for each state, with a 1 at each arrival that has it as its target."""
        each = np.arange(len(self.targets))
        return SparseMatrix.from_codes(
            (self.transitions.shape[0], len(each)), self.targets, each, 0 * each, [ONE]
        )

    @cached_property
    def whole(self) -> tuple[Dynamics, fmpq]:
        """These dynamics with whole entries, and the factor by which their operators are then too large."""
        tables = (self.transitions, self.emissions)
        parts = [in_whole_numbers(dict(enumerate(table.values)), _MOST_SCALE_BITS) for table in tables]
        moving, emitting = (
            SparseMatrix(table.shape, table.rows, table.columns, table.codes, list(values.values()))
            for table, (values, _) in zip(tables, parts, strict=True)
        )
        return Dynamics(moving, emitting, self.targets), 1 / (parts[0][1] * parts[1][1])

    def map_values(self, convert: Callable[[Scalar], Scalar]) -> Dynamics:
        return Dynamics(
            self.transitions.map_values(convert), self.emissions.map_values(convert), self.targets
        )

    def paths(self) -> tuple[Indices, Indices]:
        """Every way to take a step, as an entry of `transitions` and an entry of `emissions` that meet."""
        first = np.searchsorted(self.emissions.rows, np.arange(self.emissions.shape[0] + 1))
        arrivals = self.transitions.columns
        return spans(first[arrivals], np.diff(first)[arrivals])
