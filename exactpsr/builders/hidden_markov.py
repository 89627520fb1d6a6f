"""Hidden Markov models, and generalised ones whose operators may have signs."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal, Protocol

import numpy as np
from flint import fmpq

from exactpsr import limits
from exactpsr.algebra.exact import Subspace
from exactpsr.algebra.sparse import ONE, Indices, SparseMatrix, Vector, combine, dot
from exactpsr.builders.assembly import Cells, all_ones, require_process
from exactpsr.builders.availability import unused_name
from exactpsr.builders.inputs import Inputs, Options, Reading
from exactpsr.builders.numbers.printing import signed_precision
from exactpsr.builders.numbers.rows import RowPolicy
from exactpsr.builders.tables import IdTable, Names, TableLike, names_for, read_table
from exactpsr.errors import ModelError
from exactpsr.model.dynamics import Dynamics
from exactpsr.model.floats import rounded_vector
from exactpsr.model.precision import Precision, Uncertainty
from exactpsr.model.system import LinearSystem, require_sizes

ONLY_ACTION = "step"
_FITTED = ("startprob_", "transmat_", "emissionprob_")


class FittedHMM(Protocol):
    """A `CategoricalHMM` of hmmlearn."""

    n_components: int


def from_hmm(
    start: TableLike | FittedHMM | Literal["stationary"],
    transitions: TableLike | None,
    emissions: TableLike | None,
    states: Names,
    observations: Names,
    options: Options,
) -> LinearSystem:
    """The HMM as a POMDP, which moves first and emits afterwards.

    So one more state comes before the HMM's own. A stationary start needs none, since a move keeps it.
    """
    if transitions is None and emissions is None:
        start, transitions, emissions = _fitted_arrays(start)
    inputs = Inputs(options)
    moving = read_table(transitions, "transitions", inputs)
    if len(moving.shape) != 2 or moving.shape[0] != moving.shape[1]:
        raise ModelError(
            f"transitions must have the shape (states, states), not {moving.shape}. "
            "For a matrix for each observation, use System.from_operators"
        )
    size = moving.shape[0]
    first, emitting = (
        _read_start(start, "start", size, "transitions", inputs),
        _read_emissions(emissions, size, inputs),
    )
    width = emitting.shape[1]
    require_sizes(size + 1, 1, width)
    names = names_for(states, "states", size)
    observation_names = names_for(observations, "observations", width)
    stationary = _StationaryStart("start")

    def pomdp(
        own: tuple[str, ...], belief: Vector, moves: Cells, seen: Cells, reading: Reading
    ) -> LinearSystem:
        T = moves.matrix(0, (len(own), len(own)), reading.values)
        O = seen.matrix(0, (len(own), width), reading.values)
        return LinearSystem(
            own, (ONLY_ACTION,), observation_names, belief, (Dynamics.ordinary(T, O),), all_ones(len(own))
        )

    def assemble(reading: Reading) -> LinearSystem:
        moves, seen = (
            moving.distributions(reading, "transitions"),
            emitting.distributions(reading, "emissions"),
        )
        if first is None:
            return stationary.given_to(pomdp(names, {}, moves, seen, reading), reading.policy)
        moves = _with_last_row(moves, first.distributions(reading, "transitions"), size)
        # No move reaches the added state, so any row will do for what it emits.
        seen = _with_last_row(seen, Cells(*np.array([[0], [0], [reading.numbers.one]])), size)
        return pomdp((*names, unused_name("start", names)), {size: ONE}, moves, seen, reading)

    return inputs.system(assemble)


def from_operators(
    initial: TableLike | Literal["stationary"],
    operators: TableLike,
    final: TableLike | None,
    names: tuple[Names, Names, Names],
    options: Options,
) -> LinearSystem:
    """`names` holds those of the states, the actions and the observations."""
    inputs = Inputs(options)
    table = read_table(operators, "operators", inputs)
    if len(table.shape) not in (3, 4) or table.shape[-1] != table.shape[-2]:
        raise ModelError(
            "operators must have the shape (actions, observations, states, states), or with one action "
            f"(observations, states, states), not {table.shape}"
        )
    actions, width, size, _ = (1, *table.shape)[-4:]
    require_sizes(size, actions, width)
    first = _read_start(initial, "initial", size, "operators", inputs)
    last = read_table([1] * size if final is None else final, "final", inputs).as_vector(size, "operators")
    state_names = names_for(names[0], "states", size)
    action_names = (
        (ONLY_ACTION,) if actions == 1 and names[1] is None else names_for(names[1], "actions", actions)
    )
    observation_names = names_for(names[2], "observations", width)
    # A row holds all that can follow one state under one action.
    action, observation, state, target = np.unravel_index(table.positions, (actions, width, size, size))
    order = np.argsort(action * size + state, kind="stable")
    rows = Cells((action * size + state)[order], (observation * size + target)[order], table.ids[order])
    stationary = _StationaryStart("initial")

    def describe(row: int) -> str:
        return f"the row operators{f'[{row // size}]' * (len(table.shape) == 4)}[:][{row % size}]"

    def assemble(reading: Reading) -> LinearSystem:
        end = _signed_vector(last, reading)
        ids = table.ids if first is None else np.append(table.ids, first.ids)
        has_states = end == all_ones(size) and not _has_negative(ids, reading)
        if has_states:
            with table.noticing_transposition(reading, width):
                cells = reading.distributions(rows, actions * size, describe, "transitions")
        else:
            cells = rows._replace(codes=reading.amounts(rows.codes))
        dynamics = tuple(
            Dynamics.side_by_side(cells.matrix(a * size, (size, width * size), reading.values))
            for a in range(actions)
        )
        start: Vector = {}
        if first is not None and has_states:
            start = first.distributions(reading, "start").vector(reading.values)
        elif first is not None:
            start = _signed_vector(first, reading)
        system = LinearSystem(
            state_names, action_names, observation_names, start, dynamics, end, has_hidden_states=has_states
        )
        if not has_states and not reading.policy.keeps_typed:
            with table.noticing_transposition(reading, width):
                _require_sums(system if first else replace(system, start=_any_start(end)))
            codes = np.unique(reading.codes[np.append(ids, last.ids)]).tolist()
            system = replace(system, precision=signed_precision([reading.numbers.numerals[c] for c in codes]))
        return stationary.given_to(system, reading.policy) if first is None else system

    return inputs.system(assemble)


class _StationaryStart:
    """Finds a model's stationary vector. `argument` names the argument by which another could be given."""

    def __init__(self, argument: str) -> None:
        self._argument = argument
        self._vector: Vector = {}

    def given_to(self, system: LinearSystem, policy: RowPolicy) -> LinearSystem:
        """The system with that start, and with the precision that the start inherits from the moves."""
        if policy.keeps_typed:
            # Rows as typed need not sum to 1, so they may have none. They keep that of the rows as read.
            return replace(system, start=self._vector)
        step = _mean_step(system.dynamics, len(system.states))
        self._vector = self._solve(step, system.final)
        system, precision = replace(system, start=self._vector), system.precision or policy.precision()
        if precision is not None and all(isinstance(value, fmpq) for value in step.values):
            precision = _with_stationary_start(precision, system, step)
        return replace(system, precision=precision)

    def _solve(self, step: SparseMatrix, final: Vector) -> Vector:
        columns = enumerate(step.transposed.by_row)
        changes = [combine([(ONE, column), (-ONE, {state: ONE})]) for state, column in columns]
        found = Subspace.spanned_by(changes, step.shape[0]).annihilators()
        if len(found) > 1:
            raise ModelError(
                f"the stationary start is not unique: the stationary vectors span {len(found)} dimensions. "
                f"Give one of them as `{self._argument}`"
            )
        if not (total := dot(found[0], final)):
            raise ModelError(
                f"no stationary vector gives the empty test probability 1: give `{self._argument}`"
            )
        return {state: weight / total for state, weight in sorted(found[0].items())}


