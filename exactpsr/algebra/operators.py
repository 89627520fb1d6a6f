"""A family of linear operators modulo a prime, applied to many row vectors at once."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from exactpsr.algebra.echelon import Echelon
from exactpsr.algebra.matrices import (
    Matrix,
    assemble,
    compressed,
    distinct,
    entries,
    is_dense,
    locate,
    row_sizes,
    stack,
    stack_sparse,
    transpose,
)
from exactpsr.algebra.modular import Modulus
from exactpsr.algebra.paths import Path as Path
from exactpsr.algebra.paths import PathTree
from exactpsr.algebra.sparse import Floats, Indices

_TINY_ENTRIES = 6_000


class Products(NamedTuple):
    """Product `i` is that of the vector `parents[i]` with the operator `letters[i]`."""

    parents: Indices
    letters: Indices

    def some(self, chosen: Indices | slice) -> Products:
        return Products(self.parents[chosen], self.letters[chosen])


@dataclass(frozen=True, eq=False)
class Group:
    """The operators `left @ diag(diagonals[i]) @ right`. A factor that is None is the identity."""

    left: Matrix | None
    diagonals: Matrix
    right: Matrix | None

    @cached_property
    def transposed(self) -> Group:
        left, right = (None if factor is None else transpose(factor) for factor in (self.right, self.left))
        return Group(left, self.diagonals, right)

    @cached_property
    def by_column(self) -> Matrix:
        """The transpose of `diagonals`."""
        return transpose(self.diagonals)

    @cached_property
    def pattern(self) -> Matrix:
        """`by_column` without signs, so that a sum over it cannot cancel."""
        return abs(self.by_column)

    @cached_property
    def diagonal_sizes(self) -> Indices:
        return row_sizes(self.diagonals)


@dataclass(frozen=True, eq=False)
class Operators:
    """Letter `g * group_size + i` stands for operator `i` of group `g`. They act on `width` coordinates."""

    groups: Sequence[Group]
    width: int
    modulus: Modulus

    @cached_property
    def letters(self) -> Indices:
        return np.arange(len(self.groups) * self.groups[0].diagonals.shape[0])

    @cached_property
    def diagonal_sizes(self) -> Indices:
        return np.concatenate([group.diagonal_sizes for group in self.groups])

    @cached_property
    def fused(self) -> Operators:
        """The same letters in one group, for work so small that calls cost more than arithmetic."""

        def explicit(factor: Matrix | None) -> Matrix:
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

    def fused_if_tiny(self) -> Operators:
        middle = sum(group.diagonals.shape[1] for group in self.groups)
        is_tiny = middle * max(self.width, len(self.letters)) <= _TINY_ENTRIES
        return self.fused if is_tiny and len(self.groups) > 1 else self

    def transposed(self) -> Operators:
        return Operators([group.transposed for group in self.groups], self.width, self.modulus)

    def in_quotient(self, representatives: Sequence[int], onto: Matrix) -> Operators:
        """`operator[representatives] @ onto` for each operator."""
        rows, groups = np.array(representatives), []
        for group in self.groups:
            assert group.left is not None
            groups.append(Group(group.left[rows], group.diagonals, self.times(group.right, onto)))
        return Operators(groups, len(rows), self.modulus)

    def times(self, left: Matrix | None, right: Matrix | None) -> Matrix:
        if left is None or right is None:
            return right if left is None else left
        return self.modulus.multiply(left, right)

    def by_group(self, letters: Indices) -> Iterator[tuple[Group, Indices, Indices]]:
        """Each group that some of the letters belong to, with their places in `letters` and in the group."""
        if len(self.groups) == 1:
            yield self.groups[0], np.arange(len(letters)), letters
            return
        owners, members = np.divmod(letters, self.groups[0].diagonals.shape[0])
        for index in np.bincount(owners).nonzero()[0].tolist():
            places = (owners == index).nonzero()[0]
            yield self.groups[index], places, members[places]

    def pull_back(self, column: Floats, letters: Indices) -> list[Matrix]:
        """Blocks of rows: `operator[letter] @ column` for each of the ascending letters."""
        blocks = []
        for group, _, members in self.by_group(letters):
            diagonals = (
                group.diagonals if len(members) == group.diagonals.shape[0] else group.diagonals[members]
            )
            weights = self.modulus.scale_columns(diagonals, self.times(group.right, column[:, None])[:, 0])
            blocks.append(self.times(weights, group.transposed.right))
        return blocks

    def evaluate(self, seeds: Matrix, tree: PathTree, nodes: Sequence[int]) -> Matrix:
        """The vector of each node's path. Paths that begin alike share that work."""
        wanted, order, blocks = np.array(nodes, dtype=np.int64), [], [seeds[:0]]
        ranked = np.argsort(wanted)
        ascending, previous, vectors = wanted[ranked], None, seeds
        by_depth = sorted(tree.with_ancestors(nodes), key=tree.depths.__getitem__)
        for _, members in itertools.groupby(by_depth, tree.depths.__getitem__):
            level = np.array(listed := list(members))
            if previous is None:
                vectors = seeds[level]
            else:
                parents = previous.searchsorted([tree.parents[node] for node in listed])
                vectors = Extensions(self, vectors).form(
                    Products(parents, np.array([tree.letters[n] for n in listed]))
                )
            found = locate(level, ascending)[0]
            blocks.append(vectors[found])
            order.append(level[found])
            previous = level
        evaluated = np.concatenate([wanted[:0], *order])
        sorter = np.argsort(evaluated)
        return stack(blocks)[sorter[evaluated.searchsorted(wanted, sorter=sorter)]]


