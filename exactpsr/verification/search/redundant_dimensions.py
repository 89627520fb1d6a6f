"""Choose a basis for the dimensions that a candidate has beyond the model's rank.

The *candidate* is a float model that is compared with the true model. If it is right, such a *redundant*
direction does no harm for one of two reasons: no history reaches it, or no test sees it. The upper bound on
the two models' distance works with absolute values of entries, so it can use those reasons only if they show
as zeros, in a basis that keeps the two kinds apart.

The redundant directions of a memory-PSR also die out within a few steps. That shows as zeros only if the
basis is grouped by how long each direction lasts.
"""

from __future__ import annotations

import numpy as np

from exactpsr.algebra.sparse import Floats
from exactpsr.model.float_operators import ExplicitOperators
from exactpsr.model.float_process import ExplicitProcess

# An eigenvalue of a quadratic form that is below this share of the largest is the rounding of a zero.
_MAX_ROUNDED_EIGENVALUE = 1e-13


def redundant_basis(candidate: ExplicitProcess, images: Floats, redundant: Floats) -> tuple[Floats, Floats]:
    """A new basis for the span of `redundant`, in two parts: the states that some test sees, and the unseen.

    Each row, here and in the result, is a state vector of the candidate. The rows of `images` stand for the
    true model's beliefs, and with those of `redundant` they are a basis. A state is *seen* if it has a
    probability, now or after a step, or if a step gives it a part along `images`. A redundant state that is
    seen would cause errors, so in a right candidate no history reaches it.
    """
    if not len(redundant):
        return redundant, redundant
    operators, final = candidate.operators, candidate.final / (np.linalg.norm(candidate.final) or 1)
    # A state times these columns gives its coordinates in the rows of `images`, and in those of `redundant`.
    to_images, to_redundant = np.hsplit(np.linalg.inv(np.vstack([images, redundant])), [len(images)])
    # The mean squared size that a unit state has after a step, summed over all steps. It sets the scale.
    typical_gain = np.trace(_seen_next(operators, np.eye(candidate.size))) / candidate.size or 1
    # For a state `x`, `x @ visibility @ x` measures how much of it is seen.
    shown = np.column_stack([to_images / np.linalg.norm(to_images, axis=0), final])
    visibility = _seen_next(operators, shown) / typical_gain + np.outer(final, final)
    seen, unseen = _split(redundant @ visibility @ redundant.T)
    return (
        _by_lifetime(operators, seen @ redundant, to_redundant @ seen.T),
        _by_lifetime(operators, unseen @ redundant, to_redundant @ unseen.T),
    )


def _by_lifetime(operators: ExplicitOperators, rows: Floats, coordinates: Floats) -> Floats:
    """A basis for the span of `rows`: the directions that never die out, then the rest, shortest-lived first.

    `state @ coordinates` gives a state's part in each of `rows`, so `rows @ coordinates` is the identity.
    Each round splits off the directions of which one step leaves nothing in the span that remains.
    """
    layers = []
    while len(rows):
        lasting, dying = _split(rows @ _seen_next(operators, coordinates) @ rows.T)
        if not len(dying):
            break
        layers.append(dying @ rows)
        rows, coordinates = lasting @ rows, coordinates @ lasting.T
    return np.vstack([rows, *layers])


def _seen_next(operators: ExplicitOperators, columns: Floats) -> Floats:
    """The matrix `Q` for which `x @ Q @ x` sums the squares of `x @ M @ columns` over all operators `M`.

    It says how much of the state `x` shows in `columns` one step later.
    """
    form, total = columns @ columns.T, np.zeros((operators.size, operators.size))
    for used, blocks in map(operators.used_columns, operators.batches(operators.size**2)):
        total += (blocks @ form[np.ix_(used, used)] @ blocks.mT).sum(axis=0)
    return total


def _split(form: Floats) -> tuple[Floats, Floats]:
    """Orthonormal rows `x` in two parts: with `x @ form @ x` positive, and with it zero but for rounding."""
    sizes, directions = np.linalg.eigh(form)
    is_positive = sizes > _MAX_ROUNDED_EIGENVALUE * max(1, sizes[-1])
    return directions.T[is_positive], directions.T[~is_positive]
