"""Proved lower bounds, from one sequence or from a plan (proofs/float-bounds.md, section 3).

What is bounded is a candidate's *distance* from a model: the sum of its errors in the probabilities of all
sequences of one length, under the worst policy. A *letter* is an action and an observation as one number, and
a `Word` is a sequence of letters. An interval is held as its `middle` and its `radius`.

The error on any one sequence is a lower bound, and `ExactCandidate` gives the candidate's side of it exactly.

Errors can also be tiny on each sequence and large in sum. A *plan* is a policy with finitely many nodes,
which also gives each sequence a sign. The signed sum of the errors is at most the sum of their sizes, and it
costs one pass over the plan, however many sequences there are.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from flint import arb, arb_mat, ctx, fmpq, fmpz, fmpz_mat

from exactpsr.algebra.balls import ball_array, ball_matrix
from exactpsr.algebra.intervals import Intervals
from exactpsr.algebra.matrices import dense, used_columns
from exactpsr.algebra.sparse import Floats, Indices
from exactpsr.model.alphabet import Word
from exactpsr.model.float_process import ExplicitProcess
from exactpsr.verification.bounds.interval_model import IntervalModel

# Floats are good enough while their radius is below this share of the value: bounds show three digits.
_MAX_RELATIVE_RADIUS = 1e-3
# Nor can more bits gain much while the candidate's radius is within this many times the model's own.
_MAX_RADIUS_RATIO = 4
# A float is an integer of this many bits times a power of two.
_FLOAT_BITS = 53


class _Dyadic(NamedTuple):
    """A matrix of floats, held exactly as `integers × 2 ** exponent`."""

    integers: fmpz_mat
    exponent: int

    @classmethod
    def of(cls, values: Floats) -> _Dyadic:
        """The same matrix, with the exponent of its smallest entry's last bit."""
        fractions, exponents = np.frexp(values.ravel())
        least = int(exponents.min(initial=0))
        # As Python's integers, which any shift leaves exact.
        mantissas = np.ldexp(fractions, _FLOAT_BITS).astype(np.int64).astype(object)
        entries = mantissas << (exponents - least).astype(object)
        return cls(fmpz_mat(len(values), values.shape[1], entries.tolist()), least - _FLOAT_BITS)

    def times(self, other: _Dyadic) -> _Dyadic:
        return _Dyadic(self.integers * other.integers, self.exponent + other.exponent)


class ExactCandidate:
    """A float candidate's probabilities at the exact binary values of its entries."""

    def __init__(self, candidate: ExplicitProcess) -> None:
        self._candidate = candidate
        # Converting to integers is slow, so the results are kept. A key is a letter and the dimensions in use
        # before it. Its value is the dimensions in use after it, and its operator's block between the two.
        self._blocks: dict[tuple[int, bytes], tuple[Indices, _Dyadic]] = {}

    def probability(self, word: Word) -> fmpq:
        """The sequence's probability. The state is held only at the dimensions that may be non-zero."""
        in_use = np.flatnonzero(self._candidate.start)
        state = _Dyadic.of(self._candidate.start[None, in_use])
        for letter in word:
            key = letter, in_use.tobytes()
            if key not in self._blocks:
                rows = self._candidate.operators.stacked[letter * self._candidate.size + in_use]
                columns = used_columns(rows)
                self._blocks[key] = columns, _Dyadic.of(dense(rows[:, columns]))
            in_use, operator = self._blocks[key]
            state = state.times(operator)
        total = state.times(_Dyadic.of(self._candidate.final[in_use, None]))
        return fmpq(fmpz(total.integers[0, 0])) * fmpq(2) ** total.exponent


class PlanStep(NamedTuple):
    """One step of a plan. Each node has an action, and for each observation a next node and a sign.

    The first step has one node, and so has the end of the plan. A sequence's sign is the product of those
    along its path.
    """

    actions: Indices
    # Both are nodes × observations. A sign is 1 or −1.
    successors: Indices
    signs: Indices

    @property
    def letters(self) -> Indices:
        """The letter of each node's action with each observation, as nodes × observations."""
        observations = self.successors.shape[1]
        letters: Indices = self.actions[:, None] * observations + np.arange(observations)
        return letters


def lower_bound(
    model: IntervalModel, candidate: IntervalModel, plan: Sequence[PlanStep], bits: int | None = None
) -> float:
    """A bound from below on the summed errors of all sequences that the plan's policy can produce.

    Radii grow with the absolute values of the entries, so they are too wide for a float candidate whose
    entries cancel. If `bits` is given, such a candidate is evaluated again at that precision.
    """
    true, claimed = _signed_sum(model, plan), _signed_sum(candidate, plan)
    estimate = np.abs(true.middle - claimed.middle)
    wanted_radius = _MAX_RELATIVE_RADIUS * estimate + _MAX_RADIUS_RATIO * true.radius
    # A candidate that was given in floats has no `radius`: its entries are exactly their middles.
    if bits and candidate.radius is None and not (claimed.radius <= wanted_radius).all():
        claimed = _signed_sum_in_balls(candidate.middle, plan, bits)
    difference = true - claimed
    # The subtraction may have rounded up. After an overflow it gives NaN or −∞, which prove nothing.
    least = math.nextafter(abs(difference.middle.item()) - difference.radius.item(), 0)
    return least if least > 0 else 0.0


def _signed_sum(side: IntervalModel, plan: Sequence[PlanStep]) -> Intervals:
    """The sum of the probabilities of the plan's sequences, each with its sign."""
    # Nodes × states: the signed sum from each state, if the plan goes on from that node.
    values = side.final.T
    for step in reversed(plan):
        ahead = values[step.successors]  # nodes × observations × states
        signed = Intervals(ahead.middle * step.signs[:, :, None], ahead.radius)
        values = side.backward_sums(signed, step.letters)
    return values @ side.start.T


def _signed_sum_in_balls(candidate: ExplicitProcess, plan: Sequence[PlanStep], bits: int) -> Intervals:
    """The sum of the candidate's probabilities with the plan's signs, in Arb's intervals of so many bits."""

    @cache
    def operator_of(letter: int) -> tuple[Indices, arb_mat]:
        """The non-zero columns of the letter's operator: their indices, and their entries."""
        columns, (block,) = candidate.operators.used_columns(range(letter, letter + 1))
        return columns, ball_matrix(block)

    with ctx.workprec(bits):
        values = ball_array(ball_matrix(candidate.final[:, None]))  # states × nodes
        for step in reversed(plan):
            earlier = np.empty((candidate.size, len(step.actions)), dtype=object)
            for action in np.unique(step.actions):
                nodes = np.flatnonzero(step.actions == action)
                total = arb_mat(candidate.size, len(nodes))
                for observation, letter in enumerate(step.letters[nodes[0]].tolist()):
                    columns, operator = operator_of(letter)
                    ahead = values[np.ix_(columns, step.successors[nodes, observation])]
                    ahead[:, step.signs[nodes, observation] < 0] *= -1
                    total += operator * ball_matrix(ahead)
                earlier[:, nodes] = ball_array(total)
            values = earlier
        (value,) = (ball_matrix(candidate.start[None]) * ball_matrix(values)).entries()
        middle = float(value.mid())
        # Arb's conversion need not round upwards, but it is far nearer than a factor of 2.
        radius = 2 * float((value - arb(middle)).abs_upper())
    return Intervals(np.array([[middle]]), np.array([[radius]]))
