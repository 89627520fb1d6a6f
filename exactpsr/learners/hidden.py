"""A model with hidden states, and the forward and backward passes that score it on a log.

Episodes are cut into pieces, and thousands of pieces advance together. At each step they are sorted by
action, so a step costs one matrix product for each action.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array

from exactpsr.algebra.sparse import Floats, Indices
from exactpsr.model.logs import Episodes

Singles: TypeAlias = NDArray[np.float32]

PIECE_STEPS = 64
# No chance is smaller, so no observation is impossible and single precision cannot underflow.
FLOOR = 1e-9


class Tables(NamedTuple):
    """A model's probabilities, or the expected counts of the same events. Last axes are distributions."""

    # Row 0 is the state after a reset; row 1 the state where a long episode was cut.
    starts: Floats
    # [action, state, new state]
    moves: Floats
    # [action, new state, observation]
    signals: Floats

    @property
    def states(self) -> int:
        return len(self.starts.T)

    def normalized(self, pseudocount: float = 0.0) -> Tables:
        """Counts as probabilities, with `pseudocount` spread over each row."""
        padded = (table + pseudocount / table.shape[-1] + FLOOR**2 for table in self)
        return Tables(*(np.maximum(table / table.sum(-1, keepdims=True), FLOOR) for table in padded))


class Pieces(NamedTuple):
    """Stretches of a log, by first step and length, and whether each continues an episode."""

    firsts: Indices
    lengths: Indices
    continues: Indices

    @classmethod
    def cut(cls, log: Episodes) -> Pieces:
        counts = -(-log.lengths // PIECE_STEPS)
        episodes = np.repeat(np.arange(len(counts)), counts)
        offsets = (np.arange(len(episodes)) - (np.cumsum(counts) - counts)[episodes]) * PIECE_STEPS
        firsts = (np.cumsum(log.lengths) - log.lengths)[episodes] + offsets
        return cls(firsts, np.minimum(log.lengths[episodes] - offsets, PIECE_STEPS), np.sign(offsets))

    def select(self, chosen: Indices) -> Pieces:
        return Pieces(*(column[chosen] for column in self))


class Messages(NamedTuple):
    """One row for each step of a batch. Each row of `after * future` sums to 1."""

    # The belief before the step, and after it.
    before: Singles
    after: Singles
    # By new state, the relative likelihood of the later steps, and of this observation with them.
    future: Singles
    arrival: Singles


class Batch:
    """Pieces laid out by time, and within a time by action."""

    def __init__(self, log: Episodes, pieces: Pieces) -> None:
        actions, self._observations = len(log.alphabet.actions), len(log.alphabet.observations)
        self._times: list[tuple[slice, Indices, list[tuple[int, slice]]]] = []
        letters, used = [], 0
        running = np.arange(len(pieces.firsts))
        for time in range(int(pieces.lengths.max())):
            alive = np.flatnonzero(pieces.lengths[running] > time)
            now = log.letters[pieces.firsts[running[alive]] + time]
            order = np.argsort((now // self._observations).astype(np.int16), kind="stable")
            sources, now = alive[order], now[order]
            running = running[sources]
            edges = (used + np.searchsorted(now // self._observations, np.arange(actions + 1))).tolist()
            groups = [(a, slice(low, high)) for a, (low, high) in enumerate(pairwise(edges)) if high > low]
            self._times.append((slice(used, edges[-1]), sources, groups))
            letters.append(now)
            used = edges[-1]
        self.letters = np.concatenate(letters)
        self._continues = pieces.continues
        # Where each row goes on at the next time; one past the end if its piece stops.
        self._onward = []
        for (rows, _, _), (_, sources, _) in pairwise(self._times):
            onward = np.full(rows.stop - rows.start, len(sources))
            onward[sources] = np.arange(len(sources))
            self._onward.append(onward)
        self._by_letter = csc_array(
            (np.ones(used, np.float32), self.letters.astype(np.int32), np.arange(used + 1, dtype=np.int32)),
            shape=(len(log.alphabet), used),
        )

    def __len__(self) -> int:
        return len(self.letters)

    def work(self, states: int) -> float:
        """What both passes cost, in units of roughly a nanosecond."""
        calls = sum(len(groups) + 4 for _, _, groups in self._times)
        return len(self) * (25 + 4 * states + states**2 / 16) + calls * (5000 + states**2)

    def forward(self, model: Tables, space: Messages) -> Singles:
        """The chance of each step's observation. Fills `space`, but for what `backward` adds."""
        moves = model.moves.astype(np.float32)
        signals = model.signals.transpose(0, 2, 1).reshape(-1, model.states).astype(np.float32)
        chances, ones = np.empty(len(self), np.float32), np.ones(model.states, np.float32)
        beliefs = model.starts.astype(np.float32)[self._continues]
        for rows, sources, groups in self._times:
            # Indices are in range; any mode but "raise" spares `take` a buffer.
            beliefs.take(sources, 0, space.before[rows], "clip")
            for action, group in groups:
                np.dot(space.before[group], moves[action], space.after[group])
            beliefs, weights = space.after[rows], space.arrival[rows]
            signals.take(self.letters[rows], 0, weights, "clip")
            np.dot(beliefs * weights, ones, chances[rows])
            weights *= np.reciprocal(chances[rows])[:, None]
            beliefs *= weights
        return chances

    def backward(self, model: Tables, space: Messages) -> Tables:
        """The expected counts. Follows `forward` on the same `space`."""
        reverse = np.ascontiguousarray(model.moves.transpose(0, 2, 1), np.float32)
        flows = np.zeros_like(model.moves)
        later = np.empty((len(self._continues) + 1, model.states), np.float32)
        space.future[self._times[-1][0]] = 1
        for time, (rows, _, groups) in reversed(list(enumerate(self._times))):
            space.arrival[rows] *= space.future[rows]
            for action, group in groups:
                flows[action] += space.before[group].T @ space.arrival[group]
                np.dot(
                    space.arrival[group],
                    reverse[action],
                    later[group.start - rows.start : group.stop - rows.start],
                )
            if time:
                later[rows.stop - rows.start] = 1
                later.take(self._onward[time - 1], 0, space.future[self._times[time - 1][0]], "clip")
        kinds = np.eye(2, dtype=np.float32)[self._continues[self._times[0][1]]]
        seen = self._by_letter @ (space.after * space.future)
        return Tables(
            model.starts * (kinds.T @ later[:-1]),
            model.moves * flows,
            seen.reshape(-1, self._observations, model.states).transpose(0, 2, 1).astype(np.float64),
        )


def spaces(batches: Sequence[Batch], states: int) -> Iterator[tuple[Batch, Messages]]:
    """Each batch with room for its messages, which the next batch reuses."""
    room = np.empty((4, max(map(len, batches)), states), np.float32)
    for batch in batches:
        yield batch, Messages(*room[:, : len(batch)])


def expect(model: Tables, batches: Sequence[Batch]) -> tuple[float, Tables]:
    """The log-likelihood and the expected counts."""
    likelihood, totals = 0.0, Tables(*map(np.zeros_like, model))
    for batch, space in spaces(batches, model.states):
        likelihood += float(np.log(batch.forward(model, space)).sum(dtype=np.float64))
        for total, counts in zip(totals, batch.backward(model, space), strict=True):
            total += counts
    return likelihood, totals
