"""Systems from code: a step function, or a Gymnasium-style table."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from exactpsr import limits
from exactpsr.algebra.sparse import ONE
from exactpsr.builders.exploration import Explorer, Node, Outcome, as_list, hashable
from exactpsr.builders.inputs import name_of
from exactpsr.builders.options import Options
from exactpsr.errors import ModelError
from exactpsr.model.system import LinearSystem


def from_function(
    step: Callable[[Any, Any], Any],
    start: Any,
    actions: Iterable[Any],
    observations: Iterable[Any] | None,
    max_states: int,
    options: Options,
) -> LinearSystem:
    def outcomes(state: Hashable, action: Any) -> Iterator[Outcome]:
        given = step(state, action)
        if isinstance(given, Mapping):
            given = ((chance, *key) if isinstance(key, tuple) else key for key, chance in given.items())
        wanted = "(probability, new state, observation[, reward[, done]])"
        for chance, target, seen, *rest in _tuples(given, 3, 5, f"step({state!r}, {action!r})", wanted):
            yield Outcome(chance, target, ((seen, 1),), *rest)

    listed = as_list(actions, "actions")
    explorer = Explorer(outcomes, listed, "step({!r}, {!r})", min(max_states, limits.STATES), options)
    return explorer.system(start, list(map(name_of, listed)), observations)


def from_table(
    table: Any,
    observe: Any,
    start: Any,
    names: Iterable[Any] | None,
    observations: Iterable[Any] | None,
    options: Options,
) -> LinearSystem:
    rows = {state: _keyed(row, f"table[{state!r}]") for state, row in _keyed(table, "the table").items()}
    actions = list(next(iter(rows.values())))
    for state, row in rows.items():
        if row.keys() != set(actions):
            raise ModelError(f"table[{state!r}] has other actions than the first state has")
    named = list(map(name_of, actions if names is None else as_list(names, "actions")))
    if len(named) != len(actions):
        raise ModelError(f"the table has {len(actions)} actions, but {len(named)} names were given")
    listed = None if observe is None or callable(observe) else _keyed(observe, "observe")
    emissions = {}
    for state in rows:
        if listed is not None and state not in listed:
            raise ModelError(f"observe has no observation for the state {state!r:.60}")
        seen = listed[state] if listed else state if observe is None else observe(state)
        emissions[state] = tuple(seen.items()) if isinstance(seen, Mapping) else ((seen, 1),)

    def outcomes(state: Hashable, action: Any) -> Iterator[Outcome]:
        place, wanted = f"table[{state!r}][{action!r}]", "(probability, new state[, reward[, done]])"
        for chance, target, *rest in _tuples(rows[state][action], 2, 4, place, wanted):
            yield Outcome(chance, known(target, f"{place} leads to"), emissions[target], *rest)

    def known(state: Any, place: str) -> Hashable:
        if hashable(state, "a state") not in rows:
            raise ModelError(f"{place} {state!r:.60}, which is not a state of the table")
        return hashable(state, "a state")

    if start is None or isinstance(start, list | np.ndarray):
        chances = [ONE / len(rows)] * len(rows) if start is None else start
        if len(chances) != len(rows):
            raise ModelError(f"the table has {len(rows)} states, but start has {len(chances)} probabilities")
        start = dict(zip(rows, chances, strict=True))
    for state in start if isinstance(start, Mapping) else [start]:
        known(state, "start holds")
    explorer = Explorer(outcomes, actions, "table[{!r}][{!r}]", limits.STATES, options)
    for state in rows:
        explorer.index(Node(state))
    return explorer.system(start, named, observations)


def _tuples(outcomes: Any, fewest: int, most: int, place: str, wanted: str) -> Iterator[Sequence[Any]]:
    for outcome in outcomes if isinstance(outcomes, Iterable) else [outcomes]:
        if not isinstance(outcomes, Iterable) or not isinstance(outcome, tuple | list):
            raise ModelError(f"{place} must list every outcome, each as {wanted}, but gave {outcomes!r:.80}")
        if not fewest <= len(outcome) <= most:
            raise ModelError(f"{place} gave the outcome {outcome!r:.80}, where {wanted} is wanted")
        yield outcome


def _keyed(items: Any, place: str) -> Mapping[Any, Any]:
    if not isinstance(items, Mapping | list | tuple | np.ndarray) or not len(items):
        raise ModelError(f"{place} must be a dictionary or a list that is not empty, not {items!r:.60}")
    return items if isinstance(items, Mapping) else dict(enumerate(items))
