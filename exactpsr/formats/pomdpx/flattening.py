"""Multiplying a POMDPX file's factors out into flat tables.

Every case that can happen is a row of a few integer arrays. Each factor in turn splits the cases by its
child's possible values, so the work grows with the non-zero entries and never with the square of the states.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from flint import fmpq

from exactpsr import limits
from exactpsr.algebra.sparse import Indices, Scalar, spans
from exactpsr.builders.assembly import Cells, from_moves
from exactpsr.builders.numbers.printing import Role
from exactpsr.builders.numbers.rows import RowPolicy
from exactpsr.errors import LimitError
from exactpsr.formats.pomdpx.factors import ConditionalTable
from exactpsr.formats.pomdpx.variables import Axis, Variable, Variables, joint_index, size_of, split_index
from exactpsr.model.dynamics import Dynamics
from exactpsr.model.rewards import ANY, Rewards

_ROLES: dict[Axis, Role] = {Axis.STATE: "start", Axis.NEW_STATE: "transitions", Axis.OBSERVATION: "emissions"}


class _Cases(NamedTuple):
    """For each case: its flat index on each axis, its probability's code, and the case it was split from."""

    flat: dict[Axis, Indices]
    codes: Indices
    origins: Indices

    def select(self, cases: Indices) -> _Cases:
        """These cases, which may repeat."""
        flat = {axis: indices[cases] for axis, indices in self.flat.items()}
        return _Cases(flat, self.codes[cases], self.origins[cases])

    def value(self, variable: Variable) -> Indices:
        """The variable's value in each case."""
        return variable.value_at(self.flat[variable.axis])

    def joint(self, variables: Sequence[Variable]) -> Indices:
        """The values of these variables as one number."""
        return joint_index(variables, map(self.value, variables), len(self.codes))

    def parent_values(self, factor: ConditionalTable) -> tuple[Indices, Indices]:
        """The distinct rows of values that the factor's parents take, and which one each case has.

        A factor may list many parents and use a few under each action. The others are taken as 0.
        """
        parents, patterns = factor.parents, factor.rules.patterns[:, :-1]
        if size_of(parents) >= 2**63:
            raise LimitError(
                f"line {factor.element.line}: these parents have too many combinations of values",
                "list fewer parents",
            )
        place = next((place for place, parent in enumerate(parents) if parent.axis is Axis.ACTION), None)
        if place is None:
            index = self.joint(parents)
        else:
            # Which parents each action's rules name. `ANY` picks the last row, for rules under any action.
            is_used = np.zeros((len(parents[place].values) + 1, len(parents)), dtype=bool)
            np.logical_or.at(is_used, patterns[:, place], patterns != ANY)
            is_used |= is_used[ANY]
            is_used[:, place] = True
            actions = self.value(parents[place])
            columns = (
                self.value(parent) * used[actions] for parent, used in zip(parents, is_used.T, strict=True)
            )
            index = joint_index(parents, columns, len(actions))
        indices, inverse = _distinct(index)
        return split_index(parents, indices), inverse


