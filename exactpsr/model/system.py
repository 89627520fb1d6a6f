"""`LinearSystem`, the one form in which every exact model is held, and the checks that questions make on it.

It holds POMDPs and PSRs alike, as a start vector, a matrix `G[a, o]` for each step, and a final vector.

A `Dynamics` holds one action's matrices in factors. Its `transitions` lead from states to *arrivals*, and
each arrival has a distribution of observations in `emissions` and a new state in `targets`. In an ordinary
POMDP the arrivals are just the new states.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from flint import fmpq

from exactpsr import limits
from exactpsr.algebra.functions import Scalar
from exactpsr.algebra.sparse import ONE, Indices, Vector, combine
from exactpsr.errors import InputError, ModelError
from exactpsr.model.alphabet import Alphabet, clean_names
from exactpsr.model.dynamics import Dynamics
from exactpsr.model.precision import Precision
from exactpsr.model.rewards import Rewards

Direction: TypeAlias = Literal["maximize", "minimize"]


class Parameter(NamedTuple):
    """A symbol that ranges from `low` to `high`, both included."""

    name: str
    low: fmpq
    high: fmpq


@dataclass(frozen=True, eq=False, repr=False)
class LinearSystem:
    """A controlled process with exact entries. It does not check that its probabilities sum to 1.

    The probability of seeing `o1 … ok` when taking `a1 … ak` is `start G[a1,o1] … G[ak,ok] final`.
    `dynamics[a]` holds the matrices `G[a, o]` of one action. In a POMDP, `G[a, o][s, s']` is the probability
    of moving from `s` to `s'` and seeing `o`, and `final` is all ones.
    """

    states: tuple[str, ...]
    actions: tuple[str, ...]
    observations: tuple[str, ...]
    start: Vector
    dynamics: tuple[Dynamics, ...]
    final: Vector
    name: str = "model"
    rewards: Rewards | None = None
    discount: fmpq | None = None
    parameters: tuple[Parameter, ...] = ()
    # False for a PSR, whose entries have signs and whose "states" are only coordinates.
    has_hidden_states: bool = True
    # Messages on what reading the model changed, and whether that included scaling a row to sum to 1.
    notes: tuple[str, ...] = ()
    scaled: bool = False
    # How finely the model's numbers were rounded, or None if they are exact.
    precision: Precision | None = None
    # Whether the model checker Storm built it, from a PRISM program or a DRN file, and so ordered its states.
    # It is not saved.
    is_from_storm: bool = False

    # The next five matter only to policies.
    # The observation that an action gives where it is not available.
    unavailable: str | None = None
    # For each observation that can come before the first action, its part of `start`. The parts add up to
    # `start`. `builders.first_step.with_free_step` turns them into a first step.
    first_seen: Mapping[str, Vector] = field(default_factory=dict)
    # The first step only shows the first observation, so it is neither discounted nor counted in a horizon.
    has_free_step: bool = False
    # What the best policy does to the rewards. None if the model does not say, as in PRISM.
    direction: Direction | None = "maximize"
    # Only from a POMDPX file: for each state, the joint value of its fully observed variables, by which the
    # solver SARSOP groups the vectors of a policy. It is not saved.
    visible_values: Indices | None = None

    # Builds `as_typed`. A copy made by `replace` does not keep it, since the copy may be a different model.
    _read_as_typed: Callable[[], LinearSystem] | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        require_sizes(len(self.states), len(self.actions), len(self.observations))
        # The class is frozen, so its own fields can be set only in this way.
        for kind in ("state", "action", "observation"):
            object.__setattr__(self, f"{kind}s", clean_names(getattr(self, f"{kind}s"), kind))
        # A copy that was given another start cannot keep the parts of the old one.
        if self.first_seen and combine((ONE, part) for part in self.first_seen.values()) != self.start:
            object.__setattr__(self, "first_seen", {})

    @cached_property
    def alphabet(self) -> Alphabet:
        return Alphabet(self.actions, self.observations, _first_shown(self) if self.is_from_storm else ())

    @cached_property
    def as_typed(self) -> LinearSystem | None:
        """The model with its numbers exactly as they were typed, before rounded ones were mended.

        Other people's code computes with that model, though its rows need not sum to 1. It is None if it is
        this very model, or if one of its rows misses 1 by more than 1e-4.
        """
        return None if self._read_as_typed is None else self._read_as_typed()

    @property
    def may_differ_as_typed(self) -> bool:
        """False if `as_typed` is surely None. This does not build it."""
        # With no builder, reading `as_typed` costs nothing: it is None, or came ready-made in a pickle.
        return self._read_as_typed is not None or self.as_typed is not None

    def __getstate__(self) -> dict[str, object]:
        """A pickle holds `as_typed` itself, because what builds it may refer to a user's functions."""
        return vars(self) | {"as_typed": self.as_typed, "_read_as_typed": None}

    @cached_property
    def expected_rewards(self) -> list[Vector]:
        """For each action, its expected reward by state, or a PSR's by coordinate."""
        if self.rewards is None:
            advice = (
                "" if self.has_hidden_states else ": a PSR has them only if it was exported with --rewards"
            )
            raise ModelError(f"{self.name} has no rewards{advice}")
        if not self.has_hidden_states:
            return list(map(self.rewards.of_action, range(len(self.actions))))
        return [self.rewards.expected(action, dynamics) for action, dynamics in enumerate(self.dynamics)]

    def __repr__(self) -> str:
        counts = {"state": self.states, "action": self.actions, "observation": self.observations}
        sizes = (f"{len(names)} {kind}{'s' * (len(names) != 1)}" for kind, names in counts.items())
        return f"<System {self.name}: {', '.join(sizes)}>"


