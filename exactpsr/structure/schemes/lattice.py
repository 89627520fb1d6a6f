"""The spaces of histories that the search for a scheme meets, modulo a prime, and its budget of work.

Many suffixes share a space, so each space is given a number, and its sums with others and its *images* after
a further step are found once. Work is counted and never timed, so that a result is the same on any machine.

A *scheme* divides histories into memories by their *suffixes*, which are tuples of their last actions and
observations. A suffix's *space* is the span of the histories that end in it, and a memory's is the sum of its
suffixes' spaces. A *letter* is the number of a step.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np

from exactpsr.algebra.echelon import Echelon, ModularBasis
from exactpsr.algebra.extensions import Extensions
from exactpsr.algebra.matrices import Matrix
from exactpsr.model.memory import Suffix
from exactpsr.structure.spaces import Spaces

# The number of the zero space, which a suffix has if it cannot occur.
ZERO_SPACE = 0
# The budget's unit is about one small comparison. An elimination costs this many.
_ELIMINATION = 30
# A large matrix or table costs a unit for every so many entries past its first megabyte, which bounds memory.
_ENTRIES_PER_UNIT = 32
_FREE_ENTRIES = 2**17


class BudgetSpentError(Exception):
    """The search must stop and keep the best scheme so far."""


class Lattice:
    """Numbered spaces. Space `i` has the rank `ranks[i]`, and `budget` is the work that may still be done."""

    def __init__(self, spaces: Spaces) -> None:
        self.spaces = spaces
        self.budget = math.inf
        self.ranks: list[int] = []
        self._bases: list[ModularBasis] = []
        self._supports: dict[int, int] = {}
        # From the key of a basis, which is equal for equal spaces, to the space's number.
        self._numbers: dict[bytes, int] = {}
        self._of_suffix: dict[Suffix, int] = {}
        self._sums: dict[tuple[int, int], int] = {}
        # For a space and each letter that may follow it, the image, or None until that is needed.
        self._images: dict[int, dict[int, int | None]] = {}
        # For a space, its basis times each step's operator. Those products are formed only on request.
        self._sources: dict[int, Extensions] = {}
        self._number(self._empty().basis())  # it comes first, and so is `ZERO_SPACE`

    @contextmanager
    def within(self, budget: int) -> Iterator[None]:
        """Leave the block, without an error, as soon as it has spent this budget."""
        self.budget = budget
        with suppress(BudgetSpentError):
            yield
        self.budget = math.inf

    def spend(self, units: float, entries: int = 0) -> None:
        """Charge the budget for some work and for an array of so many `entries`."""
        self.budget -= units + max(0, entries - _FREE_ENTRIES) / _ENTRIES_PER_UNIT
        if self.budget < 0:
            raise BudgetSpentError

    def of_suffix(self, suffix: Suffix) -> int:
        """The number of the space of the histories that end in a suffix."""
        if suffix not in self._of_suffix:
            if len(suffix) < 2:
                number = self._number(self.spaces.suffixes[suffix].basis)
            else:
                number = self._image(
                    self.of_suffix(suffix[:-2]), self.spaces.system.alphabet.letter(*suffix[-2:])
                )
            self._of_suffix[suffix] = number
        return self._of_suffix[suffix]

    def prepare(self, suffixes: list[Suffix]) -> None:
        """Find the spaces of all single observations or all single steps, outside the budget."""
        spans = self.spaces.suffixes
        spans.prepare(suffixes)
        numbers = [self._number(spans[suffix].basis) for suffix in suffixes]
        self._of_suffix |= zip(suffixes, numbers, strict=True)
        if len(suffixes[0]) == 2:  # the spaces of single steps are the images of the space of all histories
            letters = (self.spaces.system.alphabet.letter(*suffix) for suffix in suffixes)
            self._images[self.of_suffix(())] = dict(zip(letters, numbers, strict=True))

    def may_overlap(self, first: int, second: int) -> bool:
        """Whether two spaces use a coordinate in common. If not, merging them saves no dimension."""
        return bool(self._support(first) & self._support(second))

    def least_sum_rank(self, first: int, second: int) -> int:
        """A lower bound on the rank of two spaces' sum, which needs no elimination."""
        ranks = self.ranks[first], self.ranks[second]
        # Two different spaces of one rank span more than either.
        return ranks[0] + 1 if first != second and ranks[0] == ranks[1] else max(ranks)

    def sum(self, first: int, second: int) -> int:
        """The number of the sum of two spaces."""
        if first == second or ZERO_SPACE in (first, second):
            return max(first, second)  # the one that is not `ZERO_SPACE`, if they differ
        if (pair := (min(first, second), max(first, second))) not in self._sums:
            small, large = sorted(pair, key=self.ranks.__getitem__)
            if self.ranks[large] == self.spaces.rank:  # it already spans all histories
                self._sums[pair] = large
            else:
                self._sums[pair] = self._spanned(Echelon.of(self._bases[large]), self._bases[small].matrix())
        return self._sums[pair]

    def _image(self, source: int, letter: int) -> int:
        """The number of the space that a step takes a space to."""
        operators = self.spaces.histories.operators
        if source == ZERO_SPACE:
            return ZERO_SPACE
        if source not in self._images:
            self._sources[source] = Extensions(operators, self._bases[source].matrix())
            self.spend(_ELIMINATION, len(self._sources[source].possible.letters))
            self._images[source] = dict.fromkeys(self._sources[source].possible.letters.tolist())
        images = self._images[source]
        # A letter that is not listed cannot follow this space.
        if (number := images.get(letter, ZERO_SPACE)) is None:
            possible = self._sources[source].possible
            products = possible.some(slice(*possible.letters.searchsorted([letter, letter + 1])))
            number = images[letter] = self._spanned(self._empty(), self._sources[source].form(products))
        return number

    def _spanned(self, echelon: Echelon, vectors: Matrix) -> int:
        """The number of the space of an echelon form and some more vectors."""
        self.spend(_ELIMINATION, vectors.size)
        echelon.insert(vectors, self.spaces.rank)
        return self._number(echelon.basis())

    def _empty(self) -> Echelon:
        return Echelon(self.spaces.outcomes.rank, self.spaces.modulus)

    def _number(self, basis: ModularBasis) -> int:
        """The number of the space with this echelon basis, which is given one if it is new."""
        number = self._numbers.setdefault(basis.key, len(self._numbers))
        if number == len(self.ranks):
            self.ranks.append(basis.rank)
            self._bases.append(basis)
        return number

    def _support(self, space: int) -> int:
        """The space's coordinates in use, as the bits of an integer."""
        if space not in self._supports:
            is_used, basis = np.zeros(self.spaces.outcomes.rank, dtype=bool), self._bases[space]
            is_used[basis.pivots] = is_used[basis.columns] = True
            self._supports[space] = int.from_bytes(np.packbits(is_used).tobytes())
        return self._supports[space]
