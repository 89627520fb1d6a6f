"""A proved upper bound on the distance, from any alignment (proofs/float-bounds.md, section 2).

An *alignment* is a linear map from the true model's beliefs to the candidate's states. After any history, the
candidate's state is the image of the true belief plus a *drift*, plus a *redundant* part that is the image of
no belief. The drift is tiny if the alignment is good, and value iteration on absolute values bounds what all
three can add to the distance.

Letters in comments are those of the proof. The model has the start b, a step's matrix G and the final column
f, and the candidate has x, M and m. The others are defined where they are computed.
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
        """A row for each state: `rows` at the free states and zeros at the tied ones. It is P `rows`."""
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
    # L: some beliefs, by their free coordinates, whose images L W are independent.
    lifts: Floats
    # J: further states of the candidate, which complete those images to a basis Λ = [L W; J].
    redundant: Floats


class _Misfits(NamedTuple):
    """Entrywise bounds on how far an alignment is from exact. Errors in a state are in the basis Λ."""

    # The candidate's start less the image of the model's: |e|, where e = (x − b P W) Λ⁻¹.
    start: Floats
    # The candidate's step from an image, less the image of the model's step; below that, its step from a
    # redundant state. For each action, the sum over the observations of |E|, E = [W M − B G P W; J M] Λ⁻¹.
    steps: Floats
    # The error in the probability that each of those states gives: |μ|, where μ = [W m − B f; J m].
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
    """How far the alignment is from exact. Raises `LinAlgError` unless Λ is proved to be a basis."""
    beliefs, free_count, operators = alignment.beliefs, len(alignment.beliefs.free), model.operators
    images, redundant = Intervals.exact(alignment.images), Intervals.exact(alignment.redundant)
    basis = Intervals.stack(Intervals.exact(alignment.lifts) @ images, redundant)
    # Λ⁻¹ is `inverse` times (I + S), where `slack` bounds S. The factor I + S is applied last of all.
    inverse, slack = basis.near_inverse()
    states, in_basis = Intervals.stack(images, redundant), images @ inverse
    # P W Λ⁻¹, which takes a belief to its image in the basis Λ.
    to_image = Intervals(beliefs.at_free_states(in_basis.middle), beliefs.at_free_states(in_basis.radius))

    steps = np.zeros((operators.actions, len(states.middle), candidate.size))
    for letters in operators.batches((model.size + candidate.size) * candidate.size):
        columns, blocks = candidate.used_columns(letters)
        by_candidate = states @ blocks @ inverse[columns]
        by_model = beliefs.basis_times(model.times(letters, to_image))
        _add_by_action(steps[:, :free_count], model, letters, by_candidate[:, :free_count] - by_model)
        _add_by_action(steps[:, free_count:], model, letters, by_candidate[:, free_count:])
    start = ((candidate.start - model.start[:, beliefs.free] @ images) @ inverse).magnitude[0]
    final = Intervals.stack(
        images @ candidate.final - beliefs.basis_times(model.final), redundant @ candidate.final
    )
    roundings = operators.observations + candidate.size
    return _Misfits(
        up(start + start @ slack, roundings), up(steps + steps @ slack, roundings), final.magnitude[:, 0]
    )


def _leaks(model: IntervalModel, beliefs: FloatSubspace) -> Floats:
    """How far a step leads out of the subspace: for each action, |B G C| summed over the observations."""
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
    """The largest bound on the summed error of the sequences of one length, for lengths up to `horizon`.

    Round `t` knows what a unit of each part of the state can add to the error `t` steps later. It weighs the
    start by that, and then goes back one more step, under the worst action for each entry.
    """
    free, tied, free_count = beliefs.free, beliefs.tied, len(beliefs.free)
    leaks, start_leak = _leaks(model, beliefs), (model.start @ beliefs.constraints()).magnitude[0]
    # |L B|: the drift that a unit of error in each of the first coordinates of Λ stands for.
    lifted = np.empty((len(lifts), model.size))
    lifted[:, free], lifted[:, tied] = np.abs(lifts), (Intervals.exact(lifts) @ beliefs.exact_ties).magnitude
    # Each sum is rounded up after it is formed, so this covers the longest of them.
    roundings = 2 * (model.size + len(misfits.start) + model.operators.observations) + 4

    # p, q and s: what a unit of belief, of drift and of each redundant coordinate can add to the distance.
    of_belief, of_redundant = beliefs.at_free_states(misfits.final[:free_count]), misfits.final[free_count:]
    of_drift = up(of_belief + model.final.magnitude[:, 0], 1)
    largest = 0.0
    for _ in range(horizon + 1):
        # g: the same for a unit of each coordinate in the basis Λ.
        of_coordinate = np.concatenate([up(lifted @ of_drift, roundings), of_redundant])
        total = (
            model.start.magnitude[0] @ of_belief + start_leak @ of_drift[tied] + misfits.start @ of_coordinate
        )
        if not math.isfinite(total):
            return math.inf
        largest = max(largest, float(up(total, roundings)))

        from_misfits = misfits.steps @ of_coordinate
        # h: what the step's own misfit and leak add, for each action and free state.
        added = from_misfits[:, :free_count] + leaks @ of_drift[tied]
        carried = model.summed_magnitudes @ np.column_stack([of_belief, of_drift])
        by_action = carried.reshape(model.operators.actions, model.size, 2)
        by_action[:, free] += added[:, :, None]
        of_belief, of_drift = up(by_action.max(axis=0), roundings).T
        of_redundant = up(from_misfits[:, free_count:].max(axis=0), roundings)
    return largest
