"""Controllers from Python values."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from exactpsr.algebra.sparse import ONE, ZERO, Vector, rational
from exactpsr.builders.numbers.numerals import approximately
from exactpsr.builders.numbers.python_values import to_rational
from exactpsr.errors import InputError
from exactpsr.model.alphabet import ACTION, OBSERVATION, clean_names, some
from exactpsr.model.system import LinearSystem
from exactpsr.policies.controller import Choice, Controller

# For each node, by name or in order: its action, and where each observation leads.
Nodes: TypeAlias = Mapping[Any, Sequence[Any]] | Sequence[Sequence[Any]]


def uniform_controller(system: LinearSystem) -> Controller:
    """One node, which takes each action with the same probability."""
    return controller_from(system, [(dict.fromkeys(system.actions, ONE / len(system.actions)), 0)])


def controller_from(system: LinearSystem, nodes: Nodes) -> Controller:
    """The controller that starts in the first node. `exactpsr.value` describes the structure."""
    if not isinstance(nodes, Mapping | Sequence) or not nodes:
        raise InputError(f"a policy is a .pg file, 'uniform', or a list or dict of nodes, not {nodes!r:.60}")
    named = dict(nodes) if isinstance(nodes, Mapping) else dict(enumerate(nodes))
    places = {name: index for index, name in enumerate(named)}

    def node_index(name: object) -> int:
        if not isinstance(name, Hashable) or name not in places:
            raise InputError(f"{name!r:.40} is not a node; they are {some(list(places))}")
        return places[name]

    choices = []
    for name, node in named.items():
        try:
            if isinstance(node, str) or not isinstance(node, Sequence) or len(node) != 2:
                raise InputError(f"a node is a pair (action, next node), not {node!r:.60}")
            actions = _distribution(node[0], lambda action: system.alphabet.index(ACTION, action))
            following = _following(system, list(actions), node[1], places, node_index)
        except InputError as error:
            raise InputError(f"in the policy's node {name!r:.40}: {error}") from None
        choices.append(
            {action: Choice(rational(chance), following[action]) for action, chance in actions.items()}
        )
    return Controller(clean_names(named, "node"), choices, [0])


def _following(
    system: LinearSystem,
    actions: list[int],
    given: object,
    places: Mapping[Any, int],
    node_index: Callable[[object], int],
) -> dict[int, dict[int, Vector]]:
    """The next node's distribution, for each of a node's actions and each observation that has one."""
    alphabet = system.alphabet
    if isinstance(given, Sequence | np.ndarray) and not (isinstance(given, str | tuple) and given in places):
        if isinstance(given, str) or len(given) != len(system.observations):
            wanted = f"one next node, or one for each of {len(system.observations):,} observations"
            raise InputError(f"expected {wanted}, not {given!r:.60}")
        given = dict(enumerate(given))
    if not isinstance(given, Mapping):
        always: Vector = {node_index(given): ONE}
        return {a: dict.fromkeys(system.dynamics[a].emissions.columns.tolist(), always) for a in actions}
    following: dict[int, dict[int, Vector]] = {action: {} for action in actions}
    for key, target in given.items():
        is_step = isinstance(key, tuple) and len(key) == 2
        observation = alphabet.index(OBSERVATION, key[1] if is_step else key)
        for action in [alphabet.index(ACTION, key[0])] if is_step else actions:
            if action not in following or observation in following[action]:
                fault = "is given twice" if action in following else "is after an action that it never takes"
                raise InputError(f"the next node for {key!r:.60} {fault}")
            if target is not None:
                following[action][observation] = _distribution(target, node_index)
    return following


def _distribution(given: object, index_of: Callable[[object], int]) -> Vector:
    """From one item, or from a mapping of items to probabilities."""
    if not isinstance(given, Mapping):
        return {index_of(given): ONE}
    chances: Vector = {}
    for item, value in given.items():
        chance, index = to_rational(value, "a probability"), index_of(item)
        if chance < 0:
            raise InputError(f"the probability of {item!r:.40} is negative")
        chances[index] = chances.get(index, ZERO) + chance
    if (total := sum(chances.values(), ZERO)) != 1:
        raise InputError(f"the probabilities sum to {approximately(total)}, not exactly 1")
    return {index: chance for index, chance in chances.items() if chance}
