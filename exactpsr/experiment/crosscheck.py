"""`crosscheck`: learners, judged by the exact engine.

A *trial* is one run of one learner. It is filled in in three stages: it is *planned* with a learner, a sample
size and a seed; *learning* adds what the learner found; and *judging* adds its error, and whether what it
found is true. *The paper* is that of James, Wolfe and Singh (2005), on PSRs with *memories*: classes of
histories that end alike, each with its own core tests. Learners get their data in one of three ways:

- the paper's *oracle* learners ask for true predictions;
- the paper's *sampling* learners choose the actions that a simulator runs;
- the default learner and the user's *own* get a log of random actions.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from exactpsr import limits, progress
from exactpsr.algebra.sparse import Floats
from exactpsr.compression.spectrum import visible_directions
from exactpsr.errors import LimitError
from exactpsr.experiment.paper import (
    PaperRun,
    core_tests_needed,
    run_with_oracle,
    run_with_samples,
    track_core_tests,
)
from exactpsr.experiment.predictors import Predictor, model_predictor
from exactpsr.experiment.scoring import squared_errors
from exactpsr.experiment.simulator import held_out_random, sample_episodes
from exactpsr.experiment.tracking import TrueProcess
from exactpsr.learners.default import LearningResult, learn_from_log
from exactpsr.learners.findings import FoundMemory
from exactpsr.model.alphabet import Steps
from exactpsr.model.logs import Episodes
from exactpsr.model.memory import Scheme
from exactpsr.model.system import LinearSystem, require_numbers
from exactpsr.rounding.analysis import analysis_within_rounding
from exactpsr.verification.comparison import compare

# The memory length of each of the paper's learners: 0 for a plain PSR, and 1 for the last observation.
ORACLES = {"oracle-psr": 0, "oracle-mpsr": 1}
SAMPLERS = {"psr": 0, "mpsr": 1, "mpsr-landmarks": 1}
LEARNERS = (*ORACLES, *SAMPLERS, "default")
# The default length of the run on which errors are measured.
TEST_STEPS = 100_000


@dataclass(frozen=True)
class Trial:
    """One run of one learner. What the learner does not estimate, or could not finish, is None.

    Attributes
    ----------
    learner : str
        Its name.
    steps, seed : int or None
        The sample size and the seed. An oracle has neither.
    own : bool
        Whether it is one of the user's own learners.
    core_tests : tuple of Steps or None
        The core tests that it chose for the whole system.
    visible : int or None
        An estimate of how many directions so many steps of random actions can reveal, from the `spectrum`.
    memories : tuple of FoundMemory or None
        The memories of length 1 that it found, each with its core tests.
    truly_core : bool or None
        Whether every chosen set of tests is proved to be a core set, with no memory missed.
    error : float or None
        The squared error of its one-step predictions, averaged over test steps and observations.
    singular_values : tuple of float
        For the paper's PSR learner, those of its last table, as multiples of its threshold.
    thinned : bool
        For the paper's learners, whether some round was too large to try every new history.
    queries, counterexamples : int or None
        For an oracle, how many different predictions it asked for, and how many counterexamples it took.
    stopped_early : bool or None
        For an oracle, whether it ended with too few core tests.
    verdict : str or None
        For an oracle, what `verify` says of its model.
    bound : float or None
        The proved bound on the distance, if that model is in floats.
    refusal : str or None
        The limit that stopped the learner.

    Examples
    --------
    >>> import exactpsr
    >>> (trial,) = exactpsr.crosscheck("lighthouse", learners="oracle-psr", test_steps=100).trials
    >>> trial.rank, trial.stopped_early, trial.verdict
    (1, True, 'refuted')
    """

    learner: str
    steps: int | None = None
    seed: int | None = None
    own: bool = False
    core_tests: tuple[Steps, ...] | None = None
    visible: int | None = None
    memories: tuple[FoundMemory, ...] | None = None
    truly_core: bool | None = None
    error: float | None = None
    singular_values: tuple[float, ...] = ()
    thinned: bool = False
    queries: int | None = None
    counterexamples: int | None = None
    stopped_early: bool | None = None
    verdict: str | None = None
    bound: float | None = None
    refusal: str | None = None

    @property
    def rank(self) -> int | None:
        """How many core tests it chose for the whole system."""
        return None if self.core_tests is None else len(self.core_tests)

    @property
    def landmarks(self) -> list[str] | None:
        """The memories that it found to have rank 1."""
        return None if self.memories is None else [found.memory for found in self.memories if found.landmark]


@dataclass(frozen=True, eq=False, repr=False)
class CrosscheckResult:
    """The fields of `exactpsr.Crosscheck`, which describes them."""

    model: str
    rank: int
    memory_ranks: dict[str, int]
    trials: tuple[Trial, ...]
    test_episode_length: int | None = None

    @property
    def landmarks(self) -> list[str]:
        """The memories of length 1 whose exact rank is 1."""
        return [memory for memory, rank in self.memory_ranks.items() if rank == 1]

    def __repr__(self) -> str:
        return f"<Crosscheck of {self.model}: {len(self.trials)} trials>"


class LearnerOutput(NamedTuple):
    """What a learner from logs returned."""

    predictor: Predictor
    # Whether it returned a function, and not a model.
    is_function: bool = False
    # Its ranks and core tests, if it is `learn`.
    findings: LearningResult | None = None


@dataclass(frozen=True)
class Settings:
    """The options of `crosscheck` that all its trials share. `exact` and `complete` are for the oracles."""

    test_steps: int
    episode_length: int
    exact: bool
    complete: bool
    own_learners: Mapping[str, Callable[[Episodes], LearnerOutput]]
    # Whether `verify` proves the tests to be a core set, of the whole system or at a memory.
    is_core: Callable[[tuple[Steps, ...], str | None], bool]


class Examiner:
    """The paper's error measure, on random actions that no learner has seen: by default, in one long run."""

    def __init__(
        self, system: LinearSystem, steps: int = TEST_STEPS, episode_length: int | None = None
    ) -> None:
        truth = TrueProcess(system)
        self.runs = sample_episodes(truth, steps, episode_length or steps, held_out_random(0))
        self._true = truth.probabilities(self.runs)

    def error(self, predictions: Floats) -> float:
        """The squared error of the one-step predictions, averaged over steps and observations."""
        return float(squared_errors(self._true, predictions).mean())


