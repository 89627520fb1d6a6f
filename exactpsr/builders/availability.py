"""Actions that are available only in some states.

An action that is not available leaves the state alone, and gives one further observation, `unavailable`.
"""

from collections.abc import Container, Sequence
from dataclasses import replace

import numpy as np

from exactpsr.algebra.sparse import ONE
from exactpsr.builders.assembly import select_rows
from exactpsr.model.dynamics import Dynamics

UNAVAILABLE = "unavailable"


def allow_unavailable(
    dynamics: Sequence[Dynamics], observations: Sequence[str]
) -> tuple[tuple[Dynamics, ...], tuple[str, ...]]:
    """The dynamics and the observations under this convention, where an empty row of transitions means
    that the action is not available. If no row is empty, nothing changes."""
    if all(
        np.bincount(part.transitions.rows, minlength=part.transitions.shape[0]).all() for part in dynamics
    ):
        return tuple(dynamics), tuple(observations)
    return tuple(map(_completed, dynamics)), (*observations, unused_name(UNAVAILABLE, observations))


def unused_name(name: str, taken: Container[str]) -> str:
    """`name`, followed by as many underscores as make it new."""
    while name in taken:
        name += "_"
    return name


def _completed(dynamics: Dynamics) -> Dynamics:
    """The arrivals that are in use, and then a new one for each state that has no move."""
    transitions = dynamics.transitions
    states, unavailable = transitions.shape[0], dynamics.emissions.shape[1]
    blocked = np.flatnonzero(np.bincount(transitions.rows, minlength=states) == 0)
    used, columns = np.unique(transitions.columns, return_inverse=True)
    emissions = select_rows(dynamics.emissions, used)
    moves = replace(transitions, columns=columns)
    arrivals = len(used) + len(blocked)
    added, certain = np.arange(len(used), arrivals), [ONE] * len(blocked)
    return Dynamics(
        moves.extended((states, arrivals), blocked, added, certain),
        emissions.extended((arrivals, unavailable + 1), added, np.full_like(added, unavailable), certain),
        np.append(dynamics.targets[used], blocked),
    )
