"""The matrices `G[a, o]` of one action `a`, kept in factored form.

`G[a, o][s, s']` is the probability of moving from `s` to `s'` and seeing `o`. To hold one matrix for each
observation would repeat the transitions in every one, so transitions and emissions are held apart.

Each is a `SparseMatrix`, which lists the row, the column and the *code* of every non-zero entry. A code is an
index into the matrix's `values`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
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

    transitions: SparseMatrix  # [state, arrival]
    emissions: SparseMatrix  # [arrival, observation]
    targets: Indices  # [arrival]

    @classmethod
    def ordinary(cls, transitions: SparseMatrix, emissions: SparseMatrix) -> Dynamics:
        """From an ordinary POMDP's `T[s][s']` and `O[s'][o]`."""
        return cls(transitions, emissions, np.arange(transitions.shape[1]))

    @classmethod
    def from_operators(cls, operators: Sequence[SparseMatrix]) -> Dynamics:
        """From `G[o]` for each observation."""
        states = operators[0].shape[0]
        # Each operator's codes are shifted past the values of those before it.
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
        """From the matrix `[G[0] G[1] …]`, whose columns are pairs of an observation and a new state.

        Each column that is in use becomes an arrival, which surely shows its observation.
        """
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
        # Both are by arrival: the chance of getting there, and that of then seeing the observation.
        arrived, chances = times(row, self.transitions), self.emissions.transposed.row(observation)
        return combine(
            (arrived[j], {int(self.targets[j]): chances[j]}) for j in arrived.keys() & chances.keys()
        )

    def backward(self, observation: int, column: Mapping[int, Scalar]) -> Vector:
        """`G[observation] column`."""
        chances = self.emissions.transposed.row(observation)
        # Only arrivals count that can show the observation, and lie in a state of the column. They are sought
        # from whichever side has fewer, so that a long chain of sparse columns does not take quadratic time.
        # For a test of 4,000 steps in such a chain, that is 0.02 s in place of 0.9 s.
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
    def without_fractions(self) -> tuple[Dynamics, fmpq]:
        """Dynamics in whole numbers, whose operators are these times some factor, and that factor.

        Transitions in halves and emissions in twentieths give the factor 40.
        """
        (moves, move_scale), (emissions, emission_scale) = map(_whole, (self.transitions, self.emissions))
        return Dynamics(moves, emissions, self.targets), 1 / (move_scale * emission_scale)

    def map_values(self, convert: Callable[[Scalar], Scalar]) -> Dynamics:
        return Dynamics(
            self.transitions.map_values(convert), self.emissions.map_values(convert), self.targets
        )

    def paths(self) -> tuple[Indices, Indices]:
        """Every way to take a step: an entry of `transitions`, and one of `emissions` at the same arrival."""
        return self.emissions.entries_in_rows(self.transitions.columns)

    @property
    def path_count(self) -> int:
        """How many `paths` there are, found without listing them."""
        emissions_by_arrival = np.bincount(self.emissions.rows, minlength=len(self.targets))
        return int(emissions_by_arrival[self.transitions.columns].sum())


def _whole(table: SparseMatrix) -> tuple[SparseMatrix, fmpq]:
    """The table in whole numbers, and the scale that gives it back."""
    values, scale = in_whole_numbers(dict(enumerate(table.values)), _MOST_SCALE_BITS)
    return replace(table, values=list(values.values())), scale