def run_trials(system: LinearSystem, plan: list[Trial], settings: Settings) -> CrosscheckResult:
    """The planned trials, run and judged against the analysis with memories of length 1.

    All errors are measured on the same test runs. Those are one long episode, unless a user's learner returns
    a function, which needs short ones. So the user's learners go first, and wait to be judged until one of
    them has returned a function or all have run. From then on, each trial is judged as soon as it has run.
    """
    require_numbers(system, "a cross-check")
    entries, what = settings.test_steps * len(system.observations), "probabilities to keep over the test run"
    limits.require(entries, limits.TRACKED_ENTRIES, what, "give fewer --test-steps")
    runner, finished = _Runner(system, settings), {}
    # Trials with the same size and seed go together, so that they can share their samples.
    in_order = sorted(plan, key=lambda trial: (not trial.own, trial.steps or 0, trial.seed or 0))
    # What has been learned but not yet judged. Like `finished`, it has the planned trials as its keys.
    waiting: dict[Trial, _Learned] = {}
    for number, planned in enumerate(in_order, 1):
        progress.announce(f"trial {number} of {len(plan)}, {planned.learner}")
        try:
            waiting[planned] = runner.learn(planned)
        except LimitError as refusal:
            finished[planned] = replace(planned, refusal=str(refusal))
        test_runs_are_decided = not planned.own or runner.test_episode_length or number == len(plan)
        if test_runs_are_decided:
            finished |= {key: runner.judge(learned) for key, learned in waiting.items()}
            waiting.clear()
    spectrum = visible_directions(system) if any(trial.steps for trial in plan) else None
    trials = tuple(
        replace(finished[trial], visible=spectrum.visible(trial.steps) if spectrum and trial.steps else None)
        for trial in plan
    )
    return CrosscheckResult(
        system.name, runner.analysis.rank, runner.memory_ranks, trials, runner.test_episode_length
    )


class _Learned(NamedTuple):
    """A trial with what its learner found, and the learned predictor."""

    trial: Trial
    predictor: Predictor


