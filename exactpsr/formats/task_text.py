"""What a saved model records for policies, beside its process and its rewards.

    unavailable   the observation that an action gives where it is not available
    first_seen    for each observation that may come before the first action, the start's part that shows it
    free_step     whether the first step only shows such an observation, and is not counted
    direction     whether a policy should "maximize" or "minimize" the rewards, or null if that is unknown

Together these are the model's *task*. If the start is uniform on two states that show `a` and `b`, then
`first_seen` is `{"a": [[0, "1/2"]], "b": [[1, "1/2"]]}`: pairs of a state and its probability.

A .json file holds these as keys, and a .pomdp file as a JSON object in a comment. A key is written only where
it is not at its default.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from flint import fmpq

from exactpsr.algebra.sparse import Vector, dot
from exactpsr.builders.numbers.expressions import evaluate, named
from exactpsr.builders.parameters import variables_of
from exactpsr.errors import ModelError
from exactpsr.model.alphabet import clean_name
from exactpsr.model.system import LinearSystem

_DEFAULTS: Mapping[str, object] = {
    "unavailable": None,
    "first_seen": {},
    "free_step": False,
    "direction": "maximize",
}
TASK_KEYS = frozenset(_DEFAULTS)
_TASK_OPENING = "# exactpsr task:"
_TASK_COMMENT = re.compile(_TASK_OPENING.encode() + rb"([^\r\n]*)")


def task_record(system: LinearSystem) -> dict[str, Any]:
    """The keys to write for a system, ready for JSON."""
    record = {
        "unavailable": system.unavailable,
        "first_seen": {
            name: [[state, str(chance)] for state, chance in part.items()]
            for name, part in system.first_seen.items()
        },
        "free_step": system.has_free_step,
        "direction": system.direction,
    }
    return {key: value for key, value in record.items() if value != _DEFAULTS[key]}


def task_comments(record: Mapping[str, Any]) -> list[str]:
    """The comment line for a .pomdp file, or no line if there is nothing to record."""
    return [f"{_TASK_OPENING} {json.dumps(record)}"] if record else []


def task_in_comments(content: bytes) -> dict[str, Any]:
    """The record in the comments of a .pomdp file. It is empty if there is none."""
    comment = _TASK_COMMENT.search(content)
    try:
        return dict(json.loads(comment[1])) if comment else {}
    except (TypeError, ValueError, RecursionError):
        raise ModelError(
            f"the line '{_TASK_OPENING}' is not as exactpsr writes it: mend or remove it"
        ) from None


def with_task(system: LinearSystem, record: Mapping[str, Any]) -> LinearSystem:
    """The system with the task in a record from a file, which is checked as a user may have edited it."""
    given = {**_DEFAULTS, **record}
    if all(given[key] == default for key, default in _DEFAULTS.items()):
        return system
    if given["unavailable"] not in (None, *system.observations):
        raise ModelError('"unavailable" must be the name of an observation')
    if given["direction"] not in ("maximize", "minimize", None):
        raise ModelError('"direction" must be "maximize", "minimize" or null')
    if not isinstance(given["free_step"], bool) or (given["free_step"] and given["first_seen"]):
        raise ModelError('"free_step" must be true or false, and false where there is a "first_seen"')
    read = replace(
        system,
        unavailable=given["unavailable"],
        first_seen=_first_seen(system, given["first_seen"]),
        has_free_step=given["free_step"],
        direction=given["direction"],
    )
    # A system drops a `first_seen` that does not fit its start.
    if given["first_seen"] and not read.first_seen:
        raise ModelError('the parts in "first_seen" must add up to the start')
    if read.has_free_step and read.rewards and any(dot(read.start, paid) for paid in read.expected_rewards):
        raise ModelError('with "free_step", the first action must pay nothing')
    return read


def _first_seen(system: LinearSystem, given: Any) -> dict[str, Vector]:
    """The parts of the start, from a list of pairs of a state and a probability for each observation."""
    # `index` raises a ValueError for anything but a state's number.
    atom, states = named(variables_of(system.parameters)), range(len(system.states))
    try:
        parts = {
            clean_name(name): {states.index(state): evaluate(text, atom) for state, text in part}
            for name, part in given.items()
        }
    except (AttributeError, TypeError, ValueError):
        raise ModelError('"first_seen" must give each name a list of pairs such as [0, "1/2"]') from None
    chances = (chance for part in parts.values() for chance in part.values())
    if system.has_hidden_states and any(isinstance(each, fmpq) and each <= 0 for each in chances):
        raise ModelError('the probabilities in "first_seen" must be positive')
    return parts
