"""Controllers from Python values and back, and the uniformly random one.

A user's controller is a dict or a list with a pair `(action, next)` for each node:

    {"wait": ("listen", {"tiger-left": "go", "tiger-right": "wait"}), "go": ("open-right", "wait")}

A *memoryless* policy is `{observation: action}`. `exactpsr.value` describes every form of both.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, TypeAlias, TypeGuard

import numpy as np
from flint import fmpq

from exactpsr.algebra.sparse import ONE, ZERO, Vector, rational
from exactpsr.builders.availability import unused_name
from exactpsr.builders.inputs import name_of
from exactpsr.builders.numbers.numerals import approximately
from exactpsr.builders.numbers.python_values import plain_number, to_numeral, to_rational
from exactpsr.builders.numbers.rows import arithmetic_explains
from exactpsr.errors import InputError, ModelError
from exactpsr.model.alphabet import ACTION, KINDS, OBSERVATION, clean_names, numbered, some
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
    # `steps` is an automaton that tracks which actions are available: `steps[node][action][observation]` is
    # the next node. Each of its nodes is a node of the controller.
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

    The policy needs `first_action` to take before it has seen anything. But some models show an observation
    before the first action, in a *free step*. Then it is needed only for first observations that `policy`
    lacks.
    """
    # Observations with the same answer share a node, which is named for the first of them.
    node_of_answer: dict[str, str] = {}
    answers: dict[str, Vector] = {}  # by node, the chance of each action
    following: dict[int, str] = {}  # by observation, the next node
    for seen, action in policy.items():
        observation = _position_of(system, OBSERVATION, seen)
        if observation in following:
            raise InputError(f"the policy has two entries for {system.observations[observation]}")
        answer = _action_chances(system, action)
        following[observation] = node_of_answer.setdefault(repr(answer), system.observations[observation])
        answers[following[observation]] = answer

    # Up to two nodes come before the answers: one for the free step, whose action does not matter, and one
    # for `first_action`. The controller starts in the earlier.
    nodes: dict[str, tuple[object, dict[int, str]]] = {}
    first_node, needs_first_action = unused_name("first", answers), True
    if system.has_free_step:
        unanswered = system.dynamics[0].successors(system.start).keys() - following.keys()
        nodes[unused_name("free", answers)] = (0, following | dict.fromkeys(unanswered, first_node))
        needs_first_action = bool(unanswered)
    if needs_first_action:
        if first_action is None:
            raise InputError(
                "a policy of the form {observation: action} needs a first_action, to take before it has seen "
                "anything"
            )
        nodes[first_node] = (_action_chances(system, first_action), following)
    elif first_action is not None:
        raise InputError("leave out first_action: the policy answers each observation that comes first")
    return controller_from(system, nodes | {name: (answer, following) for name, answer in answers.items()})


def _action_chances(system: LinearSystem, given: object) -> Vector:
    """The probability of each action, from one action or from `{action: probability}`."""
    return _distribution(given, lambda action: _position_of(system, ACTION, action))


def _position_of(system: LinearSystem, kind: int, item: object) -> int:
    """The position of an action or observation of a memoryless policy. `kind` says which it is.

    `item` is its position, or the value that the user's table or step function had for it. A whole number
    that could be either, and would mean two different things, is refused: for example 1, among the names 1, 2
    and 3.
    """
    names, item = system.alphabet.names(kind), plain_number(item)
    if isinstance(item, bool) or not isinstance(item, int | np.integer):
        return system.alphabet.index(kind, name_of(item))
    if not 0 <= item < len(names):
        return system.alphabet.index(kind, str(item))
    if names[item] != str(item) and str(item) in names:
        raise InputError(
            f"the {KINDS[kind]} {item} could be a name or a position: write '{item}' or '{names[item]}'"
        )
    return int(item)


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
    reader = _NodeReader(system, list(named))
    choices = []
    for name, node in named.items():
        try:
            choices.append(reader.choices(node))
        except InputError as error:
            raise InputError(f"in the policy's node {name!r:.40}: {error}") from None
    return Controller(clean_names(named, "node"), choices, [0])


