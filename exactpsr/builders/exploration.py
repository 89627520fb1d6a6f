"""Walking the states that a model given as code can reach, and tabulating what happens in them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from exactpsr import limits
from exactpsr.algebra.sparse import ZERO, Scalar, SparseMatrix, Vector
from exactpsr.builders.assembly import Cells, all_ones, from_moves
from exactpsr.builders.inputs import Inputs, name_of
from exactpsr.builders.options import Options
from exactpsr.errors import LimitError, ModelError
from exactpsr.model.alphabet import clean_name, numbered
from exactpsr.model.dynamics import Dynamics
from exactpsr.model.rewards import Rewards
from exactpsr.model.system import LinearSystem, require_sizes

END = "end"


class Node(NamedTuple):
    """A hidden state. A reward is a function of (action, state, new state, observation), so outcomes that
    differ only in their reward must lead to different `copy`s of the new state, which behave alike."""

    state: Hashable
    done: bool = False
    copy: int = 0

    def __str__(self) -> str:
        return name_of(self.state) + f".{END}" * self.done + f".{self.copy + 1}" * (self.copy > 0)


class Outcome(NamedTuple):
    chance: Any
    state: Hashable
    # The distribution of the observation, as (observation, probability) pairs.
    emissions: tuple[tuple[Hashable, Any], ...]
    reward: Any = None
    done: bool = False


class Explorer:
    def __init__(
        self,
        outcomes: Callable[[Hashable, Any], Iterable[Outcome]],
        actions: Sequence[Any],
        place: str,
        max_states: int,
        options: Options,
    ) -> None:
        require_sizes(1, len(actions), 1)
        self._outcomes, self._actions, self._place, self._max_states = outcomes, actions, place, max_states
        self._inputs = Inputs(options)
        self._nodes: list[Node] = []
        self._indices: dict[Node, int] = {}
        self._observations: dict[Hashable, int] = {}
        self._sights: dict[tuple[tuple[int, int], ...], int] = {}
        self._sight_states: list[Hashable] = []
        # For each outcome: its row (state * actions + action), target, chance, sights and reward.
        self._steps: list[tuple[int, int, int, int, int]] = []
        self._has_rewards = False

    def index(self, node: Node) -> int:
        if node not in self._indices:
            if len(self._nodes) >= self._max_states:
                raise LimitError(f"more than {self._max_states:,} states can be reached: that is the limit")
            self._indices[node] = len(self._nodes)
            self._nodes.append(node)
        return self._indices[node]

    def system(self, start: Any, actions: Sequence[str], observations: Iterable[Any] | None) -> LinearSystem:
        inputs = self._inputs
        chances = start if isinstance(start, Mapping) else {hashable(start, "a start state"): 1}
        begun = [
            (0, self.index(Node(s)), inputs.ticket(p, "start")) for s, p in chances.items() if not _is_zero(p)
        ]
        # The list grows as it is walked.
        for number, node in enumerate(self._nodes):
            for action in range(len(actions)):
                self._visit(node, number * len(actions) + action)
        inputs.close()
        first = inputs.distributions(_cells(sorted(begun)), 1, lambda _: "start")
        order, names = self._observation_order(observations)
        require_sizes(len(self._nodes), len(actions), len(names))
        dynamics, rewards = self._assemble(order, len(names))
        states = tuple(clean_name(node) for node in self._nodes)
        return LinearSystem(
            states if len({*states, ""}) > len(states) else numbered(len(states)),
            tuple(actions),
            names,
            first.vector(inputs.values),
            dynamics,
            all_ones(len(states)),
            rewards=rewards if self._has_rewards else None,
            **inputs.details(),
        )

    def _describe(self, row: int) -> str:
        node, action = divmod(row, len(self._actions))
        return self._place.format(self._nodes[node].state, self._actions[action])

    def _visit(self, node: Node, row: int) -> None:
        action, place = self._actions[row % len(self._actions)], self._describe(row)
        ending = [Outcome(1, node.state, ((Node(END, True), 1),), None, True)]
        copies: dict[tuple[Node, int], dict[int, int]] = {}
        for chance, state, emissions, reward, done in (
            ending if node.done else self._outcomes(node.state, action)
        ):
            if _is_zero(chance):
                continue
            target, seen = Node(hashable(state, "a state"), bool(done)), self._sight(emissions, state)
            self._has_rewards |= reward is not None
            paid = self._inputs.ticket(0 if reward is None else reward, f"a reward of {place}")
            alike = copies.setdefault((target, seen), {})
            target = target._replace(copy=alike.setdefault(paid, len(alike)))
            self._steps.append((row, self.index(target), self._inputs.ticket(chance, place), seen, paid))
            limits.require(len(self._steps), limits.TABLE_ENTRIES // 4, "outcomes")

    def _sight(self, emissions: Iterable[tuple[Hashable, Any]], state: Hashable) -> int:
        known = self._observations
        key = tuple(
            (
                known.setdefault(hashable(seen, "an observation"), len(known)),
                self._inputs.ticket(p, "observe"),
            )
            for seen, p in emissions
            if not _is_zero(p)
        )
        if key not in self._sights:
            self._sights[key] = len(self._sights)
            self._sight_states.append(state)
        return self._sights[key]

    def _observation_order(self, given: Iterable[Any] | None) -> tuple[list[int], tuple[str, ...]]:
        """The final index of each observation met, and all names: as given, or else sorted if they can be."""
        ending = Node(END, True)
        listed: list[Any] = [seen for seen in self._observations if not isinstance(seen, Node)]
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
        if ending in self._observations:
            listed.append(ending)
            names.append(
                next(name for marks in range(len(listed)) if (name := END + "_" * marks) not in names)
            )
        positions = {seen: position for position, seen in enumerate(listed)}
        return [positions[seen] for seen in self._observations], tuple(names)

    def _assemble(self, order: Sequence[int], width: int) -> tuple[tuple[Dynamics, ...], Rewards]:
        inputs, states, actions = self._inputs, len(self._nodes), len(self._actions)
        listed = [(row, order[seen], ticket) for key, row in self._sights.items() for seen, ticket in key]
        cells = inputs.distributions(
            _cells(listed), len(self._sights), lambda row: f"observe({self._sight_states[row]!r})"
        )
        emissions = cells.matrix(0, (len(self._sights), width), inputs.values).by_row
        steps = np.array(self._steps, dtype=np.int64).reshape(-1, 5)
        tickets = Cells(steps[:, 0], np.arange(len(steps)), steps[:, 2])
        _, kept, codes = inputs.distributions(tickets, states * actions, self._describe)
        moves: list[dict[tuple[int, int], Vector]] = [{} for _ in range(actions)]
        paid = {}
        rewards = inputs.rewards(steps[kept, 4]).tolist()
        for step, code, reward in zip(steps[kept].tolist(), codes.tolist(), rewards, strict=True):
            row, target, _, sight, _ = step
            state, action = divmod(row, actions)
            joint = moves[action].setdefault((state, target), {})
            for seen, chance in emissions[sight].items():
                joint[seen] = joint.get(seen, ZERO) + inputs.values[code] * chance
                if reward:
                    paid[action, state, target, seen] = reward
        patterns = np.array(list(paid), dtype=np.int64).reshape(-1, 4)
        amounts = inputs.policy.numbers.compact(np.array(list(paid.values()), dtype=np.int64))
        return tuple(self._dynamics(joints, width) for joints in moves), Rewards(patterns, *amounts)

    def _dynamics(self, joints: Mapping[tuple[int, int], Vector], width: int) -> Dynamics:
        numbers, states = self._inputs.policy.numbers, len(self._nodes)
        totals: dict[tuple[int, int], Scalar] = {move: sum(joints[move].values(), ZERO) for move in joints}
        moves = sorted(move for move in joints if totals[move])
        chances = _cells([(*move, numbers.exact(totals[move])) for move in moves])
        emissions = [
            (row, seen, numbers.exact(chance / totals[move]))
            for row, move in enumerate(moves)
            for seen, chance in joints[move].items()
        ]
        return from_moves(
            SparseMatrix.from_codes((states, states), *chances, numbers.values),
            SparseMatrix.from_codes((len(moves), width), *_cells(emissions), numbers.values),
        )


def _is_zero(chance: Any) -> bool:
    """What cannot happen is not explored. Whether `chance` is a number at all is checked later."""
    return isinstance(chance, Hashable) and bool(chance == 0)


def _cells(entries: Sequence[tuple[int, int, int]]) -> Cells:
    return Cells(*np.array(entries, dtype=np.int64).reshape(-1, 3).T)


def hashable(item: Any, what: str) -> Hashable:
    try:
        hash(item)
    except TypeError:
        raise ModelError(f"{what} must be hashable, as tuples are, but {item!r:.60} is not") from None
    found: Hashable = item
    return found


def as_list(items: Any, what: str) -> list[Any]:
    if not isinstance(items, Iterable):
        raise ModelError(f"{what} takes a list, not {items!r:.60}")
    if isinstance(items, set | frozenset):
        return sorted(items, key=name_of)
    listed = items.split() if isinstance(items, str) else list(items)
    if not listed:
        raise ModelError(f"{what} is empty")
    return listed
