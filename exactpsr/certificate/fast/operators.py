"""The operators G[a,o] of all steps at once, as three sparse factors: enter, emit, and leave.

Arrivals are numbered through all the actions, and so are steps: (a, o) is a × observations + o. Nothing here
is as large as states × steps.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import chain

import numpy as np

from exactpsr.certificate.checker import ActionTables, CodedMatrix
from exactpsr.certificate.fast.sparse import Array, Sparse, distinct, entrywise, locate, offsets


class Layout:
    """Where a model's entries are. The values of its matrices are indices into `numbers`."""

    def __init__(self, dynamics: Sequence[ActionTables], size: int, observations: int) -> None:
        self.dynamics, self.size = dynamics, size
        self.numbers = [1, *(number for *tables, _ in dynamics for table in tables for number in table[0])]
        starts = offsets(np.array([len(table[0]) for *tables, _ in dynamics for table in tables])) + 1
        self.first_arrivals = offsets(np.array([len(targets) for *_, targets in dynamics]))
        self.arrivals = int(self.first_arrivals[-1])

        def entries(tables: list[CodedMatrix], first_codes: Array) -> tuple[Array, ...]:
            actions = np.arange(len(tables)).repeat([len(table[1]) for table in tables])
            rows, columns, codes = (
                np.fromiter(chain.from_iterable(table[i] for table in tables), np.int64) for i in (1, 2, 3)
            )
            return actions, rows, columns, codes + first_codes[actions]

        shape = len(dynamics) * size, self.arrivals
        actions, states, arrivals, codes = entries([moves for moves, _, _ in dynamics], starts[::2])
        self.moves = Sparse.of_entries(
            shape, actions * size + states, arrivals + self.first_arrivals[actions], codes, 0
        )
        actions, arrivals, shown, codes = entries([table for _, table, _ in dynamics], starts[1::2])
        self.steps, rows = distinct(actions * observations + shown)  # the steps that are emitted
        arrivals += self.first_arrivals[actions]
        self.emissions = Sparse.of_entries((len(self.steps), self.arrivals), rows, arrivals, codes, 0)
        targets = np.fromiter(chain.from_iterable(targets for *_, targets in dynamics), np.int64)
        targets += np.arange(0, shape[0], size).repeat(np.diff(self.first_arrivals))
        self.landings = Sparse(np.arange(self.arrivals + 1), targets, np.zeros_like(targets), shape[0], 0)
        self.observations = observations

    @cached_property
    def moves_back(self) -> Sparse:
        return self.moves.transposed()

    @cached_property
    def landings_back(self) -> Sparse:
        return self.landings.transposed()

    @cached_property
    def emissions_back(self) -> Sparse:
        return self.emissions.transposed()

    def emission_counts(self, steps: Array) -> Array:
        """How many arrivals emit each of these steps."""
        rows, is_emitted = locate(self.steps, steps)
        return np.where(is_emitted, self.emissions.counts.take(rows, mode="clip"), 0)

    def steps_like(self, actions: Array, observations: Array) -> Sparse:
        """Row i has the rows of `emissions` with `actions[i]` and `observations[i]`, where −1 matches any.

        An action is given only together with an observation.
        """
        count, shown = len(self.steps), self.steps % self.observations
        every = np.arange(count)
        # Its rows are each step alone, each observation's steps, all steps, and none.
        counts = np.concatenate(
            [np.ones_like(every), np.bincount(shown, minlength=self.observations), [count, 0]]
        )
        members = np.concatenate([every, shown.argsort(kind="stable"), every])
        rows, is_emitted = locate(self.steps, actions * self.observations + observations)
        rows = np.where(
            actions < 0, count + observations % (self.observations + 1), np.where(is_emitted, rows, -1)
        )
        return Sparse(offsets(counts), members, members, count, 0).take(rows % len(counts))

    def steps_after(self, states: Array) -> Array:
        """The steps that can follow one of these states."""
        rows = (np.arange(0, self.moves.height, self.size)[:, None] + states).ravel()
        arrivals = distinct(self.moves.take(rows).columns)[0]
        return self.steps[distinct(self.emissions_back.take(arrivals).columns)[0]]


