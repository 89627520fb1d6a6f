"""The rows of a matrix as mixtures of a few of them, the *representatives*.

The weights of a mixture sum to 1, and may be negative. A *misfit* is the error of some mixtures, as a share
of what rounding may explain. So a misfit of up to 1 is only rounding.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from exactpsr.algebra.pivoting import pivot_rows
from exactpsr.algebra.sparse import Floats, Indices

# Singular values have a *gap* where they fall by this factor. Those of a full rank seldom fall so fast.
GAP = 100
# A quick look at them, through noisy tests or random sums, may show a gap as a fall of only this factor.
SUSPECTED_GAP = 10
# An error of this many times the typical one still counts as rounding, as the largest of many errors must.
ALLOWANCE = 5
# Weights below one of these may be noise on a zero. They range from a coarse rounding to that of doubles.
_CUTS = 10.0 ** np.arange(-2, -16, -1)
# Setting weights to zero may raise the least misfit by this factor, and so about double the proved distance.
_MAX_COST_OF_ZEROS = 2
# A representative must be at least this share as far from the span of those before it as the furthest row is,
# which keeps the weights small. It need not be the furthest, so that the order of the rows decides ties, and
# not their noise.
_REPRESENTATIVE_EAGERNESS = 0.9


class Mixtures(NamedTuple):
    """The places of the representatives among some rows, and `weights`, which are rows × representatives."""

    representatives: Indices
    weights: Floats


def rank_at_gap(rows: Floats, gap: float) -> int | None:
    """The number of singular values before they first fall by the factor `gap`, or None if they never do."""
    values = np.linalg.svd(_with_unit_columns(rows), compute_uv=False)
    falls = np.flatnonzero(values[:-1] > gap * values[1:])
    return int(falls[0]) + 1 if len(falls) else None


def as_mixtures(rows: Floats, count: int) -> Mixtures:
    """`count` representatives, and for each row the combination of them that comes nearest to it."""
    representatives = np.sort(pivot_rows(rows, count, eagerness=_REPRESENTATIVE_EAGERNESS))
    basis, triangle = np.linalg.qr(rows[representatives].T)
    weights = np.asarray(np.linalg.solve(triangle, (rows @ basis).T).T, dtype=np.float64)
    weights[representatives] = np.eye(count)
    return Mixtures(representatives, weights)


def few_representatives(rows: Floats, tolerances: Floats) -> Mixtures | None:
    """Mixtures that give each row within its tolerance, or None if none are found. Each row must sum to 1."""
    count = rank_at_gap(rows, GAP)
    if count is None:
        return None
    representatives, fitted = as_mixtures(_with_unit_columns(rows), count)

    def misfit_of(weights: Floats) -> float:
        return float((np.abs(weights @ rows[representatives] - rows).sum(axis=1) / tolerances).max())

    weights = sparsest_fit(fitted, misfit_of)
    return None if weights is None else Mixtures(representatives, weights)


def sparsest_fit(fitted: Floats, misfit_of: Callable[[Floats], float]) -> Floats | None:
    """The `fitted` weights with as many small ones set to zero as rounding allows. None if no choice fits.

    Zero weights keep the model's own zeros, so that what is impossible in it stays impossible.
    """
    choices = list(_from_sparse_to_dense(fitted))
    misfits = np.array([misfit_of(weights) for weights in choices])
    fits = misfits <= min(1, _MAX_COST_OF_ZEROS * misfits.min())
    return choices[fits.argmax()] if fits.any() else None


def _from_sparse_to_dense(weights: Floats) -> Iterator[Floats]:
    """The weights with ever fewer of the small ones set to zero, and each row scaled to sum to 1."""
    last_count = 0
    for cut in (*_CUTS, 0):
        kept = np.where(np.abs(weights) > cut, weights, 0)
        sums, count = kept.sum(axis=1, keepdims=True), np.count_nonzero(kept)
        if count > last_count and sums.all():
            last_count = int(count)
            yield kept / sums


def _with_unit_columns(rows: Floats) -> Floats:
    """The non-zero columns, each scaled to a largest entry of 1, so that one with small entries counts."""
    sizes = np.abs(rows).max(axis=0)
    scaled: Floats = rows[:, sizes > 0] / sizes[sizes > 0]
    return scaled
