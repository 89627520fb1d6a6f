"""Rewards, kept as the rules that state them: a full table R[a][s][s'][o] would dwarf the model."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from exactpsr.algebra.sparse import ZERO, Indices, Scalar, SparseMatrix, Vector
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

    @classmethod
    def by_state(cls, vectors: Sequence[Vector]) -> Rewards:
        """From each action's reward in each state. A PSR's rewards always have this form."""
        table = SparseMatrix.from_rows(vectors, 1 + max((max(row, default=0) for row in vectors), default=0))
        patterns = np.full((len(table.codes), 4), ANY)
        patterns[:, 0], patterns[:, 1] = table.rows, table.columns
        return cls(patterns, table.codes, table.values)

    def of_action(self, action: int) -> Vector:
        """The vector that `by_state` was given for `action`."""
        own = self.patterns[:, 0] == action
        entries = zip(self.patterns[own, 1].tolist(), self.codes[own].tolist(), strict=True)
        return {state: self.values[code] for state, code in entries if self.values[code]}

    def overridden(self, patterns: ArrayLike, value: Scalar) -> Rewards:
        """These rewards, but with `value` on the steps that match one of `patterns`."""
        added = np.asarray(patterns, dtype=np.int64).reshape(-1, 4)
        codes = np.append(self.codes, np.full(len(added), len(self.values)))
        return Rewards(np.vstack([self.patterns, added]), codes, [*self.values, value])

    def only(self, is_kept: NDArray[np.bool_]) -> Rewards:
        """Some of the rules."""
        used, codes = np.unique(self.codes[is_kept], return_inverse=True)
        return Rewards(self.patterns[is_kept], codes, [self.values[code] for code in used.tolist()])

    def times(self, factor: Scalar) -> Rewards:
        return Rewards(self.patterns, self.codes, [value * factor for value in self.values])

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
    for rules, rule_keys, cell_keys in wildcard_groups(patterns, cells):
        order = np.argsort(rule_keys, kind="stable")
        found = order[np.searchsorted(rule_keys[order], cell_keys, side="right") - 1]
        winners = np.maximum(winners, np.where(rule_keys[found] == cell_keys, rules[found], -1))
    return winners


def wildcard_groups(patterns: Indices, cells: Indices) -> Iterator[tuple[Indices, Indices, Indices]]:
    """For each group of patterns with the same wildcards: their indices, their keys, and the cells' keys.

    A pattern of the group matches a cell just when their keys are equal.
    """
    sizes = np.maximum(patterns.max(axis=0, initial=0), cells.max(axis=0, initial=0)) + 1
    bits = 1 << np.arange(patterns.shape[1])
    shapes = (patterns != ANY) @ bits
    for shape in np.unique(shapes):
        rules, named = np.flatnonzero(shapes == shape), shape & bits > 0
        widths = np.where(named, sizes, 1)
        if math.prod(widths.tolist()) < 2**63:
            weights = np.cumprod(widths) // widths * named
            yield rules, patterns[rules] @ weights, cells @ weights
        else:
            _, keys = np.unique(np.vstack([patterns[rules], cells])[:, named], axis=0, return_inverse=True)
            yield rules, keys.ravel()[: len(rules)], keys.ravel()[len(rules) :]
