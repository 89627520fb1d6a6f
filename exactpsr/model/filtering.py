"""Following a model in floating point along many episodes at once, and predicting each observation.

To *filter* is to keep a model's state up to date as steps come in. A step, or *letter*, takes the state `x`
to `x G[letter]`, divided by the step's probability `x G[letter] final`. For a POMDP the state is the belief.

Python is slow for each call, so one NumPy call advances a whole *group* of episodes by a step, with a row for
each. The states therefore come in *batches*, not in the order of the log, and each batch says which steps it
belongs to by their *positions* in `Episodes.letters`.

- `DenseFilter` runs a float model, or a small exact one. It works on the model's own array of operators.
- `SparseFilter` runs a large exact model. Its states are sparse, where those of `float_operators` are dense:
  a belief over 100,000 states may have ten entries that are not zero.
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
# An episode with more steps than this is followed about so many times faster in pieces than step by step.
_LONG_EPISODE_STEPS, _SPEEDUP_IN_PIECES = 10_000, 8
# A long episode is followed in batches of so many state entries, which are 8 MB.
_BATCH_ENTRIES = 2**20
# A product of operators is rescaled after this many, which is before chances of 1e-15 each can underflow.
_FACTORS_PER_RESCALING = 16
# Two routes to one state agree if they differ by less than this share of each entry. Where entries have both
# signs, those that should be 0 are left with the second amount. Both allow for some hundreds of roundings.
_RELATIVE_ROUNDING, _CANCELLATION_ROUNDING = 1e-12, 1e-14
# A step of the sparse filter costs as much as so many dense multiplications, and so many more for each entry
# of its action's transitions.
_SPARSE_STEP_COST, _SPARSE_ENTRY_COST = 10_000, 100


class Filter(ABC, Generic[States]):
    """A model's update and prediction rules, for many states at once. A state is scaled to probability 1.

    Predictions are the model's own, so those of a model with signed entries can be negative.
    """

    alphabet: Alphabet
    # How many entries a state has.
    dimension: int
    # Whether the model has negative entries, so that terms can cancel.
    signed: bool

    @abstractmethod
    def start(self, episodes: int) -> States:
        """The state before the first step, once for each episode."""

    @abstractmethod
    def predict(self, states: States, actions: Indices) -> Floats:
        """The probability of each observation under each state's own action, as states × observations."""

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
        firsts, longest_first = episodes.starts, np.argsort(-episodes.lengths, kind="stable")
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
            predictions[positions] = self.predict(states, actions[positions])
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
    """The filter of a float model, which has a dense matrix for each letter.

    A few very long episodes would leave each NumPy call nearly empty. So each of those is followed alone, and
    cut into *pieces* that advance side by side as episodes do.
    """

    def __init__(self, model: FloatSystem) -> None:
        self.alphabet, self.dimension = model.alphabet, len(model.final)
        self.signed = any(part.min() < 0 for part in (model.initial, model.operators, model.final))
        self._initial, self._final = model.initial, model.final
        # As letters × dimension × dimension.
        self._operators = model.operators.reshape(-1, self.dimension, self.dimension)
        # As actions × dimension × observations. A state times its action's matrix is its prediction.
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
        """The batches of `follow` for a group of episodes, which begin at `firsts` and come longest first.

        All go side by side until at most `most_alone` are still running, which takes `shared_steps`. With so
        few rows a call for each step does not pay, so each of those then goes on alone.
        """
        can_be_cut = self.dimension <= SMALL_DIMENSION and lengths[0] > _LONG_EPISODE_STEPS
        most_alone = _MIN_ROWS_PER_CALL * (_SPEEDUP_IN_PIECES if can_be_cut else 1)
        shared_steps = int(lengths[most_alone]) if len(lengths) > most_alone else 0
        # One step more makes the last batch hold the states from which the longest episodes go on alone.
        cut_lengths, states = np.minimum(lengths, shared_steps + 1), self.start(0)
        for positions, states in super()._follow_group(letters, firsts, cut_lengths):
            yield positions, states
        for state, first, length in zip(states, firsts.tolist(), lengths.tolist(), strict=False):
            yield from self._follow_alone(letters, state, first + shared_steps, first + length - 1)

    def _follow_alone(
        self, letters: Indices, state: Floats, first: int, last: int
    ) -> Iterator[tuple[Indices, Floats]]:
        """The batches for one episode's positions `first + 1` to `last`. `state` is the one at `first`."""
        batch_length = _BATCH_ENTRIES // self.dimension
        for at in range(first, last, batch_length):
            run = letters[at : min(at + batch_length, last)]
            states = self._in_pieces(state, run)
            yield at + 1 + np.arange(len(run)), states
            state = states[-1]

    def _in_pieces(self, state: Floats, letters: Indices) -> Floats:
        """The state after each of the `letters` in turn, from `state`, as letters × dimension.

        For a small model, the letters are cut into equal pieces, and the work has three stages:

        1. multiply each piece's operators together, for all pieces side by side;
        2. go from product to product, which gives the state at the end of each piece, and so at each start;
        3. follow all pieces from their starts, side by side.
        """
        # Stages 1 and 3 make several calls for each step of a piece, so pieces are many and short.
        length = math.isqrt(len(letters) // _MIN_ROWS_PER_CALL)
        if self.dimension > SMALL_DIMENSION or length < _MIN_ROWS_PER_CALL:
            return self._step_by_step(state, letters)
        pieces = letters[: len(letters) // length * length].reshape(-1, length)
        by_piece = np.empty((len(pieces), length, self.dimension))
        with np.errstate(all="ignore"):
            ends = _states_after(state, list(self._products(pieces)), self._final)
            states = np.vstack([state, ends[:-1]])
            for step in range(length):
                by_piece[:, step] = states = self.advance(states, pieces[:, step])
            # Products can underflow or cancel, and do not skip impossible steps. Stages 2 and 3 then differ.
            near_zero = _CANCELLATION_ROUNDING if self.signed else 0
            if not np.allclose(states, ends, rtol=_RELATIVE_ROUNDING, atol=near_zero):
                return self._step_by_step(state, letters)
        left_over = self._step_by_step(states[-1], letters[pieces.size :])
        return np.vstack([by_piece.reshape(-1, self.dimension), left_over])

    def _products(self, pieces: Indices) -> Floats:
        """For each row of letters, a multiple of the product of their operators."""
        products = self._operators[pieces[:, 0]]
        for step in range(1, pieces.shape[1]):
            products = products @ self._operators[pieces[:, step]]
            if step % _FACTORS_PER_RESCALING == 0:
                products /= np.abs(products).max(axis=(1, 2), keepdims=True)
        return products

    def _step_by_step(self, state: Floats, letters: Indices) -> Floats:
        """The state after each of the `letters` in turn, from `state`, by one small product for each."""
        operators = list(self._operators)  # a list is indexed faster than an array
        return _states_after(state, [operators[letter] for letter in letters.tolist()], self._final)


class SparseFilter(Filter[sparse.csr_array]):
    """The filter of a large exact model. States are sparse, so a step costs only what is possible in it.

    As in `Dynamics`, a step has two halves: a transition from a state to an *arrival*, which then emits the
    observation and becomes its *target* state. The arrivals of all the actions are numbered together, so that
    one product serves a whole group, whatever action each episode takes.
    """

    def __init__(self, system: LinearSystem) -> None:
        self.alphabet, self.dimension = system.alphabet, len(system.states)
        initial, final = (rounded_vector(vector, self.dimension) for vector in (system.start, system.final))
        self._initial, self._final = sparse.csr_array(initial[None]), final
        self._targets = np.concatenate([each.targets for each in system.dynamics])
        transitions = [sparse.csr_array(rounded_matrix(each.transitions)) for each in system.dynamics]
        emissions = [sparse.csr_array(rounded_matrix(each.emissions)) for each in system.dynamics]
        # As (action, state) × arrivals.
        self._transitions = sparse.block_diag(transitions, "csr")
        # Both as arrivals × observations. The second is weighted by the final vector, to give predictions.
        self._emissions = sparse.vstack(emissions, "csr")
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
        if len(episodes):  # SciPy answers an empty index with a sparse array
            weights = weights * self._emissions[arrivals.indices, observations[episodes]]
        chances = np.bincount(episodes, weights * self._final[targets], len(letters))
        is_impossible = chances == 0
        # The row of an impossible step is emptied, and then gets its old state back.
        weights = weights / np.where(is_impossible, np.inf, chances)[episodes]
        moved = sparse.csr_array((weights, targets, arrivals.indptr), shape=states.shape)
        moved.eliminate_zeros()
        if is_impossible.any():
            moved += sparse.diags_array(is_impossible.astype(float)) @ states
        return moved

    def _arrivals(self, states: sparse.csr_array, actions: Indices) -> sparse.csr_array:
        """Each state times the transitions of its own action, as states × arrivals."""
        # Moving a row to its action's columns makes it meet only that action's block of the transitions.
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
    sparse_work = _SPARSE_STEP_COST + _SPARSE_ENTRY_COST * entries_per_action
    if dense_work <= sparse_work and dense_work * len(model.alphabet) <= _MAX_ARRAY_ENTRIES:
        return DenseFilter(FloatSystem.from_system(model))
    return SparseFilter(model)


def draw(distributions: Floats, random: np.random.Generator) -> Indices:
    """A random column for each row, drawn in proportion to the row's entries."""
    sums = distributions.cumsum(axis=1)
    points = random.random((len(sums), 1)) * sums[:, -1:]
    drawn: Indices = (sums[:, :-1] <= points).sum(axis=1)
    return drawn


def _states_after(state: Floats, matrices: Sequence[Floats], final: Floats) -> Floats:
    """The state after each matrix in turn. A matrix that leaves it no probability is skipped."""
    states = np.empty((len(matrices), len(state)))
    for index, matrix in enumerate(matrices):
        moved = state.dot(matrix)
        if chance := moved.dot(final):
            state = moved / chance
        states[index] = state
    return states
