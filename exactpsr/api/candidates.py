"""The one way in for a *candidate*: a model that is judged against the true one, in any form."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, cast

from exactpsr.api.load import load, read_with_values
from exactpsr.api.psr import MemoryPSR
from exactpsr.api.system import System
from exactpsr.builders.numbers.python_values import NumberLike
from exactpsr.builders.numbers.rows import RowPolicy
from exactpsr.formats.files import PathLike
from exactpsr.model.floats import FloatSystem
from exactpsr.model.solver_names import legal_names
from exactpsr.model.system import LinearSystem

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


class HoldsModel(Protocol):
    """What a learner returns."""

    @property
    def model(self) -> FloatSystem | LinearSystem: ...


# An array, or a mapping from (action, observation) pairs to arrays.
ArraysLike: TypeAlias = "ArrayLike | Sequence[Any] | Mapping[Any, Any]"
Candidate: TypeAlias = (
    "LinearSystem | FloatSystem | MemoryPSR | HoldsModel | PathLike | Mapping[str, Any]"
    "| tuple[ArraysLike, ArraysLike, ArraysLike] | list[Any]"
)


def open_candidate(candidate: Candidate) -> LinearSystem | FloatSystem:
    """The candidate as a checked model: exact if all its numbers are, and otherwise in floats."""
    if isinstance(candidate, str | os.PathLike):
        return read_with_values(candidate, RowPolicy(), {}, is_candidate=True)[0]
    model = getattr(candidate, "model", candidate)  # a learner's result holds its model
    if isinstance(model, LinearSystem):
        return model
    if isinstance(model, MemoryPSR):
        return model.to_system()
    from exactpsr.builders.candidates import as_candidate

    return as_candidate(model)


def load_pair(
    model: PathLike,
    candidate: PathLike,
    *,
    literal: bool,
    row_tolerance: NumberLike,
    values: Mapping[str, NumberLike],
    observe_rewards: bool,
) -> tuple[System, System | FloatSystem]:
    """Read a model and a candidate with the options of `load`.

    Each of `values` goes to whichever of the two has a parameter or constant of that name. With
    `observe_rewards`, each reward becomes part of the observation. That is done to the candidate too, unless
    it is no POMDP or already shows its rewards.
    """
    system, unused_by_model = read_with_values(model, RowPolicy(literal, row_tolerance), values)
    other, unused_by_candidate = read_with_values(
        candidate, RowPolicy(literal, row_tolerance), values, is_candidate=True
    )
    # `load` refuses the values that neither side has a name for.
    unknown = {name: value for name, value in unused_by_model.items() if name in unused_by_candidate}
    system = load(cast(System, system), values=unknown, observe_rewards=observe_rewards)
    if observe_rewards and isinstance(other, System) and other.has_hidden_states:
        # A candidate that already shows its rewards has the model's observations, perhaps under the names
        # that they get in a file for solvers.
        showing_rewards = system.observations, legal_names(system.observations, "o")
        return system, other if other.observations in showing_rewards else other.observe_rewards()
    return system, other