class Extensions:
    """The products of some row vectors with the operators, formed only on request.

    A few sparse vectors in a large model are `local`: their work never touches the rest of the model.
    """

    def __init__(self, operators: Operators, vectors: Matrix) -> None:
        self.is_local = not is_dense(vectors) and vectors.nnz < operators.width
        self.operators, self.vectors = operators.fused if self.is_local else operators, vectors
        self._halfway: dict[Group, Matrix] = {}

    @cached_property
    def possible(self) -> Products:
        """The products that may be non-zero, in the order of their letter and then their vector."""
        return self.candidates(Echelon(self.operators.width, self.operators.modulus), letter_first=True)

    def candidates(self, known: Echelon, *, letter_first: bool) -> Products:
        """The products that may lie outside a space, by letter and then vector or the other way round."""
        letters, count = self.operators.letters, self.vectors.shape[0]
        if self.is_local:
            (group,) = self.operators.groups
            rows, columns, _ = entries(abs(self._after_left(group)) @ group.pattern)
        else:
            rows, columns = self._screen(self.vectors, letters, known.annihilators())
        if letter_first:
            return Products(*np.divmod(distinct(columns.astype(np.int64) * count + rows), count)[::-1])
        return Products(*np.divmod(distinct(rows * len(letters) + columns), len(letters)))

    def outside(self, products: Products, annihilators: Floats) -> Indices:
        """The indices of the products that some annihilator does not take to zero."""
        parents, letters = distinct(products.parents), distinct(products.letters)
        vectors = self.vectors if len(parents) == self.vectors.shape[0] else self.vectors[parents]
        rows, columns = self._screen(vectors, letters, annihilators)
        count = len(self.operators.letters)
        survivors = distinct(parents[rows] * count + letters[columns])
        return locate(products.parents * count + products.letters, survivors)[0]

    def sizes(self, products: Products) -> Indices:
        """About how many entries each product has."""
        return np.minimum(self._sizes[products.parents], self.operators.diagonal_sizes[products.letters])

    def form(self, products: Products) -> Matrix:
        """The products, as rows."""
        operators, blocks, order = self.operators, [], []
        for group, places, members in operators.by_group(products.letters):
            parents = products.parents[places]
            if self.is_local or is_dense(self.vectors):
                halfway = self._after_left(group)
            else:
                needed = distinct(parents)
                halfway, parents = (
                    operators.times(self.vectors[needed], group.left),
                    needed.searchsorted(parents),
                )
            blocks.append(
                operators.times(_weighted(halfway, parents, group, members, operators.modulus), group.right)
            )
            order.append(places)
        formed = stack(blocks)
        return formed if len(blocks) == 1 else formed[np.argsort(np.concatenate(order))]

    def _screen(self, vectors: Matrix, letters: Indices, columns: Floats) -> tuple[Indices, Indices]:
        """The places of the vectors and letters for which some `vector @ operator @ column` is not zero."""
        pulled = stack([block for column in columns for block in self.operators.pull_back(column, letters)])
        rows, places, _ = entries(self.operators.modulus.multiply(vectors, transpose(pulled)))
        return rows, places % len(letters)

    def _after_left(self, group: Group) -> Matrix:
        if group not in self._halfway:
            self._halfway[group] = self.operators.times(self.vectors, group.left)
        return self._halfway[group]

    @cached_property
    def _sizes(self) -> Indices:
        return row_sizes(self.vectors)


def _weighted(halfway: Matrix, parents: Indices, group: Group, members: Indices, modulus: Modulus) -> Matrix:
    """The entrywise products of `halfway[parents]` and `diagonals[members]`, at the shorter rows' cost."""
    if is_dense(halfway) and is_dense(group.diagonals):
        return modulus.reduce(halfway[parents] * group.diagonals[members])

    def looked_up(rows: Matrix, table: Matrix, keys: Indices) -> Matrix:
        """Row `i` of `rows` times column `keys[i]` of `table`."""
        rows = compressed(rows) if is_dense(rows) else rows
        if rows.nnz:
            rows.data = modulus.reduce(rows.data * table[rows.indices, np.repeat(keys, row_sizes(rows))])
            rows.eliminate_zeros()
        return rows

    is_long = row_sizes(halfway)[parents] > 4 * group.diagonal_sizes[members] + 64
    short, long = np.flatnonzero(~is_long), np.flatnonzero(is_long)
    first = looked_up(halfway[parents[short]], group.by_column, members[short])
    if not len(long):
        return first
    needed = distinct(parents[long])
    second = looked_up(
        group.diagonals[members[long]], transpose(halfway[needed]), needed.searchsorted(parents[long])
    )
    return stack_sparse([first, second])[np.argsort(np.concatenate([short, long]))]
