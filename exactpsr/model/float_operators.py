"""The operators `G[a, o]` in floating point: written out, or factored as a POMDP gives them.

A *letter* is the number `action × observations + observation`, and has a square operator of `size` rows.
Vectors are always rows of an array. A history's vector `x` goes *forward* to `x G`, and a test's vector `u`
goes *backward* to `G u`. `ExplicitOperators` and `FactoredOperators` both have `letters`, `forward`,
`backward`, `forward_each` and `backward_each`, so most float computations take either.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from exactpsr.algebra.matrices import Matrix, assemble, compressed, dense, entries, is_dense, used_columns
from exactpsr.algebra.sparse import Floats, Indices, SparseMatrix
from exactpsr.model.dynamics import Dynamics

# BLAS does about 12 multiplications in the time of one in a sparse product.
_SPARSE_COST = 12
# Writing one entry of a result costs about as much as this many multiplications in BLAS.
_WRITING_COST = 20
# Up to this many entries, the fixed cost of a sparse product is more than that of a whole dense one.
_MAX_ALWAYS_DENSE = 20_000
# One NumPy call costs about as much as copying this many floats.
_FLOATS_PER_CALL = 2_500
# A dozen arrays of this many floats fit in a megabyte of cache.
_BATCH_ENTRIES = 10_000


@dataclass(frozen=True, eq=False)
class ExplicitOperators:
    """Every letter's operator written out, one below the other in `stacked`, which is dense or sparse."""

    stacked: Matrix
    size: int
    actions: int
    observations: int

    @classmethod
    def of_array(cls, operators: Floats) -> ExplicitOperators:
        """From an array of actions × observations × size × size, which is not copied."""
        actions, observations, size, _ = operators.shape
        return cls(operators.reshape(-1, size), size, actions, observations)

    def with_entries(self, stacked: Matrix) -> ExplicitOperators:
        """Other operators for the same letters, held dense or sparse as is faster."""
        cells = stacked.shape[0] * stacked.shape[1]
        filled = np.count_nonzero(stacked != 0) if is_dense(stacked) else stacked.nnz
        is_sparse = cells > max(_MAX_ALWAYS_DENSE, _SPARSE_COST * filled)
        held = compressed(stacked) if is_sparse else dense(stacked)
        return ExplicitOperators(held, stacked.shape[1], self.actions, self.observations)

    @cached_property
    def letters(self) -> Indices:
        """All the letters, in order."""
        return np.arange(self.actions * self.observations)

    def forward(self, rows: Floats) -> Floats:
        """`x G` for each operator and each row `x`, as letters × rows × size."""
        return self.transposed.backward(rows)

    def backward(self, rows: Floats) -> Floats:
        """`G u` for each operator and each row `u`, as letters × rows × size."""
        columns: Floats = self.stacked @ rows.T
        return columns.reshape(len(self.letters), self.size, len(rows)).swapaxes(1, 2)

    def forward_each(self, rows: Floats, letters: Indices) -> Floats:
        """`x G` for each row `x` and the operator of its own letter."""
        if is_dense(self.stacked):
            return row_products(rows, self.stacked.reshape(-1, self.size, self.size), letters)
        return self.forward_sums(rows[:, None], letters[:, None])

    def backward_each(self, rows: Floats, letters: Indices) -> Floats:
        """`G u` for each row `u` and the operator of its own letter."""
        return self.transposed.forward_each(rows, letters)

    def forward_sums(self, rows: Floats, letters: Indices) -> Floats:
        """For each `i`, the sum over `j` of the vector `rows[i, j]` times the operator of `letters[i, j]`."""
        # Row `i` of `placed` holds each of its vectors at the columns that meet its operator in `stacked`.
        columns = (self.size * letters[:, :, None] + np.arange(self.size)).ravel()
        row_starts = np.arange(len(rows) + 1) * rows[0].size
        placed = compressed((rows.ravel(), columns, row_starts), (len(rows), self.stacked.shape[0]))
        return dense(placed @ self.stacked)

    @cached_property
    def transposed(self) -> ExplicitOperators:
        """The transpose of each operator."""
        if is_dense(self.stacked):
            stacked = self.stacked.reshape(-1, self.size, self.size).swapaxes(1, 2).reshape(-1, self.size)
        else:
            rows, columns, values = entries(self.stacked)
            # `rows - states` is where an entry's operator begins. Within it, row and column change places.
            states = rows % self.size
            stacked = compressed((values, (rows - states + columns, states)), self.stacked.shape)
        return ExplicitOperators(stacked, self.size, self.actions, self.observations)

    def rows_of(self, letters: range) -> Matrix:
        """The operators of some consecutive letters, one below the other."""
        return self.stacked[letters.start * self.size : letters.stop * self.size]

    def used_columns(self, letters: range) -> tuple[Indices, Floats]:
        """The columns that some of these operators use, and their entries, as letters × size × columns.

        An operator of a memory-PSR uses few columns, so products with only those are much quicker.
        """
        operators = self.rows_of(letters)
        columns = used_columns(operators)
        return columns, dense(operators[:, columns]).reshape(len(letters), self.size, len(columns))

    def batches(self, entries_per_letter: int) -> Iterator[range]:
        """All the letters, in runs that are worth a NumPy call and whose arrays fit the processor's cache."""
        length, count = max(1, _BATCH_ENTRIES // max(1, entries_per_letter)), len(self.letters)
        return (range(first, min(first + length, count)) for first in range(0, count, length))

    def projected(self, left: Floats, right: Floats) -> Floats:
        """`left @ G @ right` for each letter, as letters × rows of `left` × columns of `right`."""
        blocks = map(self.used_columns, self.batches(self.size**2))
        return np.concatenate([left @ block @ right[columns] for columns, block in blocks])

    def as_array(self) -> Floats:
        """As actions × observations × size × size."""
        return dense(self.stacked).reshape(self.actions, self.observations, self.size, self.size)

    @property
    def work(self) -> int:
        """About how many BLAS multiplications `forward` costs for one row."""
        products = self.stacked.size if is_dense(self.stacked) else _SPARSE_COST * self.stacked.nnz
        return int(products + _WRITING_COST * self.stacked.shape[0])


@dataclass(frozen=True, eq=False)
class FloatDynamics:
    """The `Dynamics` of one action in floats. Its matrices are dense, unless large and mostly zero.

    A step first takes a state to an *arrival*, by `transitions`. The arrival fixes the new state, which is
    its entry in `targets`, and the chances of the observations. `emissions` has those chances, with a row for
    each of the `observations` that can occur and a column for each arrival. Arrivals are just the new states,
    unless the observation depends on the old state too.
    """

    transitions: Matrix
    emissions: Matrix
    targets: Indices
    observations: Indices

    @classmethod
    def of(cls, dynamics: Dynamics) -> FloatDynamics:
        """With the nearest float for each entry."""
        emitted = dynamics.emissions
        observations, rows = np.unique(emitted.columns, return_inverse=True)
        shape = len(observations), len(dynamics.targets)
        emissions = assemble(shape, rows, emitted.rows, emitted.rounded_entries())
        return cls(rounded_matrix(dynamics.transitions), emissions, dynamics.targets, observations)

    def to_arrivals(self, rows: Floats) -> Floats:
        """`x T` for each row `x` over the states."""
        arrived: Floats = rows @ self.transitions
        return arrived

    def from_arrivals(self, rows: Floats) -> Floats:
        """`T v` for each row `v` over the arrivals."""
        columns: Floats = self.transitions @ rows.T
        return columns.T

    def forward(self, emissions: Floats, rows: Floats) -> Floats:
        """`x G[o]` for rows `x`, where each `o` is given by its dense row of `emissions`.

        The two are paired by broadcasting: row by row, or all with all if `emissions` has one more axis.
        """
        arrived = emissions * self.to_arrivals(rows)
        if np.array_equal(self.targets, np.arange(rows.shape[1])):
            return arrived
        # Add up the arrivals that have the same new state.
        order = np.argsort(self.targets, kind="stable")
        targets, firsts = np.unique(self.targets[order], return_index=True)
        images = np.zeros((*arrived.shape[:-1], rows.shape[1]))
        images[..., targets] = np.add.reduceat(arrived[..., order], firsts, axis=-1)
        return images

    def backward(self, emissions: Floats, rows: Floats) -> Floats:
        """`G[o] u` for rows `u`, which are paired with dense rows of `emissions` as in `forward`."""
        emitted = emissions * rows[..., self.targets]
        images = self.from_arrivals(emitted.reshape(-1, len(self.targets)))
        return images.reshape(*emitted.shape[:-1], rows.shape[-1])


@dataclass(frozen=True, eq=False)
class FactoredOperators:
    """Transitions and emissions apart, so that all the observations of an action share one product."""

    dynamics: list[FloatDynamics]
    size: int
    actions: int
    observations: int

    @classmethod
    def of(cls, dynamics: tuple[Dynamics, ...]) -> FactoredOperators:
        """With the nearest float for each entry."""
        size, observations = dynamics[0].transitions.shape[0], dynamics[0].emissions.shape[1]
        return cls([FloatDynamics.of(each) for each in dynamics], size, len(dynamics), observations)

    @cached_property
    def letters(self) -> Indices:
        """The letters that can occur, in order. The operators of all the others are zero."""
        return np.concatenate(
            [action * self.observations + each.observations for action, each in enumerate(self.dynamics)]
        )

    @cached_property
    def letters_by_action(self) -> list[slice]:
        """Where each action's letters are in `letters`."""
        ends = itertools.accumulate((len(each.observations) for each in self.dynamics), initial=0)
        return list(itertools.starmap(slice, itertools.pairwise(ends)))

    def forward(self, rows: Floats) -> Floats:
        """`x G` for each operator of `letters` and each row `x`, as letters × rows × size."""
        return np.concatenate([each.forward(dense(each.emissions)[:, None], rows) for each in self.dynamics])

    def backward(self, rows: Floats) -> Floats:
        """`G u` for each operator of `letters` and each row `u`, as letters × rows × size."""
        return np.concatenate([each.backward(dense(each.emissions)[:, None], rows) for each in self.dynamics])

    def forward_each(self, rows: Floats, letters: Indices) -> Floats:
        """`x G` for each row `x` and the operator of its own letter."""
        return self._each(FloatDynamics.forward, rows, letters)

    def backward_each(self, rows: Floats, letters: Indices) -> Floats:
        """`G u` for each row `u` and the operator of its own letter."""
        return self._each(FloatDynamics.backward, rows, letters)

    def _each(
        self, step: Callable[[FloatDynamics, Floats, Floats], Floats], rows: Floats, letters: Indices
    ) -> Floats:
        """Apply `step` to each row with its own letter. The rows of one action share a call."""
        actions, observations = np.divmod(letters, self.observations)
        images, is_possible = np.zeros(rows.shape), np.isin(letters, self.letters)
        for action in np.unique(actions[is_possible]).tolist():
            dynamics, chosen = self.dynamics[action], np.flatnonzero(is_possible & (actions == action))
            emissions = dynamics.emissions[np.searchsorted(dynamics.observations, observations[chosen])]
            images[chosen] = step(dynamics, dense(emissions), rows[chosen])
        return images


def rounded_matrix(matrix: SparseMatrix) -> Matrix:
    """With the nearest float for each entry. It is dense, unless it is large and mostly zero."""
    return assemble(matrix.shape, matrix.rows, matrix.columns, matrix.rounded_entries())


def row_products(rows: Floats, matrices: Floats, choices: Indices) -> Floats:
    """Each row times the matrix that it chooses: `rows[i] @ matrices[choices[i]]`."""
    if len(rows) * matrices[0].size <= _FLOATS_PER_CALL * min(len(matrices), len(rows)):
        # Copying a matrix for each row is cheaper than a call for each matrix.
        stacked: Floats = rows[:, None] @ matrices.take(choices, axis=0)
        return stacked[:, 0]
    # Sort the rows by their matrix, multiply each run, and undo the sort. Short integers sort in linear time.
    order = np.argsort(choices.astype(np.min_scalar_type(len(matrices))), kind="stable")
    counts = np.bincount(choices)
    used = np.flatnonzero(counts)
    grouped, products, first = rows.take(order, axis=0), np.empty((len(rows), matrices.shape[2])), 0
    for choice, last in zip(used.tolist(), counts[used].cumsum().tolist(), strict=True):
        np.dot(grouped[first:last], matrices[choice], out=products[first:last])
        first = last
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    return products.take(places, axis=0)
