"""Multiplying a POMDPX file's factors out into flat tables.

A *factor* is a table of the probabilities of some variables, its *children*, given others, its *parents*. A
*flat* state, action or observation is one index for the values of all its variables, and an `Axis` says which
of those is meant. A *code* is an index into the model's table of numbers. The `RowPolicy` makes each row of
probabilities sum to exactly 1, or refuses it.

The work is done on *cases*, which are the things that can happen, each with its probability. For the
transitions, there is at first one case for each action in each state. Each factor in turn splits every case
into one for each value that its child can then take. After the last factor, a case is a non-zero entry of the
flat table. So the work grows with those entries, and never with the square of the states.

The comments give what each shortcut saves in reading RockSample 7×8.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from exactpsr import limits
from exactpsr.algebra.matrices import distinct_with_places
from exactpsr.algebra.sparse import Indices, Vector, spans
from exactpsr.builders.assembly import Cells, from_stacked, rewards_of_steps
from exactpsr.builders.numbers.printing import Role
from exactpsr.builders.numbers.rows import RowPolicy
from exactpsr.errors import LimitError
from exactpsr.formats.pomdpx.factors import Factor
from exactpsr.formats.pomdpx.variables import Axis, Variable, Variables, joint_index, size_of, split_index
from exactpsr.model.dynamics import Dynamics
from exactpsr.model.rewards import ANY, Rewards

# The table whose probabilities are those of each axis.
_ROLES: dict[Axis, Role] = {Axis.STATE: "start", Axis.NEW_STATE: "transitions", Axis.OBSERVATION: "emissions"}


class _Cases(NamedTuple):
    """Each array has an item for each case."""

    # The flat action, state, new state or observation, on the axes that are known so far.
    flat: dict[Axis, Indices]
    # The probability, as a code into the table of numbers.
    codes: Indices
    # The case that it was split from, which is its row of the flat table.
    origins: Indices

    def select(self, cases: Indices) -> _Cases:
        """These cases, which may repeat."""
        flat = {axis: indices[cases] for axis, indices in self.flat.items()}
        return _Cases(flat, self.codes[cases], self.origins[cases])

    def table(self, axis: Axis) -> Cells:
        """The flat table of probabilities, whose columns are the indices on this axis."""
        return Cells(self.origins, self.flat[axis], self.codes)


def _values(variable: Variable, flat: dict[Axis, Indices]) -> Indices:
    """The position of the variable's value in each case."""
    return variable.value_at(flat[variable.axis])


def _factor_rows(factor: Factor, flat: dict[Axis, Indices], count: int) -> tuple[Indices, Indices]:
    """The distinct rows of a factor that `count` cases need, and each case's index among those rows.

    A row is given by its parents' values, so the first array is rows × parents.

    A factor may list many parents and use a few under each action, as a sensor that looks at one rock does.
    The others are given the value 0, which leaves far fewer rows and saves three fifths of the time.
    """
    parents = factor.parents
    if size_of(parents) >= 2**63:
        raise LimitError(
            f"line {factor.element.line}: these parents have too many combinations of values",
            "list fewer parents",
        )
    columns = (_values(parent, flat) for parent in parents)
    if action := next((parent for parent in parents if parent.axis is Axis.ACTION), None):
        actions, is_used = _values(action, flat), _used_parents(factor, action)
        columns = (column * used[actions] for column, used in zip(columns, is_used.T, strict=True))
    distinct, row_of = distinct_with_places(joint_index(parents, columns, count))
    return split_index(parents, distinct), row_of


def _used_parents(factor: Factor, action: Variable) -> np.ndarray:
    """Whether a parent matters under an action, as the action variable's values × the parents.

    It does if some rule (an <Entry>) that applies under that action gives it a value, and not a wildcard.
    """
    place, patterns = factor.parents.index(action), factor.rules.patterns[:, :-1]
    # `ANY` is -1, so the rules for any action fill a further, last row.
    is_used = np.zeros((len(action.values) + 1, len(factor.parents)), dtype=bool)
    np.logical_or.at(is_used, patterns[:, place], patterns != ANY)
    is_used |= is_used[ANY]
    is_used[:, place] = True
    return is_used


