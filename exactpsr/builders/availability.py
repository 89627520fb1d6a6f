"""Actions that are available only in some states.

A system must say what every action does in every state. So an action that is not available leaves the state
alone, and gives one further observation, `unavailable`.
"""

from collections.abc import Container, Sequence
from dataclasses import replace

import numpy as np

from exactpsr.algebra.sparse import ONE, Indices
from exactpsr.builders.assembly import select_rows, with_new_moves
from exactpsr.model.dynamics import Dynamics

UNAVAILABLE = "unavailable"


def allow_unavailable(
    dynamics: Sequence[Dynamics], observations: Sequence[str]
) -> tuple[tuple[Dynamics, ...], tuple[str, ...]]:
    """Complete the actions that have no move from some states. Returns the new dynamics and observations.

    If every action is available everywhere, nothing changes, and no observation is added.
    """
    if not any(len(_blocked_states(each)) for each in dynamics):
        return tuple(dynamics), tuple(observations)
    return tuple(map(_completed, dynamics)), (*observations, unused_name(UNAVAILABLE, observations))


def unused_name(name: str, taken: Container[str]) -> str:
    """`name`, followed by as many underscores as make it new."""
    while name in taken:
        name += "_"
    return name


def _blocked_states(dynamics: Dynamics) -> Indices:
    """The states from which the action has no move."""
    moves = dynamics.transitions
    return np.flatnonzero(np.bincount(moves.rows, minlength=moves.shape[0]) == 0)


def _completed(dynamics: Dynamics) -> Dynamics:
    """The action with a move from each blocked state to itself, which shows a new last observation.

    A move leads to an *arrival*: a column of `transitions`, which has a row of `emissions` and a new state in
    `targets`. In an ordinary POMDP the arrivals are the new states.
    """
    states, unavailable = dynamics.transitions.shape[0], dynamics.emissions.shape[1]
    # An action that is seldom available reaches few arrivals. The others are dropped, to save memory.
    used, columns = np.unique(dynamics.transitions.columns, return_inverse=True)
    moves = replace(dynamics.transitions, shape=(states, len(used)), columns=columns)
    blocked = _blocked_states(dynamics)
    return with_new_moves(
        Dynamics(moves, select_rows(dynamics.emissions, used), dynamics.targets[used]),
        states,
        unavailable + 1,
        sources=blocked,
        chances=[ONE] * len(blocked),
        targets=blocked,
        seen=np.full_like(blocked, unavailable),
    )
