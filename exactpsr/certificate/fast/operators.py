"""The matrices G[a,o] of all steps at once, each as the product of three sparse factors.

An action takes a state to an *arrival* with the chance T, the arrival emits an observation with the chance O,
and it lies in its *target* state. In an ordinary POMDP the arrivals are just the new states.

So a step from a history's row has three parts: *enter* the arrivals by T, multiply each by its chance to
*emit* o, and *leave* them for their targets. A step from a test's vector goes backwards: it enters the
arrivals from their targets, emits, and leaves by the transpose of T.

Arrivals are numbered through all the actions, and so are steps: (a, o) is a × observations + o. An *origin*
is an action together with a state, numbered action × states + state. Nothing here is as large as states ×
steps.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from exactpsr.certificate.checker import ActionTables, CodedMatrix, Number
from exactpsr.certificate.fast.sparse import Array, Sparse, distinct, entrywise, locate, offsets


class _Entries(NamedTuple):
    """The cells of one table of every action, one action after another."""

    actions: Array
    rows: Array
    columns: Array
    codes: Array  # indices into the layout's `numbers`


class Layout:
    """Where a model's non-zero entries are. The exact operators and those modulo a prime share one layout.

    The values of its matrices are indices into `numbers`. Those named `_back` are transposes.

    | Attribute | Shape | Holds |
    |---|---|---|
    | `moves` | origins × arrivals | every action's T |
    | `steps` | | in order, the numbers of the steps that some arrival emits |
    | `emissions` | `steps` × arrivals | every action's O, transposed |
    | `landings` | arrivals × origins | a 1 at each arrival's own action and target |
    """

    def __init__(self, dynamics: Sequence[ActionTables], size: int, observations: int) -> None:
        self.size, self.observations = size, observations
        self.numbers: list[Number] = [1]  # `landings` has only the index 0
        arrival_counts = np.array([len(tables.targets) for tables in dynamics])
        first_arrivals = offsets(arrival_counts)
        arrivals, origins = int(first_arrivals[-1]), len(dynamics) * size

        cells = self._entries([tables.transitions for tables in dynamics])
        rows, columns = cells.actions * size + cells.rows, first_arrivals[cells.actions] + cells.columns
        self.moves = Sparse.of_entries((origins, arrivals), rows, columns, cells.codes, 0)

        cells = self._entries([tables.emissions for tables in dynamics])
        self.steps, rows = distinct(cells.actions * observations + cells.columns)
        columns = first_arrivals[cells.actions] + cells.rows
        self.emissions = Sparse.of_entries((len(self.steps), arrivals), rows, columns, cells.codes, 0)

        targets = np.fromiter(chain.from_iterable(tables.targets for tables in dynamics), np.int64)
        targets += np.arange(0, origins, size).repeat(arrival_counts)
        self.landings = Sparse(np.arange(arrivals + 1), targets, np.zeros_like(targets), origins, 0)

    def _entries(self, tables: list[CodedMatrix]) -> _Entries:
        """The cells of these tables, whose numbers are added to `numbers`."""

        def joined(lists: Iterable[list[int]]) -> Array:
            return np.fromiter(chain.from_iterable(lists), np.int64)

        first_codes = len(self.numbers) + offsets(np.array([len(table.numbers) for table in tables]))
        self.numbers += chain.from_iterable(table.numbers for table in tables)
        actions = np.arange(len(tables)).repeat([len(table.rows) for table in tables])
        rows, columns = joined(table.rows for table in tables), joined(table.columns for table in tables)
        codes = first_codes[actions] + joined(table.codes for table in tables)
        return _Entries(actions, rows, columns, codes)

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
        """The steps that match each of some patterns, as a matrix of patterns × rows of `emissions`.

        Pattern i is `actions[i]` with `observations[i]`, where −1 matches any. An action is given only
        together with an observation. Only where the result has entries matters, not their values.
        """
        count, observation_of = len(self.steps), self.steps % self.observations
        every = np.arange(count)
        # Every possible answer is made a row of `matches`, and each pattern then takes its row. In order,
        # they are: each step alone, each observation's steps, all steps, and no step.
        steps_per_observation = np.bincount(observation_of, minlength=self.observations)
        counts = np.concatenate([np.ones_like(every), steps_per_observation, [count, 0]])
        members = np.concatenate([every, observation_of.argsort(kind="stable"), every])
        matches = Sparse(offsets(counts), members, members, count, 0)
        all_steps, no_step = matches.height - 2, matches.height - 1
        one_step, is_emitted = locate(self.steps, actions * self.observations + observations)
        cases = [observations < 0, actions < 0, is_emitted]  # the first that is true decides
        return matches.take(np.select(cases, [all_steps, count + observations, one_step], no_step))

    def steps_after(self, states: Array) -> Array:
        """The steps that can follow one of these states."""
        origins = np.arange(0, self.moves.height, self.size)[:, None] + states  # actions × these states
        arrivals = distinct(self.moves.take(origins.ravel()).columns)[0]
        return self.steps[distinct(self.emissions_back.take(arrivals).columns)[0]]


class CheckedOperators:
    """The three factors of a model's steps, exact (`prime` 0) or modulo a prime.

    `values` has a value for each of the layout's numbers. `forward` is true for histories and false for
    tests.
    """

    def __init__(self, layout: Layout, values: Array, prime: int) -> None:
        self.layout, self.values, self.prime = layout, values, prime
        self.is_one = values == 1
        self._factors: dict[tuple[str, bool], Sparse] = {}

    def _filled(self, matrix: Sparse) -> Sparse:
        """A matrix of the layout, with the numbers in place of their indices."""
        values, is_ones = self.values[matrix.values], self.is_one[matrix.values].all()
        return Sparse(matrix.starts, matrix.columns, values, matrix.width, self.prime, is_ones)

    @cached_property
    def emissions(self) -> Sparse:
        """A row of arrivals for each step that is emitted."""
        return self._filled(self.layout.emissions)

    def enter(self, forward: bool) -> Sparse:
        """The first factor of a step: a row of arrivals for each origin."""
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
        """A row for each of these consecutive actions: Σₒ G[a,o] f, where f is the one row of `final`."""
        rows = np.arange(len(actions))
        row_of_step = self.layout.steps // self.layout.observations - actions[0]
        first, last = row_of_step.searchsorted([0, len(actions)])  # the range of these actions' steps
        emitted = self.emissions.between(first, last)
        row_of_entry = row_of_step[first:last].repeat(emitted.counts)
        # Both are actions × arrivals: the sum of O over the observations, and f at the arrival's target.
        sums = Sparse.of_entries((len(rows), emitted.width), row_of_entry, emitted.columns, emitted.values, 0)
        at_targets = self._entered(final.take(np.zeros_like(rows)), actions, forward=False)
        return entrywise(at_targets, rows, sums, rows) @ self.leave(forward=False)

    def _entered(self, vectors: Sparse, actions: Array, forward: bool) -> Sparse:
        """Row i is vector i times the first factor of `actions[i]`."""
        factor = self.enter(forward)
        origins = vectors.columns + (actions * self.layout.size).repeat(vectors.counts)
        return vectors.with_columns(origins, factor.height) @ factor

    def emitted_after(self, supports: Sparse, steps: Array, forward: bool) -> Sparse:
        """Row i is row `steps[i]` of `emissions`, at only the arrivals that some given states enter.

        Those states are the columns in which row i of `supports` has entries. For a step that nearly every
        arrival emits, this is far less than the whole row.
        """
        first_origins = self.layout.steps[steps] // self.layout.observations * self.layout.size
        # A row for each entry of `supports`. `arrivals` then merges those of each support.
        entered = self.enter(forward).take(supports.columns + first_origins.repeat(supports.counts))
        rows, shape = supports.entry_rows().repeat(entered.counts), (len(steps), entered.width)
        arrivals = Sparse.of_entries(shape, rows, entered.columns, np.ones_like(rows), 0)
        cells = (steps * entered.width).repeat(arrivals.counts) + arrivals.columns
        places, is_emitted = self.emissions.find(cells)
        kept, chances = arrivals.where(is_emitted), self.emissions.values[places[is_emitted]]
        return Sparse(kept.starts, kept.columns, chances, kept.width, self.prime)

    def step(self, vectors: Callable[[Array], Sparse], parents: Array, steps: Array, forward: bool) -> Sparse:
        """Row i is the vector numbered `parents[i]`, after the step numbered `steps[i]`.

        `vectors` takes such numbers, and gives those vectors as the rows of a matrix.
        """
        # Steps that differ only in their observation enter the same arrivals. So that part is computed once
        # for each pair of an action and a parent.
        count = parents.max() + 1  # so that action × count + parent numbers each pair
        pairs, pair_of = distinct(steps // self.layout.observations * count + parents)
        entered = self._entered(vectors(pairs % count), pairs // count, forward)  # pairs × arrivals
        rows, is_emitted = locate(self.layout.steps, steps)
        # A step that nothing emits has no row of emissions. It borrows row 0, and its result is then emptied.
        emitted = entrywise(entered, pair_of, self.emissions, rows * is_emitted)
        if not is_emitted.all():
            emitted = emitted.where(is_emitted.repeat(emitted.counts))
        return emitted @ self.leave(forward)
