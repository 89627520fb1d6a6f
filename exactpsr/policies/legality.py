"""Whether a controller is *legal*: whether it never takes an action in a state where that is not available.

The model lets such an action wait for free, so an illegal controller would get a value that no agent earns.

A *controller* is a policy with finitely many *nodes*: a node chooses the action, and the observation then
chooses the next node. A *pair* is a node with a hidden state, and is named by its index in `chain.pairs`.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from scipy.sparse.csgraph import dijkstra

from exactpsr.algebra.sparse import ONE
from exactpsr.errors import InputError
from exactpsr.model.alphabet import Word
from exactpsr.model.availability import legal_actions
from exactpsr.model.system import LinearSystem
from exactpsr.policies.chain import ControlledChain
from exactpsr.policies.controller import Controller


def with_legal_starts(system: LinearSystem, controller: Controller, horizon: int | None) -> Controller:
    """The controller without the start nodes from which it can take an unavailable action in `horizon` steps.

    If none is left, it is refused with a shortest history that leads to such an action.
    """
    is_legal = legal_actions(system)  # by state and action
    if is_legal.all():
        return controller
    chain = ControlledChain(system, controller, controller.starts, discount=ONE)
    # For each pair of a node and a state that has one, an action that the node takes and the state lacks.
    illegal_actions = {
        pair: action
        for pair, (node, state) in enumerate(chain.pairs)
        for action in controller.choices[node]
        if not is_legal[state, action]
    }
    failing = chain.starts_that_reach(illegal_actions, horizon)
    if starts := [node for node in controller.starts if node not in failing]:
        return replace(controller, starts=starts)

    first = controller.starts[0]
    history, pair = _shortest_history(chain, first, illegal_actions)
    where = f"after '{system.alphabet.show(history)}'" if history else "at the start"
    others = ". No other start node is legal" if len(controller.starts) > 1 else ""
    raise InputError(
        f"from node {controller.nodes[first]}, the policy can take {system.actions[illegal_actions[pair]]} "
        f"{where}, where it is not available{others}"
    )


def _shortest_history(chain: ControlledChain, start: int, targets: Collection[int]) -> tuple[Word, int]:
    """A shortest history that leads from a start node to one of these pairs, and the pair that it ends in."""
    # A step is two edges of the chain's graph: from a pair to a *station*, where the action has been taken
    # but nothing is observed yet, and on to a pair. Station i is the vertex `chain.size + i`.
    # For each vertex, how far the nearest target is, and the next vertex on the way.
    distances, nearer, _ = dijkstra(
        chain.graph.T, indices=list(targets), unweighted=True, min_only=True, return_predecessors=True
    )
    pair, letters = min(chain.starts[start], key=distances.__getitem__), []
    while pair not in targets:
        station, pair = chain.stations[nearer[pair] - chain.size], nearer[nearer[pair]]
        observation = min(
            o for o, nodes in chain.next_nodes(station).items() if chain.pairs[pair].node in nodes
        )
        letters.append(chain.system.alphabet.letter(station.action, observation))
    return tuple(letters), pair
