"""Hidden Markov models: from their two tables, or from an operator for each observation.

Operators may have negative entries, as those of generalised HMMs and PSRs do. Such a model is *signed*: its
states are only coordinates, and it has a `final` vector that turns them into a probability.

Either kind may ask for the *stationary* start, which one step leaves unchanged, whatever is seen. That is
solved for exactly.

What a decimal stands for depends on the whole model, so numbers are read in two stages (see `inputs.py`).
Tables first hold an *id* for each unread number. A `Reading` then turns ids into *codes*, which are indices
into its exact `values`. So each builder has an inner `assemble(reading)`, which may be called more than once.
One such call may be for the model *as typed* (`policy.keeps_typed`), in which no sum is checked or mended.

A model's `precision` bounds how far its numbers are from those that were meant, if they look rounded.
"""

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
# The attributes in which hmmlearn keeps the start, the transitions and the emissions.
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
    """The HMM as a POMDP with one action. `System.from_hmm` describes the arguments.

    An HMM's start state emits at once, but a POMDP moves before it emits. So the POMDP begins in an added
    last state, whose move draws the HMM's start. A stationary start needs none, since a move keeps it.
    """
    if transitions is None and emissions is None:
        start, transitions, emissions = _fitted_arrays(start)
    inputs = Inputs(options)
    T_ids = read_table(transitions, "transitions", inputs)
    if len(T_ids.shape) != 2 or T_ids.shape[0] != T_ids.shape[1]:
        raise ModelError(
            f"transitions must have the shape (states, states), not {T_ids.shape}. "
            "For a matrix for each observation, use System.from_operators"
        )
    size = T_ids.shape[0]
    start_ids = _read_start(start, "start", size, "transitions", inputs)
    O_ids = _read_emissions(emissions, size, inputs)
    width = O_ids.shape[1]
    require_sizes(size + 1, 1, width)
    own_names = names_for(states, "states", size)
    state_names = own_names if start_ids is None else (*own_names, unused_name("start", own_names))
    observation_names = names_for(observations, "observations", width)
    stationary = _StationaryStart("start")

    def assemble(reading: Reading) -> LinearSystem:
        T, O = T_ids.distributions(reading, "transitions"), O_ids.distributions(reading, "emissions")
        if start_ids is not None:
            T = _with_last_row(T, start_ids.distributions(reading, "transitions"), size)
            # No move reaches the added state, so any row will do for what it emits.
            O = _with_last_row(O, Cells.listed([(0, 0, reading.numbers.one)]), size)
        count, values = len(state_names), reading.values
        dynamics = Dynamics.ordinary(T.matrix(0, (count, count), values), O.matrix(0, (count, width), values))
        system = LinearSystem(
            state_names, (ONLY_ACTION,), observation_names, {count - 1: ONE}, (dynamics,), all_ones(count)
        )
        return stationary.applied_to(system, reading.policy) if start_ids is None else system

    return inputs.system(assemble)


