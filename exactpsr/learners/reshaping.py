"""Changing the number of hidden states: splitting some in two, and handing one's work to the others."""

from __future__ import annotations

import numpy as np
from scipy.optimize import nnls

from exactpsr.algebra.sparse import Floats, Indices
from exactpsr.learners.hidden import Batch, Tables, spaces

_JITTER = 0.8
# Spread over every row, so that twins can take paths that the model had ruled out.
_FRESH_CHANCE = 0.03
# Steps sampled for each state, to judge how well others could stand in for it.
_VISITS = 600


def split(counts: Tables, chosen: Indices, random: np.random.Generator) -> Tables:
    """A model in which each of the `chosen` states has a twin, and every twin differs a little at random."""
    origins = np.concatenate([np.arange(counts.states), chosen])
    twins = np.bincount(origins)[origins]
    spread = _JITTER * (twins - 1)
    model = Tables(*(table + _FRESH_CHANCE / table.shape[-1] for table in counts.normalized(1.0)))

    def jitter(table: Floats, scale: Floats) -> Floats:
        return table * np.exp(scale * random.standard_normal(table.shape))

    moves = model.moves[:, origins][:, :, origins] / twins
    # One draw for all actions: an observation usually says the same of a state, whatever led there.
    leaning = jitter(np.ones(model.signals[0, origins].shape), spread[:, None])
    signals = model.signals[:, origins] * leaning
    # Twins that tend to stay themselves differ in what follows them, which gives the fit a slope.
    staying = 1 + np.diag(spread * 2)
    return Tables(
        model.starts[:, origins] / twins, jitter(moves * staying, np.maximum.outer(spread, spread)), signals
    ).normalized()


def substitutes(model: Tables, batch: Batch) -> tuple[Floats, Floats]:
    """For each state, the mixture of the others that predicts most like it, and the loss from using that."""
    ((_, space),) = spaces([batch], model.states)
    batch.forward(model, space)
    batch.backward(model, space)
    expected = (space.after * space.future / np.maximum(space.arrival, 1e-30)).T.astype(np.float64, order="C")
    mixtures, losses = np.zeros((model.states, model.states)), np.zeros(model.states)
    for state, chances in enumerate(expected):
        # Steps are picked in proportion to how much the state was expected there.
        running = np.cumsum(chances)
        share = running[-1] / _VISITS
        rows = np.searchsorted(running, (np.arange(_VISITS) + 0.5) * share)
        others = np.arange(model.states) != state
        arrival = space.arrival[rows].astype(np.float64)
        changes = (arrival[:, others] - arrival[:, [state]]) * chances[rows, None]
        weights = share / np.maximum(chances[rows], 1e-30)
        design = np.minimum(changes, 3) * np.sqrt(weights)[:, None]
        design /= np.abs(design).max() + 1e-30
        # With the changes wanted at zero, any weight on the row of ones gives the same direction.
        design = np.vstack([design, np.ones(model.states - 1)])
        mixture, _ = nnls(design, np.eye(1, _VISITS + 1, _VISITS)[0], maxiter=100 * model.states)
        mixtures[state, others] = mixture = mixture / mixture.sum()
        change = np.maximum(changes @ mixture, -0.999)
        losses[state] = weights @ (change - np.log1p(change))
    return mixtures, losses


def dispensable(mixtures: Floats, candidates: Indices) -> list[int]:
    """Those of the `candidates`, taken in order, that can go together: each keeps most of its substitutes."""
    leaving: list[int] = []
    for state in candidates.tolist():
        together = [*leaving, state]
        if mixtures[np.ix_(together, together)].sum(1).max() < 0.1:
            leaving = together
    return leaving


def remove(counts: Tables, leaving: list[int], mixtures: Floats) -> Tables:
    """The model in which their substitutes take over the visits to the `leaving` states."""
    heirs = np.eye(counts.states)
    heirs[leaving] = mixtures[leaving]
    heirs = np.delete(heirs, leaving, axis=1)
    heirs /= heirs.sum(1, keepdims=True)
    # A twin should inherit the state's habits too; the parts of a blend should keep their own.
    habits = heirs.T**4
    inherited = Tables(counts.starts @ heirs, habits @ counts.moves @ heirs, habits @ counts.signals)
    return inherited.normalized(0.01)
