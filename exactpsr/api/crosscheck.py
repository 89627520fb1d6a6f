"""`crosscheck`: learners, judged by the exact engine."""

from typing import Any

from exactpsr import limits
from exactpsr.api._promotion import promote
from exactpsr.api.load import load
from exactpsr.api.system import System
from exactpsr.arguments import whole_number
from exactpsr.errors import InputError
from exactpsr.experiment.arguments import read_list, read_steps
from exactpsr.experiment.crosscheck import LEARNERS, ORACLES, TEST_STEPS, CrosscheckResult, Trial, run_trials
from exactpsr.formats.files import PathLike
from exactpsr.model.alphabet import excerpt


class Crosscheck(CrosscheckResult):
    """A model's exact ranks, in all and by memory, and the trials of the learners on it."""

    def __str__(self) -> str:
        from exactpsr.report.learning import crosscheck_lines

        return "\n".join(crosscheck_lines(self))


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
    seeds, test_steps = whole_number(seeds, "the number of seeds"), read_steps(test_steps)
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

    return promote(run_trials(load(model), plan, exact, test_steps), Crosscheck)
