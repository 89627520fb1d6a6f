"""A system that is run by a controller, as a Markov chain on the *pairs* of a node and a hidden state.

With the discount γ, the pairs' values satisfy `V = r + γ P V`, where `r` has their expected rewards and `P`
is the chain's step. That step is kept as two halves, because their product would be many times as dense:

    pair      the node draws an action, and the state moves
    station   the observation is drawn, and it draws the next node
    pair

A *node* is a state of the controller. A *station* is a node, one of its actions, and an *arrival* of that
action: a new state together with the chances of what is seen there, its *emissions*. In an ordinary POMDP the
arrival is just the new state. `model/dynamics.py` has the general case.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from flint import fmpq
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra

from exactpsr import limits
from exactpsr.algebra.sparse import (
    ONE,
    ZERO,
    Floats,
    Indices,
    Scalar,
    Vector,
    combine,
    nearest_float,
    rows_times,
)
from exactpsr.model.system import LinearSystem
from exactpsr.policies.controller import Controller


class Pair(NamedTuple):
    node: int
    state: int


class Station(NamedTuple):
    node: int
    action: int
    arrival: int


class ControlledChain:
    """The pairs and stations that can be reached from the system's start, in any of the nodes `starts`.

    Both are numbered breadth first. A vector has an entry for each pair, unless it is said to be by station.
    """

    def __init__(self, system: LinearSystem, controller: Controller, starts: Sequence[int], discount: fmpq):
        self.system, self.controller, self.discount = system, controller, discount
        self.pairs: list[Pair] = []
        self.stations: list[Station] = []
        self.rewards: Vector = {}
        # The two halves of γ P. For each pair, the discounted chance of each station.
        self.from_pairs: list[Vector] = []
        # For each station, the chance of each next pair.
        self.from_stations: list[Vector] = []
        # By station, the chance of a *dead end*: an observation for which the controller has no next node.
        self.dead_ends: Vector = {}
        # For each node and action, the observations that can follow.
        self.observed: dict[tuple[int, int], set[int]] = defaultdict(set)
        self._pair_numbers: dict[tuple[int, int], int] = {}
        self._station_numbers: dict[tuple[int, int, int], int] = {}
        # For each start node, the distribution of the first pair.
        self.starts = {
            node: {self._pair(node, state): chance for state, chance in system.start.items()}
            for node in starts
        }
        for node, state in self.pairs:  # the list grows as it is read
            self._follow_pair(node, state)
        self.size = len(self.pairs)

    def _pair(self, node: int, state: int) -> int:
        """A pair's number. A new pair is listed, to be followed later."""
        number = self._pair_numbers.setdefault((node, state), len(self.pairs))
        if number == len(self.pairs):
            self.pairs.append(Pair(node, state))
        return number

    def _follow_pair(self, node: int, state: int) -> None:
        """Add a pair's reward and its row of `from_pairs`. Pairs must come in the order of their numbers."""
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
        """A station's number. A new station is listed, and gets its row of `from_stations`."""
        number = self._station_numbers.setdefault((node, action, arrival), len(self.stations))
        if number == len(self.stations):
            self.stations.append(Station(node, action, arrival))
            dynamics = self.system.dynamics[action]
            following = self.controller.choices[node][action].following
            emitted, state = dynamics.emissions.by_row[arrival], int(dynamics.targets[arrival])
            nodes = combine((chance, following[o]) for o, chance in emitted.items() if o in following)
            self.from_stations.append({self._pair(other, state): chance for other, chance in nodes.items()})
            self.observed[node, action].update(emitted)
            if missed := [chance for o, chance in emitted.items() if o not in following]:
                # `final` turns a weight on a state into a probability. In a POMDP it is all ones.
                self.dead_ends[number] = sum(missed, ZERO) * self.system.final.get(state, ZERO)
        return number

    def next_nodes(self, station: Station) -> dict[int, Vector]:
        """For each observation that can be drawn at a station, the chances of the next nodes, if any."""
        following = self.controller.choices[station.node][station.action].following
        emitted = self.system.dynamics[station.action].emissions.by_row[station.arrival]
        return {observation: following.get(observation, {}) for observation in emitted}

    def restricted(self, starts: Sequence[int]) -> ControlledChain:
        """The chain from some of its start nodes."""
        is_same = len(starts) == len(self.starts)
        return self if is_same else ControlledChain(self.system, self.controller, starts, self.discount)

    def ahead(self, vector: Vector) -> Vector:
        """`γ P` times a vector."""
        return rows_times(self.from_pairs, rows_times(self.from_stations, vector))

    def residual(self, gains: Vector, values: Vector) -> Vector:
        """The right side less the left of `V = gains + γ P V`, with these values for `V`."""
        return combine([(ONE, gains), (ONE, self.ahead(values)), (-ONE, values)])

    def step_row(self, pair: int) -> Vector:
        """A row of `γ P`."""
        return combine(
            (chance, self.from_stations[station]) for station, chance in self.from_pairs[pair].items()
        )

    @cached_property
    def graph(self) -> sparse.csr_array:
        """An edge for each entry of the two halves. Its vertices are the pairs, and then the stations."""
        rows = self.from_pairs + self.from_stations
        row_starts = np.cumsum([0, *map(len, rows)])
        heads = np.fromiter(itertools.chain.from_iterable(rows), np.int64)
        # An edge's head is where it leads. Those from pairs lead to stations, whose vertices come later.
        heads[: row_starts[self.size]] += self.size
        return sparse.csr_array((np.ones(len(heads)), heads, row_starts), shape=(len(rows), len(rows)))

    @cached_property
    def float_halves(self) -> tuple[sparse.csr_array, sparse.csr_array]:
        """`from_pairs` and `from_stations` in floats."""
        return _in_floats(self.from_pairs, len(self.stations)), _in_floats(self.from_stations, self.size)

    @cached_property
    def components(self) -> Indices:
        """For each vertex of `graph`, its strong component: the vertices that can all reach each other."""
        return connected_components(self.graph, connection="strong")[1].astype(np.int64)

    def _steps_to(self, vertices: Iterable[int]) -> Floats:
        """From each pair, the fewest whole steps before one of these vertices of `graph`, or infinity."""
        targets = np.fromiter(vertices, np.int64)
        edges = dijkstra(self.graph.T, indices=targets, min_only=True, unweighted=True)
        return np.asarray(np.floor(edges[: self.size] / 2))  # a step is two edges

    def leading_to(self, pairs: Iterable[int]) -> list[int]:
        """The pairs from which one of these can be reached, themselves included."""
        return list(np.flatnonzero(np.isfinite(self._steps_to(pairs))).tolist())

    def starts_that_reach(self, vertices: Iterable[int], steps: int | None = None) -> set[int]:
        """The start nodes from which one of these vertices of `graph` can be met in the first `steps` steps.

        A step meets the pair that it leaves and the station that it passes, but not the pair that it enters.
        """
        steps_before, limit = self._steps_to(vertices), np.inf if steps is None else steps
        return {node for node, start in self.starts.items() if steps_before[list(start)].min() < limit}


def _in_floats(rows: Sequence[Vector], width: int) -> sparse.csr_array:
    entries = np.fromiter((nearest_float(entry) for row in rows for entry in row.values()), np.float64)
    columns = np.fromiter(itertools.chain.from_iterable(rows), np.int64)
    return sparse.csr_array((entries, columns, np.cumsum([0, *map(len, rows)])), shape=(len(rows), width))
