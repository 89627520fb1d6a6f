"""A proved upper bound on the distance, from any alignment (proofs/float-bounds.md, section 2).

The candidate's state is written as a belief of the true model, plus a drift, plus redundant coordinates. The
drift is tiny if the alignment is good, and value iteration on absolute values bounds what it can grow to.
Letters in comments are those of the proof.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from exactpsr.algebra.intervals import Intervals, up
from exactpsr.algebra.sparse import Floats, Indices
from exactpsr.verification.bounds.interval_model import IntervalModel


@dataclass(frozen=True, eq=False)
class FloatSubspace:
    """The row vectors whose entries at `tied` are their entries at `free` times `ties`."""

    free: Indices
    tied: Indices
    ties: Floats

    @classmethod
    def whole(cls, size: int) -> FloatSubspace:
        return cls(np.arange(size), np.arange(0), np.zeros((size, 0)))

    @cached_property
    def exact_ties(self) -> Intervals:
        return Intervals.exact(self.ties)

    def at_free_states(self, rows: Floats) -> Floats:
        """P times `rows`: one row for each state, with these at the free ones and zeros at the others."""
        placed = np.zeros((len(self.free) + len(self.tied), *rows.shape[1:]))
        placed[self.free] = rows
        return placed

    def basis_times(self, columns: Intervals) -> Intervals:
        """B times `columns`, where the rows of B are a basis with the identity at the free states."""
        if not len(self.tied):
            return columns[..., self.free, :]
        return columns[..., self.free, :] + self.exact_ties @ columns[..., self.tied, :]

    def constraints(self) -> Intervals:
        """C: a vector times these columns is zero just if it is in the subspace."""
        columns = self.at_free_states(-self.ties)
        columns[self.tied, np.arange(len(self.tied))] = 1
        return Intervals.exact(columns)


@dataclass(frozen=True, eq=False)
class Alignment:
    """A guess at how beliefs correspond to the candidate's states. Any guess gives a valid bound."""

    # Where the beliefs are thought to stay.
    beliefs: FloatSubspace
    # W: the candidate's state for each free coordinate of a belief.
    images: Floats
    # L: some beliefs, by their free coordinates. Their images and `redundant`, J, are a basis of states.
    lifts: Floats
    redundant: Floats


class _Misfits(NamedTuple):
    """Bounds on how far an alignment is from exact."""

    # |e|
    start: Floats
    # For each action, the sum of |E| over the observations.
    steps: Floats
    # |μ|
    final: Floats


def upper_bound(model: IntervalModel, candidate: IntervalModel, alignment: Alignment, horizon: int) -> float:
    """A bound on the distance up to `horizon`, which is infinite if the alignment proves nothing."""
    try:
        misfits = _misfits(model, candidate, alignment)
    except np.linalg.LinAlgError:
        return math.inf
    return _value_iteration(model, alignment.beliefs, alignment.lifts, misfits, horizon)


def output_bound(model: IntervalModel, states: FloatSubspace, horizon: int) -> float:
    """A bound on the distance from the model that gives 0 to everything.

    It is small for the difference of two equivalent models, if neither has entries that cancel and `states`
    holds what they can reach together.
    """
    free, actions = len(states.free), model.operators.actions
    final = states.basis_times(model.final).magnitude[:, 0]
    misfits = _Misfits(np.zeros(0), np.zeros((actions, free, 0)), final)
    return _value_iteration(model, states, np.zeros((0, free)), misfits, horizon)


