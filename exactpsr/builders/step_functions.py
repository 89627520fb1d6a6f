"""Systems from code: a step function, or a Gymnasium-style table.

Both list the *outcomes* of an action in a state, as tuples. This module checks their form and hands them to
`exploration`, which finds the states and builds the system.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from exactpsr import limits
from exactpsr.algebra.sparse import ONE
from exactpsr.arguments import whole_number
from exactpsr.builders.exploration import Emissions, ExploredState, Explorer, StepOutcome, hashable
from exactpsr.builders.inputs import Options, as_list, name_of
from exactpsr.builders.numbers.python_values import NumberLike
from exactpsr.builders.tables import Names, has_axes, names_for
from exactpsr.errors import ModelError
from exactpsr.model.system import LinearSystem

# States, actions and observations are the user's own hashable values, hence `Any`.
Outcomes: TypeAlias = Iterable[Sequence[Any]] | Mapping[Any, Any]
Start: TypeAlias = "Hashable | Mapping[Any, NumberLike]"
# For each state: an observation, or an {observation: probability}.
Observer: TypeAlias = Callable[[Any], object] | Mapping[Any, object] | Sequence[object]
OutcomeTable: TypeAlias = (
    Mapping[Any, Mapping[Any, Outcomes] | Sequence[Outcomes]]
    | Sequence[Mapping[Any, Outcomes] | Sequence[Outcomes]]
)


def from_function(
    step: Callable[[Any, Any], Outcomes],
    start: Start,
    actions: Iterable[object],
    observations: Names,
    observe_reset: Observer | None,
    max_states: int,
    options: Options,
) -> LinearSystem:
    """The system on the states that `step` can reach. `System.from_function` describes the arguments."""
    if not callable(step):
        raise ModelError(f"step must be a function of a state and an action, not {step!r:.60}")

    def outcomes(state: Hashable, action: object) -> Iterator[StepOutcome]:
        given = step(state, action)
        if isinstance(given, Mapping):
            # {(new state, observation, ...): probability}. A key that is no tuple is refused below.
            given = ((chance, *key) if isinstance(key, tuple) else key for key, chance in given.items())
        wanted = "(probability, new state, observation[, reward[, done]])"
        for chance, target, seen, *rest in _tuples(given, 3, 5, f"step({state!r}, {action!r})", wanted):
            # The observation becomes a distribution in which it is certain. `rest` is any reward and `done`.
            yield StepOutcome(chance, target, ((seen, 1),), *rest)

    listed = as_list(actions, "actions")
    most_states = min(whole_number(max_states, "max_states"), limits.STATES)
    at_reset = None if observe_reset is None else _emitter(observe_reset, "observe_reset")
    explorer = Explorer(outcomes, listed, "step({!r}, {!r})", most_states, options)
    return explorer.system(start, list(map(name_of, listed)), observations, at_reset)


def from_table(
    table: OutcomeTable,
    observe: Observer | None,
    start: Any,
    names: Names,
    observations: Names,
    observe_reset: Observer | bool,
    options: Options,
) -> LinearSystem:
    """The system on the table's states. `System.from_table` describes the arguments."""
    rows = {state: _keyed(row, f"table[{state!r}]") for state, row in _keyed(table, "the table").items()}
    actions, action_names = _table_actions(rows, names)
    emitter = _emitter((lambda state: state) if observe is None else observe, "observe")
    emissions = {state: emitter(state) for state in rows}

    def outcomes(state: Hashable, action: object) -> Iterator[StepOutcome]:
        place, wanted = f"table[{state!r}][{action!r}]", "(probability, new state[, reward[, done]])"
        for chance, target, *rest in _tuples(rows[state].get(action, ()), 2, 4, place, wanted):
            yield StepOutcome(chance, known(target, f"{place} leads to"), emissions[target], *rest)

    def known(state: object, place: str) -> Hashable:
        """The state, which is refused unless the table has it. `place` begins the error."""
        if hashable(state, "a state") not in rows:
            raise ModelError(f"{place} {state!r:.60}, which is not a state of the table")
        return state

    start = _start_by_state(start, rows)
    for state in start if isinstance(start, Mapping) else [start]:
        known(state, "start holds")
    explorer = Explorer(outcomes, actions, "table[{!r}][{!r}]", limits.STATES, options)
    # Every state of the table is kept, in its order, even if it cannot be reached.
    for state in rows:
        explorer.add_state(ExploredState(state))
    at_reset: Callable[[Hashable], Emissions] | None
    if observe_reset is None or isinstance(observe_reset, bool):
        at_reset = emissions.__getitem__ if observe_reset else None
    else:
        at_reset = _emitter(observe_reset, "observe_reset")
    return explorer.system(start, action_names, observations, at_reset)


