"""The proved upper bound on the distance (proofs/float-bounds.md, section 2).

The candidate's state is written as a belief of the true model, plus a drift, plus redundant coordinates. The
drift is tiny if the alignment is good, and value iteration on absolute values bounds what it can grow to.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from exactpsr.algebra.intervals import Intervals, up
from exactpsr.algebra.sparse import Floats, Indices
from exactpsr.verification.bounds.interval_model import IntervalModel


@dataclass(frozen=True, eq=False)
class FloatSubspace:
    """The vectors whose entries at `tied` are their entries at `free` times `ties`."""

    free: Indices
    tied: Indices
    ties: Floats

    @classmethod
    def whole(cls, size: int) -> FloatSubspace:
        return cls(np.arange(size), np.arange(0), np.zeros((size, 0)))


@dataclass(frozen=True, eq=False)
class Alignment:
    """A guess at how beliefs correspond to the candidate's states. Any guess gives a valid bound."""

    # Where the beliefs are thought to stay.
    beliefs: FloatSubspace
    # The candidate's state for each free coordinate of a belief.
    images: Floats
    # Some beliefs, by their free coordinates. Their images and `redundant` make a basis for the candidate.
    lifts: Floats
    redundant: Floats


def upper_bound(model: IntervalModel, candidate: IntervalModel, alignment: Alignment, horizon: int) -> float:
    """A bound on the distance up to `horizon`, which is infinite if the alignment proves nothing."""
    images, redundant = Intervals.exact(alignment.images), Intervals.exact(alignment.redundant)
    try:
        coordinates, slack = Intervals.stack(
            Intervals.exact(alignment.lifts) @ images, redundant
        ).near_inverse()
    except np.linalg.LinAlgError:
        return math.inf
    drift = _Drift(model, alignment.beliefs)
    states, seen = Intervals.stack(images, redundant), images @ coordinates
    beliefs_seen = Intervals(drift.placed(seen.middle), drift.placed(seen.radius))
    misfits = np.zeros((model.actions, len(states.middle), candidate.size))
    for letter in range(model.letters):
        columns, block = candidate.block_intervals(letter)
        moved = states @ block @ coordinates[columns]
        expected = drift.on_basis(model.times(letter, beliefs_seen))
        misfit = misfits[letter // model.observations]
        misfit[: drift.free] += (moved[: drift.free] - expected).magnitude
        misfit[drift.free :] += moved[drift.free :].magnitude
    start = ((candidate.start - model.start[:, alignment.beliefs.free] @ images) @ coordinates).magnitude[0]
    start, misfits = (
        up(part + part @ slack, model.observations + candidate.size) for part in (start, misfits)
    )
    final = Intervals.stack(
        images @ candidate.final - drift.on_basis(model.final), redundant @ candidate.final
    )
    return drift.bound(alignment.lifts, start, misfits, final.magnitude[:, 0], horizon)


def output_bound(model: IntervalModel, states: FloatSubspace, horizon: int) -> float:
    """A bound on the distance from the model that gives 0 to everything. It is small for the difference of
    two equivalent models if neither has entries that cancel, and `states` holds what it can reach."""
    drift = _Drift(model, states)
    final = drift.on_basis(model.final).magnitude[:, 0]
    misfits = np.zeros((model.actions, drift.free, 0))
    return drift.bound(np.zeros((0, drift.free)), np.zeros(0), misfits, final, horizon)


class _Drift:
    def __init__(self, model: IntervalModel, beliefs: FloatSubspace) -> None:
        self.model, self.beliefs, self.free = model, beliefs, len(beliefs.free)
        self.ties = Intervals.exact(beliefs.ties)

    def placed(self, rows: Floats) -> Floats:
        """One row for each state: these at the free ones, and zeros at the others."""
        placed = np.zeros((self.model.size, *rows.shape[1:]))
        placed[self.beliefs.free] = rows
        return placed

    def on_basis(self, columns: Intervals) -> Intervals:
        """The basis of the subspace times `columns`."""
        if not len(self.beliefs.tied):
            return columns[self.beliefs.free]
        return columns[self.beliefs.free] + self.ties @ columns[self.beliefs.tied]

    def bound(self, lifts: Floats, start: Floats, misfits: Floats, final: Floats, horizon: int) -> float:
        model, free, tied = self.model, self.beliefs.free, self.beliefs.tied
        constraints = self.placed(-self.beliefs.ties)
        constraints[tied, np.arange(len(tied))] = 1
        outside = Intervals.exact(constraints)
        leaks = np.zeros((model.actions, len(free), len(tied)))
        for letter in range(model.letters if leaks.size else 0):
            leaks[letter // model.observations] += self.on_basis(model.times(letter, outside)).magnitude
        lifted = np.empty((len(lifts), model.size))
        lifted[:, free], lifted[:, tied] = np.abs(lifts), (Intervals.exact(lifts) @ self.ties).magnitude
        start_leak = (model.start @ outside).magnitude[0]
        # Each sum is rounded up after it is formed, so this covers the longest of them.
        roundings = 2 * (model.size + len(start) + model.observations) + 4
        spread = model.spread

        # What one unit of belief, of drift, and of each redundant coordinate can add to the distance.
        of_belief, of_redundant = self.placed(final[: len(free)]), final[len(free) :]
        of_drift = up(of_belief + model.final.magnitude[:, 0], 1)
        largest = 0.0
        for _ in range(horizon + 1):
            of_coordinate = np.concatenate([up(lifted @ of_drift, roundings), of_redundant])
            total = model.start.magnitude[0] @ of_belief + start_leak @ of_drift[tied] + start @ of_coordinate
            if not math.isfinite(total):
                return math.inf
            largest = max(largest, float(up(total, roundings)))
            spills = misfits @ of_coordinate
            spills[:, : len(free)] += leaks @ of_drift[tied]
            values = (spread @ np.column_stack([of_belief, of_drift])).reshape(model.actions, -1, 2)
            values[:, free] += spills[:, : len(free), None]
            of_belief, of_drift = up(values.max(axis=0), roundings).T
            of_redundant = up(spills[:, len(free) :].max(axis=0), roundings)
        return largest
