"""`export`: a model's PSR or memory-PSR in a file, a smaller float model, or the POMDP as it was read."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from exactpsr import limits
from exactpsr.api.analyze import Analysis, analyze
from exactpsr.api.load import load
from exactpsr.api.outputs import check_output
from exactpsr.api.psr import save_psr
from exactpsr.api.system import System, as_system
from exactpsr.arguments import whole_number
from exactpsr.builders.numbers.python_values import NumberLike
from exactpsr.builders.numbers.tolerances import DEFAULT_HORIZON, read_horizon, read_tolerance
from exactpsr.errors import InputError, LimitError
from exactpsr.formats.files import PathLike, plain_suffix
from exactpsr.formats.table import writer_for
from exactpsr.model.blocks import fits_in_floats
from exactpsr.model.memory import Scheme, SchemeLike, is_auto, require_no_effort
from exactpsr.model.psr import PredictiveModel
from exactpsr.model.sparse_rule import SparseRule
from exactpsr.model.system import require_numbers, with_direction
from exactpsr.report.layout import counted
from exactpsr.rounding.analysis import reduction_of
from exactpsr.structure.analysis import certified_analysis
from exactpsr.structure.reward_psr import certified_reward_psr
from exactpsr.verification.bounds.figures import between

# The file types that each kind of model can be written to, by the option that asks for that kind.
_SUFFIXES = {
    "--memory": (".json", ".npz"),
    "--rewards": (".json", ".npz"),
    "--minimal": (".pomdp", ".json"),
    "--rank or --tolerance": (".npz",),
}
_EXACT_INSTEAD = "a .json file holds it exactly"


@dataclass(frozen=True)
class Export:
    """What `export` wrote. Iterating over it gives its notes.

    The other attributes are None unless the file holds a smaller model. If a rounded model is exported as the
    PSR of a nearby exact model (see `export`), that has `rank` too, and as `.json` also `bound`.

    Attributes
    ----------
    notes : tuple of str
        What the file changes or leaves out.
    rank : int or None
        The smaller model's number of dimensions.
    horizon : int or None
        The longest sequences that the bounds cover.
    lower_bound : float or None
        A proved lower bound on its distance from the model, as `verify` measures it.
    bound : float or None
        A proved upper bound, or None if none below 2 is proved.
    summary : str or None
        The same in one sentence or, with `minimal`, how many states are left.

    Examples
    --------
    >>> export("4x3", "smaller.npz", rank=3).rank
    3
    """

    notes: tuple[str, ...] = ()
    rank: int | None = None
    horizon: int | None = None
    lower_bound: float | None = None
    bound: float | None = None
    summary: str | None = None

    def __iter__(self) -> Iterator[str]:
        return iter(self.notes)


def export(
    model: System | PathLike,
    path: PathLike,
    memory: SchemeLike = 0,
    *,
    effort: int = 1,
    exact: bool = False,
    rewards: bool = False,
    minimal: bool = False,
    rank: int | None = None,
    tolerance: NumberLike | None = None,
    horizon: int | None = None,
    minimize: bool = False,
    maximize: bool = False,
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
    rewards : bool
        Write the PSR that also predicts rewards, with its reward vectors and the discount. It may have
        memories.
    minimal : bool
        Write the POMDP, as `.pomdp` or `.json`, without unreachable states and with lumpable ones merged.
    rank : int, optional
        Write an `.npz` model with at most this many dimensions.
    tolerance : number or str, optional
        Write the smallest `.npz` model found whose distance is proved to be at most this.
    horizon : int, optional
        The longest sequences in that distance. The default is 100.
    minimize, maximize : bool
        Whether the rewards of a PRISM or DRN model are costs, which a file for solvers must be told.

    Returns
    -------
    Export
        Notes on the file, and a smaller model's bounds.

    Notes
    -----
    Only one of `minimal`, `rank` or `tolerance`, and a PSR with `memory` or `rewards` can be asked for.

    **The PSR.** A model with rounded numbers may have a *reduced model*: an exact one, of lower rank, that
    was probably meant. The PSR is then the reduced model's, and a note gives the distance between the two.
    `rewards` and `minimal` always take the numbers as written.

    In an `.npz` file, the state holds the predictions of the core tests of `analyze` if their condition
    number is under 100,000, or else those of *stable* core tests, chosen to bear rounding, if theirs is.
    Failing that, or past 10,000,000 parameters, it holds *merged* hidden states, where those that move alike
    are one. Their matrices are sparse, and the file has no `core_tests`. A note tells of either change.

    **With rewards,** the state holds the predictions of the core *intents*: tests that may end in an action's
    expected reward. It holds merged hidden states instead if the rank is over 64. So does an `.npz` file if
    it has memories, or if the intents' condition number is over 20,000.

    **Minimal.** States are *lumpable* if they have the same expected rewards and, for each action, the same
    probability of each observation together with each class of next states. The result is proved equivalent
    before it is written. A merged state has the name of its first member, and rewards are kept as expected
    rewards by action and state. In a file for solvers, states that give different observations on arrival
    stay apart. A state that acts as a mixture of others stays, so there can be more states than the rank.

    **A smaller model** keeps the leading directions of the tests' outcome vectors, or is the reduced model of
    `analyze` where that is small enough and has the better bound. Its probabilities sum to 1, but some may be
    negative. A useful upper bound needs every reachable state to be nearly a mixture of `rank` others. If the
    spectrum only decays, the directions are fitted to sampled beliefs, and `score` is the measure to use.
    The search for such a model's lower bound is quick, so `verify` may find a larger one.

    `tolerance` tries ranks upwards, in growing steps, and then the whole PSR. On a large model it may miss a
    smaller one that `rank` finds. If even the whole PSR is not near enough, nothing is written, and the exit
    status is 3.

    Examples
    --------
    >>> export("tiger", "tiger.npz", tolerance=1e-9).rank
    2
    """
    check_output(path, [model])
    system, suffix, write = load(model), plain_suffix(path), writer_for(path)
    has_memory = is_auto(memory) or Scheme.read(system.alphabet, memory).length > 0
    is_smaller = rank is not None or tolerance is not None
    kinds = {
        "--memory": has_memory and not rewards,
        "--rewards": rewards,
        "--minimal": minimal,
        "--rank or --tolerance": is_smaller,
    }
    _require_one_kind([option for option, is_given in kinds.items() if is_given], path)
    if horizon is not None and not is_smaller:
        raise InputError("--horizon goes with --rank or --tolerance")
    keeps_rewards = suffix == ".pomdp" or (suffix == ".json" and (rewards or minimal))
    if (minimize or maximize) and not keeps_rewards:
        raise InputError("--minimize and --maximize go with .pomdp, or with .json and --rewards or --minimal")
    system = as_system(with_direction(system, minimize, maximize))
    require_no_effort(memory, effort)
    if suffix == ".npz":
        require_numbers(system, "a floating-point model")
        if exact:
            raise InputError(
                f"{path}: an .npz file holds floats, so it cannot be exact: save as .json or .pomdp"
            )

    if is_smaller:
        return _export_smaller(system, path, rank, tolerance, horizon)
    if rewards and has_memory:
        analysis = certified_analysis(system, memory, rewards=True, effort=effort)
        # `memory_source` is the analysis whose memories count the rewards as predictions.
        psr = replace(analysis.memory_source.psr, with_rewards=True)
        return Export((*_write_psr(psr, path, exact), *_as_written_notes(system)))
    if rewards:
        return _export_reward_psr(system, path, exact)
    if minimal:
        return _export_minimal(system, path, exact)
    if suffix == ".pomdp":
        return Export(write(system, path, exact))
    return _export_psr(analyze(system, memory, effort=effort), path, exact)


