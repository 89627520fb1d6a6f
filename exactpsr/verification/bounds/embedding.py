"""A bound on the distance that needs only sparse products (proofs/float-bounds.md, section 4).

It serves a candidate whose coordinates are the model's states, or merged states, however many they are.
"""

from __future__ import annotations

import math

import numpy as np
from scipy import sparse

from exactpsr.algebra.intervals import EPSILON, up
from exactpsr.algebra.modular import Matrix
from exactpsr.algebra.sparse import Floats
from exactpsr.verification.bounds.interval_model import IntervalModel


def embedding_bound(model: IntervalModel, candidate: IntervalModel, embedding: Matrix, horizon: int) -> float:
    """A bound on the distance, if the candidate's state is about `belief @ embedding`.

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
