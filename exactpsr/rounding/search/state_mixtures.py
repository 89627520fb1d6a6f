"""The states of a rounded POMDP as mixtures of a few *representatives*, and how well that fits.

A state is a mixture of others if every test has the same probability from it as from that mixture. The model
whose only states are the representatives then gives the same process. A *misfit* is the error of that model's
steps, as a share of what rounding may explain. So a misfit of up to 1 is only rounding.

`G[step]` is the matrix, or *operator*, of an action with an observation. *Noise* is the typical size of a
rounding error.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from exactpsr.algebra.intervals import EPSILON, TINY
from exactpsr.algebra.sparse import Floats, Indices
from exactpsr.rounding.bounds.enclosure import ModelEnclosure
from exactpsr.rounding.search.mixtures import ALLOWANCE, sparsest_fit
from exactpsr.rounding.search.noise import step_noise
from exactpsr.rounding.search.vectors import FLOAT_RESOLUTION

# What the searches' own arithmetic adds to a step's probability, relative to its largest: four last bits.
_ARITHMETIC_NOISE = 4 * EPSILON


class NoisySteps:
    """The steps of a rounded POMDP from `states`, which no step leaves, and their typical errors.

    `enclosure` has the model in floats, with how far rounding can have moved its entries.

    Attributes
    ----------
    noise
        The typical error of each step's probability in each state, as steps × states.
    relative_noise
        The typical error of a common step, as a share of its probability.
    """

    def __init__(self, enclosure: ModelEnclosure, states: Indices) -> None:
        self.enclosure, self.model, self.states = enclosure, enclosure.model, states
        largest = np.abs(self.model.chances[:, states]).max(axis=1, keepdims=True)
        self.noise: Floats = step_noise(enclosure)[:, states] + _ARITHMETIC_NOISE * largest + TINY
        self.relative_noise = float(self.noise.max(axis=1).sum() / largest.sum())

    def placed(self, columns: Floats) -> Floats:
        """Columns with an entry for each of `states`, as rows over all the model's states, zero elsewhere."""
        rows = np.zeros((columns.shape[1], self.model.size))
        rows[:, self.states] = columns.T
        return rows

    def before(self, columns: Floats) -> Floats:
        """`G[step] columns` for every step, as steps × states × columns."""
        return self.model.operators.backward(self.placed(columns))[:, :, self.states].swapaxes(1, 2)


@dataclass(frozen=True, eq=False)
class StateMixtures:
    """Each of `steps.states` as a mixture of those at the places `representatives`."""

    steps: NoisySteps
    representatives: Indices
    # States × representatives. Each row sums to 1, and may have negative entries.
    weights: Floats

    @cached_property
    def images(self) -> Floats:
        """`G[step] @ weights` for every step, as steps × states × representatives.

        A row is where that step takes that state, with each new state replaced by its mixture.
        """
        return self.steps.before(self.weights)

    @cached_property
    def operators(self) -> Floats:
        """The operators of the model whose only states are the representatives."""
        return self.images[:, self.representatives]

    @property
    def start(self) -> Floats:
        """The start vector of that model."""
        return self.steps.model.start[self.steps.states] @ self.weights

    @cached_property
    def noise(self) -> Floats:
        """For each step and state, the rounding of its own probability and of its representatives'."""
        own = self.steps.noise
        total: Floats = own + own[:, self.representatives] @ np.abs(self.weights).T
        return total

    def misfit(self, operators: Floats) -> float:
        """The largest error of one step from one state, as a share of what rounding may explain.

        It compares stepping in the model with stepping by `operators`, which are over the representatives.
        """
        errors = np.abs(self.weights @ operators - self.images).sum(axis=2)
        return float((errors / self.noise).max()) / ALLOWANCE

    def sparsest(self) -> StateMixtures | None:
        """These mixtures with as many weights set to zero as the rounding allows, or None if they misfit."""

        def misfit_of(weights: Floats) -> float:
            other = replace(self, weights=weights)
            return other.misfit(other.operators)

        best = sparsest_fit(self.weights, misfit_of)
        return None if best is None else replace(self, weights=best)

    def refitted(self) -> StateMixtures:
        """These mixtures with each state's weights fitted again, trusting each step as far as it is precise.

        Where rounding is relative, a very rare step is known far better than the others, and a fit that
        treats all steps alike gets it wrong. Each state has its own least-squares problem, with an
        *equation* for each step and representative, and an unknown change of each weight.
        """
        trust = np.repeat(1 / self.noise.T, len(self.representatives), axis=1)  # states × equations
        errors = np.hstack(list(self.images - self.weights @ self.operators))  # states × equations
        effects = np.hstack(list(self.operators)).T  # equations × unknowns
        # Solve all the states' problems at once, by QR. The first axis is the state from here on.
        basis, triangle = np.linalg.qr(trust[:, :, None] * effects)
        projected = basis.swapaxes(1, 2) @ (trust * errors)[:, :, None]
        changes = np.linalg.pinv(triangle, rcond=FLOAT_RESOLUTION) @ projected
        return replace(self, weights=self.weights + changes[:, :, 0])
