"""Rewards, kept as the rules that state them: a full table `R[a][s][s'][o]` would dwarf the model.

A *rule* is a pattern with a reward, as a line `R: listen : * : * : * -1` of a `.pomdp` file is.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from exactpsr.algebra.sparse import ZERO, Indices, Scalar, SparseMatrix, Vector
from exactpsr.model.dynamics import Dynamics

# The wildcard in a pattern.
ANY = -1


@dataclass(frozen=True, eq=False)
class Rewards:
    """Rule `i` gives `values[codes[i]]` to the steps that match `patterns[i]`.

    A pattern is (action, state, new state, observation), each an index or `ANY`. The last rule that
    matches wins, and a step that none matches has reward 0. Costs are stored negated.
    """

    patterns: Indices  # [rule, 4]
    codes: Indices  # [rule]
    values: Sequence[Scalar]

    @classmethod
    def by_state(cls, vectors: Sequence[Vector]) -> Rewards:
        """From each action's reward in each state. A PSR's rewards always have this form."""
        table = SparseMatrix.from_rows(vectors, 1 + max((max(row, default=0) for row in vectors), default=0))
        patterns = np.full((len(table.codes), 4), ANY)
        patterns[:, 0], patterns[:, 1] = table.rows, table.columns
        return cls(patterns, table.codes, table.values)

    def of_action(self, action: int) -> Vector:
        """An action's reward in each state, for rewards that were made by `by_state`."""
        own = self.patterns[:, 0] == action
        entries = zip(self.patterns[own, 1].tolist(), self.codes[own].tolist(), strict=True)
        return {state: self.values[code] for state, code in entries if self.values[code]}

    def overridden(self, patterns: ArrayLike, value: Scalar) -> Rewards:
        """These rewards, but with `value` on the steps that match one of `patterns`."""
        added = np.asarray(patterns, dtype=np.int64).reshape(-1, 4)
        codes = np.append(self.codes, np.full(len(added), len(self.values)))
        return Rewards(np.vstack([self.patterns, added]), codes, [*self.values, value])

    def only(self, is_kept: NDArray[np.bool_]) -> Rewards:
        """The rules that `is_kept` marks."""
        used, codes = np.unique(self.codes[is_kept], return_inverse=True)
        return Rewards(self.patterns[is_kept], codes, [self.values[code] for code in used.tolist()])

    def times(self, factor: Scalar) -> Rewards:
        """These rewards, each multiplied by `factor`."""
        return Rewards(self.patterns, self.codes, [value * factor for value in self.values])

    def on_paths(self, action: int, dynamics: Dynamics) -> tuple[Indices, Indices, Indices]:
        """Every way to take a step with the action, and what it pays.

        A *way* is a state, a new state and an observation that can occur together. The three arrays have an
        item for each way: the index of its entry in `dynamics.transitions` (T), that of its entry in
        `dynamics.emissions` (O), and its reward as an index into `[*values, 0]`.
        """
        moves, emissions = dynamics.paths()
        # Each way in the form of a pattern: action, state, new state, observation.
        steps = np.column_stack(
            [
                np.full(len(moves), action),
                dynamics.transitions.rows[moves],
                dynamics.targets[dynamics.transitions.columns[moves]],
                dynamics.emissions.columns[emissions],
            ]
        )
        # The -1 of a step that no rule matches picks the appended code, which is that of 0.
        return moves, emissions, np.append(self.codes, len(self.values))[last_match(self.patterns, steps)]

    def expected(self, action: int, dynamics: Dynamics) -> Vector:
        """The action's expected reward in each state: the sum of `T × O × R` over the ways to step."""
        T, O, amounts = dynamics.transitions, dynamics.emissions, [*self.values, ZERO]
        moves, emissions, rewards = self.on_paths(action, dynamics)
        pays = np.array([bool(amount) for amount in amounts])[rewards]
        # For each way that pays: its state, and the index of each factor in its own list of values.
        columns = (T.rows[moves], T.codes[moves], O.codes[emissions], rewards)
        total: Vector = {}
        for state, t, o, r in zip(*(column[pays].tolist() for column in columns), strict=True):
            total[state] = total.get(state, ZERO) + T.values[t] * O.values[o] * amounts[r]
        return {state: value for state, value in total.items() if value}


def last_match(patterns: Indices, cells: Indices) -> Indices:
    """For each row of `cells`, the index of the last row of `patterns` that matches it, or -1.

    A pattern matches a cell if each of its items is the cell's or `ANY`.
    """
    winners = np.full(len(cells), -1)
    for rules, rule_keys, cell_keys in wildcard_groups(patterns, cells):
        # The sort is stable, so of rules with equal keys the search finds the last.
        order = np.argsort(rule_keys, kind="stable")
        nearest = order[np.searchsorted(rule_keys[order], cell_keys, side="right") - 1]
        winners = np.maximum(winners, np.where(rule_keys[nearest] == cell_keys, rules[nearest], -1))
    return winners


def wildcard_groups(patterns: Indices, cells: Indices) -> Iterator[tuple[Indices, Indices, Indices]]:
    """Group the patterns by where their wildcards are, so that matching becomes a comparison of integers.

    For each group it gives the indices of its patterns, a *key* for each of those, and a key for each cell.
    A group *names* the columns where it has no wildcard. A key stands for a row's items in those columns, so
    a match is just a pair of equal keys: the pattern (2, ANY) and the cell (2, 7) both have the key 2.
    """
    sizes = np.maximum(patterns.max(axis=0, initial=0), cells.max(axis=0, initial=0)) + 1
    # A pattern's group is a number with a bit for each column that it names.
    column_bits = 1 << np.arange(patterns.shape[1])
    group_of = (patterns != ANY) @ column_bits
    for group in np.unique(group_of):
        rules, is_named = np.flatnonzero(group_of == group), (group & column_bits) > 0
        radices = np.where(is_named, sizes, 1)
        if math.prod(radices.tolist()) < 2**63:
            # The named items are the digits of the key.
            place_values = np.cumprod(radices) // radices * is_named
            yield rules, patterns[rules] @ place_values, cells @ place_values
        else:
            # Such keys would overflow, so the distinct rows are numbered, which is slower.
            _, keys = np.unique(np.vstack([patterns[rules], cells])[:, is_named], axis=0, return_inverse=True)
            yield rules, keys.ravel()[: len(rules)], keys.ravel()[len(rules) :]
