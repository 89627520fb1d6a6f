"""Upper bounds: which steps take one space into another, decided exactly and for all spaces at once.

An image lies in a space when its remainder, on division by the space's basis, is zero. Remainders are linear,
so they are taken first, of what each arrival leaves. Most are zero, and then no image has to be formed.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain

import numpy as np

from exactpsr.certificate.checker import Matrix, Space
from exactpsr.certificate.fast.operators import Operators
from exactpsr.certificate.fast.sparse import Array, Sparse, batches, distinct, locate, offsets

_BATCH_ENTRIES = 2**20


class Bases:
    """The basis rows of several spaces, one after another."""

    def __init__(self, spaces: Sequence[Space], size: int) -> None:
        self.size, self.rows = size, Sparse.of_vectors([row for s in spaces for row in s.values()], size)
        self.owners = np.arange(len(spaces)).repeat(list(map(len, spaces)))
        self.pivots = np.fromiter(chain.from_iterable(spaces), np.int64)

    def remainders(self, spaces: Array, states: Array) -> Sparse:
        """Row i is the remainder of the unit vector of `states[i]`, by the space `spaces[i]`."""
        order = (keys := self.owners * self.size + self.pivots).argsort()
        places, is_pivot = locate(keys[order], spaces * self.size + states)
        basis = self.rows.take(order[places[is_pivot]])
        rest = basis.where(basis.columns != states[is_pivot].repeat(basis.counts))
        rows = np.concatenate([np.flatnonzero(is_pivot).repeat(rest.counts), np.flatnonzero(~is_pivot)])
        columns = np.concatenate([rest.columns, states[~is_pivot]])
        values = np.concatenate([rest.values, np.full(len(columns) - len(rest.columns), -1, object)])
        return Sparse.of_entries((len(states), self.size), rows, columns, values, 0)

    def columns(self, spaces: Array, states: Array) -> Sparse:
        """Row i has the entries at `states[i]` of the basis rows of the space `spaces[i]`."""
        keys = self.owners.repeat(self.rows.counts) * self.size + self.rows.columns
        places, is_wanted = locate(spaces * self.size + states, keys)
        return self.rows.with_columns(places, len(states)).where(is_wanted).transposed()


def failing_edges(
    operators: Operators,
    sources: Sequence[Space],
    targets: Sequence[Space],
    edges: Array,
    forward: bool,
    seen: Matrix | None,
) -> Array:
    """The positions of the edges that do not hold.

    Each edge is a source's index, a row of `operators.emissions`, and a target's index. Images are multiplied
    by `seen`, if it is given, before they are compared with the target.
    """
    size, (source_of, step_of, target_of) = operators.layout.size, edges.T
    emitted = operators.emissions.take(step_of)
    by_target, spaces, arrivals = emitted.by_block(target_of)
    exits, spaces, states = operators.leave(forward).take(arrivals).by_block(spaces)
    if seen is None:
        remainders = exits @ Bases(targets, size).remainders(spaces, states)
    else:
        table = Sparse.of_vectors([seen.get(state, {}) for state in range(size)], size)
        images, spaces, states = table.take(states).by_block(spaces)
        remainders = exits @ (images @ Bases(targets, size).remainders(spaces, states))
    matters = remainders.counts[by_target.columns] > 0
    if not matters.any():
        return np.zeros(0, np.int64)
    by_target = by_target.where(matters)
    by_source, spaces, arrivals = emitted.where(matters).by_block(source_of)
    # What a step's first factor brings to an arrival is what the opposite step's last factor takes from it.
    entrances, spaces, states = operators.leave(not forward).take(arrivals).by_block(spaces)
    entered = entrances @ Bases(sources, size).columns(spaces, states)
    failing = []
    for batch in batches(
        np.diff(offsets(entered.counts[by_source.columns])[by_source.starts]), _BATCH_ENTRIES
    ):
        chances = by_target.between(batch.start, batch.stop)
        arrived = entered.take(by_source.between(batch.start, batch.stop).columns)
        # One row for each edge and basis row of its source, with a column for each arrival.
        keys, rows = distinct(chances.rows().repeat(arrived.counts) * entered.width + arrived.columns)
        columns, values = (part.repeat(arrived.counts) for part in (chances.columns, chances.values))
        weights = Sparse.of_entries((len(keys), chances.width), rows, columns, values * arrived.values, 0)
        failing.append(batch.start + keys[(weights @ remainders).counts > 0] // entered.width)
    return np.concatenate(failing)
