"""A model's steps as linear operators modulo a prime, kept in factors.

A *letter* is the number of a step, which is an action and an observation. The operators of one action form a
*group*. In a POMDP, operator `o` of a group is `T @ diag(O[:, o])`: all share the transitions, and differ
only in a diagonal of emissions. So they are never multiplied out. `extensions.py` applies them to vectors.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from exactpsr.algebra.echelon import Echelon
from exactpsr.algebra.matrices import (
    Matrix,
    assemble,
    compressed,
    entries,
    is_dense,
    row_sizes,
    stack,
    transpose,
    without_zero_columns,
)
from exactpsr.algebra.modular import Modulus
from exactpsr.algebra.sparse import Floats, Indices

# Up to this many dense entries, one `fused` group takes less time than NumPy's calls for each group in turn.
_TINY_ENTRIES = 6_000
# A random column misses a non-zero product with the chance 1/prime, so a large space gets two.
_PROBES = 2


@dataclass(frozen=True, eq=False)
class Group:
    """The operators `left @ diag(diagonals[i]) @ right`. A factor that is None is the identity.

    `left` is coordinates × middle, `diagonals` is operators × middle, and `right` is middle × coordinates.
    The middle index is a model's *arrival*: a new state, together with whatever else the observation depends
    on. In a model's own groups, `left` is the transitions, and `right` takes each arrival to its new state.
    """

    left: Matrix | None
    diagonals: Matrix
    right: Matrix | None

    @cached_property
    def transposed(self) -> Group:
        """The group whose operators are the transposes of these, which put a step in front of a test."""
        left, right = (None if factor is None else transpose(factor) for factor in (self.right, self.left))
        return Group(left, self.diagonals, right)

    @cached_property
    def by_column(self) -> Matrix:
        """The transpose of `diagonals`."""
        return transpose(self.diagonals)

    @cached_property
    def pattern(self) -> Matrix:
        """`by_column` in absolute values. Those cannot cancel, so products with it show where entries are."""
        return abs(self.by_column)

    @cached_property
    def diagonal_sizes(self) -> Indices:
        """How many entries each diagonal has."""
        return row_sizes(self.diagonals)


@dataclass(frozen=True, eq=False)
class Operators:
    """Letter `g * group_size + i` stands for operator `i` of group `g`. They act on `width` coordinates."""

    groups: Sequence[Group]
    width: int
    modulus: Modulus

    @cached_property
    def letters(self) -> Indices:
        """All the letters, in order."""
        return np.arange(len(self.groups) * self.groups[0].diagonals.shape[0])

    @cached_property
    def diagonal_sizes(self) -> Indices:
        """For each letter, how many entries its diagonal has."""
        return np.concatenate([group.diagonal_sizes for group in self.groups])

    @cached_property
    def fused(self) -> Operators:
        """The same letters in one group, which takes fewer calls but more arithmetic on dense vectors.

        Its left factor has the groups' left factors side by side, and its right factor has theirs stacked.
        Each diagonal is padded with zeros outside the block of its own group.
        """

        def explicit(factor: Matrix | None) -> Matrix:
            """The factor, with None written out as the identity."""
            each = np.arange(self.width)
            return (
                assemble((self.width, self.width), each, each, np.ones(self.width))
                if factor is None
                else factor
            )

        parts, height, middle = [], 0, 0
        for group in self.groups:
            rows, columns, values = entries(group.diagonals)
            parts.append((rows + height, columns + middle, values))
            height, middle = height + group.diagonals.shape[0], middle + group.diagonals.shape[1]
        diagonals = assemble((height, middle), *map(np.concatenate, zip(*parts, strict=True)))
        left = transpose(stack([explicit(group.transposed.right) for group in self.groups]))
        right = stack([explicit(group.right) for group in self.groups])
        return Operators([Group(left, diagonals, right)], self.width, self.modulus)

    @cached_property
    def lefts_apart(self) -> Matrix:
        """The groups' left factors as the blocks of a block-diagonal matrix.

        A vector that is moved to the columns of block `g` then meets the left factor of group `g` alone, and
        the result is in the columns that `fused` has for that group.
        """
        fused = self.fused.groups[0]
        widths = [group.diagonals.shape[1] for group in self.groups]
        rows, columns, values = entries(fused.left)
        rows += np.repeat(np.arange(len(widths)), widths)[columns] * self.width
        return compressed(
            (values, (rows.astype(np.int32), columns.astype(np.int32))),
            (len(widths) * self.width, sum(widths)),
        )

    @cached_property
    def probes(self) -> Matrix:
        """Each operator times a few random columns, as a matrix of coordinates × (columns × letters).

        `vector @ probes` has the numbers `vector @ operator @ column`. Almost surely, those are zero only for
        the letters that take the vector to zero, so one product finds all the letters that can follow it.
        """
        # An empty `Echelon` is the zero space, so its annihilators are just random columns: one if the width
        # is small, and otherwise more.
        columns = Echelon(self.width, self.modulus).annihilators()[:, :_PROBES]
        return transpose(self.pull_back(columns, self.letters))

    def fused_if_tiny(self) -> Operators:
        """`fused` if the model is so small that calls cost more than arithmetic, or else these operators."""
        middle = sum(group.diagonals.shape[1] for group in self.groups)
        is_tiny = middle * max(self.width, len(self.letters)) <= _TINY_ENTRIES
        return self.fused if is_tiny and len(self.groups) > 1 else self

    def transposed(self) -> Operators:
        """The same letters, each with the transpose of its operator."""
        return Operators([group.transposed for group in self.groups], self.width, self.modulus)

    def in_quotient(self, representatives: Sequence[int], onto: Matrix) -> Operators:
        """The operators as they act on `vector @ onto`: each becomes `operator[representatives] @ onto`.

        Histories use this to keep only what tests can tell of them, which may take fewer coordinates.
        `onto` is old coordinates × new ones, and its rows at the `representatives` are the identity. Every
        operator must map the vectors that `onto` takes to zero into such vectors again.
        """
        rows, groups = np.array(representatives), []
        for group in self.groups:
            assert group.left is not None
            groups.append(Group(group.left[rows], group.diagonals, self.times(group.right, onto)))
        return Operators(groups, len(rows), self.modulus)

    def times(self, left: Matrix | None, right: Matrix | None) -> Matrix:
        """The product modulo the prime, where None is the identity."""
        if left is None or right is None:
            return right if left is None else left
        return self.modulus.multiply(left, right)

    def by_group(self, letters: Indices) -> Iterator[tuple[Group, Indices, Indices]]:
        """Each group that has some of the letters, with their indices in `letters` and within the group."""
        if len(self.groups) == 1:
            yield self.groups[0], np.arange(len(letters)), letters
            return
        owners, members = np.divmod(letters, self.groups[0].diagonals.shape[0])
        for index in np.bincount(owners).nonzero()[0].tolist():
            places = (owners == index).nonzero()[0]
            yield self.groups[index], places, members[places]

    def pull_back(self, columns: Floats, letters: Indices) -> Matrix:
        """The vectors `operator[letter] @ column` as rows, for ascending `letters`.

        They give `vector @ operator @ column` for any vector, without forming `vector @ operator`. `columns`
        is coordinates × columns, and the result is (columns × letters) × coordinates.
        """
        blocks: list[list[Matrix]] = [[] for _ in columns.T]
        for group, _, members in self.by_group(letters):
            diagonals, right, left_transposed = group.diagonals, group.right, group.transposed.right
            if len(members) < diagonals.shape[0]:
                diagonals = diagonals[members]
                if not is_dense(diagonals) and right is not None and left_transposed is not None:
                    # A few letters use only a small part of a large model's factors.
                    used, diagonals = without_zero_columns(diagonals)
                    right, left_transposed = right[used], left_transposed[used]
            # As a row, `left @ diag(d) @ right @ column` is `(d * (right @ column)) @ left.T`.
            for column_blocks, scales in zip(blocks, self.times(right, columns).T, strict=True):
                column_blocks.append(
                    self.times(self.modulus.scale_columns(diagonals, scales), left_transposed)
                )
        return stack(list(itertools.chain(*blocks)))