def _first_shown(system: LinearSystem) -> tuple[int, ...]:
    """The observations' indices, in the order of the first state in which each is shown.

    A PRISM program and its DRN file name their observations differently, but order their states alike. So
    this order serves to match the observations of the two.
    """
    first_states = np.full(len(system.observations), len(system.states))
    for dynamics in system.dynamics:
        np.minimum.at(first_states, dynamics.emissions.columns, dynamics.targets[dynamics.emissions.rows])
    return tuple(np.argsort(first_states, kind="stable").tolist())


def with_typed(system: LinearSystem, read_as_typed: Callable[[], LinearSystem]) -> LinearSystem:
    """Tell a system that has just been built how to build its `as_typed`, and return it."""
    object.__setattr__(system, "_read_as_typed", read_as_typed)
    return system


def changed_alike(system: LinearSystem, change: Callable[[LinearSystem], LinearSystem]) -> LinearSystem:
    """`change(system)`, with the same change made to its `as_typed` when that is asked for."""
    changed = change(system)
    if not system.may_differ_as_typed:
        return changed
    return with_typed(changed, lambda: change(system.as_typed or system))


def mapped_start(system: LinearSystem, change: Callable[[Vector], Vector]) -> dict[str, Any]:
    """New values of `start` and of its parts in `first_seen`, as arguments for `replace`.

    `change` must be linear, so that the parts still add up to the start.
    """
    parts = {name: changed for name, part in system.first_seen.items() if (changed := change(part))}
    return {"start": change(system.start), "first_seen": parts}


def reachable_states(system: LinearSystem, any_start: bool = False) -> Indices:
    """The states that a history can end in, in order. If it may begin in any state, that is all of them."""
    size = len(system.states)
    if any_start:
        return np.arange(size)
    # Each pair of a state and a new state, as one number, so that sorting groups them by the first.
    links = [
        each.transitions.rows * size + each.targets[each.transitions.columns] for each in system.dynamics
    ]
    sources, ends = np.divmod(np.unique(np.concatenate(links)), size)
    # The state `s` leads to `targets[firsts[s] : firsts[s + 1]]`.
    firsts, targets = np.searchsorted(sources, np.arange(size + 1)).tolist(), ends.tolist()
    reached, waiting = set(system.start), list(system.start)
    for state in waiting:  # the list grows as it is walked
        new = set(targets[firsts[state] : firsts[state + 1]]) - reached
        reached |= new
        waiting += new
    return np.array(sorted(reached), dtype=np.int64)


def start_and_step_values(system: LinearSystem) -> Iterator[Scalar]:
    """The non-zero values in the start, the transitions and the emissions. Some may come more than once."""
    tables = (table.values for each in system.dynamics for table in (each.transitions, each.emissions))
    return chain(system.start.values(), *tables)


def require_sizes(states: int, actions: int, observations: int) -> None:
    """Refuse a model that is past the limits. Readers call this before they allocate anything."""
    limits.require(states, limits.STATES, "states")
    limits.require(actions, limits.ACTIONS, "actions")
    limits.require(observations, limits.OBSERVATIONS, "observations")
    limits.require(actions * observations, limits.STEP_KINDS, "pairs of an action and an observation")
    limits.require(actions * states, limits.TABLE_ENTRIES, "pairs of an action and a state")


def require_hidden_states(system: LinearSystem, purpose: str) -> None:
    """Refuse a PSR. Here and below, `purpose` names the job for the error, as in "making arrays"."""
    if not system.has_hidden_states:
        raise ModelError(f"{purpose} needs hidden states, but {system.name} is a PSR: give its POMDP")


def require_direction(system: LinearSystem, purpose: str) -> None:
    """Refuse a model that does not say whether its rewards are to be maximised or minimised."""
    if system.direction is None and system.rewards is not None:
        raise ModelError(
            f"{purpose} needs to know whether the rewards of {system.name} are costs: give --minimize or "
            "--maximize (in Python, minimize=True or maximize=True to `value` or `export`)"
        )


def with_direction(system: LinearSystem, minimize: bool, maximize: bool) -> LinearSystem:
    """The system with the direction that a user gave its rewards, if any."""
    if not minimize and not maximize:
        return system
    if minimize and maximize:
        raise InputError("give --minimize or --maximize, not both")
    direction: Direction = "minimize" if minimize else "maximize"
    if system.rewards is None:
        raise ModelError(f"{system.name} has no rewards to {direction}")
    if system.direction is not None:
        raise ModelError(
            f"leave out --{direction}, which is for PRISM and DRN models: {system.name} says itself that its "
            f"rewards are to be {system.direction}d"
        )
    return replace(system, direction=direction)


def require_numbers(system: LinearSystem, purpose: str) -> None:
    """Refuse a model that has parameters, which are symbols in place of some of its numbers."""
    if system.parameters:
        settings = " ".join(f"--set {parameter.name}=…" for parameter in system.parameters)
        raise ModelError(f"{purpose} needs numbers, but {system.name} has parameters: use {settings}")
