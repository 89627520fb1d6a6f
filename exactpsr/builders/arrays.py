"""Systems from arrays, and back."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from exactpsr import limits
from exactpsr.algebra.sparse import ONE, ZERO, Scalar, nearest_float
from exactpsr.algebra.symbolic import to_sympy
from exactpsr.builders.assembly import Cells, all_ones, from_moves, moves_of
from exactpsr.builders.inputs import Inputs, Options, Reading
from exactpsr.builders.tables import IdTable, Names, TableLike, names_for, read_table
from exactpsr.errors import ModelError
from exactpsr.model.dynamics import Dynamics
from exactpsr.model.rewards import ANY, Rewards, last_match
from exactpsr.model.system import LinearSystem, require_hidden_states, require_numbers, require_sizes

if TYPE_CHECKING:
    from sympy import Expr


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
    names: tuple[Names, Names, Names],
    options: Options,
) -> LinearSystem:
    """`names` holds those of the states, the actions and the observations."""
    inputs = Inputs(options)
    moving, emitting = read_table(T, "T", inputs), read_table(O, "O", inputs)
    if len(moving.shape) != 3 or moving.shape[1] != moving.shape[2]:
        raise ModelError(f"T[a][s][s'] must have the shape (actions, states, states), not {moving.shape}")
    actions, states, _ = moving.shape
    width = emitting.other_axis(states)
    require_sizes(states, actions, width)
    emitting.require_shape([(actions, states, width), (actions, states, states, width)], "T")
    first = read_table([ONE / states] * states if start is None else start, "start", inputs)
    first = first.as_vector(states, "T")
    paying = None if rewards is None else read_table(rewards, "rewards", inputs)
    if paying is not None:
        paying.require_shape([(*moving.shape, width)[:depth] for depth in (2, 3, 4)], "T")
    state_names, action_names, observation_names = map(
        names_for, names, ("states", "actions", "observations"), (states, actions, width)
    )

    def assemble(reading: Reading) -> LinearSystem:
        return LinearSystem(
            state_names,
            action_names,
            observation_names,
            first.distributions(reading, "start").vector(reading.values),
            _dynamics(moving, emitting, reading),
            all_ones(states),
            rewards=None if paying is None else _rewards(paying, reading),
        )

    return inputs.system(assemble)


def to_arrays(system: LinearSystem, floats: bool) -> Arrays:
    require_hidden_states(system, "making arrays")
    if floats:
        require_numbers(system, "making arrays of floats")
    convert: Callable[[Scalar], Any] = nearest_float if floats else to_sympy
    actions, states, width = len(system.actions), len(system.states), len(system.observations)

    def blank(*shape: int) -> NDArray[Any]:
        advice = "save the model as .json, which holds only the entries that are not 0"
        limits.require(math.prod(shape), 5 * limits.TABLE_ENTRIES, "entries in a dense array", advice)
        return np.full(shape, convert(ZERO))

    def converted(values: Sequence[Scalar]) -> NDArray[Any]:
        return np.array([convert(value) for value in values], dtype=float if floats else object)

    ordinary = all(dynamics.is_ordinary for dynamics in system.dynamics)
    T = blank(actions, states, states)
    O = blank(actions, states, width) if ordinary else blank(actions, states, states, width)
    for action, dynamics in enumerate(system.dynamics):
        if ordinary:
            for table, matrix in ((T, dynamics.transitions), (O, dynamics.emissions)):
                table[action, matrix.rows, matrix.columns] = converted(matrix.values)[matrix.codes]
        else:
            for state, target, chance, emissions in moves_of(dynamics):
                T[action, state, target] = convert(chance)
                O[action, state, target, list(emissions)] = converted(list(emissions.values()))
    start = blank(states)
    start[list(system.start)] = converted(list(system.start.values()))
    rewards = None
    if system.rewards is not None:
        patterns = system.rewards.patterns
        # The table ends with the last axis that some rule names.
        depth = max([2, *(np.flatnonzero((patterns != ANY).any(axis=0)) + 1)])
        rewards = blank(*(actions, states, states, width)[:depth])
        # Each rule's reward, and then 0, which the -1 of a cell that no rule matches will pick.
        payoffs = converted([*system.rewards.values, ZERO])[np.append(system.rewards.codes, -1)]
        cells = np.indices((1, *rewards.shape[1:])).reshape(depth, -1).T
        for action in range(actions):
            cells[:, 0] = action
            rewards[action].flat = payoffs[last_match(patterns[:, :depth], cells)]
    discount = None if system.discount is None else convert(system.discount)
    ranges = {name: (to_sympy(low), to_sympy(high)) for name, low, high in system.parameters}
    names = (system.states, system.actions, system.observations)
    return Arrays(T, O, start, *names, rewards, discount, ranges, system.name)


def _dynamics(T: IdTable, O: IdTable, reading: Reading) -> tuple[Dynamics, ...]:
    (actions, states, _), width, values = T.shape, O.shape[-1], reading.values
    moves = T.distributions(reading, "transitions")
    transitions = [moves.matrix(a * states, (states, states), values) for a in range(actions)]
    if len(O.shape) == 3:
        cells = O.distributions(reading, "emissions")
        emissions = (cells.matrix(a * states, (states, width), values) for a in range(actions))
        return tuple(map(Dynamics.ordinary, transitions, emissions))
    # Only moves that can happen need a distribution of observations.
    possible, cells = moves.rows * states + moves.columns, O.cells()
    kept = np.isin(cells.rows, possible)
    cells = Cells(np.searchsorted(possible, cells.rows[kept]), cells.columns[kept], cells.codes[kept])
    cells = reading.distributions(cells, len(possible), lambda row: O.row_name(possible[row]), "emissions")
    firsts = np.searchsorted(moves.rows, np.arange(actions) * states).tolist()
    return tuple(
        from_moves(matrix, cells.matrix(first, (len(matrix.rows), width), values))
        for first, matrix in zip(firsts, transitions, strict=True)
    )


def _rewards(table: IdTable, reading: Reading) -> Rewards:
    codes = reading.amounts(table.ids)
    paid = np.flatnonzero(codes)
    patterns = np.full((len(paid), 4), ANY)
    patterns[:, : len(table.shape)] = np.column_stack(np.unravel_index(table.positions[paid], table.shape))
    return Rewards(patterns, *reading.numbers.compact(codes[paid]))
