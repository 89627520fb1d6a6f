"""`load`: a model from a file, a bundled name or stormpy."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any, Protocol, cast

from exactpsr.api.system import System, as_system
from exactpsr.builders.numbers.python_values import NumberLike
from exactpsr.builders.numbers.rows import DEFAULT_ROW_TOLERANCE, RowPolicy
from exactpsr.errors import InputError, located
from exactpsr.formats.bundled import locate
from exactpsr.formats.files import PathLike, plain_suffix, read_bytes
from exactpsr.formats.source import Source
from exactpsr.formats.table import read_model
from exactpsr.model.floats import FloatSystem
from exactpsr.model.system import LinearSystem, require_hidden_states


class StormModel(Protocol):
    """A sparse model from `stormpy.build_model`."""

    @property
    def transition_matrix(self) -> object: ...


def load(
    source: PathLike | System | StormModel,
    *,
    literal: bool = False,
    row_tolerance: NumberLike = DEFAULT_ROW_TOLERANCE,
    values: Mapping[Any, NumberLike] | None = None,
    observe_rewards: bool = False,
) -> System:
    """Read a model as an exact system.

    Parameters
    ----------
    source : path, str, System or stormpy model
        A .POMDP, POMDPX, PRISM, DRN or exact JSON file, plain or gzipped; the name of a bundled model;
        or a model that stormpy has built with exact or parametric numbers.
    literal : bool
        Never read 0.333333 as 1/3, and take the model as exact even if its numbers look rounded.
    row_tolerance : number or str
        Scale a row of probabilities whose sum is this near 1.
    values : mapping, optional
        Values for parameters, and for the undefined constants of a PRISM program.
    observe_rewards : bool
        Make the reward part of the observation.

    Returns
    -------
    System
        Its `notes` say what reading changed or assumed.

    Notes
    -----
    `~` in a path is the home folder. `literal` and `row_tolerance` are refused for a `System`.

    A stormpy model is Storm's own reading of its program. Build it with choice labels and valuations to get
    names. Storm 2.0 reports wrong values for named observables, so they are left out of the names. If the
    rest does not tell the observations apart, they keep Storm's numbers.

    Examples
    --------
    >>> load("tiger")
    <System tiger: 2 states, 3 actions, 2 observations>
    >>> load("tiger-p", values={"p": "9/10"}).predict("listen tiger-left", history="listen tiger-left")
    41/50
    """
    if isinstance(source, LinearSystem) and (literal or row_tolerance != DEFAULT_ROW_TOLERANCE):
        raise InputError(
            "literal and row_tolerance say how to read numbers, and those of a System have been read: "
            "give them with the file, or binary_floats and row_tolerance with the arrays"
        )
    model, unused = read_with_values(source, RowPolicy(literal, row_tolerance), values or {})
    system = cast(System, model)  # only a candidate can be in floats
    if unused:
        # No parameter has these names, so this raises the error that lists the names which there are.
        system.substitute(unused)
    return system.observe_rewards() if observe_rewards else system


def is_float_file(path: PathLike) -> bool:
    """Whether the name is that of a saved float model, which `load` does not read."""
    return plain_suffix(path) == ".npz"


def open_model(model: System | PathLike, any_start: bool = False) -> System:
    """The system that a command was given, checked to have the hidden states that `any_start` needs."""
    system = load(model)
    if any_start:
        require_hidden_states(system, "--any-start")
    return system


def read_with_values(
    source: PathLike | LinearSystem | StormModel,
    policy: RowPolicy,
    values: Mapping[Any, NumberLike],
    is_candidate: bool = False,
) -> tuple[System | FloatSystem, dict[str, NumberLike]]:
    """The model with its constants and parameters set, and those of `values` for which it has no name.

    `policy` says how to read its numbers. Only a candidate, which is a model to be judged, may be in floats.
    """
    if not isinstance(values, Mapping):
        raise InputError(f"values map parameters to numbers, as in {{'p': '17/20'}}, not {values!r:.60}")
    named = {str(name): value for name, value in values.items()}
    used: set[str] = set()  # a PRISM reader adds the constants that it set
    model: LinearSystem | FloatSystem
    if isinstance(source, LinearSystem):
        model = source
    elif isinstance(source, str | os.PathLike):
        path, name = locate(source)
        content = read_bytes(path)
        with located(path):
            model = read_model(Source(content, name, policy, named, used, is_candidate))
    elif type(source).__module__.startswith("stormpy"):
        from exactpsr.formats.prism.reader import from_stormpy

        model = from_stormpy(source, Source(b"", "model", policy, named, used))
    else:
        raise InputError(f"a model is a path, a bundled name or a System, not {source!r:.60}")
    if isinstance(model, FloatSystem):
        return model, named
    system = as_system(model)
    chosen = {each.name: named[each.name] for each in system.parameters if each.name in named}
    unused = {name: value for name, value in named.items() if name not in used and name not in chosen}
    return system.substitute(chosen) if chosen else system, unused
