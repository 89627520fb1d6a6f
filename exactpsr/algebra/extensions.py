"""Row vectors times a model's operators, modulo a prime: their sequences with one more step.

Most such *products* are zero, or lie in a space that is already known. So a product is first *scored*:
multiplied by a few random columns, which can be done without forming it. If the columns are *annihilators* of
the known space (their product with all of it is zero), then a product in that space scores zero, and any
other almost surely does not.

An operator is the matrix of one step, and its number is a *letter*. It is kept in three factors,
`left @ diag(diagonal) @ right`: in a POMDP, the transitions, one observation's probabilities and the
identity. The operators of one action, a *group*, share `left` and `right`. The *fused* operators are the same
ones as a single group, with the actions' left factors side by side and their right factors stacked. They take
fewer calls. `operators.py` has the details.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from exactpsr.algebra.echelon import Echelon
from exactpsr.algebra.matrices import (
    Matrix,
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
)
from exactpsr.algebra.modular import Modulus
from exactpsr.algebra.operators import Group, Operators
from exactpsr.algebra.paths import PathTree
from exactpsr.algebra.sparse import Floats, Indices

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
        """The products at these places."""
        return Products(self.parents[chosen], self.letters[chosen])

    def by_parent(self) -> Products:
        """These products in the order of their vectors. Those of one vector keep their order."""
        return self.some(np.argsort(self.parents, kind="stable"))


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
        """The products that may be non-zero, in the order of their letter and then their vector.

        For histories, these are the steps that can follow each. A product whose terms cancel may be included.
        """
        if self.is_local:
            # A product can be non-zero only where the vector, after the left factor, meets the diagonal.
            # `pattern` has the diagonals' absolute values as columns, so nothing cancels in these sums.
            (group,) = self.operators.groups
            scores = product(abs(self._after_left(group)), group.pattern)
        else:
            # `probes` is each operator times a few random columns. A non-zero product almost surely scores.
            scores = self.operators.modulus.multiply(self.vectors, self.operators.probes)
        return self._scored(scores, letter_first=True)[0]

    def candidates(self, known: Echelon, *, letter_first: bool) -> Products:
        """The products that may lie outside the space `known`.

        They are ordered by letter and then by vector if `letter_first`, and else the other way round.
        """
        if self.vectors.shape[0] == 1 and len(self.operators.letters) <= _FEW_LETTERS:
            return Products(np.zeros_like(self.operators.letters), self.operators.letters)
        if self.is_local:
            return self.possible if letter_first else self.possible.by_parent()
        annihilators = known.annihilators()
        scores = self._scores(self.vectors, self.operators.letters, annihilators)
        products, table = self._scored(scores, letter_first=letter_first)
        return products.some(_first_of_each_direction(table, self.operators.modulus))

    def screen(self, products: Products, annihilators: Floats) -> Indices:
        """The indices of those `products` that may add to the space that has these annihilators."""
        parents, letters = distinct(products.parents), distinct(products.letters)
        vectors = take_rows(self.vectors, parents)
        rows, score_columns, values = entries(self._scores(vectors, letters, annihilators))
        annihilator_of, letter_places = np.divmod(score_columns, len(letters))
        # Every pair of those vectors and letters has been scored. A key finds the pairs that were asked for.
        count = len(self.operators.letters)
        keys = products.parents * count + products.letters
        order = np.argsort(keys)
        found, at = locate(parents[rows] * count + letters[letter_places], keys[order])
        scores = np.zeros((len(keys), annihilators.shape[1]))  # products × annihilators
        scores[order[at], annihilator_of[found]] = values[found]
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
        """The products, as rows: each vector times a left factor, a diagonal and a right factor in turn."""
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
        parent_of, score_columns, values = entries(scores)
        columns, letter_of = np.divmod(score_columns.astype(np.int64), letters)
        # One number for each product, which sorts them in the order that is wanted.
        keys = letter_of * vectors + parent_of if letter_first else parent_of * letters + letter_of
        ascending = distinct(keys)
        table = np.zeros((len(ascending), scores.shape[1] // letters))
        table[ascending.searchsorted(keys), columns] = values
        if letter_first:
            return Products(ascending % vectors, ascending // vectors), table
        return Products(ascending // letters, ascending % letters), table

    def _scores(self, vectors: Matrix, letters: Indices, columns: Floats) -> Matrix:
        """`vector @ operator @ column` for all the given vectors, letters and columns. No product is formed.

        There is a row for each vector. It has the scores of all the letters on the first column, then those
        on the second, and so on.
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
        # `lefts_apart` has the left factors as diagonal blocks. A row in its group's block meets only that.
        columns = rows.indices + np.repeat((needed % groups * width).astype(np.int32), row_sizes(rows))
        shifted = compressed((rows.data, columns, rows.indptr), (len(needed), groups * width))
        return self.operators.times(shifted, self._unfused.lefts_apart), needed.searchsorted(keys)

    @cached_property
    def _sizes(self) -> Indices:
        return row_sizes(self.vectors)


