"""Upper bounds: which steps take one space into another, decided exactly and for all spaces at once.

A step takes a space into another if the *image* of each basis row, which is that row times the step's
operator, lies in the other. A certificate bounds ranks from above by listing spaces that are closed like
this.

Each basis row of a space is 1 at its own *pivot* and 0 at the others. A vector's *remainder* by the space is
the combination of basis rows that matches it at the pivots, less the vector. That is zero exactly if the
vector lies in the space.

A step's operator G is three factors: from states to *arrivals*, each arrival's chance to emit the step's
observation, and from arrivals to states. In an ordinary POMDP an arrival is an action with a new state. A
step is *forward* on a history's row, `x G`, and otherwise acts on a test's vector, `G u`, with the factors in
reverse order. The factor that is applied last is `operators.leave`.

So an image is a combination of fixed vectors, the rows of `leave`, with one for each arrival. Remainders are
linear, so they are taken of those fixed vectors first. Most are zero, and then no image has to be formed.

One product serves many spaces through `matrix.by_block(spaces)`, where row i belongs to `spaces[i]`. That
gives the matrix a column for each pair of a space and an old column in use, and also returns each pair's
space and old column. The right factor then has a row for each pair. For example, the rows (a, b) and (0, c)
of two spaces become (a, b, 0) and (0, 0, c), so that each meets its own rows of the right factor.

A matrix's `counts` are the numbers of entries in its rows, and `take` picks rows.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain

import numpy as np

from exactpsr.certificate.checker import Matrix, Space
from exactpsr.certificate.fast.operators import CheckedOperators
from exactpsr.certificate.fast.sparse import Array, Sparse, batches, distinct, locate, offsets

# Exact numbers take about 100 bytes each, so a batch of this many stays near 30 MB.
_INVARIANCE_BATCH_ENTRIES = 2**18
# Following a state to its arrivals costs about as much as looking at this many arrivals.
_ARRIVALS_PER_STATE = 16


class Bases:
    """The basis rows of several spaces, one after another in `rows`.

    A space and a state are looked up together by their *key*, which is the space's index × states + the
    state.
    """

    def __init__(self, spaces: Sequence[Space], size: int) -> None:
        self.size, self.rows = size, Sparse.of_vectors([row for s in spaces for row in s.values()], size)
        self.count = len(spaces)
        # For each basis row, two keys: that of (its space, state 0), and that of (its space, its pivot).
        self.first_keys = (np.arange(len(spaces)) * size).repeat(list(map(len, spaces)))
        self.pivots = self.first_keys + np.fromiter(chain.from_iterable(spaces), np.int64)

    @cached_property
    def supports(self) -> Sparse:
        """A row for each space, with an entry at each state where it is not zero."""
        spaces, states = np.divmod(self._by_column[0], self.size)
        return Sparse.of_entries((self.count, self.size), spaces, states, np.ones_like(states), 0)

    @cached_property
    def _by_pivot(self) -> tuple[Array, Array]:
        """The pivots' keys in order, and the basis row of each."""
        order = self.pivots.argsort()
        return self.pivots[order], order

    @cached_property
    def _by_column(self) -> tuple[Array, Sparse]:
        """The keys of the non-zero columns in order, and those columns as rows."""
        matrix, spaces, states = self.rows.by_block(self.first_keys // self.size)
        return spaces * self.size + states, matrix.transposed()

    def remainders(self, spaces: Array, states: Array) -> Sparse:
        """Row i is the remainder of the unit vector of `states[i]`, by the space `spaces[i]`.

        At a pivot that is the pivot's basis row without its 1. Elsewhere it is minus the unit vector.
        """
        pivots, order = self._by_pivot
        places, is_pivot = locate(pivots, spaces * self.size + states)
        basis = self.rows.take(order[places[is_pivot]])
        rest = basis.where(basis.columns != states[is_pivot].repeat(basis.counts))
        others = np.flatnonzero(~is_pivot)
        rows = np.concatenate([np.flatnonzero(is_pivot).repeat(rest.counts), others])
        columns = np.concatenate([rest.columns, states[others]])
        values = np.concatenate([rest.values, np.full(len(others), -1, object)])
        return Sparse.of_entries((len(states), self.size), rows, columns, values, 0)

    def columns(self, spaces: Array, states: Array) -> Sparse:
        """Row i has the entry at `states[i]` of each basis row of the space `spaces[i]`."""
        keys, columns = self._by_column
        places, is_found = locate(keys, spaces * self.size + states)
        return columns.take(places * is_found, is_found)


class Edges:
    """Decides *edges*: claims that a step takes one of the spaces `sources` into one of `targets`.

    With the matrix `seen`, it is each image times that matrix that must lie in the target. It turns a row
    into its products with a basis of the outcome vectors, so that rows which predict alike are equal.
    """

    def __init__(
        self,
        operators: CheckedOperators,
        sources: Sequence[Space],
        targets: Sequence[Space],
        forward: bool,
        seen: Matrix | None,
    ) -> None:
        self.operators, self.forward, size = operators, forward, operators.layout.size
        self.sources, self.targets = Bases(sources, size), Bases(targets, size)
        self.seen = None if seen is None else Sparse.of_vectors([seen.get(s, {}) for s in range(size)], size)

    def failing(self, sources: Array, steps: Array, targets: Array) -> Iterator[int]:
        """The edges that do not hold, perhaps with repeats.

        Edge i is from the space with the index `sources[i]` to that with the index `targets[i]`, by the step
        in row `steps[i]` of `operators.emissions`.
        """
        operators, supports = self.operators, self.sources.supports
        # For each edge, how many arrivals can emit its step, and how many states its source uses.
        arrivals, states = operators.emissions.counts[steps], supports.counts[sources]
        # Some steps, such as an unavailable action's, are emitted nearly everywhere. For those it is quicker
        # to look only at the arrivals that the source's few states enter.
        is_by_states = _ARRIVALS_PER_STATE * states < arrivals
        for by_states in np.unique(is_by_states):
            chosen = np.flatnonzero(is_by_states == by_states)
            for batch in batches((states if by_states else arrivals)[chosen], _INVARIANCE_BATCH_ENTRIES):
                edges = chosen[batch]
                if by_states:
                    source_states = supports.take(sources[edges])
                    emitted = operators.emitted_after(source_states, steps[edges], self.forward)
                else:
                    emitted = operators.emissions.take(steps[edges])
                for failing in self._failing_in_batch(sources[edges], emitted, targets[edges]):
                    yield from edges[failing].tolist()

    def _failing_in_batch(self, sources: Array, emitted: Sparse, targets: Array) -> Iterator[Array]:
        """The edges of one batch that do not hold. `emitted`, edges × arrivals, has each step's chances.

        An edge holds if the image of each basis row x of its source has no remainder by its target. That
        remainder is a sum over the arrivals j of three factors: what x *brings* to j, which for a history is
        (x T)[j]; the chance that j emits the step's observation; and the remainder of the vector that j leads
        to. Arrivals whose last factor is zero are dropped first, and the other factors are formed only for
        the rest.
        """
        # `by_target` is edges × pairs of a target and an arrival, and `remainders` is those pairs × states.
        by_target, target_of, arrival_of = emitted.by_block(targets)
        remainders = self._remainders(target_of, arrival_of)
        matters = remainders.counts[by_target.columns] > 0  # for each entry of `emitted`
        if not matters.any():
            return
        by_target = by_target.where(matters)
        # `by_source` has the same entries as `by_target`, but its columns are pairs of a source and an
        # arrival. `brought` is those pairs × the basis rows of all the sources.
        by_source, source_of, arrival_of = emitted.where(matters).by_block(sources)
        brought = self._brought(source_of, arrival_of)
        # For each edge, the sum over its arrivals of how many basis rows bring something there.
        work = np.diff(offsets(brought.counts[by_source.columns])[by_source.starts])
        for batch in batches(work, _INVARIANCE_BATCH_ENTRIES):
            chances = by_target.between(batch.start, batch.stop)
            # A row for each entry of `chances`, with what each basis row brings to that entry's arrival.
            arrived = brought.take(by_source.between(batch.start, batch.stop).columns)
            entries = np.arange(len(chances.columns)).repeat(arrived.counts)
            # `weights` has a row for each image, numbered as edge × `brought.width` + basis row. Its columns
            # are the rows of `remainders`, and its entries the products of the first two factors.
            images, rows = distinct(chances.entry_rows()[entries] * brought.width + arrived.columns)
            values, shape = chances.scaled(arrived.values, entries), (len(images), chances.width)
            weights = Sparse.of_entries(shape, rows, chances.columns[entries], values, 0)
            has_remainder = (weights @ remainders).counts > 0
            yield batch.start + images[has_remainder] // brought.width

    def _remainders(self, targets: Array, arrivals: Array) -> Sparse:
        """Row i is the remainder, by the space `targets[i]`, of the vector that `arrivals[i]` leads to."""
        exits, targets, states = self.operators.leave(self.forward).take(arrivals).by_block(targets)
        if self.seen is None:
            return exits @ self.targets.remainders(targets, states)
        images, targets, states = self.seen.take(states).by_block(targets)
        return exits @ (images @ self.targets.remainders(targets, states))

    def _brought(self, sources: Array, arrivals: Array) -> Sparse:
        """Row i has what each basis row of the space `sources[i]` brings to `arrivals[i]`."""
        # This needs the step's first factor as arrivals × states. That is the last factor of the step in the
        # other direction.
        entrances, sources, states = self.operators.leave(not self.forward).take(arrivals).by_block(sources)
        return entrances @ self.sources.columns(sources, states)
