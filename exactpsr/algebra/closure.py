"""The least space that holds some vectors and is closed under some operators, modulo a prime.

Outcome vectors grow long coefficients quickly, so the search never runs over the rationals. It may be
unlucky and miss a vector; the checker then refuses the result, and the caller takes another prime.

A *product* is a vector times one operator, which makes its sequence one step longer. Most products add
nothing to the space, and are *screened* out before they are formed: `Echelon.annihilators` gives random
columns that are zero on the space, and a product that is zero on them almost surely lies in it.

Each vector belongs to a history or a test. Its *path* is the index of the *seed* vector that it began as, and
then the numbers of the operators that were applied, its *letters*. A `PathTree` numbers the paths as *nodes*.
A space's *width* is the length of its vectors.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from exactpsr import limits
from exactpsr.algebra.echelon import Echelon, ModularBasis
from exactpsr.algebra.extensions import Extensions, Products
from exactpsr.algebra.matrices import Matrix, block_diagonal, stack, take_rows
from exactpsr.algebra.modular import Modulus
from exactpsr.algebra.operators import Operators
from exactpsr.algebra.paths import LazyList, Path, PathTree
from exactpsr.algebra.sparse import Floats, Indices
from exactpsr.progress import announce

# Vectors are kept up to this many entries, or about 800 MB. Further ones are computed again when needed.
MAX_STORED_ENTRIES = 2**26
# Screening passes over the operators once, which only this many products or more repay.
_MIN_SCREENED = 2**13


@dataclass(frozen=True, eq=False)
class Span:
    """Independent vectors, each that of a node in a tree of paths, and the basis of their span."""

    tree: PathTree
    nodes: list[int]
    basis: ModularBasis
    # The vectors are made on request: spans share their matrices, and most are never asked for their own.
    make_vectors: Callable[[], Matrix]
    # How many numbers its vectors take to store, which counts against the limits. 0 if it is scaled from
    # another span.
    entries: int = 0

    @property
    def rank(self) -> int:
        return len(self.nodes)

    @property
    def paths(self) -> Sequence[Path]:
        """Each vector's path: its seed and its letters."""
        return LazyList(self.tree.path, self.nodes)

    @property
    def vectors(self) -> Matrix:
        """The vectors, as rows."""
        return self.make_vectors()

    def scaled(self, factors: Floats, nodes: list[int]) -> Span:
        """The span of other `nodes`, whose vectors are these with each column times a non-zero factor."""
        return Span(self.tree, nodes, self.basis.scaled(factors), partial(self._scaled_vectors, factors))

    def _scaled_vectors(self, factors: Floats) -> Matrix:
        return self.basis.modulus.scale_columns(self.vectors, factors)


