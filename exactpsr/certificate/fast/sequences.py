"""Histories or tests as a tree, in which each vector is computed once, from its parent's."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import islice, pairwise, starmap

import numpy as np

from exactpsr.certificate.checker import Vector
from exactpsr.certificate.fast.operators import CheckedOperators
from exactpsr.certificate.fast.sparse import Array, Sparse, batches, offsets

_WALK_BATCH_ENTRIES = 2**17  # small enough to stay in the processor's cache


class Node:
    """A sequence: a root, or its parent with one more step. Equal sequences are one object."""

    __slots__ = ("length", "parent", "root", "step")

    def __init__(self, parent: Node | None, step: int, root: int | None) -> None:
        self.parent, self.step, self.root = parent, step, root
        self.length: int = parent.length + 1 if parent else 0


def _in_levels(nodes: Sequence[Node], observations: int) -> tuple[dict[Node, int], Array, Array, list[int]]:
    """Give rows to these sequences and their ancestors, by length, then by action, and then by parent.

    Returns the row of each sequence; for each row, its parent's row and its step; and where each length ends.
    """
    ancestry: dict[Node, int] = {}
    for node in nodes:
        while node not in ancestry:
            ancestry[node] = len(ancestry)
            node = node.parent or node
    parents = np.array([ancestry[node.parent or node] for node in ancestry])
    steps, lengths = np.array([node.step for node in ancestry]), np.array([node.length for node in ancestry])
    order, found = np.lexsort((parents, steps // observations, lengths)), list(ancestry)
    row_of = {found[index]: row for row, index in enumerate(order.tolist())}
    return row_of, order.argsort()[parents[order]], steps[order], np.bincount(lengths).cumsum().tolist()


class Vectors:
    """The vectors x(h) (`forward`) or u(t) of some sequences and their ancestors. `seed` gives a root's.

    Vectors that are non-zero at the same states share their `support`, the bytes of those states' indices.
    A residue then takes four bytes, which is what lets a model have hundreds of dense blocks.
    """

    def __init__(
        self,
        nodes: Sequence[Node],
        operators: CheckedOperators,
        seed: Callable[[int | None], Vector],
        forward: bool,
    ) -> None:
        self.width, self.prime = operators.layout.size, operators.prime
        self.supports: list[bytes] = []
        self.values: list[Array] = []
        self._shared: dict[bytes, bytes] = {}
        self.row_of, parents, steps, levels = _in_levels(nodes, operators.layout.observations)
        self.counts = np.zeros(len(parents), np.int64)
        roots = [seed(node.root) for node in islice(self.row_of, levels[0])]
        self._append(Sparse.of_vectors(roots, self.width, self.prime))
        # A parent is entered once for each action. Each child then costs its parent's or its step's entries.
        is_entered = np.diff(steps // operators.layout.observations * len(parents) + parents, prepend=-1) != 0
        arrivals = operators.layout.emission_counts(steps)
        most = max(_WALK_BATCH_ENTRIES, len(operators.layout.moves.columns) // 4)
        for level in starmap(slice, pairwise(levels)):
            sizes = self.counts[parents[level]]
            for batch in batches(sizes * is_entered[level] + np.minimum(sizes, arrivals[level]), most):
                self._append(operators.step(self.take, parents[level][batch], steps[level][batch], forward))

    def _append(self, rows: Sparse) -> None:
        self.counts[len(self.values) : len(self.values) + rows.height] = rows.counts
        states, bounds = rows.columns.astype(np.int32).tobytes(), list(pairwise(rows.starts.tolist()))
        supports = [states[4 * start : 4 * end] for start, end in bounds]
        self.supports += map(self._shared.setdefault, supports, supports)
        values = rows.values.astype(np.int32) if self.prime else rows.values
        self.values += [values[start:end] for start, end in bounds]

    def rows(self, nodes: Sequence[Node]) -> Array:
        return np.fromiter(map(self.row_of.__getitem__, nodes), np.int64)

    def take(self, rows: Array) -> Sparse:
        """The matrix with these rows."""
        chosen = rows.tolist()
        states = np.frombuffer(b"".join([self.supports[row] for row in chosen]), np.int32).astype(np.int64)
        values = np.concatenate(
            [self.values[row] for row in chosen], dtype=np.int64 if self.prime else object
        )
        return Sparse(offsets(self.counts[rows]), states, values, self.width, self.prime)

    def pattern(self, rows: Array) -> tuple[Array, Array, Array]:
        """For each row the number of its support; and for the distinct supports, their sizes and states."""
        numbers: dict[bytes, int] = {}
        support_of = np.array([numbers.setdefault(self.supports[row], len(numbers)) for row in rows.tolist()])
        return support_of, np.array(list(map(len, numbers))) // 4, np.frombuffer(b"".join(numbers), np.int32)
