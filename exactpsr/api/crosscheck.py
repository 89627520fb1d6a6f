"""`crosscheck`: learners, judged by the exact engine."""

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeAlias

from exactpsr import limits
from exactpsr.api.load import load
from exactpsr.api.log import Log
from exactpsr.api.records import fields_of
from exactpsr.api.system import System
from exactpsr.api.track import open_numeric
from exactpsr.api.verify import verify
from exactpsr.arguments import whole_number
from exactpsr.errors import InputError
from exactpsr.experiment.arguments import read_list, read_steps
from exactpsr.experiment.crosscheck import (
    LEARNERS,
    ORACLES,
    TEST_STEPS,
    CrosscheckResult,
    LearnerOutput,
    Settings,
    Trial,
    run_trials,
)
from exactpsr.experiment.predictors import function_predictor, model_predictor
from exactpsr.formats.files import PathLike
from exactpsr.learners.default import LearningResult
from exactpsr.model.alphabet import clean_name, excerpt
from exactpsr.model.logs import Episodes
from exactpsr.report.crosschecks import crosscheck_html, crosscheck_lines, crosscheck_records

# From a log to anything that `score` takes as a candidate.
OwnLearner: TypeAlias = Callable[[Log], Any]
Learners: TypeAlias = str | OwnLearner | Mapping[str, OwnLearner]

# The defaults: sample sizes that span what a small model needs, and episodes as long as those of `simulate`.
_SAMPLE_SIZES, _LOG_EPISODE_LENGTH = (10**4, 10**5, 10**6), 20


class Crosscheck(CrosscheckResult):
    """A model's exact ranks, and the trials of some learners on it. It prints as a table.

    Attributes
    ----------
    model : str
        The model's name.
    rank : int
        Its rank, as `analyze` gives it.
    memory_ranks : dict of str to int
        The rank of each memory of length 1.
    trials : tuple of Trial
        One for each learner, sample size and seed.
    test_episode_length : int or None
        The length of the episodes on which errors were measured, or None for one long run.

    Examples
    --------
    >>> crosscheck("tiger", [100, 1000], learners="psr", test_steps=100)
    <Crosscheck of tiger: 2 trials>
    """

    def to_records(self) -> list[dict[str, Any]]:
        """What the command prints with `--json`: a dict for each trial.

        Examples
        --------
        >>> crosscheck("tiger", 100, learners="psr", test_steps=100).to_records()[0]["exact_rank"]
        2
        """
        return crosscheck_records(self)

    def __str__(self) -> str:
        return "\n".join(crosscheck_lines(self))

    def _repr_html_(self) -> str:
        return crosscheck_html(self)


