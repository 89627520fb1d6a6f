"""The spaces of histories that the search meets, each numbered once, with their sums and images."""

from __future__ import annotations

from exactpsr.algebra.echelon import Echelon
from exactpsr.algebra.modular import Matrix
from exactpsr.algebra.operators import Extensions
from exactpsr.model.memory import Suffix
from exactpsr.structure.spaces import Spaces

NOTHING = 0
# The budget's unit is about one small comparison. An elimination costs this many.
_ELIMINATION = 30


class BudgetSpentError(Exception):
    """The search must stop and keep the best scheme so far."""


class Lattice:
    """Many suffixes share a space, so results are remembered by space. Work is counted, never timed."""

    def __init__(self, spaces: Spaces) -> None:
        self.spaces = spaces
        self.budget = float("inf")
        self.ranks: list[int] = []
        self._echelons: list[Echelon] = []
        # Each space's coordinates in use, as the bits of an integer.
        self._supports: list[int] = []
        self._numbers: dict[bytes, int] = {}
        self._of_suffix: dict[Suffix, int] = {}
        self._sums: dict[tuple[int, int], int] = {}
        self._images: dict[int, dict[int, int | None]] = {}
        self._sources: dict[int, Extensions] = {}
        self._number(self._empty())

    def spend(self, units: float) -> None:
        self.budget -= units
        if self.budget < 0:
            raise BudgetSpentError

    def of_suffix(self, suffix: Suffix) -> int:
        if suffix not in self._of_suffix:
            if len(suffix) < 2:
                number = self._number(self.spaces.span(suffix).echelon)
            else:
                number = self._image(
                    self.of_suffix(suffix[:-2]), self.spaces.system.alphabet.letter(*suffix[-2:])
                )
            self._of_suffix[suffix] = number
        return self._of_suffix[suffix]

    def may_overlap(self, first: int, second: int) -> bool:
        return bool(self._supports[first] & self._supports[second])

    def least_sum_rank(self, first: int, second: int) -> int:
        """A lower bound that needs no elimination."""
        if first == second or (pair := (min(first, second), max(first, second))) in self._sums:
            return self.ranks[first if first == second else self._sums[pair]]
        if not self.may_overlap(first, second):
            return self.ranks[first] + self.ranks[second]
        small, large = sorted((first, second), key=self.ranks.__getitem__)
        may_nest = (
            self.ranks[small] < self.ranks[large] and not self._supports[small] & ~self._supports[large]
        )
        return self.ranks[large] + (not may_nest)

    def sum(self, first: int, second: int) -> int:
        if first == second or NOTHING in (first, second):
            return max(first, second)
        if (pair := (min(first, second), max(first, second))) not in self._sums:
            small, large = sorted(pair, key=self.ranks.__getitem__)
            fills_support = self.ranks[large] == self._supports[large].bit_count()
            if self.ranks[large] == self.spaces.rank or (
                fills_support and not self._supports[small] & ~self._supports[large]
            ):
                self._sums[pair] = large
            else:
                self._sums[pair] = self._spanned(self._echelons[large].copy(), self._echelons[small].basis())
        return self._sums[pair]

    def _image(self, source: int, letter: int) -> int:
        spaces, operators = self.spaces, self.spaces.history_span.operators
        if source == NOTHING:
            return NOTHING
        if source not in self._images:
            self.spend(_ELIMINATION)
            self._sources[source] = Extensions(operators, self._echelons[source].basis())
            self._images[source] = dict.fromkeys(spaces.letters_after(self._sources[source]))
        images = self._images[source]
        if (number := images.get(letter, NOTHING)) is None:
            number = images[letter] = self._spanned(self._empty(), self._sources[source].form_all(letter))
        return number

    def _spanned(self, echelon: Echelon, vectors: Matrix) -> int:
        self.spend(_ELIMINATION)
        echelon.insert(vectors, self.spaces.rank)
        return self._number(echelon)

    def _empty(self) -> Echelon:
        return Echelon(self.spaces.outcomes.rank, self.spaces.modulus)

    def _number(self, echelon: Echelon) -> int:
        number = self._numbers.setdefault(echelon.key, len(self._numbers))
        if number == len(self.ranks):
            self.ranks.append(echelon.rank)
            self._echelons.append(echelon)
            pivots, columns, _ = echelon.canonical()
            self._supports.append(sum(1 << column for column in (*pivots.tolist(), *columns.tolist())))
        return number
