"""A model with hidden states, and the forward and backward passes that score it on a log.

The model is a POMDP without rewards. The passes are those of Baum and Welch: the forward one gives the
belief at each step and the log-likelihood, and the backward one then gives the *expected counts*: how often
each start, transition and emission (an observation in a state) happened, as far as the log can tell.

The log is cut into *pieces*, which are whole episodes or parts of long ones. Hundreds of pieces advance
together in a `Batch`. At each time they are sorted by action and observation, so a time costs one matrix
product for each transition matrix. The passes use single precision, which is enough for a fit.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array

from exactpsr.algebra.sparse import Floats, Indices, spans
from exactpsr.model.logs import Episodes

Singles: TypeAlias = NDArray[np.float32]
EmissionForm: TypeAlias = Literal["shared", "pomdp", "joint"]

# No probability is smaller, so no observation is impossible and single precision cannot underflow.
FLOOR = 1e-9
# Extra counts to spread over each row when counts become a model, so that no event is ruled out for good:
# - the large one before the model's size or the sample of the log changes, which may need such events;
# - the small one only to let further fitting bring them back;
# - the tiny one for a model that is scored as it is, where each row loses about that many nats.
LARGE_PSEUDOCOUNT, SMALL_PSEUDOCOUNT, TINY_PSEUDOCOUNT = 1.0, 0.1, 0.01
# An episode is not cut into shorter pieces than this, since a dependence that spans a cut is lost.
_MIN_PIECE_STEPS = 64
# With more pieces side by side, the messages of one time would not fit in the processor's cache.
_MAX_PIECES_PER_BATCH = 2_000
# An episode is cut only if that gives more pieces than this. Fewer would save little time for what is lost.
_MIN_PIECES_PER_CUT_EPISODE = 4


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

    # The first state of a piece, as [row, state]. There is a row for each observation that a reset shows,
    # and a last one for pieces that begin inside an episode.
    starts: Floats
    transitions: Floats
    emissions: Floats

    @property
    def states(self) -> int:
        """The number of hidden states."""
        return int(self.starts.shape[1])

    @property
    def parameters(self) -> int:
        """The number of entries in all three tables."""
        return sum(table.size for table in self)

    @property
    def visits(self) -> Floats:
        """How many steps begin in each state, if these are counts."""
        visits: Floats = self.transitions.sum((0, 2))
        return visits

    @property
    def is_joint(self) -> bool:
        """Whether the transitions give the observation too."""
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
    """From [action, observation or 1, state, new state] back to the shape of `EventTables.transitions`."""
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
        """The log's episodes, with those of many times `length` steps cut into pieces of `length`."""
        # For each episode, the length of its pieces and their number.
        strides = np.where(log.lengths > _MIN_PIECES_PER_CUT_EPISODE * length, length, log.lengths)
        counts = (log.lengths + strides - 1) // strides
        # For each piece, its episode and the number of that episode's steps before it.
        episodes, places = spans(np.zeros_like(counts), counts)
        offsets = places * strides[episodes]
        lengths = np.minimum(log.lengths[episodes] - offsets, strides[episodes])
        # A piece that begins inside an episode uses the last row of the starts.
        rows = np.where(offsets > 0, -1, start_rows(log)[episodes])
        return cls(log.starts[episodes] + offsets, lengths, rows)

    def select(self, chosen: Indices) -> Pieces:
        """The pieces at these indices."""
        return Pieces(*(column[chosen] for column in self))


class Messages(NamedTuple):
    """What the two passes compute, as [step of a batch, state]. Each row of `after * future` sums to 1."""

    # The belief before the step, and after it.
    before: Singles
    after: Singles
    # For each new state, the likelihood of the later steps, relative to what the model predicted for them.
    future: Singles
    # For each new state, the relative likelihood of this step's observation together with the later steps.
    arrival: Singles


class _Time(NamedTuple):
    """The rows of a batch that hold, say, the third step of each piece."""

    rows: slice
    # For each row, the place that its piece had among the rows of the time before. At time 0, that is its
    # place among the batch's pieces.
    sources: Indices


