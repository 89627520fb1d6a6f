"""Whether a controller can take an action where it is not available."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from exactpsr import limits
from exactpsr.algebra.sparse import Indices, spans
from exactpsr.errors import InputError
from exactpsr.model.availability import legal_actions, possible_steps
from exactpsr.model.system import LinearSystem
from exactpsr.policies.controller import Controller


class _PairSteps(NamedTuple):
    """Step `i` leads from the pair `sources[i]` to `targets[i]`. A pair is `node × states + state`."""

    sources: Indices
    letters: Indices
    targets: Indices


def with_legal_starts(system: LinearSystem, controller: Controller, horizon: int | None) -> Controller:
    """The controller without the start nodes from which it can take an unavailable action in `horizon` steps.

    If none is left, it is refused with a shortest history that leads to such an action.
    """
    is_illegal = ~legal_actions(system)
    if not is_illegal.any():
        return controller
    steps = _pair_steps(system, controller)
    # The pairs whose node may take an action that their state does not allow.
    faulty = np.flatnonzero([is_illegal[:, list(choices)].any(axis=1) for choices in controller.choices])
    size, pairs = len(system.states), len(controller.nodes) * len(system.states)
    backwards = csr_array((np.ones(len(steps.sources)), (steps.targets, steps.sources)), shape=(pairs, pairs))
    # For each pair, how far the nearest fault is, and the next pair on the way to it.
    distances, nearer, _ = dijkstra(
        backwards, indices=faulty, unweighted=True, min_only=True, return_predecessors=True
    )
    # A row for each start node: its pairs with the states in which the model can start.
    starts = np.add.outer(np.multiply(controller.starts, size), list(system.start))
    is_legal = distances[starts].min(axis=1) >= (np.inf if horizon is None else horizon)
    if is_legal.any():
        return replace(controller, starts=np.compress(is_legal, controller.starts).tolist())

    # Follow a shortest way from the first start node to a fault.
    pair, history = starts[0, distances[starts[0]].argmin()], []
    while distances[pair] > 0:
        history.append(int(steps.letters[(steps.sources == pair) & (steps.targets == nearer[pair])][0]))
        pair = nearer[pair]
    node, state = divmod(int(pair), size)
    action = next(action for action in controller.choices[node] if is_illegal[state, action])
    where = f"after '{system.alphabet.show(tuple(history))}'" if history else "at the start"
    others = ". No other start node is legal" if len(starts) > 1 else ""
    raise InputError(
        f"from node {controller.nodes[controller.starts[0]]}, the policy can take {system.actions[action]} "
        f"{where}, where it is not available{others}"
    )


def _pair_steps(system: LinearSystem, controller: Controller) -> _PairSteps:
    """Every step that the model and the controller can take together, from any node and state."""
    size = len(system.states)
    steps_of = [possible_steps(dynamics, np.arange(size)) for dynamics in system.dynamics]
    count = sum(len(steps_of[action][0]) for choices in controller.choices for action in choices)
    what = "steps of the model in all of the policy's nodes"
    limits.require(count, limits.TABLE_ENTRIES, what, "use a policy with fewer nodes")
    parts = []
    for node, choices in enumerate(controller.choices):
        for action, choice in choices.items():
            states, observations, new_states = steps_of[action]
            # Join each step of the model with each next node that its observation can lead to.
            links = sorted((seen, other) for seen, others in choice.following.items() for other in others)
            keys, next_nodes = np.array(links, dtype=np.int64).reshape(-1, 2).T
            first, last = (np.searchsorted(keys, observations, side) for side in ("left", "right"))
            taken, link = spans(first, last - first)
            letters = action * len(system.observations) + observations[taken]
            parts.append((node * size + states[taken], letters, next_nodes[link] * size + new_states[taken]))
    return _PairSteps(*map(np.concatenate, zip(*parts, strict=True)))
