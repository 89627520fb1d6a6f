"""What the agent sees before its first action, as a free step in front of the process.

In a free step every action does the same: it draws the start state, and gives the first observation. The step
pays nothing, is not discounted, and does not count in a horizon.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from exactpsr.algebra.sparse import ONE, ZERO, Vector, dot
from exactpsr.builders.availability import unused_name
from exactpsr.model.alphabet import numbered
from exactpsr.model.dynamics import Dynamics
from exactpsr.model.rewards import ANY
from exactpsr.model.system import LinearSystem


def split_start(start: Vector, seen: Iterable[str]) -> dict[str, Vector]:
    """A system's `first_seen`, given the name of what each state of `start`, in its order, shows."""
    parts: dict[str, Vector] = {}
    for (state, chance), name in zip(start.items(), seen, strict=True):
        parts.setdefault(name, {})[state] = chance
    return parts if len(parts) > 1 else {}


def with_free_step(system: LinearSystem) -> LinearSystem:
    """The system with a free step that shows `first_seen`, or the system itself if nothing is seen.

    The step begins in a new last state. First observations that have new names come after the others.
    """
    if not system.first_seen:
        return system
    size = len(system.states)
    position_of = {name: index for index, name in enumerate(system.observations)}
    parts = {position_of.setdefault(name, len(position_of)): part for name, part in system.first_seen.items()}
    rewards = system.rewards
    if rewards is not None and system.has_hidden_states:
        rewards = rewards.overridden([(ANY, size, ANY, ANY)], ZERO)
    is_numbered = system.states == numbered(size)
    return replace(
        system,
        states=(*system.states, str(size) if is_numbered else unused_name("start", system.states)),
        observations=tuple(position_of),
        start={size: ONE},
        dynamics=tuple(_with_start_row(dynamics, parts, len(position_of)) for dynamics in system.dynamics),
        final=system.final | {size: dot(system.start, system.final)},
        rewards=rewards,
        has_free_step=True,
    )


def _with_start_row(dynamics: Dynamics, parts: dict[int, Vector], observations: int) -> Dynamics:
    """The dynamics with one more state, which leads to a new arrival for each entry of each part."""
    moves, emissions = dynamics.transitions, dynamics.emissions
    (size, arrivals), seen = moves.shape, [o for o, part in parts.items() for _ in part]
    added = arrivals + np.arange(len(seen))
    chances = [chance for part in parts.values() for chance in part.values()]
    return Dynamics(
        moves.extended((size + 1, added[-1] + 1), np.full_like(added, size), added, chances),
        emissions.extended((added[-1] + 1, observations), added, seen, [ONE] * len(seen)),
        np.append(dynamics.targets, [state for part in parts.values() for state in part]),
    )