class Flattener:
    """Multiplies the factors out into tables on the flat states, actions and observations."""

    def __init__(self, variables: Variables, policy: RowPolicy) -> None:
        self._variables, self._policy, self._numbers = variables, policy, policy.numbers
        self._states, self._actions = len(variables.states), len(variables.actions)

    def start(self, factors: Sequence[Factor]) -> Vector:
        """The start distribution."""
        return self._split({}, 1, factors, Axis.STATE).table(Axis.STATE).vector(self._numbers.values)

    def tables(
        self, transitions: Sequence[Factor], observations: Sequence[Factor], reward_terms: Sequence[Factor]
    ) -> tuple[tuple[Dynamics, ...], Rewards | None]:
        """The dynamics and the rewards, each worked out on the fewest axes that its parents allow.

        A *move* is an action, a state and a new state that can go together. There are usually far more
        moves than pairs of an action and one state, so moves are used only where both states matter.
        """
        observation_axes = {parent.axis for factor in observations for parent in factor.parents}
        reward_axes = {parent.axis for term in reward_terms for parent in term.parents}
        pairs = self._actions * self._states
        moves = self._split(self._with_each_action(Axis.STATE), pairs, transitions, Axis.NEW_STATE)
        # Observations are worked out for each new state. They are needed for each move if they depend on the
        # old state, or if a reward depends on that and on the observation.
        by_move = Axis.STATE in observation_axes or {Axis.STATE, Axis.OBSERVATION} <= reward_axes
        if by_move:
            emissions = self._split(moves.flat, len(moves.codes), observations, Axis.OBSERVATION)
        else:
            emissions = self._split(
                self._with_each_action(Axis.NEW_STATE), pairs, observations, Axis.OBSERVATION
            )
        # So far a flat observation holds only the *sensors*, the <ObsVar> variables. The fully observed state
        # variables are added as its leading digits.
        sensors = size_of(self._variables.on[Axis.OBSERVATION])
        emissions.flat[Axis.OBSERVATION] += (
            self._variables.visible_index(emissions.flat[Axis.NEW_STATE]) * sensors
        )

        # The rewards are worked out on the smallest set of cases that has all their axes.
        if Axis.OBSERVATION in reward_axes:
            steps = emissions.flat
        elif {Axis.STATE, Axis.NEW_STATE} <= reward_axes:
            steps = moves.flat
        else:
            steps = self._with_each_action(Axis.NEW_STATE if Axis.NEW_STATE in reward_axes else Axis.STATE)
        rewards = self._rewards(reward_terms, steps) if reward_terms else None
        shape = self._actions, self._states, len(self._variables.observations)
        T, O = moves.table(Axis.NEW_STATE), emissions.table(Axis.OBSERVATION)
        return from_stacked(T, O, shape, self._numbers.values, by_move), rewards

    def _with_each_action(self, axis: Axis) -> dict[Axis, Indices]:
        """Each action with each state, which is the old one or the new one as `axis` says."""
        actions, states = np.divmod(np.arange(self._actions * self._states), self._states)
        return {Axis.ACTION: actions, axis: states}

    def _split(self, given: dict[Axis, Indices], count: int, factors: Sequence[Factor], axis: Axis) -> _Cases:
        """Split each of `count` given cases into one for each flat index on `axis` that the factors allow.

        The new cases are sorted by the given case, and then by that index.
        """
        cases = _Cases(
            {**given, axis: np.zeros(count, dtype=np.int64)},
            np.full(count, self._numbers.one),
            np.arange(count),
        )
        for factor in factors:
            keys, row_of = _factor_rows(factor, cases.flat, len(cases.codes))
            cells = self._distributions(factor, keys, _ROLES[axis])
            # Each case goes on in one copy for each non-zero entry of its row of the factor.
            bounds = np.searchsorted(cells.rows, np.arange(len(keys) + 1))
            # For each case: its row's first entry in `cells`, and how many the row has.
            entries, copies = bounds[row_of], np.diff(bounds)[row_of]
            limits.require(int(copies.sum()), limits.TABLE_ENTRIES, "non-zero entries in a flattened table")
            # Most factors are deterministic, and not copying the cases for those saves a quarter of the time.
            if copies.max() > 1:
                originals, entries = spans(entries, copies)
                cases = cases.select(originals)
            # The children's values are digits of the flat index.
            strides = np.array([child.stride for child in factor.children])
            cases.flat[axis] += (split_index(factor.children, cells.columns) @ strides)[entries]
            cases = cases._replace(
                codes=self._numbers.combine(operator.mul, cases.codes, cells.codes[entries])
            )
        return cases.select(np.lexsort((cases.flat[axis], cases.origins)))

    def _distributions(self, factor: Factor, keys: Indices, role: Role) -> Cells:
        """The factor's distribution for each row of parents' values in `keys`, as the policy reads it."""

        def describe(row: int) -> str:
            pairs = zip(factor.parents, keys[row].tolist(), strict=True)
            given = ", ".join(f"{parent.name} = {parent.values[value]}" for parent, value in pairs)
            children = " ".join(child.name for child in factor.children)
            return f"the distribution of {children}" + (f" given {given}" if given else "")

        place = f"line {factor.element.line}: "
        return factor.rules.distributions(keys, size_of(factor.children), self._policy, describe, place, role)

    def _rewards(self, terms: Sequence[Factor], steps: dict[Axis, Indices]) -> Rewards:
        """The sum of the reward's terms, as a rule for each of the `steps` in which it is not 0.

        The axes that `steps` lacks get wildcards.
        """
        total = np.zeros_like(steps[Axis.ACTION])
        for term in terms:
            keys, row_of = _factor_rows(term, steps, len(total))
            # A term has no children, so its rows have the one column 0.
            codes = term.rules.codes_at(np.column_stack([keys, np.zeros(len(keys), dtype=np.int64)]))
            total = self._numbers.combine(operator.add, total, codes[row_of])
        return rewards_of_steps(total, [steps.get(axis) for axis in Axis], self._numbers)
