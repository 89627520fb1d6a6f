"""Rows of a matrix as mixtures of a few of them, the *representatives*. Weights may be negative."""

from __future__ import annotations

import random
from collections.abc import Iterator

import numpy as np

from exactpsr.algebra.sparse import Floats, Indices

# Singular values have a gap where they fall by this factor.
GAP = 100
# An error of this many times the typical rounding error still counts as rounding: it has the *misfit* 1.
ALLOWANCE = 5
# Weights below one of these may be noise on a zero.
_CUTS = 10.0 ** np.arange(-2, -16, -1)


def random_table(chooser: random.Random, height: int, width: int) -> Floats:
    """Entries spread evenly from −1 to 1. NumPy's generators take longer to load than a small search."""
    whole = np.frombuffer(chooser.randbytes(2 * height * width), dtype="<i2")
    return np.ldexp(whole.astype(np.float64), -15).reshape(height, width)


def independent_rows(rows: Floats, count: int, eagerness: float = 0.9) -> Indices:
    """The indices of `count` rows that are far from dependent, in order.

    Each is the first row whose distance from the span of those chosen is `eagerness` times the largest.
    """
    rest, chosen = rows.copy(), list[int]()
    for _ in range(count):
        distances = np.linalg.norm(rest, axis=1)
        distances[chosen] = -1
        chosen.append(int(np.argmax(distances >= eagerness * distances.max())))
        direction = rest[chosen[-1]] / (distances[chosen[-1]] or 1)
        rest -= np.outer(rest @ direction, direction)
    return np.sort(np.array(chosen, dtype=np.int64))


def mixture_weights(rows: Floats, representatives: Indices) -> Floats:
    """For each row, the weights of the representatives that come nearest to it."""
    basis, triangle = np.linalg.qr(rows[representatives].T)
    weights = np.asarray(np.linalg.solve(triangle, (rows @ basis).T).T, dtype=np.float64)
    weights[representatives] = np.eye(len(representatives))
    return weights


def sparser_weights(weights: Floats) -> Iterator[Floats]:
    """The weights with ever fewer of the small ones set to zero, and each row scaled to sum to 1."""
    sizes, counts = np.abs(weights), set()
    for cut in (*_CUTS, 0):
        kept = np.where(sizes > cut, weights, 0)
        sums, count = kept.sum(axis=1, keepdims=True), np.count_nonzero(kept)
        if count not in counts and sums.all():
            counts.add(count)
            yield kept / sums


def left_singular(columns: Floats) -> tuple[Floats, Floats]:
    """The left singular vectors and the singular values."""
    if columns.shape[1] > columns.shape[0]:
        columns = np.transpose(np.linalg.qr(columns.T, mode="r"))
    vectors, values, _ = np.linalg.svd(columns, full_matrices=False)
    return vectors, values


def few_representatives(rows: Floats, tolerances: Floats) -> tuple[Indices, Floats] | None:
    """Representatives and weights that give each row, which sums to 1, within its tolerance.

    None unless the singular values have a gap. Columns count alike, so that one with small entries is kept.
    """
    sizes = np.abs(rows).max(axis=0)
    scaled = rows[:, sizes > 0] / sizes[sizes > 0]
    values = np.linalg.svd(scaled, compute_uv=False)
    for count in np.flatnonzero(values[:-1] > GAP * values[1:])[:3] + 1:
        representatives = independent_rows(scaled, count)
        fitted = mixture_weights(scaled, representatives)
        options = [
            (weights, (np.abs(weights @ rows[representatives] - rows).sum(axis=1) / tolerances).max())
            for weights in sparser_weights(fitted)
        ]
        if (weights := sparsest_fit(options)) is not None:
            return representatives, weights
    return None


def sparsest_fit(options: list[tuple[Floats, float]]) -> Floats | None:
    """The first of some ever denser weights whose misfit is at most 1 and about as small as any.

    Zeros keep the model's own zeros, so many more of them are worth a misfit as large as typical rounding.
    """
    least, densest = min(misfit for _, misfit in options), np.count_nonzero(options[-1][0])
    for weights, misfit in options:
        is_much_sparser = 4 * np.count_nonzero(weights) < 3 * densest
        if misfit <= min(1, max(2 * least, is_much_sparser / ALLOWANCE)):
            return weights
    return None
