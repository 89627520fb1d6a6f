"""Runs of the true model under random actions, with the candidate following along. These are estimates."""

from __future__ import annotations

import numpy as np

from exactpsr.algebra.sparse import Floats
from exactpsr.model.filtering import draw, prediction_errors
from exactpsr.verification.bounds.interval_model import IntervalModel
from exactpsr.verification.judgements import StepError
from exactpsr.verification.search.sequences import scaled_rows

_WORK = 1e8
_FEWEST_RUNS, _MOST_RUNS = 64, 512
_KEPT_RUNS = 32


class Sample:
    """The candidate's one-step `errors` at each step up to the horizon, over some seeded runs."""

    def __init__(self, model: IntervalModel, candidate: IntervalModel, horizon: int) -> None:
        work = horizon * ((model.work + candidate.work) / model.letters + 10 * model.letters)
        self.runs = runs = int(np.clip(_WORK / work, _FEWEST_RUNS, _MOST_RUNS))
        self.errors: list[StepError] = []
        # For each length, some runs' states in both models, side by side.
        self.points: list[Floats] = []
        random, each = np.random.default_rng(0), np.arange(runs)
        beliefs, states = (np.repeat(side.start.middle, runs, axis=0) for side in (model, candidate))
        # The logarithm of the factor that `states` lacks, beside beliefs that sum to 1.
        ratios = np.zeros(runs)
        for step in range(1, horizon + 1):
            factors = np.exp(np.clip(ratios[:_KEPT_RUNS, None], -200, 200))
            self.points.append(
                scaled_rows(np.hstack([beliefs[:_KEPT_RUNS], factors * states[:_KEPT_RUNS]]))[0]
            )
            true = beliefs @ model.step_vectors.T
            # A candidate that holds the history impossible predicts nothing, which counts as zeros.
            chances = states @ candidate.final.middle
            claimed = states @ candidate.step_vectors.T / np.where(chances != 0, chances, np.inf)
            errors = prediction_errors(true, claimed)
            self.errors.append(StepError(step, float(np.mean(errors**2)), float(errors.max())))

            actions = random.integers(model.actions, size=runs)
            seen = draw(true.reshape(runs, model.actions, -1)[each, actions], random)
            letters = actions * model.observations + seen
            beliefs = model.advance(beliefs, letters) / true[each, letters, None]
            states, sizes = scaled_rows(candidate.advance(states, letters))
            ratios += np.log(sizes / true[each, letters])
