"""The distinct numbers of a model.

A model repeats a few numbers many times. So readers work on arrays of *codes*, which are indices into one
table of those numbers, and do exact arithmetic only once for each distinct case.
"""

from collections.abc import Callable

import numpy as np
from flint import fmpq

from exactpsr import limits
from exactpsr.algebra.matrices import distinct_with_places
from exactpsr.algebra.sparse import ONE, ZERO, Indices, Scalar
from exactpsr.builders.numbers.expressions import Atom, evaluate
from exactpsr.builders.numbers.numerals import DOUBLE, Numeral, read_numeral
from exactpsr.errors import ModelError
from exactpsr.model.alphabet import excerpt


class NumberTable:
    """The code `c` stands for `numerals[c]`, which tells how it was written and has the value `values[c]`.

    Code 0 is the only zero. Other values may have several codes, as `0.5` and `0.50` do.
    """

    def __init__(self) -> None:
        self.numerals = [Numeral(ZERO)]
        self.values: list[Scalar] = [ZERO]
        # The numbers of places with which zeros were written, such as 6 for `0.000000`.
        self.zero_places: set[int] = set()
        # Whether some float narrower than a double is not the decimal that it prints as, like float32(0.1).
        self.has_narrow_floats = False
        # The codes that `exact` has given, by their values as text, since an fmpq hashes slowly.
        self._exact_codes: dict[str, int] = {}
        # The codes that `read` has given.
        self._text_codes: dict[str, int] = {}
        self._total_places = 0
        self.one = self.exact(ONE)

    def add(self, numeral: Numeral) -> int:
        """A new code for the numeral, or 0 for a zero."""
        if not numeral.value:
            self.zero_places.add(numeral.places)
            return 0
        # A float's denominator is a power of 2. So a decimal with a 5 in its denominator is not the float.
        self.has_narrow_floats |= 0 < numeral.bits < DOUBLE and numeral.number.q % 5 == 0
        # `1e-99999` is short to type and long to hold, so the size of a file does not bound its numbers.
        self._total_places += abs(numeral.places)
        limits.require(self._total_places, limits.FILE_BYTES, "digits in all of a model's numbers")
        self.numerals.append(numeral)
        self.values.append(numeral.value)
        return len(self.values) - 1

    def read(self, text: str, atom: Atom | None = None) -> int:
        """The code of a number in a file, which is the same wherever its text occurs.

        With `atom`, which looks up the parameters, the text may be an expression. Any other text is refused.
        """
        if text not in self._text_codes:
            numeral = read_numeral(text)
            if numeral is None and atom is None:
                raise ModelError(f"{excerpt(text)} is not a number")
            self._text_codes[text] = self.add(numeral or Numeral(evaluate(text, atom)))
        return self._text_codes[text]

    def exact(self, value: Scalar) -> int:
        """The code of a value that was computed, and not typed. Equal values get the same code."""
        key = str(value)
        if key not in self._exact_codes:
            self._exact_codes[key] = self.add(Numeral(value))
        return self._exact_codes[key]

    def replacements(self, codes: list[int], values: list[fmpq]) -> list[int]:
        """New codes for a row in which `values[i]` takes the place of `codes[i]`.

        Entries that shared a code still do. Scaled values seldom repeat otherwise, so none is looked up.
        """
        value_by_old_code = dict(zip(codes, values, strict=True))
        new_codes = {code: len(self.values) + place for place, code in enumerate(value_by_old_code)}
        self.values += value_by_old_code.values()
        self.numerals += map(Numeral, value_by_old_code.values())
        return [new_codes[code] for code in codes]

    def combine(
        self, operation: Callable[[Scalar, Scalar], Scalar], left: Indices, right: Indices
    ) -> Indices:
        """The code of `operation` on the values of `left[i]` and `right[i]`, for each `i`."""
        width = int(right.max(initial=0)) + 1
        pairs, inverse = distinct_with_places(left * width + right)
        operands = (divmod(pair, width) for pair in pairs.tolist())
        results = [
            self.exact(operation(self.values[first], self.values[second])) for first, second in operands
        ]
        return np.array(results, dtype=np.int64)[inverse]

    def compact(self, codes: Indices) -> tuple[Indices, list[Scalar]]:
        """The same numbers as new codes, and the shorter list of values that those index."""
        used, renumbered = np.unique(codes, return_inverse=True)
        return renumbered, [self.values[code] for code in used.tolist()]