def _read_start(given: object, name: str, size: int, fitting: str, inputs: Inputs) -> IdTable | None:
    """A start vector, or None for "stationary"."""
    if not isinstance(given, str):
        return read_table(given, name, inputs).as_vector(size, fitting)
    if given != "stationary":
        raise ModelError(f"{name} is a vector or 'stationary', not {given!r:.60}")
    return None


def _read_emissions(given: object, size: int, inputs: Inputs) -> IdTable:
    """An HMM's emissions, with a row for each of `size` states."""
    table = read_table(given, "emissions", inputs)
    if table.shape[:-1] == (size, 1):
        # Libraries that allow several symbols at each step have an axis for them.
        return table._replace(shape=(size, table.shape[-1]))
    if len(table.shape) != 2:
        raise ModelError(f"emissions must have the shape (states, observations), not {table.shape}")
    table.require_shape([(size, table.other_axis(size))], "transitions")
    return table


def _fitted_arrays(model: object) -> tuple[TableLike, ...]:
    if not hasattr(model, "n_components"):
        raise ModelError("give start, transitions and emissions, or else one CategoricalHMM of hmmlearn")
    kind = type(model).__name__
    if np.any(np.not_equal(getattr(model, "n_trials", 1), 1)) or not any(
        name in parent.__name__ for parent in type(model).__mro__ for name in ("Categorical", "Multinomial")
    ):
        raise ModelError(f"a {kind} does not emit one symbol at each step, as a CategoricalHMM does")
    if missing := [name for name in _FITTED if not hasattr(model, name)]:
        raise ModelError(f"this {kind} has no {missing[0]}: fit it first")
    return tuple(getattr(model, name) for name in _FITTED)


