"""Choose a basis for the candidate's redundant dimensions, in which absolute values do not overstate growth.

Some of them are never reached and others are never seen, and the two kinds must not be mixed. Those of a
memory-PSR also die out within a few steps, which shows only in a basis sorted by how long each lasts.
"""

from __future__ import annotations

import numpy as np

from exactpsr.algebra.sparse import Floats
from exactpsr.model.float_operators import ExplicitOperators
from exactpsr.model.float_process import ExplicitProcess

# An eigenvalue of a quadratic form that is below this share of the largest is the rounding of a zero.
_MAX_ROUNDED_EIGENVALUE = 1e-13


def redundant_basis(candidate: ExplicitProcess, core: Floats, redundant: Floats) -> tuple[Floats, Floats]:
    """Rows that span `redundant`: those that some test sees, and so are never reached, and the unseen.

    `core` and `redundant` together are a basis of rows for the candidate.
    """
    if not len(redundant):
        return redundant, redundant
    operators, final = candidate.operators, candidate.final / (np.linalg.norm(candidate.final) or 1)
    to_core, to_redundant = np.hsplit(np.linalg.inv(np.vstack([core, redundant])), [len(core)])
    typical_gain = np.trace(_seen_next(operators, np.eye(candidate.size))) / candidate.size or 1
    # A direction is seen if it shows in the final vector, or a step later in the core or a seen direction.
    shown = np.column_stack([to_core / np.linalg.norm(to_core, axis=0), final])
    visibility = _seen_next(operators, shown) / typical_gain + np.outer(final, final)
    # Both are combinations of the rows of `redundant`.
    seen, unseen = np.zeros((0, len(redundant))), np.eye(len(redundant))
    while len(unseen):
        found, unseen = _split(unseen, redundant @ visibility @ redundant.T)
        if not len(found):
            break
        seen = np.vstack([seen, found])
        visibility = _seen_next(operators, to_redundant @ found.T) / typical_gain
    return (
        _by_lifetime(operators, seen @ redundant, to_redundant @ seen.T),
        _by_lifetime(operators, unseen @ redundant, to_redundant @ unseen.T),
    )


def _by_lifetime(operators: ExplicitOperators, rows: Floats, coordinates: Floats) -> Floats:
    """The span of `rows`, sorted by how many steps each direction lasts. `rows @ coordinates` is I."""
    layers = []
    while len(rows):
        lasting, dying = _split(np.eye(len(rows)), rows @ _seen_next(operators, coordinates) @ rows.T)
        if not len(dying):
            break
        layers.append(dying @ rows)
        rows, coordinates = lasting @ rows, coordinates @ lasting.T
    return np.vstack([rows, *layers])


def _seen_next(operators: ExplicitOperators, columns: Floats) -> Floats:
    """The quadratic form that says how much of a state shows in `columns` one step later."""
    form, total = columns @ columns.T, np.zeros((operators.size, operators.size))
    for used, blocks in map(operators.used_columns, operators.batches(operators.size**2)):
        total += (blocks @ form[np.ix_(used, used)] @ blocks.mT).sum(axis=0)
    return total


def _split(rows: Floats, form: Floats) -> tuple[Floats, Floats]:
    """Orthonormal rows, parted into those on which the form is not zero and those on which it is."""
    sizes, directions = np.linalg.eigh(rows @ form @ rows.T)
    is_shown = sizes > _MAX_ROUNDED_EIGENVALUE * max(1, sizes[-1])
    return directions.T[is_shown] @ rows, directions.T[~is_shown] @ rows
