"""Walking the states that a model given as code can reach, and tabulating what happens in them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from enum import Enum
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from exactpsr import limits
from exactpsr.algebra.sparse import ZERO, Indices, Scalar, SparseMatrix, Vector, combine
from exactpsr.builders.assembly import Cells, all_ones, from_moves, select_rows
from exactpsr.builders.availability import UNAVAILABLE, unused_name
from exactpsr.builders.inputs import Inputs, Options, Reading, as_list, name_of
from exactpsr.builders.numbers.python_values import NumberLike, plain_number
from exactpsr.errors import LimitError, ModelError
from exactpsr.model.alphabet import clean_name, numbered
from exactpsr.model.dynamics import Dynamics
from exactpsr.model.rewards import Rewards
from exactpsr.model.system import LinearSystem, require_sizes

# The distribution of an observation, as (observation, probability) pairs.
Emissions: TypeAlias = tuple[tuple[Hashable, NumberLike], ...]
# The columns of the table of outcomes. The row is `state * actions + action`, and numbers are ids or codes.
_ROW, _TARGET, _CHANCE, _EMITTED, _REWARD = range(5)


class Added(Enum):
    """The observations, and the state before the reset, that are ours and not the user's."""

    END = "end"
    UNAVAILABLE = UNAVAILABLE
    RESET = "reset"


class ExploredState(NamedTuple):
    """A hidden state.

    A reward is a function of (action, state, new state, observation). So outcomes that differ only in their
    reward lead to different copies of the new state, which behave alike.
    """

    state: Hashable
    done: bool = False
    copy: int = 0

    def __str__(self) -> str:
        name = self.state.value if isinstance(self.state, Added) else name_of(self.state)
        return name + f".{Added.END.value}" * self.done + f".{self.copy + 1}" * (self.copy > 0)


class StepOutcome(NamedTuple):
    """One thing that can follow an action in a state, as the user's code gave it."""

    chance: NumberLike
    state: Hashable
    emissions: Emissions
    reward: NumberLike | None = None
    done: bool = False


