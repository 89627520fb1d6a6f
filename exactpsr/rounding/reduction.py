"""The smaller model that a rounded one was probably rounded from, with a bound on their distance.

docs/rounding.md says when there is one, and proofs/rounding.md proves the bound. The floats here only
propose: the checker evaluates the bound again in exact numbers.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from exactpsr.algebra.exact import Subspace
from exactpsr.algebra.intervals import EPSILON
from exactpsr.algebra.sparse import ONE, Floats, Indices, Scalar, SparseMatrix
from exactpsr.certificate import encoding
from exactpsr.model.floats import rounded_vector
from exactpsr.model.system import LinearSystem
from exactpsr.rounding.exact_model import Beliefs, exact_weights
from exactpsr.rounding.float_pomdp import FloatPOMDP
from exactpsr.rounding.mixtures import ALLOWANCE
from exactpsr.rounding.outcome_search import OutcomeSearch, StateMixtures
from exactpsr.structure.rewards import reward_error
from exactpsr.verification.bounds.figures import at_most
from exactpsr.verification.judgements import ReducedModel

HORIZON = 100
# Making beliefs exactly dependent may raise the error of a step to this many times its typical rounding.
_LARGEST_ERROR = 25


@dataclass(frozen=True, eq=False)
class Reduction(ReducedModel):
    """A reduced model beside its original `model`. The bound holds up to `HORIZON` steps."""

    model: FloatPOMDP

    def starts(self, any_start: bool) -> Floats:
        """The original's vectors for the starts of the system's histories, as rows."""
        return self.model.starts(any_start)[self.representatives if any_start else [0]]

    def embedding(self) -> SparseMatrix:
        """The exact weights, with a row for every state of the original."""
        rows = dict(zip(self.states.tolist(), map(exact_weights, self.weights), strict=True))
        return SparseMatrix.from_rows(
            [rows.get(state, {}) for state in range(self.model.size)], len(self.representatives)
        )

    def reward_error(self) -> Scalar:
        """The largest distance of an expected reward from the best linear function of the weights."""
        places = {state: place for place, state in enumerate(self.states.tolist())}
        rewards = [
            {places[state]: reward for state, reward in vector.items() if state in places}
            for vector in self.model.system.expected_rewards
        ]
        pivots = [places[state] for state in self.representatives.tolist()]
        rows = [{} if place in pivots else exact_weights(row) for place, row in enumerate(self.weights)]
        return reward_error(rewards, Subspace(pivots, SparseMatrix.from_rows(rows, len(pivots)).transposed))

    def evidence(self) -> encoding.Record:
        """What the checker needs to confirm the bound."""
        placed = [{state: ONE} for state in self.representatives.tolist()]
        return {
            "embedding": encoding.matrix(self.embedding()),
            "placement": encoding.matrix(SparseMatrix.from_rows(placed, self.model.size)),
        }


def find_beliefs(
    model: FloatPOMDP, states: Indices, most: int, any_start: bool, is_lower: Callable[[int], bool]
) -> Beliefs | None:
    """The beliefs over at most `most` representatives, if the number of their dimensions `is_lower`."""
    search, count = OutcomeSearch(model, states), len(states)
    mixtures = search.mixtures(min(most, count - 1))
    if mixtures is None and count <= most:
        # No two states are alike, but the beliefs may still have few dimensions.
        mixtures = StateMixtures(search, np.arange(count), np.eye(count))
    if mixtures is None:
        return None
    size = len(mixtures.representatives)
    if not is_lower(size) and (any_start or not is_lower(search.belief_dimensions(mixtures))):
        return None
    if size < count < model.size:
        # If the other states are mixtures of as few, that is the any-start rank too.
        mixtures = OutcomeSearch(model, np.arange(model.size)).mixtures(size) or mixtures
    if (operators := _with_rare_entries(mixtures, states, any_start)) is None:
        return None
    beliefs = Beliefs(mixtures, operators, any_start)
    return beliefs if is_lower(beliefs.span) else None


def reduced_model(beliefs: Beliefs, written_rank: int) -> Reduction | None:
    """The exact model with these beliefs and its bound, unless it is further off than rounding explains."""
    found = _bounded(beliefs.mixtures, beliefs.exact_system(find_dependencies=True))
    if found is None and len(beliefs.mixtures.representatives) < written_rank:
        return _bounded(beliefs.mixtures, beliefs.exact_system(find_dependencies=False))
    return found


def _with_rare_entries(mixtures: StateMixtures, states: Indices, any_start: bool) -> Floats | None:
    """The representatives' operators, if they can enter every representative and take every step.

    An entry below the rounding may be missing from the representatives' own rows. They then get the average
    of the states that they stand for, so that nothing behind that entry is lost.
    """
    operators, reached = mixtures.operators.copy(), (mixtures.start != 0) | any_start
    possible = np.isin(mixtures.search.states, states)
    while not reached.all():
        entered = operators[:, reached].any(axis=(0, 1)) & ~reached
        if not entered.any():
            shares = np.abs(mixtures.weights) * possible[:, None]
            shares[mixtures.weights[:, ~reached].any(axis=1)] = 0
            averages = (shares / np.maximum(shares.sum(axis=0), 1)).T @ np.abs(mixtures.images) * ~reached
            entered = averages.any(axis=(0, 1))
            if not entered.any():
                return None
            operators += averages
        reached |= entered
    steps = mixtures.images[:, possible].any(axis=(1, 2))
    return operators if operators[steps].any(axis=(1, 2)).all() else None


def _bounded(mixtures: StateMixtures, system: LinearSystem) -> Reduction | None:
    """The system with its bound, unless one of its steps is further from the original than rounding."""
    search, weights, size = mixtures.search, mixtures.weights, len(system.states)
    operators = FloatPOMDP.of(system).extended(np.eye(size), forward=True)
    if mixtures.misfit(operators) * ALLOWANCE > _LARGEST_ERROR:
        return None
    errors = np.abs(weights @ operators - mixtures.images).sum(axis=2)
    step_error = max(errors[steps].sum(axis=0).max() for steps in search.model.steps_by_action)
    start_error = np.abs(rounded_vector(system.start, size) - mixtures.start).sum()
    # The exact errors differ from these by the rounding of the sums that gave them.
    scale = np.abs(weights).sum(axis=1).max() ** 2
    slack = (search.model.step_error + (2 * size + len(system.observations)) * EPSILON) * scale
    total = start_error + slack + HORIZON * (step_error + slack)
    if total >= 1 / 2:
        return None
    original, bound = search.model.system, float(at_most(total / (1 - total)))
    note = (
        f"this is a model of lower rank within rounding of {original.name}: "
        f"in exact numbers, their distance is at most {bound:g} up to horizon {HORIZON}"
    )
    noted = replace(system, notes=(*system.notes, note))
    representatives = search.states[mixtures.representatives]
    return Reduction(noted, bound, search.states, representatives, weights, search.model)
