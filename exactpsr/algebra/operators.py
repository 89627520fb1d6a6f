"""A family of linear operators modulo a prime, applied to many row vectors at once.

The operators are a model's steps, one for each *letter*. Those of one action form a *group*: they share its
transitions and differ only in a diagonal of emissions, so they are kept as factors and never multiplied out.

Most products of a vector and an operator are zero, or lie in a space that is already known. So a product is
first *scored*: multiplied by a few random columns, which can be done without forming it. If the columns are
*annihilators* of the known space, a product in that space scores zero, and any other almost surely does not.
"""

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
    batches,
    compressed,
    distinct,
    entries,
    is_dense,
    locate,
    product,
    row_sizes,
    sparse,
    stack,
    stack_sparse,
    take_columns,
    take_rows,
    transpose,
    used_rows,
    without_zero_columns,
)
from exactpsr.algebra.modular import Modulus
from exactpsr.algebra.paths import PathTree
from exactpsr.algebra.sparse import Floats, Indices

# Fused operators of up to this many dense entries take less time than the calls for one group after another.
_TINY_ENTRIES = 6_000
# A random column misses a non-zero product with the chance 1/prime, so a large space gets two.
_PROBES = 2
# An entrywise product goes through the vector's entries and looks each up in the diagonal. The other way
# round needs a transpose, so it is only for a vector that is longer by this factor and then this margin.
_LONGER_FACTOR, _LONGER_MARGIN = 4, 64
# So few products of one vector are quicker to form than to screen.
_FEW_LETTERS = 4
# So few products take little memory, and are formed without adding up their sizes.
_UNBATCHED_PRODUCTS = 512


