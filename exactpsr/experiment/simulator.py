"""A simulator with reset, which runs many episodes side by side."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence

import numpy as np

from exactpsr.algebra.sparse import Indices, SparseMatrix
from exactpsr.model.logs import Episodes
from exactpsr.model.system import LinearSystem

# A draw is an integer of this many bits, so that it shares an int64 with its row and nothing is rounded.
_DRAW_BITS = 36
# With fewer episodes than this, NumPy's cost per call outweighs its speed per item.
_FEW_EPISODES = 16


class _Lottery:
    """The rows of several stochastic matrices, one under another, ready to be drawn from."""

    def __init__(self, matrices: Sequence[SparseMatrix]) -> None:
        self.first_rows = np.cumsum([0] + [matrix.shape[0] for matrix in matrices])
        self.columns = np.concatenate([matrix.columns for matrix in matrices])
        bounds = []
        for first_row, matrix in zip(self.first_rows, matrices, strict=False):
            sums = np.concatenate([[0], np.cumsum(matrix.rounded_entries())])
            before, after = (sums[np.searchsorted(matrix.rows, matrix.rows, s)] for s in ("left", "right"))
            shares = np.rint((sums[1:] - before) / (after - before) * 2**_DRAW_BITS).astype(np.int64)
            bounds.append(((first_row + matrix.rows) << _DRAW_BITS) + shares)
        self.bounds = np.concatenate(bounds)

    def tickets(self, matrices: Indices, random: np.random.Generator) -> Indices:
        """One draw for each of `matrices`, good for any row of it."""
        tickets: Indices = random.integers(2**_DRAW_BITS, size=matrices.shape)
        tickets += self.first_rows[matrices] << _DRAW_BITS
        return tickets

    def entries(self, rows: Indices, tickets: Indices) -> Indices:
        return np.searchsorted(self.bounds, (rows << _DRAW_BITS) + tickets, "right")


class Simulator:
    """Calling it with actions (episodes × steps) runs each row from a reset and returns the observations."""

    def __init__(self, system: LinearSystem, random: np.random.Generator) -> None:
        system.require_numbers("simulating")
        system.require_hidden_states("simulating")
        self._random = random
        self._start = _Lottery([SparseMatrix.from_rows([system.start], len(system.states))])
        self._moves = _Lottery([dynamics.transitions for dynamics in system.dynamics])
        self._signals = _Lottery([dynamics.emissions for dynamics in system.dynamics])
        self._targets = np.concatenate([each.targets[each.transitions.columns] for each in system.dynamics])

    def __call__(self, actions: Indices) -> Indices:
        zeros = np.zeros(len(actions), dtype=np.int64)
        states = self._start.columns[self._start.entries(zeros, self._start.tickets(zeros, self._random))]
        arrivals = self._moves.columns[self._walk(states, self._moves.tickets(actions, self._random))]
        tickets = self._signals.tickets(actions, self._random)
        return self._signals.columns[self._signals.entries(arrivals, tickets)]

    def _walk(self, states: Indices, tickets: Indices) -> Indices:
        """The transition that each ticket wins, which depends on where the one before led."""
        moves = np.empty_like(tickets)
        if len(states) >= _FEW_EPISODES:
            for step in range(tickets.shape[1]):
                moves[:, step] = self._moves.entries(states, tickets[:, step])
                states = self._targets[moves[:, step]]
            return moves
        bounds, targets = self._moves.bounds.data, self._targets.data
        for state, drawn, won in zip(states.tolist(), tickets, moves, strict=True):
            for step, ticket in enumerate(drawn.data):
                won[step] = move = bisect_right(bounds, (state << _DRAW_BITS) + ticket)
                state = targets[move]
        return moves


def random_episodes(
    system: LinearSystem, steps: int, episode_length: int, random: np.random.Generator
) -> Episodes:
    """Uniformly random actions. The last episode is cut short if `steps` ends inside it."""
    length = min(episode_length, steps)
    episodes = -(-steps // length)
    simulator = Simulator(system, random)
    actions = random.integers(len(system.actions), size=(episodes, length))
    letters = simulator(actions) + actions * len(system.observations)
    lengths = np.minimum(length, steps - length * np.arange(episodes))
    return Episodes(system.alphabet, letters.ravel()[:steps], lengths)