def from_operators(
    initial: TableLike | Literal["stationary"],
    operators: TableLike,
    final: TableLike | None,
    states: Names,
    actions: Names,
    observations: Names,
    options: Options,
) -> LinearSystem:
    """The system with these vectors and operators. `System.from_operators` describes the arguments."""
    inputs = Inputs(options)
    operator_ids = read_table(operators, "operators", inputs)
    shape = operator_ids.shape
    if len(shape) not in (3, 4) or shape[-1] != shape[-2]:
        raise ModelError(
            "operators must have the shape (actions, observations, states, states), or with one action "
            f"(observations, states, states), not {shape}"
        )
    action_count, width, size, _ = (1, *shape)[-4:]
    require_sizes(size, action_count, width)
    start_ids = _read_start(initial, "initial", size, "operators", inputs)
    final_ids = read_table([1] * size if final is None else final, "final", inputs).as_vector(
        size, "operators"
    )
    names = (
        names_for(states, "states", size),
        names_for(
            [ONLY_ACTION] if actions is None and action_count == 1 else actions, "actions", action_count
        ),
        names_for(observations, "observations", width),
    )
    stationary = _StationaryStart("initial")

    def assemble(reading: Reading) -> LinearSystem:
        final_vector = _signed_vector(final_ids, reading)
        ids = operator_ids.ids if start_ids is None else np.append(operator_ids.ids, start_ids.ids)
        # The states are hidden states only if the final vector is all ones and no other entry is negative.
        is_signed = final_vector != all_ones(size) or _has_negative(ids, reading)
        dynamics = _operator_dynamics(operator_ids, reading, is_signed)
        if start_ids is None:
            # Until the stationary start is found, any will do that gives the empty test probability 1.
            start = {position: 1 / value for position, value in list(final_vector.items())[:1]}
        elif is_signed:
            start = _signed_vector(start_ids, reading)
        else:
            start = start_ids.distributions(reading, "start").vector(reading.values)
        system = LinearSystem(*names, start, dynamics, final_vector, has_hidden_states=not is_signed)
        if is_signed and not reading.policy.keeps_typed:
            # Reading rows of probabilities checks their sums and finds their precision. A signed model has
            # no such rows, so both are done here. An error gets a hint if the operators look transposed.
            with operator_ids.noticing_transposition(reading, width):
                _require_sums(system)
            codes = np.unique(reading.codes[np.append(ids, final_ids.ids)]).tolist()
            system = replace(system, precision=signed_precision([reading.numbers.numerals[c] for c in codes]))
        return stationary.applied_to(system, reading.policy) if start_ids is None else system

    return inputs.system(assemble)


def _operator_dynamics(table: IdTable, reading: Reading, is_signed: bool) -> tuple[Dynamics, ...]:
    """Each action's dynamics, from `operators[a][o][s][s']` or `operators[o][s][s']`.

    An action's operators are put side by side, so that a row holds all that can follow one state. Unless the
    model `is_signed`, that row is a distribution, and is read as one.
    """
    actions, width, size, _ = shape = (1, *table.shape)[-4:]
    action, observation, state, target = np.unravel_index(table.positions, shape)
    rows, columns = action * size + state, observation * size + target
    order = np.argsort(rows, kind="stable")
    ids = Cells(rows[order], columns[order], table.ids[order])

    def describe(row: int) -> str:
        action_index = f"[{row // size}]" if len(table.shape) == 4 else ""
        return f"the row operators{action_index}[:][{row % size}]"

    if is_signed:
        codes = ids._replace(codes=reading.amounts(ids.codes))
    else:
        with table.noticing_transposition(reading, width):  # adds a hint if the columns sum to 1 instead
            codes = reading.distributions(ids, actions * size, describe, "transitions")
    matrices = (codes.matrix(a * size, (size, width * size), reading.values) for a in range(actions))
    return tuple(map(Dynamics.side_by_side, matrices))


class _StationaryStart:
    """Finds one model's stationary vector, and remembers it for when the model is read again as typed.

    `argument` names the argument by which the user could give another start.
    """

    def __init__(self, argument: str) -> None:
        self._argument = argument
        self._vector: Vector = {}

    def applied_to(self, system: LinearSystem, policy: RowPolicy) -> LinearSystem:
        """The system with its stationary vector as the start.

        If the transitions were rounded, so is that vector. The system's precision then gets a bound for it.
        """
        if policy.keeps_typed:
            # Rows as typed need not sum to 1, and then have no stationary vector of their own.
            return replace(system, start=self._vector)
        step = _mean_step(system.dynamics, len(system.states))
        self._vector = self._solve(step, system.final)
        system, precision = replace(system, start=self._vector), system.precision or policy.precision()
        if precision is not None and all(isinstance(value, fmpq) for value in step.values):
            precision = _with_stationary_start(precision, system, step)
        return replace(system, precision=precision)

    def _solve(self, step: SparseMatrix, final: Vector) -> Vector:
        """The only row vector `x` with `x @ step == x` and `x @ final == 1`."""
        # It is orthogonal to each column of `step - I`.
        columns = [
            combine([(ONE, column), (-ONE, {s: ONE})]) for s, column in enumerate(step.transposed.by_row)
        ]
        found = Subspace.spanned_by(columns, step.shape[0]).annihilators()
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
    """The start that was `given` as a vector of `size` entries, or None for "stationary".

    For errors, `name` is this argument's name, and `fitting` that of the table which fixed the size.
    """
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
    table.require_shape([(size, table.count_observations(size))], "transitions")
    return table


