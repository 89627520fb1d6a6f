"""The one way in for a candidate model, in whatever form a user has it."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from exactpsr.api.load import load
from exactpsr.formats.files import PathLike, read_bytes
from exactpsr.model.blocks import in_test_basis
from exactpsr.model.floats import FloatSystem
from exactpsr.model.psr import PredictiveModel
from exactpsr.model.system import LinearSystem

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


class HoldsModel(Protocol):
    """What a learner returns."""

    @property
    def model(self) -> FloatSystem | LinearSystem: ...


# An array, or a mapping from (action, observation) pairs to arrays.
Arrays: TypeAlias = "ArrayLike | Sequence[Any] | Mapping[Any, Any]"
Candidate: TypeAlias = (
    "LinearSystem | FloatSystem | PredictiveModel | HoldsModel | PathLike | Mapping[str, Any]"
    "| tuple[Arrays, Arrays, Arrays] | list[Any]"
)


def open_candidate(candidate: Candidate) -> LinearSystem | FloatSystem:
    """The candidate as a checked model: exact if all its numbers are, and otherwise in floats."""
    if isinstance(candidate, str | os.PathLike):
        if not is_float_file(candidate):
            return read_exact_candidate(candidate)
        from exactpsr.formats.npz import read_npz

        return read_npz(os.path.expanduser(candidate))  # noqa: PTH111 - pathlib's raises on an unknown user
    model = getattr(candidate, "model", candidate)
    if isinstance(model, LinearSystem):
        return model
    if isinstance(model, PredictiveModel):
        return in_test_basis(model)
    from exactpsr.builders.candidates import as_candidate

    return as_candidate(model)


def is_float_file(path: PathLike) -> bool:
    """Whether the file is a NumPy archive."""
    return _content(path).startswith(b"PK")


def read_exact_candidate(path: PathLike, read: Callable[[Any], LinearSystem] = load) -> LinearSystem:
    """Like `read`, except that a PSR whose probabilities do not sum to 1 is kept, to be refuted."""
    if (content := _content(path)).lstrip().startswith(b"{"):
        from exactpsr.formats.exact_json import read_json

        return read_json(content, Path(path).name, as_candidate=True)
    return read(path)


def _content(path: PathLike) -> bytes:
    """The file's bytes, or none if `path` is no file: it may name a bundled model."""
    path = os.path.expanduser(path)  # noqa: PTH111
    return read_bytes(path) if os.path.isfile(path) else b""  # noqa: PTH113 - never raises
