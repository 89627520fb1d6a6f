"""Making the reward part of the observation, for an agent that learns about its state from what it is paid.

An action's `Dynamics` has two sparse tables: its *transitions* T and its *emissions* O. A *path* is one way
to take a step: a *move*, which is a non-zero entry of T, and then a non-zero entry of O in the row that the
move leads to. A path fixes the state, the new state and the observation, and so has one reward.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from flint import fmpq

from exactpsr import limits
from exactpsr.algebra.sparse import ZERO, Indices, SparseMatrix, rational
from exactpsr.builders.assembly import from_moves
from exactpsr.errors import ModelError
from exactpsr.model.dynamics import Dynamics
from exactpsr.model.rewards import ANY, Rewards
from exactpsr.model.system import (
    LinearSystem,
    changed_alike,
    require_hidden_states,
    require_numbers,
    require_sizes,
)


class _RewardedPaths(NamedTuple):
    """The paths of one action. Each array has an item for each path."""

    # Its place among the entries of the transitions, and among those of the emissions.
    moves: Indices
    emissions: Indices
    # Its observation and its reward as one number: `observation * len(amounts) + amounts.index(reward)`.
    pairs: Indices


def observe_rewards(system: LinearSystem) -> LinearSystem:
    """Each pair of an observation and a reward that can occur together becomes `observation@reward`.

    The same is done to `system.as_typed`, the model before reading adjusted its numbers.
    """
    return changed_alike(system, _observe_rewards)


def _observe_rewards(system: LinearSystem) -> LinearSystem:
    require_hidden_states(system, "observing rewards")
    if system.rewards is None:
        raise ModelError(f"{system.name} has no rewards to observe")
    if not all(isinstance(value, fmpq) for value in system.rewards.values):
        require_numbers(system, "observing rewards that depend on parameters")
    path_count = sum(dynamics.path_count for dynamics in system.dynamics)
    limits.require(path_count, limits.TABLE_ENTRIES, "ways to take a step, each with its reward")
    amounts = sorted({*map(rational, system.rewards.values), ZERO})
    paths = list(_rewarded_paths(system.dynamics, system.rewards, amounts))
    # The pairs that occur are the new observations.
    pairs = np.unique(np.concatenate([each.pairs for each in paths]))
    require_sizes(len(system.states), len(system.actions), len(pairs))
    observations, places = np.divmod(pairs, len(amounts))
    names = tuple(f"{system.observations[o]}@{amounts[k]}" for o, k in zip(observations, places, strict=True))
    # The reward now depends on the observation alone, whatever the action, the state and the new state.
    patterns = np.column_stack([np.full((len(pairs), 3), ANY), np.arange(len(pairs))])
    # An action that is not available pays nothing.
    unavailable = system.unavailable and f"{system.unavailable}@0"
    return replace(
        system,
        observations=names,
        dynamics=tuple(
            _emitting_pairs(old, own, pairs) for old, own in zip(system.dynamics, paths, strict=True)
        ),
        rewards=Rewards(patterns, places, amounts),
        unavailable=unavailable if unavailable in names else None,
    )


def _rewarded_paths(
    actions: Sequence[Dynamics], rewards: Rewards, amounts: list[fmpq]
) -> Iterator[_RewardedPaths]:
    """The paths of each action in turn. `amounts` lists the different rewards, 0 among them."""
    place_of = {amount: place for place, amount in enumerate(amounts)}
    # `on_paths` gives a reward as a *code*: an index into the rewards' values followed by 0.
    place_of_code = np.array([place_of[rational(amount)] for amount in (*rewards.values, ZERO)])
    for action, dynamics in enumerate(actions):
        moves, emissions, reward_codes = rewards.on_paths(action, dynamics)
        pairs = dynamics.emissions.columns[emissions] * len(amounts) + place_of_code[reward_codes]
        yield _RewardedPaths(moves, emissions, pairs)


def _emitting_pairs(dynamics: Dynamics, paths: _RewardedPaths, pairs: Indices) -> Dynamics:
    """One action with the new observations: each path shows its pair's place in the sorted `pairs`."""
    shape, old = (len(dynamics.transitions.rows), len(pairs)), dynamics.emissions
    observations = np.searchsorted(pairs, paths.pairs)
    # Moves × new observations. The reward may depend on the old state, so each move needs its own row.
    by_move = SparseMatrix.from_codes(
        shape, paths.moves, observations, old.codes[paths.emissions], old.values
    )
    return from_moves(dynamics.transitions, by_move, dynamics.targets)
