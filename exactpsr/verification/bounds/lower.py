"""Proved lower bounds, from one sequence or from a plan (proofs/float-bounds.md, section 3).

A plan is a policy that also gives each sequence a sign. The signed sum of the errors is at most the sum of
their sizes, and it costs one pass over the plan, however many sequences there are.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from flint import arb, arb_mat, ctx, fmpq, fmpz, fmpz_mat
from numpy.typing import NDArray

from exactpsr.algebra.intervals import Intervals
from exactpsr.algebra.sparse import Floats, Indices
from exactpsr.model.alphabet import Word
from exactpsr.verification.bounds.interval_model import IntervalModel

# Floats are good enough while their radius is below this share of the value.
_SHARP = 1e-3
_GUARD_BITS = 96
_MOST_BITS = 2**14

# Integers, and the power of two that multiplies them all.
_Scaled = tuple[fmpz_mat, int]


class ExactCandidate:
    """A float candidate's probabilities at the exact binary values of its entries."""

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


class Stage(NamedTuple):
    """One step of a plan, with a row for each node and a column for each observation.

    The first stage has one node, and so has the end of the plan.
    """

    actions: Indices
    successors: Indices
    negated: NDArray[np.bool_]

    @property
    def letters(self) -> Indices:
        observations = self.successors.shape[1]
        letters: Indices = self.actions[:, None] * observations + np.arange(observations)
        return letters

    @property
    def signs(self) -> Indices:
        return np.where(self.negated, -1, 1)


def lower_bound(
    model: IntervalModel, candidate: IntervalModel, stages: Sequence[Stage], most_work: float
) -> float:
    """A bound from below on the summed errors of all sequences that the plan's policy can produce."""
    true, claimed = _in_floats(model, stages), _in_floats(candidate, stages)
    sharp = claimed.radius <= _SHARP * np.abs(true.middle - claimed.middle) + 4 * true.radius
    if not sharp.all() and candidate.radius is None and long_float_work(candidate, stages) <= most_work:
        claimed = _in_long_floats(candidate, stages)
    difference = true - claimed
    least = math.nextafter(abs(difference.middle[0, 0]) - difference.radius[0, 0], 0)
    return least if 0 < least < math.inf and np.isfinite(difference.middle).all() else 0.0


def long_float_work(candidate: IntervalModel, stages: Sequence[Stage]) -> float:
    """About how many multiplications of machine words the plan would cost in Arb."""
    words = _precision(candidate, len(stages)) / 64
    return sum(len(stage.actions) for stage in stages) * candidate.work / candidate.actions * (4 + words)


def _precision(candidate: IntervalModel, steps: int) -> int:
    bits, values = _GUARD_BITS + np.log2(1 + candidate.start.magnitude.sum()), candidate.final.magnitude
    for _ in range(steps):
        bits += np.log2(1 + values.max())
        values = (candidate.spread @ (values / (1 + values.max()))).reshape(candidate.actions, -1).max(axis=0)
    return int(np.fmin(bits + np.log2(1 + values.max()), _MOST_BITS))


def _in_floats(side: IntervalModel, stages: Sequence[Stage]) -> Intervals:
    values = side.final.T
    for stage in reversed(stages):
        ahead = values[stage.successors]
        signed = Intervals(ahead.middle * stage.signs[:, :, None], ahead.radius)
        values = side.transposed.sum_ahead(signed, stage.letters)
    return values @ side.start.T


def _in_long_floats(candidate: IntervalModel, stages: Sequence[Stage]) -> Intervals:
    """Radii grow with the absolute values of the entries, so a candidate whose entries cancel needs Arb."""
    blocks: dict[int, tuple[Indices, arb_mat]] = {}
    with ctx.workprec(_precision(candidate, len(stages))):
        values = _as_objects(arb_mat(candidate.final.middle.tolist()))
        for stage in reversed(stages):
            earlier = np.empty((candidate.size, len(stage.actions)), dtype=object)
            for action in np.unique(stage.actions):
                nodes = np.flatnonzero(stage.actions == action)
                total = arb_mat(candidate.size, len(nodes))
                for observation, letter in enumerate(stage.letters[nodes[0]].tolist()):
                    if letter not in blocks:
                        columns, block = candidate.block(letter)
                        blocks[letter] = columns, _as_matrix(block)
                    columns, operator = blocks[letter]
                    ahead = values[np.ix_(columns, stage.successors[nodes, observation])]
                    ahead[:, stage.negated[nodes, observation]] *= -1
                    total += operator * _as_matrix(ahead)
                earlier[:, nodes] = _as_objects(total)
            values = earlier
        (value,) = (arb_mat(candidate.start.middle.tolist()) * arb_mat(values.tolist())).entries()
        middle = float(value.mid())
        # Arb's conversion need not round upwards, but it is far nearer than a factor of 2.
        radius = 2 * float((value - arb(middle)).abs_upper())
    return Intervals(np.array([[middle]]), np.array([[radius]]))


def _as_matrix(array: Any) -> arb_mat:
    return arb_mat(len(array), array.shape[1], array.ravel().tolist())


def _as_objects(matrix: arb_mat) -> Any:
    return np.fromiter(matrix.entries(), dtype=object).reshape(matrix.nrows(), matrix.ncols())


def _integers(values: Floats) -> _Scaled:
    ratios = [value.as_integer_ratio() for value in values.ravel().tolist()]
    scale = max((denominator for _, denominator in ratios), default=1)
    entries = [numerator * (scale // denominator) for numerator, denominator in ratios]
    return fmpz_mat(len(values), values.shape[1], entries), 1 - scale.bit_length()
