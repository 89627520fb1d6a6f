"""A finite-state controller that acts much as a solver's alpha vectors do.

The vectors' own policy needs the belief, which takes infinitely many values. So that policy is run at random,
and each vector that it chooses becomes a node, which stands for the mean of the beliefs at which it was
chosen. After a step, the next node is the best one for the update of that mean. Floats only choose the
controller: its value is then proved like any other's.

Which vectors may be chosen depends on what the history tells for certain, which is called its *situation*.
So a node is a situation with one of its vectors.

A situation has two parts. The first is a *group* of states: SARSOP keeps separate vectors for each value of a
model's fully observed variables. The second says which actions are *legal*, in a model where some are
available only in some states. Most models have just one situation.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from exactpsr.algebra.matrices import dense
from exactpsr.algebra.sparse import Floats, Indices
from exactpsr.model.availability import legal_steps
from exactpsr.model.filtering import draw
from exactpsr.model.float_process import factored_process
from exactpsr.policies.alpha_vectors import AlphaVectors
from exactpsr.policies.controller import Controller, reachable_controller
from exactpsr.progress import announce

# With this many runs, the controller is worth SARSOP's claim on the standard models.
_RUNS = 2_000
# A model with many states gets fewer runs, so that their beliefs have no more entries than this: 4 MB.
_MAX_BELIEF_ENTRIES = 500_000
# A run ends once the discount has shrunk its steps to this weight, so that they hardly move the means. The
# cap on its steps bounds the time at discounts near 1.
_MIN_STEP_WEIGHT, _MAX_STEPS = 0.01, 200
# A node's belief gives each of its states at least this much, so that no observation lacks a next node.
_MIN_BELIEF = 1e-12


class _Situation(NamedTuple):
    """What a history tells for certain.

    `group` is the index of the `VectorGroup` whose states hold the belief. `legal` is the history's node in
    the automaton of `legal_steps`, which says what actions are available.
    """

    group: int
    legal: int


class _VectorNode(NamedTuple):
    situation: _Situation
    # The index of a vector in the situation's group.
    vector: int


def controller_of(vectors: AlphaVectors, discount: float) -> Controller:
    """A deterministic controller that imitates the vectors' policy, and takes only available actions.

    The runs are seeded, so the same vectors always give the same controller.
    """
    builder = _ControllerBuilder(vectors)
    return builder.controller(builder.summed_beliefs(discount))


class _ControllerBuilder:
    """The two stages: `summed_beliefs` runs the vectors' policy, and `controller` joins up the nodes."""

    def __init__(self, vectors: AlphaVectors) -> None:
        self.groups, self.group_of = vectors.groups, vectors.group_of
        # `legal_steps[node][action][observation]` is the automaton's next node. Its keys are what is legal.
        self.legal_steps = legal_steps(vectors.solved)
        process = factored_process(vectors.solved)
        self.start, self.dynamics = process.start, process.operators.dynamics

    def summed_beliefs(self, discount: float) -> dict[_VectorNode, Floats]:
        """Each node that the runs choose, with the discounted sum of its beliefs over its group's states."""
        random = np.random.default_rng(0)
        runs = min(_RUNS, math.ceil(_MAX_BELIEF_ENTRIES / len(self.start)))
        # For each run, its belief over all the states, and its node in `legal_steps`.
        beliefs, legal = np.tile(self.start, (runs, 1)), [0] * runs
        sums: dict[_VectorNode, Floats] = {}
        for step in range(_MAX_STEPS):
            announce(f"running the solver's policy, step {step + 1}")
            actions = np.empty(runs, dtype=np.int64)
            for situation, rows in self._by_situation(beliefs, legal).items():
                own = beliefs[np.ix_(rows, self.groups[situation.group].states)]  # by run and group's state
                chosen = self._best_vectors(situation, own)
                for vector in np.unique(chosen).tolist():
                    node = _VectorNode(situation, vector)
                    sums[node] = sums.get(node, 0.0) + discount**step * own[chosen == vector].sum(axis=0)
                    actions[rows[chosen == vector]] = self._action(node)
            if discount ** (step + 1) < _MIN_STEP_WEIGHT:
                break
            seen = self._advance(beliefs, actions, random)
            steps = zip(legal, actions.tolist(), seen.tolist(), strict=True)
            legal = [self.legal_steps[node][action][observation] for node, action, observation in steps]
        return sums

    def _advance(self, beliefs: Floats, actions: Indices, random: np.random.Generator) -> Indices:
        """Draw each run's observation, and return them. `beliefs`, runs × states, is updated in place."""
        seen = np.empty_like(actions)
        for action in np.unique(actions).tolist():
            dynamics, rows = self.dynamics[action], np.flatnonzero(actions == action)
            # In an ordinary POMDP the *arrivals* are the new states, so this product is `belief @ T @ O`.
            # Each run draws a row of `emissions`, which has rows only for the observations that can occur.
            drawn = draw(dynamics.to_arrivals(beliefs[rows]) @ dynamics.emissions.T, random)
            updated = dynamics.forward(dense(dynamics.emissions[drawn]), beliefs[rows])
            beliefs[rows] = updated / updated.sum(axis=1, keepdims=True)
            seen[rows] = dynamics.observations[drawn]
        return seen

    def controller(self, beliefs: dict[_VectorNode, Floats]) -> Controller:
        """The controller whose nodes are those that can be reached from the first key of `beliefs`.

        `beliefs` comes from `summed_beliefs`. Where a step leads to a situation that no run met, a node for
        that situation is added to `beliefs`.
        """
        # For each situation, the vectors that are nodes.
        kept: defaultdict[_Situation, list[int]] = defaultdict(list)
        for node in beliefs:
            kept[node.situation].append(node.vector)

        def best_node(situation: _Situation, belief: Floats) -> _VectorNode:
            # Only vectors that are nodes may be chosen, since only those have a belief to go on from.
            if situation not in kept:
                kept[situation] = self._best_vectors(situation, belief[None]).tolist()
                beliefs[_VectorNode(situation, kept[situation][0])] = belief
            scores = self.groups[situation.group].entries[kept[situation]] @ belief
            return _VectorNode(situation, kept[situation][scores.argmax()])

        def behaviour(node: _VectorNode) -> tuple[int, dict[int, _VectorNode]]:
            updates = self._updates(node, beliefs[node])
            return self._action(node), {
                seen: best_node(situation, belief) for seen, situation, belief in updates
            }

        return reachable_controller(next(iter(beliefs)), behaviour)

    def _updates(self, node: _VectorNode, weights: Floats) -> Iterator[tuple[int, _Situation, Floats]]:
        """Each observation that can follow a node, with the situation and the belief that it leads to.

        `weights` is a multiple of the node's belief. Both beliefs are over the states of their own groups.
        """
        action, belief = self._action(node), np.zeros((1, len(self.start)))
        belief[0, self.groups[node.situation.group].states] = weights / weights.sum() + _MIN_BELIEF
        dynamics, legal = self.dynamics[action], self.legal_steps[node.situation.legal][action]
        # The rows of `emissions` whose observations have a chance at this belief.
        possible = np.flatnonzero(dynamics.to_arrivals(belief) @ dynamics.emissions.T)
        updates = dynamics.forward(dense(dynamics.emissions[possible]), belief)  # those × states, not scaled
        for observation, updated in zip(dynamics.observations[possible].tolist(), updates, strict=True):
            if observation in legal:
                group = int(self.group_of[updated.argmax()])
                yield observation, _Situation(group, legal[observation]), updated[self.groups[group].states]

    def _by_situation(self, beliefs: Floats, legal: list[int]) -> dict[_Situation, Indices]:
        """The runs that are in each situation. Any state that a belief allows tells its group."""
        runs: defaultdict[tuple[int, int], list[int]] = defaultdict(list)
        for run, key in enumerate(zip(self.group_of[beliefs.argmax(axis=1)].tolist(), legal, strict=True)):
            runs[key].append(run)
        return {_Situation(*key): np.array(rows) for key, rows in runs.items()}

    def _best_vectors(self, situation: _Situation, beliefs: Floats) -> Indices:
        """For each belief, the best vector whose action is legal, or the first vector if none is."""
        group = self.groups[situation.group]
        scores = beliefs @ group.entries.T
        scores[:, ~np.isin(group.actions, list(self.legal_steps[situation.legal]))] = -np.inf
        best: Indices = scores.argmax(axis=1)
        return best

    def _action(self, node: _VectorNode) -> int:
        """The action of the node's vector, or else the first that is legal."""
        action = int(self.groups[node.situation.group].actions[node.vector])
        legal = self.legal_steps[node.situation.legal]
        return action if action in legal else next(iter(legal))
