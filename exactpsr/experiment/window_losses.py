"""What a short window loses: the excess log loss of the best predictor that sees only the last few steps.

That predictor begins at the average belief, and filters the steps that it sees. It is the best one because
the actions are random, so those before the window say nothing about the ones in it.

The losses are estimated on sampled episodes, the *runs*. `scoring` could give each from a predictor, but here
all windows share their work: the window of `k + 1` steps before a step is the window of `k` steps before the
previous one, advanced by one step.

The `follower` is the model's filter, which predicts observations from states and advances states by steps. A
*state* here is the filter's, such as a belief. A *letter* is a step's number.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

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
    """For each step of `run_count` runs, the true belief before it, its action and its letter.

    Step `t` of run `i` is in row `t × run_count + i`.
    """

    run_count: int
    states: Matrix
    actions: Indices
    letters: Indices


def window_losses(system: LinearSystem, most_steps: int, only_legal: bool) -> list[float]:
    """An estimate, in nats for each step, for windows of 0 to `most_steps` steps.

    Actions are uniformly random: over all of them or, if `only_legal`, over those that are available.
    """
    is_legal = legal_actions(system) if only_legal else None
    follower = filter_of(system if is_legal is None else _with_random_policy(system, is_legal))
    runs = _sample(follower, is_legal)
    # The average belief, as one row that is sparse if the runs' states are.
    average = np.asarray(runs.states.mean(axis=0)).reshape(1, -1)
    prior = average if is_dense(runs.states) else compressed(average)
    losses = np.zeros(most_steps + 1)
    # All steps of a run are filtered side by side, so a group of runs has about `group_size` steps.
    group_count = min(1 + len(runs.actions) // follower.group_size, runs.run_count)
    for group in np.array_split(np.arange(runs.run_count), group_count):
        rows = (np.arange(RUN_LENGTH)[:, None] * runs.run_count + group).ravel()
        part = _Runs(len(group), runs.states[rows], runs.actions[rows], runs.letters[rows])
        losses += _total_losses(follower, prior, part, most_steps)
    return [loss if loss > _FLOAT_ZERO else 0.0 for loss in (losses / len(runs.actions)).tolist()]


def _with_random_policy(system: LinearSystem, is_legal: NDArray[np.bool_]) -> LinearSystem:
    """The system in which each transition includes the chance that its action is chosen in its state.

    That an action was taken shows that it was legal, which is evidence about the state. `is_legal` is
    states × actions. From a state with `n` legal actions, the transitions of those are divided by `n`, and
    all others are dropped.
    """
    # The different numbers of legal actions, and which of them each state has.
    counts, count_of = np.unique(is_legal.sum(axis=1), return_inverse=True)
    dynamics = []
    for action, each in enumerate(system.dynamics):
        moves = each.transitions
        # An entry's code is its position in `values`, which has each old value divided by each count.
        values = [value / count for value in moves.values for count in counts.tolist()]
        cells = np.array([moves.rows, moves.columns, moves.codes * len(counts) + count_of[moves.rows]])
        rows, columns, codes = cells[:, is_legal[moves.rows, action]]
        dynamics.append(
            replace(each, transitions=SparseMatrix.from_codes(moves.shape, rows, columns, codes, values))
        )
    return replace(system, dynamics=tuple(dynamics))


def _sample(follower: AnyFilter, is_legal: NDArray[np.bool_] | None) -> _Runs:
    """Seeded runs of random actions, in which each observation is drawn from its prediction."""
    random, alphabet = np.random.default_rng(0), follower.alphabet
    size = max(follower.dimension, len(alphabet.observations))
    count = min(max(_RUN_ENTRIES // size, _FEWEST_RUNS), _MOST_RUNS)
    # The chance of each action in each state.
    policy = None if is_legal is None else is_legal / is_legal.sum(axis=1, keepdims=True)
    states: list[Any] = [follower.start(count)]
    letters = np.empty((RUN_LENGTH, count), dtype=np.int64)
    for step in range(RUN_LENGTH):
        action_chances = np.ones((count, len(alphabet.actions))) if policy is None else states[-1] @ policy
        actions = draw(action_chances, random)
        observations = draw(_distributions(follower.predict(states[-1], actions)), random)
        letters[step] = actions * len(alphabet.observations) + observations
        states.append(follower.advance(states[-1], letters[step]))
    before = np.vstack(states[:-1]) if is_dense(states[0]) else stack_sparse(states[:-1])
    return _Runs(count, before, letters.ravel() // len(alphabet.observations), letters.ravel())


def _total_losses(follower: AnyFilter, prior: Matrix, runs: _Runs, most_steps: int) -> Floats:
    """For windows of 0 to `most_steps` steps, the sum of the losses over the runs. Each begins at `prior`.

    Until a run is as long as the window, the predictor sees all of it and loses nothing.
    """
    true = _distributions(follower.predict(runs.states, runs.actions))
    rows, observations = np.nonzero(true)
    chances = true[rows, observations]
    totals = np.zeros(most_steps + 1)
    # The predictor's state at each step that has a whole window behind it: at the rows from `first` on.
    states = prior[np.zeros(len(runs.actions), dtype=np.int64)]
    for window in range(most_steps + 1):
        first = window * runs.run_count
        predicted = _distributions(follower.predict(states, runs.actions[first:]))
        counted = rows >= first
        given = np.maximum(predicted[rows[counted] - first, observations[counted]], _FLOAT_ZERO)
        totals[window] = chances[counted] @ np.log(chances[counted] / given)
        # Advanced by its own step, each state serves the next step of its run. The last steps have no next.
        states = follower.advance(states[: -runs.run_count], runs.letters[first : -runs.run_count])
    return totals


def _distributions(weights: Floats) -> Floats:
    """Each row scaled to sum to 1, without the slight negative entries that a PSR's floats can give.

    It works in place. Rows that include an action's chance (see `_with_random_policy`) sum to less than 1.
    """
    weights[weights < _FLOAT_ZERO] = 0
    weights /= np.maximum(weights.sum(axis=1, keepdims=True), _FLOAT_ZERO)
    return weights