def _require_one_kind(options: list[str], path: PathLike) -> None:
    """Refuse options that ask for several kinds of model, or for a kind that this file cannot hold."""
    if len(options) > 1:
        raise InputError(f"{' and '.join(options)} ask for different models: give one of them")
    if options and plain_suffix(path) not in (suffixes := _SUFFIXES[options[0]]):
        raise InputError(f"{path}: with {options[0]}, the name must end in {' or '.join(suffixes)}")


def _export_psr(analysis: Analysis, path: PathLike, exact: bool) -> Export:
    """Write the analysis's PSR or memory-PSR. For a rank within rounding, it is the reduced model's."""
    psr = analysis.decomposition.psr
    # A reduced model has the notes of the model as read, and then one that gives the distance between them.
    notes = (*_write_psr(psr, path, exact), *psr.system.notes[len(analysis.notes) :])
    if analysis.bound is None:
        return Export(notes)
    if plain_suffix(path) == ".npz":  # the bound is not proved of the floats
        return Export(notes, analysis.rank)
    return Export(notes, analysis.rank, analysis.horizon, bound=analysis.bound)


def _write_psr(psr: PredictiveModel, path: PathLike, exact: bool) -> tuple[str, ...]:
    """Write the file and return notes on it, or refuse it with advice on what could be written instead."""
    with limits.advising(lambda: _other_exports(psr, plain_suffix(path))):
        return save_psr(psr, path, exact)


