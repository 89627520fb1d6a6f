"""Rows of a matrix as mixtures of a few of them, the *representatives*. Weights may be negative."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from exactpsr.algebra.pivoting import pivot_rows
from exactpsr.algebra.sparse import Floats, Indices

# Singular values have a gap where they fall by this factor. Those of a full rank seldom fall so fast.
GAP = 100
# An error of this many times the typical rounding error still counts as rounding. A *misfit* is an error as
# a share of that allowance, so rounding explains a misfit of up to 1.
ALLOWANCE = 5
# Weights below one of these may be noise on a zero.
_CUTS = 10.0 ** np.arange(-2, -16, -1)
# A representative must be nearly the furthest from those before it, which keeps the weights small. It need
# not be the furthest, so that the order of the rows decides ties, and not their noise.
_REPRESENTATIVE_EAGERNESS = 0.9


def random_table(chooser: random.Random, height: int, width: int) -> Floats:
    """Entries spread evenly from −1 to 1. NumPy's generators take longer to load than a small search."""
    whole = np.frombuffer(chooser.randbytes(2 * height * width), dtype="<i2")
    return np.ldexp(whole.astype(np.float64), -15).reshape(height, width)


def left_singular(columns: Floats) -> tuple[Floats, Floats]:
    """The left singular vectors and the singular values."""
    if columns.shape[1] > columns.shape[0]:
        columns = np.transpose(np.linalg.qr(columns.T, mode="r"))
    vectors, values, _ = np.linalg.svd(columns, full_matrices=False)
    return vectors, values


def ranks_at_gaps(rows: Floats, gap: float = GAP) -> Indices:
    """The numbers of singular values after which they fall by the factor `gap`."""
    values = np.linalg.svd(_with_unit_columns(rows), compute_uv=False)
    return np.flatnonzero(values[:-1] > gap * values[1:]) + 1


def as_mixtures(rows: Floats, count: int) -> tuple[Indices, Floats]:
    """`count` representatives, and for each row the weights of theirs that come nearest to it."""
    representatives = np.sort(pivot_rows(rows, count, eagerness=_REPRESENTATIVE_EAGERNESS))
    basis, triangle = np.linalg.qr(rows[representatives].T)
    weights = np.asarray(np.linalg.solve(triangle, (rows @ basis).T).T, dtype=np.float64)
    weights[representatives] = np.eye(count)
    return representatives, weights


def few_representatives(rows: Floats, tolerances: Floats) -> tuple[Indices, Floats] | None:
    """Representatives and weights that give each row within its tolerance, or None if none are found.

    The rows must each sum to 1. Only the numbers of representatives at which the singular values have a gap
    are tried.
    """

    def misfit(representatives: Indices, weights: Floats) -> float:
        return float((np.abs(weights @ rows[representatives] - rows).sum(axis=1) / tolerances).max())

    # Gaps after the third lie in the noise of floats.
    for count in ranks_at_gaps(rows)[:3].tolist():
        representatives, fitted = as_mixtures(_with_unit_columns(rows), count)
        if (weights := sparsest_fit(fitted, partial(misfit, representatives))) is not None:
            return representatives, weights
    return None


def sparsest_fit(fitted: Floats, misfit_of: Callable[[Floats], float]) -> Floats | None:
    """The `fitted` weights with as many small ones set to zero as rounding allows. None if no choice fits.

    A choice fits if its misfit is at most 1, and at most twice the least of any choice. Zero weights keep the
    model's own zeros, so one that drops over a quarter of the weights also fits if its error is no more than
    typical rounding.
    """
    options = [(weights, misfit_of(weights)) for weights in _from_sparse_to_dense(fitted)]
    least, densest = min(misfit for _, misfit in options), np.count_nonzero(options[-1][0])
    for weights, misfit in options:
        is_much_sparser = np.count_nonzero(weights) < 0.75 * densest
        if misfit <= min(1, 2 * least) or (is_much_sparser and misfit <= 1 / ALLOWANCE):
            return weights
    return None


def _from_sparse_to_dense(weights: Floats) -> Iterator[Floats]:
    """The weights with ever fewer of the small ones set to zero, and each row scaled to sum to 1."""
    sizes, counts = np.abs(weights), set()
    for cut in (*_CUTS, 0):
        kept = np.where(sizes > cut, weights, 0)
        sums, count = kept.sum(axis=1, keepdims=True), np.count_nonzero(kept)
        if count not in counts and sums.all():
            counts.add(count)
            yield kept / sums


def _with_unit_columns(rows: Floats) -> Floats:
    """The non-zero columns, each scaled to a largest entry of 1, so that one with small entries counts."""
    sizes = np.abs(rows).max(axis=0)
    scaled: Floats = rows[:, sizes > 0] / sizes[sizes > 0]
    return scaled
