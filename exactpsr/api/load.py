"""`load`: a model from a file or a bundled name."""

from collections.abc import Mapping
from typing import Any

from exactpsr.api._promotion import promote
from exactpsr.api.system import System
from exactpsr.builders.numbers.rows import DEFAULT_TOLERANCE, RowPolicy
from exactpsr.formats.files import PathLike
from exactpsr.formats.loading import read_model
from exactpsr.model.system import LinearSystem


def load(
    source: PathLike | System,
    *,
    literal: bool = False,
    row_tolerance: Any = DEFAULT_TOLERANCE,
    values: Mapping[Any, Any] | None = None,
    observe_rewards: bool = False,
) -> System:
    """Read a .POMDP, POMDPX or exact JSON file, plain or gzipped, or a bundled model by its name.

    `literal` keeps 0.333333 from being read as 1/3. A row whose sum is within `row_tolerance` of 1 is
    scaled. `values` gives parameters their values, and `observe_rewards` makes the reward part of the
    observation; these two also apply to a `source` that is already a system.

    >>> load("tiger")
    <System tiger: 2 states, 3 actions, 2 observations>
    """
    policy = RowPolicy(literal, row_tolerance)
    system = source if isinstance(source, LinearSystem) else read_model(source, policy)
    system = promote(system, System)
    if values:
        system = system.substitute(values)
    return system.observe_rewards() if observe_rewards else system


def open_model(model: System | PathLike, any_start: bool = False) -> System:
    """The system that a command was given, checked to have the hidden states that `any_start` needs."""
    system = load(model)
    if any_start:
        system.require_hidden_states("--any-start")
    return system
