"""Walking the states that a model given as code can reach, and tabulating what happens in them.

An *outcome* is one thing that can follow an action in a state: a new state with its probability, what is seen
there, and a reward. `Explorer` works in two stages.

1. It asks the user's code for the outcomes of each state that it meets, and records them as rows of integers.
   Their probabilities and rewards are recorded by *id*, unread, since what a decimal stands for depends on
   the whole model (see `inputs.py`).
2. Once all are known, a `Reading` turns the ids into *codes*, which are indices into its exact `values`, and
   the system is built.

*Emissions* are the distribution of what is seen, and a *target* is a new state. If the user's model shows an
observation at its reset, the system begins in an added state, whose first step draws the start and shows it.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from enum import Enum
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from exactpsr import limits
from exactpsr.algebra.sparse import ZERO, Indices, Scalar, SparseMatrix, Vector, combine
from exactpsr.builders.assembly import Cells, all_ones, from_moves, select_rows
from exactpsr.builders.availability import UNAVAILABLE, unused_name
from exactpsr.builders.inputs import Inputs, Options, Reading, as_list, name_of
from exactpsr.builders.numbers.python_values import NumberLike, plain_number
from exactpsr.builders.numbers.table import NumberTable
from exactpsr.errors import LimitError, ModelError
from exactpsr.model.alphabet import clean_name, numbered
from exactpsr.model.dynamics import Dynamics
from exactpsr.model.precision import Precision
from exactpsr.model.rewards import Rewards
from exactpsr.model.system import LinearSystem, require_sizes

# The distribution of an observation, as (observation, probability) pairs.
Emissions: TypeAlias = tuple[tuple[Hashable, NumberLike], ...]


class Added(Enum):
    """What exploring adds to the user's model: two observations, and the state before the reset.

    `END` is seen once the episode is done, and `UNAVAILABLE` after an action that has no outcomes.
    """

    END = "end"
    UNAVAILABLE = UNAVAILABLE
    RESET = "reset"


class ExploredState(NamedTuple):
    """A hidden state: the user's `state`, and whether the episode is `done`.

    A system's reward is a function of (action, state, new state, observation). So outcomes that differ only
    in their reward must lead to different new states. Each such `copy` behaves as the original, copy 0, does.
    """

    state: Hashable
    done: bool = False
    copy: int = 0

    def __str__(self) -> str:
        """Such as `5`, `5.end` once the episode is done, and `5.2` for a second copy."""
        name = self.state.value if isinstance(self.state, Added) else name_of(self.state)
        return (
            name + (f".{Added.END.value}" if self.done else "") + (f".{self.copy + 1}" if self.copy else "")
        )


class StepOutcome(NamedTuple):
    """An outcome as the user's code gave it. `state` is the new state."""

    chance: NumberLike
    state: Hashable
    emissions: Emissions
    reward: NumberLike | None = None
    done: bool = False


class _OutcomeColumns(NamedTuple):
    """Recorded outcomes, with an item of each array for each outcome."""

    states: Indices
    actions: Indices
    targets: Indices
    # Which of the model's distinct distributions of observations it has.
    emission_rows: Indices
    # These two hold ids until the numbers are read, and codes afterwards.
    chances: Indices
    rewards: Indices

    def only(self, kept: Indices) -> _OutcomeColumns:
        return _OutcomeColumns(*(column[kept] for column in self))