class Explorer:
    """Builds the system in which `outcomes(state, action)` lists what can happen: nothing if unavailable.

    `place` is a format that names such a call in an error.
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
        self._nodes: list[ExploredState] = []
        self._indices: dict[ExploredState, int] = {}
        self._observations: dict[Hashable, int] = {}
        # Each distinct distribution of observations has a number, and a state that shows it.
        self._emission_rows: dict[tuple[tuple[int, int], ...], int] = {}
        self._emitting_states: list[Hashable] = []
        # The table of outcomes.
        self._steps: list[tuple[int, int, int, int, int]] = []
        self._resets: list[StepOutcome] = []
        self._has_rewards = False

    def index(self, node: ExploredState) -> int:
        """The state's number. A new one is added to those that wait to be visited."""
        if node not in self._indices:
            if len(self._nodes) >= self._max_states:
                raise LimitError(
                    f"more than {self._max_states:,} states can be reached: that is the limit",
                    "keep less in a state, such as a count that grows without end",
                )
            self._indices[node] = len(self._nodes)
            self._nodes.append(node)
        return self._indices[node]

    def system(
        self,
        start: object,
        actions: Sequence[str],
        observations: Iterable[object] | None,
        at_reset: Callable[[Hashable], Emissions] | None,
    ) -> LinearSystem:
        """`start` is a state or a `{state: probability}`, and `at_reset` tells what such a state shows."""
        chances = start if isinstance(start, Mapping) else {hashable(start, "a start state"): 1}
        chances = {state: chance for state, chance in chances.items() if not _is_zero(chance)}
        if at_reset is not None:
            self._resets = [StepOutcome(chance, state, at_reset(state)) for state, chance in chances.items()]
            chances = {Added.RESET: 1}
        begun = [
            (0, self.index(ExploredState(s)), self._inputs.number_id(p, "start")) for s, p in chances.items()
        ]
        # The list grows as it is walked.
        for number, node in enumerate(self._nodes):
            for action in range(len(actions)):
                self._visit(node, number * len(actions) + action)
        order, names = self._observation_order(observations)
        require_sizes(len(self._nodes), len(actions), len(names))
        first = _cells(sorted(begun))
        return self._inputs.system(lambda reading: self._assemble(reading, first, order, actions, names))

    def _describe(self, row: int) -> str:
        node, action = divmod(row, len(self._actions))
        state = self._nodes[node].state
        return "start" if state is Added.RESET else self._place.format(state, self._actions[action])

    def _visit(self, node: ExploredState, row: int) -> None:
        """Record what can follow one action in one state."""
        action, place = self._actions[row % len(self._actions)], self._describe(row)
        if node.done:
            outcomes: Iterable[StepOutcome] = [StepOutcome(1, node.state, ((Added.END, 1),), None, True)]
        else:
            outcomes = self._resets if node.state is Added.RESET else self._outcomes(node.state, action)
        copies: dict[tuple[ExploredState, int], dict[int, int]] = {}
        is_available = node.state is Added.RESET
        for outcome in outcomes:
            is_available = True
            if not _is_zero(outcome.chance):
                self._record(outcome, row, place, copies)
        if not is_available:
            self._record(StepOutcome(1, node.state, ((Added.UNAVAILABLE, 1),)), row, place, copies)

    def _record(
        self,
        outcome: StepOutcome,
        row: int,
        place: str,
        copies: dict[tuple[ExploredState, int], dict[int, int]],
    ) -> None:
        """Add an outcome. `copies` numbers this row's rewards, for each new state and row of emissions."""
        chance, state, emissions, reward, done = outcome
        target = ExploredState(hashable(state, "a state"), bool(done))
        emitted = self._emission_row(emissions, state)
        self._has_rewards |= reward is not None
        paid = self._inputs.number_id(0 if reward is None else reward, f"a reward of {place}")
        alike = copies.setdefault((target, emitted), {})
        if copy := alike.setdefault(paid, len(alike)):
            target = target._replace(copy=copy)
        self._steps.append((row, self.index(target), self._inputs.number_id(chance, place), emitted, paid))
        limits.require(len(self._steps), limits.TABLE_ENTRIES // 4, "outcomes", "use fewer states or actions")

    def _emission_row(self, emissions: Emissions, state: Hashable) -> int:
        """The number of this distribution of observations, which `state` shows."""
        known, number_id = self._observations, self._inputs.number_id
        key = tuple(
            (known.setdefault(hashable(seen, "an observation"), len(known)), number_id(chance, "observe"))
            for seen, chance in emissions
            if not _is_zero(chance)
        )
        if key not in self._emission_rows:
            self._emission_rows[key] = len(self._emission_rows)
            self._emitting_states.append(state)
        return self._emission_rows[key]

    def _observation_order(self, given: Iterable[object] | None) -> tuple[list[int], tuple[str, ...]]:
        """The final index of each observation met, and all names: as given, or else sorted if they can be."""
        listed: list[Any] = [seen for seen in self._observations if not isinstance(seen, Added)]
        if given is None:
            with suppress(TypeError):
                listed = sorted(listed)
        else:
            met, listed = listed, as_list(given, "observations")
            allowed = {hashable(seen, "an observation") for seen in listed}
            for seen in met:
                if seen not in allowed:
                    raise ModelError(f"the observation {seen!r:.60} occurs, but is not among `observations`")
        names = list(map(name_of, listed))
        for added in filter(self._observations.__contains__, Added):
            if added.value in listed and added.value not in self._observations:
                # The user has listed ours, to give it its place.
                listed[listed.index(added.value)] = added
            else:
                listed.append(added)
                names.append(unused_name(added.value, names))
        positions = {seen: position for position, seen in enumerate(listed)}
        return [positions[seen] for seen in self._observations], tuple(names)

    def _assemble(
        self,
        reading: Reading,
        first: Cells,
        order: Sequence[int],
        actions: Sequence[str],
        observations: tuple[str, ...],
    ) -> LinearSystem:
        """The system, with its numbers read. `first` is the start, and `order` that of the observations."""
        size, width = len(self._nodes), len(observations)
        start = reading.distributions(first, 1, lambda _: "start", "start")
        listed = [(row, order[seen], id_) for key, row in self._emission_rows.items() for seen, id_ in key]
        shown = self._emitting_states
        cells = reading.distributions(
            _cells(listed), len(shown), lambda row: f"observe({shown[row]!r})", "emissions"
        )
        emissions = cells.matrix(0, (len(shown), width), reading.values).by_row
        steps = np.array(self._steps, dtype=np.int64).reshape(-1, 5)
        chances = Cells(steps[:, _ROW], np.arange(len(steps)), steps[:, _CHANCE])
        _, kept, codes = reading.distributions(chances, size * len(actions), self._describe, "transitions")
        steps = steps[kept]
        steps[:, _CHANCE], steps[:, _REWARD] = codes, reading.amounts(steps[:, _REWARD])
        if precision := reading.policy.precision():
            # Repeated outcomes add up, and so does their rounding.
            repeats = max(Counter(map(tuple, steps[:, [_ROW, _TARGET, _EMITTED]].tolist())).values())
            added = precision.transitions._replace(absolute=precision.transitions.absolute * repeats)
            precision = precision._replace(transitions=added)
        is_exact = precision is None and not reading.policy.keeps_typed
        moves = _Moves(reading, emissions, width, is_exact)
        # From here on, an outcome's row is its state.
        steps[:, _ROW], action_of = np.divmod(steps[:, _ROW], len(actions))
        by_action = (steps[action_of == action] for action in range(len(actions)))
        names = tuple(clean_name(node) for node in self._nodes)
        has_usable_names = len(set(names)) == size and "" not in names
        unavailable = self._observations.get(Added.UNAVAILABLE)
        return LinearSystem(
            names if has_usable_names else numbered(size),
            tuple(actions),
            observations,
            start.vector(reading.values),
            tuple(moves.dynamics(part, size) for part in by_action),
            all_ones(size),
            rewards=_rewards(steps, action_of, emissions, reading) if self._has_rewards else None,
            precision=precision,
            unavailable=None if unavailable is None else observations[order[unavailable]],
            has_free_step=bool(self._resets),
        )


class _Moves(NamedTuple):
    """Turns one action's outcomes into its dynamics.

    Outcomes that differ only in what is seen make one move if the model `is_exact`, which often makes it an
    ordinary POMDP. Otherwise they stay apart, because a quotient of rounded numbers has no useful precision.
    """

    reading: Reading
    emissions: list[Vector]
    width: int
    is_exact: bool

    def dynamics(self, steps: Indices, size: int) -> Dynamics:
        """Each row of `steps` is an outcome's state, target, chance, emission row and reward."""
        numbers, rows = self.reading.numbers, list(self.emissions)
        # The outcomes of each move. A move is a state, a target and, where they stay apart, what is emitted.
        ways: dict[tuple[int, int, int], list[tuple[Scalar, int]]] = {}
        for state, target, chance, emitted, _ in steps.tolist():
            move = (state, target, 0 if self.is_exact else emitted)
            ways.setdefault(move, []).append((numbers.values[chance], emitted))
        columns = {column: index for index, column in enumerate(sorted({move[1:] for move in ways}))}
        moves, totals, row_of_move = [], [], []
        for move, parts in sorted(ways.items()):
            total = sum((chance for chance, _ in parts), ZERO) if len(parts) > 1 else parts[0][0]
            if not total:
                continue
            if len(parts) > 1:
                rows.append(combine((chance / total, rows[row]) for chance, row in parts))
            moves.append((move[0], columns[move[1:]]))
            totals.append(total)
            row_of_move.append(len(rows) - 1 if len(parts) > 1 else parts[0][1])
        entries = [(row, o, numbers.exact(rows[row][o])) for row in set(row_of_move) for o in rows[row]]
        distinct = SparseMatrix.from_codes((len(rows), self.width), *_cells(entries), numbers.values)
        states, arrivals = np.array(moves).T
        return from_moves(
            SparseMatrix.from_entries((size, len(columns)), states, arrivals, totals),
            select_rows(distinct, np.array(row_of_move)),
            np.array([target for target, _ in columns]),
        )


def _rewards(steps: Indices, actions: Indices, emissions: Sequence[Vector], reading: Reading) -> Rewards:
    """A rule for each outcome that pays, with each observation that it can give."""
    outcomes = np.column_stack([actions, steps])[steps[:, _REWARD] > 0].tolist()
    paid = {
        (action, state, target, seen): reward
        for action, state, target, _, emitted, reward in outcomes
        for seen in emissions[emitted]
    }
    patterns = np.array(list(paid), dtype=np.int64).reshape(-1, 4)
    return Rewards(patterns, *reading.numbers.compact(np.array(list(paid.values()), dtype=np.int64)))


def _is_zero(chance: object) -> bool:
    """What cannot happen is not explored. Whether `chance` is a number at all is checked later."""
    number = chance if type(chance) in (int, float) else plain_number(chance)
    return not getattr(number, "shape", ()) and bool(number == 0)


def _cells(entries: Sequence[tuple[int, int, int]]) -> Cells:
    return Cells(*np.array(entries, dtype=np.int64).reshape(-1, 3).T)


def hashable(item: object, what: str) -> Hashable:
    try:
        hash(item)
    except TypeError:
        raise ModelError(f"{what} must be hashable, as tuples are, but {item!r:.60} is not") from None
    return item
