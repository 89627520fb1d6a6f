"""Making the reward part of the observation."""

from dataclasses import replace

import numpy as np
from flint import fmpq

from exactpsr import limits
from exactpsr.algebra.sparse import ZERO, SparseMatrix, rational
from exactpsr.builders.assembly import from_moves
from exactpsr.errors import ModelError
from exactpsr.model.rewards import ANY, Rewards
from exactpsr.model.system import (
    LinearSystem,
    changed_alike,
    require_hidden_states,
    require_numbers,
    require_sizes,
)


def observe_rewards(system: LinearSystem) -> LinearSystem:
    """Each pair of an observation and a reward that can occur together becomes `observation@reward`."""
    return changed_alike(system, _observe_rewards)


def _observe_rewards(system: LinearSystem) -> LinearSystem:
    require_hidden_states(system, "observing rewards")
    if system.rewards is None:
        raise ModelError(f"{system.name} has no rewards to observe")
    if not all(isinstance(value, fmpq) for value in system.rewards.values):
        require_numbers(system, "observing rewards that depend on parameters")
    paths = sum(
        int(np.bincount(part.emissions.rows, minlength=len(part.targets))[part.transitions.columns].sum())
        for part in system.dynamics
    )
    limits.require(paths, limits.TABLE_ENTRIES, "ways to take a step, each with its reward")
    amounts = sorted({*map(rational, system.rewards.values), ZERO})
    level_of = {amount: level for level, amount in enumerate(amounts)}
    levels = np.array([level_of[rational(amount)] for amount in (*system.rewards.values, ZERO)])
    # Each way to take a step gets one number for its pair of an observation and a reward.
    steps = []
    for action, dynamics in enumerate(system.dynamics):
        moves, emissions, paid = system.rewards.on_paths(action, dynamics)
        steps.append((moves, emissions, dynamics.emissions.columns[emissions] * len(amounts) + levels[paid]))
    pairs = np.unique(np.concatenate([keys for _, _, keys in steps]))
    require_sizes(len(system.states), len(system.actions), len(pairs))
    refined = []
    for dynamics, (moves, emissions, keys) in zip(system.dynamics, steps, strict=True):
        shape, old = (len(dynamics.transitions.rows), len(pairs)), dynamics.emissions
        new = SparseMatrix.from_codes(
            shape, moves, np.searchsorted(pairs, keys), old.codes[emissions], old.values
        )
        refined.append(from_moves(dynamics.transitions, new, dynamics.targets))
    seen, level = np.divmod(pairs, len(amounts))
    patterns = np.full((len(pairs), 4), ANY)
    patterns[:, -1] = np.arange(len(pairs))
    names = tuple(f"{system.observations[o]}@{amounts[k]}" for o, k in zip(seen, level, strict=True))
    # An action that is not available pays nothing.
    unavailable = system.unavailable and f"{system.unavailable}@0"
    return replace(
        system,
        observations=names,
        dynamics=tuple(refined),
        rewards=Rewards(patterns, level, amounts),
        unavailable=unavailable if unavailable in names else None,
    )
