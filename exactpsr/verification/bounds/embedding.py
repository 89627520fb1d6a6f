"""A proved upper bound on the distance, from sparse products alone (proofs/float-bounds.md, section 4).

The *distance* is the largest sum of a candidate's absolute errors in probability, over the sequences of one
length under one policy. The *horizon* is the greatest length that counts.

This bound serves a candidate whose dimensions are the model's own or merged states, however many they are.
The *embedding* W has a row for each of the model's states: the candidate's state that stands for it.

Symbols are those of the proof. The model has the start b, operators G and final vector f, and the candidate
has x, M and m. If W were exact, b W = x, G W = W M and W m = f. The bound is made of the errors in these
three equations, measured by ‖·‖, which adds up the absolute values of a row.
"""

from __future__ import annotations

import math

import numpy as np
from scipy import sparse

from exactpsr.algebra.intervals import Intervals, RowIntervals, UpperBounds
from exactpsr.algebra.matrices import Matrix, row_sizes
from exactpsr.verification.bounds.interval_model import IntervalModel


def embedding_bound(model: IntervalModel, candidate: IntervalModel, embedding: Matrix, horizon: int) -> float:
    """A bound on the distance up to `horizon`, which is small if the candidate's state is `belief @ W`.

    `embedding` is W, as states × dimensions. The bound is infinite unless its rows include every unit vector,
    so that each dimension stands for some state.

    A candidate that is `in_paper_form` has a last dimension that only reports a probability. `embedding` may
    lack the column for it, which is then f.
    """
    embedding = sparse.csr_array(embedding)
    width = embedding.shape[1]
    lacks_last_column = candidate.size == width + 1 and candidate.in_paper_form
    if not (lacks_last_column or candidate.size == width) or not _holds_unit_vectors(embedding):
        return math.inf
    if lacks_last_column:
        embedding = sparse.hstack([embedding, sparse.csr_array(model.final.middle)], format="csr")
    W, (b, G, f), (x, M, m) = _exact(embedding), _by_rows(model), _by_rows(candidate)
    # The operators are stacked, so W needs a copy for each to multiply them from the left.
    copies_of_W = _exact(sparse.kron(sparse.eye_array(len(model.operators.letters)), embedding, format="csr"))

    def largest_sum_over_observations(stacked: RowIntervals) -> UpperBounds:
        """The most, over actions and states, of Σₒ ‖row‖. The rows are by action, observation and state."""
        norms = stacked.norms.values.reshape(model.operators.actions, -1, model.size)
        return UpperBounds(norms).sum(axis=1).max()

    start_error = (x - b @ W).norms.max()  # δ₀
    step_error = largest_sum_over_observations(copies_of_W @ M - G @ W)  # Δ
    final_error = (W @ m - f).norms.max()  # δ₁
    start_size, final_size = b.norms.max(), f.norms.max()  # β and φ
    growth = _at_least_one(largest_sum_over_observations(G) + step_error)  # γ
    # How far the candidate's state can get from the belief's image, but for the growth at each step.
    drift = start_error + UpperBounds(horizon) * start_size * step_error  # d

    bound = drift * (final_size + final_error) + start_size * final_error
    if lacks_last_column:
        # No state stands for the last dimension. Its error counts once, since the next step discards it.
        last_residual = start_error + (start_size + drift) * step_error
        bound += last_residual * _at_least_one(final_size) * m.norms[-1]
    for _ in range(horizon):
        bound *= growth
    return float(bound.values) if math.isfinite(bound.values) else math.inf


def _holds_unit_vectors(matrix: Matrix) -> bool:
    """Whether every unit vector is one of the rows of a sparse matrix."""
    single_entries = matrix[row_sizes(matrix) == 1]
    return bool(len(np.unique(single_entries.indices[single_entries.data == 1])) == matrix.shape[1])


def _by_rows(model: IntervalModel) -> list[RowIntervals]:
    """The start as one row, the operators one below the other, and the final vector as one column."""
    operators = Intervals(model.operators.stacked, model.radii.operators.stacked)
    return [RowIntervals.around(part.middle, part.radius) for part in (model.start, operators, model.final)]


def _exact(matrix: Matrix) -> RowIntervals:
    return RowIntervals(matrix, UpperBounds(np.zeros(matrix.shape[0])))


def _at_least_one(bound: UpperBounds) -> UpperBounds:
    return UpperBounds(np.maximum(1, bound.values))
