"""Following a model in floating point along many episodes at once, and predicting each observation."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

import numpy as np
from scipy import sparse

from exactpsr.algebra.sparse import Floats, Indices, SparseMatrix
from exactpsr.model.alphabet import Alphabet
from exactpsr.model.floats import FloatSystem, rounded_vector
from exactpsr.model.logs import Episodes
from exactpsr.model.system import LinearSystem, require_numbers

# One row for each episode.
States = TypeVar("States", Floats, sparse.csr_array)

# Episodes go side by side in groups that fit the processor's cache or, for large models, memory.
_GROUP_EPISODES, _GROUP_ENTRIES = 4096, 2**24
# With fewer episodes than this, NumPy's cost per call outweighs its speed per item.
_FEW_EPISODES = 8
# One NumPy call costs about as much as copying this many floats.
_CALL_ENTRIES = 2_500
# Multiplying by every matrix beats sorting the rows, up to this many entries in all the matrices.
_ALL_AT_ONCE_ENTRIES = 600
# A long episode of a model this small is cut into pieces, which go side by side.
SMALL_DIMENSION = 24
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
        return max(1, min(_GROUP_EPISODES, _GROUP_ENTRIES // width))

    def follow(self, episodes: Episodes) -> Iterator[tuple[Indices, States]]:
        """The states before all the steps, in batches, each with its positions in `episodes.letters`."""
        firsts = np.cumsum(episodes.lengths) - episodes.lengths
        longest_first = np.argsort(-episodes.lengths, kind="stable")
        for at in range(0, len(firsts), self.group_size):
            group = longest_first[at : at + self.group_size]
            yield from self._follow(
                episodes.letters, self.start(len(group)), firsts[group], episodes.lengths[group]
            )

    def predictions(
        self, episodes: Episodes, watch: Callable[[Indices, States], None] | None = None
    ) -> Floats:
        """The prediction before each step, as steps × observations. `watch` sees what `follow` gives."""
        width = len(self.alphabet.observations)
        actions, predictions = episodes.letters // width, np.empty((len(episodes), width))
        for positions, states in self.follow(episodes):
            put_rows(predictions, positions, self.predict(states, actions[positions]))
            if watch:
                watch(positions, states)
        return predictions

    def _follow(
        self, letters: Indices, states: States, firsts: Indices, lengths: Indices
    ) -> Iterator[tuple[Indices, States]]:
        """The same from given states, for episodes in order of falling length."""
        for step, running in enumerate(np.searchsorted(-lengths, -np.arange(lengths[0])).tolist()):
            if running < states.shape[0]:
                states = states[:running]
            positions = firsts[:running] + step
            yield positions, states
            states = self.advance(states, letters[positions])


class DenseFilter(Filter[Floats]):
    """Holds a square matrix for each letter."""

    def __init__(self, model: FloatSystem) -> None:
        self.alphabet, self.dimension = model.alphabet, len(model.final)
        self.signed = any(part.min() < 0 for part in (model.initial, model.operators, model.final))
        self._initial, self._final = model.initial, model.final
        self._operators = model.operators.reshape(-1, self.dimension, self.dimension)
        self._chances = np.ascontiguousarray((model.operators @ model.final).swapaxes(1, 2))

    def start(self, episodes: int) -> Floats:
        return np.tile(self._initial, (episodes, 1))

    def predict(self, states: Floats, actions: Indices) -> Floats:
        return row_products(states, self._chances, actions)

    def advance(self, states: Floats, letters: Indices) -> Floats:
        moved = row_products(states, self._operators, letters)
        chances = moved @ self._final
        if not chances.all():
            surprised = chances == 0
            moved[surprised], chances[surprised] = states[surprised], 1
        moved /= chances[:, None]
        return moved

    def _follow(
        self, letters: Indices, states: Floats, firsts: Indices, lengths: Indices
    ) -> Iterator[tuple[Indices, Floats]]:
        # The few episodes that outlast the others finish one by one.
        few = _FEW_EPISODES * (8 if self.dimension <= SMALL_DIMENSION and lengths[0] > 10_000 else 1)
        shared = int(lengths[few]) if len(lengths) > few else 0
        for positions, states in super()._follow(letters, states, firsts, np.minimum(lengths, shared + 1)):  # noqa: B020
            yield positions, states
        window = _GROUP_ENTRIES // (16 * self.dimension)
        for state, first, length in zip(states, firsts.tolist(), lengths.tolist(), strict=False):
            for at in range(first + shared, first + length - 1, window):
                run = letters[at : min(at + window, first + length - 1)]
                following = self._in_pieces(state, run)
                state = following[-1]
                yield at + 1 + np.arange(len(run)), following

    def _in_pieces(self, state: Floats, letters: Indices) -> Floats:
        """The state after each step of one run. Products of operators give the start of each piece."""
        length = math.isqrt(len(letters) // 8)
        if self.dimension > SMALL_DIMENSION or length < _FEW_EPISODES:
            return self._step_by_step(state, letters)
        pieces = letters[: len(letters) // length * length].reshape(-1, length)
        with np.errstate(all="ignore"):
            products = self._operators[pieces[:, 0]]
            for step in range(1, length):
                products = products @ self._operators[pieces[:, step]]
                if step % 16 == 0:
                    products /= np.abs(products).max(axis=(1, 2), keepdims=True)
            starts = np.vstack([state, _rescaled_products(state, products, self._final)])
            states, following = starts[:-1], np.empty((*pieces.shape, self.dimension))
            for step in range(length):
                following[:, step] = states = self.advance(states, pieces[:, step])
            # Products can underflow or cancel, and know nothing of surprises: each piece must meet the next.
            met = np.allclose(states, starts[1:], rtol=1e-12, atol=1e-14 if self.signed else 0)
        if not met:
            return self._step_by_step(state, letters)
        rest = self._step_by_step(states[-1], letters[pieces.size :])
        return np.vstack([following.reshape(-1, self.dimension), rest])

    def _step_by_step(self, state: Floats, letters: Indices) -> Floats:
        operators = list(self._operators)
        return _rescaled_products(state, [operators[letter] for letter in letters.tolist()], self._final)


class SparseFilter(Filter[sparse.csr_array]):
    """Holds sparse transitions and emissions, so a step's cost follows the states that are possible."""

    def __init__(self, system: LinearSystem) -> None:
        self.alphabet, self.dimension = system.alphabet, len(system.states)
        initial, final = (rounded_vector(vector, self.dimension) for vector in (system.start, system.final))
        self._initial, self._final = sparse.csr_array(initial[None]), final
        self._moves = sparse.block_diag([rounded_sparse(each.transitions) for each in system.dynamics], "csr")
        self._emissions = sparse.vstack([rounded_sparse(each.emissions) for each in system.dynamics], "csr")
        self._targets = np.concatenate([each.targets for each in system.dynamics])
        self._chances = sparse.diags_array(final[self._targets]) @ self._emissions
        self.signed = any(
            (part < 0).any() for part in (initial, final, self._moves.data, self._emissions.data)
        )

    def start(self, episodes: int) -> sparse.csr_array:
        return self._initial[np.zeros(episodes, dtype=np.int64)]

    def predict(self, states: sparse.csr_array, actions: Indices) -> Floats:
        predictions: Floats = (self._arrivals(states, actions) @ self._chances).toarray()
        return predictions

    def advance(self, states: sparse.csr_array, letters: Indices) -> sparse.csr_array:
        actions, observations = np.divmod(letters, len(self.alphabet.observations))
        arrivals = self._arrivals(states, actions)
        rows = np.repeat(np.arange(len(letters)), np.diff(arrivals.indptr))
        targets, weights = self._targets[arrivals.indices], arrivals.data
        if len(rows):
            weights = weights * self._emissions[arrivals.indices, observations[rows]]
        chances = np.bincount(rows, weights * self._final[targets], len(letters))
        weights = weights / np.where(chances, chances, np.inf)[rows]
        moved = sparse.csr_array((weights, targets, arrivals.indptr), shape=states.shape)
        moved.eliminate_zeros()
        if not chances.all():
            moved += sparse.diags_array(1.0 * (chances == 0)) @ states
        return moved

    def _arrivals(self, states: sparse.csr_array, actions: Indices) -> sparse.csr_array:
        columns = states.indices + np.repeat(actions * self.dimension, np.diff(states.indptr))
        placed = (states.data, columns.astype(self._moves.indices.dtype), states.indptr.astype(np.int32))
        arrivals: sparse.csr_array = (
            sparse.csr_array(placed, (len(actions), self._moves.shape[0])) @ self._moves
        )
        return arrivals


