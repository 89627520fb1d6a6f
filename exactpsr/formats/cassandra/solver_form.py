"""The same process in the form that pomdp-solve's grammar can state."""

from dataclasses import replace

import numpy as np
from flint import fmpq

from exactpsr import limits
from exactpsr.algebra.sparse import Indices, SparseMatrix, spans
from exactpsr.builders.assembly import all_ones, occurrences, select_rows
from exactpsr.errors import ModelError
from exactpsr.formats.cassandra.solver_task import SolverTask, solver_task
from exactpsr.model.alphabet import numbered, some
from exactpsr.model.availability import HiddenAvailabilityError, legal_steps
from exactpsr.model.dynamics import Dynamics
from exactpsr.model.rewards import ANY, Rewards
from exactpsr.model.solver_names import legal_names
from exactpsr.model.system import LinearSystem, mapped_start

# What the file says where the model has no discount. It is the usual one in the standard models.
DEFAULT_DISCOUNT = fmpq(19, 20)


def solver_form(model: LinearSystem) -> SolverTask:
    """The model's task with legal names, a discount and ordinary dynamics."""
    discount = DEFAULT_DISCOUNT if model.discount is None else model.discount
    task, comments, notes = solver_task(model, discount)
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

    Each state gets as many copies as it has arrivals under one action, so that each arrival is a state.
    """
    if all(dynamics.is_ordinary for dynamics in system.dynamics):
        return system
    size = len(system.states)
    counts = np.ones(size, dtype=np.int64)
    for dynamics in system.dynamics:
        counts = np.maximum(counts, np.bincount(dynamics.targets, minlength=size))
    entries = sum(int(counts[dynamics.transitions.rows].sum()) for dynamics in system.dynamics)
    limits.require(entries, limits.TABLE_ENTRIES, "transitions once states are split", "use --exact")
    firsts = np.cumsum(counts) - counts
    originals, copies = spans(0 * counts, counts)
    names = [
        system.states[s] + f"-{c + 1}" * (c > 0) for s, c in zip(originals, copies.tolist(), strict=True)
    ]
    is_named = system.states != numbered(size) and len(set(names)) == len(names)
    return replace(
        system,
        states=tuple(names) if is_named else numbered(len(names)),
        **mapped_start(system, lambda belief: {int(firsts[state]): p for state, p in belief.items()}),
        dynamics=tuple(_split_dynamics(dynamics, firsts, originals) for dynamics in system.dynamics),
        final=all_ones(len(names)),
        rewards=system.rewards and _split_rewards(system.rewards, firsts, counts),
    )


def _split_dynamics(dynamics: Dynamics, firsts: Indices, originals: Indices) -> Dynamics:
    """`firsts` is each state's first copy, and `originals` each copy's state."""
    size, moves = len(originals), select_rows(dynamics.transitions, originals)
    copy_of = firsts[dynamics.targets] + occurrences(dynamics.targets)
    # A copy that this action never reaches still needs a row of emissions, and any will do.
    arrival_of = np.full(size, moves.columns[0])
    arrival_of[copy_of[moves.columns]] = moves.columns
    return Dynamics.ordinary(
        SparseMatrix.from_codes((size, size), moves.rows, copy_of[moves.columns], moves.codes, moves.values),
        select_rows(dynamics.emissions, arrival_of),
    )


def _split_rewards(rewards: Rewards, firsts: Indices, counts: Indices) -> Rewards:
    """A rule that names a state is repeated for each of its copies."""
    patterns, codes = rewards.patterns, rewards.codes
    for axis in (1, 2):
        states = patterns[:, axis]
        rules, copies = spans(np.append(firsts, ANY)[states], np.append(counts, 1)[states])
        patterns, codes = patterns[rules], codes[rules]
        patterns[:, axis] = copies
    return Rewards(patterns, codes, rewards.values)
