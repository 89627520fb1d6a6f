"""Systems from arrays, and back."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from exactpsr import limits
from exactpsr.algebra.sparse import ONE, ZERO, Indices, Scalar, SparseMatrix, nearest_float
from exactpsr.algebra.symbolic import to_sympy
from exactpsr.builders.assembly import Cells, all_ones, from_moves, moves_of
from exactpsr.builders.inputs import Inputs, name_of
from exactpsr.builders.options import Options
from exactpsr.errors import ModelError
from exactpsr.model.alphabet import numbered
from exactpsr.model.dynamics import Dynamics
from exactpsr.model.rewards import ANY, Rewards, last_match
from exactpsr.model.system import LinearSystem, require_sizes


@dataclass(frozen=True, eq=False)
class Arrays:
    """`System.from_arrays(**arrays)` gives the system back, and `T, O, start = arrays` unpacks the tables."""

    T: NDArray[Any]
    O: NDArray[Any]
    start: NDArray[Any]
    states: tuple[str, ...]
    actions: tuple[str, ...]
    observations: tuple[str, ...]
    rewards: NDArray[Any] | None
    discount: Any
    parameters: dict[str, tuple[Any, Any]]
    name: str

    def keys(self) -> list[str]:
        return [field.name for field in fields(self)]

    def __getitem__(self, key: str | int | slice) -> Any:
        return vars(self)[key] if isinstance(key, str) else tuple(self)[key]

    def __iter__(self) -> Iterator[NDArray[Any]]:
        return iter((self.T, self.O, self.start))


class _Table(NamedTuple):
    """The entries of an array that may be non-zero, by their ascending flat positions."""

    shape: tuple[int, ...]
    positions: Indices
    tickets: Indices

    def cells(self) -> Cells:
        return Cells(*np.divmod(self.positions, self.shape[-1]), self.tickets)


def from_arrays(
    tables: Mapping[str, Any],
    names: Mapping[str, Iterable[Any] | None],
    options: Options,
) -> LinearSystem:
    inputs = Inputs(options)
    read = {key: _read(table, key, inputs) for key, table in tables.items() if table is not None}
    for key in ("T", "O"):
        if key not in read:
            raise ModelError(f"{key} must be an array, not None")
        if 0 in read[key].shape:
            raise ModelError(f"{key} is empty")
    T, O = read["T"], read["O"]
    if len(T.shape) != 3 or T.shape[1] != T.shape[2]:
        raise ModelError(f"T[a][s][s'] must have the shape (actions, states, states), not {T.shape}")
    (actions, states, _), width = T.shape, O.shape[-1] if O.shape else 0
    require_sizes(states, actions, width)
    _require_shape(O, "O", [(actions, states, width), (actions, states, states, width)])
    if "start" not in read:
        read["start"] = _read([ONE / states] * states, "start", inputs)
    _require_shape(read["start"], "start", [(states,), (1, states), (states, 1)])
    inputs.close()
    start = inputs.distributions(read["start"]._replace(shape=(states,)).cells(), 1, lambda _: "start")
    moves = inputs.distributions(T.cells(), actions * states, _describer("T", T.shape, int))
    transitions = [moves.matrix(a * states, (states, states), inputs.values) for a in range(actions)]
    dynamics = _dynamics(transitions, moves, O, inputs)
    rewards = _rewards(read["rewards"], (*T.shape, width), inputs) if "rewards" in read else None
    return LinearSystem(
        _names(names, "states", states),
        _names(names, "actions", actions),
        _names(names, "observations", width),
        start.vector(inputs.values),
        dynamics,
        all_ones(states),
        rewards=rewards,
        **inputs.details(),
    )


def to_arrays(system: LinearSystem, floats: bool) -> Arrays:
    system.require_hidden_states("making arrays")
    if floats:
        system.require_numbers("making arrays of floats")
    convert: Callable[[Scalar], Any] = nearest_float if floats else to_sympy
    actions, states, width = len(system.actions), len(system.states), len(system.observations)

    def blank(*shape: int) -> NDArray[Any]:
        limits.require(math.prod(shape), 5 * limits.TABLE_ENTRIES, "entries in a dense array")
        return np.full(shape, convert(ZERO))

    def converted(values: Sequence[Scalar]) -> NDArray[Any]:
        return np.array([convert(value) for value in values], dtype=float if floats else object)

    ordinary = all(dynamics.is_ordinary for dynamics in system.dynamics)
    T, O = blank(actions, states, states), blank(actions, *[states] * (1 if ordinary else 2), width)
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
        depth = max([2, *(np.flatnonzero((patterns != ANY).any(axis=0)) + 1)])
        rewards = blank(*(actions, states, states, width)[:depth])
        payoffs = converted([*system.rewards.values, ZERO])[np.append(system.rewards.codes, -1)]
        cells = np.indices((1, *rewards.shape[1:])).reshape(depth, -1).T
        for action in range(actions):
            cells[:, 0] = action
            rewards[action].flat = payoffs[last_match(patterns[:, :depth], cells)]
    discount = None if system.discount is None else convert(system.discount)
    ranges = {name: (to_sympy(low), to_sympy(high)) for name, low, high in system.parameters}
    names = (system.states, system.actions, system.observations)
    return Arrays(T, O, start, *names, rewards, discount, ranges, system.name)


def _read(item: Any, place: str, inputs: Inputs, depth: int = 0) -> _Table:
    """Nested lists, NumPy arrays, SciPy sparse matrices and SymPy matrices, in any mixture."""
    if hasattr(item, "tocoo"):
        sparse = item.tocoo(copy=True)
        sparse.sum_duplicates()
        positions = np.ravel_multi_index(sparse.coords, sparse.shape)
        order = np.argsort(positions)
        return _Table(sparse.shape, positions[order], _tickets(sparse.data[order], place, inputs))
    if isinstance(item, np.ndarray) and item.dtype.kind in "biuf":
        flat = np.asarray(item).ravel()
        positions = np.flatnonzero(flat)
        return _Table(item.shape, positions, _tickets(flat[positions], place, inputs))
    parts = _parts(item)
    if parts is None:
        return _Table((), np.zeros(1, dtype=np.int64), np.array([inputs.ticket(item, place)]))
    if not parts or depth == 4:
        raise ModelError(f"{place} {'is nested too deeply' if parts else 'is empty'}")
    if _parts(parts[0]) is None and not hasattr(parts[0], "tocoo"):
        tickets = np.array([inputs.ticket(part, place) for part in parts])
        return _Table((len(parts),), np.arange(len(parts)), tickets)
    tables = [_read(part, f"{place}[{index}]", inputs, depth + 1) for index, part in enumerate(parts)]
    shape = tables[0].shape
    for index, table in enumerate(tables):
        if table.shape != shape:
            raise ModelError(f"{place}[{index}] has the shape {table.shape}, but {place}[0] has {shape}")
    return _Table(
        (len(tables), *shape),
        np.concatenate([table.positions + index * math.prod(shape) for index, table in enumerate(tables)]),
        np.concatenate([table.tickets for table in tables]),
    )


def _parts(item: Any) -> Sequence[Any] | None:
    listed = item.tolist() if hasattr(item, "tolist") else item
    return listed if isinstance(listed, list | tuple) else None


def _tickets(numbers: NDArray[Any], place: str, inputs: Inputs) -> Indices:
    distinct, inverse = np.unique(numbers, return_inverse=True)
    return np.array([inputs.ticket(number, place) for number in distinct], dtype=np.int64)[inverse]


def _require_shape(table: _Table, key: str, shapes: Sequence[tuple[int, ...]]) -> None:
    if table.shape not in shapes:
        raise ModelError(
            f"to fit T, {key} must have the shape {' or '.join(map(str, shapes))}, not {table.shape}"
        )


def _describer(key: str, shape: tuple[int, ...], flat_row: Callable[[int], Any]) -> Callable[[int], str]:
    return lambda row: key + "".join(f"[{index}]" for index in np.unravel_index(flat_row(row), shape[:-1]))


def _dynamics(
    transitions: list[SparseMatrix], moves: Cells, O: _Table, inputs: Inputs
) -> tuple[Dynamics, ...]:
    states, width, cells = O.shape[1], O.shape[-1], O.cells()
    if len(O.shape) == 3:
        cells = inputs.distributions(cells, len(transitions) * states, _describer("O", O.shape, int))
        emissions = (
            cells.matrix(a * states, (states, width), inputs.values) for a in range(len(transitions))
        )
        return tuple(map(Dynamics.ordinary, transitions, emissions))
    # Only moves that can happen need a distribution of observations.
    possible = moves.rows * states + moves.columns
    kept = np.isin(cells.rows, possible)
    cells = Cells(np.searchsorted(possible, cells.rows[kept]), cells.columns[kept], cells.codes[kept])
    cells = inputs.distributions(cells, len(possible), _describer("O", O.shape, possible.__getitem__))
    firsts = np.searchsorted(moves.rows, np.arange(len(transitions)) * states).tolist()
    return tuple(
        from_moves(matrix, cells.matrix(first, (len(matrix.rows), width), inputs.values))
        for first, matrix in zip(firsts, transitions, strict=True)
    )


def _rewards(table: _Table, full_shape: tuple[int, ...], inputs: Inputs) -> Rewards:
    _require_shape(table, "rewards", [full_shape[:depth] for depth in (2, 3, 4)])
    codes = inputs.rewards(table.tickets)
    paid = np.flatnonzero(codes)
    patterns = np.full((len(paid), 4), ANY)
    patterns[:, : len(table.shape)] = np.column_stack(np.unravel_index(table.positions[paid], table.shape))
    return Rewards(patterns, *inputs.policy.numbers.compact(codes[paid]))


def _names(names: Mapping[str, Iterable[Any] | None], key: str, count: int) -> tuple[str, ...]:
    given = names[key]
    if given is None:
        return numbered(count)
    if not isinstance(given, Iterable):
        raise ModelError(f"{key} takes a list of names, not {given!r:.60}")
    listed = tuple(map(name_of, given.split() if isinstance(given, str) else given))
    if len(listed) != count:
        raise ModelError(f"the arrays have {count} {key}, but {len(listed)} names were given")
    return listed
