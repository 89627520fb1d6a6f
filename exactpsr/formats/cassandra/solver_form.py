"""A model in the form that pomdp-solve's grammar can state, with the same predictions and rewards.

That grammar needs a discount and plain names. It has no statement for an observation that depends on the old
state. So one may depend only on the action and the new state: the dynamics must be *ordinary*.
"""

from dataclasses import replace

import numpy as np
from flint import fmpq

from exactpsr import limits
from exactpsr.algebra.sparse import Indices, SparseMatrix, spans
from exactpsr.builders.assembly import all_ones, occurrences, select_rows
from exactpsr.errors import ModelError
from exactpsr.formats.cassandra.solver_task import SolverTask, solver_task
from exactpsr.formats.cassandra.statements import NEW_STATE_AXIS, STATE_AXIS
from exactpsr.model.alphabet import numbered, some
from exactpsr.model.availability import HiddenAvailabilityError, legal_steps
from exactpsr.model.dynamics import Dynamics
from exactpsr.model.rewards import ANY, Rewards
from exactpsr.model.solver_names import legal_names
from exactpsr.model.system import LinearSystem, mapped_start

# What the file says where the model has no discount. It is the usual one in the standard models.
DEFAULT_DISCOUNT = fmpq(19, 20)


def solver_form(model: LinearSystem) -> SolverTask:
    """The model as a solver must get it, with names that the grammar takes, a discount and ordinary dynamics.

    First `solver_task` restates what solvers cannot express: costs change their sign, an unavailable action
    gets a penalty, and an observation before the first action gets a step of its own.
    """
    discount = DEFAULT_DISCOUNT if model.discount is None else model.discount
    task, comments, notes = solver_task(model, discount)
    # The penalty on unavailable actions works only if a policy can always tell which they are.
    if task.rewards is not None:
        try:
            legal_steps(task)
        except HiddenAvailabilityError as error:
            raise ModelError(
                f"no penalty keeps a solver to available actions, since {error}. --exact saves it as it is"
            ) from None
    system = with_ordinary_dynamics(task)
    if len(system.states) > len(task.states):
        notes.append(
            f"the {len(task.states):,} states were split into {len(system.states):,}, so that an observation "
            "depends only on the action and the new state"
        )

    def renamed(names: tuple[str, ...], kind: str) -> tuple[str, ...]:
        """The legal names, with a note on those that changed."""
        legal = legal_names(names, kind[0])
        if changes := [f"{old} as {new}" for old, new in zip(names, legal, strict=True) if old != new]:
            notes.append(f"{kind} keep their order, but were renamed for solvers: {some(changes, 2)}")
        return legal

    states, actions = renamed(system.states, "states"), renamed(system.actions, "actions")
    observations = renamed(system.observations, "observations")
    if model.discount is None:
        notes.append(f"solvers need a discount and the model has none, so the file says {float(discount)}")
    elif discount == 1:
        notes.append("the discount is 1: give pomdp-solve a horizon, and lower the discount for SARSOP")
    unavailable = system.unavailable and observations[system.observations.index(system.unavailable)]
    system = replace(
        system,
        states=states,
        actions=actions,
        observations=observations,
        unavailable=unavailable,
        discount=discount,
    )
    return SolverTask(system, comments, notes)


def with_ordinary_dynamics(system: LinearSystem) -> LinearSystem:
    """The same process, in which an observation depends only on the action and the new state.

    An action may have several *arrivals* in one state, which differ in what is seen. Each state gets as many
    copies as it has arrivals under any one action, so that each arrival is a state. The copies of a state
    follow one another, and all move on alike.
    """
    if all(dynamics.is_ordinary for dynamics in system.dynamics):
        return system
    size = len(system.states)
    counts = np.ones(size, dtype=np.int64)
    for dynamics in system.dynamics:
        counts = np.maximum(counts, np.bincount(dynamics.targets, minlength=size))
    entries = sum(int(counts[dynamics.transitions.rows].sum()) for dynamics in system.dynamics)
    limits.require(entries, limits.TABLE_ENTRIES, "transitions once states are split", "use --exact")
    # Each state's first copy. And for each copy, its state and its place among that state's copies.
    firsts = np.cumsum(counts) - counts
    originals, places = spans(np.zeros_like(counts), counts)
    names = [
        f"{system.states[state]}-{place + 1}" if place else system.states[state]
        for state, place in zip(originals.tolist(), places.tolist(), strict=True)
    ]
    keeps_names = system.states != numbered(size) and len(set(names)) == len(names)
    return replace(
        system,
        states=tuple(names) if keeps_names else numbered(len(names)),
        **mapped_start(system, lambda belief: {int(firsts[state]): p for state, p in belief.items()}),
        dynamics=tuple(_split_dynamics(dynamics, firsts, originals) for dynamics in system.dynamics),
        final=all_ones(len(names)),
        rewards=system.rewards and _split_rewards(system.rewards, firsts, counts),
    )


def _split_dynamics(dynamics: Dynamics, firsts: Indices, originals: Indices) -> Dynamics:
    """One action on the copies. `firsts` is each state's first copy, and `originals` each copy's state.

    The given transitions are states × arrivals, the emissions are arrivals × observations, and `targets` has
    each arrival's state. In the result, copies take the place of both the states and the arrivals.
    """
    # As copies × arrivals: each copy moves as its state does.
    size, moves = len(originals), select_rows(dynamics.transitions, originals)
    # The copy that each arrival becomes: the arrivals in a state take its copies in turn.
    copy_of = firsts[dynamics.targets] + occurrences(dynamics.targets)
    # The arrival whose emissions each copy has. One that this action never reaches may have any.
    arrival_of = np.full(size, moves.columns[0])
    arrival_of[copy_of[moves.columns]] = moves.columns
    return Dynamics.ordinary(
        SparseMatrix.from_codes((size, size), moves.rows, copy_of[moves.columns], moves.codes, moves.values),
        select_rows(dynamics.emissions, arrival_of),
    )


def _split_rewards(rewards: Rewards, firsts: Indices, counts: Indices) -> Rewards:
    """The rewards on the copies: a rule that names a state is repeated for each of its `counts` copies."""
    patterns, codes = rewards.patterns, rewards.codes
    for axis in (STATE_AXIS, NEW_STATE_AXIS):
        states = patterns[:, axis]
        # For each new rule, the rule that it repeats, and the copy that it names or else `ANY`.
        rules, copies = spans(
            np.where(states == ANY, ANY, firsts[states]), np.where(states == ANY, 1, counts[states])
        )
        patterns, codes = patterns[rules], codes[rules]
        patterns[:, axis] = copies
    return Rewards(patterns, codes, rewards.values)