class _NodeReader:
    """Reads the pairs `(action, next)` of a policy whose nodes have these names."""

    def __init__(self, system: LinearSystem, names: list[Hashable]) -> None:
        self.system, self.names = system, names
        self.index_of = {name: index for index, name in enumerate(names)}

    def choices(self, node: object) -> dict[int, Choice]:
        """What a node does with each of its actions."""
        if isinstance(node, str) or not isinstance(node, Sequence) or len(node) != 2:
            raise InputError(f"a node is a pair (action, next node), not {node!r:.60}")
        actions = _distribution(node[0], lambda action: self.system.alphabet.index(ACTION, action))
        following = self._next_nodes(list(actions), node[1])
        return {action: Choice(rational(chance), following[action]) for action, chance in actions.items()}

    def _next_nodes(self, actions: list[int], given: Any) -> dict[int, dict[int, Vector]]:
        """The next node's distribution, for each of a node's actions and each observation that has one."""
        if isinstance(given, Mapping):
            return self._by_observation(actions, given)
        # A node's name may be a string or a tuple, which are sequences too.
        is_name = isinstance(given, str) or (isinstance(given, tuple) and given in self.names)
        if isinstance(given, Sequence | np.ndarray) and not is_name:
            if len(given) != (count := len(self.system.observations)):
                wanted = f"one next node, or one for each of {count:,} observations"
                raise InputError(f"expected {wanted}, not {given!r:.60}")
            return self._by_observation(actions, dict(enumerate(given)))
        # One next node, after every observation that the action can give.
        always: Vector = {self._node_index(given): ONE}
        emitted = {action: self.system.dynamics[action].emissions.columns.tolist() for action in actions}
        return {action: dict.fromkeys(observations, always) for action, observations in emitted.items()}

    def _by_observation(self, actions: list[int], given: Mapping[Any, Any]) -> dict[int, dict[int, Vector]]:
        """By action and observation, the next node's distribution.

        A key of `given` is an observation, after any of the `actions`, or a pair `(action, observation)`.
        """
        alphabet = self.system.alphabet
        following: dict[int, dict[int, Vector]] = {action: {} for action in actions}
        for key, target in given.items():
            is_step = isinstance(key, tuple) and len(key) == 2
            observation = alphabet.index(OBSERVATION, key[1] if is_step else key)
            for action in [alphabet.index(ACTION, key[0])] if is_step else actions:
                if action not in following:
                    raise InputError(f"the next node for {key!r:.60} is after an action that it never takes")
                if observation in following[action]:
                    raise InputError(f"the next node for {key!r:.60} is given twice")
                if target is not None:
                    following[action][observation] = _distribution(target, self._node_index)
        return following

    def _node_index(self, name: object) -> int:
        if not isinstance(name, Hashable) or name not in self.index_of:
            raise InputError(f"{name!r:.40} is not a node; they are {some(self.names)}")
        return self.index_of[name]


def _distribution(given: object, index_of: Callable[[object], int]) -> Vector:
    """The probability of each index, from one item or from a mapping of items to probabilities.

    Floats whose sum misses 1 only by their rounding are scaled to sum to exactly 1.
    """
    if not isinstance(given, Mapping):
        return {index_of(plain_number(given)): ONE}
    chances: dict[int, fmpq] = {}
    for item, value in given.items():
        chance, index = to_rational(value, "a probability"), index_of(item)
        if chance < 0:
            raise InputError(f"the probability of {item!r:.40} is negative")
        chances[index] = chances.get(index, ZERO) + chance
    total = sum(chances.values(), ZERO)
    if total != 1 and not arithmetic_explains(list(map(to_numeral, given.values())), abs(total - 1)):
        raise InputError(f"the probabilities sum to {approximately(total)}, not 1")
    return {index: chance / total for index, chance in chances.items() if chance}