class Flattener:
    """Multiplies the factors out into tables on the flat states, actions and observations."""

    def __init__(self, variables: Variables, policy: RowPolicy) -> None:
        self._variables, self._policy, self._numbers = variables, policy, policy.numbers
        self._states, self._actions = len(variables.states), len(variables.actions)

    def _every(self, axis: Axis) -> _Cases:
        """Each action with each state."""
        actions, states = np.divmod(np.arange(self._actions * self._states), self._states)
        return self._certain({Axis.ACTION: actions, axis: states}, len(states))

    def start(self, factors: Sequence[ConditionalTable]) -> Cells:
        """The start distribution, as a table of one row."""
        cases = self._split(self._certain({}, 1), factors, Axis.STATE)
        return Cells(cases.origins, cases.flat[Axis.STATE], cases.codes)

    def uniform_start(self) -> Cells:
        states = np.arange(self._states)
        return Cells(0 * states, states, np.full_like(states, self._numbers.exact(fmpq(1, self._states))))

    def tables(
        self,
        transitions: Sequence[ConditionalTable],
        observations: Sequence[ConditionalTable],
        terms: Sequence[ConditionalTable],
    ) -> tuple[tuple[Dynamics, ...], Rewards | None]:
        """The dynamics and the rewards, each worked out on the fewest axes that its parents allow."""
        observation_axes, reward_axes = (
            {parent.axis for part in kind for parent in part.parents} for kind in (observations, terms)
        )
        departures, arrivals = self._every(Axis.STATE), self._every(Axis.NEW_STATE)
        moves = self._split(departures, transitions, Axis.NEW_STATE)
        # Whether observations must be worked out for each move, and not only for each new state.
        by_move = Axis.STATE in observation_axes or {Axis.STATE, Axis.OBSERVATION} <= reward_axes
        emissions = self._split(moves if by_move else arrivals, observations, Axis.OBSERVATION)
        # The visible state leads the observation, so the strides of the sensors stay as they are.
        sensors = size_of(self._variables.on[Axis.OBSERVATION])
        emissions.flat[Axis.OBSERVATION] += emissions.joint(self._variables.visible) * sensors
        # Rewards are worked out on the first kind of case that has all the axes that they depend on.
        cases = next(
            cases for cases in (departures, arrivals, moves, emissions) if reward_axes <= cases.flat.keys()
        )
        return self._dynamics(moves, emissions, by_move), self._rewards(terms, cases) if terms else None

    def _split(self, cases: _Cases, factors: Sequence[ConditionalTable], axis: Axis) -> _Cases:
        """Each case with each value on `axis` that it can lead to, sorted by the case and then that value."""
        cases = self._certain({**cases.flat, axis: np.zeros_like(cases.codes)}, len(cases.codes))
        for factor in factors:
            keys, rows = cases.parent_values(factor)
            cells = self._distributions(factor, keys, _ROLES[axis])
            # Each case goes on in one copy for each non-zero entry of its row of the factor.
            bounds = np.searchsorted(cells.rows, np.arange(len(keys) + 1))
            counts = np.diff(bounds)[rows]
            limits.require(int(counts.sum()), limits.TABLE_ENTRIES, "non-zero entries in a flattened table")
            entries = bounds[rows]
            if counts.max() > 1:
                owners, entries = spans(entries, counts)
                cases = cases.select(owners)
            strides = np.array([child.stride for child in factor.children])
            cases.flat[axis] += (split_index(factor.children, cells.columns) @ strides)[entries]
            cases = cases._replace(codes=self._combine(operator.mul, cases.codes, cells.codes[entries]))
        return cases.select(np.lexsort((cases.flat[axis], cases.origins)))

    def _combine(
        self, operation: Callable[[Scalar, Scalar], Scalar], left: Indices, right: Indices
    ) -> Indices:
        """The code of `operation` on each pair of codes."""
        width = int(right.max()) + 1
        pairs, inverse = _distinct(left * width + right)
        return self._numbers.combine(operation, *np.divmod(pairs, width))[inverse]

    def _dynamics(self, moves: _Cases, emissions: _Cases, by_move: bool) -> tuple[Dynamics, ...]:
        """Each action's dynamics. `emissions` was split from `moves` if `by_move`, else from new states."""
        states, values = self._states, self._numbers.values
        emitted = Cells(emissions.origins, emissions.flat[Axis.OBSERVATION], emissions.codes)
        transitions = Cells(moves.origins, moves.flat[Axis.NEW_STATE], moves.codes)
        found, first = [], 0
        for action in range(self._actions):
            moving = transitions.matrix(action * states, (states, states), values)
            height = len(moving.rows) if by_move else states
            seeing = emitted.matrix(first, (height, len(self._variables.observations)), values)
            found.append(from_moves(moving, seeing) if by_move else Dynamics.ordinary(moving, seeing))
            first += height
        return tuple(found)

    def _rewards(self, factors: Sequence[ConditionalTable], cases: _Cases) -> Rewards:
        """A rule for each case in which the factors' sum is not 0."""
        total = np.zeros_like(cases.codes)
        for factor in factors:
            keys, rows = cases.parent_values(factor)
            codes = factor.rules.codes_at(np.column_stack([keys, np.zeros(len(keys), dtype=np.int64)]))
            total = self._combine(operator.add, total, codes[rows])
        paid = np.flatnonzero(total)
        columns = [cases.flat[axis][paid] if axis in cases.flat else np.full(len(paid), ANY) for axis in Axis]
        return Rewards(np.column_stack(columns), *self._numbers.compact(total[paid]))

    def _certain(self, flat: dict[Axis, Indices], count: int) -> _Cases:
        """Cases of probability 1, each of which is its own origin."""
        return _Cases(flat, np.full(count, self._numbers.one), np.arange(count))

    def _distributions(self, factor: ConditionalTable, keys: Indices, role: Role) -> Cells:
        """The factor's judged row for each row of `keys`, which holds its parents' values."""

        def describe(row: int) -> str:
            pairs = zip(factor.parents, keys[row].tolist(), strict=True)
            given = ", ".join(f"{parent.name} = {parent.values[value]}" for parent, value in pairs)
            children = " ".join(child.name for child in factor.children)
            return f"the distribution of {children}{' given ' * bool(given)}{given}"

        place = f"line {factor.element.line}: "
        return factor.rules.distributions(keys, size_of(factor.children), self._policy, describe, place, role)


def _distinct(keys: Indices) -> tuple[Indices, Indices]:
    """The distinct keys in order, and each key's place among them. Small keys need no sorting."""
    if keys.max() > 4 * len(keys):
        return np.unique(keys, return_inverse=True)
    occurs = np.bincount(keys) > 0
    return np.flatnonzero(occurs), (np.cumsum(occurs) - 1)[keys]
