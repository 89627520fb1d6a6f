"""A system run by a controller: a Markov chain on the pairs of a node and a state.

A pair's value satisfies `V = r + γ P V`. The step `γ P` is kept as two factors that meet at *stations*: a
node, one of its actions, and an arrival of that action. Multiplied out, it would be many times as dense.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain

import numpy as np
from flint import fmpq
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra

from exactpsr import limits
from exactpsr.algebra.sparse import ONE, ZERO, Floats, Indices, Scalar, Vector, combine, dot, nearest_float
from exactpsr.model.system import LinearSystem
from exactpsr.policies.controller import Controller


class ControlledChain:
    """The pairs and stations that can be reached from the system's start, in any of the nodes `starts`.

    Vectors have an entry for each pair. In the graph, the stations are numbered after the pairs.
    """

    def __init__(self, system: LinearSystem, controller: Controller, starts: Sequence[int], discount: fmpq):
        self.system, self.controller, self.discount = system, controller, discount
        self.pairs: list[tuple[int, int]] = []
        self.rewards: Vector = {}
        self.from_pairs: list[Vector] = []  # by pair, the discounted chance of each station
        self.from_stations: list[Vector] = []  # by station, the chance of each next pair
        self.dead_ends: Vector = {}  # by station, the chance of an observation that has no next node
        self.first_dead_end: tuple[int, int] | None = None  # the step of one that is nearest to a start
        self.observed: dict[tuple[int, int], set[int]] = defaultdict(set)  # by node and action
        self._pair_at: dict[tuple[int, int], int] = {}
        self._station_at: dict[tuple[int, int, int], int] = {}
        self.starts = {
            node: {self._pair(node, state): chance for state, chance in system.start.items()}
            for node in starts
        }
        for node, state in self.pairs:  # the list grows as it is read
            self._follow(node, state)
        self.size = len(self.pairs)

    def _pair(self, node: int, state: int) -> int:
        index = self._pair_at.setdefault((node, state), len(self.pairs))
        if index == len(self.pairs):
            self.pairs.append((node, state))
        return index

    def _follow(self, node: int, state: int) -> None:
        """Add the next pair's reward and its row of `from_pairs`."""
        limits.require(len(self.pairs), limits.VALUE_UNKNOWNS, "or more pairs of a node and a state")
        row: Vector = {}
        reward: Scalar = ZERO
        for action, (chance, _) in self.controller.choices[node].items():
            reward += chance * self.system.expected_rewards[action].get(state, ZERO)
            discounted = chance * self.discount
            for arrival, transition in self.system.dynamics[action].transitions.by_row[state].items():
                row[self._station(node, action, arrival)] = discounted * transition
        if reward:
            self.rewards[len(self.from_pairs)] = reward
        self.from_pairs.append(row)

    def _station(self, node: int, action: int, arrival: int) -> int:
        index = self._station_at.setdefault((node, action, arrival), len(self.from_stations))
        if index == len(self.from_stations):
            dynamics, following = (
                self.system.dynamics[action],
                self.controller.choices[node][action].following,
            )
            emitted, state = dynamics.emissions.by_row[arrival], int(dynamics.targets[arrival])
            nodes = combine((chance, following[o]) for o, chance in emitted.items() if o in following)
            self.from_stations.append({self._pair(other, state): chance for other, chance in nodes.items()})
            self.observed[node, action].update(emitted)
            if missed := {o: chance for o, chance in emitted.items() if o not in following}:
                self.dead_ends[index] = sum(missed.values(), ZERO) * self.system.final.get(state, ZERO)
                self.first_dead_end = self.first_dead_end or (action, min(missed))
        return index

    def restricted(self, starts: Sequence[int]) -> ControlledChain:
        """The chain from some of its starts."""
        is_same = len(starts) == len(self.starts)
        return self if is_same else ControlledChain(self.system, self.controller, starts, self.discount)

    def ahead(self, vector: Vector) -> Vector:
        """`γ P` times a vector."""
        return rows_times(self.from_pairs, rows_times(self.from_stations, vector))

    def residual(self, gains: Vector, values: Vector) -> Vector:
        """How far `values` is from solving `V = gains + γ P V`."""
        return combine([(ONE, gains), (ONE, self.ahead(values)), (-ONE, values)])

    def step_row(self, pair: int) -> Vector:
        """A row of `γ P`."""
        return combine(
            (chance, self.from_stations[station]) for station, chance in self.from_pairs[pair].items()
        )

    @cached_property
    def graph(self) -> sparse.csr_array:
        """An edge for each entry of the two factors."""
        rows = self.from_pairs + self.from_stations
        row_starts = np.cumsum([0, *map(len, rows)])
        heads = np.fromiter(chain.from_iterable(rows), np.int64)
        heads[: row_starts[self.size]] += self.size
        return sparse.csr_array((np.ones(len(heads)), heads, row_starts), shape=(len(rows), len(rows)))

    @cached_property
    def float_factors(self) -> tuple[sparse.csr_array, sparse.csr_array]:
        """`from_pairs` and `from_stations` in floats."""
        return _in_floats(self.from_pairs, len(self.from_stations)), _in_floats(self.from_stations, self.size)

    @cached_property
    def components(self) -> Indices:
        """A label for each pair and station, which those share that can all reach each other."""
        return connected_components(self.graph, connection="strong")[1].astype(np.int64)

    def _steps_to(self, targets: Iterable[int]) -> Floats:
        """From each pair, the fewest whole steps before a pair or a station of `targets`, or infinity."""
        edges = dijkstra(self.graph.T, indices=np.fromiter(targets, np.int64), min_only=True, unweighted=True)
        return np.asarray(np.floor(edges[: self.size] / 2))

    def leading_to(self, pairs: Iterable[int]) -> list[int]:
        """The pairs from which one of these can be reached, themselves included."""
        return list(np.flatnonzero(np.isfinite(self._steps_to(pairs))).tolist())

    def starts_that_reach(self, targets: Iterable[int], steps: int | None = None) -> set[int]:
        """The start nodes from which one of these pairs or stations can be met within `steps` steps."""
        steps_before, limit = self._steps_to(targets), np.inf if steps is None else steps
        return {node for node, start in self.starts.items() if steps_before[list(start)].min() < limit}


def rows_times(rows: Sequence[Vector], vector: Vector) -> Vector:
    """The matrix with these rows times a column vector."""
    return {index: total for index, row in enumerate(rows) if (total := dot(row, vector))}


def _in_floats(rows: Sequence[Vector], width: int) -> sparse.csr_array:
    entries = np.fromiter((nearest_float(entry) for row in rows for entry in row.values()), np.float64)
    columns = np.fromiter(chain.from_iterable(rows), np.int64)
    return sparse.csr_array((entries, columns, np.cumsum([0, *map(len, rows)])), shape=(len(rows), width))