class _Runner:
    """Runs the trials of one model, and keeps what they can share."""

    def __init__(self, system: LinearSystem, settings: Settings) -> None:
        self.analysis = analysis_within_rounding(system, 1)
        self.memory_ranks = {each.memory: each.rank for each in self.analysis.memories}
        # A function cannot be handed every history of a long run, so then all learners get short episodes.
        self.test_episode_length: int | None = None
        self._system, self._settings = system, settings
        self._is_core = functools.cache(settings.is_core)
        # "mpsr" and "mpsr-landmarks" learn alike, so they share a run. They differ only in predicting: at a
        # memory of rank 1, the second resets its state to that memory's constant.
        self._run_with_samples = functools.lru_cache(1)(run_with_samples)
        # By memory length.
        self._schemes = [Scheme(system.alphabet, length) for length in (0, 1)]

    def learn(self, trial: Trial) -> _Learned:
        """Run the learner of a planned trial."""
        if trial.steps is None or trial.seed is None:
            return self._ask_oracle(trial)
        if trial.learner in SAMPLERS and not trial.own:
            scheme = self._schemes[SAMPLERS[trial.learner]]
            run = self._run_with_samples(self._system, scheme, trial.steps, trial.seed)
            resets = trial.learner == "mpsr-landmarks"
            predictor = functools.partial(track_core_tests, run.discovery, landmark_resets=resets)
            return _Learned(_with_findings(trial, run), predictor)
        random, length = np.random.default_rng(trial.seed), self._settings.episode_length
        log = sample_episodes(TrueProcess(self._system), trial.steps, length, random)
        if trial.own:
            outcome = self._settings.own_learners[trial.learner](log)
        else:
            learned = learn_from_log(log, np.random.default_rng(trial.seed))
            outcome = LearnerOutput(model_predictor(log.alphabet, learned.model), findings=learned)
        if outcome.is_function:
            self.test_episode_length = length
        if outcome.findings is not None:
            trial = replace(trial, core_tests=outcome.findings.core_tests, memories=outcome.findings.memories)
        return _Learned(trial, outcome.predictor)

    def judge(self, learned: _Learned) -> Trial:
        """The trial with its error, and with whether its tests are core sets."""
        trial, predictor = learned
        try:
            verdicts = list(self._core_verdicts(trial))
            error = self._examiner.error(predictor(self._examiner.runs))
        except LimitError as refusal:
            return replace(trial, refusal=str(refusal))
        return replace(trial, error=error, truly_core=all(verdicts) if verdicts else None)

    @functools.cached_property
    def _examiner(self) -> Examiner:
        """The test runs of all trials. They are drawn on first use, when `test_episode_length` is decided."""
        return Examiner(self._system, self._settings.test_steps, self.test_episode_length)

    def _ask_oracle(self, trial: Trial) -> _Learned:
        """Run an oracle learner. Its model should be exact, so it is also verified."""
        scheme, settings = self._schemes[ORACLES[trial.learner]], self._settings
        run = run_with_oracle(self._system, scheme, settings.exact, settings.complete)
        model = run.discovery.to_model()
        needed = core_tests_needed(self.analysis) if scheme.length else self.analysis.rank
        verdict = compare(self._system, model)
        trial = replace(
            _with_findings(trial, run),
            queries=run.queries,
            counterexamples=len(run.counterexamples) if settings.complete else None,
            stopped_early=run.found < needed,
            verdict=verdict.verdict,
            bound=verdict.bound,
        )
        return _Learned(trial, model_predictor(self._system.alphabet, model))

    def _core_verdicts(self, trial: Trial) -> Iterator[bool]:
        """Whether the trial's tests are core sets: the whole system's, and the memories', if it has them."""
        if trial.core_tests is not None:
            yield trial.rank == self.analysis.rank and self._is_core(trial.core_tests, None)
        if trial.memories is not None:
            same_ranks = {found.memory: found.rank for found in trial.memories} == self.memory_ranks
            yield same_ranks and all(
                self._is_core(found.core_tests, found.memory) for found in trial.memories
            )


def _with_findings(trial: Trial, run: PaperRun) -> Trial:
    """The trial with the core tests that the paper's algorithm found: by memory, or for the whole system."""
    discovery, trial = run.discovery, replace(trial, thinned=run.discovery.thinned)
    if discovery.scheme.length:
        return replace(trial, memories=discovery.memories)
    (core,) = discovery.cores.values()
    return replace(trial, core_tests=discovery.memories[0].core_tests, singular_values=core.singular_values)