def _fitted_arrays(model: object) -> tuple[TableLike, ...]:
    """The start, transitions and emissions of a model of hmmlearn, which is known without importing that."""
    if not hasattr(model, "n_components"):
        raise ModelError("give start, transitions and emissions, or else one CategoricalHMM of hmmlearn")
    kind, ancestors = type(model).__name__, [parent.__name__ for parent in type(model).__mro__]
    emits_symbols = any("Categorical" in name or "Multinomial" in name for name in ancestors)
    # A multinomial model emits `n_trials` symbols at each step.
    if not emits_symbols or np.any(np.not_equal(getattr(model, "n_trials", 1), 1)):
        raise ModelError(f"a {kind} does not emit one symbol at each step, as a CategoricalHMM does")
    if missing := [name for name in _FITTED if not hasattr(model, name)]:
        raise ModelError(f"this {kind} has no {missing[0]}: fit it first")
    return tuple(getattr(model, name) for name in _FITTED)


def _with_last_row(cells: Cells, row: Cells, index: int) -> Cells:
    """The table with a table of one `row` added below it, as the row `index`."""
    return Cells(*map(np.append, cells, row._replace(rows=row.rows + index)))


def _signed_vector(table: IdTable, reading: Reading) -> Vector:
    """A vector whose entries may have any sign and any sum."""
    entries = table.cells()._replace(codes=reading.amounts(table.ids)).vector(reading.values)
    return {position: value for position, value in entries.items() if value}


def _has_negative(ids: Indices, reading: Reading) -> bool:
    values = (reading.values[code] for code in np.unique(reading.codes[ids]).tolist())
    return any(isinstance(value, fmpq) and value < 0 for value in values)


def _require_sums(system: LinearSystem) -> None:
    """Refuse a signed model whose probabilities do not sum to exactly 1. It has no rows to scale."""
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
    rows = [
        combine((share, row) for action in dynamics for row in action.successors({state: ONE}).values())
        for state in range(size)
    ]
    return SparseMatrix.from_rows(rows, size)


def _with_stationary_start(precision: Precision, system: LinearSystem, step: SparseMatrix) -> Precision:
    """The precision of a system whose start is the stationary vector of `step`, and so shares its rounding.

    If the step was meant to be `step + D`, the start was meant to be an `x` with `x - start = x D Z`, where
    `Z = inv(I - step + f fᵀ / fᵀ f)` and `f` is the final vector. Z is large for a chain that mixes slowly.
    """
    size, moves = step.shape[0], precision.transitions
    start, final = (rounded_vector(vector, size) for vector in (system.start, system.final))
    Z = np.linalg.pinv(np.eye(size) - step.rounded() + np.outer(final, final) / (final @ final), rcond=0)
    # No entry of `x D Z` exceeds sum|x| × `row_error` × max|Z|, and the start stands in for x. The factor 2
    # leaves room for the error of the inverse. The cap only keeps it finite.
    growth = fmpq(int(min(2 * np.abs(Z).max() * np.abs(start).sum(), 1e30)) + 1)
    # The most that a row of D can add up to: it has a term for each new state and observation.
    row_error = moves.absolute * size * len(system.observations) + moves.relative
    return precision._replace(start=Uncertainty(min(ONE, growth * row_error), zeros=True))
