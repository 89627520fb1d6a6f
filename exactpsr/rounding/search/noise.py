"""Estimates of how much rounding moves the probability of one step."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from exactpsr.algebra.matrices import dense
from exactpsr.algebra.sparse import Floats
from exactpsr.rounding.bounds.enclosure import ModelEnclosure
from exactpsr.rounding.bounds.float_errors import step_error


class StepErrors(NamedTuple):
    """A step's probability is off by at most `relative` times itself, plus its entry of `absolute`.

    `typical` is the relative error of a step that is not rare.
    """

    relative: float
    absolute: Floats
    typical: float


def step_errors(enclosure: ModelEnclosure) -> StepErrors:
    """The most that rounding can move the probability of each step, in any state."""
    precision, chances = enclosure.precision, np.abs(enclosure.model.chances)
    relative = float(precision.transitions.relative + precision.emissions.relative)
    relative += 8 * step_error(enclosure.system)
    radii = enclosure.radii(lambda process: process.chances)
    absolute = np.maximum(radii - relative * chances, 0).max(axis=1)
    return StepErrors(relative, absolute, float(radii.max(axis=1).sum() / chances.max(axis=1).sum()))


def step_noise(enclosure: ModelEnclosure) -> Floats:
    """The typical error of each step's probability in each state, if the entries' errors are independent."""
    moving, emitting = enclosure.precision.transitions, enclosure.precision.emissions
    variances = []
    for dynamics in enclosure.model.operators.dynamics:
        moves, emitted = dynamics.transitions, dense(dynamics.emissions).T
        by_moves = (emitted**2).sum(axis=0) if moving.zeros else (moves != 0) @ emitted**2
        by_emitted = moves**2 @ ((emitted != 0) | emitting.zeros)
        variances.append(float(moving.absolute) ** 2 * by_moves + float(emitting.absolute) ** 2 * by_emitted)
    relative = float(moving.relative + emitting.relative)
    noise: Floats = np.sqrt(np.hstack(variances)).T + relative * np.abs(enclosure.model.chances)
    return noise
