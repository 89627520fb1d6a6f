"""A model with hidden states, and the forward and backward passes that score it on a log.

Hundreds of episodes advance together. At each time they are sorted by action and observation, so a time
costs one matrix product for each transition matrix.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array

from exactpsr.algebra.sparse import Floats, Indices
from exactpsr.model.logs import Episodes

Singles: TypeAlias = NDArray[np.float32]
EmissionForm: TypeAlias = Literal["shared", "pomdp", "joint"]

# No probability is smaller, so no observation is impossible and single precision cannot underflow.
FLOOR = 1e-9
# An episode is not cut into shorter pieces than this, since a dependence that spans a cut is lost.
_MIN_PIECE_STEPS = 64
# With more pieces side by side, the messages of one time would not fit in the processor's cache.
_MAX_PIECES_PER_BATCH = 2_000


class EventTables(NamedTuple):
    """A model's probabilities, or the expected counts of the same events. Last axes are distributions.

    The shapes tell three forms apart. Each can express all that the one before it can:

    ========  ===================================  ================================
    form      transitions                          emissions
    ========  ===================================  ================================
    shared    [action, state, new state]           [1, new state, observation]
    POMDP     [action, state, new state]           [action, new state, observation]
    joint     [action, state, (observation, new)]  [1, new state, 1], all ones
    ========  ===================================  ================================
    """

    # The state after a reset, in a row for each first observation. The last row is where an episode was cut.
    starts: Floats
    transitions: Floats
    emissions: Floats

    @property
    def states(self) -> int:
        return len(self.starts.T)

    @property
    def parameters(self) -> int:
        return sum(table.size for table in self)

    @property
    def visits(self) -> Floats:
        """How many steps begin in each state, if these are counts."""
        visits: Floats = self.transitions.sum((0, 2))
        return visits

    @property
    def is_joint(self) -> bool:
        return bool(self.transitions.shape[-1] > self.states)

    @property
    def matrices(self) -> Floats:
        """The transitions as [action, observation or 1, state, new state]."""
        return self.transitions.reshape(len(self.transitions), self.states, -1, self.states).swapaxes(1, 2)

    def operators(self) -> Floats:
        """The probability of an observation and a new state, as [action, observation, state, new state]."""
        return np.multiply(self.matrices, self.emissions.swapaxes(1, 2)[:, :, None], order="C")

    def normalized(self, pseudocount: float = 0.0) -> EventTables:
        """Counts as probabilities, with `pseudocount` spread over each row."""
        # The tiny further count makes a row without counts uniform, where it would be 0 / 0.
        padded = (table + (pseudocount / table.shape[-1] + FLOOR**2) for table in self)
        return EventTables(*(np.maximum(as_distributions(table), FLOOR) for table in padded))


def as_distributions(table: NDArray[Any]) -> Floats:
    """The table with each row, along its last axis, scaled to sum to 1."""
    scaled: Floats = table / table.sum(-1, keepdims=True)
    return scaled


def as_transitions(matrices: NDArray[Any]) -> Floats:
    """The inverse of `EventTables.matrices`."""
    return matrices.swapaxes(1, 2).reshape(len(matrices), matrices.shape[2], -1)


def start_rows(log: Episodes) -> Indices:
    """The row of `EventTables.starts` in which each episode begins."""
    if log.first_observations is None:
        return np.zeros_like(log.lengths)
    return np.unique(log.first_observations, return_inverse=True)[1]


class Pieces(NamedTuple):
    """Stretches of a log: the first step and the length of each, and its row of `EventTables.starts`."""

    firsts: Indices
    lengths: Indices
    start_rows: Indices

    @classmethod
    def cut(cls, log: Episodes, length: int) -> Pieces:
        """The log's episodes, with those of over four times `length` steps cut into pieces of `length`."""
        strides = np.where(log.lengths > 4 * length, length, log.lengths)
        counts = (log.lengths + strides - 1) // strides
        # For each piece, its episode and the number of that episode's steps before it.
        episodes = np.repeat(np.arange(len(counts)), counts)
        first_pieces = np.cumsum(counts) - counts
        offsets = (np.arange(len(episodes)) - first_pieces[episodes]) * strides[episodes]
        lengths = np.minimum(log.lengths[episodes] - offsets, strides[episodes])
        rows = np.where(offsets > 0, -1, start_rows(log)[episodes])
        return cls(log.starts[episodes] + offsets, lengths, rows)

    def select(self, chosen: Indices) -> Pieces:
        return Pieces(*(column[chosen] for column in self))


