"""A rank that every model within the rounding has, from a matrix that stays invertible.

proofs/rounding.md proves the test. The choice of sequences and of their combinations is free.
"""

from __future__ import annotations

import numpy as np

from exactpsr.algebra.intervals import EPSILON, Intervals, up
from exactpsr.algebra.sparse import Floats, Indices
from exactpsr.rounding.float_pomdp import FloatPOMDP
from exactpsr.rounding.sequences import SequenceSearch, unit_rows

_EAGERNESS = 0.2
# Sequences are collected down to this share of their worst error, since the proof can combine them.
_OPTIMISM = 0.3
_POWER_STEPS = 12


def rank_lower_bound(
    model: FloatPOMDP, widened: FloatPOMDP, states: Indices, count: int, any_start: bool
) -> int:
    """The best bound that about `count` independent histories and tests give, chosen on `states`."""
    errors = (widened.chances - model.chances).max(axis=1) * _OPTIMISM
    noise = float(errors.sum() / model.chances.max(axis=1).sum())
    search = SequenceSearch(model, False, lambda rows: rows[:, states], _EAGERNESS, errors)
    chosen, others = search.spanning(model.final[None], count, noise)
    tests = [path[:0:-1] for path in chosen + others[: len(chosen)]]
    outcomes = _enclosed(model.outcomes(tests), widened.outcomes(tests), noise)
    seen = np.linalg.qr(unit_rows(model.outcomes(tests[: len(chosen)])[:, states]).T)[0]
    search = SequenceSearch(model, True, lambda rows: rows[:, states] @ seen, _EAGERNESS, errors)
    chosen, others = search.spanning(model.starts(any_start), len(chosen), noise)
    histories = chosen + others[: len(chosen)]
    held, largest = (each.walk(each.starts(any_start), histories, forward=True) for each in (model, widened))
    return _proved_rank(_enclosed(held, largest, noise), outcomes, len(chosen))


def _enclosed(held: Floats, largest: Floats, noise: float) -> Intervals:
    """Rows that hold the vectors of every model within the rounding, leaving out those that are all error.

    Each is scaled, by a power of two, so that their errors are alike.
    """
    radius = up(largest - held, 1)
    sizes, errors = (np.linalg.norm(rows, axis=1) for rows in (held, radius))
    is_useful = errors < sizes
    units = np.ldexp(1.0, np.frexp(errors + noise * sizes)[1])[is_useful, None]
    return Intervals(held[is_useful] / units, up(radius[is_useful] / units, 1))


def _proved_rank(beliefs: Intervals, outcomes: Intervals, most: int) -> int:
    """How many combinations of the histories and of the tests are proved to give an invertible matrix."""
    left, values, right = np.linalg.svd(beliefs.middle @ outcomes.middle.T, full_matrices=False)
    count = min(most, int(np.count_nonzero(values > EPSILON * values[0])))
    scales = values[:count, None] ** -0.5
    rows = Intervals.exact(left.T[:count] * scales) @ beliefs
    columns = Intervals.exact(right[:count] * scales) @ outcomes
    defect = (Intervals.exact(np.eye(count)) - rows @ columns.T).magnitude
    proved, refused = 0, count + 1
    while refused - proved > 1:
        size = (proved + refused) // 2
        proved, refused = (size, refused) if _contracts(defect[:size, :size]) else (proved, size)
    return proved


def _contracts(defect: Floats) -> bool:
    """Whether the matrix is proved to shrink some positive vector, so that its spectral radius is below 1."""
    weights = np.ones(len(defect))
    for _ in range(_POWER_STEPS):
        weights = defect @ weights
        weights = weights / weights.max() + EPSILON
    return bool((up(defect @ weights, len(defect)) < weights).all())
