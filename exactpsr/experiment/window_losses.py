"""What a short window loses: the excess log loss of the best predictor that sees only the last few steps.

That predictor begins at the average belief, and filters the steps that it sees. It is the best one because
the actions are random, so those before the window say nothing about the ones in it.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from exactpsr.algebra.matrices import Matrix, compressed, is_dense, stack_sparse
from exactpsr.algebra.sparse import Floats, Indices, SparseMatrix
from exactpsr.model.availability import legal_actions
from exactpsr.model.filtering import AnyFilter, draw, filter_of
from exactpsr.model.system import LinearSystem

# The runs are as long as those of `score`, whose baselines are then the losses of 0 steps and of 1.
RUN_LENGTH = 50
# The most runs give the losses of small models to a few percent. A model with many states or observations
# gets fewer, so that runs × those is about `_RUN_ENTRIES` and the losses cost no more than its rank does.
_FEWEST_RUNS, _MOST_RUNS, _RUN_ENTRIES = 40, 1_000, 10_000
# A probability or a loss below this is what floats leave of an exact zero.
_FLOAT_ZERO = 1e-12


class _Runs(NamedTuple):
    """Each step's state before it, action and letter. Step `t` of run `i` is row `t × episodes + i`."""

    episodes: int
    states: Matrix
    actions: Indices
    letters: Indices


def window_losses(system: LinearSystem, most_steps: int, only_legal: bool) -> list[float]:
    """An estimate, in nats for each step, for windows of 0 to `most_steps` steps.

    Actions are uniformly random: over all of them or, if `only_legal`, over those that are available.
    """
    allowed = legal_actions(system) if only_legal else None
    follower = filter_of(system if allowed is None else _with_random_policy(system, allowed))
    runs = _sample(follower, allowed)
    average = np.asarray(runs.states.mean(axis=0)).reshape(1, -1)
    prior = average if is_dense(runs.states) else compressed(average)
    losses = np.zeros(most_steps + 1)
    for group in np.array_split(np.arange(runs.episodes), 1 + len(runs.actions) // follower.group_size):
        if len(group):
            rows = (np.arange(RUN_LENGTH)[:, None] * runs.episodes + group).ravel()
            own = _Runs(len(group), runs.states[rows], runs.actions[rows], runs.letters[rows])
            losses += _total_losses(follower, prior, own, most_steps)
    return [loss if loss > _FLOAT_ZERO else 0.0 for loss in (losses / len(runs.actions)).tolist()]


def _with_random_policy(system: LinearSystem, allowed: Any) -> LinearSystem:
    """The system in which a step's weight includes the chance of its action, which is evidence too."""
    choices = allowed.sum(axis=1)
    counts, count_of = np.unique(choices, return_inverse=True)
    dynamics = []
    for action, each in enumerate(system.dynamics):
        moves = each.transitions
        values = [value / count for value in moves.values for count in counts.tolist()]
        cells = np.array([moves.rows, moves.columns, moves.codes * len(counts) + count_of[moves.rows]])
        rows, columns, codes = cells[:, allowed[moves.rows, action]]
        dynamics.append(
            replace(each, transitions=SparseMatrix.from_codes(moves.shape, rows, columns, codes, values))
        )
    return replace(system, dynamics=tuple(dynamics))


def _sample(follower: AnyFilter, allowed: Any) -> _Runs:
    """Seeded runs, in which each observation is drawn from its prediction."""
    random, alphabet = np.random.default_rng(0), follower.alphabet
    size = max(follower.dimension, len(alphabet.observations))
    count = min(max(_RUN_ENTRIES // size, _FEWEST_RUNS), _MOST_RUNS)
    policy = None if allowed is None else allowed / allowed.sum(axis=1, keepdims=True)
    states: list[Any] = [follower.start(count)]
    letters = np.empty((RUN_LENGTH, count), dtype=np.int64)
    for step in range(RUN_LENGTH):
        actions = draw(
            np.ones((count, len(alphabet.actions))) if policy is None else states[-1] @ policy, random
        )
        observations = draw(_distributions(follower.predict(states[-1], actions)), random)
        letters[step] = actions * len(alphabet.observations) + observations
        states.append(follower.advance(states[-1], letters[step]))
    before = np.vstack(states[:-1]) if is_dense(states[0]) else stack_sparse(states[:-1])
    return _Runs(count, before, letters.ravel() // len(alphabet.observations), letters.ravel())


def _total_losses(follower: AnyFilter, prior: Matrix, runs: _Runs, most_steps: int) -> Floats:
    """For each window, the sum of its losses. Until a run is as long as the window, it sees all of it."""
    true = _distributions(follower.predict(runs.states, runs.actions))
    rows, observations = np.nonzero(true)
    chances = true[rows, observations]
    totals = np.zeros(most_steps + 1)
    # The window's state before each step that has a whole window behind it.
    believed = prior[np.zeros(len(runs.actions), dtype=np.int64)]
    for steps in range(most_steps + 1):
        first = steps * runs.episodes
        predicted = _distributions(follower.predict(believed, runs.actions[first:]))
        later = rows >= first
        given = np.maximum(predicted[rows[later] - first, observations[later]], _FLOAT_ZERO)
        totals[steps] = chances[later] @ np.log(chances[later] / given)
        believed = follower.advance(believed[: -runs.episodes], runs.letters[first : -runs.episodes])
    return totals


def _distributions(weights: Floats) -> Floats:
    """Each row scaled to sum to 1, without the slight negative entries that a PSR's floats can give."""
    weights[weights < _FLOAT_ZERO] = 0
    weights /= np.maximum(weights.sum(axis=1, keepdims=True), _FLOAT_ZERO)
    return weights
