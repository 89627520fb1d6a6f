"""`learn_from_oracle` and `learn_from_runs`: the learners of James, Wolfe and Singh (2005)."""

from collections.abc import Iterable
from dataclasses import dataclass

from exactpsr.api.analyze import analyze
from exactpsr.api.float_model import FloatModel
from exactpsr.api.load import load
from exactpsr.api.records import fields_of
from exactpsr.api.system import System, as_system
from exactpsr.arguments import whole_number
from exactpsr.experiment.arguments import read_steps
from exactpsr.experiment.paper import PaperRun, core_tests_needed, run_with_oracle, run_with_samples
from exactpsr.formats.files import PathLike
from exactpsr.learners.findings import FoundMemory
from exactpsr.model.alphabet import Steps
from exactpsr.model.floats import FloatSystem
from exactpsr.model.memory import Scheme


@dataclass(frozen=True, eq=False, repr=False)
class PaperResult:
    """What the algorithm of James, Wolfe and Singh (2005) found.

    Attributes
    ----------
    model : FloatModel or System
        The PSR or memory-PSR, as one linear model. It is a `System` if the arithmetic was exact.
    memories : tuple of FoundMemory
        Each memory with its core tests. A PSR has one memory, `ε`.
    queries : int
        How many different predictions were asked of the oracle, or how many steps were run.
    found, needed : int
        How many core tests it found and how many the exact model has, over all memories. That includes the
        start-up memories, of histories that are shorter than the memory length.
    counterexamples : tuple of Steps
        With `complete=True`, the sequences on which an exact comparison found the learned model wrong.
    thinned : bool
        Whether some round was too large to try every new history, and tried a sample.

    Examples
    --------
    >>> result = learn_from_oracle("lighthouse")
    >>> result.found, result.needed, result.stopped_early
    (1, 6, True)
    """

    model: FloatModel | System
    memories: tuple[FoundMemory, ...]
    queries: int
    found: int
    needed: int
    counterexamples: tuple[Steps, ...]
    thinned: bool

    @property
    def stopped_early(self) -> bool:
        """Whether it has fewer core tests than the exact model."""
        return self.found < self.needed

    def __repr__(self) -> str:
        return f"<PaperResult: {self.found} of {self.needed} core tests>"


def learn_from_oracle(
    model: System | PathLike,
    memory: int | str | Iterable[str | Iterable[str]] = 0,
    *,
    exact: bool = False,
    complete: bool = False,
) -> PaperResult:
    """Learn a PSR or memory-PSR from true predictions, by section 4.1 of James, Wolfe and Singh (2005).

    Parameters
    ----------
    model : System, path or bundled name
        What the oracle answers about.
    memory : int, str or list
        A memory length or a scheme, as for `analyze`. 0 gives a PSR.
    exact : bool
        Work in fractions, not floats.
    complete : bool
        Where the paper's algorithm stops, compare its model exactly with the true one, and go on from a
        sequence on which they differ. This works in fractions, and always ends with the exact model.

    Returns
    -------
    PaperResult

    Notes
    -----
    The algorithm extends each memory's core tests and histories by one step, asks for their predictions, and
    stops when no rank has grown. As the paper notes, that may be too early. It is on `lighthouse`, where two
    rounds see only darkness, and in floats on `cheese` and `float-reset` with memories of length 3.

    The complete variant then adds every prefix of a counterexample as a history. Some rank must grow: if
    every prefix were a combination of core histories, the model would follow the counterexample correctly. So
    it ends, and only with a model that is proved equivalent. Its rounds try a sample of the new histories
    once they pass 200,000 predictions.

    Examples
    --------
    >>> learn_from_oracle("lighthouse"), learn_from_oracle("lighthouse", complete=True)
    (<PaperResult: 1 of 6 core tests>, <PaperResult: 6 of 6 core tests>)
    """
    system = load(model)
    return _result(system, run_with_oracle(system, Scheme.read(system.alphabet, memory), exact, complete))


def learn_from_runs(
    model: System | PathLike,
    steps: int,
    memory: int | str | Iterable[str | Iterable[str]] = 0,
    *,
    seed: int = 0,
) -> PaperResult:
    """Learn a PSR or memory-PSR from runs that it chooses, by section 4.2 of James, Wolfe and Singh (2005).

    Parameters
    ----------
    model : System, path or bundled name
        The POMDP to run, with resets.
    steps : int
        The most steps that it may run.
    memory : int, str or list
        A memory length or a scheme, as for `analyze`. 0 gives a PSR.
    seed : int
        Fixes the runs.

    Returns
    -------
    PaperResult

    Notes
    -----
    It runs the actions of each history and test from a reset, whatever it observes, and counts every history
    and test in every run. The paper leaves some details open, and these choices are ours:

    - Each round spends a sixth of the steps, evenly over its action sequences. The parameters get the rest.
    - Each row of a table is weighted by the square root of its sample count. The threshold on singular values
      is 1.3 times the sum of the largest row norm and the largest column norm of the entries' standard
      errors.
    - New core tests and histories are chosen by complete pivoting.
    - While it tracks the system by the paper's equation 3, every entry of the state is held between 1e-6 and
      1, and every prediction between 0 and 1.

    Examples
    --------
    >>> learn_from_runs("paint", 100_000)
    <PaperResult: 2 of 2 core tests>
    """
    steps, seed, system = read_steps(steps), whole_number(seed, "the seed", 0), load(model)
    return _result(system, run_with_samples(system, Scheme.read(system.alphabet, memory), steps, seed))


def _result(system: System, run: PaperRun) -> PaperResult:
    """What a learner found, beside how many core tests the exact model has with the same memories."""
    model = run.discovery.to_model()
    return PaperResult(
        FloatModel(**fields_of(model)) if isinstance(model, FloatSystem) else as_system(model),
        run.discovery.memories,
        run.queries,
        run.found,
        core_tests_needed(analyze(system, str(run.discovery.scheme))),
        tuple(map(system.alphabet.steps, run.counterexamples)),
        run.discovery.thinned,
    )
