"""A rank that every model within the rounding has, from a matrix that stays invertible.

proofs/rounding.md, section 2, proves the test. The choice of sequences and of their combinations is free.

The *enclosure* is the set of all those models, and `Intervals` hold a matrix's values in all of them, as a
`middle` with radii. `up(x, n)` raises x by enough to cover n float roundings. A test is a tuple of steps'
numbers, and a history is such a tuple after the index of its start.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Sequence

import numpy as np

from exactpsr.algebra.intervals import EPSILON, Intervals, up
from exactpsr.algebra.paths import Path
from exactpsr.algebra.sparse import Floats
from exactpsr.model.alphabet import Word
from exactpsr.model.float_process import FactoredProcess
from exactpsr.rounding.bounds.enclosure import ModelEnclosure

# Steps of the power method. The vector need only be roughly the leading one.
_POWER_STEPS = 12


def proved_rank(enclosure: ModelEnclosure, histories: Sequence[Path], tests: Sequence[Word]) -> int:
    """A rank that these histories and tests show in every model of the enclosure.

    They are combined so that their matrix H of joint probabilities is near the identity. The *defect* bounds
    each entry of |I − H|, in every model. If a leading block of the defect has a spectral radius below 1,
    that block of H is invertible, and its size is such a rank.
    """
    # A row over the states for each history, and for each test.
    beliefs = _enclosed(enclosure, lambda process: enclosure.history_vectors(process, histories))
    outcomes = _enclosed(enclosure, lambda process: process.outcomes(tests))
    # Singular vectors, each over the root of its singular value, are the combinations that make H near I.
    # The strongest come first, so the leading blocks are those that rounding disturbs least.
    left, values, right = np.linalg.svd(beliefs.middle @ outcomes.middle.T, full_matrices=False)
    count = int(np.count_nonzero(values > EPSILON * values.max(initial=0)))
    scales = values[:count, None] ** -0.5
    rows = Intervals.exact(left.T[:count] * scales) @ beliefs
    columns = Intervals.exact(right[:count] * scales) @ outcomes
    defect = (Intervals.exact(np.eye(count)) - rows @ columns.T).magnitude
    # Bisect for the largest such size. The result is 0 or a size that has passed the test, so it is right
    # even if some smaller size would fail.
    return bisect_left(range(1, count + 1), True, key=lambda size: not is_contraction(defect[:size, :size]))


def is_contraction(defect: Floats) -> bool:
    """Whether the matrix is proved to shrink some positive vector, so that its spectral radius is below 1."""
    weights = np.ones(len(defect))
    for _ in range(_POWER_STEPS):
        weights = defect @ weights
        weights = weights / weights.max() + EPSILON
    return bool((up(defect @ weights, len(defect)) < weights).all())


def _enclosed(enclosure: ModelEnclosure, vectors_in: Callable[[FactoredProcess], Floats]) -> Intervals:
    """Intervals that hold the vectors of some sequences in every model of the enclosure.

    A vector that is no longer than its error is left out. The others are scaled to make their errors alike,
    by powers of two and so exactly.
    """
    held, radii = vectors_in(enclosure.model), enclosure.radii(vectors_in)
    sizes, errors = np.linalg.norm(held, axis=1), np.linalg.norm(radii, axis=1)
    is_useful = errors < sizes
    if not is_useful.any():
        return Intervals(held[is_useful], radii[is_useful])
    # The empty sequence may have no error at all, and must not outweigh the others. So each vector is taken
    # to have at least the median relative error. That changes only its scale.
    errors += np.median(errors[is_useful] / sizes[is_useful]) * sizes
    units = np.ldexp(1.0, np.frexp(errors)[1])[is_useful, None]  # the next power of two
    return Intervals(held[is_useful] / units, up(radii[is_useful] / units, 1))
