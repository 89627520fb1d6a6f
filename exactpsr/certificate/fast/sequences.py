"""Histories or tests as a tree, in which each vector is computed once, from its parent's.

A sequence's *parent* is the sequence without its newest step, and a *level* is all those of one length. A
vector's *support* is the set of states at which it has entries.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import islice, pairwise, starmap
from typing import NamedTuple

import numpy as np

from exactpsr.certificate.checker import Vector
from exactpsr.certificate.fast.operators import CheckedOperators
from exactpsr.certificate.fast.sparse import Array, Sparse, batches, offsets

_WALK_BATCH_ENTRIES = 2**17  # small enough to stay in the processor's cache
# Each batch passes over a part of the transitions, so its work should be at least a quarter of their entries.
_MOVES_PER_BATCH_ENTRY = 4
_INDEX_BYTES = 4  # a support holds its states as int32


class SequenceNode:
    """A history or a test: a root, or its parent with one more step. Equal sequences are one object.

    A history grows at its end and a test at its front. `step` is action × observations + observation. `root`
    is the state that a history begins in or the action whose reward a test ends in, or None for neither.
    """

    __slots__ = ("length", "parent", "root", "step")

    def __init__(self, parent: SequenceNode | None, step: int, root: int | None) -> None:
        self.parent, self.step, self.root = parent, step, root
        self.length: int = parent.length + 1 if parent else 0


class _Levels(NamedTuple):
    """Sequences in rows, ordered by length, then by the action of their newest step, and then by parent."""

    row_of: dict[SequenceNode, int]
    parents: Array  # for each row, its parent's row
    steps: Array  # for each row, its newest step
    ends: list[int]  # where the rows of each length end


def _in_levels(nodes: Sequence[SequenceNode], observations: int) -> _Levels:
    """These sequences and all their ancestors. A root counts as its own parent."""
    index_of: dict[SequenceNode, int] = {}
    for node in nodes:
        while node not in index_of:
            index_of[node] = len(index_of)
            node = node.parent or node
    found = list(index_of)
    parents = np.array([index_of[node.parent or node] for node in found])
    steps, lengths = np.array([node.step for node in found]), np.array([node.length for node in found])
    order = np.lexsort((parents, steps // observations, lengths))  # the last key sorts first
    row_of = {found[index]: row for row, index in enumerate(order.tolist())}
    row_by_index = order.argsort()  # the inverse permutation
    ends = np.bincount(lengths).cumsum().tolist()
    return _Levels(row_of, row_by_index[parents[order]], steps[order], ends)


class Vectors:
    """The vectors of some histories (`forward`) or tests, and of their ancestors. `seed` gives a root's.

    A history's vector x(h) is its joint probability with each state, and a test's u(t) its probability from
    each state. Vector `i` has `counts[i]` entries: the `values[i]`, at the states `supports[i]`.

    A support is the bytes of its states' indices, and equal supports are stored once. A residue then takes
    four bytes, which is what lets a model have hundreds of dense blocks.
    """

    def __init__(
        self,
        nodes: Sequence[SequenceNode],
        operators: CheckedOperators,
        seed: Callable[[int | None], Vector],
        forward: bool,
    ) -> None:
        self.width, self.prime = operators.layout.size, operators.prime
        self.supports: list[bytes] = []
        self.values: list[Array] = []
        self._known_supports: dict[bytes, bytes] = {}
        levels = _in_levels(nodes, operators.layout.observations)
        self.row_of, self.counts = levels.row_of, np.zeros(len(levels.row_of), np.int64)
        roots = [seed(node.root) for node in islice(self.row_of, levels.ends[0])]
        self._append(Sparse.of_vectors(roots, self.width, self.prime))
        self._walk(levels, operators, forward)

    def _walk(self, levels: _Levels, operators: CheckedOperators, forward: bool) -> None:
        """Append the vectors of each length in turn, in batches of about equal work."""
        parents, steps, layout = levels.parents, levels.steps, operators.layout
        # Estimate each sequence's work. The transitions are applied once for each parent and action, and cost
        # the parent's entries. That is charged to the first child with that action. The emissions cost each
        # child its parent's entries or its step's, whichever are fewer.
        action_and_parent = steps // layout.observations * len(parents) + parents
        is_first_child = np.diff(action_and_parent, prepend=-1) != 0
        emission_counts = layout.emission_counts(steps)
        most_work = max(_WALK_BATCH_ENTRIES, len(layout.moves.columns) // _MOVES_PER_BATCH_ENTRY)
        for level in starmap(slice, pairwise(levels.ends)):
            sizes = self.counts[parents[level]]
            work = sizes * is_first_child[level] + np.minimum(sizes, emission_counts[level])
            for batch in batches(work, most_work):
                self._append(operators.step(self.take, parents[level][batch], steps[level][batch], forward))

    def _append(self, rows: Sparse) -> None:
        """Store these rows as the next vectors."""
        self.counts[len(self.values) : len(self.values) + rows.height] = rows.counts
        states, bounds = rows.columns.astype(np.int32).tobytes(), list(pairwise(rows.starts.tolist()))
        supports = [states[_INDEX_BYTES * start : _INDEX_BYTES * end] for start, end in bounds]
        self.supports += [self._known_supports.setdefault(support, support) for support in supports]
        values = rows.values.astype(np.int32) if self.prime else rows.values
        self.values += [values[start:end] for start, end in bounds]

    def rows_of(self, nodes: Sequence[SequenceNode]) -> Array:
        """The row of each sequence, by which the other methods know it."""
        return np.fromiter(map(self.row_of.__getitem__, nodes), np.int64)

    def take(self, rows: Array) -> Sparse:
        """The matrix of the vectors in these rows."""
        chosen = rows.tolist()
        states = np.frombuffer(b"".join([self.supports[row] for row in chosen]), np.int32).astype(np.int64)
        values = np.concatenate(
            [self.values[row] for row in chosen], dtype=np.int64 if self.prime else object
        )
        return Sparse(offsets(self.counts[rows]), states, values, self.width, self.prime)

    def distinct_supports(self, rows: Array) -> tuple[Sparse, Array]:
        """The distinct supports of these rows, as a matrix of ones; and which of them each row has."""
        numbers: dict[bytes, int] = {}
        support_of = np.array([numbers.setdefault(self.supports[row], len(numbers)) for row in rows.tolist()])
        states = np.frombuffer(b"".join(numbers), np.int32)
        starts = offsets(np.array(list(map(len, numbers))) // _INDEX_BYTES)
        return Sparse(starts, states, np.ones(len(states)), self.width, 0), support_of
