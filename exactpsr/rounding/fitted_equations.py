"""Equations with decimal coefficients, for a rounded model.

The coefficients are fitted in floats. A small distance between two models says little about what follows a
rare history, so every error is bounded on the given model, at every history.

An equation gives the prediction of a *target* test from those of some `basis` tests, at the histories of one
memory. A test is a `Word`, which is a tuple of steps' numbers. `Terms` is a sum of predictions, as a map from
each test to its coefficient.

`rounding` holds what is known of the given model: its `enclosure` (the model in floats, and how far rounding
can have moved it), the `states` that histories reach, and any *reduced model*. That is an exact model, of
lower rank or with a memory of lower rank, that the rounded one was probably meant to be.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from flint import fmpq

from exactpsr.algebra.sparse import ONE, Floats
from exactpsr.model.alphabet import Word
from exactpsr.model.memory import Memory
from exactpsr.model.psr import PredictiveModel
from exactpsr.projection.equations import Solution
from exactpsr.projection.parsing import Terms
from exactpsr.rounding.bounds.float_errors import step_error
from exactpsr.rounding.bounds.history_bounds import Histories, as_matrix
from exactpsr.rounding.near_equations import difference_of
from exactpsr.rounding.rounding import Rounding
from exactpsr.rounding.search.mixtures import ALLOWANCE, GAP
from exactpsr.rounding.search.vectors import FLOAT_RESOLUTION, belief_basis, least_squares

# An error of this many times the most that rounding can move a sum still counts as rounding. That leaves room
# for rounded coefficients, and for a bound that is not tight.
_MAX_ERROR_OVER_ROUNDING = 4
# A bound for all states is given if it is at most this many times that for histories: the two print alike.
_MAX_BOUND_RATIO = 1.001
# Dropping a coefficient's last digits may move a sum by this share of what the model's rounding does, so that
# a few such cuts together stay within that.
_CUT_SHARE_OF_ROUNDING = 0.25
# Ratios of probabilities are kept between this and its reciprocal, so that no float overflows.
_MAX_RATIO = 1e100
# Equations are bounded together in batches whose arrays have at most this many entries, which is 16 MB.
_FITTED_BATCH_ENTRIES = 2_000_000


@dataclass(frozen=True, eq=False)
class EquationFitter:
    """Fits equations at one memory of `psr`. That is the reduced model's PSR if there is a reduced model."""

    rounding: Rounding
    psr: PredictiveModel
    memory: Memory

    def solve(self, targets: Sequence[Word], basis: Sequence[Word]) -> list[Solution]:
        """Each target as a combination of `basis`, or of the core tests if those give it far better.

        Every fit has some error, so the core tests, which span every target, show how much to expect. `basis`
        is taken not to span a target if its error passes `GAP` times theirs, plus a step's typical rounding.
        """
        solutions, core = self.bounded(targets, basis), self.psr.blocks[self.memory].tests
        if list(basis) == list(core):
            return solutions
        noise = self.rounding.steps.relative_noise
        return [
            asked if (asked.bound or 0) <= GAP * (in_core.bound or 0) + noise else in_core
            for asked, in_core in zip(solutions, self.bounded(targets, core), strict=True)
        ]

    def bounded(self, targets: Sequence[Word], basis: Sequence[Word]) -> list[Solution]:
        """Each target as a combination of `basis`, with a bound on its error at every history.

        If nearly the same bound holds in every hidden state, the solution has that one, and says so.
        Otherwise its `in_every_state` is None: a larger upper bound there disproves nothing.
        """
        rounding, model = self.rounding, self.rounding.enclosure.model
        histories = Histories(rounding.system, model, self.memory, rounding.any_start)
        size, solutions = max(1, _FITTED_BATCH_ENTRIES // model.chances.size), []
        for first in range(0, len(targets), size):
            batch = targets[first : first + size]
            fitted = self.fitted(batch, basis)
            # The error of an equation is itself a sum of predictions: its target less its right side.
            errors = [difference_of(({test: ONE}, terms)) for test, terms in zip(batch, fitted, strict=True)]
            # A bound need not be tightened once rounding alone would explain it.
            bounds = histories.bounds(errors, goals=explained_errors(rounding, errors))
            for place, terms in enumerate(fitted):
                at_histories, in_states = float(bounds.upper[place]), float(bounds.in_every_state[place])
                if not errors[place]:
                    solutions.append(Solution(terms, in_every_state=True, bound=0.0))
                elif in_states <= _MAX_BOUND_RATIO * at_histories:
                    solutions.append(Solution(terms, in_every_state=True, bound=in_states))
                else:
                    solutions.append(Solution(terms, in_every_state=None, bound=at_histories))
        return solutions

    def coordinates(self, tests: Sequence[Word]) -> Floats:
        """A row for each test: its predictions at an orthonormal basis of the memory's beliefs.

        A relation among the rows then holds at all of the memory's histories. A reduced model's states are
        some of the given model's, its *representatives*, so its beliefs weigh only those.
        """
        outcomes, reduction = self.rounding.enclosure.model.outcomes(tests), self.rounding.reduction
        return (outcomes[:, reduction.representatives] if reduction else outcomes) @ self._beliefs

    @cached_property
    def _beliefs(self) -> Floats:
        """An orthonormal basis of the memory's beliefs, as the states of `psr.system` × the memory's rank."""
        return belief_basis(self.psr.outcomes, self.psr.blocks[self.memory].space)

    def fitted(self, targets: Sequence[Word], basis: Sequence[Word]) -> list[Terms]:
        """Each target as a least-squares combination of `basis`, to the last decimal place that matters."""
        model, states = self.rounding.enclosure.model, self.rounding.states
        given, wanted = (np.abs(model.outcomes(tests)[:, states]) for tests in (basis, targets))
        coefficients = least_squares(self.coordinates(basis), self.coordinates(targets))
        fitted: list[Terms] = []
        for target, outcome, weights in zip(targets, wanted, coefficients, strict=True):
            decimals = map(_to_places, weights.tolist(), self._places(given, outcome, weights))
            terms: Terms = {test: value for test, value in zip(basis, decimals, strict=True) if value}
            fitted.append({target: ONE} if target in basis else terms)
        return fitted

    def _places(self, given: Floats, outcome: Floats, weights: Floats) -> list[int]:
        """How many decimal places each coefficient of one equation needs.

        Rounding a coefficient to that many must move the sum, in every state, by less than the model's
        rounding moves the target. `given` has the outcome vectors of the basis as rows, `outcome` is the
        target's, and `weights` are the coefficients.
        """
        # For each test of the basis, the largest ratio over the states of its probability to the target's.
        # The larger that is, the more places its coefficient needs. Where the target's probability is 0, its
        # largest is used instead.
        with np.errstate(over="ignore"):
            ratios = (given / np.where(outcome > 0, outcome, outcome.max() or np.inf)).max(axis=1)
        # A unit is the value of a coefficient's last place, such as 0.001. It is no finer than floats
        # resolve.
        allowed_move = _CUT_SHARE_OF_ROUNDING * self.rounding.steps.relative_noise
        units = allowed_move / np.clip(ratios, 1 / _MAX_RATIO, _MAX_RATIO)
        units = np.maximum(units, FLOAT_RESOLUTION * np.abs(weights).max(initial=0))
        places: list[int] = (-np.floor(np.log10(np.minimum(units, 1)))).astype(int).tolist()
        return places


def _to_places(value: float, places: int) -> fmpq:
    """The nearest number with so many decimal places."""
    return fmpq(round(value * 10**places), 10**places)


def explained_errors(rounding: Rounding, sums: Sequence[Terms]) -> Floats:
    """For each sum of predictions, the largest error that still counts as rounding.

    Rounding moves both the outcome vectors of the sum's tests and the belief that they are averaged over.
    """
    enclosure, states = rounding.enclosure, rounding.states
    tests, coefficients = as_matrix(sums)  # `coefficients` is sums × tests
    # Both are tests × states: the outcome vectors as written, and how far rounding can have moved each entry.
    outcomes = enclosure.model.outcomes(tests)[:, states]
    radii = enclosure.radii(lambda process: process.outcomes(tests))[:, states]
    # Both are sums × states. The first includes the error of float arithmetic. For the second, a belief is
    # taken to be off by `ALLOWANCE` times the typical relative error of a step.
    in_tests = np.abs(coefficients) @ (radii + step_error(rounding.system) * np.abs(outcomes))
    in_belief = np.abs(coefficients @ outcomes) * ALLOWANCE * rounding.steps.relative_noise
    explained: Floats = _MAX_ERROR_OVER_ROUNDING * (in_tests + in_belief).max(axis=1)
    return explained
