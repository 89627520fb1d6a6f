"""Choose a basis for the candidate's redundant dimensions, in which absolute values do not overstate growth.

Some of them are never reached and others are never seen, and the two kinds must not be mixed. Those of a
memory-PSR also die out within a few steps, which shows only in a basis sorted by how long each lasts.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.linalg import qr

from exactpsr.algebra.sparse import Floats
from exactpsr.verification.bounds.interval_model import IntervalModel

# Squared sizes below this are taken for rounding noise.
_NOISE = 1e-13
_SEARCHED_ENTRIES = 2_000_000
_GROWTH_STEPS = 12


def redundant_basis(candidate: IntervalModel, core: Floats, redundant: Floats) -> tuple[Floats, Floats]:
    """Rows that span `redundant`: those that are never reached, and those that are never seen.

    `core` and `redundant` together are a basis of rows for the candidate.
    """
    if not len(redundant):
        return redundant, redundant
    coordinates = np.linalg.inv(np.vstack([core, redundant]))
    to_core, to_redundant = coordinates[:, : len(core)], coordinates[:, len(core) :]
    final = candidate.final.middle
    scale = float(np.trace(_pulled_back(candidate, np.eye(candidate.size)))) / candidate.size
    visible = np.hstack([to_core / np.linalg.norm(to_core, axis=0), final / (np.linalg.norm(final) or 1)])
    seen, unseen = np.zeros((0, len(redundant))), np.eye(len(redundant))
    visibility = _pulled_back(candidate, visible) / (scale or 1) + visible[:, -1:] @ visible[:, -1:].T
    while len(unseen):
        found, unseen = _split(unseen, redundant @ visibility @ redundant.T)
        if not len(found):
            break
        seen = np.vstack([seen, found])
        visibility = _pulled_back(candidate, to_redundant @ found.T) / (scale or 1)
    first, second = (_layered(candidate, part @ redundant, to_redundant @ part.T) for part in (seen, unseen))
    return first, second


def _layered(candidate: IntervalModel, rows: Floats, coordinates: Floats) -> Floats:
    """The same span, sorted by how many steps each direction lasts."""
    layers = []
    while len(rows):
        lasting, dying = _split(np.eye(len(rows)), rows @ _pulled_back(candidate, coordinates) @ rows.T)
        if not len(dying):
            break
        layers.append(dying @ rows)
        rows, coordinates = lasting @ rows, coordinates @ lasting.T
    if len(rows) > 1 and candidate.letters * len(rows) * candidate.size <= _SEARCHED_ENTRIES:
        rows = _tamest_basis(rows @ candidate.before(coordinates), rows, candidate.actions) @ rows
    return np.vstack([rows, *layers])


def _pulled_back(candidate: IntervalModel, columns: Floats) -> Floats:
    """The quadratic form that says how much of a state shows in `columns` one step later."""
    form, total = columns @ columns.T, np.zeros((candidate.size, candidate.size))
    for used, block in map(candidate.block, range(candidate.letters)):
        total += block @ form[np.ix_(used, used)] @ block.T
    return total


def _split(rows: Floats, form: Floats) -> tuple[Floats, Floats]:
    """Orthonormal rows, parted into those on which the form is not zero and those on which it is."""
    sizes, directions = np.linalg.eigh(rows @ form @ rows.T)
    shown = sizes > _NOISE * max(1, sizes[-1])
    return directions.T[shown] @ rows, directions.T[~shown] @ rows


def _tamest_basis(operators: Floats, rows: Floats, actions: int) -> Floats:
    """Of a few bases, the one in which the absolute values of the operators grow least."""
    size = len(rows)
    # The candidate's own axes suit padding; eigenvectors suit operators that nearly commute.
    axes = qr(rows, mode="r", pivoting=True)[1][:size]
    bases: list[Any] = [np.eye(size), np.linalg.inv(rows[:, axes])]
    mixtures = np.tensordot(np.random.default_rng(0).random((2, len(operators))), operators, 1)
    for matrix in (mixtures[0], np.linalg.pinv(mixtures[0]) @ mixtures[1]):
        values, vectors = np.linalg.eig(matrix.T)
        bases.append(np.where(values.imag >= 0, vectors.real, vectors.imag).T)

    def growth(basis: Floats) -> float:
        if not np.linalg.cond(basis) < 1e6:
            return np.inf
        spread = np.abs(basis @ operators @ np.linalg.inv(basis)).reshape(actions, -1, size, size).sum(axis=1)
        values = np.ones(size)
        for _ in range(_GROWTH_STEPS):
            values = (spread @ (values / (values.max() or 1))).max(axis=0)
        return float(values.max())

    tamest: Floats = min(bases, key=growth)
    return tamest
