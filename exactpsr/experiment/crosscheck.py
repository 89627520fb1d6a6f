"""`crosscheck`: the learners, judged by the exact engine."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from exactpsr import limits, progress
from exactpsr.algebra.sparse import Floats
from exactpsr.errors import LimitError
from exactpsr.experiment.paper import PaperResult, run_with_oracle, run_with_samples
from exactpsr.experiment.simulator import random_episodes
from exactpsr.learners.default import learn_from_log
from exactpsr.learners.findings import FoundMemory
from exactpsr.learners.tracking import track, track_core_tests
from exactpsr.model.alphabet import Steps
from exactpsr.model.floats import FloatSystem
from exactpsr.model.system import LinearSystem
from exactpsr.projection.claims import judge_core
from exactpsr.projection.scope import Scope
from exactpsr.structure.analysis import certified_analysis
from exactpsr.verification.distance import verify_float
from exactpsr.verification.equivalence import verify_exact

# The memory length of each of the paper's learners.
ORACLES = {"oracle-psr": 0, "oracle-mpsr": 1}
SAMPLERS = {"psr": 0, "mpsr": 1, "mpsr-landmarks": 1}
LEARNERS = (*ORACLES, *SAMPLERS, "default")
TEST_STEPS = 100_000


@dataclass(frozen=True)
class Trial:
    """One run of one learner. What the learner does not estimate, or could not finish, is None."""

    learner: str
    steps: int | None = None
    seed: int | None = None
    core_tests: tuple[Steps, ...] | None = None
    memories: tuple[FoundMemory, ...] | None = None
    # Whether the exact engine proved every chosen set of tests to be a core set, with no memory missed.
    truly_core: bool | None = None
    error: float | None = None
    # For the paper's PSR: those of its last table, as multiples of the threshold.
    singular_values: tuple[float, ...] = ()
    # For an oracle, with what `verify` says of its model.
    queries: int | None = None
    stopped_early: bool | None = None
    verdict: str | None = None
    bound: float | None = None
    # The limit that stopped the learner.
    refusal: str | None = None

    @property
    def rank(self) -> int | None:
        return None if self.core_tests is None else len(self.core_tests)

    @property
    def landmarks(self) -> list[str] | None:
        return None if self.memories is None else [found.memory for found in self.memories if found.landmark]


@dataclass(frozen=True, eq=False, repr=False)
class CrosscheckResult:
    """A model's exact ranks, in all and by memory, and the trials of the learners on it."""

    model: str
    rank: int
    memory_ranks: dict[str, int]
    trials: tuple[Trial, ...]

    @property
    def landmarks(self) -> list[str]:
        return [memory for memory, rank in self.memory_ranks.items() if rank == 1]

    def __repr__(self) -> str:
        return f"<Crosscheck of {self.model}: {len(self.trials)} trials>"


class Examiner:
    """The paper's error measure, on one run of random actions that no learner has seen."""

    def __init__(self, system: LinearSystem, steps: int = TEST_STEPS, seed: int = 0) -> None:
        width = max(len(system.states), len(system.observations))
        limits.require(steps * width, limits.TRACKED_ENTRIES, "predictions to keep over the test run")
        # The second number keeps this stream apart from that of a learner with the same seed.
        self.letters = random_episodes(system, steps, steps, np.random.default_rng([seed, 1])).letters
        self._truth = track(FloatSystem.from_system(system), self.letters)

    def error(self, predictions: Floats) -> float:
        """The squared error of the one-step predictions, averaged over steps and observations."""
        return float(np.mean(np.square(predictions - self._truth)))


class _Judge:
    def __init__(self, system: LinearSystem, exact: CrosscheckResult, examiner: Examiner) -> None:
        self._exact, self._system, self._examiner = exact, system, examiner
        # The learners with and without landmark resets differ only once they have learned.
        self._learn_from_runs = functools.lru_cache(1)(run_with_samples)
        self._is_core = functools.cache(self._verify_core)

    def run(self, trial: Trial, exact: bool) -> Trial:
        steps, seed = trial.steps, trial.seed
        try:
            if steps is None or seed is None:
                trial = self._oracle(trial, exact)
            elif trial.learner in SAMPLERS:
                result = self._learn_from_runs(self._system, steps, SAMPLERS[trial.learner], seed)
                trial = self._paper(trial, result)
            else:
                log = random_episodes(self._system, steps, 20, np.random.default_rng(seed))
                learned = learn_from_log(log, np.random.default_rng(seed))
                error = self._examiner.error(track(learned.model, self._examiner.letters))
                trial = replace(trial, core_tests=learned.core_tests, memories=learned.memories, error=error)
            return replace(trial, truly_core=all(self._core_verdicts(trial)))
        except LimitError as refusal:
            return replace(trial, refusal=str(refusal))

    def _oracle(self, trial: Trial, exact: bool) -> Trial:
        result = run_with_oracle(self._system, ORACLES[trial.learner], exact)
        verdict = (
            verify_exact(self._system, result.model, rewards=False, by_position=False)
            if isinstance(result.model, LinearSystem)
            else verify_float(self._system, result.model)
        )
        return replace(
            self._paper(trial, result),
            queries=result.queries,
            stopped_early=result.stopped_early,
            verdict=verdict.verdict,
            bound=verdict.bound,
        )

    def _paper(self, trial: Trial, result: PaperResult) -> Trial:
        discovery, letters = result.discovery, self._examiner.letters
        if trial.learner in SAMPLERS:
            predictions = track_core_tests(discovery, letters, trial.learner == "mpsr-landmarks")
        else:
            model = result.model
            predictions = track(
                FloatSystem.from_system(model) if isinstance(model, LinearSystem) else model, letters
            )
        trial = replace(trial, error=self._examiner.error(predictions))
        if discovery.scheme.length:
            return replace(trial, memories=result.memories)
        (core,) = discovery.cores.values()
        return replace(trial, core_tests=result.memories[0].core_tests, singular_values=core.singular_values)

    def _core_verdicts(self, trial: Trial) -> Iterator[bool]:
        if trial.core_tests is not None:
            yield trial.rank == self._exact.rank and self._is_core(trial.core_tests, None)
        if trial.memories is not None:
            yield {m.memory: m.rank for m in trial.memories} == self._exact.memory_ranks
            yield from (self._is_core(found.core_tests, found.memory) for found in trial.memories)

    def _verify_core(self, tests: tuple[Steps, ...], memory: str | None) -> bool:
        scope = Scope(self._system, memory=None if memory is None else 1, at=memory)
        return bool(judge_core(scope, self._system.alphabet.words(list(tests))))


def run_trials(system: LinearSystem, plan: list[Trial], exact: bool, test_steps: int) -> CrosscheckResult:
    """The planned trials, run and judged, beside the exact ranks."""
    examiner = Examiner(system, test_steps)
    analysis = certified_analysis(system, memory=1)
    check = CrosscheckResult(system.name, analysis.rank, {m.memory: m.rank for m in analysis.memories}, ())
    judge, trials = _Judge(system, check, examiner), []
    for number, trial in enumerate(plan, 1):
        progress.announce(f"trial {number} of {len(plan)}, {trial.learner}")
        trials.append(judge.run(trial, exact))
    return replace(check, trials=tuple(sorted(trials, key=lambda trial: LEARNERS.index(trial.learner))))
