"""Histories or tests as a tree, in which each vector is computed once, from its parent's."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from exactpsr.certificate.checker import Vector
from exactpsr.certificate.fast.operators import Operators
from exactpsr.certificate.fast.sparse import Sparse, stack


class Node:
    """A sequence: a root, or its parent with one more step. Equal sequences are one object."""

    __slots__ = ("length", "parent", "root", "step")

    def __init__(self, parent: Node | None, step: int, root: int | None) -> None:
        self.parent, self.step, self.root = parent, step, root
        self.length: int = parent.length + 1 if parent else 0


def vectors(
    nodes: Sequence[Node], operators: Operators, seed: Callable[[int | None], Vector], forward: bool
) -> Sparse:
    """Row i is x(h) (`forward`) or u(t) for `nodes[i]`. `seed` gives the vector of a root."""
    ancestry: dict[Node, None] = {}
    for node in nodes:
        while node not in ancestry:
            ancestry[node] = None
            node = node.parent or node
    # Like steps are put together, so that dense blocks are.
    ordered = sorted(ancestry, key=lambda node: (node.length, node.step))
    row_of = {node: row for row, node in enumerate(ordered)}
    parents = np.array([row_of[node.parent or node] for node in ordered])
    steps, lengths = np.array([node.step for node in ordered]), np.array([node.length for node in ordered])
    bounds = lengths.searchsorted(np.arange(lengths[-1] + 2)).tolist()
    seeds = [seed(node.root) for node in ordered[: bounds[1]]]
    levels = [Sparse.of_vectors(seeds, operators.layout.size, operators.prime)]
    for before, (first, last) in zip(bounds, pairwise(bounds[1:]), strict=False):
        levels.append(operators.step(levels[-1], parents[first:last] - before, steps[first:last], forward))
    return stack(levels).take(np.array([row_of[node] for node in nodes]))
