"""Sampling episodes from a model, many side by side."""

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

    The rows are numbered through all the matrices, and row `r` has its sums between `r` and `r + 1`.
    """

    def __init__(self, matrices: Sequence[SparseMatrix]) -> None:
        self.first_rows = np.cumsum([0] + [matrix.shape[0] for matrix in matrices])
        self.columns = np.concatenate([matrix.columns for matrix in matrices])
        cumulative = []
        for first_row, matrix in zip(self.first_rows, matrices, strict=False):
            sums = np.concatenate([[0], np.cumsum(matrix.rounded_entries())])
            before, after = (sums[np.searchsorted(matrix.rows, matrix.rows, s)] for s in ("left", "right"))
            shares = np.rint((sums[1:] - before) / (after - before) * 2**_DRAW_BITS).astype(np.int64)
            cumulative.append(((first_row + matrix.rows) << _DRAW_BITS) + shares)
        self.cumulative = np.concatenate(cumulative)

    def uniforms(self, matrices: Indices, random: np.random.Generator) -> Indices:
        """A uniform random number for each of `matrices`, placed in its first row."""
        uniforms: Indices = random.integers(2**_DRAW_BITS, size=matrices.shape)
        uniforms += self.first_rows[matrices] << _DRAW_BITS
        return uniforms

    def entries(self, rows: Indices, uniforms: Indices) -> Indices:
        """The entry that each random number selects in the given row of its matrix."""
        return np.searchsorted(self.cumulative, (rows << _DRAW_BITS) + uniforms, "right")


class Simulator:
    """Calling it with actions (episodes × steps) runs each row from a reset and returns the observations."""

    def __init__(self, system: LinearSystem, random: np.random.Generator) -> None:
        require_numbers(system, "simulating")
        require_hidden_states(system, "simulating")
        self.random = random
        self._start = _RowSampler([SparseMatrix.from_rows([system.start], len(system.states))])
        self._moves = _RowSampler([dynamics.transitions for dynamics in system.dynamics])
        self._emissions = _RowSampler([dynamics.emissions for dynamics in system.dynamics])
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
        uniforms = self._emissions.uniforms(actions, self.random)
        emitted = self._emissions.entries(self._moves.columns[moves], uniforms)
        return self._emissions.columns[emitted], self._targets[moves[:, -1]]

    def _walk(self, states: Indices, uniforms: Indices) -> Indices:
        """The transition that each random number selects, which depends on where the one before led."""
        moves = np.empty_like(uniforms)
        if len(states) >= _MIN_EPISODES_SIDE_BY_SIDE:
            for step in range(uniforms.shape[1]):
                moves[:, step] = self._moves.entries(states, uniforms[:, step])
                states = self._targets[moves[:, step]]
            return moves
        cumulative, targets = self._moves.cumulative.data, self._targets.data
        for state, drawn, selected in zip(states.tolist(), uniforms, moves, strict=True):
            for step, uniform in enumerate(drawn.data):
                selected[step] = move = bisect_right(cumulative, (state << _DRAW_BITS) + uniform)
                state = targets[move]
        return moves


def random_episodes(
    system: LinearSystem, steps: int, episode_length: int, random: np.random.Generator
) -> Episodes:
    """Episodes of uniformly random actions. The last is cut short if `steps` ends inside it."""
    simulator = Simulator(system, random)
    actions = random.integers(len(system.actions), size=_shape(steps, episode_length))
    return _cut(system.alphabet, simulator(actions) + actions * len(system.observations), steps)


def sample_episodes(
    truth: TrueProcess,
    steps: int,
    episode_length: int,
    random: np.random.Generator,
    policy: Policy | None = None,
    indices: bool = False,
) -> Episodes:
    """Episodes of any model under a policy, whose actions are uniformly random if it is None.

    With `indices`, a policy that is a function gets positions in place of names.
    """
    if policy is None and isinstance(truth.model, LinearSystem) and truth.model.has_hidden_states:
        return random_episodes(truth.model, steps, episode_length, random)
    alphabet, follower = truth.alphabet, truth.filter
    letters = np.empty(_shape(steps, episode_length), dtype=np.int64)
    if callable(policy):
        require_short_histories(letters.shape[1])
    else:
        everywhere = np.ones(len(alphabet.actions)) if policy is None else _read_choice(alphabet, policy)
    for group in np.split(letters, range(follower.group_size, len(letters), follower.group_size)):
        states: Any = follower.start(len(group))
        histories: list[tuple[Any, ...]] = [() if indices else Steps()] * len(group)
        for column in group.T:
            if callable(policy):
                actions = draw(np.array([_read_choice(alphabet, policy(past)) for past in histories]), random)
            else:
                actions = draw(np.tile(everywhere, (len(group), 1)), random)
            observations = draw(truth.distributions(follower.predict(states, actions)), random)
            column[:] = actions * len(alphabet.observations) + observations
            states = follower.advance(states, column)
            if callable(policy):
                latest = map(alphabet.pair, column.tolist()) if indices else alphabet.steps(column.tolist())
                histories = [type(past)((*past, step)) for past, step in zip(histories, latest, strict=True)]
    return _cut(alphabet, letters, steps)


def held_out_random(seed: int) -> np.random.Generator:
    """Random numbers for test runs, unrelated to those of a training log with the same seed."""
    return np.random.default_rng([seed, 1])


def _read_choice(alphabet: Alphabet, choice: ActionChoice) -> Floats:
    """The probability of each action."""
    count = len(alphabet.actions)
    # With one action, `[1.0]` is its probability and `[0]` its position.
    is_sample = holds_one_value(choice) and (count > 1 or as_array(choice).item() != 1)
    try:
        if isinstance(choice, str | Integral) or is_sample:
            return np.eye(1, count, read_position(alphabet, ACTION, choice)).ravel()
        chances = read_distribution(alphabet, ACTION, choice)
    except InputError as error:
        raise InputError(f"the policy must give an action or the actions' probabilities: {error}") from None
    if not (chances.min() >= 0 and abs(chances.sum() - 1) <= SUM_TOLERANCE):
        raise InputError(f"the policy's probabilities must be 0 or more and sum to 1, unlike {choice!r:.100}")
    return chances


def _shape(steps: int, episode_length: int) -> tuple[int, int]:
    """How many episodes of what length hold so many steps."""
    length = min(episode_length, steps)
    return -(-steps // length), length


def _cut(alphabet: Alphabet, letters: Indices, steps: int) -> Episodes:
    """The first `steps` steps of the episodes in the rows of `letters`."""
    episodes, length = letters.shape
    return Episodes(
        alphabet, letters.ravel()[:steps], np.minimum(length, steps - length * np.arange(episodes))
    )
