"""`crosscheck`: the learners, judged by the exact engine."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from exactpsr import limits, progress
from exactpsr.algebra.sparse import Floats
from exactpsr.analysis.analyzing import analyze
from exactpsr.analysis.verifying import verify
from exactpsr.errors import InputError, LimitError
from exactpsr.experiment.arguments import read_count, read_list, read_steps
from exactpsr.experiment.learning import learn
from exactpsr.experiment.paper import PaperResult, learn_from_oracle, learn_from_runs
from exactpsr.experiment.simulator import random_episodes, simulate
from exactpsr.formats.files import PathLike
from exactpsr.formats.loading import load
from exactpsr.learners.findings import FoundMemory
from exactpsr.learners.tracking import track, track_core_tests
from exactpsr.model.alphabet import Steps, excerpt
from exactpsr.model.floats import FloatModel
from exactpsr.model.system import System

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
class Crosscheck:
    """A model's exact ranks, in all and by memory, and the trials of the learners on it."""

    model: str
    rank: int
    memory_ranks: dict[str, int]
    trials: tuple[Trial, ...]

    @property
    def landmarks(self) -> list[str]:
        return [memory for memory, rank in self.memory_ranks.items() if rank == 1]

    def __str__(self) -> str:
        from exactpsr.report.learning import crosscheck_lines

        return "\n".join(crosscheck_lines(self))

    def __repr__(self) -> str:
        return f"<Crosscheck of {self.model}: {len(self.trials)} trials>"


class Examiner:
    """The paper's error measure, on one run of random actions that no learner has seen."""

    def __init__(self, system: System, steps: int = TEST_STEPS, seed: int = 0) -> None:
        width = max(len(system.states), len(system.observations))
        limits.require(steps * width, limits.TRACKED_ENTRIES, "predictions to keep over the test run")
        # The second number keeps this stream apart from that of a learner with the same seed.
        self.letters = random_episodes(system, steps, steps, np.random.default_rng([seed, 1])).letters
        self._truth = track(FloatModel.from_system(system), self.letters)

    def error(self, predictions: Floats) -> float:
        """The squared error of the one-step predictions, averaged over steps and observations."""
        return float(np.mean(np.square(predictions - self._truth)))


class _Judge:
    def __init__(self, system: System, exact: Crosscheck, examiner: Examiner) -> None:
        self._exact, self._system, self._examiner = exact, system, examiner
        # The learners with and without landmark resets differ only once they have learned.
        self._learn_from_runs = functools.lru_cache(1)(learn_from_runs)
        self._is_core = functools.cache(self._verify_core)

    def run(self, trial: Trial, exact: bool) -> Trial:
        steps, seed = trial.steps, trial.seed
        try:
            if steps is None or seed is None:
                trial = self._oracle(trial, exact)
            elif trial.learner in SAMPLERS:
                result = self._learn_from_runs(self._system, steps, SAMPLERS[trial.learner], seed=seed)
                trial = self._paper(trial, result)
            else:
                learned = learn(simulate(self._system, steps, seed=seed), seed=seed)
                error = self._examiner.error(track(learned.model, self._examiner.letters))
                trial = replace(trial, core_tests=learned.core_tests, memories=learned.memories, error=error)
            return replace(trial, truly_core=all(self._core_verdicts(trial)))
        except LimitError as refusal:
            return replace(trial, refusal=str(refusal))

    def _oracle(self, trial: Trial, exact: bool) -> Trial:
        result = learn_from_oracle(self._system, ORACLES[trial.learner], exact=exact)
        verdict = verify(self._system, result.model)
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
                FloatModel.from_system(model) if isinstance(model, System) else model, letters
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
        return bool(verify(self._system, core=list(tests), memory=None if memory is None else 1, at=memory))


def crosscheck(
    model: System | PathLike,
    steps: Any = (10**4, 10**5, 10**6),
    *,
    learners: Any = LEARNERS,
    seeds: int = 1,
    exact: bool = False,
    test_steps: int = TEST_STEPS,
) -> Crosscheck:
    """Run each learner at each sample size in `steps` with the seeds 0, 1, …, and judge what it finds.

    `exact` runs the oracle algorithm in fractions. The error is measured over `test_steps` steps.

    >>> (trial,) = crosscheck("lighthouse", learners="oracle-psr", test_steps=100).trials
    >>> trial.rank, trial.stopped_early, trial.verdict
    (1, True, 'refuted')
    """
    sizes, names = sorted(set(map(read_steps, read_list(steps)))), read_list(learners)
    seeds, test_steps = read_count(seeds, "the number of seeds"), read_steps(test_steps)
    for name in names:
        if name not in LEARNERS:
            raise InputError(f"{excerpt(str(name))} is not a learner; they are {', '.join(LEARNERS)}")
    if not sizes or not names:
        raise InputError("give at least one learner and one sample size")
    limits.require(len(sizes) * seeds, limits.CROSSCHECK_RUNS, "pairs of a sample size and a seed")
    chosen = [name for name in LEARNERS if name in names]
    plan = [Trial(name) for name in chosen if name in ORACLES]
    plan += [
        Trial(name, n, seed) for n in sizes for seed in range(seeds) for name in chosen if name not in ORACLES
    ]

    system = load(model)
    examiner = Examiner(system, test_steps)
    analysis = analyze(system, memory=1)
    check = Crosscheck(system.name, analysis.rank, {m.memory: m.rank for m in analysis.memories}, ())
    judge, trials = _Judge(system, check, examiner), []
    for number, trial in enumerate(plan, 1):
        progress.announce(f"trial {number} of {len(plan)}, {trial.learner}")
        trials.append(judge.run(trial, exact))
    return replace(check, trials=tuple(sorted(trials, key=lambda trial: LEARNERS.index(trial.learner))))
