"""`export`: a model's PSR or memory-PSR in a file, a smaller float model, or the POMDP as it was read."""

from __future__ import annotations

from typing import TYPE_CHECKING

from exactpsr.api.analyze import analyze
from exactpsr.api.load import load
from exactpsr.api.system import System
from exactpsr.arguments import whole_number
from exactpsr.builders.numbers.tolerances import DEFAULT_HORIZON, read_horizon, read_tolerance
from exactpsr.errors import InputError
from exactpsr.formats.files import PathLike, plain_suffix
from exactpsr.formats.table import writer_for
from exactpsr.model.memory import Scheme, SchemeLike, is_auto
from exactpsr.report.layout import counted
from exactpsr.verification.bounds.figures import between

if TYPE_CHECKING:
    from exactpsr.api.verify import Tolerance


class Export(tuple[str, ...]):
    """The notes on a file that `export` wrote. The attributes are None unless it is a smaller model.

    Attributes
    ----------
    rank : int or None
        The smaller model's number of dimensions.
    horizon : int or None
        The longest sequences that the bounds cover.
    lower_bound : float or None
        A proved lower bound on its distance from the model, as `verify` measures it.
    bound : float or None
        A proved upper bound, or None if none below 2 is proved.
    summary : str or None
        The same in one sentence.
    """

    rank: int | None = None
    horizon: int | None = None
    lower_bound: float | None = None
    bound: float | None = None
    summary: str | None = None


def export(
    model: System | PathLike,
    path: PathLike,
    memory: SchemeLike = 0,
    *,
    effort: int = 1,
    exact: bool = False,
    rank: int | None = None,
    tolerance: Tolerance | None = None,
    horizon: int | None = None,
) -> Export:
    """Write a model's PSR, a smaller float model, or the POMDP itself to a file.

    Parameters
    ----------
    model : System or path
        The model, its file, or the name of a bundled one.
    path : path
        Its ending says what to write: `.json` the exact PSR, `.npz` the PSR in floats, `.pomdp` the POMDP.
    memory : int, str or list
        The memory scheme of a memory-PSR, as for `analyze`.
    effort : int
        Multiplies the budget of `memory="auto"`.
    exact : bool
        Write a `.pomdp` file in fractions, and not in the form that solvers read.
    rank : int, optional
        Write an `.npz` model with at most this many dimensions.
    tolerance : number or str, optional
        Write the smallest `.npz` model found whose distance is proved to be at most this.
    horizon : int, optional
        The longest sequences in that distance. The default is 100.

    Returns
    -------
    Export
        A tuple of notes on the file, which also holds a smaller model's bounds.

    Examples
    --------
    >>> import os, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     export("tiger", os.path.join(folder, "tiger.npz"), tolerance=1e-9).rank
    2
    """
    system, suffix, write = load(model), plain_suffix(path), writer_for(path)
    has_memory = is_auto(memory) or Scheme.read(system.alphabet, memory).length
    if rank is not None or tolerance is not None:
        if suffix != ".npz" or has_memory or exact:
            raise InputError("--rank and --tolerance write an .npz file of floats, with no memories")
        return _export_smaller(system, path, rank, tolerance, horizon)
    if horizon is not None:
        raise InputError("--horizon goes with --rank or --tolerance")
    if suffix == ".pomdp":
        unused = ["a .pomdp file holds the model as it was read, which has no memories"] if has_memory else []
        return Export([*write(system, path, exact), *unused])
    if suffix == ".npz":
        system.require_numbers("a floating-point model")
    return Export(write(analyze(system, memory, effort=effort).psr, path, exact))


def _export_smaller(
    system: System, path: PathLike, rank: int | None, tolerance: Tolerance | None, horizon: int | None
) -> Export:
    from exactpsr.approximation.truncation import truncated_to_rank, truncated_to_tolerance
    from exactpsr.formats.npz import write_npz

    steps = DEFAULT_HORIZON if horizon is None else read_horizon(horizon)
    if tolerance is None:
        found = truncated_to_rank(system, whole_number(rank, "the rank"), steps)
    elif rank is None:
        found = truncated_to_tolerance(system, read_tolerance(tolerance), steps)
    else:
        raise InputError("give --rank or --tolerance, not both")
    write_npz(found.model, path)
    size, notes = len(found.model.initial), []
    if found.is_whole:
        notes.append(f"the file has the whole rank, {size:,}, so only floats' rounding sets it apart")
    if found.bound is None:
        notes.append("it may still predict well: 'exactpsr score MODEL FILE' estimates how well")
    result = Export(notes)
    result.rank, result.horizon = size, steps
    result.lower_bound, result.bound = found.lower_bound, found.bound
    distance = between(found.lower_bound, found.bound)
    result.summary = f"{counted(size, 'dimension')}; up to horizon {steps}, the distance is {distance}"
    return result
