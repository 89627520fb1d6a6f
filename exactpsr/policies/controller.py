"""A finite-state controller: a policy whose whole memory is the *node* that it is in.

In each step the node draws an action, and that action's observation draws the next node.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from flint import fmpq

from exactpsr.algebra.sparse import ONE, Vector
from exactpsr.model.alphabet import numbered

Node = TypeVar("Node", bound=Hashable)


class Choice(NamedTuple):
    """What a node does with one of its actions."""

    # The probability of taking the action.
    chance: fmpq
    # By observation, the probability of each next node. An observation that is left out must not occur.
    following: Mapping[int, Vector]


@dataclass(frozen=True)
class Controller:
    """Node `i` is named `nodes[i]`, and `choices[i]` maps each action that it may take to its `Choice`."""

    nodes: Sequence[str]
    choices: Sequence[Mapping[int, Choice]]
    # It starts in whichever of these nodes has the best value.
    starts: Sequence[int]


def reachable_controller(
    first: Node, behaviour: Callable[[Node], tuple[int, Mapping[int, Node]]]
) -> Controller:
    """The deterministic controller of the nodes that can be reached from `first`, numbered breadth first.

    A node may be any hashable value. `behaviour` gives its action, and its next node for each observation.
    """
    nodes, number_of, choices = [first], {first: 0}, []
    for node in nodes:  # the list grows as it is read
        action, successors = behaviour(node)
        for successor in successors.values():
            if successor not in number_of:
                number_of[successor] = len(nodes)
                nodes.append(successor)
        following: dict[int, Vector] = {seen: {number_of[each]: ONE} for seen, each in successors.items()}
        choices.append({action: Choice(ONE, following)})
    return Controller(numbered(len(nodes)), choices, [0])
