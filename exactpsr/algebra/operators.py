"""A family of linear operators modulo a prime, applied to many row vectors at once."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias, cast

import numpy as np

from exactpsr.algebra.modular import Matrix, Modulus, dense, stack, transpose
from exactpsr.algebra.sparse import Floats, Indices

# The index of a seed vector, then the letters applied to it, in order.
Path: TypeAlias = tuple[int, ...]

_FUSED_ENTRIES = 6_000


@dataclass(frozen=True, eq=False)
class Group:
    """The operators `left @ diag(diagonals[i]) @ right`. A factor that is None is the identity."""

    left: Matrix | None
    diagonals: Matrix
    right: Matrix | None


@dataclass(frozen=True, eq=False)
class Operators:
    """Letter `g * group_size + i` stands for operator `i` of group `g`."""

    groups: Sequence[Group]
    modulus: Modulus

    @property
    def group_size(self) -> int:
        return int(self.groups[0].diagonals.shape[0])

    @cached_property
    def letters(self) -> Indices:
        return np.arange(len(self.groups) * self.group_size)

    def fused(self) -> Operators:
        """The same letters in one group, if they are so small that calls cost more than arithmetic."""
        widths = [group.diagonals.shape[1] for group in self.groups]
        size = cast(Matrix, self.groups[0].left).shape[0]
        if len(widths) == 1 or sum(widths) * max(size, len(self.letters)) > _FUSED_ENTRIES:
            return self
        diagonals = np.zeros((len(self.letters), sum(widths)))
        for index, (group, end) in enumerate(zip(self.groups, itertools.accumulate(widths), strict=True)):
            first = index * self.group_size
            diagonals[first : first + self.group_size, end - widths[index] : end] = group.diagonals
        left = np.concatenate([cast(Matrix, group.left) for group in self.groups], axis=1)
        right = np.concatenate(
            [np.eye(size) if group.right is None else group.right for group in self.groups]
        )
        return Operators([Group(left, diagonals, right)], self.modulus)

    def transposed(self) -> Operators:
        def flip(factor: Matrix | None) -> Matrix | None:
            return None if factor is None else transpose(factor)

        groups = [Group(flip(group.right), group.diagonals, flip(group.left)) for group in self.groups]
        return Operators(groups, self.modulus)

    def in_quotient(self, representatives: Sequence[int], onto: Matrix) -> Operators:
        """`operator[representatives] @ onto` for each operator. No left factor may be None."""
        groups = [
            Group(cast(Matrix, group.left)[representatives], group.diagonals, self.times(group.right, onto))
            for group in self.groups
        ]
        return Operators(groups, self.modulus)

    def times(self, left: Matrix | None, right: Matrix | None) -> Matrix:
        if left is None or right is None:
            return right if left is None else left
        return self.modulus.multiply(left, right)

    def evaluate(self, seeds: Matrix, paths: Sequence[Path]) -> Matrix:
        """The vector of each path. Paths that begin alike share that work."""
        levels: list[dict[tuple[int, int], int]] = [{}]
        ends = []
        for seed, *letters in paths:
            node = seed
            levels += [{} for _ in range(len(letters) + 1 - len(levels))]
            for level, letter in zip(levels[1:], letters, strict=False):
                node = level.setdefault((node, letter), len(level))
            ends.append((len(letters), node))
        wanted = defaultdict(list)
        for position, (depth, _) in enumerate(ends):
            wanted[depth].append(position)
        vectors, blocks, order = seeds, [seeds[:0]], []
        for depth, level in enumerate(levels):
            if depth:
                parents, applied = np.array(list(level)).T
                vectors = Extensions(self, vectors).form(parents, applied)
            blocks.append(vectors[np.array([ends[position][1] for position in wanted[depth]], dtype=int)])
            order += wanted[depth]
        return stack(blocks)[np.argsort(order)]


class Extensions:
    """The products of some row vectors with the operators, formed only on request."""

    def __init__(self, operators: Operators, vectors: Matrix) -> None:
        self.operators = operators
        self.vectors = vectors
        self._halfway: dict[int, Matrix] = {}
        self._transposed: dict[int, Matrix] = {}

    def screen(self, column: Floats, letters: Indices) -> Floats:
        """`vectors[i] @ operator[letters[j]] @ column` for all i and j, without forming any product.

        The letters are in ascending order.
        """
        operators, modulus = self.operators, self.operators.modulus
        scores = np.empty((self.vectors.shape[0], len(letters)))
        for index, places, members in self._by_group(letters):
            group = operators.groups[index]
            diagonals = group.diagonals if len(members) == operators.group_size else group.diagonals[members]
            weights = modulus.entrywise(diagonals, operators.times(group.right, column).T)
            scores[:, places] = dense(modulus.multiply(weights, self._by_arrival(index))).T
        return scores

    def form(self, parents: Indices, letters: Indices) -> Matrix:
        """`vectors[parents[i]] @ operator[letters[i]]` for each i."""
        operators, blocks, order = self.operators, [], []
        for index, places, members in self._by_group(letters):
            group = operators.groups[index]
            weighted = operators.modulus.entrywise(
                self._after_left(index)[parents[places]], group.diagonals[members]
            )
            blocks.append(operators.times(weighted, group.right))
            order.append(places)
        formed = stack(blocks)
        return formed if len(blocks) == 1 else formed[np.argsort(np.concatenate(order))]

    def form_all(self, letter: int) -> Matrix:
        """`vectors @ operator[letter]`."""
        index, member = divmod(letter, self.operators.group_size)
        group = self.operators.groups[index]
        weighted = self.operators.modulus.entrywise(
            self._after_left(index), group.diagonals[member : member + 1]
        )
        return self.operators.times(weighted, group.right)

    def _by_group(self, letters: Indices) -> list[tuple[int, Indices, Indices]]:
        if len(self.operators.groups) == 1:
            return [(0, np.arange(len(letters)), letters)]
        groups, members = np.divmod(letters, self.operators.group_size)
        present = np.flatnonzero(np.bincount(groups)).tolist()
        return [(index, places := (groups == index).nonzero()[0], members[places]) for index in present]

    def _after_left(self, index: int) -> Matrix:
        if index not in self._halfway:
            self._halfway[index] = self.operators.times(self.vectors, self.operators.groups[index].left)
        return self._halfway[index]

    def _by_arrival(self, index: int) -> Matrix:
        """With this on the right, a sparse product visits only the rows that its weights name."""
        if index not in self._transposed:
            self._transposed[index] = transpose(self._after_left(index))
        return self._transposed[index]
