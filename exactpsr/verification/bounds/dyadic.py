"""The candidate's probabilities at the exact binary values of its entries."""

import numpy as np
from flint import fmpq, fmpz, fmpz_mat

from exactpsr.algebra.sparse import Floats, Indices
from exactpsr.model.alphabet import Word
from exactpsr.verification.bounds.interval_model import IntervalModel

# Integers, and the power of two that multiplies them all.
_Scaled = tuple[fmpz_mat, int]


class ExactCandidate:
    def __init__(self, candidate: IntervalModel) -> None:
        self._candidate = candidate
        self._blocks: dict[tuple[int, bytes], tuple[Indices, _Scaled]] = {}

    def probability(self, word: Word) -> fmpq:
        held = np.arange(self._candidate.size)
        state, exponent = _integers(self._candidate.start.middle)
        for letter in word:
            key = letter, held.tobytes()
            if key not in self._blocks:
                columns, block = self._candidate.block(letter)
                self._blocks[key] = columns, _integers(block[held])
            held, (operator, shift) = self._blocks[key]
            state, exponent = state * operator, exponent + shift
        final, shift = _integers(self._candidate.final.middle[held])
        return fmpq(fmpz((state * final)[0, 0])) * fmpq(2) ** (exponent + shift)


def _integers(values: Floats) -> _Scaled:
    ratios = [value.as_integer_ratio() for value in values.ravel().tolist()]
    scale = max((denominator for _, denominator in ratios), default=1)
    entries = [numerator * (scale // denominator) for numerator, denominator in ratios]
    return fmpz_mat(len(values), values.shape[1], entries), 1 - scale.bit_length()