class Messages(NamedTuple):
    """What the two passes compute, as [step of a batch, state]. Each row of `after * future` sums to 1."""

    # The belief before the step, and after it.
    before: Singles
    after: Singles
    # For each new state, the likelihood of the later steps, relative to what the model predicted for them.
    future: Singles
    # The same for this step's observation together with the later steps.
    arrival: Singles


class Batch:
    """Pieces of a log that advance together, with a *row* for each of their steps.

    The rows hold the first step of every piece, then the second of those that have one, and so on. The rows
    of one such *time* are sorted by action and observation, so a piece changes its place from time to time.
    `letters` has each row's step.
    """

    def __init__(self, log: Episodes, pieces: Pieces) -> None:
        self._shape = len(log.alphabet.actions), len(log.alphabet.observations)
        self._start_rows = pieces.start_rows
        # For each time: its rows, and the place that each one's piece had among the rows of the time before.
        # At time 0, that is its place in `pieces`.
        self._times: list[tuple[slice, Indices]] = []
        letters, used = [], 0
        # The pieces that had a step at the time before, in the order of their rows.
        running = np.arange(len(pieces.firsts))
        for time in range(int(pieces.lengths.max())):
            alive = np.flatnonzero(pieces.lengths[running] > time)
            # NumPy sorts short integers in linear time. `limits.LEARNER_STEP_KINDS` keeps letters short.
            now = log.letters[pieces.firsts[running[alive]] + time].astype(np.int16)
            order = np.argsort(now, kind="stable")
            running = running[alive[order]]
            self._times.append((slice(used, used + len(now)), alive[order]))
            letters.append(now[order])
            used += len(now)
        self.letters = np.concatenate(letters, dtype=np.intp)
        # Where each row goes on at the next time; one past the end if its piece stops.
        self._onward = []
        for (rows, _), (_, sources) in pairwise(self._times):
            onward = np.full(rows.stop - rows.start, len(sources))
            onward[sources] = np.arange(len(sources))
            self._onward.append(onward)
        # Multiplying by this adds up the rows that have the same letter.
        self._by_letter = csc_array(
            (np.ones(used, np.float32), self.letters.astype(np.int32), np.arange(used + 1, dtype=np.int32)),
            shape=(len(log.alphabet), used),
        )
        self._grouped: dict[bool, list[list[tuple[int, slice]]]] = {}

    def __len__(self) -> int:
        return len(self.letters)

    def matrix_numbers(self, joint: bool) -> Indices:
        """Which transition matrix each row uses: its letter's in the joint form, and else its action's."""
        return self.letters if joint else self.letters // self._shape[1]

    def _groups(self, joint: bool) -> list[list[tuple[int, slice]]]:
        """For each time, the number of each transition matrix that is used, and the rows that use it."""
        if joint not in self._grouped:
            numbers = self.matrix_numbers(joint)
            self._grouped[joint] = []
            for rows, _ in self._times:
                edges = [rows.start, *(rows.start + 1 + np.flatnonzero(np.diff(numbers[rows]))).tolist()]
                groups = map(slice, edges, [*edges[1:], rows.stop])
                self._grouped[joint].append(list(zip(numbers[edges].tolist(), groups, strict=True)))
        return self._grouped[joint]

    def work(self, states: int, joint: bool) -> float:
        """What both passes cost, in units of roughly a nanosecond."""
        calls = sum(map(len, self._groups(joint))) + 4 * len(self._times)
        # Both are fitted to timings: the arithmetic of one step, and the overhead of one call of NumPy.
        return len(self) * (25 + 2.5 * states + states**2 / 32) + calls * (4000 + states**2 / 2)

    def forward(self, model: EventTables, messages: Messages) -> Singles:
        """The probability of each step's observation, given its action and the piece's earlier steps.

        It fills `messages.before` and `messages.after`. In `messages.arrival` it leaves the observation's
        relative likelihood, which `backward` then multiplies by that of the future.
        """
        states, joint = model.states, model.is_joint
        matrices = list(model.matrices.astype(np.float32, order="C").reshape(-1, states, states))
        by_letter = np.broadcast_to(model.emissions.swapaxes(1, 2), (*self._shape, states))
        emissions = by_letter.astype(np.float32, order="C").reshape(-1, states)
        # A product with ones sums short rows faster than `sum` does.
        chances, ones = np.empty(len(self), np.float32), np.ones(states, np.float32)
        before, after, _, arrival = messages
        beliefs = model.starts.astype(np.float32)[self._start_rows]
        for (rows, sources), groups in zip(self._times, self._groups(joint), strict=True):
            # Indices are in range; any mode but "raise" spares `take` a buffer.
            beliefs.take(sources, axis=0, out=before[rows], mode="clip")
            for number, group in groups:
                before[group].dot(matrices[number], out=after[group])
            beliefs, weights = after[rows], arrival[rows]
            if joint:
                weights[:] = np.reciprocal(beliefs.dot(ones, out=chances[rows]))[:, None]
            else:
                emissions.take(self.letters[rows], axis=0, out=weights, mode="clip")
                weights *= np.reciprocal((beliefs * weights).dot(ones, out=chances[rows]))[:, None]
            beliefs *= weights
        return chances

    def backward(self, model: EventTables, messages: Messages) -> EventTables:
        """The expected counts. It follows `forward` on the same `messages`, and fills in the rest of them."""
        states, joint = model.states, model.is_joint
        reverse = model.matrices.swapaxes(2, 3).astype(np.float32, order="C").reshape(-1, states, states)
        # For each matrix, the sum of the outer products of `before` and `arrival`. Times a transition's
        # probability, that is its expected count. `totals` holds views of it.
        flows = np.zeros_like(reverse)
        matrices, totals, all_groups = list(reverse), list(flows), self._groups(joint)
        before, after, future, arrival = messages
        # The future of the beliefs before one time's steps, and a row of ones for the pieces that stop there.
        earlier = np.empty((len(self._start_rows) + 1, states), np.float32)
        future[self._times[-1][0]] = 1
        for time, (rows, _) in reversed(list(enumerate(self._times))):
            arrival[rows] *= future[rows]
            for number, group in all_groups[time]:
                arrived = arrival[group]
                totals[number] += before[group].T.dot(arrived)
                arrived.dot(matrices[number], out=earlier[group.start - rows.start : group.stop - rows.start])
            if time:
                earlier[rows.stop - rows.start] = 1
                previous_rows, _ = self._times[time - 1]
                earlier.take(self._onward[time - 1], axis=0, out=future[previous_rows], mode="clip")
        starts = np.zeros_like(model.starts)
        np.add.at(starts, self._start_rows[self._times[0][1]], earlier[:-1].astype(np.float64))
        transitions = model.transitions * as_transitions(np.reshape(flows, model.matrices.shape))
        if joint:
            # The transitions hold the observations, so this only counts the arrivals in each state.
            emissions = transitions.sum((0, 1)).reshape(-1, states).sum(0)[None, :, None]
        else:
            seen = (self._by_letter @ (after * future)).reshape(*self._shape, states).swapaxes(1, 2)
            emissions = seen if len(model.emissions) > 1 else seen.sum(0, keepdims=True)
        return EventTables(model.starts * starts, transitions, emissions)


