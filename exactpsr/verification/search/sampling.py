"""Runs of the true model under random actions, with the candidate following along. These are estimates.

The *candidate* is the model that is being judged. A *letter* is an action with an observation.
"""

from __future__ import annotations

import numpy as np

from exactpsr.algebra.sparse import Floats
from exactpsr.model.filtering import draw
from exactpsr.model.float_process import ExplicitProcess
from exactpsr.verification.judgements import StepError

# The multiplications that all the runs may cost, which is a small part of a verdict's time.
_SAMPLING_WORK = 1e8
# With so many runs, a mean is known to about 12% and 4%.
_MIN_RUNS, _MAX_RUNS = 64, 512
# So many of the runs are kept in `points`, which is as many as `plans.py` uses on most models.
_KEPT_RUNS = 32
# Comparing the two chances of one letter takes a few passes, which cost as much as this many multiplications.
_COMPARING_COST = 10
# A larger error, or one that is not finite, counts as this. So the squares of the errors stay finite.
_LARGEST_ERROR = 1e100


class SampledRuns:
    """The candidate's one-step `errors` at each step up to the horizon, over `count` seeded runs.

    `points` has an array for each length from 0, with a row for each of some runs: the model's belief and
    then the candidate's state. Each is `start @ G[l1] @ … @ G[lk]` in its own model, divided by the true
    probability of the run. `plans.py` searches from these typical histories for a policy under which the
    errors add up.
    """

    def __init__(self, model: ExplicitProcess, candidate: ExplicitProcess, horizon: int) -> None:
        ours, theirs = model.operators, candidate.operators
        # A step of one run applies one operator of each model, and compares the chances of all letters.
        step_work = (ours.work + theirs.work) / len(ours.letters) + _COMPARING_COST * len(ours.letters)
        self.count = count = int(np.clip(_SAMPLING_WORK / (horizon * step_work), _MIN_RUNS, _MAX_RUNS))
        self.errors: list[StepError] = []
        self.points: list[Floats] = []
        random, runs = np.random.default_rng(0), np.arange(count)
        beliefs, states = np.tile(model.start, (count, 1)), np.tile(candidate.start, (count, 1))
        # Beliefs and states are each scaled to the probability 1, so that long runs do not underflow.
        # `ratios` keeps the scale: the candidate's probability of each run, over the true one.
        ratios = np.ones((count, 1))
        for step in range(1, horizon + 1):
            # A candidate that holds the history impossible predicts nothing, which counts as zeros.
            totals = states @ candidate.final[:, None]
            states, ratios = states / np.where(totals != 0, totals, np.inf), ratios * totals
            self.points.append(np.hstack([beliefs[:_KEPT_RUNS], ratios[:_KEPT_RUNS] * states[:_KEPT_RUNS]]))

            true, claimed = beliefs @ model.chances.T, states @ candidate.chances.T  # runs × letters
            errors = np.fmin(np.abs(true - claimed), _LARGEST_ERROR).ravel()
            self.errors.append(StepError(step, float(errors @ errors) / len(errors), float(errors.max())))

            actions = random.integers(ours.actions, size=count)
            observations = draw(true.reshape(count, ours.actions, -1)[runs, actions], random)
            letters = actions * ours.observations + observations
            beliefs = ours.forward_each(beliefs, letters) / true[runs, letters, None]
            states, ratios = theirs.forward_each(states, letters), ratios / true[runs, letters, None]

    @property
    def mean_squared_error(self) -> float:
        """The mean squared one-step error, over all the steps."""
        return float(np.mean([error.mean_squared for error in self.errors]))