class CheckedOperators:
    """A model's operators, exact (`prime` 0) or modulo a prime. `values` stands for the layout's numbers."""

    def __init__(self, layout: Layout, values: Array, prime: int) -> None:
        self.layout, self.values, self.prime = layout, values, prime
        self.is_one = values == 1
        self._factors: dict[tuple[str, bool], Sparse] = {}

    def _filled(self, matrix: Sparse) -> Sparse:
        is_ones = self.is_one[matrix.values].all()
        return Sparse(
            matrix.starts, matrix.columns, self.values[matrix.values], matrix.width, self.prime, is_ones
        )

    @cached_property
    def emissions(self) -> Sparse:
        """A row of arrivals for each step that is emitted."""
        return self._filled(self.layout.emissions)

    def enter(self, forward: bool) -> Sparse:
        """The first factor of a step: a row of arrivals for each action × states + state."""
        if (key := ("enter", forward)) not in self._factors:
            self._factors[key] = self._filled(self.layout.moves if forward else self.layout.landings_back)
        return self._factors[key]

    def leave(self, forward: bool) -> Sparse:
        """The last factor of a step: a row of states for each arrival."""
        if (key := ("leave", forward)) not in self._factors:
            matrix, size = self.layout.landings if forward else self.layout.moves_back, self.layout.size
            self._factors[key] = self._filled(matrix.with_columns(matrix.columns % size, size))
        return self._factors[key]

    def totals(self, final: Sparse, actions: Array) -> Sparse:
        """For each of these consecutive actions, the sum over the observations of G[a,o] f."""
        action_of, rows = self.layout.steps // self.layout.observations - actions[0], actions - actions[0]
        first, last = action_of.searchsorted([0, len(actions)])
        emitted = self.emissions.between(first, last)
        owners, shape = action_of[first:last].repeat(emitted.counts), (len(actions), emitted.width)
        sums = Sparse.of_entries(shape, owners, emitted.columns, emitted.values, 0)
        return entrywise(self._entered(final.take(rows * 0), actions, False), rows, sums, rows) @ self.leave(
            False
        )

    def _entered(self, vectors: Sparse, actions: Array, forward: bool) -> Sparse:
        factor = self.enter(forward)
        columns = vectors.columns + (actions * self.layout.size).repeat(vectors.counts)
        return vectors.with_columns(columns, factor.height) @ factor

    def emitted_after(self, supports: Sparse, steps: Array, forward: bool) -> Sparse:
        """Row i is row `steps[i]` of `emissions`, at only the arrivals that the states of support i enter."""
        firsts = self.layout.steps[steps] // self.layout.observations * self.layout.size
        entered = self.enter(forward).take(supports.columns + firsts.repeat(supports.counts))
        rows, shape = supports.rows().repeat(entered.counts), (len(steps), entered.width)
        arrivals = Sparse.of_entries(shape, rows, entered.columns, np.ones_like(rows), 0)
        places, is_emitted = self.emissions.find(
            (steps * entered.width).repeat(arrivals.counts) + arrivals.columns
        )
        kept = arrivals.where(is_emitted)
        return Sparse(
            kept.starts, kept.columns, self.emissions.values[places[is_emitted]], kept.width, self.prime
        )

    def step(self, vectors: Callable[[Array], Sparse], parents: Array, steps: Array, forward: bool) -> Sparse:
        """Row i is the vector `parents[i]` after `steps[i]`. `vectors` fetches vectors by number."""
        count = parents.max() + 1
        pairs, pair_of = distinct(steps // self.layout.observations * count + parents)
        entered = self._entered(vectors(pairs % count), pairs // count, forward)
        rows, is_emitted = locate(self.layout.steps, steps)
        emitted = entrywise(entered, pair_of, self.emissions, rows * is_emitted)
        if not is_emitted.all():
            emitted = emitted.where(is_emitted.repeat(emitted.counts))
        return emitted @ self.leave(forward)
