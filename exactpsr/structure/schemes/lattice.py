"""The spaces of histories that the search meets, each numbered once, with their sums and images."""

from __future__ import annotations

import numpy as np

from exactpsr.algebra.echelon import Echelon, ModularBasis
from exactpsr.algebra.extensions import Extensions
from exactpsr.algebra.matrices import Matrix
from exactpsr.model.memory import Suffix
from exactpsr.structure.spaces import Spaces

# The number of the zero space, which a suffix has if it cannot occur.
NOTHING = 0
# The budget's unit is about one small comparison. An elimination costs this many.
_ELIMINATION = 30
# A large matrix or table costs a unit for every so many entries past its first megabyte, which bounds memory.
_ENTRIES_PER_UNIT = 32
_FREE_ENTRIES = 2**17


class BudgetSpentError(Exception):
    """The search must stop and keep the best scheme so far."""


class Lattice:
    """Many suffixes share a space, so results are remembered by space. Work is counted, never timed."""

    def __init__(self, spaces: Spaces) -> None:
        self.spaces = spaces
        self.budget = float("inf")
        self.ranks: list[int] = []
        self._bases: list[ModularBasis] = []
        self._supports: dict[int, int] = {}
        self._numbers: dict[bytes, int] = {}
        self._of_suffix: dict[Suffix, int] = {}
        self._sums: dict[tuple[int, int], int] = {}
        self._images: dict[int, dict[int, int | None]] = {}
        self._sources: dict[int, Extensions] = {}
        self._number(self._empty().basis())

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
        if len(suffixes[0]) == 2:
            letters = (self.spaces.system.alphabet.letter(*suffix) for suffix in suffixes)
            self._images[self.of_suffix(())] = dict(zip(letters, numbers, strict=True))

    def may_overlap(self, first: int, second: int) -> bool:
        """Whether two spaces use a coordinate in common."""
        return bool(self._support(first) & self._support(second))

    def least_sum_rank(self, first: int, second: int) -> int:
        """A lower bound on the rank of two spaces' sum, which needs no elimination."""
        if first == second:
            return self.ranks[first]
        if (pair := (min(first, second), max(first, second))) in self._sums:
            return self.ranks[self._sums[pair]]
        if not self.may_overlap(first, second):
            return self.ranks[first] + self.ranks[second]
        small, large = sorted((first, second), key=self.ranks.__getitem__)
        may_nest = self.ranks[small] < self.ranks[large] and self._support_within(small, large)
        return self.ranks[large] if may_nest else self.ranks[large] + 1

    def sum(self, first: int, second: int) -> int:
        """The number of the sum of two spaces."""
        if first == second or NOTHING in (first, second):
            return max(first, second)
        if (pair := (min(first, second), max(first, second))) not in self._sums:
            small, large = sorted(pair, key=self.ranks.__getitem__)
            fills_support = self.ranks[large] == self._support(large).bit_count()
            if self.ranks[large] == self.spaces.rank or (
                fills_support and self._support_within(small, large)
            ):
                self._sums[pair] = large
            else:
                self._sums[pair] = self._spanned(Echelon.of(self._bases[large]), self._bases[small].matrix())
        return self._sums[pair]

    def _image(self, source: int, letter: int) -> int:
        """The space after a step. `_images` has None for a possible step whose image is not yet known."""
        operators = self.spaces.histories.operators
        if source == NOTHING:
            return NOTHING
        if source not in self._images:
            self._sources[source] = Extensions(operators, self._bases[source].matrix())
            self.spend(_ELIMINATION, len(self._sources[source].possible.letters))
            self._images[source] = dict.fromkeys(self._sources[source].possible.letters.tolist())
        images = self._images[source]
        if (number := images.get(letter, NOTHING)) is None:
            possible = self._sources[source].possible
            products = possible.some(slice(*possible.letters.searchsorted([letter, letter + 1])))
            number = images[letter] = self._spanned(self._empty(), self._sources[source].form(products))
        return number

    def _spanned(self, echelon: Echelon, vectors: Matrix) -> int:
        self.spend(_ELIMINATION, vectors.size)
        echelon.insert(vectors, self.spaces.rank)
        return self._number(echelon.basis())

    def _empty(self) -> Echelon:
        return Echelon(self.spaces.outcomes.rank, self.spaces.modulus)

    def _number(self, basis: ModularBasis) -> int:
        number = self._numbers.setdefault(basis.key, len(self._numbers))
        if number == len(self.ranks):
            self.ranks.append(basis.rank)
            self._bases.append(basis)
        return number

    def _support_within(self, inner: int, outer: int) -> bool:
        return not self._support(inner) & ~self._support(outer)

    def _support(self, space: int) -> int:
        """The space's coordinates in use, as the bits of an integer."""
        if space not in self._supports:
            is_used, basis = np.zeros(self.spaces.outcomes.rank, dtype=bool), self._bases[space]
            is_used[basis.pivots] = is_used[basis.columns] = True
            self._supports[space] = int.from_bytes(np.packbits(is_used).tobytes())
        return self._supports[space]
