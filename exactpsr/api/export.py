"""`export`: a model's PSR or memory-PSR in a file, or the POMDP as it was read."""

from typing import Any

from exactpsr.api.analyze import analyze
from exactpsr.api.load import load
from exactpsr.api.system import System
from exactpsr.formats.files import PathLike, plain_suffix
from exactpsr.formats.table import writer_for
from exactpsr.model.memory import Scheme, is_auto


def export(
    model: System | PathLike, path: PathLike, memory: Any = 0, *, effort: int = 1, exact: bool = False
) -> tuple[str, ...]:
    """Write `.json` (the exact PSR), `.npz` (it in floats) or `.pomdp`. Returns notes on the file.

    A `.pomdp` file is in the form that solvers read or, with `exact`, in fractions.
    """
    system, suffix, write = load(model), plain_suffix(path), writer_for(path)
    if suffix == ".pomdp":
        has_memory = is_auto(memory) or Scheme.read(system.alphabet, memory).length
        unused = (
            ("a .pomdp file holds the model as it was read, which has no memories",) if has_memory else ()
        )
        return write(system, path, exact) + unused
    if suffix == ".npz":
        system.require_numbers("a floating-point model")
    return write(analyze(system, memory, effort=effort).psr, path, exact)
