"""A candidate with its actions and observations in the order of the true model's."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from exactpsr.algebra.sparse import SparseMatrix
from exactpsr.errors import ModelError
from exactpsr.model.alphabet import Alphabet, matching_order
from exactpsr.model.dynamics import Dynamics
from exactpsr.model.floats import FloatSystem
from exactpsr.model.system import LinearSystem

ModelKind = TypeVar("ModelKind", bound=LinearSystem | FloatSystem)


def matched(candidate: ModelKind, alphabet: Alphabet, by_position: bool = False) -> ModelKind:
    """The candidate with the names of `alphabet`, and its steps in that order.

    Names are matched with equal names, or in order if `by_position` or if one side has only numbers.
    A float model keeps its rewards, in the new order. An exact one is left with none.
    """
    counts = len(alphabet.actions), len(alphabet.observations)
    given = len(candidate.actions), len(candidate.observations)
    if isinstance(candidate, FloatSystem) and given != counts and given == counts[::-1]:
        raise ModelError(
            f"the model has {counts[0]} actions and {counts[1]} observations, and the candidate the reverse: "
            "its first two axes look swapped, and must be (actions, observations)"
        )
    actions, observations = matching_order(alphabet, candidate.alphabet, by_position)
    moved: dict[str, Any]
    if isinstance(candidate, FloatSystem):
        # The operators may take gigabytes, so they are copied only if they must move.
        is_in_order = actions == sorted(actions) and observations == sorted(observations)
        moved = {
            "operators": candidate.operators[slice(None) if is_in_order else np.ix_(actions, observations)],
            "rewards": None if candidate.rewards is None else candidate.rewards[actions],
        }
    else:
        dynamics = tuple(_emitting_in_order(candidate.dynamics[action], observations) for action in actions)
        moved = {"dynamics": dynamics, "rewards": None}
    return replace(candidate, actions=alphabet.actions, observations=alphabet.observations, **moved)


def _emitting_in_order(dynamics: Dynamics, observations: list[int]) -> Dynamics:
    """The dynamics whose observation `i` is the former `observations[i]`."""
    old = dynamics.emissions
    columns = np.argsort(observations)[old.columns]
    emissions = SparseMatrix.from_codes(old.shape, old.rows, columns, old.codes, old.values)
    return replace(dynamics, emissions=emissions)
