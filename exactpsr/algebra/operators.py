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
    product,
    row_sizes,
    stack,
    stack_sparse,
    transpose,
    used_rows,
)
from exactpsr.algebra.modular import Modulus
from exactpsr.algebra.paths import PathTree
from exactpsr.algebra.sparse import Floats, Indices

_TINY_ENTRIES = 6_000
# So few products of one vector are quicker to form than to screen.
_FEW_LETTERS = 4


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

    @cached_property
    def lefts_apart(self) -> Matrix:
        """The groups' left factors along a diagonal: the left factor of `fused`, for one group at a time."""
        fused = self.fused.groups[0]
        widths = [group.diagonals.shape[1] for group in self.groups]
        rows, columns, values = entries(fused.left)
        rows += np.repeat(np.arange(len(widths)), widths)[columns] * self.width
        return compressed(
            (values, (rows.astype(np.int32), columns.astype(np.int32))),
            (len(widths) * self.width, sum(widths)),
        )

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

    def pull_back(self, columns: Floats, letters: Indices) -> Matrix:
        """A row `operator[letter] @ column` for each column, and within it each ascending letter."""
        blocks: list[list[Matrix]] = [[] for _ in columns.T]
        for group, _, members in self.by_group(letters):
            diagonals = (
                group.diagonals if len(members) == group.diagonals.shape[0] else group.diagonals[members]
            )
            for own, factors in zip(blocks, self.times(group.right, columns).T, strict=True):
                own.append(self.times(self.modulus.scale_columns(diagonals, factors), group.transposed.right))
        return stack(list(itertools.chain(*blocks)))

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
        blocks = [stack(blocks)]
        is_in_order = np.array_equal(evaluated, wanted)
        return blocks[0] if is_in_order else blocks[0][sorter[evaluated.searchsorted(wanted, sorter=sorter)]]


class Extensions:
    """The products of some row vectors with the operators, formed only on request.

    Sparse vectors meet all the groups at once. If they are few, they are `local`: their work never touches
    the rest of the model.
    """

    def __init__(self, operators: Operators, vectors: Matrix) -> None:
        self.is_local = not is_dense(vectors) and vectors.nnz < operators.width
        self.operators, self.vectors = operators if is_dense(vectors) else operators.fused, vectors
        self._apart = operators
        self._halfway: dict[Group, Matrix] = {}

    @cached_property
    def possible(self) -> Products:
        """The products that may be non-zero, in the order of their letter and then their vector."""
        nothing = Echelon(self.operators.width, self.operators.modulus)
        return self._nonzero(nothing, letter_first=True, probes=2)[0]

    def candidates(self, known: Echelon, *, letter_first: bool) -> Products:
        """The products that may add to a space, by letter and then vector or the other way round."""
        if self.vectors.shape[0] == 1 and len(self.operators.letters) <= _FEW_LETTERS:
            return Products(0 * self.operators.letters, self.operators.letters)
        products, scores = self._nonzero(known, letter_first=letter_first)
        return (
            products
            if scores is None
            else products.some(_first_of_each_direction(scores, self.operators.modulus))
        )

    def screen(self, products: Products, annihilators: Floats) -> Indices:
        """The indices of those products that may add to the space that has these annihilators."""
        parents, letters = distinct(products.parents), distinct(products.letters)
        vectors = self.vectors if len(parents) == self.vectors.shape[0] else self.vectors[parents]
        rows, places, values = entries(self._scores(vectors, letters, annihilators))
        keys = products.parents * len(self.operators.letters) + products.letters
        order = np.argsort(keys)
        found, at = locate(
            parents[rows] * len(self.operators.letters) + letters[places % len(letters)], keys[order]
        )
        scores = np.zeros((len(keys), annihilators.shape[1]))
        scores[order[at], places[found] // len(letters)] = values[found]
        return _first_of_each_direction(scores, self.operators.modulus)

    def sizes(self, products: Products) -> Indices:
        """About how many entries each product has."""
        return np.minimum(self._sizes[products.parents], self.operators.diagonal_sizes[products.letters])

    def form(self, products: Products) -> Matrix:
        """The products, as rows."""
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

    def _nonzero(
        self, known: Echelon, *, letter_first: bool, probes: int | None = None
    ) -> tuple[Products, Floats | None]:
        """The products that may lie outside a space, with their scores unless they are local.

        At most `probes` of the space's annihilators are used.
        """
        count, letters, scores = self.vectors.shape[0], self.operators.letters, None
        if self.is_local:
            (group,) = self.operators.groups
            rows, places, values = entries(product(abs(self._after_left(group)), group.pattern))
        else:
            annihilators = known.annihilators()[:, :probes]
            rows, places, values = entries(self._scores(self.vectors, letters, annihilators))
        turns, places = np.divmod(places.astype(np.int64), len(letters))
        keys = places * count + rows if letter_first else rows * len(letters) + places
        ascending = distinct(keys)
        if not self.is_local and annihilators.shape[1] > 1:
            scores = np.zeros((len(ascending), annihilators.shape[1]))
            scores[ascending.searchsorted(keys), turns] = values
        if letter_first:
            return Products(*np.divmod(ascending, count)[::-1]), scores
        return Products(*np.divmod(ascending, len(letters))), scores

    def _scores(self, vectors: Matrix, letters: Indices, columns: Floats) -> Matrix:
        """`vector @ operator @ column`, with a row for each vector. No product is formed."""
        return self.operators.modulus.multiply(vectors, transpose(self.operators.pull_back(columns, letters)))

    def _after_left(self, group: Group) -> Matrix:
        if group not in self._halfway:
            self._halfway[group] = self.operators.times(self.vectors, group.left)
        return self._halfway[group]

    def _after_own_left(self, products: Products) -> tuple[Matrix, Indices]:
        """Each vector times the left factor of only those groups that it meets, and each product's row."""
        count, width = len(self._apart.groups), self.operators.width
        keys = products.parents * count + products.letters // (len(self.operators.letters) // count)
        needed = distinct(keys)
        rows = self.vectors[needed // count]
        columns = rows.indices + np.repeat((needed % count * width).astype(np.int32), row_sizes(rows))
        shifted = compressed((rows.data, columns, rows.indptr), (len(needed), count * width))
        return self.operators.times(shifted, self._apart.lefts_apart), needed.searchsorted(keys)

    @cached_property
    def _sizes(self) -> Indices:
        return row_sizes(self.vectors)


def _first_of_each_direction(scores: Floats, modulus: Modulus) -> Indices:
    """The rows that are not zero and, if they are long enough to tell, not multiples of earlier ones.

    Many sequences differ only in the order of their steps, and this spares forming all but one of them.
    """
    nonzero = used_rows(scores)
    if scores.shape[1] == 1:
        return nonzero
    return nonzero[np.sort(np.unique(modulus.directions(scores[nonzero]), return_index=True)[1])]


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