def _other_exports(psr: PredictiveModel, suffix: str) -> str:
    """Advice on what can be written in place of a PSR that is past a limit."""
    ways = []
    if suffix == ".json" and fits_in_floats(psr):
        ways.append("an .npz file holds it in floats")
    if suffix == ".npz" and psr.parameters <= limits.COEFFICIENTS:
        ways.append(_EXACT_INSTEAD)
    # A plain PSR may fit once it has a memory for each last observation.
    if not (psr.scheme.length or psr.with_rewards):
        with suppress(LimitError):
            smaller = certified_analysis(psr.system, 1).decomposition.psr
            # Of a sparse model, only the coefficients that are not zero count against the limit.
            may_fit = smaller.parameters <= limits.COEFFICIENTS or SparseRule.if_needed(smaller)
            if smaller.parameters < psr.parameters and may_fit:
                ways.append("--memory 1, with a .json file, has fewer parameters")
    if suffix == ".npz" and not ways and SparseRule.if_needed(psr):
        ways.append("a .json file may hold it, since that leaves out the zeros")
    if not ways and psr.system.has_hidden_states:
        ways.append("--minimal, with a .json file, writes the POMDP in place of a PSR")
    return ", or ".join(ways)


def _export_reward_psr(system: System, path: PathLike, exact: bool) -> Export:
    """Write the PSR without memories that predicts the rewards too.

    Where it can, its state predicts the core *intents*, which are tests that may end in an action's reward.
    """
    for_floats = plain_suffix(path) == ".npz"
    found = certified_reward_psr(system, for_floats)
    with limits.advising(lambda: _EXACT_INSTEAD if for_floats else ""):
        notes = writer_for(path)(found.system, path, exact)
    if not found.predicts_intents:
        notes += (
            "the file's coordinates are merged hidden states, since the core intents would serve badly",
        )
    return Export((*notes, *_as_written_notes(system)))


def _as_written_notes(system: System) -> list[str]:
    """A note if `analyze` would put some of the model's rank down to rounding, since this export does not."""
    note = "the file is exactly equivalent to the numbers as written, not to the lower rank within rounding"
    return [note] if reduction_of(system) else []


def _export_minimal(system: System, path: PathLike, exact: bool) -> Export:
    """Write the POMDP without its unreachable states, and with lumpable ones merged."""
    from exactpsr.structure.lumping import minimal_pomdp

    is_for_solvers = plain_suffix(path) == ".pomdp" and not (exact or system.parameters)
    found = minimal_pomdp(system, keep_emissions=is_for_solvers)
    notes = (*writer_for(path)(found.system, path, exact), *_as_written_notes(system))
    before, after = len(system.states), len(found.system.states)
    summary = (
        f"{after:,} of {counted(before, 'state')}, proved equivalent: "
        f"{found.unreachable:,} unreachable, {before - after - found.unreachable:,} merged into others"
    )
    return Export(notes, summary=summary)


def _export_smaller(
    system: System, path: PathLike, rank: int | None, tolerance: NumberLike | None, horizon: int | None
) -> Export:
    """Write a float model of this rank, or the smallest found within this tolerance, with proved bounds."""
    from exactpsr.compression.truncation import truncated_to_rank, truncated_to_tolerance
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
        notes.append("a distant model may still predict well: 'exactpsr score MODEL FILE' estimates how well")
    distance = between(found.lower_bound, found.bound)
    summary = f"{counted(size, 'dimension')}; up to horizon {steps}, the distance is {distance}"
    return Export(tuple(notes), size, steps, found.lower_bound, found.bound, summary)
