"""The least space that holds some vectors and is closed under some operators, modulo a prime.

Outcome vectors grow long coefficients quickly, so the search never runs over the rationals. It may be
unlucky and miss a vector; the checker then refuses the result, and the caller takes another prime.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from exactpsr import limits
from exactpsr.algebra.echelon import BLOCK_ROWS, Echelon
from exactpsr.algebra.modular import Matrix, stack
from exactpsr.algebra.operators import Extensions, Operators, Path
from exactpsr.algebra.sparse import Floats, Indices
from exactpsr.progress import announce


class Span:
    """Independent vectors, each with the path that gave it."""

    def __init__(self, operators: Operators, width: int) -> None:
        self.operators = operators
        self.echelon = Echelon(width, operators.modulus)
        self.paths: list[Path] = []
        self._blocks: list[Matrix] = [np.empty((0, width))]
        self._factors: Floats | None = None

    @classmethod
    def of_seeds(cls, operators: Operators, seeds: Matrix) -> Span:
        span = cls(operators, seeds.shape[1])
        span.add(seeds, [(index,) for index in range(seeds.shape[0])])
        return span

    @property
    def rank(self) -> int:
        return self.echelon.rank

    @property
    def vectors(self) -> Matrix:
        """One row for each path. Ask only once the span is complete."""
        if len(self._blocks) > 1:
            self._blocks = [stack(self._blocks)]
        if self._factors is None:
            return self._blocks[0]
        return self.operators.modulus.entrywise(self._blocks[0], self._factors[None])

    @property
    def entries(self) -> int:
        """How many numbers it keeps for its vectors."""
        return 0 if self._factors is not None else sum(block.size for block in self._blocks)

    def scaled(self, factors: Floats, paths: list[Path]) -> Span:
        """The complete span of other `paths`, whose vectors are these times non-zero `factors`."""
        other = Span(self.operators, self.echelon.width)
        other.echelon, other.paths = self.echelon.scaled(factors), paths
        other._blocks, other._factors = [self.vectors], factors
        return other

    def add(self, vectors: Matrix, paths: Sequence[Path]) -> None:
        kept = self.echelon.insert(vectors)
        self._blocks.append(vectors[kept])
        self.paths += [paths[index] for index in kept.tolist()]

    def absorb(
        self,
        source: Extensions,
        paths: Sequence[Path],
        letters: Indices,
        *,
        letter_first: bool = False,
        most: int | None = None,
    ) -> None:
        """Add the products of the source's vectors with `letters`, until the rank reaches `most`.

        They are tried in the order of their vector and then their letter, or the other way round.
        One random annihilator screens them all, and only survivors are formed.
        """
        most = self.echelon.width if most is None else most
        tried, patience = 0, 2
        while self.rank < most:
            scores = source.screen(self.echelon.annihilator(), letters)
            survivors = tried + np.flatnonzero((scores.T if letter_first else scores).ravel()[tried:])
            block = survivors[: min(patience * (most - self.rank), BLOCK_ROWS)]
            if not len(block):
                return
            if letter_first:
                places, parents = np.divmod(block, len(paths))
            else:
                parents, places = np.divmod(block, len(letters))
            vectors = source.form(parents, letters[places])
            kept = self.echelon.insert(vectors)
            self._blocks.append(vectors[kept])
            steps = zip(parents[kept].tolist(), letters[places[kept]].tolist(), strict=True)
            self.paths += [(*paths[parent], letter) for parent, letter in steps]
            if len(block) == len(survivors):
                return
            tried, patience = block[-1] + 1, 2 * patience

    def grow(self, *, letter_first: bool = False) -> Iterator[tuple[Matrix, list[Path]]]:
        """Close the span breadth first, yielding the vectors and paths that each length adds.

        Paths of one length come in the order of their letters or, with `letter_first`, of those reversed.
        """
        first_block = first_path = steps = 0
        while first_path < self.rank:
            frontier, paths = stack(self._blocks[first_block:]), self.paths[first_path:]
            self._blocks[first_block:] = [frontier]
            yield frontier, paths
            steps += len(paths) * len(paths[0])
            limits.require(self.rank, limits.RANK, "independent vectors")
            limits.require(steps, limits.BASIS_STEPS, "steps in the core sequences together")
            announce(f"{self.rank:,} independent sequences up to length {len(paths[0]) - 1}")
            first_block, first_path = len(self._blocks), self.rank
            source = Extensions(self.operators, frontier)
            self.absorb(source, paths, self.operators.letters, letter_first=letter_first)