class Explorer:
    """Builds the system in which `outcomes(state, action)` lists what can happen: nothing if unavailable.

    `place` is a format, such as "step({!r}, {!r})", that names the call for a state and action in an error.
    """

    def __init__(
        self,
        outcomes: Callable[[Hashable, Any], Iterable[StepOutcome]],
        actions: Sequence[object],
        place: str,
        max_states: int,
        options: Options,
    ) -> None:
        require_sizes(1, len(actions), 1)
        self._outcomes, self._actions, self._place, self._max_states = outcomes, actions, place, max_states
        self._inputs = Inputs(options)
        # States and observations are numbered in the order in which they are met.
        self._states: list[ExploredState] = []
        self._state_numbers: dict[ExploredState, int] = {}
        self._observation_numbers: dict[Hashable, int] = {}
        # So is each distinct distribution of observations, as pairs (observation's number, probability's id).
        self._emission_rows: dict[tuple[tuple[int, int], ...], int] = {}
        # For each of those, the first state that showed it, which an error names.
        self._emitting_states: list[Hashable] = []
        # Each outcome's items of `_OutcomeColumns`.
        self._recorded: list[tuple[int, ...]] = []
        # The outcomes of every action in the state before the reset, if there is one.
        self._resets: list[StepOutcome] = []
        self._has_rewards = False

    def add_state(self, state: ExploredState) -> int:
        """The state's number. If it is new, it will be explored."""
        if state not in self._state_numbers:
            if len(self._states) >= self._max_states:
                raise LimitError(
                    f"more than {self._max_states:,} states can be reached: that is the limit",
                    "keep less in a state, such as a count that grows without end",
                )
            self._state_numbers[state] = len(self._states)
            self._states.append(state)
        return self._state_numbers[state]

    def system(
        self,
        start: object,
        action_names: Sequence[str],
        observations: Iterable[object] | None,
        at_reset: Callable[[Hashable], Emissions] | None,
    ) -> LinearSystem:
        """Explore from `start`, which is a state or a `{state: probability}`, and build the system.

        `observations` may give their order. `at_reset`, if given, tells what each start state shows.
        """
        start_ids = self._add_start(start, at_reset)
        for state, _ in enumerate(self._states):  # the list grows as it is walked
            for action in range(len(self._actions)):
                self._record_outcomes(state, action)
        places, observation_names = self._observation_order(observations)
        size, width = len(self._states), len(observation_names)
        require_sizes(size, len(action_names), width)
        names = tuple(map(clean_name, self._states))
        state_names = names if len(set(names)) == size and "" not in names else numbered(size)
        unavailable = self._observation_numbers.get(Added.UNAVAILABLE)

        def assemble(reading: Reading) -> LinearSystem:
            start_codes = reading.distributions(start_ids, 1, lambda _: "start", "start")
            emissions = self._read_emissions(reading, places, width)
            outcomes = self._read_outcomes(reading)
            precision = _with_repeats(reading.policy.precision(), outcomes)
            is_exact = precision is None and not reading.policy.keeps_typed
            by_action = (
                outcomes.only(np.flatnonzero(outcomes.actions == a)) for a in range(len(action_names))
            )
            return LinearSystem(
                state_names,
                tuple(action_names),
                observation_names,
                start_codes.vector(reading.values),
                tuple(_dynamics(own, emissions, size, reading.numbers, is_exact) for own in by_action),
                all_ones(size),
                rewards=_rewards(outcomes, emissions, reading.numbers) if self._has_rewards else None,
                precision=precision,
                unavailable=None if unavailable is None else observation_names[places[unavailable]],
                has_free_step=bool(self._resets),
            )

        return self._inputs.system(assemble)

    def _add_start(self, start: object, at_reset: Callable[[Hashable], Emissions] | None) -> Cells:
        """Add the states in which the system begins. Returns the ids of their probabilities, as one row."""
        chances = start if isinstance(start, Mapping) else {hashable(start, "a start state"): 1}
        chances = {state: chance for state, chance in chances.items() if not _is_zero(chance)}
        if at_reset is not None:
            self._resets = [StepOutcome(chance, state, at_reset(state)) for state, chance in chances.items()]
            chances = {Added.RESET: 1}
        entries = (
            (0, self.add_state(ExploredState(state)), self._inputs.number_id(chance, "start"))
            for state, chance in chances.items()
        )
        return Cells.listed(sorted(entries))

    def _describe(self, state: int, action: int) -> str:
        """Where the user gave the outcomes of this state and action."""
        given = self._states[state].state
        return "start" if given is Added.RESET else self._place.format(given, self._actions[action])

    def _outcomes_of(self, source: ExploredState, action: int) -> Iterable[StepOutcome]:
        """The user's outcomes, or ours: after the end, before the reset, and where the user has none."""
        if source.done:
            return [StepOutcome(1, source.state, ((Added.END, 1),), done=True)]
        if source.state is Added.RESET:
            return self._resets
        # They are not made into a list, so that an endless generator meets the limit on outcomes.
        given = iter(self._outcomes(source.state, self._actions[action]))
        first = next(given, None) or StepOutcome(1, source.state, ((Added.UNAVAILABLE, 1),))
        return chain([first], given)

    def _record_outcomes(self, state: int, action: int) -> None:
        """Record what can follow one action in one state, and add the states that it leads to."""
        place, number_id = self._describe(state, action), self._inputs.number_id
        # For each new state and row of emissions, the copy of that state that each reward leads to.
        copies: dict[tuple[ExploredState, int], dict[int, int]] = {}
        for chance, new_state, emissions, reward, done in self._outcomes_of(self._states[state], action):
            if _is_zero(chance):
                continue
            target = ExploredState(hashable(new_state, "a state"), bool(done))
            row = self._emission_row(emissions, new_state)
            self._has_rewards |= reward is not None
            reward_id = number_id(0 if reward is None else reward, f"a reward of {place}")
            copy_by_reward = copies.setdefault((target, row), {})
            if copy := copy_by_reward.setdefault(reward_id, len(copy_by_reward)):
                target = target._replace(copy=copy)
            self._recorded.append(
                (state, action, self.add_state(target), row, number_id(chance, place), reward_id)
            )
            # An outcome takes as much memory as several entries of a table.
            limits.require(
                len(self._recorded), limits.TABLE_ENTRIES // 4, "outcomes", "use fewer states or actions"
            )

    def _emission_row(self, emissions: Emissions, state: Hashable) -> int:
        """The number of this distribution of observations, which `state` shows."""
        known, number_id = self._observation_numbers, self._inputs.number_id
        row = tuple(
            (known.setdefault(hashable(seen, "an observation"), len(known)), number_id(chance, "observe"))
            for seen, chance in emissions
            if not _is_zero(chance)
        )
        if row not in self._emission_rows:
            self._emission_rows[row] = len(self._emission_rows)
            self._emitting_states.append(state)
        return self._emission_rows[row]

    def _observation_order(self, given: Iterable[object] | None) -> tuple[list[int], tuple[str, ...]]:
        """The system's index for each observation, by the number under which it was met, and all the names.

        The user's observations are in the `given` order, or else sorted if they can be. Those that exploring
        has `Added` come last, unless `given` lists their names.
        """
        met = self._observation_numbers
        listed: list[Any] = [seen for seen in met if not isinstance(seen, Added)]
        if given is None:
            with suppress(TypeError):
                listed = sorted(listed)
        else:
            occurring, listed = listed, as_list(given, "observations")
            allowed = {hashable(seen, "an observation") for seen in listed}
            if unlisted := [seen for seen in occurring if seen not in allowed]:
                raise ModelError(
                    f"the observation {unlisted[0]!r:.60} occurs, but is not among `observations`"
                )
        names = list(map(name_of, listed))
        for added in (each for each in Added if each in met):
            if added.value in listed and added.value not in met:
                # The user lists a name such as "end" but never emits it, and so means this observation.
                listed[listed.index(added.value)] = added
            else:
                listed.append(added)
                names.append(unused_name(added.value, names))
        places = {seen: place for place, seen in enumerate(listed)}
        return [places[seen] for seen in met], tuple(names)

    def _read_emissions(self, reading: Reading, places: Sequence[int], width: int) -> SparseMatrix:
        """The distinct distributions of observations, as rows. `places` gives each observation its column."""
        states = self._emitting_states
        ids = [(row, places[seen], id_) for pairs, row in self._emission_rows.items() for seen, id_ in pairs]
        codes = reading.distributions(
            Cells.listed(ids), len(states), lambda row: f"observe({states[row]!r})", "emissions"
        )
        return codes.matrix(0, (len(states), width), reading.values)

    def _read_outcomes(self, reading: Reading) -> _OutcomeColumns:
        """The recorded outcomes with codes for their numbers, less any whose probability is read as 0."""
        actions = len(self._actions)
        ids = _OutcomeColumns(*np.array(self._recorded, dtype=np.int64).reshape(-1, 6).T)
        # The probabilities as a table with a row for each state and action, and a column for each outcome.
        chances = reading.distributions(
            Cells(ids.states * actions + ids.actions, np.arange(len(ids.states)), ids.chances),
            len(self._states) * actions,
            lambda row: self._describe(*divmod(row, actions)),
            "transitions",
        )
        possible = ids.only(chances.columns)
        return possible._replace(chances=chances.codes, rewards=reading.amounts(possible.rewards))


