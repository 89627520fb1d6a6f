"""Runs of the true model under random actions, with the candidate following along. These are estimates."""

from __future__ import annotations

import numpy as np

from exactpsr.algebra.sparse import Floats
from exactpsr.model.filtering import draw
from exactpsr.model.float_process import ExplicitProcess
from exactpsr.verification.judgements import StepError
from exactpsr.verification.search.sequences import scaled_rows

# The multiplications that all the runs may cost, which is a small part of a verdict's time.
_SAMPLING_WORK = 1e8
# With so many runs, a mean is known to about 12% and 4%.
_MIN_RUNS, _MAX_RUNS = 64, 512
# The states of so many runs are kept, which is as many as a plan uses on most models.
_KEPT_RUNS = 32
# Two numbers whose logarithms differ by this much can still be multiplied without overflow.
_MAX_LOG_RATIO = 200
# A larger error, or one that is not finite, counts as this. So the squares of the errors stay finite.
_LARGEST_ERROR = 1e100


class SampledRuns:
    """The candidate's one-step `errors` at each step up to the horizon, over `count` seeded runs.

    `points` has, for each length from 0, the model's state beside the candidate's in some of the runs.
    """

    def __init__(self, model: ExplicitProcess, candidate: ExplicitProcess, horizon: int) -> None:
        ours, theirs = model.operators, candidate.operators
        # A step of one run applies one operator of each model, and compares the chances of all letters.
        work = horizon * ((ours.work + theirs.work) / len(ours.letters) + 10 * len(ours.letters))
        self.count = count = int(np.clip(_SAMPLING_WORK / work, _MIN_RUNS, _MAX_RUNS))
        self.errors: list[StepError] = []
        self.points: list[Floats] = []
        random, runs = np.random.default_rng(0), np.arange(count)
        beliefs, states = np.tile(model.start, (count, 1)), np.tile(candidate.start, (count, 1))
        # Beliefs are scaled to sum to 1 and states to a largest entry of 1. This undoes the difference.
        log_ratios = np.zeros(count)
        for step in range(1, horizon + 1):
            ratios = np.exp(np.clip(log_ratios[:_KEPT_RUNS, None], -_MAX_LOG_RATIO, _MAX_LOG_RATIO))
            points, _ = scaled_rows(np.hstack([beliefs[:_KEPT_RUNS], ratios * states[:_KEPT_RUNS]]))
            self.points.append(points)

            true = beliefs @ model.chances.T
            # A candidate that holds the history impossible predicts nothing, which counts as zeros.
            totals = states @ candidate.final[:, None]
            claimed = (states / np.where(totals != 0, totals, np.inf)) @ candidate.chances.T
            errors = np.fmin(np.abs(true - claimed), _LARGEST_ERROR).ravel()
            self.errors.append(StepError(step, float(errors @ errors) / len(errors), float(errors.max())))

            actions = random.integers(ours.actions, size=count)
            observations = draw(true.reshape(count, ours.actions, -1)[runs, actions], random)
            letters = actions * ours.observations + observations
            beliefs = ours.forward_each(beliefs, letters) / true[runs, letters, None]
            states, sizes = scaled_rows(theirs.forward_each(states, letters))
            log_ratios += np.log(sizes / true[runs, letters])

    @property
    def mean_squared_error(self) -> float:
        """Over all the steps."""
        return float(np.mean([error.mean_squared for error in self.errors]))
