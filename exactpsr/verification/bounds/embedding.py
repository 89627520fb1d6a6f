"""A proved upper bound on the distance, from sparse products alone (proofs/float-bounds.md, section 4).

It serves a candidate whose dimensions are the model's own or merged states, however many they are. The
*embedding* W has a row for each of the model's states: the candidate's state that stands for it.

Letters are those of the proof. The model has the start b, operators G and final vector f, and the candidate
has x, M and m. ‖·‖ adds up the absolute values of a row. If W were exact, b W = x, G W = W M and W m = f.
"""

from __future__ import annotations

import math

import numpy as np
from scipy import sparse

from exactpsr.algebra.intervals import EPSILON, Intervals, up
from exactpsr.algebra.matrices import Matrix
from exactpsr.verification.bounds.interval_model import IntervalModel


def embedding_bound(model: IntervalModel, candidate: IntervalModel, embedding: Matrix, horizon: int) -> float:
    """A bound on the distance, if the candidate's state is about `belief @ embedding`.

    It is infinite unless the rows of `embedding` include every unit vector. A candidate in the paper's form
    may have its one more dimension.
    """
    embedding = sparse.csr_array(embedding)
    width = embedding.shape[1]
    has_one_more = candidate.size == width + 1 and candidate.in_paper_form
    if not (has_one_more or candidate.size == width) or not _holds_unit_vectors(embedding):
        return math.inf
    if has_one_more:
        embedding = sparse.hstack([embedding, sparse.csr_array(model.final.middle)], format="csr")
    errors = _EmbeddingErrors(model, candidate, embedding)
    start_error, step_error, final_error = errors.of_start(), errors.of_step(), errors.of_final()

    mass = up(model.start.magnitude.sum(), errors.terms)  # β
    final_size = model.final.magnitude.max()  # φ
    growth = np.maximum(1.0, up(model.summed_magnitudes.sum(axis=1).max() + step_error, errors.terms))  # γ
    drift = start_error + horizon * mass * step_error  # d
    total = drift * (final_size + final_error) + mass * final_error
    if has_one_more:
        last_residual = start_error + (mass + drift) * step_error
        total += last_residual * max(1, final_size) * candidate.final.magnitude[-1, 0]
    power = math.prod([float(up(growth, 1))] * horizon)
    bound = float(up(total * power, 12))
    return bound if math.isfinite(bound) else math.inf


def _holds_unit_vectors(matrix: Matrix) -> bool:
    """Whether every unit vector is one of the rows."""
    lone = matrix[np.diff(matrix.indptr) == 1]
    return bool(len(np.unique(lone.indices[lone.data == 1])) == matrix.shape[1])


class _EmbeddingErrors:
    """Bounds on how far an embedding W is from exact. Each is a computed residual, plus its rounding."""

    def __init__(self, model: IntervalModel, candidate: IntervalModel, embedding: Matrix) -> None:
        self.model, self.candidate, self.embedding = model, candidate, embedding
        # No sum has more terms than this.
        self.terms = model.size + candidate.size + model.operators.observations + 4
        self.row_sizes = up(abs(embedding).sum(axis=1), self.terms)
        # The relative error of a row of W times a column.
        self.row_rounding = (int(np.diff(embedding.indptr).max()) + 2) * EPSILON

    def of_start(self) -> float:
        """δ₀ = ‖x − b W‖: how far the candidate's start is from the image of the model's."""
        ours, theirs = self.model.start, self.candidate.start
        residual = np.abs(ours.middle @ self.embedding - theirs.middle).sum()
        uncertainty = up(self.terms * EPSILON * np.abs(ours.middle[0]) + ours.radius[0], 2)
        return float(up(residual + theirs.radius.sum() + uncertainty @ self.row_sizes, self.terms))

    def of_step(self) -> float:
        """Δ = max Σₒ ‖row of (W M − G W)‖: the most error that a step adds, over states and actions."""
        ours, theirs = self.model.operators, self.candidate.operators
        letters = range(len(ours.letters))
        for_each_letter = sparse.kron(sparse.eye_array(len(letters)), self.embedding, format="csr")
        residuals = abs(for_each_letter @ theirs.stacked - ours.stacked @ self.embedding).sum(axis=1)
        # The errors in a row of a product sum to at most the error of the product with the rows' sizes.
        in_model = self.model.times(letters, Intervals.exact(self.row_sizes[:, None])).radius
        ones = np.ones((theirs.size, 1))
        in_candidate = self.candidate.times(letters, Intervals(ones, self.row_rounding * ones)).radius
        by_row = residuals + in_model.ravel() + abs(for_each_letter) @ in_candidate.ravel()
        by_state = by_row.reshape(ours.actions, ours.observations, ours.size).sum(axis=1)
        return float(up(by_state.max(), 2 * self.terms))

    def of_final(self) -> float:
        """δ₁ = max |W m − f|: the largest error in reading a probability off a state."""
        ours, theirs = self.model.final, self.candidate.final
        residuals = np.abs(self.embedding @ theirs.middle - ours.middle)
        uncertainty = up(self.row_rounding * np.abs(theirs.middle) + theirs.radius, 2)
        return float(up((residuals + ours.radius + abs(self.embedding) @ uncertainty).max(), self.terms))