def _first_of_each_direction(scores: Floats, modulus: Modulus) -> Indices:
    """The products worth forming: the rows of `scores` that are neither zero nor multiples of earlier rows.

    `scores` is products × annihilators. Products with proportional scores almost surely add the same
    direction to the known space, as sequences that differ only in the order of their steps often do.
    With only one score in a row, all rows are multiples of each other, so only the zeros are dropped.
    """
    nonzero = used_rows(scores)
    if scores.shape[1] == 1:
        return nonzero
    return nonzero[np.sort(np.unique(modulus.directions(scores[nonzero]), return_index=True)[1])]


def _weighted(halfway: Matrix, parents: Indices, group: Group, members: Indices, modulus: Modulus) -> Matrix:
    """Row `i` is the entrywise product of `halfway[parents[i]]` and the group's diagonal `members[i]`.

    `halfway` has the vectors after the group's left factor. Where both rows are sparse, the entries of the
    shorter are looked up in the other, so that one long row does not cost its length for each of its
    products.
    """
    if is_dense(halfway) and is_dense(group.diagonals):
        return modulus.reduce(halfway[parents] * group.diagonals[members])

    def looked_up(rows: Matrix, table: Matrix, keys: Indices) -> Matrix:
        """The entrywise product of each row `i` of `rows` with column `keys[i]` of `table`."""
        rows = sparse(rows)
        if rows.nnz:
            rows.data = modulus.reduce(rows.data * table[rows.indices, np.repeat(keys, row_sizes(rows))])
            rows.eliminate_zeros()
        return rows

    # A product is *long* if its vector has far more entries than its diagonal.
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


def path_vectors(
    operators: Operators, seeds: Matrix, tree: PathTree, nodes: Sequence[int], columns: Indices | None
) -> Matrix:
    """The vectors of some histories or tests, as rows. Each is given as a *node* of the `tree` of sequences.

    A node's vector is its root's row of `seeds`, times the operators of the letters on the way down to it.
    Nodes share that work through their ancestors. If `columns` are given, ascending, only those are kept.
    """
    wanted = np.array(nodes, dtype=np.int64)
    ascending = np.sort(wanted)
    width = operators.width if columns is None else len(columns)
    # The wanted nodes in the order in which they are met, and their vectors.
    met, blocks = [wanted[:0]], [np.empty((0, width))]
    for level, vectors in _levels(operators, seeds, tree, nodes):
        found = locate(level, ascending)[0]
        met.append(level[found])
        rows = take_rows(vectors, found)
        blocks.append(rows if columns is None or width == operators.width else take_columns(rows, columns))
    evaluated, vectors = np.concatenate(met), stack(blocks)
    del blocks  # reordering makes one more copy
    if np.array_equal(evaluated, wanted):
        return vectors
    order = np.argsort(evaluated)
    return vectors[order[evaluated.searchsorted(wanted, sorter=order)]]


def _levels(
    operators: Operators, seeds: Matrix, tree: PathTree, nodes: Sequence[int]
) -> Iterator[tuple[Indices, Matrix]]:
    """For each length in turn, these nodes and their ancestors in ascending order, and their vectors."""
    by_depth = sorted(tree.with_ancestors(nodes), key=tree.depths.__getitem__)
    level, vectors = np.arange(seeds.shape[0]), seeds
    for depth, group in itertools.groupby(by_depth, tree.depths.__getitem__):
        members = list(group)
        if depth:
            parents = level.searchsorted([tree.parents[node] for node in members])
            letters = np.array([tree.letters[node] for node in members])
            vectors = Extensions(operators, vectors).form(Products(parents, letters))
        else:
            vectors = seeds[np.array(members)]
        level = np.array(members)
        yield level, vectors
