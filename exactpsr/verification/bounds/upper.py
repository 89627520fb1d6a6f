"""A proved upper bound on the distance, from any alignment (proofs/float-bounds.md, section 2).

The *distance* is the largest sum of a candidate's absolute errors in probability, over the sequences of one
length under one policy. A *letter* is a step, an action with an observation, as one number.

A *belief* is the true model's row vector after a history, not scaled to sum to 1. An *alignment* is a guess
at a linear map from beliefs to the candidate's states. After any history, the candidate's state is

    the image of (the belief + a *drift*)  +  a *redundant* part, which is the image of nothing.

Drift arises where the map does not commute with a step (the *misfit*), and where a step leaves the subspace
on which the map is defined (the *leak*). Both are tiny if the alignment is good. Value iteration on absolute
values then bounds what belief, drift and redundant part can add to the distance.

Symbols in comments are those of the proof. The model has the start b, a step's matrix G and the final column
f, and the candidate has x, M and m. The others are defined where they are computed.
"""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from exactpsr.algebra.intervals import Intervals, UpperBounds
from exactpsr.algebra.sparse import Floats, Indices
from exactpsr.verification.bounds.interval_model import IntervalModel


@dataclass(frozen=True, eq=False)
class FloatSubspace:
    """The row vectors whose entries at the states `tied` are their entries at `free` times `ties`.

    So the entries at the free states are coordinates. B, whose rows are [I `ties`], takes coordinates to the
    vector, and P takes a vector to its free entries. The vectors (x, y, x + y) have the free states 0 and 1,
    the tied state 2, and a column of two ones for `ties`.
    """

    free: Indices
    tied: Indices
    ties: Floats

    @classmethod
    def whole(cls, size: int) -> FloatSubspace:
        """All the vectors of this size."""
        return cls(np.arange(size), np.arange(0), np.zeros((size, 0)))

    @cached_property
    def exact_ties(self) -> Intervals:
        return Intervals.exact(self.ties)

    def at_free_states(self, rows: Floats) -> Floats:
        """P `rows`, which has a row for each state: `rows` at the free states and zeros at the tied ones."""
        placed = np.zeros((len(self.free) + len(self.tied), *rows.shape[1:]))
        placed[self.free] = rows
        return placed

    def basis_times(self, columns: Intervals) -> Intervals:
        """B `columns`, for a matrix or a stack of matrices with a row for each state."""
        if not len(self.tied):
            return columns[..., self.free, :]
        return columns[..., self.free, :] + self.exact_ties @ columns[..., self.tied, :]

    def constraints(self) -> Intervals:
        """C, as states × tied states. A vector times these columns is zero just if it is in the subspace."""
        columns = self.at_free_states(-self.ties)
        columns[self.tied, np.arange(len(self.tied))] = 1
        return Intervals.exact(columns)


@dataclass(frozen=True, eq=False)
class Alignment:
    """A guess at how beliefs correspond to the candidate's states. Any guess gives a valid bound."""

    # Where the beliefs are thought to stay.
    beliefs: FloatSubspace
    # W, as free states × dimensions: a belief's free entries times this are its state in the candidate.
    images: Floats
    # L: some beliefs, as rows of free entries, whose images L W are independent. They are the way back: an
    # error in the candidate's state along one of those images counts as that much drift along its belief.
    lifts: Floats
    # J: further states of the candidate, which complete those images to a basis Λ = [L W; J].
    redundant: Floats


class _Misfits(NamedTuple):
    """Entrywise bounds on how far an alignment is from exact.

    The rows of `steps` and `final` are for the images W and then the redundant states J. An error in a state
    of the candidate is given by its coordinates in the basis Λ.
    """

    # The candidate's start less the image of the model's: |e|, where e = (x − b P W) Λ⁻¹.
    start: UpperBounds
    # The candidate's step from an image, less the image of the model's step, or its step from a redundant
    # state. As actions × rows × coordinates: Σₒ |E|, where E = [W M − B G P W; J M] Λ⁻¹.
    steps: UpperBounds
    # The error in the probability that each row gives: |μ|, where μ = [W m − B f; J m].
    final: UpperBounds


def upper_bound(model: IntervalModel, candidate: IntervalModel, alignment: Alignment, horizon: int) -> float:
    """A bound on the distance up to `horizon`, which is infinite if the alignment proves nothing."""
    try:
        misfits = _misfits(model, candidate, alignment)
    except np.linalg.LinAlgError:
        return math.inf
    return _value_iteration(model, alignment.beliefs, alignment.lifts, misfits, horizon)


def output_bound(model: IntervalModel, states: FloatSubspace, horizon: int) -> float:
    """A bound on the distance from a candidate with no dimensions, which gives 0 to every sequence.

    It is small for the difference of two equivalent models, if neither has entries that cancel and `states`
    holds what they can reach together.
    """
    free_count = len(states.free)
    misfits = _Misfits(
        start=UpperBounds(np.zeros(0)),
        steps=UpperBounds(np.zeros((model.operators.actions, free_count, 0))),
        final=UpperBounds(states.basis_times(model.final).magnitude[:, 0]),
    )
    return _value_iteration(model, states, np.zeros((0, free_count)), misfits, horizon)


def summed_masses(model: IntervalModel, candidate: IntervalModel, horizon: int) -> float:
    """A bound that needs no alignment: both models' absolute probabilities, summed over the sequences.

    It is about 2 if the entries of both are probabilities, since each side then sums to 1.
    """
    sides = model, candidate
    ours, theirs = (output_bound(side, FloatSubspace.whole(side.size), horizon) for side in sides)
    return float((UpperBounds(ours) + UpperBounds(theirs)).values)


