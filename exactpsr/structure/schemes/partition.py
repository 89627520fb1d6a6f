"""Suffixes grouped into memories, and the ways to merge those memories.

A *suffix* is the last few *symbols* (actions and observations) of a history. A *memory* is a group of
suffixes that share one small PSR. Its *space* is the span of the histories that end in them, and its rank is
that space's dimension. Spaces are given by their numbers in the `Lattice`, which also counts the work done.
The aim is a memory-PSR with few parameters: a merge saves a memory, but may raise a rank.

The memories are the states of an automaton, in which each *letter* (a step) leads to a next memory. A memory
of rank `r` has `r × (s + 1)` parameters for each letter, where `s` is the next memory's rank. The sum of
`s + 1` over the letters is the memory's *width*.

The *leaves* are the memories before any merge, which have one suffix each. A leaf's *parent* is its suffix
without the first symbol.
"""

from __future__ import annotations

import functools
import heapq
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from exactpsr.algebra.sparse import Indices
from exactpsr.model.memory import Scheme, Suffix
from exactpsr.structure.schemes.lattice import ZERO_SPACE, Lattice

# What simple work costs in the units of `Lattice.spend`, where comparing two spaces costs 1: looking up a
# label or a next memory; seeing if two memories overlap; and trying a suffix in one memory.
_LOOKUP, _OVERLAP, _PLACEMENT = 1 / 4, 1 / 8, 1 / 2
# Making a merged partition costs this much, besides a look-up for each memory.
_MERGE = 4


class _Memory(NamedTuple):
    """A memory in the branch and bound, where a letter leads to the same memory from everywhere."""

    space: int
    # How many letters lead to it.
    letters: int


class _Branch(NamedTuple):
    """The first few leaves, placed in memories. Any completion has at least `ranks × width` parameters."""

    # For each leaf that has been placed, its index in `memories`.
    chosen: tuple[int, ...]
    memories: tuple[_Memory, ...]
    # The sum of the memories' ranks.
    ranks: int
    # The width that all memories share, if each leaf that is still to be placed stayed alone.
    width: int


