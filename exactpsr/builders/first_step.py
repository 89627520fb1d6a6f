"""What the agent sees before its first action, as a free step in front of the process.

In some models, such as PRISM's, the agent sees an observation of the start state. A system records that in
`first_seen`, but its histories always begin with an action. So policies work on a copy with a *free step*, in
which every action does the same: it draws the start state, and gives the first observation. The step pays
nothing, is not discounted, and does not count in a horizon.
"""

from collections.abc import Iterable
from dataclasses import replace

from exactpsr.algebra.sparse import ONE, ZERO, Vector, dot
from exactpsr.builders.assembly import with_new_moves
from exactpsr.builders.availability import unused_name
from exactpsr.model.alphabet import numbered
from exactpsr.model.rewards import ANY
from exactpsr.model.system import LinearSystem


def split_start(start: Vector, seen: Iterable[str]) -> dict[str, Vector]:
    """A system's `first_seen`: for each observation, the part of `start` on the states that show it.

    `seen` names what each state of `start` shows, in order. If all show the same, that tells the agent
    nothing, and the result is empty.
    """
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
    added = len(system.states)
    observations = tuple(dict.fromkeys([*system.observations, *system.first_seen]))
    index_of = {name: index for index, name in enumerate(observations)}
    # A move from the added state for each start state, and each observation that it can show.
    seen, targets, chances = zip(
        *((index_of[name], *entry) for name, part in system.first_seen.items() for entry in part.items()),
        strict=True,
    )
    dynamics = tuple(
        with_new_moves(
            each,
            added + 1,
            len(observations),
            sources=[added] * len(seen),
            chances=chances,
            targets=targets,
            seen=seen,
        )
        for each in system.dynamics
    )
    rewards = system.rewards
    if rewards is not None and system.has_hidden_states:
        # A rule for any state would otherwise pay in the added one too.
        rewards = rewards.overridden([(ANY, added, ANY, ANY)], ZERO)
    name = str(added) if system.states == numbered(added) else unused_name("start", system.states)
    return replace(
        system,
        states=(*system.states, name),
        observations=observations,
        start={added: ONE},
        dynamics=dynamics,
        final=system.final | {added: dot(system.start, system.final)},
        rewards=rewards,
        has_free_step=True,
    )