def _misfits(model: IntervalModel, candidate: IntervalModel, alignment: Alignment) -> _Misfits:
    """How far the alignment is from exact. Raises `LinAlgError` unless Λ is proved to be a basis."""
    beliefs, free_count = alignment.beliefs, len(alignment.beliefs.free)
    images, redundant = Intervals.exact(alignment.images), Intervals.exact(alignment.redundant)
    states = Intervals.stack(images, redundant)
    # Floats give only an approximate `inverse`. The true Λ⁻¹ is that times I + S, where `slack` bounds |S|.
    # The factor I + S is applied last of all.
    inverse, slack = Intervals.stack(Intervals.exact(alignment.lifts) @ images, redundant).near_inverse()
    # P W Λ⁻¹, which takes a belief to the coordinates of its image.
    in_basis = images @ inverse
    to_image = Intervals(beliefs.at_free_states(in_basis.middle), beliefs.at_free_states(in_basis.radius))

    def step_misfits(letters: range) -> Floats:
        """|E| as letters × rows × coordinates, but for the factor I + S."""
        columns, blocks = candidate.used_columns(letters)
        # [W M; J M] Λ⁻¹, and then W M Λ⁻¹ − B G P W Λ⁻¹.
        by_candidate = states @ blocks @ inverse[columns]
        from_images = by_candidate[:, :free_count] - beliefs.basis_times(model.times(letters, to_image))
        return np.hstack([from_images.magnitude, by_candidate[:, free_count:].magnitude])

    batches = model.operators.batches((model.size + candidate.size) * candidate.size)
    steps = _summed_over_observations(model, map(step_misfits, batches))
    start = UpperBounds(((candidate.start - model.start[:, beliefs.free] @ images) @ inverse).magnitude[0])
    final = Intervals.stack(
        images @ candidate.final - beliefs.basis_times(model.final), redundant @ candidate.final
    )
    return _Misfits(start + start @ slack, steps + steps @ slack, UpperBounds(final.magnitude[:, 0]))


def _leaks(model: IntervalModel, beliefs: FloatSubspace) -> UpperBounds:
    """How far a step leads out of the subspace: Σₒ |B G C|, as actions × free states × tied states."""
    constraints = beliefs.constraints()
    batches = model.operators.batches(constraints.middle.size)
    return _summed_over_observations(
        model, (beliefs.basis_times(model.times(letters, constraints)).magnitude for letters in batches)
    )


def _summed_over_observations(model: IntervalModel, batches: Iterable[Floats]) -> UpperBounds:
    """For each action, the sum of the bounds of its letters, which `batches` holds in order."""
    by_letter = map(UpperBounds, itertools.chain.from_iterable(batches))
    sums = [
        reduce(operator.add, itertools.islice(by_letter, model.operators.observations)).values
        for _ in range(model.operators.actions)
    ]
    return UpperBounds(np.array(sums))


def _value_iteration(
    model: IntervalModel, beliefs: FloatSubspace, lifts: Floats, misfits: _Misfits, horizon: int
) -> float:
    """The largest bound on the summed error of the sequences of one length, for lengths up to `horizon`.

    It is value iteration with error for reward. In round `t`, `of_belief`, `of_drift` and `of_redundant` say
    what a unit of each entry of that part can add to the summed error `t` steps later. The start, weighed by
    them, gives the bound for the length `t`. Then they go back one step, each entry under its worst action.

    Belief adds to the error only through misfits and leaks, so `of_belief` stays tiny. Drift is all error, so
    `of_drift` is about 1 for a POMDP.
    """
    tied, free_count = beliefs.tied, len(beliefs.free)
    start, leaks = UpperBounds(model.start.magnitude[0]), _leaks(model, beliefs)
    # |b C|: how far the start lies outside the subspace, for each tied state.
    start_leak = UpperBounds((model.start @ beliefs.constraints()).magnitude[0])
    # |L B|, as lifts × states: the drift that stands for a unit of error along the image of each lift.
    lifted = UpperBounds(np.empty((len(lifts), model.size)))
    lifted.values[:, beliefs.free] = np.abs(lifts)
    lifted.values[:, tied] = (Intervals.exact(lifts) @ beliefs.exact_ties).magnitude

    # p, q and s: what a unit of belief or drift in each state, or of each redundant coordinate, can add.
    of_belief = UpperBounds(beliefs.at_free_states(misfits.final.values[:free_count]))
    of_drift = of_belief + UpperBounds(model.final.magnitude[:, 0])
    of_redundant = misfits.final[free_count:]
    largest = 0.0
    for _ in range(horizon + 1):
        # g: what a unit of each coordinate in the basis Λ can add.
        of_coordinate = UpperBounds(np.append((lifted @ of_drift).values, of_redundant.values))
        total = start @ of_belief + start_leak @ of_drift[tied] + misfits.start @ of_coordinate
        if not math.isfinite(total.values):
            return math.inf
        largest = max(largest, float(total.values))

        from_misfits = misfits.steps @ of_coordinate  # actions × the rows of W and then of J
        # h: what the step's own misfit and leak add, as actions × free states and then as actions × states.
        from_free_states = from_misfits[:, :free_count] + leaks @ of_drift[tied]
        added = UpperBounds(beliefs.at_free_states(from_free_states.values.T).T)
        of_belief = (model.absolute_step(of_belief) + added).max(axis=0)
        of_drift = (model.absolute_step(of_drift) + added).max(axis=0)
        of_redundant = from_misfits[:, free_count:].max(axis=0)
    return largest