def crosscheck(
    model: System | PathLike,
    steps: int | str | Iterable[int] | None = None,
    *,
    learners: Learners | Iterable[Learners] = LEARNERS,
    seeds: int | None = None,
    exact: bool = False,
    complete: bool = False,
    test_steps: int = TEST_STEPS,
    episode_length: int | None = None,
    batch: bool = False,
    indices: bool = False,
) -> Crosscheck:
    """Run learners on a known model at several sample sizes, and judge what they find.

    Parameters
    ----------
    model : System, path or bundled name
        The truth, which the learners see only through samples or an oracle.
    steps : int or list of int, optional
        The sample sizes: 1e4, 1e5 and 1e6 by default.
    learners : str, dict or list
        Some of "oracle-psr", "oracle-mpsr", "psr", "mpsr", "mpsr-landmarks" and "default", which all run by
        default. Give your own as `{"name": function}`, alone or in a list with those names. Such a function
        gets a `Log` and returns anything that `score` takes as a candidate.
    seeds : int, optional
        Run the seeds 0, 1, … up to this many (1).
    exact, complete : bool
        As for `learn_from_oracle`.
    test_steps : int
        How many steps the error is measured over. They form one run, unless some learner returns a
        function: then every learner is measured on episodes as long as those in the logs.
    episode_length : int, optional
        The length of the episodes in the logs that the default learner and your own get (20).
    batch, indices : bool
        As for `score`, for the functions that your learners return.

    Returns
    -------
    Crosscheck

    Notes
    -----
    The learners that end in `mpsr` have memories of length 1. The oracle learners are `learn_from_oracle`,
    `"psr"` and `"mpsr"` are `learn_from_runs`, and `"mpsr-landmarks"` also resets its state at landmarks.
    `"default"` is `learn`, on episodes of random actions.

    In the table, `visible` is the spectrum's estimate of the rank that so many steps can reveal, and `core`
    is whether the chosen tests are proved to be core sets. The error is infinite if a prediction is not
    finite. The ranks of your own learner are shown only if it returns what `learn` does. A rounded model's
    exact values are those that `analyze` leads with.

    A round of the paper's algorithm that would pass its limit tries a sample of the new histories, and the
    table says so. A learner that is past a limit even then is marked `refused`, and the others still run. The
    exit status is 3 if you named that learner, or if none ran.

    Examples
    --------
    >>> def guess(log):
    ...     return lambda history, action: [0.5, 0.5]
    >>> check = crosscheck("tiger", 5000, learners=["default", {"guess": guess}], test_steps=1000)
    >>> default, own = check.trials
    >>> default.rank, default.error < own.error
    (2, True)
    """
    built_in, own = _read_learners(learners)
    oracles = [name for name in built_in if name in ORACLES]
    samplers = [name for name in built_in if name not in ORACLES]
    if (exact or complete) and not oracles:
        raise InputError("--exact and --complete go with an oracle learner, but none was chosen")
    if (steps is not None or seeds is not None) and not (samplers or own):
        raise InputError("--steps and --seeds go with a learner from samples, but none was chosen")
    if episode_length is not None and not ("default" in samplers or own):
        raise InputError("--episode-length goes with a learner from logs, but none was chosen")
    if (batch or indices) and not own:
        raise InputError("--batch and --indices go with a learner of your own, but none was chosen")
    sizes = sorted(set(map(read_steps, read_list(_SAMPLE_SIZES if steps is None else steps))))
    seeds = whole_number(1 if seeds is None else seeds, "the number of seeds")
    if not sizes:
        raise InputError("give at least one sample size")
    limits.require(len(sizes) * seeds, limits.CROSSCHECK_RUNS, "pairs of a sample size and a seed")
    system = load(model)
    settings = Settings(
        test_steps=read_steps(test_steps),
        episode_length=whole_number(
            _LOG_EPISODE_LENGTH if episode_length is None else episode_length, "the episode length"
        ),
        exact=exact,
        complete=complete,
        own_learners={
            name: functools.partial(_run_own_learner, name, learner, batch, indices)
            for name, learner in own.items()
        },
        is_core=lambda tests, at: bool(verify(system, core=tests, memory=None if at is None else 1, at=at)),
    )
    # An oracle learner takes no samples, so it runs only once.
    plan = [Trial(name) for name in oracles] + [
        Trial(name, size, seed, name in own)
        for name in (*samplers, *own)
        for size in sizes
        for seed in range(seeds)
    ]
    return Crosscheck(**fields_of(run_trials(system, plan, settings)))


def learner_names(lists: Iterable[str]) -> list[str]:
    """The names in texts such as "psr,mpsr", or those of all the built-in learners if there are no texts."""
    return [name for listed in lists or LEARNERS for name in read_list(listed)]


def require_sampling(names: Iterable[str]) -> None:
    """Refuse to plot learners none of which has a sample size."""
    if set(names) <= set(ORACLES):
        raise InputError("there is nothing to plot: no learner from samples was chosen")


def _read_learners(learners: Learners | Iterable[Learners]) -> tuple[list[str], dict[str, OwnLearner]]:
    """The built-in learners that were chosen, in their usual order, and the user's own by name."""
    chosen: dict[str, Any] = {}
    for name, learner in _named(learners):
        is_built_in = name == learner and name in LEARNERS
        if not (is_built_in or callable(learner)):
            raise InputError(
                f"{excerpt(str(learner))} is not a learner; they are {', '.join(LEARNERS)}, "
                "and functions of a log"
            )
        if chosen.setdefault(clean_name(name), learner) != learner:
            raise InputError(f"two learners are called {excerpt(str(name))}: name them in a dict")
    if not chosen:
        raise InputError("give at least one learner")
    own = {name: learner for name, learner in chosen.items() if callable(learner)}
    return [name for name in LEARNERS if name in chosen and name not in own], own


def _named(learners: Learners | Iterable[Learners]) -> Iterator[tuple[object, object]]:
    """Each learner with its name. A built-in one is its own name."""
    for item in [learners] if isinstance(learners, Mapping) else read_list(learners):
        if isinstance(item, Mapping):
            yield from item.items()
        else:
            name = getattr(item, "__name__", "own") if callable(item) else item
            yield name, item


def _run_own_learner(
    name: str, learner: OwnLearner, batch: bool, indices: bool, log: Episodes
) -> LearnerOutput:
    """Run a user's learner on a log, and make a predictor of what it returns."""
    learned = learner(Log(**fields_of(log)))
    if callable(learned):
        return LearnerOutput(function_predictor(learned, batch, indices), is_function=True)
    try:
        predictor = model_predictor(log.alphabet, open_numeric(learned))
    except InputError as error:
        raise InputError(f"the learner {excerpt(name)} must return a function or a model: {error}") from None
    return LearnerOutput(predictor, findings=learned if isinstance(learned, LearningResult) else None)