def _with_last_row(cells: Cells, row: Cells, index: int) -> Cells:
    return Cells(*map(np.append, cells, row._replace(rows=row.rows + index)))


def _signed_vector(table: IdTable, reading: Reading) -> Vector:
    entries = table.cells()._replace(codes=reading.amounts(table.ids)).vector(reading.values)
    return {position: value for position, value in entries.items() if value}


def _has_negative(ids: Indices, reading: Reading) -> bool:
    values = (reading.values[code] for code in np.unique(reading.codes[ids]).tolist())
    return any(isinstance(value, fmpq) and value < 0 for value in values)


def _any_start(final: Vector) -> Vector:
    """Some start that gives the empty test probability 1, if there is one."""
    return {position: 1 / value for position, value in list(final.items())[:1]}


def _require_sums(system: LinearSystem) -> None:
    try:
        require_process(system)
    except ModelError as error:
        raise ModelError(
            f"{error}. Operators with signs must be exact, with initial @ final == 1 and, for each action, "
            "sum(operators[a]) @ final == final. Rounded ones make a FloatModel"
        ) from None


def _mean_step(dynamics: tuple[Dynamics, ...], size: int) -> SparseMatrix:
    """The matrix of one step, whatever is seen, under a uniformly random action."""
    what = "entries in the equations for a stationary start"
    limits.require(size * size, limits.TABLE_ENTRIES, what, "give the start as a distribution")
    share = ONE / len(dynamics)
    steps = ([row for part in dynamics for row in part.successors({s: ONE}).values()] for s in range(size))
    return SparseMatrix.from_rows([combine((share, row) for row in rows) for rows in steps], size)


def _with_stationary_start(precision: Precision, system: LinearSystem, step: SparseMatrix) -> Precision:
    """The precision of a system whose start is the stationary vector of `step`.

    A change D of the step moves that vector to x, with x - start = x D inv(I - step + f fᵀ / fᵀ f).
    """
    size, width, (absolute, relative, _) = step.shape[0], len(system.observations), precision.transitions
    start, final = (rounded_vector(vector, size) for vector in (system.start, system.final))
    spread = np.linalg.pinv(np.eye(size) - step.rounded() + np.outer(final, final) / (final @ final), rcond=0)
    # Twice the largest entry leaves room for the error of the inverse.
    growth = fmpq(int(min(2 * np.abs(spread).max() * np.abs(start).sum(), 1e30)) + 1)
    return precision._replace(
        start=Uncertainty(min(ONE, growth * (absolute * size * width + relative)), zeros=True)
    )
