"""Following a model in floating point along many episodes at once, and predicting each observation.

One NumPy call advances a whole group of episodes by a step, so the time goes with the length of the longest.
A few very long episodes would leave the calls nearly empty, so those are cut into pieces.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Generic, TypeVar

import numpy as np
from scipy import sparse

from exactpsr.algebra.sparse import Floats, Indices
from exactpsr.model.alphabet import Alphabet
from exactpsr.model.float_operators import rounded_matrix, row_products
from exactpsr.model.floats import FloatSystem, rounded_vector
from exactpsr.model.logs import Episodes
from exactpsr.model.system import LinearSystem, require_numbers

# One row for each episode.
States = TypeVar("States", Floats, sparse.csr_array)

# A group of this many episodes of a small model fits the processor's cache.
_MAX_GROUP_EPISODES = 4096
# No array of states or operators is larger than this, which is 130 MB.
_MAX_ARRAY_ENTRIES = 2**24
# With fewer rows than this, NumPy's cost per call outweighs its speed per item.
_MIN_ROWS_PER_CALL = 8
# Up to this many dimensions, multiplying two operators costs less than the NumPy calls for one step.
SMALL_DIMENSION = 24
# A product of operators is rescaled after this many, which is before chances of 1e-15 each can underflow.
_FACTORS_PER_RESCALING = 16
# Keeps the squares of a diverged model's errors finite.
_LARGEST_ERROR = 1e100


class Filter(ABC, Generic[States]):
    """A model's update and prediction rules, for many states at once. A state is scaled to probability 1.

    Predictions are the model's own, so those of a model with signed entries can be negative.
    """

    alphabet: Alphabet
    dimension: int
    signed: bool

    @abstractmethod
    def start(self, episodes: int) -> States:
        """The state before the first step, once for each episode."""

    @abstractmethod
    def predict(self, states: States, actions: Indices) -> Floats:
        """The probability of each observation, for each state under its own action."""

    @abstractmethod
    def advance(self, states: States, letters: Indices) -> States:
        """Each state after its own step. One that gives its step probability 0 stays as it is."""

    @property
    def group_size(self) -> int:
        """How many episodes to follow side by side."""
        width = max(self.dimension, len(self.alphabet.observations))
        return max(1, min(_MAX_GROUP_EPISODES, _MAX_ARRAY_ENTRIES // width))

    def follow(self, episodes: Episodes) -> Iterator[tuple[Indices, States]]:
        """The state before every step, in batches: some positions in `episodes.letters`, and their states."""
        firsts = np.cumsum(episodes.lengths) - episodes.lengths
        longest_first = np.argsort(-episodes.lengths, kind="stable")
        for at in range(0, len(firsts), self.group_size):
            group = longest_first[at : at + self.group_size]
            yield from self._follow_group(episodes.letters, firsts[group], episodes.lengths[group])

    def predictions(
        self, episodes: Episodes, watch: Callable[[Indices, States], None] | None = None
    ) -> Floats:
        """The prediction before each step, as steps × observations. `watch` gets each batch of `follow`."""
        width = len(self.alphabet.observations)
        actions, predictions = episodes.letters // width, np.empty((len(episodes), width))
        for positions, states in self.follow(episodes):
            put_rows(predictions, positions, self.predict(states, actions[positions]))
            if watch:
                watch(positions, states)
        return predictions

    def _follow_group(
        self, letters: Indices, firsts: Indices, lengths: Indices
    ) -> Iterator[tuple[Indices, States]]:
        """The batches of `follow` for the episodes that begin at the positions `firsts`: one for each step.

        The episodes must come longest first, so that those which are still running are the first rows.
        """
        states, running = self.start(len(firsts)), len(firsts)
        for step in range(lengths[0]):
            if lengths[running - 1] <= step:
                running = int(np.count_nonzero(lengths > step))
                states = states[:running]
            positions = firsts[:running] + step
            yield positions, states
            states = self.advance(states, letters[positions])


class DenseFilter(Filter[Floats]):
    """The filter of a float model, which has a dense matrix for each letter."""

    def __init__(self, model: FloatSystem) -> None:
        self.alphabet, self.dimension = model.alphabet, len(model.final)
        self.signed = any(part.min() < 0 for part in (model.initial, model.operators, model.final))
        self._initial, self._final = model.initial, model.final
        self._operators = model.operators.reshape(-1, self.dimension, self.dimension)
        # For each action, dimensions × observations.
        self._chances = np.ascontiguousarray((model.operators @ model.final).mT)

    def start(self, episodes: int) -> Floats:
        return np.tile(self._initial, (episodes, 1))

    def predict(self, states: Floats, actions: Indices) -> Floats:
        return row_products(states, self._chances, actions)

    def advance(self, states: Floats, letters: Indices) -> Floats:
        moved = row_products(states, self._operators, letters)
        chances = moved @ self._final
        if not chances.all():
            is_impossible = chances == 0
            moved[is_impossible], chances[is_impossible] = states[is_impossible], 1
        moved /= chances[:, None]
        return moved

    def _follow_group(
        self, letters: Indices, firsts: Indices, lengths: Indices
    ) -> Iterator[tuple[Indices, Floats]]:
        """Side by side while enough episodes are running, and then the few that outlast the others alone."""
        # A long episode that can be cut into pieces is about 8 times as fast alone as one that cannot.
        can_be_cut = self.dimension <= SMALL_DIMENSION and lengths[0] > 10_000
        few = _MIN_ROWS_PER_CALL * (8 if can_be_cut else 1)
        shared_steps = int(lengths[few]) if len(lengths) > few else 0
        # The last batch holds the states of the episodes that outlast the shared steps.
        outlasting = self.start(0)
        for positions, states in super()._follow_group(
            letters, firsts, np.minimum(lengths, shared_steps + 1)
        ):
            yield positions, states
            outlasting = states
        for state, first, length in zip(outlasting, firsts.tolist(), lengths.tolist(), strict=False):
            yield from self._follow_alone(letters, state, first + shared_steps, first + length - 1)

    def _follow_alone(
        self, letters: Indices, state: Floats, first: int, last: int
    ) -> Iterator[tuple[Indices, Floats]]:
        """The batches for the positions after `first`, where the state is given, up to `last`."""
        batch_length = _MAX_ARRAY_ENTRIES // (16 * self.dimension)
        for at in range(first, last, batch_length):
            run = letters[at : min(at + batch_length, last)]
            states = self._in_pieces(state, run)
            yield at + 1 + np.arange(len(run)), states
            state = states[-1]

    def _in_pieces(self, state: Floats, letters: Indices) -> Floats:
        """The state after each letter of a run, which for a small model is cut into pieces that go together.

        The product of a piece's operators leads from its start to the start of the next.
        """
        length = math.isqrt(len(letters) // _MIN_ROWS_PER_CALL)
        if self.dimension > SMALL_DIMENSION or length < _MIN_ROWS_PER_CALL:
            return self._step_by_step(state, letters)
        pieces = letters[: len(letters) // length * length].reshape(-1, length)
        with np.errstate(all="ignore"):
            ends = _states_after(state, list(self._products(pieces)), self._final)
            states, by_piece = np.vstack([state, ends[:-1]]), np.empty((*pieces.shape, self.dimension))
            for step in range(length):
                states = self.advance(states, pieces[:, step])
                by_piece[:, step] = states
            # Products can underflow or cancel, and do not skip impossible steps. The pieces then do not meet.
            pieces_meet = np.allclose(states, ends, rtol=1e-12, atol=1e-14 if self.signed else 0)
        if not pieces_meet:
            return self._step_by_step(state, letters)
        rest = self._step_by_step(states[-1], letters[pieces.size :])
        return np.vstack([by_piece.reshape(-1, self.dimension), rest])

    def _products(self, pieces: Indices) -> Floats:
        """For each row of letters, a multiple of the product of their operators."""
        products = self._operators[pieces[:, 0]]
        for step in range(1, pieces.shape[1]):
            products = products @ self._operators[pieces[:, step]]
            if step % _FACTORS_PER_RESCALING == 0:
                products /= np.abs(products).max(axis=(1, 2), keepdims=True)
        return products

    def _step_by_step(self, state: Floats, letters: Indices) -> Floats:
        operators = list(self._operators)  # a list is indexed faster than an array
        return _states_after(state, [operators[letter] for letter in letters.tolist()], self._final)


class SparseFilter(Filter[sparse.csr_array]):
    """The filter of a large exact model. States are sparse, so a step costs only what is possible in it.

    The arrivals of all the actions are numbered together, so that one product serves a whole group.
    """

    def __init__(self, system: LinearSystem) -> None:
        self.alphabet, self.dimension = system.alphabet, len(system.states)
        initial, final = (rounded_vector(vector, self.dimension) for vector in (system.start, system.final))
        self._initial, self._final = sparse.csr_array(initial[None]), final
        self._targets = np.concatenate([each.targets for each in system.dynamics])
        transitions = [sparse.csr_array(rounded_matrix(each.transitions)) for each in system.dynamics]
        emissions = [sparse.csr_array(rounded_matrix(each.emissions)) for each in system.dynamics]
        # Pairs of an action and a state × arrivals, and arrivals × observations.
        self._transitions, self._emissions = (
            sparse.block_diag(transitions, "csr"),
            sparse.vstack(emissions, "csr"),
        )
        self._chances = sparse.diags_array(final[self._targets]) @ self._emissions
        entries = initial, final, self._transitions.data, self._emissions.data
        self.signed = any((part < 0).any() for part in entries)

    def start(self, episodes: int) -> sparse.csr_array:
        return self._initial[np.zeros(episodes, dtype=np.int64)]

    def predict(self, states: sparse.csr_array, actions: Indices) -> Floats:
        predictions: Floats = (self._arrivals(states, actions) @ self._chances).toarray()
        return predictions

    def advance(self, states: sparse.csr_array, letters: Indices) -> sparse.csr_array:
        actions, observations = np.divmod(letters, len(self.alphabet.observations))
        arrivals = self._arrivals(states, actions)
        # For each stored entry: its episode, its new state, and its weight once it has emitted.
        episodes = np.repeat(np.arange(len(letters)), np.diff(arrivals.indptr))
        targets, weights = self._targets[arrivals.indices], arrivals.data
        if len(episodes):
            weights = weights * self._emissions[arrivals.indices, observations[episodes]]
        chances = np.bincount(episodes, weights * self._final[targets], len(letters))
        is_impossible = chances == 0
        weights = weights / np.where(is_impossible, np.inf, chances)[episodes]
        moved = sparse.csr_array((weights, targets, arrivals.indptr), shape=states.shape)
        moved.eliminate_zeros()
        if is_impossible.any():
            moved += sparse.diags_array(is_impossible.astype(float)) @ states
        return moved

    def _arrivals(self, states: sparse.csr_array, actions: Indices) -> sparse.csr_array:
        """Each state times the transitions of its own action."""
        columns = states.indices + np.repeat(actions * self.dimension, np.diff(states.indptr))
        # With indices of another type, SciPy would convert those of the transitions at every step.
        index_type = self._transitions.indices.dtype
        entries = states.data, columns.astype(index_type), states.indptr.astype(index_type)
        by_action = sparse.csr_array(entries, (len(actions), self._transitions.shape[0]))
        arrivals: sparse.csr_array = by_action @ self._transitions
        return arrivals


AnyFilter = DenseFilter | SparseFilter


def filter_of(model: LinearSystem | FloatSystem) -> AnyFilter:
    """The faster filter for the model."""
    if isinstance(model, FloatSystem):
        return DenseFilter(model)
    require_numbers(model, "running a model")
    dense_work = len(model.states) ** 2
    entries_per_action = sum(len(each.transitions.codes) for each in model.dynamics) / len(model.actions)
    # A sparse step costs as much as 100 dense multiplications for each entry, and 10,000 more.
    is_faster = dense_work <= 10_000 + 100 * entries_per_action
    if is_faster and dense_work * len(model.alphabet) <= _MAX_ARRAY_ENTRIES:
        return DenseFilter(FloatSystem.from_system(model))
    return SparseFilter(model)


def prediction_errors(true: Floats, claimed: Floats) -> Floats:
    """The absolute error of each claimed probability. One that is not finite counts as 1e100."""
    errors: Floats = np.abs(true - claimed)
    np.fmin(errors, _LARGEST_ERROR, out=errors)
    return errors


def draw(distributions: Floats, random: np.random.Generator) -> Indices:
    """One index from each row, in proportion to its entries."""
    sums = distributions.cumsum(axis=1)
    drawn: Indices = (sums[:, :-1] <= random.random((len(sums), 1)) * sums[:, -1:]).sum(axis=1)
    return drawn


def put_rows(table: Floats, positions: Indices, rows: Floats) -> None:
    """`table[positions] = rows`, several times as fast, by moving each row as one item."""
    whole_row = np.dtype((np.void, table[0].nbytes))
    table.view(whole_row)[:, 0][positions] = np.ascontiguousarray(rows).view(whole_row)[:, 0]


def _states_after(state: Floats, matrices: Sequence[Floats], final: Floats) -> Floats:
    """The state after each matrix in turn. A matrix that leaves it no probability is skipped."""
    states = np.empty((len(matrices), len(state)))
    for index, matrix in enumerate(matrices):
        moved = state.dot(matrix)
        if chance := moved.dot(final):
            state = moved / chance
        states[index] = state
    return states