class Products(NamedTuple):
    """Product `i` is that of the vector `parents[i]` with the operator `letters[i]`."""

    parents: Indices
    letters: Indices

    def some(self, chosen: Indices | slice) -> Products:
        return Products(self.parents[chosen], self.letters[chosen])

    def by_parent(self) -> Products:
        """The same in the order of their vectors. Those of one vector keep their order."""
        return self.some(np.argsort(self.parents, kind="stable"))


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
        return np.arange(len(self.groups) * self.groups[0].diagonals.shape[0])

    @cached_property
    def diagonal_sizes(self) -> Indices:
        return np.concatenate([group.diagonal_sizes for group in self.groups])

    @cached_property
    def fused(self) -> Operators:
        """The same letters in one group, which takes fewer calls but more arithmetic on dense vectors.

        Its left factor has the groups' left factors side by side, and its right factor has theirs stacked.
        Each diagonal is padded with zeros outside the block of its own group.
        """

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
        """Each operator times random columns. A product that is not zero seldom scores zero on these."""
        columns = Echelon(self.width, self.modulus).annihilators()[:, :_PROBES]
        return transpose(self.pull_back(columns, self.letters))

    def fused_if_tiny(self) -> Operators:
        """`fused` if the model is so small that calls cost more than arithmetic, or else these operators."""
        middle = sum(group.diagonals.shape[1] for group in self.groups)
        is_tiny = middle * max(self.width, len(self.letters)) <= _TINY_ENTRIES
        return self.fused if is_tiny and len(self.groups) > 1 else self

    def transposed(self) -> Operators:
        return Operators([group.transposed for group in self.groups], self.width, self.modulus)

    def in_quotient(self, representatives: Sequence[int], onto: Matrix) -> Operators:
        """The operators on a quotient space: of each, the rows `representatives`, times the map `onto` it."""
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
        """Each group that some of the letters belong to, with their places in `letters` and in the group."""
        if len(self.groups) == 1:
            yield self.groups[0], np.arange(len(letters)), letters
            return
        owners, members = np.divmod(letters, self.groups[0].diagonals.shape[0])
        for index in np.bincount(owners).nonzero()[0].tolist():
            places = (owners == index).nonzero()[0]
            yield self.groups[index], places, members[places]

    def pull_back(self, columns: Floats, letters: Indices) -> Matrix:
        """The vectors `operator[letter] @ column` as rows, for ascending `letters`.

        Those of all the letters with the first column come first, then those with the second, and so on.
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
            for own, factors in zip(blocks, self.times(right, columns).T, strict=True):
                own.append(self.times(self.modulus.scale_columns(diagonals, factors), left_transposed))
        return stack(list(itertools.chain(*blocks)))

    def evaluate(
        self, seeds: Matrix, tree: PathTree, nodes: Sequence[int], columns: Indices | None
    ) -> Matrix:
        """A row for each node: its root's row of `seeds`, times the operators of the letters on its path.

        Paths that begin alike share that work. With ascending `columns`, only those are kept.
        """
        wanted = np.array(nodes, dtype=np.int64)
        ascending = np.sort(wanted)
        # The wanted nodes in the order in which they are met, and their vectors.
        met, blocks = [wanted[:0]], [np.empty((0, self.width if columns is None else len(columns)))]
        for level, vectors in self._levels(seeds, tree, nodes):
            found = locate(level, ascending)[0]
            met.append(level[found])
            blocks.append(take_rows(vectors, found))
            if columns is not None and len(columns) < self.width:
                blocks[-1] = take_columns(blocks[-1], columns)
        evaluated, vectors = np.concatenate(met), stack(blocks)
        del blocks  # reordering makes one more copy
        if np.array_equal(evaluated, wanted):
            return vectors
        order = np.argsort(evaluated)
        return vectors[order[evaluated.searchsorted(wanted, sorter=order)]]

    def _levels(
        self, seeds: Matrix, tree: PathTree, nodes: Sequence[int]
    ) -> Iterator[tuple[Indices, Matrix]]:
        """For each length in turn, these nodes and their ancestors in ascending order, and their vectors."""
        by_depth = sorted(tree.with_ancestors(nodes), key=tree.depths.__getitem__)
        level, vectors = np.arange(seeds.shape[0]), seeds
        for depth, group in itertools.groupby(by_depth, tree.depths.__getitem__):
            members = list(group)
            if depth:
                parents = level.searchsorted([tree.parents[node] for node in members])
                letters = np.array([tree.letters[node] for node in members])
                vectors = Extensions(self, vectors).form(Products(parents, letters))
            else:
                vectors = seeds[np.array(members)]
            level = np.array(members)
            yield level, vectors


class Extensions:
    """The products of some row vectors with the operators, formed only on request.

    How they are formed depends on the vectors:

    - Dense ones go through one group after another.
    - Sparse ones with fewer entries in all than the model has coordinates are *local*. They meet all the
      groups at once, in the fused operators, and their work never touches the rest of the model.
    - Other sparse ones use the fused operators too, but each meets only the left factors that it needs.
    """

    def __init__(self, operators: Operators, vectors: Matrix) -> None:
        self.is_local = not is_dense(vectors) and vectors.nnz < operators.width
        self.vectors, self._unfused = vectors, operators
        self.operators = operators if is_dense(vectors) else operators.fused
        # The vectors times each group's left factor, once that is needed.
        self._halfway: dict[Group, Matrix] = {}

    @cached_property
    def possible(self) -> Products:
        """The products that may be non-zero, in the order of their letter and then their vector."""
        if self.is_local:
            # A product can be non-zero only where the vector, after the left factor, meets the diagonal.
            (group,) = self.operators.groups
            scores = product(abs(self._after_left(group)), group.pattern)
        else:
            scores = self.operators.modulus.multiply(self.vectors, self.operators.probes)
        return self._scored(scores, letter_first=True)[0]

    def candidates(self, known: Echelon, *, letter_first: bool) -> Products:
        """The products that may lie outside `known`, by letter and then vector or the other way round."""
        if self.vectors.shape[0] == 1 and len(self.operators.letters) <= _FEW_LETTERS:
            return Products(np.zeros_like(self.operators.letters), self.operators.letters)
        if self.is_local:
            return self.possible if letter_first else self.possible.by_parent()
        annihilators = known.annihilators()
        scores = self._scores(self.vectors, self.operators.letters, annihilators)
        products, table = self._scored(scores, letter_first=letter_first)
        return products.some(_first_of_each_direction(table, self.operators.modulus))

    def screen(self, products: Products, annihilators: Floats) -> Indices:
        """The indices of those products that may add to the space that has these annihilators."""
        parents, letters = distinct(products.parents), distinct(products.letters)
        vectors = take_rows(self.vectors, parents)
        rows, places, values = entries(self._scores(vectors, letters, annihilators))
        columns, places = np.divmod(places, len(letters))
        # Every pair of those vectors and letters has been scored. A key finds the pairs that were asked for.
        count = len(self.operators.letters)
        keys = products.parents * count + products.letters
        order = np.argsort(keys)
        found, at = locate(parents[rows] * count + letters[places], keys[order])
        scores = np.zeros((len(keys), annihilators.shape[1]))
        scores[order[at], columns[found]] = values[found]
        return _first_of_each_direction(scores, self.operators.modulus)

    def sizes(self, products: Products) -> Indices:
        """About how many entries each product has."""
        return np.minimum(self._sizes[products.parents], self.operators.diagonal_sizes[products.letters])

    def form(self, products: Products) -> Matrix:
        """The products, as rows. Many are formed a batch at a time, which bounds the memory on the way."""
        if len(products.parents) <= _UNBATCHED_PRODUCTS:
            return self._form_at_once(products)
        return stack([self._form_at_once(products.some(batch)) for batch in batches(self.sizes(products))])

    def _form_at_once(self, products: Products) -> Matrix:
        operators, blocks, order = self.operators, [], []
        for group, places, members in operators.by_group(products.letters):
            if self.is_local or is_dense(self.vectors):
                halfway, parents = self._after_left(group), products.parents[places]
            else:
                halfway, parents = self._after_own_left(products)
            blocks.append(
                operators.times(_weighted(halfway, parents, group, members, operators.modulus), group.right)
            )
            order.append(places)
        formed = stack(blocks)
        return formed if len(blocks) == 1 else formed[np.argsort(np.concatenate(order))]

    def _scored(self, scores: Matrix, *, letter_first: bool) -> tuple[Products, Floats]:
        """The products that have a non-zero score, by letter or by vector, and a row of scores for each.

        `scores` is laid out as `_scores` gives it for all the letters.
        """
        vectors, letters = self.vectors.shape[0], len(self.operators.letters)
        rows, places, values = entries(scores)
        columns, places = np.divmod(places.astype(np.int64), letters)
        keys = places * vectors + rows if letter_first else rows * letters + places
        ascending = distinct(keys)
        table = np.zeros((len(ascending), scores.shape[1] // letters))
        table[ascending.searchsorted(keys), columns] = values
        if letter_first:
            return Products(ascending % vectors, ascending // vectors), table
        return Products(ascending // letters, ascending % letters), table

    def _scores(self, vectors: Matrix, letters: Indices, columns: Floats) -> Matrix:
        """`vector @ operator @ column`, with a row for each vector. No product is formed.

        A row has the scores of all the letters on the first column, then those on the second, and so on.
        """
        return self.operators.modulus.multiply(vectors, transpose(self.operators.pull_back(columns, letters)))

    def _after_left(self, group: Group) -> Matrix:
        """All the vectors times a group's left factor."""
        if group not in self._halfway:
            self._halfway[group] = self.operators.times(self.vectors, group.left)
        return self._halfway[group]

    def _after_own_left(self, products: Products) -> tuple[Matrix, Indices]:
        """Each sparse vector times the left factors of only the groups in which it has one of `products`.

        It returns a row for each such pair of a vector and a group, and the row that each product needs.
        """
        groups, width = len(self._unfused.groups), self.operators.width
        group_size = len(self.operators.letters) // groups
        # One number for each pair of a vector and a group.
        keys = products.parents * groups + products.letters // group_size
        needed = distinct(keys)
        rows = self.vectors[needed // groups]
        # Move each row to its group's block of `lefts_apart`.
        columns = rows.indices + np.repeat((needed % groups * width).astype(np.int32), row_sizes(rows))
        shifted = compressed((rows.data, columns, rows.indptr), (len(needed), groups * width))
        return self.operators.times(shifted, self._unfused.lefts_apart), needed.searchsorted(keys)

    @cached_property
    def _sizes(self) -> Indices:
        return row_sizes(self.vectors)


def _first_of_each_direction(scores: Floats, modulus: Modulus) -> Indices:
    """The places of the rows of scores that are neither zero nor multiples of earlier rows.

    Many sequences differ only in the order of their steps, and this spares forming all but one of them.
    With only one score in a row, all rows are multiples of each other, so only the zeros are dropped.
    """
    nonzero = used_rows(scores)
    if scores.shape[1] == 1:
        return nonzero
    return nonzero[np.sort(np.unique(modulus.directions(scores[nonzero]), return_index=True)[1])]


def _weighted(halfway: Matrix, parents: Indices, group: Group, members: Indices, modulus: Modulus) -> Matrix:
    """Row `i` is the entrywise product of `halfway[parents[i]]` and the group's diagonal `members[i]`.

    Of two sparse rows, it goes through the entries of the shorter and looks each up in the other.
    """
    if is_dense(halfway) and is_dense(group.diagonals):
        return modulus.reduce(halfway[parents] * group.diagonals[members])

    def looked_up(rows: Matrix, table: Matrix, keys: Indices) -> Matrix:
        """Row `i` of `rows` times column `keys[i]` of `table`."""
        rows = sparse(rows)
        if rows.nnz:
            rows.data = modulus.reduce(rows.data * table[rows.indices, np.repeat(keys, row_sizes(rows))])
            rows.eliminate_zeros()
        return rows

    is_long = row_sizes(halfway)[parents] > _LONGER_FACTOR * group.diagonal_sizes[members] + _LONGER_MARGIN
    short, long = np.flatnonzero(~is_long), np.flatnonzero(is_long)
    first = looked_up(halfway[parents[short]], group.by_column, members[short])
    if not len(long):
        return first
    needed = distinct(parents[long])
    second = looked_up(
        group.diagonals[members[long]], transpose(halfway[needed]), needed.searchsorted(parents[long])
    )
    return stack_sparse([first, second])[np.argsort(np.concatenate([short, long]))]
