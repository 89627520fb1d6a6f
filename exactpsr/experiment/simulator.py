"""Sampling episodes from a model, many side by side. There are two ways:

- `Simulator` draws hidden states. It is the faster, but needs a POMDP, and the actions in advance.
- `_draw_by_filter` draws each observation from the model's prediction, so it serves any model and policy.

A *letter* is a step as one number: its action × the number of observations + its observation.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np

from exactpsr.algebra.sparse import Floats, Indices, SparseMatrix
from exactpsr.arguments import as_array
from exactpsr.errors import InputError
from exactpsr.experiment.episodes import holds_one_value, read_position
from exactpsr.experiment.predictors import SUM_TOLERANCE, read_distribution, require_short_histories
from exactpsr.experiment.tracking import TrueProcess
from exactpsr.model.alphabet import ACTION, Alphabet, Steps
from exactpsr.model.filtering import draw
from exactpsr.model.logs import Episodes
from exactpsr.model.system import LinearSystem, require_hidden_states, require_numbers

# An action by name or position, or a probability for each action.
ActionChoice: TypeAlias = str | int | Sequence[float] | Mapping[Any, float] | Floats
# One choice for every step, or a function from the history to a choice.
Policy: TypeAlias = ActionChoice | Callable[[Any], ActionChoice]

# A draw is an integer of this many bits, so that it shares an int64 with its row and nothing is rounded.
_DRAW_BITS = 36
# With fewer episodes than this, NumPy's cost per call outweighs its speed per item.
_MIN_EPISODES_SIDE_BY_SIDE = 16


class _RowSampler:
    """Draws entries from the rows of several stochastic matrices, by one search in their cumulative sums.

    The rows are numbered through all the matrices, and row `r` has its sums between `r` and `r + 1`. So the
    rows (0.5, 0.5) and (0.2, 0.8) give the sums 0.5, 1, 1.2 and 2. To draw from row `r`, take a uniform
    `u` below 1, and find the first sum above `r + u`. All these numbers are integers, in units of 2⁻³⁶.

    An *entry* is a position among all the matrices' stored entries, and `columns` has the column of each.
    """

    def __init__(self, matrices: Sequence[SparseMatrix]) -> None:
        self.first_rows = np.cumsum([0] + [matrix.shape[0] for matrix in matrices])
        self.columns = np.concatenate([matrix.columns for matrix in matrices])
        cumulative = []
        for first_row, matrix in zip(self.first_rows, matrices, strict=False):
            sums = np.concatenate([[0], np.cumsum(matrix.rounded_entries())])
            # For each entry, the running sum where its row begins and where it ends.
            before = sums[np.searchsorted(matrix.rows, matrix.rows, "left")]
            after = sums[np.searchsorted(matrix.rows, matrix.rows, "right")]
            shares = np.rint((sums[1:] - before) / (after - before) * 2**_DRAW_BITS).astype(np.int64)
            cumulative.append(((first_row + matrix.rows) << _DRAW_BITS) + shares)
        self.cumulative = np.concatenate(cumulative)

    def uniforms(self, matrices: Indices, random: np.random.Generator) -> Indices:
        """For each of the numbers in `matrices`, a uniform random number plus that matrix's first row.

        They can be drawn in advance, before it is known which row of the matrix each is for.
        """
        uniforms: Indices = random.integers(2**_DRAW_BITS, size=matrices.shape)
        uniforms += self.first_rows[matrices] << _DRAW_BITS
        return uniforms

    def entries(self, rows: Indices, uniforms: Indices) -> Indices:
        """The entry that each of the `uniforms` selects in the given row of its matrix."""
        return np.searchsorted(self.cumulative, (rows << _DRAW_BITS) + uniforms, "right")


class Simulator:
    """Runs a POMDP by drawing its hidden states. Actions and observations are arrays of episodes × steps.

    Calling it with actions runs each episode from a reset, and returns the observations.
    """

    def __init__(self, system: LinearSystem, random: np.random.Generator) -> None:
        require_numbers(system, "simulating")
        require_hidden_states(system, "simulating")
        self.random = random
        self._start = _RowSampler([SparseMatrix.from_rows([system.start], len(system.states))])
        self._moves = _RowSampler([dynamics.transitions for dynamics in system.dynamics])
        self._emissions = _RowSampler([dynamics.emissions for dynamics in system.dynamics])
        # A column of the transitions is an *arrival*: it has a row of the emissions, and lies in one new
        # state. In an ordinary POMDP it is just that state. This is the new state of each entry.
        self._targets = np.concatenate([each.targets[each.transitions.columns] for each in system.dynamics])

    def __call__(self, actions: Indices) -> Indices:
        return self.run(self.reset(len(actions)), actions)[0]

    def reset(self, episodes: int) -> Indices:
        """A first hidden state for each episode."""
        zeros = np.zeros(episodes, dtype=np.int64)
        return self._start.columns[self._start.entries(zeros, self._start.uniforms(zeros, self.random))]

    def run(self, states: Indices, actions: Indices) -> tuple[Indices, Indices]:
        """The observations that follow the actions from these hidden states, and the states at the end."""
        moves = self._walk(states, self._moves.uniforms(actions, self.random))
        arrivals = self._moves.columns[moves]
        emitted = self._emissions.entries(arrivals, self._emissions.uniforms(actions, self.random))
        return self._emissions.columns[emitted], self._targets[moves[:, -1]]

    def _walk(self, states: Indices, uniforms: Indices) -> Indices:
        """The entry of the transitions that is taken at each step from `states` on, as episodes × steps.

        Each depends on where the one before led, so this is the one loop over the steps.
        """
        moves = np.empty_like(uniforms)
        if len(states) >= _MIN_EPISODES_SIDE_BY_SIDE:
            for step in range(uniforms.shape[1]):
                moves[:, step] = self._moves.entries(states, uniforms[:, step])
                states = self._targets[moves[:, step]]
            return moves
        # The same search, for one episode at a time. Python indexes a memoryview faster than an array.
        cumulative, targets = self._moves.cumulative.data, self._targets.data
        for state, drawn, selected in zip(states.tolist(), uniforms, moves, strict=True):
            for step, uniform in enumerate(drawn.data):
                selected[step] = move = bisect_right(cumulative, (state << _DRAW_BITS) + uniform)
                state = targets[move]
        return moves


def sample_episodes(
    truth: TrueProcess,
    steps: int,
    episode_length: int,
    random: np.random.Generator,
    policy: Policy | None = None,
    indices: bool = False,
) -> Episodes:
    """Episodes of any model under a policy, whose actions are uniformly random if it is None.

    The last is cut short if `steps` ends inside it. With `indices`, a policy that is a function gets
    positions in place of names.
    """
    alphabet, length = truth.alphabet, min(episode_length, steps)
    starts = np.arange(0, steps, length)
    if policy is None and isinstance(truth.model, LinearSystem) and truth.model.has_hidden_states:
        actions = random.integers(len(alphabet.actions), size=(len(starts), length))
        letters = actions * len(alphabet.observations) + Simulator(truth.model, random)(actions)
    else:
        letters, size = np.empty((len(starts), length), dtype=np.int64), truth.filter.group_size
        for first in range(0, len(letters), size):
            _draw_by_filter(letters[first : first + size], truth, policy, indices, random)
    return Episodes(alphabet, letters.ravel()[:steps], np.minimum(length, steps - starts))


def _draw_by_filter(
    letters: Indices, truth: TrueProcess, policy: Policy | None, indices: bool, random: np.random.Generator
) -> None:
    """Fill `letters`, as episodes × steps, with steps whose observations are drawn from their predictions."""
    alphabet, (episodes, length) = truth.alphabet, letters.shape
    if callable(policy):
        require_short_histories(length)
        histories: list[tuple[Any, ...]] = [() if indices else Steps()] * episodes
    else:
        everywhere = np.ones(len(alphabet.actions)) if policy is None else _read_choice(alphabet, policy)
        action_chances = np.tile(everywhere, (episodes, 1))
    states: Any = truth.filter.start(episodes)
    for column in letters.T:
        if callable(policy):
            action_chances = np.array([_read_choice(alphabet, policy(history)) for history in histories])
        actions = draw(action_chances, random)
        observations = draw(truth.distributions(truth.filter.predict(states, actions)), random)
        column[:] = actions * len(alphabet.observations) + observations
        states = truth.filter.advance(states, column)
        if callable(policy):
            latest = map(alphabet.pair, column.tolist()) if indices else alphabet.steps(column.tolist())
            histories = [type(past)((*past, step)) for past, step in zip(histories, latest, strict=True)]


def held_out_random(seed: int) -> np.random.Generator:
    """Random numbers for test runs, unrelated to those of a training log with the same seed."""
    return np.random.default_rng([seed, 1])


def _read_choice(alphabet: Alphabet, choice: ActionChoice) -> Floats:
    """The probability of each action, from a policy's answer: one action, or the probabilities themselves."""
    count = len(alphabet.actions)
    # An array of one value is an action's position. But if there is only one action, `[1]` is its chance.
    holds_position = holds_one_value(choice) and (count > 1 or as_array(choice).item() != 1)
    try:
        if isinstance(choice, str | Integral) or holds_position:
            return np.eye(1, count, read_position(alphabet, ACTION, choice)).ravel()
        chances = read_distribution(alphabet, ACTION, choice)
    except InputError as error:
        raise InputError(f"the policy must give an action or the actions' probabilities: {error}") from None
    if not (chances.min() >= 0 and abs(chances.sum() - 1) <= SUM_TOLERANCE):
        raise InputError(f"the policy's probabilities must be 0 or more and sum to 1, unlike {choice!r:.100}")
    return chances
