"""Proved upper bounds on the distance (proofs/float-bounds.md, sections 2 and 4).

The candidate's state is written as a belief of the true model, plus a drift, plus redundant coordinates. The
drift is tiny if the alignment is good, and value iteration on absolute values bounds what it can grow to.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from exactpsr.algebra.intervals import EPSILON, Intervals, up
from exactpsr.algebra.matrices import Matrix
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
    """The value iteration of section 2, for one subspace of beliefs."""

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
        """The theorem's bound. `start`, `misfits` and `final` bound its |e|, |E| by action, and |μ|."""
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


def embedding_bound(model: IntervalModel, candidate: IntervalModel, embedding: Matrix, horizon: int) -> float:
    """A bound on the distance, if the candidate's state is about `belief @ embedding`.

    It needs only sparse products, so it serves the model's own or merged states, however many they are.
    It is infinite unless the rows of `embedding` include every unit vector. A candidate in the paper's form
    may have its one more dimension.
    """
    embedding = sparse.csr_array(embedding)
    lone = embedding[np.diff(embedding.indptr) == 1]
    width = len(np.unique(lone.indices[lone.data == 1]))
    reports = candidate.size == width + 1 and candidate.in_paper_form
    if not embedding.shape[1] == width == candidate.size - reports:
        return math.inf
    if reports:
        embedding = sparse.hstack([embedding, sparse.csr_array(model.final.middle)], format="csr")
    # No sum below has more terms than this.
    terms = model.size + candidate.size + model.observations + 4
    longest = max(_longest_row(each) for each in (embedding, model.operators)) + 2
    sizes = abs(embedding)
    row_sizes, ones = up(sizes.sum(axis=1), terms), np.ones(candidate.size)

    def row_errors(side: IntervalModel, weights: Floats) -> Floats:
        errors = longest * EPSILON * (abs(side.operators) @ weights)
        return up(errors if side.radius is None else errors + side.radius @ weights, terms)

    each_letter = sparse.kron(sparse.eye_array(model.letters), embedding, format="csr")
    misfits = abs(each_letter @ candidate.operators - model.operators @ embedding).sum(axis=1)
    misfits += abs(each_letter) @ row_errors(candidate, ones) + row_errors(model, row_sizes)
    step_error = up(misfits.reshape(model.actions, model.observations, -1).sum(axis=1).max(), 2 * terms)

    start, final = model.start, candidate.final
    start_error = (
        np.abs(start.middle @ embedding - candidate.start.middle).sum() + candidate.start.radius.sum()
    )
    start_error += (up(terms * EPSILON * np.abs(start.middle) + start.radius, 2) @ row_sizes)[0]
    final_errors = np.abs(embedding @ final.middle - model.final.middle) + model.final.radius
    final_errors += sizes @ up(longest * EPSILON * np.abs(final.middle) + final.radius, 2)
    start_error, final_error = up(start_error, terms), up(final_errors.max(), terms)

    mass, final_size = up(start.magnitude.sum(), terms), float(model.final.magnitude.max())
    growth = np.maximum(1.0, up(model.spread.sum(axis=1).max() + step_error, terms))
    power = math.prod([float(up(growth, 1))] * horizon)
    drift = start_error + horizon * mass * step_error
    total = drift * (final_size + final_error) + mass * final_error
    if reports:
        total += (start_error + (mass + drift) * step_error) * max(1, final_size) * final.magnitude[-1, 0]
    bound = float(up(total * power, 12))
    return bound if math.isfinite(bound) else math.inf


def _longest_row(matrix: Matrix) -> int:
    return int((matrix != 0).sum(axis=1).max())