def _table_actions(rows: Mapping[Any, Mapping[Any, Any]], names: Names) -> tuple[list[Any], Sequence[str]]:
    """The table's actions in the system's order, and their names. `names` renames them or orders them."""
    actions = list(dict.fromkeys(action for row in rows.values() for action in row))
    if not actions:
        raise ModelError("the table has no action in any state")
    if any(len(row) < len(actions) for row in rows.values()) and all(type(a) is int for a in actions):
        # The first state may lack the first action, so the order in which they occur means nothing.
        actions.sort()
    named = names_for(actions if names is None else names, "actions", len(actions))
    by_name = {name_of(action): action for action in actions}
    if sorted(named) == sorted(by_name):
        # The table's own actions, in the order that is wanted: renaming them would swap their meanings.
        actions = [by_name[name] for name in named]
    return actions, named


def _start_by_state(start: Any, states: Collection[Hashable]) -> Any:
    """A list or array of probabilities as {state: probability}, and None as the uniform start.

    Any other start, a tuple too, is a state or such a dictionary already, and is returned as it is.
    """
    if start is not None and (isinstance(start, tuple) or not has_axes(start)):
        return start
    chances = [ONE / len(states)] * len(states) if start is None else start
    if len(chances) != len(states):
        raise ModelError(f"the table has {len(states)} states, but start has {len(chances)} probabilities")
    return dict(zip(states, chances, strict=True))


def _emitter(observe: Observer, name: str) -> Callable[[Hashable], Emissions]:
    """A function from a state to its observations with their chances. Errors call `observe` by `name`."""
    listed = {} if callable(observe) else _keyed(observe, f"{name}, if it is no function,")

    def emissions(state: Hashable) -> Emissions:
        if not callable(observe) and state not in listed:
            raise ModelError(f"{name} has no observation for the state {state!r:.60}")
        seen = observe(state) if callable(observe) else listed[state]
        return tuple(seen.items()) if isinstance(seen, Mapping) else ((seen, 1),)

    return emissions


def _tuples(outcomes: object, fewest: int, most: int, place: str, wanted: str) -> Iterator[Sequence[Any]]:
    """The outcomes that `place` gave, checked to have `fewest` to `most` items, which `wanted` names."""
    for outcome in outcomes if isinstance(outcomes, Iterable) else [outcomes]:
        if not isinstance(outcomes, Iterable) or not isinstance(outcome, tuple | list):
            advice = "; an empty list says that the action is not available" if outcomes is None else ""
            raise ModelError(
                f"{place} must list every outcome, each as {wanted}, but gave {outcomes!r:.80}{advice}"
            )
        if not fewest <= len(outcome) <= most:
            raise ModelError(f"{place} gave the outcome {outcome!r:.80}, where {wanted} is wanted")
        yield outcome


def _keyed(items: Any, place: str) -> Mapping[Any, Any]:
    """A dictionary as it is, and a list or array as {index: item}. Errors call it `place`."""
    if not isinstance(items, Mapping) and not has_axes(items):
        raise ModelError(f"{place} must be a dictionary or a list, not {items!r:.60}")
    return items if isinstance(items, Mapping) else dict(enumerate(items))
