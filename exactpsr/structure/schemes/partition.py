"""A tree of suffixes as an automaton, and the merging of its states into memories."""

from __future__ import annotations

import functools
import heapq
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from exactpsr.algebra.sparse import Indices
from exactpsr.model.memory import Scheme, Suffix
from exactpsr.structure.schemes.lattice import NOTHING, Lattice

# What simple work costs in the units of `Lattice.spend`, where comparing two spaces costs 1: looking up a
# label or a next memory; seeing if two memories overlap; and trying a suffix in one memory.
_LOOKUP, _OVERLAP, _PLACEMENT = 1 / 4, 1 / 8, 1 / 2
# Making a merged partition costs this much, besides a look-up for each memory.
_MERGE = 4


class _Branch(NamedTuple):
    """Some suffixes placed in memories. The count of parameters is at least `ranks` × `width`."""

    # The memory of each suffix that has been placed.
    chosen: tuple[int, ...]
    # Each memory's space, and how many letters lead to it.
    memories: tuple[tuple[int, int], ...]
    # The sum of the memories' ranks.
    ranks: int
    # The sum over the letters of the next rank + 1, as if each suffix still to be placed stayed alone.
    width: int


@dataclass(frozen=True, eq=False)
class Partition:
    """Memory `i` has `suffixes[i]` and the space `spaces[i]`, and each letter leads to `following[i]`."""

    lattice: Lattice
    suffixes: Sequence[Sequence[Suffix]]
    spaces: Sequence[int]
    following: Indices

    @classmethod
    def of_scheme(cls, lattice: Lattice, scheme: Scheme) -> Partition:
        """One memory for each suffix of a listed scheme."""
        memories = scheme.listed or ()
        number = {memory: index for index, memory in enumerate(memories)}
        rows: dict[int, list[int]] = {}
        for memory in memories:
            if id(following := scheme.following(memory)) not in rows:
                lattice.spend(len(following) * _LOOKUP)
                rows[id(following)] = [number[other] for other in following]
        table = np.array([rows[id(scheme.following(memory))] for memory in memories])
        return cls(lattice, memories, [lattice.of_suffix(suffix) for (suffix,) in memories], table)

    @cached_property
    def ranks(self) -> Indices:
        return np.array([self.lattice.ranks[space] for space in self.spaces])

    @cached_property
    def parameters(self) -> int:
        return int(self.ranks @ (self.ranks[self.following] + 1).sum(axis=1))

    def without_dead_memories(self) -> Partition:
        """A suffix that cannot occur joins its sibling of highest rank, so it never makes a step cheaper."""
        parents = [suffixes[0][1:] for suffixes in self.suffixes]
        # For each end of a suffix, the memory of highest rank that ends so.
        best: dict[Suffix, int] = {}
        for index in np.argsort(-self.ranks, kind="stable").tolist():
            suffix = self.suffixes[index][0]
            for cut in range(1, len(suffix) + 1):
                best.setdefault(suffix[cut:], index)
        dead = [(best[parents[i]], i) for i, space in enumerate(self.spaces) if space == NOTHING]
        return self.regrouped(self._forced(dead))

    def minimal(self) -> Partition:
        """Merge the memories that have one space and lead to such memories again, which costs nothing."""
        labels = _numbered(self.spaces)
        while True:
            self.lattice.spend(len(labels) * _LOOKUP, self.following.size)
            refined = _numbered(row.tobytes() for row in np.column_stack([labels, labels[self.following]]))
            if refined.max() == labels.max():
                return self.regrouped(labels)
            labels = refined

    def regrouped(self, labels: Indices) -> Partition:
        """Memories with one label become one. Labels count from 0, in the order of first use."""
        groups = _groups(labels)
        self.lattice.spend(0, self.following.size)
        return Partition(
            self.lattice,
            [[suffix for index in group for suffix in self.suffixes[index]] for group in groups],
            [functools.reduce(self.lattice.sum, (self.spaces[index] for index in group)) for group in groups],
            labels[self.following[[group[0] for group in groups]]],
        )

    def merges(self) -> Iterator[Partition]:
        """Greedily merge two memories at a time, going on past a step that does not pay by itself."""
        current: Partition | None = self
        while current is not None:
            yield current
            current = current.best_merge()

    def best_merge(self) -> Partition | None:
        """The best merge of two memories. Pairs are tried by a cheap estimate, until none could beat it."""
        lattice, spaces = self.lattice, self.spaces
        lattice.spend(len(spaces) ** 2 * _OVERLAP)
        all_pairs = itertools.combinations(range(len(spaces)), 2)
        pairs = [(i, j) for i, j in all_pairs if lattice.may_overlap(spaces[i], spaces[j])]
        queue = list(zip(self._estimates(pairs), pairs, strict=True))
        heapq.heapify(queue)
        best = None
        while queue and (best is None or queue[0][0] < best.parameters):
            lattice.spend(_MERGE + len(spaces) * _LOOKUP)
            merged = self.regrouped(self._forced([heapq.heappop(queue)[1]]))
            if best is None or merged.parameters < best.parameters:
                best = merged
        return best

    def _estimates(self, pairs: list[tuple[int, int]]) -> list[int]:
        """The count after each merge alone. It is a lower bound wherever the merge forces no other."""
        if not pairs:
            return []
        first, second = np.array(pairs).T
        joint = np.array([self.lattice.least_sum_rank(self.spaces[i], self.spaces[j]) for i, j in pairs])
        size, ranks = len(self.spaces), self.ranks
        # `steps[i, j]` counts the letters that lead from memory i to memory j.
        cells = np.arange(size)[:, None] * size + self.following
        steps = np.bincount(cells.ravel(), minlength=size * size).reshape(size, size)
        outward, inward = steps @ (ranks + 1), ranks @ steps
        # The first memory's rows grow by its gain in rank, and the second's go. Then the columns that lead to
        # either grow by its gain, in all the rows that are left.
        gains = joint - ranks[first], joint - ranks[second]
        change = gains[0] * outward[first] - ranks[second] * outward[second]
        for target, gain in zip((first, second), gains, strict=True):
            change += gain * (
                inward[target] + gains[0] * steps[first, target] - ranks[second] * steps[second, target]
            )
        return list((self.parameters + change).tolist())

    def _forced(self, pairs: Iterable[tuple[int, int]]) -> Indices:
        """Labels after merging these pairs, and whatever else must merge for a step to fix the next one."""
        labels, pending = np.arange(len(self.spaces)), list(pairs)
        for first, second in pending:
            if labels[first] != labels[second]:
                labels[labels == labels[second]] = labels[first]
                ours, theirs = self.following[first], self.following[second]
                differ = labels[ours] != labels[theirs]
                pending += zip(ours[differ].tolist(), theirs[differ].tolist(), strict=True)
        return _numbered(labels.tolist())

    def cheaper_partitions(self, bound: int) -> Iterator[Partition]:
        """Branch and bound over every way to merge, where the step alone fixes the next memory.

        The count is then (sum of ranks) × (sum over letters of the next rank + 1), and both only grow.
        """
        lattice, order = self.lattice, np.argsort(-self.ranks, kind="stable").tolist()
        letters = Counter(self.following[0].tolist())
        spaces, weights = [self.spaces[i] for i in order], [letters[i] for i in order]
        # The rank of the first so many suffixes together. The later ones add at least the rest of the whole.
        covered = [lattice.ranks[s] for s in itertools.accumulate(spaces, lattice.sum, initial=NOTHING)]

        def width(space: int, weight: int) -> int:
            return weight * (lattice.ranks[space] + 1)

        def placed(branch: _Branch, index: int) -> _Branch:
            """The branch with the next suffix in the memory `index`, which may be a new one."""
            memories, done = branch.memories, len(branch.chosen)
            space, weight = memories[index] if index < len(memories) else (NOTHING, 0)
            joined = lattice.sum(space, spaces[done]), weight + weights[done]
            return _Branch(
                (*branch.chosen, index),
                (*memories[:index], joined, *memories[index + 1 :]),
                branch.ranks + lattice.ranks[joined[0]] - lattice.ranks[space],
                branch.width + width(*joined) - width(space, weight) - width(spaces[done], weights[done]),
            )

        pending = [_Branch((), (), 0, sum(map(width, spaces, weights)))]
        while pending:
            branch = pending.pop()
            done = len(branch.chosen)
            if (branch.ranks + covered[-1] - covered[done]) * branch.width >= bound:
                continue
            if done == len(order):
                bound = branch.ranks * branch.width
                yield self.regrouped(_numbered(branch.chosen[place] for place in np.argsort(order)))
                continue
            lattice.spend(1 + len(branch.memories) * _PLACEMENT)
            options = [placed(branch, index) for index in range(len(branch.memories) + 1)]
            pending += sorted(options, key=lambda option: -option.ranks * option.width)


def _numbered(items: Iterable[object]) -> Indices:
    """A label for each item, shared by equal ones and counted in the order of first use."""
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(item, len(numbers)) for item in items])


def _groups(labels: Indices) -> list[list[int]]:
    groups = defaultdict(list)
    for index, label in enumerate(labels.tolist()):
        groups[label].append(index)
    return list(groups.values())
