"""The same process in the form that pomdp-solve's grammar can state."""

from dataclasses import replace

import numpy as np
from flint import fmpq

from exactpsr import limits
from exactpsr.algebra.sparse import Indices, SparseMatrix, spans
from exactpsr.builders.assembly import all_ones, occurrences, select_rows
from exactpsr.model.alphabet import numbered, some
from exactpsr.model.dynamics import Dynamics
from exactpsr.model.rewards import ANY, Rewards
from exactpsr.model.solver_names import legal_names
from exactpsr.model.system import LinearSystem, mapped_start

_DISCOUNT = fmpq(19, 20)


def solver_form(system: LinearSystem) -> tuple[LinearSystem, list[str]]:
    """The system with legal names, a discount and ordinary dynamics, and notes on what changed."""
    notes = []
    if not all(dynamics.is_ordinary for dynamics in system.dynamics):
        size, system = len(system.states), _split_states(system)
        if len(system.states) > size:
            notes.append(
                f"the {size:,} states were split into {len(system.states):,}, so that an observation "
                "depends only on the action and the new state"
            )
    names = {}
    for kind in ("states", "actions", "observations"):
        names[kind] = legal_names(getattr(system, kind), kind[0])
        pairs = zip(getattr(system, kind), names[kind], strict=True)
        if renamed := [f"{old} as {new}" for old, new in pairs if old != new]:
            notes.append(f"{kind} keep their order, but were renamed for solvers: {some(renamed, 2)}")
    if system.discount is None:
        notes.append(f"solvers need a discount and the model has none, so the file says {float(_DISCOUNT)}")
    elif system.discount == 1:
        notes.append("the discount is 1: give pomdp-solve a horizon, and lower the discount for SARSOP")
    return replace(
        system,
        states=names["states"],
        actions=names["actions"],
        observations=names["observations"],
        unavailable=dict(zip(system.observations, names["observations"], strict=True)).get(
            system.unavailable or ""
        ),
        discount=_DISCOUNT if system.discount is None else system.discount,
    ), notes


def _split_states(system: LinearSystem) -> LinearSystem:
    """Give each state as many copies as it has arrivals under one action, so that each arrival is a state."""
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