def _misfits(model: IntervalModel, candidate: IntervalModel, alignment: Alignment) -> _Misfits:
    """Raises `LinAlgError` unless the alignment is proved to give a basis of the candidate's states."""
    beliefs, free, operators = alignment.beliefs, len(alignment.beliefs.free), model.operators
    images, redundant = Intervals.exact(alignment.images), Intervals.exact(alignment.redundant)
    # Λ⁻¹ is `coordinates` times (I + S), where `slack` bounds S.
    coordinates, slack = Intervals.stack(Intervals.exact(alignment.lifts) @ images, redundant).near_inverse()
    states, seen = Intervals.stack(images, redundant), images @ coordinates
    seen_by_state = Intervals(beliefs.at_free_states(seen.middle), beliefs.at_free_states(seen.radius))

    steps = np.zeros((operators.actions, len(states.middle), candidate.size))
    for letters in operators.batches((model.size + candidate.size) * candidate.size):
        columns, blocks = candidate.used_columns(letters)
        moved = states @ blocks @ coordinates[columns]
        expected = beliefs.basis_times(model.times(letters, seen_by_state))
        _add_by_action(steps[:, :free], model, letters, moved[:, :free] - expected)
        _add_by_action(steps[:, free:], model, letters, moved[:, free:])
    start = ((candidate.start - model.start[:, beliefs.free] @ images) @ coordinates).magnitude[0]
    final = Intervals.stack(
        images @ candidate.final - beliefs.basis_times(model.final), redundant @ candidate.final
    )
    roundings = operators.observations + candidate.size
    return _Misfits(
        up(start + start @ slack, roundings), up(steps + steps @ slack, roundings), final.magnitude[:, 0]
    )


def _leaks(model: IntervalModel, beliefs: FloatSubspace) -> Floats:
    """For each action, the sum of |K| over the observations: how far a step leads out of the subspace."""
    leaks = np.zeros((model.operators.actions, len(beliefs.free), len(beliefs.tied)))
    if leaks.size:
        constraints = beliefs.constraints()
        for letters in model.operators.batches(constraints.middle.size):
            _add_by_action(leaks, model, letters, beliefs.basis_times(model.times(letters, constraints)))
    return leaks


def _add_by_action(totals: Floats, model: IntervalModel, letters: range, matrices: Intervals) -> None:
    """Add the magnitude of each letter's matrix to the total of its action."""
    for letter, magnitude in zip(letters, matrices.magnitude, strict=True):
        totals[letter // model.operators.observations] += magnitude


def _value_iteration(
    model: IntervalModel, beliefs: FloatSubspace, lifts: Floats, misfits: _Misfits, horizon: int
) -> float:
    """The bound of the theorem."""
    free, tied, count = beliefs.free, beliefs.tied, len(beliefs.free)
    leaks, start_leak = _leaks(model, beliefs), (model.start @ beliefs.constraints()).magnitude[0]
    lifted = np.empty((len(lifts), model.size))  # |L B|
    lifted[:, free], lifted[:, tied] = np.abs(lifts), (Intervals.exact(lifts) @ beliefs.exact_ties).magnitude
    # Each sum is rounded up after it is formed, so this covers the longest of them.
    roundings = 2 * (model.size + len(misfits.start) + model.operators.observations) + 4

    # p, q and s: what a unit of belief, of drift and of each redundant coordinate can add to the distance.
    of_belief, of_redundant = beliefs.at_free_states(misfits.final[:count]), misfits.final[count:]
    of_drift = up(of_belief + model.final.magnitude[:, 0], 1)
    largest = 0.0
    for _ in range(horizon + 1):
        of_coordinate = np.concatenate([up(lifted @ of_drift, roundings), of_redundant])  # g
        total = (
            model.start.magnitude[0] @ of_belief + start_leak @ of_drift[tied] + misfits.start @ of_coordinate
        )
        if not math.isfinite(total):
            return math.inf
        largest = max(largest, float(up(total, roundings)))

        from_misfits = misfits.steps @ of_coordinate
        added = from_misfits[:, :count] + leaks @ of_drift[tied]  # h
        both = model.summed_magnitudes @ np.column_stack([of_belief, of_drift])
        by_action = both.reshape(model.operators.actions, model.size, 2)
        by_action[:, free] += added[:, :, None]
        of_belief, of_drift = up(by_action.max(axis=0), roundings).T
        of_redundant = up(from_misfits[:, count:].max(axis=0), roundings)
    return largest
