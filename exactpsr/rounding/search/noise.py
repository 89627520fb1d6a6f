"""Estimates of how much rounding moves the probability of one step.

`step_errors` gives the worst case, which tells whether a sequence can be proved independent. `step_noise`
gives the typical case, which tells whether a smaller model fits. In a dense table that is far smaller.

An `enclosure` is a rounded model with its `precision`, which bounds the error of each entry of the
transitions T and the emissions O by an absolute part plus a relative part. Its `radii` say how far that can
move a computed vector. `chances` is each step's probability in each state, as steps × states.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from exactpsr.algebra.matrices import dense
from exactpsr.algebra.sparse import Floats
from exactpsr.model.float_operators import FloatDynamics
from exactpsr.model.precision import Precision
from exactpsr.rounding.bounds.enclosure import STEP_ERRORS_OF_MARGIN, ModelEnclosure
from exactpsr.rounding.bounds.float_errors import step_error


class StepErrors(NamedTuple):
    """A step's probability is off by at most `relative` times itself, plus its entry of `absolute`.

    `absolute` has an entry for each letter, that is, each action with an observation. `typical` is the
    relative error of a step that is not rare: all the steps' errors over all their probabilities.
    """

    relative: float
    absolute: Floats
    typical: float


def step_errors(enclosure: ModelEnclosure) -> StepErrors:
    """The most that rounding can move the probability of each step, in any state."""
    precision, chances = enclosure.precision, np.abs(enclosure.model.chances)
    relative = float(precision.transitions.relative + precision.emissions.relative)
    # The radii include a margin for float arithmetic, once for T and once for O. It is a relative error too.
    relative += 2 * STEP_ERRORS_OF_MARGIN * step_error(enclosure.system)
    radii = enclosure.radii(lambda process: process.chances)
    # The absolute part is whatever the relative part leaves of the radius, in the worst state.
    absolute = np.maximum(radii - relative * chances, 0).max(axis=1)
    typical = float(radii.max(axis=1).sum() / chances.max(axis=1).sum())
    return StepErrors(relative, absolute, typical)


def step_noise(enclosure: ModelEnclosure) -> Floats:
    """The typical error of each step's probability in each state, as steps × states.

    The entries' absolute errors are taken to be independent, so they add as variances do. Their relative
    errors are added in full.
    """
    precision = enclosure.precision
    variances = np.hstack([_variances(each, precision) for each in enclosure.model.operators.dynamics])
    relative = float(precision.transitions.relative + precision.emissions.relative)
    noise: Floats = np.sqrt(variances).T + relative * np.abs(enclosure.model.chances)
    return noise


def _variances(dynamics: FloatDynamics, precision: Precision) -> Floats:
    """The variance that absolute errors give the probabilities of one action, as states × observations.

    A probability is the sum over j of `T[s, j] * O[j, o]`. To first order, each rounded entry of one table
    adds the square of its error times the entry of the other table that it is multiplied by.
    """
    transitions, emissions = dynamics.transitions, dense(dynamics.emissions).T
    # A zero has no error, unless its table's zeros were rounded too.
    if precision.transitions.zeros:
        weight_of_transitions = (emissions**2).sum(axis=0)
    else:
        weight_of_transitions = (transitions != 0) @ emissions**2
    weight_of_emissions = transitions**2 @ ((emissions != 0) | precision.emissions.zeros)
    variances: Floats = (
        float(precision.transitions.absolute) ** 2 * weight_of_transitions
        + float(precision.emissions.absolute) ** 2 * weight_of_emissions
    )
    return variances
