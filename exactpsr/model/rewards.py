"""Rewards, kept as the rules that state them: a full table R[a][s][s'][o] would dwarf the model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from exactpsr.algebra.sparse import ZERO, Indices, Scalar, Vector
from exactpsr.model.dynamics import Dynamics

ANY = -1


@dataclass(frozen=True, eq=False)
class Rewards:
    """Rule `i` gives `values[codes[i]]` to the steps that match `patterns[i]`.

    A pattern is (action, state, new state, observation), each an index or `ANY`. The last rule that
    matches wins, and a step that none matches has reward 0. Costs are stored negated.
    """

    patterns: Indices
    codes: Indices
    values: Sequence[Scalar]

    def on_paths(self, action: int, dynamics: Dynamics) -> tuple[Indices, Indices, Indices]:
        """`dynamics.paths()`, and for each path its reward as an index into `[*values, 0]`."""
        moves, emissions = dynamics.paths()
        steps = np.column_stack(
            [
                np.full(len(moves), action),
                dynamics.transitions.rows[moves],
                dynamics.targets[dynamics.transitions.columns[moves]],
                dynamics.emissions.columns[emissions],
            ]
        )
        return moves, emissions, np.append(self.codes, len(self.values))[last_match(self.patterns, steps)]

    def expected(self, action: int, dynamics: Dynamics) -> Vector:
        """The expected reward of `action` in each state."""
        moves, emissions, rewards = self.on_paths(action, dynamics)
        values = [*self.values, ZERO]
        paid = np.array([bool(value) for value in values])[rewards]
        transitions, chances = dynamics.transitions, dynamics.emissions
        moves, emissions = moves[paid], emissions[paid]
        parts = (transitions.rows[moves], transitions.codes[moves], chances.codes[emissions], rewards[paid])
        total: Vector = {}
        for state, move, chance, reward in zip(*(part.tolist() for part in parts), strict=True):
            gain = transitions.values[move] * chances.values[chance] * values[reward]
            total[state] = total.get(state, ZERO) + gain
        return {state: value for state, value in total.items() if value}


def last_match(patterns: Indices, cells: Indices) -> Indices:
    """For each row of `cells`, the index of the last row of `patterns` that matches it, or -1."""
    winners = np.full(len(cells), -1)
    if not len(cells) or not len(patterns):
        return winners
    sizes = np.maximum(patterns.max(axis=0), cells.max(axis=0)) + 1
    strides = np.cumprod(sizes) // sizes
    bits = 1 << np.arange(patterns.shape[1])
    shapes = (patterns != ANY) @ bits
    for shape in set(shapes.tolist()):
        rules = np.flatnonzero(shapes == shape)
        weights = strides * (shape & bits > 0)
        keys = patterns[rules] @ weights
        order = np.argsort(keys, kind="stable")
        wanted = cells @ weights
        found = order[np.searchsorted(keys[order], wanted, side="right") - 1]
        winners = np.maximum(winners, np.where(keys[found] == wanted, rules[found], -1))
    return winners