def sample_batches(log: Episodes, steps: int, batch_steps: int, random: np.random.Generator) -> list[Batch]:
    """About `steps` steps of the log, in random pieces, as batches of at most about `batch_steps` steps.

    Long episodes are cut so that a batch is about as wide as it is long: NumPy is slow on narrow ones.
    """
    pieces = Pieces.cut(log, math.isqrt(max(min(steps, batch_steps), _MIN_PIECE_STEPS**2)))
    order = random.permutation(len(pieces.firsts))
    order = order[: np.searchsorted(np.cumsum(pieces.lengths[order]), steps) + 1]
    batch_steps = min(batch_steps, _MAX_PIECES_PER_BATCH * pieces.lengths.max())
    count = math.ceil(pieces.lengths[order].sum() / batch_steps)
    return [Batch(log, pieces.select(part)) for part in np.array_split(order, count)]


def with_messages(batches: Sequence[Batch], states: int) -> Iterator[tuple[Batch, Messages]]:
    """Each batch with room for its messages, which the next batch reuses."""
    room = np.empty((4, max(map(len, batches)), states), np.float32)
    for batch in batches:
        yield batch, Messages(*room[:, : len(batch)])


def expect(model: EventTables, batches: Sequence[Batch]) -> tuple[float, EventTables]:
    """The E step of expectation maximization: the log-likelihood, and the expected count of each event."""
    likelihood, totals = 0.0, EventTables(*map(np.zeros_like, model))
    for batch, messages in with_messages(batches, model.states):
        likelihood += float(np.log(batch.forward(model, messages)).sum(dtype=np.float64))
        for total, counts in zip(totals, batch.backward(model, messages), strict=True):
            total += counts
    return likelihood, totals