def _with_repeats(precision: Precision | None, outcomes: _OutcomeColumns) -> Precision | None:
    """The bound on the rounding of the model's numbers, if any, widened for repeated outcomes.

    Outcomes with the same state, action, new state and emissions are added up, and so are their errors.
    """
    if precision is None:
        return None
    columns = (outcomes.states, outcomes.actions, outcomes.targets, outcomes.emission_rows)
    repeats = max(Counter(zip(*(column.tolist() for column in columns), strict=True)).values())
    moves = precision.transitions
    return precision._replace(transitions=moves._replace(absolute=moves.absolute * repeats))


def _dynamics(
    outcomes: _OutcomeColumns, emissions: SparseMatrix, size: int, numbers: NumberTable, is_exact: bool
) -> Dynamics:
    """One action's dynamics on `size` states, from its outcomes.

    If the model `is_exact`, all outcomes from one state to another become one *move*, which emits their mean.
    Outcomes of 1/10 with `left` and 3/10 with `right` become a move of 2/5 that shows `left` one time in 4.
    That often makes it an ordinary POMDP. Otherwise outcomes that emit differently stay apart, because the
    mean is a quotient, and a quotient of rounded numbers has no useful precision.
    """
    # A move leads from a state to a *column* of the transitions: a new state, with its row of emissions if
    # those stay apart. The move's parts are the chance and the row of emissions of each of its outcomes.
    parts_of_move: dict[tuple[int, tuple[int, int]], list[tuple[Scalar, int]]] = defaultdict(list)
    for state, _, target, row, chance, _ in zip(*(column.tolist() for column in outcomes), strict=True):
        parts_of_move[state, (target, 0 if is_exact else row)].append((numbers.values[chance], row))
    columns = {column: index for index, column in enumerate(sorted({column for _, column in parts_of_move}))}
    # The rows of emissions. Each merged move adds one.
    rows: list[Vector] = list(emissions.by_row)
    # Each move's state, the index of its column, its chance, and its index in `rows`.
    moves: list[tuple[int, int, Scalar, int]] = []
    for (state, column), parts in sorted(parts_of_move.items()):
        if len(parts) == 1:
            moves.append((state, columns[column], *parts[0]))
        elif total := sum((chance for chance, _ in parts), ZERO):
            moves.append((state, columns[column], total, len(rows)))
            rows.append(combine((chance / total, rows[row]) for chance, row in parts))
    states, move_columns, chances, move_rows = zip(*moves, strict=True)
    # Equal values get equal codes, so that `from_moves` can tell which moves emit alike.
    codes = [(row, o, numbers.exact(value)) for row in set(move_rows) for o, value in rows[row].items()]
    coded_rows = SparseMatrix.from_codes(
        (len(rows), emissions.shape[1]), *Cells.listed(codes), numbers.values
    )
    return from_moves(
        SparseMatrix.from_entries((size, len(columns)), states, move_columns, chances),
        select_rows(coded_rows, np.array(move_rows)),
        np.array([target for target, _ in columns]),
    )


