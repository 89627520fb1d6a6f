"""From tables of codes to `Dynamics` and back: what readers, builders and writers share.

A *code* is an index into a list of exact values. A *move* is a non-zero entry of an action's transitions. It
leads to an *arrival*, which is a new state together with the distribution of what is seen on getting there.

One action's `Dynamics` has `transitions` (states × arrivals), `emissions` (arrivals × observations), and in
`targets` each arrival's state.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from flint import fmpq
from numpy.typing import ArrayLike

from exactpsr.algebra.sparse import ONE, ZERO, Indices, Scalar, SparseMatrix, Vector, combine, dot
from exactpsr.builders.numbers.rows import distinct_rows
from exactpsr.builders.numbers.table import NumberTable
from exactpsr.errors import ModelError
from exactpsr.model.alphabet import excerpt
from exactpsr.model.dynamics import Dynamics
from exactpsr.model.rewards import ANY, Rewards
from exactpsr.model.system import LinearSystem, start_and_step_values


class Cells(NamedTuple):
    """The non-zero entries of a table, sorted by row and then column, as codes into a list of values."""

    rows: Indices
    columns: Indices
    codes: Indices

    @classmethod
    def listed(cls, entries: Sequence[tuple[int, int, int]]) -> Cells:
        """From the row, the column and the code of each entry."""
        return cls(*np.array(entries, dtype=np.int64).reshape(-1, 3).T)

    def matrix(self, first: int, shape: tuple[int, int], values: Sequence[Scalar]) -> SparseMatrix:
        """The `shape[0]` rows from the row `first` on, such as one action's part of a table of all."""
        block = slice(*np.searchsorted(self.rows, (first, first + shape[0])))
        return SparseMatrix.from_codes(
            shape, self.rows[block] - first, self.columns[block], self.codes[block], values
        )

    def vector(self, values: Sequence[Scalar]) -> Vector:
        """The entries of a table that has one row."""
        return dict(zip(self.columns.tolist(), map(values.__getitem__, self.codes.tolist()), strict=True))


def select_rows(matrix: SparseMatrix, rows: Indices) -> SparseMatrix:
    """The matrix whose row `i` is the row `rows[i]` of `matrix`."""
    new_rows, entries = matrix.entries_in_rows(rows)
    shape = (len(rows), matrix.shape[1])
    return SparseMatrix.from_codes(
        shape, new_rows, matrix.columns[entries], matrix.codes[entries], matrix.values
    )


