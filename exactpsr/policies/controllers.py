"""Controllers from Python values."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, TypeAlias, TypeGuard

import numpy as np

from exactpsr.algebra.sparse import ONE, ZERO, Vector, rational
from exactpsr.builders.availability import unused_name
from exactpsr.builders.inputs import name_of
from exactpsr.builders.numbers.numerals import approximately
from exactpsr.builders.numbers.python_values import to_rational
from exactpsr.errors import InputError, ModelError
from exactpsr.model.alphabet import ACTION, OBSERVATION, clean_names, numbered, some
from exactpsr.model.availability import HiddenAvailabilityError, legal_steps
from exactpsr.model.system import LinearSystem
from exactpsr.policies.controller import Choice, Controller

# For each node, by name or in order: its action, and where each observation leads.
Nodes: TypeAlias = Mapping[Any, Sequence[Any]] | Sequence[Sequence[Any]]


def uniform_controller(system: LinearSystem) -> Controller:
    """The controller that takes each available action with the same probability."""
    try:
        steps = legal_steps(system)
    except HiddenAvailabilityError as error:
        raise ModelError(f"'uniform' would have to see the hidden state, since {error}") from None
    certainly: list[Vector] = [{node: ONE} for node in range(len(steps))]
    choices = [
        {
            action: Choice(ONE / len(legal), {seen: certainly[node] for seen, node in following.items()})
            for action, following in legal.items()
        }
        for legal in steps
    ]
    return Controller(numbered(len(steps)), choices, [0])


def is_memoryless(policy: object) -> TypeGuard[Mapping[Any, Any]]:
    """Whether a policy has the form `{observation: action}`, and not `{node: (action, next)}`."""
    if not isinstance(policy, Mapping) or not policy:
        return False
    return all(isinstance(entry, str) or not isinstance(entry, Sequence) for entry in policy.values())


def memoryless_controller(
    system: LinearSystem, policy: Mapping[Any, Any], first_action: object
) -> Controller:
    """The controller that answers each observation with its action, or `{action: probability}`.

    `first_action` comes before any observation. After a free step, it answers those that have no entry.
    """
    answers: dict[int, object] = {}
    for seen, action in policy.items():
        observation = system.alphabet.index(OBSERVATION, name_of(seen) if isinstance(seen, tuple) else seen)
        if answers.setdefault(observation, action) is not action:
            raise InputError(f"the policy has two entries for {system.observations[observation]}")
    first_seen = system.dynamics[0].successors(system.start) if system.has_free_step else {}
    unanswered = [observation for observation in first_seen if observation not in answers]
    if system.has_free_step and not unanswered:
        if first_action is not None:
            raise InputError("leave out first_action: the policy answers each observation that comes first")
    elif first_action is None:
        raise InputError("a policy of the form {observation: action} needs a first_action")

    # Observations with the same action share a node, which is named for the first of them.
    names = {repr(action): system.observations[seen] for seen, action in reversed(answers.items())}
    following = {seen: names[repr(action)] for seen, action in answers.items()}
    actions = {following[seen]: action for seen, action in answers.items()}
    nodes: dict[str, Any] = {}
    first = unused_name("first", actions)
    if system.has_free_step:
        nodes[unused_name("free", actions)] = (0, dict.fromkeys(unanswered, first) | following)
    if first_action is not None:
        nodes[first] = (first_action, following)
    return controller_from(system, nodes | {name: (action, following) for name, action in actions.items()})


def nodes_of(system: LinearSystem, controller: Controller) -> list[tuple[str, dict[str, int]]]:
    """A deterministic controller that starts in its node 0, in the form that `controller_from` takes."""
    return [
        (
            system.actions[action],
            {system.observations[seen]: next(iter(nodes)) for seen, nodes in choice.following.items()},
        )
        for choices in controller.choices
        for action, choice in choices.items()
    ]


def controller_from(system: LinearSystem, nodes: Nodes) -> Controller:
    """The controller that starts in the first node. `exactpsr.value` describes the structure."""
    if not isinstance(nodes, Mapping | Sequence) or not nodes:
        raise InputError(f"a policy is a file, 'uniform', 'optimal', a dict or a list, not {nodes!r:.60}")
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
