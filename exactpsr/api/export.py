"""`export`: a model's PSR or memory-PSR in a file, or the POMDP as it was read."""

from typing import Any

from exactpsr.api.analyze import analyze
from exactpsr.api.load import load
from exactpsr.api.system import System
from exactpsr.errors import InputError
from exactpsr.formats.files import PathLike, plain_suffix
from exactpsr.model.memory import Scheme, is_auto


def export(model: System | PathLike, path: PathLike, memory: Any = 0, *, effort: int = 1) -> tuple[str, ...]:
    """Write `.json` (the exact PSR), `.npz` (it in floats) or `.pomdp`. Returns notes on the file."""
    system, suffix = load(model), plain_suffix(path)
    if suffix not in (".json", ".npz", ".pomdp"):
        raise InputError(f"{path}: the name must end in .json, .npz or .pomdp, which says what to write")
    if suffix == ".pomdp":
        has_memory = is_auto(memory) or Scheme.read(system.alphabet, memory).length
        system.save(path)
        return ("a .pomdp file holds the model as it was read, which has no memories",) if has_memory else ()
    if suffix == ".npz":
        system.require_numbers("a floating-point model")
    return analyze(system, memory, effort=effort).psr.save(path)