AnyFilter = DenseFilter | SparseFilter


def filter_of(model: LinearSystem | FloatSystem) -> AnyFilter:
    """The faster filter for the model."""
    if isinstance(model, FloatSystem):
        return DenseFilter(model)
    require_numbers(model, "running a model")
    cells = len(model.states) ** 2
    filled = sum(len(each.transitions.codes) for each in model.dynamics) / len(model.actions)
    # BLAS does about 100 multiplications in the time of one sparse one.
    if cells <= 10_000 + 100 * filled and cells * len(model.alphabet) <= _GROUP_ENTRIES:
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


def row_products(rows: Floats, matrices: Floats, choices: Indices) -> Floats:
    """Each row times the matrix that it chooses: `rows[i] @ matrices[choices[i]]`."""
    if len(rows) * matrices[0].size <= _CALL_ENTRIES * min(len(matrices), len(rows)):
        stacked: Floats = rows[:, None] @ matrices.take(choices, axis=0)
        return stacked[:, 0]
    if matrices.size <= _ALL_AT_ONCE_ENTRIES:
        every: Floats = (rows @ np.hstack(list(matrices))).reshape(-1, matrices.shape[2])
        return every.take(np.arange(len(rows)) * len(matrices) + choices, axis=0)
    # NumPy sorts short integers in linear time.
    order = np.argsort(choices.astype(np.min_scalar_type(len(matrices))), kind="stable")
    counts = np.bincount(choices)
    used = np.flatnonzero(counts)
    grouped, products, first = rows.take(order, axis=0), np.empty((len(rows), matrices.shape[2])), 0
    for choice, last in zip(used.tolist(), counts[used].cumsum().tolist(), strict=True):
        np.dot(grouped[first:last], matrices[choice], out=products[first:last])
        first = last
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    return products.take(places, axis=0)


def put_rows(table: Floats, positions: Indices, rows: Floats) -> None:
    """`table[positions] = rows`, several times as fast, by moving each row as one item."""
    whole_row = np.dtype((np.void, table[0].nbytes))
    table.view(whole_row)[:, 0][positions] = np.ascontiguousarray(rows).view(whole_row)[:, 0]


def rounded_sparse(matrix: SparseMatrix) -> sparse.csr_array:
    """The exact matrix in floats."""
    cells = matrix.rows.astype(np.int32), matrix.columns.astype(np.int32)
    return sparse.csr_array((matrix.rounded_entries(), cells), shape=matrix.shape)


def _rescaled_products(state: Floats, matrices: list[Floats] | Floats, final: Floats) -> Floats:
    """The state after each matrix in turn. A matrix that leaves it no probability is skipped."""
    states = np.empty((len(matrices), len(state)))
    for index, matrix in enumerate(matrices):
        moved = state.dot(matrix)
        if chance := moved.dot(final):
            state = moved / chance
        states[index] = state
    return states
