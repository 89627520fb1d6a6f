"""Which actions a policy may take, in a model where some are available only in some states.

An action that is not available leaves the state alone and gives the observation `system.unavailable`. That
makes the model a process, but no policy may wait in this way. So an action is *legal* in a state if it is
available there, or if no action is: the task has then ended, and any will do. A history is legal if all its
actions were.

A policy sees only the history, so it can keep to legal actions only if the history tells which those are.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from exactpsr import limits
from exactpsr.algebra.sparse import Indices
from exactpsr.errors import LimitError, ModelError
from exactpsr.model.alphabet import Word
from exactpsr.model.dynamics import Dynamics
from exactpsr.model.system import LinearSystem, reachable_states, require_hidden_states

# An automaton that reads the legal histories, from its node 0. `steps[node][action][observation]` is the next
# node. The keys are the actions that are legal there, and the observations that can follow.
LegalSteps: TypeAlias = list[dict[int, dict[int, int]]]


class HiddenAvailabilityError(ModelError):
    """After some history, an action may or may not be available."""


def legal_actions(system: LinearSystem) -> NDArray[np.bool_]:
    """`legal[state, action]`: whether a policy may take the action in the state."""
    legal = np.ones((len(system.states), len(system.actions)), dtype=bool)
    if system.unavailable in system.observations:
        require_hidden_states(system, "telling which actions are available")
        unavailable = system.observations.index(system.unavailable)
        for action, dynamics in enumerate(system.dynamics):
            moves, emissions = dynamics.transitions, dynamics.emissions
            # An *arrival* is a column of the transitions and a row of the emissions: in an ordinary POMDP, a
            # new state. An action is not available in the states that lead to one with that observation.
            arrivals = emissions.rows[emissions.columns == unavailable]
            legal[moves.rows[np.isin(moves.columns, arrivals)], action] = False
        legal[~legal.any(axis=1)] = True
    return legal


def history_tells_availability(system: LinearSystem) -> bool:
    """Whether, after each legal history, all the states that are possible have the same legal actions.

    That is so just if `legal_steps` can build its automaton. The answer is False too where it cannot be found
    out: for a PSR with unavailable actions, and where the automaton would be too large.
    """
    try:
        return system.unavailable is None or bool(legal_steps(system))
    except (ModelError, LimitError):
        return False


def is_availability_known(system: LinearSystem) -> bool:
    """Whether some actions are unavailable at times, and the agent can tell when.

    It can if the history tells which actions are legal. It is also enough that every observation tells, so
    that only the first action, before anything has been seen, is in doubt.
    """
    if system.unavailable not in system.observations or not system.has_hidden_states:
        return False
    legal, available = legal_actions(system), without_observation(system, system.unavailable)
    # The observation and the new state of every step that an available action can take from any state.
    steps = [possible_steps(dynamics, np.arange(len(legal))) for dynamics in available.dynamics]
    _, observations, targets = map(np.concatenate, zip(*steps, strict=True))
    # An observation tells if all its new states have the same legal actions. Each is compared with any one.
    some_target = np.zeros(len(system.observations), dtype=np.int64)
    some_target[observations] = targets
    observation_tells = (legal[targets] == legal[some_target[observations]]).all()
    return bool(observation_tells) or history_tells_availability(system)


def without_observation(system: LinearSystem, name: str) -> LinearSystem:
    """The system in which no step gives this observation, so that its probabilities no longer sum to 1."""
    column = system.observations.index(name)
    dynamics = (replace(each, emissions=each.emissions.without_column(column)) for each in system.dynamics)
    return replace(system, dynamics=tuple(dynamics))


def legal_steps(system: LinearSystem) -> LegalSteps:
    """The automaton of the legal histories. It is refused if the history does not tell the legal actions."""
    legal = legal_actions(system)
    if legal.all():
        seen = (np.unique(dynamics.emissions.columns).tolist() for dynamics in system.dynamics)
        return [{action: dict.fromkeys(observations, 0) for action, observations in enumerate(seen)}]
    return _by_legal_actions(system, legal) or _by_possible_states(system, legal)


def _by_legal_actions(system: LinearSystem, legal: NDArray[np.bool_]) -> LegalSteps | None:
    """The automaton with a node for each set of legal actions. None unless a set and a step fix the next.

    They do in every PRISM model, whose last observation tells which actions are available. This is then far
    quicker than `_by_possible_states`: 0.004 s against 1.1 s for drone with 1,226 states.
    """
    reached, starts = reachable_states(system), list(system.start)
    if (legal[starts] != legal[starts[0]]).any():
        return None
    # States are grouped by how their actions differ from the start's. No difference sorts first, as node 0.
    node_of = np.zeros(len(legal), dtype=np.int64)
    differences = np.packbits(legal[reached] != legal[starts[0]], axis=1)
    node_of[reached] = np.unique(differences, axis=0, return_inverse=True)[1].ravel()
    steps: LegalSteps = [{} for _ in range(node_of.max() + 1)]
    for action, dynamics in enumerate(system.dynamics):
        sources, observations, targets = possible_steps(dynamics, reached[legal[reached, action]])
        # The distinct triples of a node, an observation and a next node.
        shape = (len(steps), len(system.observations), len(steps))
        edges = np.unique(np.ravel_multi_index((node_of[sources], observations, node_of[targets]), shape))
        for node, observation, next_node in np.column_stack(np.unravel_index(edges, shape)).tolist():
            if steps[node].setdefault(action, {}).setdefault(observation, next_node) != next_node:
                return None
    return steps


def _by_possible_states(system: LinearSystem, legal: NDArray[np.bool_]) -> LegalSteps:
    """The automaton with one node for each set of states that some legal history leaves possible."""
    # For each node, its states and a history that leads there.
    found: list[tuple[Indices, Word]] = [(np.array(sorted(system.start)), ())]
    node_of = {found[0][0].tobytes(): 0}
    steps: LegalSteps = []
    # The list grows as it is walked, so the first history that is in doubt is a shortest one.
    for states, history in found:
        _require_same_actions(system, legal, states, history)
        limits.require(len(found), limits.STATE_SETS, "sets of states to tell which actions are available")
        steps.append({})
        for action in np.flatnonzero(legal[states[0]]).tolist():
            _, observations, targets = possible_steps(system.dynamics[action], states)
            following = steps[-1][action] = {}
            for observation in np.unique(observations).tolist():
                possible = np.unique(targets[observations == observation])
                following[observation] = node_of.setdefault(possible.tobytes(), len(found))
                if following[observation] == len(found):
                    found.append((possible, (*history, system.alphabet.letter(action, observation))))
    return steps


def _require_same_actions(
    system: LinearSystem, legal: NDArray[np.bool_], states: Indices, history: Word
) -> None:
    """Refuse the model if the `states` that are possible after `history` differ in their legal actions."""
    in_doubt = np.flatnonzero(legal[states].any(axis=0) & ~legal[states].all(axis=0))
    if len(in_doubt):
        where = f"after '{system.alphabet.show(history)}'" if history else "at the start"
        advice = "let the observation show it" if history else "give one start state, or observe_reset"
        raise HiddenAvailabilityError(
            f"the history does not tell which actions are available: {where}, "
            f"{system.actions[in_doubt[0]]} is available in only some of the possible states; {advice}"
        )


def possible_steps(dynamics: Dynamics, states: Indices) -> tuple[Indices, Indices, Indices]:
    """The state, the observation and the new state of each step that an action can take from `states`."""
    T, O = dynamics.transitions, dynamics.emissions
    _, moves = T.entries_in_rows(states)
    # Each move goes on with each entry of the emissions at the arrival that it leads to.
    move_places, emitted = O.entries_in_rows(T.columns[moves])
    return T.rows[moves[move_places]], O.columns[emitted], dynamics.targets[O.rows[emitted]]