def _rewards(outcomes: _OutcomeColumns, emissions: SparseMatrix, numbers: NumberTable) -> Rewards:
    """The rewards, by (action, state, new state, observation), of each outcome whose reward is not zero."""
    paying = outcomes.only(np.flatnonzero(outcomes.rewards))  # zero has the code 0
    code_by_pattern = {
        (action, state, target, seen): reward
        for state, action, target, row, _, reward in zip(*(each.tolist() for each in paying), strict=True)
        for seen in emissions.by_row[row]
    }
    patterns = np.array(list(code_by_pattern), dtype=np.int64).reshape(-1, 4)
    return Rewards(patterns, *numbers.compact(np.array(list(code_by_pattern.values()), dtype=np.int64)))


def _is_zero(chance: object) -> bool:
    """Whether a probability is 0, so that what it leads to is not explored. Non-numbers are refused later."""
    number = chance if type(chance) in (int, float) else plain_number(chance)
    return not getattr(number, "shape", ()) and bool(number == 0)


def hashable(item: object, what: str) -> Hashable:
    """The item, which is refused if it cannot be the key of a dictionary. `what` says what it is."""
    try:
        hash(item)
    except TypeError:
        raise ModelError(f"{what} must be hashable, as tuples are, but {item!r:.60} is not") from None
    return item