@dataclass(frozen=True, eq=False)
class Partition:
    """Memory `i` has `suffixes[i]` and the space `spaces[i]`. A letter leads on to `following[i, letter]`."""

    lattice: Lattice
    suffixes: Sequence[Sequence[Suffix]]
    spaces: Sequence[int]
    following: Indices

    @classmethod
    def of_scheme(cls, lattice: Lattice, scheme: Scheme) -> Partition:
        """The partition of a scheme that is given as a list of memories, each with one suffix."""
        memories = scheme.listed or ()
        number = {memory: index for index, memory in enumerate(memories)}
        # Memories that end alike share one list of next memories, so its row is kept by its identity.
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

    def without_impossible_memories(self) -> Partition:
        """Merge each leaf that cannot occur with the leaf of highest rank that ends in its parent.

        If "open left" cannot occur, it may join "listen left". The memories must still be single leaves.
        """
        parents = [suffixes[0][1:] for suffixes in self.suffixes]
        # For each end of a suffix, the memory of highest rank that ends so.
        best: dict[Suffix, int] = {}
        for index in np.argsort(-self.ranks, kind="stable").tolist():
            suffix = self.suffixes[index][0]
            for cut in range(1, len(suffix) + 1):
                best.setdefault(suffix[cut:], index)
        merges = [(best[parents[i]], i) for i, space in enumerate(self.spaces) if space == ZERO_SPACE]
        return self.regrouped(self._forced(merges))

    def minimal(self) -> Partition:
        """Merge memories whose spaces are equal, and stay equal after any letters. That raises no rank.

        This is the minimisation of an automaton: classes are split by where they lead, until none splits.
        """
        labels = _numbered(self.spaces)
        while True:
            self.lattice.spend(len(labels) * _LOOKUP, entries=self.following.size)
            refined = _numbered(row.tobytes() for row in np.column_stack([labels, labels[self.following]]))
            if refined.max() == labels.max():
                return self.regrouped(labels)
            labels = refined

    def regrouped(self, labels: Indices) -> Partition:
        """Memories with one label become one. Labels count from 0, in the order of first use."""
        groups: list[list[int]] = [[] for _ in range(labels.max() + 1)]
        for index, label in enumerate(labels.tolist()):
            groups[label].append(index)
        self.lattice.spend(0, entries=self.following.size)  # for the new table of next memories
        return Partition(
            self.lattice,
            [[suffix for index in group for suffix in self.suffixes[index]] for group in groups],
            [functools.reduce(self.lattice.sum, (self.spaces[index] for index in group)) for group in groups],
            labels[self.following[[group[0] for group in groups]]],
        )

    def greedy_merges(self) -> Iterator[Partition]:
        """This partition, and that after each best merge. One that does not pay may lead to one that does."""
        current: Partition | None = self
        while current is not None:
            yield current
            current = current.best_merge()

    def best_merge(self) -> Partition | None:
        """The partition after the best merge of two memories, or None if no two spaces overlap.

        Pairs are tried in the order of a cheap estimate, until none could beat the best. Trying them all
        spends the budget too soon: soccer's scheme then has 5,130 parameters, and not 4,844.
        """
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
        """For each pair of memories, a lower bound on the parameters after it alone has been merged.

        It takes the least rank that the pair can have together, `joint`, and so needs no elimination.
        """
        if not pairs:
            return []
        size, ranks = len(self.spaces), self.ranks
        # `letters[i, j]` counts the letters that lead from memory i to memory j.
        cells = np.arange(size)[:, None] * size + self.following
        letters = np.bincount(cells.ravel(), minlength=size * size).reshape(size, size)
        # For each memory, how many parameters one more dimension would add to its own steps, and to those
        # that lead to it.
        outward, inward = letters @ (ranks + 1), ranks @ letters

        # These have an entry for each pair. The second memory is merged into the first.
        first, second = np.array(pairs).T
        joint = np.array([self.lattice.least_sum_rank(self.spaces[i], self.spaces[j]) for i, j in pairs])
        growth = joint - ranks[first]
        # The first memory's own steps grow, and the second's go.
        change = growth * outward[first] - ranks[second] * outward[second]
        # Steps into either memory then lead to the joint rank. `arriving` is `inward` after the change above.
        for target in (first, second):
            arriving = (
                inward[target] + growth * letters[first, target] - ranks[second] * letters[second, target]
            )
            change += (joint - ranks[target]) * arriving
        return list((self.parameters + change).tolist())

    def _forced(self, pairs: Iterable[tuple[int, int]]) -> Indices:
        """Each memory's label once these pairs are merged, and with them the memories that they lead to.

        A memory and a letter must fix the next memory, so one merge can force others.
        """
        labels, pending = np.arange(len(self.spaces)), list(pairs)
        for first, second in pending:  # the list grows as it is read
            if labels[first] != labels[second]:
                labels[labels == labels[second]] = labels[first]
                ours, theirs = self.following[first], self.following[second]
                differ = labels[ours] != labels[theirs]
                pending += zip(ours[differ].tolist(), theirs[differ].tolist(), strict=True)
        return _numbered(labels.tolist())

    def cheaper_partitions(self, bound: int) -> Iterator[Partition]:
        """Ever cheaper partitions with under `bound` parameters. The last is the cheapest of all merges.

        This partition's memories are taken as the leaves. Their suffixes must have at most two symbols, so
        that a letter leads to the same memory from everywhere. All memories then have one width, and the
        parameters are the sum of their ranks times that width.

        The search is a branch and bound. It places one leaf after another, highest rank first, in an earlier
        memory or a new one. Both factors can only grow, so a branch is dropped once it reaches the bound.
        """
        lattice, order = self.lattice, np.argsort(-self.ranks, kind="stable").tolist()
        letters_to = Counter(self.following[0].tolist())
        leaves = [_Memory(self.spaces[index], letters_to[index]) for index in order]
        # `covered[k]` is the rank of the first k leaves together. However the later ones are placed, they add
        # at least `covered[-1] - covered[k]` to the sum of the memories' ranks.
        sums = itertools.accumulate((leaf.space for leaf in leaves), lattice.sum, initial=ZERO_SPACE)
        covered = [lattice.ranks[space] for space in sums]

        pending = [_Branch((), (), ranks=0, width=sum(map(self._width_of, leaves)))]
        while pending:
            branch = pending.pop()
            done = len(branch.chosen)
            if (branch.ranks + covered[-1] - covered[done]) * branch.width >= bound:
                continue
            if done == len(leaves):
                bound = branch.ranks * branch.width
                yield self.regrouped(_numbered(branch.chosen[place] for place in np.argsort(order)))
                continue
            lattice.spend(1 + len(branch.memories) * _PLACEMENT)
            options = [self._placed(branch, leaves[done], index) for index in range(len(branch.memories) + 1)]
            # The cheapest goes last, and so is followed first.
            pending += sorted(options, key=lambda option: -option.ranks * option.width)

    def _placed(self, branch: _Branch, leaf: _Memory, index: int) -> _Branch:
        """The branch with its next leaf in the memory `index`. One past the last is a new memory."""
        memories, ranks = branch.memories, self.lattice.ranks
        before = memories[index] if index < len(memories) else _Memory(ZERO_SPACE, 0)
        after = _Memory(self.lattice.sum(before.space, leaf.space), before.letters + leaf.letters)
        return _Branch(
            (*branch.chosen, index),
            (*memories[:index], after, *memories[index + 1 :]),
            branch.ranks + ranks[after.space] - ranks[before.space],
            branch.width + self._width_of(after) - self._width_of(before) - self._width_of(leaf),
        )

    def _width_of(self, memory: _Memory) -> int:
        """What the letters that lead to a memory add to the width."""
        return memory.letters * (self.lattice.ranks[memory.space] + 1)


def _numbered(items: Iterable[object]) -> Indices:
    """A label for each item, shared by equal ones and counted in the order of first use."""
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(item, len(numbers)) for item in items])