class SpanBuilder:
    """Keeps each vector that is independent of those offered before it.

    `evaluate(nodes)` gives their vectors again, so that a very large span need not store them.
    """

    def __init__(
        self, tree: PathTree, width: int, modulus: Modulus, evaluate: Callable[[list[int]], Matrix]
    ) -> None:
        self._evaluate = evaluate
        self.tree, self.echelon, self.nodes = tree, Echelon(width, modulus), list[int]()
        # The kept vectors, a batch in each block. An empty first block gives `stack` their width.
        self._blocks: list[Matrix] = [np.empty((0, width))]
        # How many numbers the kept vectors have in all, whether or not they are still stored.
        self._entries = 0

    @property
    def rank(self) -> int:
        return self.echelon.rank

    def span(self) -> Span:
        """The span so far."""
        if self._entries <= MAX_STORED_ENTRIES:
            vectors = partial(_rows_of, stack(self._blocks))
        else:
            vectors = partial(self._evaluate, self.nodes)
        return Span(self.tree, self.nodes, self.echelon.basis(), vectors, self._entries)

    def add(self, vectors: Matrix, nodes: Sequence[int]) -> None:
        """Offer the vectors of these nodes in order."""
        self.nodes += [nodes[index] for index in self._keep(vectors).tolist()]

    def absorb(
        self, source: Extensions, nodes: Sequence[int], products: Products, most: int | None = None
    ) -> None:
        """Offer these products in order, until the rank reaches `most`.

        `source` holds the vectors that are multiplied, which are those of `nodes`. The products are taken in
        batches. After each, the next ones are screened against the larger space, and only the survivors are
        formed.
        """
        most = self.echelon.width if most is None else most
        # Products are often dependent, so a batch may have this many for each dimension that is missing. The
        # number doubles whenever a batch falls short.
        surplus = 2
        while len(products.parents) and self.rank < most:
            offered = products.some(slice(surplus * (most - self.rank)))
            count = self.echelon.batch_size(source.sizes(offered))
            batch, products = products.some(slice(count)), products.some(slice(count, None))
            kept = batch.some(self._keep(source.form(batch)))
            self.nodes += _children(self.tree, nodes, kept)
            if len(products.parents) and self.rank < most:
                products = self._screened(source, products, count)
                surplus *= 2

    def grow(self, operators: Operators, *, letter_first: bool) -> Iterator[tuple[Matrix, list[int]]]:
        """Multiply by the operators until nothing is new. Yields the vectors and nodes kept at each length.

        Products are offered in the dictionary order of their sequences. A history grows at its end, so x
        and y give xa, xb, ya, yb. A test grows at its front, and `letter_first` gives ax, ay, bx, by.
        """
        # The *frontier* is what the last length added, and only it is multiplied. It begins at these places
        # in `_blocks` and in `nodes`.
        first_block, first_node = 1, 0
        while first_node < self.rank:
            frontier, nodes = stack(self._blocks[first_block:]), self.nodes[first_node:]
            # Past the storage limit, the shorter paths' vectors are dropped.
            stored = self._blocks[: first_block if self._entries <= MAX_STORED_ENTRIES else 1]
            self._blocks = [*stored, frontier]
            yield frontier, nodes
            announce(f"{self.rank:,} independent sequences up to length {self.tree.depths[nodes[0]]}")
            first_block, first_node = len(self._blocks), self.rank
            if self.rank < self.echelon.width:
                source = Extensions(operators, frontier)
                self.absorb(source, nodes, source.candidates(self.echelon, letter_first=letter_first))

    def _screened(self, source: Extensions, products: Products, wanted: int) -> Products:
        """Drop the products that now lie in the span. Once `wanted` have survived, the rest stay untested."""
        annihilators, survivors, done = self.echelon.annihilators(), list[Indices](), 0
        while done < len(products.parents) and sum(map(len, survivors)) < wanted:
            # Each pass reaches four times as far as the last: few are needed, and little is wasted.
            end = min(max(4 * done, 4 * wanted, _MIN_SCREENED), len(products.parents))
            survivors.append(done + source.screen(products.some(slice(done, end)), annihilators))
            done = end
        return products.some(np.concatenate([*survivors, np.arange(done, len(products.parents))]))

    def _keep(self, vectors: Matrix) -> Indices:
        """Add and store those of the vectors that raise the rank, and return their indices."""
        kept = self.echelon.insert(vectors)
        self._blocks.append(take_rows(vectors, kept))
        self._entries += self._blocks[-1].size
        limits.require(self._entries, limits.VECTOR_ENTRIES, "or more entries in the core sequences' vectors")
        return kept


def spans_by_owner(
    tree: PathTree, source: Extensions, nodes: Sequence[int], products: Products, owners: Indices
) -> Iterator[tuple[int, Span]]:
    """The spans of many groups of products from one elimination, each with its group's number.

    A group is called an *owner*. Product `i` belongs to `owners[i]`, and those numbers ascend. An owner whose
    products are all zero is left out. `source` holds the vectors of `nodes`.
    """
    modulus, formed = source.operators.modulus, source.form(products)
    # Moved into columns of their own, the owners' vectors cannot interact. So one elimination serves them
    # all, and the whole basis is then cut into one for each owner.
    original_column, apart = block_diagonal(formed, owners)
    echelon = Echelon(len(original_column), modulus)
    kept = echelon.insert(apart)
    whole, vectors = echelon.basis(), formed[kept]
    children = _children(tree, nodes, products.some(kept))
    pivots, columns = original_column[whole.pivots], original_column[whole.columns]
    # Where each owner begins among the whole basis's rows, and among its *cells*, which are the entries that
    # it lists. Both arrays end with the total.
    first_rows = np.append(np.flatnonzero(np.diff(owners[kept], prepend=-1)), len(kept))
    first_cells = whole.rows.searchsorted(first_rows).tolist()
    # Each cell's row, counted from its owner's first.
    rows = whole.rows - np.repeat(first_rows[:-1], np.diff(first_cells))
    row_entries = vectors.size // max(1, len(kept))
    for index, (start, end) in enumerate(itertools.pairwise(first_rows.tolist())):
        own, cells = slice(start, end), slice(first_cells[index], first_cells[index + 1])
        basis = ModularBasis(
            modulus, formed.shape[1], pivots[own], rows[cells], columns[cells], whole.values[cells]
        )
        own_vectors = partial(_rows_of, vectors, own)
        yield (
            int(owners[kept[start]]),
            Span(tree, children[own], basis, own_vectors, row_entries * (end - start)),
        )


def _rows_of(matrix: Matrix, rows: slice | None = None) -> Matrix:
    """Some rows of a stored matrix, or by default the matrix itself, for `Span.make_vectors`."""
    return matrix if rows is None else matrix[rows]


def _children(tree: PathTree, nodes: Sequence[int], products: Products) -> list[int]:
    """The node of each product of the vectors of `nodes`."""
    pairs = zip(products.parents.tolist(), products.letters.tolist(), strict=True)
    return [tree.child(nodes[parent], letter) for parent, letter in pairs]
