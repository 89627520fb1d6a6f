"""A POMDP from its tables `T`, `O`, `start` and `R`, and those tables from a POMDP.

What a number stands for, such as 1/3 for 0.333333, depends on the whole model. So the tables are first read
as *ids* of the numbers as given, and a `Reading` then gives each id its exact value. A *move* is a non-zero
entry of `T`, and the *emissions* are the entries of `O`.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from exactpsr import limits
from exactpsr.algebra.sparse import ONE, ZERO, Indices, Scalar, nearest_float
from exactpsr.algebra.symbolic import to_sympy
from exactpsr.builders.assembly import Cells, all_ones, from_stacked, moves_of, rewards_of_steps
from exactpsr.builders.inputs import Inputs, Options, Reading
from exactpsr.builders.tables import IdTable, Names, TableLike, names_for, read_table
from exactpsr.errors import ModelError
from exactpsr.model.dynamics import Dynamics
from exactpsr.model.rewards import ANY, Rewards, last_match
from exactpsr.model.system import LinearSystem, require_hidden_states, require_numbers, require_sizes

if TYPE_CHECKING:
    from sympy import Expr

# Gives an exact value as a float, or as a SymPy value.
_Convert = Callable[[Scalar], Any]


@dataclass(frozen=True, eq=False)
class Arrays:
    """A POMDP's tables as dense arrays, of SymPy values or of floats.

    `System.from_arrays(**arrays)` gives the same numbers back, and `T, O, start = arrays` unpacks the tables.

    Attributes
    ----------
    T, O, start, rewards : array
        As `System.from_arrays` takes them. `rewards` is None if the model has none.
    states, actions, observations : tuple of str
    discount : sympy.Expr, float or None
    parameters : dict
        The two ends of each parameter's range.
    name : str

    Examples
    --------
    >>> import exactpsr
    >>> exactpsr.load("tiger").to_arrays(floats=True).start.tolist()
    [0.5, 0.5]
    """

    T: NDArray[Any]
    O: NDArray[Any]
    start: NDArray[Any]
    states: tuple[str, ...]
    actions: tuple[str, ...]
    observations: tuple[str, ...]
    rewards: NDArray[Any] | None
    discount: Expr | float | None
    parameters: dict[str, tuple[Expr, Expr]]
    name: str

    @property
    def expected_rewards(self) -> NDArray[Any] | None:
        """Each action's expected reward in each state, `R[a][s]`, or None if the model has no rewards.

        Unlike `rewards`, it has the same two axes for every model.

        Examples
        --------
        >>> import exactpsr
        >>> exactpsr.load("tiger").to_arrays().expected_rewards[0].tolist()
        [-1, -1]
        """
        rewards = self.rewards
        if rewards is None or rewards.ndim == 2:
            return rewards
        if rewards.ndim == 4:
            emissions = self.O if self.O.ndim == 4 else self.O[:, np.newaxis]
            rewards = (emissions * rewards).sum(axis=3)
        return np.asarray((self.T * rewards).sum(axis=2))

    def keys(self) -> list[str]:
        """The names of the attributes, for `**arrays`.

        Examples
        --------
        >>> import exactpsr
        >>> exactpsr.load("tiger").to_arrays().keys()[:3]
        ['T', 'O', 'start']
        """
        return [field.name for field in fields(self)]

    def __getitem__(self, key: str | int | slice) -> Any:
        return vars(self)[key] if isinstance(key, str) else tuple(self)[key]

    def __iter__(self) -> Iterator[NDArray[Any]]:
        return iter((self.T, self.O, self.start))


def from_arrays(
    T: TableLike,
    O: TableLike,
    start: TableLike | None,
    rewards: TableLike | None,
    states: Names,
    actions: Names,
    observations: Names,
    options: Options,
) -> LinearSystem:
    """The POMDP with these tables and names. `System.from_arrays` describes the arguments."""
    inputs = Inputs(options)
    T_ids, O_ids = read_table(T, "T", inputs), read_table(O, "O", inputs)
    if len(T_ids.shape) != 3 or T_ids.shape[1] != T_ids.shape[2]:
        raise ModelError(f"T[a][s][s'] must have the shape (actions, states, states), not {T_ids.shape}")
    action_count, size, _ = T_ids.shape
    observation_count = O_ids.count_observations(size)
    require_sizes(size, action_count, observation_count)
    all_axes = (action_count, size, size, observation_count)
    O_ids.require_shape([(action_count, size, observation_count), all_axes], "T")
    start = [ONE / size] * size if start is None else start
    start_ids = read_table(start, "start", inputs).as_vector(size, "T")
    reward_ids = None if rewards is None else read_table(rewards, "rewards", inputs)
    if reward_ids is not None:
        reward_ids.require_shape([all_axes[:2], all_axes[:3], all_axes], "T")
    names = (
        names_for(states, "states", size),
        names_for(actions, "actions", action_count),
        names_for(observations, "observations", observation_count),
    )

    def assemble(reading: Reading) -> LinearSystem:
        """The system under one reading of its numbers. `inputs` may ask again with another."""
        return LinearSystem(
            *names,
            start_ids.distributions(reading, "start").vector(reading.values),
            _dynamics(T_ids, O_ids, reading),
            all_ones(size),
            rewards=None if reward_ids is None else _rewards(reward_ids, reading),
        )

    return inputs.system(assemble)


def _dynamics(T: IdTable, O: IdTable, reading: Reading) -> tuple[Dynamics, ...]:
    """Each action's dynamics, from `T[a][s][s']` and either `O[a][s'][o]` or `O[a][s][s'][o]`."""
    actions, states, _ = T.shape
    moves = T.distributions(reading, "transitions")  # with the row `a * states + s`
    by_move = len(O.shape) == 4
    if by_move:
        emissions = _emissions_of_moves(O, moves.rows * states + moves.columns, reading)
    else:
        emissions = O.distributions(reading, "emissions")
    return from_stacked(moves, emissions, (actions, states, O.shape[-1]), reading.values, by_move)


def _emissions_of_moves(O: IdTable, possible: Indices, reading: Reading) -> Cells:
    """The rows of `O[a][s][s'][o]` for the `possible` moves, renumbered from 0.

    `possible` has the flat index of each such `(a, s, s')`, ascending. The other rows need not sum to 1.
    """
    ids = O.cells()
    kept = np.isin(ids.rows, possible)
    by_move = Cells(np.searchsorted(possible, ids.rows[kept]), ids.columns[kept], ids.codes[kept])
    return reading.distributions(by_move, len(possible), lambda row: O.row_name(possible[row]), "emissions")


def _rewards(table: IdTable, reading: Reading) -> Rewards:
    """A rule for each non-zero entry, with wildcards for the axes that the table lacks."""
    return rewards_of_steps(
        reading.amounts(table.ids), np.unravel_index(table.positions, table.shape), reading.numbers
    )


def to_arrays(system: LinearSystem, floats: bool) -> Arrays:
    """The system's tables as dense arrays, of the nearest `floats` or else of SymPy values."""
    require_hidden_states(system, "making arrays")
    if floats:
        require_numbers(system, "making arrays of floats")
    convert: _Convert = nearest_float if floats else to_sympy
    T, O = _dense_dynamics(system, convert)
    start = _zeros((len(system.states),), convert)
    start[list(system.start)] = list(map(convert, system.start.values()))
    return Arrays(
        T,
        O,
        start,
        system.states,
        system.actions,
        system.observations,
        None if system.rewards is None else _dense_rewards(system.rewards, (*T.shape, O.shape[-1]), convert),
        None if system.discount is None else convert(system.discount),
        {name: (to_sympy(low), to_sympy(high)) for name, low, high in system.parameters},
        system.name,
    )


def _zeros(shape: tuple[int, ...], convert: _Convert) -> NDArray[Any]:
    """A dense array of zeros of the kind that `convert` gives. One that is too large is refused."""
    advice = "save the model as .json, which holds only the entries that are not 0"
    # An entry takes only 8 bytes, so five times as many are allowed as in a sparse table.
    limits.require(math.prod(shape), 5 * limits.TABLE_ENTRIES, "entries in a dense array", advice)
    return np.full(shape, convert(ZERO))


def _dense_dynamics(system: LinearSystem, convert: _Convert) -> tuple[NDArray[Any], NDArray[Any]]:
    """`T[a][s][s']`, with `O[a][s'][o]` for an ordinary POMDP and `O[a][s][s'][o]` for any other."""
    actions, states, observations = len(system.actions), len(system.states), len(system.observations)
    T = _zeros((actions, states, states), convert)
    if all(dynamics.is_ordinary for dynamics in system.dynamics):
        O = _zeros((actions, states, observations), convert)
        for action, dynamics in enumerate(system.dynamics):
            for table, matrix in ((T, dynamics.transitions), (O, dynamics.emissions)):
                values = np.array(list(map(convert, matrix.values)))
                table[action, matrix.rows, matrix.columns] = values[matrix.codes]
        return T, O
    O = _zeros((actions, states, states, observations), convert)
    for action, dynamics in enumerate(system.dynamics):
        for state, target, chance, emissions in moves_of(dynamics):
            T[action, state, target] = convert(chance)
            O[action, state, target, list(emissions)] = list(map(convert, emissions.values()))
    return T, O


def _dense_rewards(rewards: Rewards, all_axes: tuple[int, ...], convert: _Convert) -> NDArray[Any]:
    """`R[a][s][s'][o]`, of the shape `all_axes`, less the last one or two axes if no rule names them."""
    named_axes = np.flatnonzero((rewards.patterns != ANY).any(axis=0))
    depth = max([2, *(named_axes + 1)])
    table = _zeros(all_axes[:depth], convert)
    # Each rule's reward, and then 0, which the -1 of a cell that no rule matches will pick.
    payoffs = np.array(list(map(convert, [*rewards.values, ZERO])))[np.append(rewards.codes, -1)]
    # The indices of one action's cells, as rows. Taking the actions one at a time saves memory.
    cells = np.indices((1, *table.shape[1:])).reshape(depth, -1).T
    for action in range(len(table)):
        cells[:, 0] = action
        table[action].flat = payoffs[last_match(rewards.patterns[:, :depth], cells)]
    return table