class Batch:
    """Pieces of a log that advance together, with a *row* for each of their steps.

    The rows hold the first step of every piece, then the second of those that have one, and so on. The rows
    of one such *time* are sorted by action and observation, so a piece changes its place from time to time.
    `letters` has each row's step as one number, its *letter*.

    Pieces with the letters [5, 1], [2] and [3, 0] give the rows 2, 3, 5 at time 0, and 0, 1 at time 1. The
    `sources` of time 1 are [1, 2], since its rows go on from the 3 and the 5. `_onward[0]` is [2, 0, 1].
    """

    def __init__(self, log: Episodes, pieces: Pieces) -> None:
        self._shape = len(log.alphabet.actions), len(log.alphabet.observations)
        self._start_rows = pieces.start_rows
        self._times: list[_Time] = []
        letters, row_count = [], 0
        # The pieces that had a step at the time before, in the order of their rows.
        running = np.arange(len(pieces.firsts))
        for time in range(int(pieces.lengths.max())):
            going_on = np.flatnonzero(pieces.lengths[running] > time)
            # NumPy sorts short integers in linear time. `limits.LEARNER_STEP_KINDS` keeps letters short.
            now = log.letters[pieces.firsts[running[going_on]] + time].astype(np.int16)
            order = np.argsort(now, kind="stable")
            running = running[going_on[order]]
            self._times.append(_Time(slice(row_count, row_count + len(now)), going_on[order]))
            letters.append(now[order])
            row_count += len(now)
        self.letters = np.concatenate(letters, dtype=np.intp)
        # For each time, the reverse of the next one's `sources`: the place where each row's piece goes on. It
        # is one past the end if the piece stops.
        self._onward = []
        for (rows, _), (_, sources) in pairwise(self._times):
            onward = np.full(rows.stop - rows.start, len(sources))
            onward[sources] = np.arange(len(sources))
            self._onward.append(onward)
        # As letters × rows, with a 1 at each row's letter. So it adds up the rows that have the same letter.
        ones, columns = np.ones(row_count, np.float32), np.arange(row_count + 1, dtype=np.int32)
        self._by_letter = csc_array(
            (ones, self.letters.astype(np.int32), columns), shape=(len(log.alphabet), row_count)
        )
        # The answers of `_groups`.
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
        """What both passes cost for a model of so many states, in units of roughly a nanosecond."""
        # The two formulas are fitted to timings. They set how far a search gets, never what a fit computes.
        work_per_step = 25 + 2.5 * states + states**2 / 32
        work_per_call = 4000 + states**2 / 2
        # Each time calls NumPy for each group of its rows, and about four times for all of them.
        calls = sum(map(len, self._groups(joint))) + 4 * len(self._times)
        return len(self) * work_per_step + calls * work_per_call

    def forward(self, model: EventTables, messages: Messages) -> Singles:
        """The probability of each step's observation, given its action and the piece's earlier steps.

        It fills `messages.before` and `messages.after`. In `messages.arrival` it leaves the observation's
        relative likelihood, which `backward` then multiplies by that of the future.
        """
        states, joint = model.states, model.is_joint
        matrices = list(model.matrices.astype(np.float32, order="C").reshape(-1, states, states))
        # The chance of each letter's observation, as [letter, new state].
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
            # Bayes' rule: weigh each new state by the observation's likelihood there, over its whole chance.
            # In the joint form, the matrix has done the first half.
            beliefs, weights = after[rows], arrival[rows]
            if joint:
                weights[:] = np.reciprocal(beliefs.dot(ones, out=chances[rows]))[:, None]
            else:
                emissions.take(self.letters[rows], axis=0, out=weights, mode="clip")
                weights *= np.reciprocal((beliefs * weights).dot(ones, out=chances[rows]))[:, None]
            beliefs *= weights
        return chances

    def backward(self, model: EventTables, messages: Messages) -> EventTables:
        """The expected counts. It follows `forward` on the same `messages`, and fills in the rest of them.

        This is Baum and Welch's recursion for β, which is `future`, from the last time to the first:

            arrival = (the observation's relative likelihood) * future
            future of the step before = (the step's transition matrix) @ arrival
        """
        states, joint = model.states, model.is_joint
        transposes = model.matrices.swapaxes(2, 3).astype(np.float32, order="C").reshape(-1, states, states)
        # For each matrix, the sum of the outer products of `before` and `arrival`. Times a transition's
        # probability, that is its expected count.
        flows = np.zeros_like(transposes)
        # Lists of views are indexed faster than arrays.
        transpose_of, flow_of, all_groups = list(transposes), list(flows), self._groups(joint)
        before, after, future, arrival = messages
        # For each row of one time and each state before its step, the likelihood of that step and the later
        # ones. It is the `future` of the time before, once its rows are put in that time's order. One more
        # row serves the pieces that stop.
        earlier = np.empty((len(self._start_rows) + 1, states), np.float32)
        future[self._times[-1].rows] = 1
        for time, (rows, _) in reversed(list(enumerate(self._times))):
            arrival[rows] *= future[rows]
            for number, group in all_groups[time]:
                arrived = arrival[group]
                flow_of[number] += before[group].T.dot(arrived)
                arrived.dot(
                    transpose_of[number], out=earlier[group.start - rows.start : group.stop - rows.start]
                )
            if time:
                # The pieces that stopped at the time before have no later steps, so their future is 1.
                earlier[rows.stop - rows.start] = 1
                earlier.take(
                    self._onward[time - 1], axis=0, out=future[self._times[time - 1].rows], mode="clip"
                )
        # `earlier` is left with the likelihood of each whole piece, from each first state.
        # Times the probability of that state, it is the expected count of starts there.
        starts = np.zeros_like(model.starts)
        np.add.at(starts, self._start_rows[self._times[0].sources], earlier[:-1].astype(np.float64))
        transitions = model.transitions * as_transitions(np.reshape(flows, model.matrices.shape))
        if joint:
            # The transitions hold the observations, so this only counts the arrivals in each state.
            emissions = transitions.sum((0, 1)).reshape(-1, states).sum(0)[None, :, None]
        else:
            # `after * future` is each step's new state, given the whole piece.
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
