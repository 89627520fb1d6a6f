"""An exact model that a rounded one was probably rounded from, with a bound on their distance.

proofs/rounding.md, section 1, proves the bound. For a certificate, the checker evaluates it again in exact
numbers.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from exactpsr.algebra.exact import Subspace
from exactpsr.algebra.intervals import EPSILON
from exactpsr.algebra.sparse import ONE, ZERO, Floats, Indices, Scalar, SparseMatrix, Vector, exact_value
from exactpsr.certificate import encoding
from exactpsr.model.float_process import factored_process
from exactpsr.model.system import LinearSystem
from exactpsr.rounding.bounds.float_errors import step_error
from exactpsr.structure.rewards import reward_error
from exactpsr.verification.bounds.figures import at_most
from exactpsr.verification.judgements import ReducedModel

# The number of steps up to which the bound holds. It is the default horizon of `verify`.
BOUND_HORIZON = 100


@dataclass(frozen=True, eq=False)
class Reduction(ReducedModel):
    """An exact reduced `system` within `bound` of the rounded `original`, up to `BOUND_HORIZON` steps.

    The system's states are the `representatives`, which are some of the original's `states`. `weights`,
    states × representatives, writes each of those states as a mixture of them.
    """

    original: LinearSystem

    def embedding(self) -> SparseMatrix:
        """Each original state as an exact mixture of the reduced states: a row, empty outside `states`."""
        rows = dict(zip(self.states.tolist(), map(exact_weights, self.weights), strict=True))
        return SparseMatrix.from_rows(
            [rows.get(state, {}) for state in range(len(self.original.states))], len(self.representatives)
        )

    def reward_error(self) -> Scalar:
        """The largest error of the least-squares fit of the expected rewards by the columns of `weights`.

        Those columns span the tests' outcome vectors but for noise. So this says how far the rewards are from
        any that a PSR could predict, once rounding is allowed for.
        """
        places = {state: place for place, state in enumerate(self.states.tolist())}
        rewards = [
            {places[state]: reward for state, reward in vector.items() if state in places}
            for vector in self.original.expected_rewards
        ]
        # No elimination is needed: each column is 1 at its own representative and 0 at the others, so they
        # are an echelon basis. A `Subspace` is built from those pivots, and the basis with its 1s left out.
        pivots = [places[state] for state in self.representatives.tolist()]
        rest = [{} if place in pivots else exact_weights(row) for place, row in enumerate(self.weights)]
        return reward_error(rewards, Subspace(pivots, SparseMatrix.from_rows(rest, len(pivots)).transposed))

    def evidence(self) -> encoding.Record:
        """What the checker needs to confirm the bound: the `embedding`, and a map back, the *placement*.

        The placement takes each reduced state to the original state that is its representative.
        """
        placed = [{state: ONE} for state in self.representatives.tolist()]
        return {
            "embedding": encoding.matrix(self.embedding()),
            "placement": encoding.matrix(SparseMatrix.from_rows(placed, len(self.original.states))),
        }


def exact_weights(weights: Floats) -> Vector:
    """Floats at their exact values, with the largest changed so that they sum to exactly 1."""
    places = np.flatnonzero(weights)
    vector: Vector = dict(zip(places.tolist(), map(exact_value, weights[places].tolist()), strict=True))
    vector[int(np.abs(weights).argmax())] += 1 - sum(vector.values(), ZERO)
    return vector


def distance_bound(
    original: LinearSystem, reduced: LinearSystem, states: Indices, weights: Floats
) -> float | None:
    """A three-digit bound on the two models' distance up to `BOUND_HORIZON`, or None if it reaches 1.

    `states` are states of `original` that no step leaves. Each has a row of `weights`, which sums to 1 and
    writes it as a mixture of the states of `reduced`. Every state of `reduced` must have a row with all its
    weight on it, as the theorem assumes.

    The bound adds up the error of the start and, for each step up to the horizon, the largest error that a
    step can add from any state under any action.
    """
    model, small = factored_process(original), factored_process(reduced)
    size = small.size
    embedding = np.zeros((model.size, size))
    embedding[states] = weights
    # Each state is taken to a vector of the reduced model in two ways: by its weights and then a step of the
    # reduced model, or by a step of the original and then the weights. Their difference is that step's error.
    # Both are step kinds × states × reduced states.
    mapped_first = weights @ small.operators.forward(np.eye(size))
    stepped_first = model.operators.backward(embedding.T)[:, :, states].swapaxes(1, 2)
    errors = np.abs(mapped_first - stepped_first).sum(axis=2)
    largest_error = max(errors[steps].sum(axis=0).max() for steps in model.operators.letters_by_action)
    start_error = np.abs(small.start - model.start @ embedding).sum()
    # Those errors were computed in floats, and the true ones may be larger by `slack`: the floats' relative
    # error, in a step of the original and in the sums over reduced states and observations, times the size of
    # what is summed. Weights may be negative, so a row of them can magnify that size. Each term holds the
    # weights at most twice, hence the square.
    scale = np.abs(weights).sum(axis=1).max() ** 2
    slack = (step_error(original) + (2 * size + len(original.observations)) * EPSILON) * scale
    total = start_error + slack + BOUND_HORIZON * (largest_error + slack)
    # The theorem's bound is `total / (1 - total)`, which is 1 at a total of 1/2.
    return float(at_most(total / (1 - total))) if total < 1 / 2 else None
