"""The distinct numbers of a model. Models repeat a few numbers many times, so readers work on codes."""

from collections.abc import Callable
from itertools import count

import numpy as np
from flint import fmpq

from exactpsr import limits
from exactpsr.algebra.sparse import ONE, ZERO, Indices, Scalar
from exactpsr.builders.numbers.numerals import DOUBLE, Numeral


class NumberTable:
    """Code 0 is the only zero. Values added by `exact` share a code if they are equal."""

    def __init__(self) -> None:
        self.numerals = [Numeral(ZERO)]
        self.values: list[Scalar] = [ZERO]
        # The numbers of places with which zeros were written, and whether a float was less than a double.
        self.zero_places: set[int] = set()
        self.has_narrow_floats = False
        self._exact: dict[str, int] = {}
        self._places = 0
        self.one = self.exact(ONE)

    def add(self, numeral: Numeral) -> int:
        """A new code for the numeral, or 0 for a zero."""
        if not numeral.value:
            self.zero_places.add(numeral.places)
            return 0
        self.has_narrow_floats |= 0 < numeral.bits < DOUBLE and numeral.number.q % 5 == 0
        # `1e-99999` is short to type and long to hold.
        self._places += abs(numeral.places)
        limits.require(self._places, limits.FILE_BYTES, "digits in all of a model's numbers")
        self.numerals.append(numeral)
        self.values.append(numeral.value)
        return len(self.values) - 1

    def exact(self, value: Scalar) -> int:
        # Printing an fmpq is quicker than hashing it.
        key = str(value)
        if key not in self._exact:
            self._exact[key] = self.add(Numeral(value))
        return self._exact[key]

    def renumber(self, codes: list[int], values: list[fmpq]) -> list[int]:
        """New codes for the values that replace these codes. They seldom repeat, so none is looked up."""
        distinct = dict(zip(codes, values, strict=True))
        renumbered = dict(zip(distinct, count(len(self.values)), strict=False))
        self.values += distinct.values()
        self.numerals += map(Numeral, distinct.values())
        return [renumbered[code] for code in codes]

    def combine(
        self, operation: Callable[[Scalar, Scalar], Scalar], left: Indices, right: Indices
    ) -> Indices:
        """The codes of `operation` on each pair of codes, computed once for each distinct pair."""
        size = len(self.values)
        pairs, inverse = np.unique(left * size + right, return_inverse=True)
        operands = (divmod(pair, size) for pair in pairs.tolist())
        results = [
            self.exact(operation(self.values[first], self.values[second])) for first, second in operands
        ]
        return np.array(results, dtype=np.int64)[inverse]

    def compact(self, codes: Indices) -> tuple[Indices, list[Scalar]]:
        """The same numbers as codes into a table of only those in use."""
        used, renumbered = np.unique(codes, return_inverse=True)
        return renumbered, [self.values[code] for code in used.tolist()]