def occurrences(keys: Indices) -> Indices:
    """For each key, how often it has occurred before: [7, 3, 7, 7] gives [0, 0, 1, 2]."""
    order = np.argsort(keys, kind="stable")
    earlier = np.empty_like(order)
    earlier[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return earlier


def all_ones(states: int) -> Vector:
    """The final vector of a POMDP, which adds up the probabilities of its states."""
    return dict.fromkeys(range(states), ONE)


def from_moves(
    transitions: SparseMatrix, emissions: SparseMatrix, targets: Indices | None = None
) -> Dynamics:
    """The dynamics in which the move `i` of `transitions` shows observations by the row `i` of `emissions`.

    A column of `transitions` is a new state or, if `targets` is given, leads to the state `targets[column]`.
    Moves into one column with equal emissions share an arrival. If that leaves at most one arrival in each
    state, the result is an ordinary POMDP, whose arrivals are its states. So a state gets two arrivals if,
    say, entering it from the left shows `bump` and entering it from the right does not.
    """
    size = transitions.shape[0]
    # Two moves are of one *kind* if their emissions have the same codes for the same observations.
    kind_of_move, move_of_kind = _alike_rows(
        emissions, emissions.codes * emissions.shape[1] + emissions.columns
    )
    kinds = len(move_of_kind)
    # An arrival is a column together with a kind, held as the one number `column * kinds + kind`.
    arrivals, arrival_of_move = np.unique(transitions.columns * kinds + kind_of_move, return_inverse=True)
    # For each arrival: its state, and a row of `emissions` that it can use.
    states = arrivals // kinds if targets is None else targets[arrivals // kinds]
    emission_rows = move_of_kind[arrivals % kinds]
    if np.bincount(states).max() == 1:
        # A state that no move reaches borrows the first move's row, which changes no probability.
        row_of_state = np.zeros(size, dtype=np.int64)
        row_of_state[states] = emission_rows
        arrival_of_move, emission_rows, states = states[arrival_of_move], row_of_state, np.arange(size)
    moves = SparseMatrix.from_codes(
        (size, len(states)), transitions.rows, arrival_of_move, transitions.codes, transitions.values
    )
    return Dynamics(moves, select_rows(emissions, emission_rows), states)


def from_stacked(
    transitions: Cells, emissions: Cells, shape: tuple[int, int, int], values: Sequence[Scalar], by_move: bool
) -> tuple[Dynamics, ...]:
    """Each action's dynamics, from two tables in which one action's rows follow another's.

    `shape` counts the actions, the states and the observations. The emissions have a row for each entry of
    the transitions if `by_move`, or else for each new state.
    """
    actions, states, observations = shape
    dynamics, first_row = [], 0
    for action in range(actions):
        T = transitions.matrix(action * states, (states, states), values)
        height = len(T.rows) if by_move else states
        O = emissions.matrix(first_row, (height, observations), values)
        dynamics.append(from_moves(T, O) if by_move else Dynamics.ordinary(T, O))
        first_row += height
    return tuple(dynamics)


def rewards_of_steps(codes: Indices, axes: Sequence[Indices | None], numbers: NumberTable) -> Rewards:
    """A rule for each step whose reward is not 0. `codes` holds each step's reward, as a code in `numbers`.

    `axes` holds the steps' actions, states, new states and observations. One that is None, or is left off at
    the end, does not matter and gets wildcards.
    """
    paid = np.flatnonzero(codes)
    patterns = np.full((len(paid), 4), ANY)
    for axis, indices in enumerate(axes):
        patterns[:, axis] = ANY if indices is None else indices[paid]
    return Rewards(patterns, *numbers.compact(codes[paid]))


def with_new_moves(
    dynamics: Dynamics,
    states: int,
    observations: int,
    *,
    sources: ArrayLike,
    chances: Sequence[Scalar],
    targets: ArrayLike,
    seen: ArrayLike,
) -> Dynamics:
    """The dynamics, enlarged to so many `states` and `observations`, with further moves.

    The new move `i` leads from `sources[i]` to `targets[i]` with the probability `chances[i]`, and surely
    shows the observation `seen[i]`. Each gets an arrival of its own.
    """
    arrivals = len(dynamics.targets) + len(chances)
    added = np.arange(len(dynamics.targets), arrivals)
    return Dynamics(
        dynamics.transitions.extended((states, arrivals), sources, added, chances),
        dynamics.emissions.extended((arrivals, observations), added, seen, [ONE] * len(added)),
        np.append(dynamics.targets, targets),
    )


def moves_of(dynamics: Dynamics) -> Iterator[tuple[int, int, Scalar, Vector]]:
    """`(s, s', T[s][s'], O[s][s'])` for each pair of states that the action links.

    The arrivals in one state are merged, and `O[s][s']` is the distribution of the observation given both.
    """
    emissions, targets = dynamics.emissions.by_row, dynamics.targets.tolist()
    for state, row in enumerate(dynamics.transitions.by_row):
        # For each new state, the chance and the emissions of each arrival in it.
        arrivals: dict[int, list[tuple[Scalar, Vector]]] = {}
        for arrival, chance in row.items():
            arrivals.setdefault(targets[arrival], []).append((chance, emissions[arrival]))
        for target in sorted(arrivals):
            joint = combine(arrivals[target])
            if total := sum(joint.values(), ZERO):
                yield state, target, total, {o: joint[o] / total for o in sorted(joint)}


def require_process(system: LinearSystem) -> None:
    """Refuse a system whose probabilities do not sum to 1 or, if it has hidden states, lie outside [0, 1].

    They sum to 1 if `start @ final == 1` and each action keeps the final vector:
    `sum(G[action, o] for each o) @ final == final`.
    """
    if system.has_hidden_states:
        for value in start_and_step_values(system):
            if isinstance(value, fmpq) and not 0 <= value <= 1:
                raise ModelError(f"{excerpt(str(value))} is not a probability")
    if dot(system.start, system.final) != ONE:
        raise ModelError("the initial vector gives the empty test a probability other than 1")
    final = _Coded.of(system.final, len(system.states))
    for action, dynamics in zip(system.actions, system.dynamics, strict=True):
        emissions, transitions = dynamics.emissions, dynamics.transitions
        # `sum(G[action, o] for each o) @ final`, in two halves: for each arrival, and then for each state.
        by_arrival = _row_sums(emissions, final.at(dynamics.targets[emissions.rows]))
        by_state = _row_sums(transitions, by_arrival.at(transitions.columns))
        # States with the same codes on both sides need only one exact comparison, so the first is taken.
        _, states = np.unique(by_state.codes * len(final.values) + final.codes, return_index=True)
        for state in np.sort(states).tolist():
            if by_state.values[by_state.codes[state]] != final.values[final.codes[state]]:
                name = system.states[state]
                raise ModelError(f"the probabilities after the action {action}, from {name}, do not sum to 1")


class _Coded(NamedTuple):
    """The vector whose entry `i` is `values[codes[i]]`."""

    codes: Indices
    values: Sequence[Scalar]

    @classmethod
    def of(cls, vector: Vector, size: int) -> _Coded:
        row = SparseMatrix.from_rows([vector], size)
        codes = np.full(size, len(row.values))
        codes[row.columns] = row.codes
        return cls(codes, [*row.values, ZERO])

    def at(self, positions: Indices) -> _Coded:
        return _Coded(self.codes[positions], self.values)


def _row_sums(matrix: SparseMatrix, weights: _Coded) -> _Coded:
    """The sum of each row, where `weights` has a factor for each non-zero entry of the matrix.

    Rows that are alike cost one exact sum. Summing every row doubled the time to load 20,000 states.
    """
    kind_of_row, row_of_kind = _alike_rows(matrix, matrix.codes * len(weights.values) + weights.codes)
    kinds, entries = matrix.entries_in_rows(row_of_kind)
    terms = zip(kinds.tolist(), matrix.codes[entries].tolist(), weights.codes[entries].tolist(), strict=True)
    sums: list[Scalar] = [ZERO] * len(row_of_kind)
    for kind, value, weight in terms:
        sums[kind] += matrix.values[value] * weights.values[weight]
    return _Coded(kind_of_row, sums)


def _alike_rows(matrix: SparseMatrix, keys: Indices) -> tuple[Indices, Indices]:
    """Group the rows whose entries have the same `keys`. Gives each row's group, and a row of each group."""
    return distinct_rows(np.searchsorted(matrix.rows, np.arange(matrix.shape[0] + 1)), keys)
