"""The most likely model with a given number of hidden states, near a given one.

Plain EM crawls where states are hard to tell apart. L-BFGS on the square roots of the expected counts
starts in EM's direction, and then learns the curvature that EM ignores.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.optimize import OptimizeResult, minimize
from scipy.special import gammaln

from exactpsr.algebra.sparse import Floats
from exactpsr.learners.hidden import Batch, Tables, expect

# In log-likelihood. States that fit only noise gain about half of the resulting price, and Akaike's
# argument says to charge twice what noise gains.
_PARAMETER_PRICE = 1.0
_CHOICE_PRICE = 0.65
# Progress is judged over this many passes, each of which should add this much log-likelihood.
_PATIENCE = 5
_LEAST_GAIN = 0.3
_WORK_PER_PARAMETER = 250


@dataclass(frozen=True, eq=False)
class Fit:
    model: Tables
    counts: Tables
    likelihood: float

    @cached_property
    def price(self) -> float:
        """The cost of saying which events are expected at all, and of their probabilities."""
        total = 0.0
        for table in self.counts:
            size, used = table.shape[-1], np.maximum(np.minimum(2 * table, 1).sum(-1), 1)
            choices = gammaln(size + 1) - gammaln(used + 1) - gammaln(size - used + 1)
            total += float((_CHOICE_PRICE * choices + _PARAMETER_PRICE * (used - 1)).sum())
        return total

    @property
    def score(self) -> float:
        return self.likelihood - self.price


@dataclass
class Fitter:
    """Fits models to `batches`, and counts the work: a clock would not give the same model twice."""

    batches: list[Batch] = field(default_factory=list)
    work_done: float = 0.0

    @property
    def steps(self) -> int:
        return sum(map(len, self.batches))

    def work_per_pass(self, model: Tables, states: int) -> float:
        actions, _, observations = map(int, model.signals.shape)
        parameters = actions * states * (states + observations)
        return sum(batch.work(states) for batch in self.batches) + _WORK_PER_PARAMETER * parameters

    def evaluate(self, model: Tables) -> Fit:
        self.work_done += self.work_per_pass(model, model.states)
        likelihood, counts = expect(model, self.batches)
        return Fit(model, counts, likelihood)

    def fit(self, model: Tables, passes: int, goal: float | None = None) -> Fit:
        """Improve `model` until it stops gaining, or a `goal` score is met or out of reach."""
        best = self.evaluate(model)
        if goal is not None and best.score > goal:
            return best
        history = [best.likelihood]
        edges = np.cumsum([table.size for table in model])[:-1]

        def objective(roots: Floats) -> tuple[float, Floats]:
            nonlocal best
            parts = [part.reshape(t.shape) for part, t in zip(np.split(roots, edges), model, strict=True)]
            trial = self.evaluate(Tables(*map(np.square, parts)).normalized())
            if trial.likelihood > best.likelihood:
                best = trial
            history.append(best.likelihood)
            slopes = list(map(_slope, parts, trial.counts, trial.model))
            return -trial.likelihood, np.concatenate(slopes, axis=None)

        def check(intermediate_result: OptimizeResult) -> None:
            wanted = _LEAST_GAIN * _PATIENCE if goal is None else max(_LEAST_GAIN, (goal - best.score) / 3)
            stalled = len(history) > _PATIENCE + 2 and history[-1] - history[-1 - _PATIENCE] < wanted
            if stalled or len(history) >= passes or (goal is not None and best.score > goal):
                raise StopIteration

        # A little weight on every event lets one that the model has ruled out come back.
        roots = [
            np.sqrt(chances * (counts.sum(-1, keepdims=True) + 1))
            for chances, counts in zip(best.counts.normalized(0.1), best.counts, strict=True)
        ]
        minimize(
            objective,
            np.concatenate(roots, axis=None),
            method="L-BFGS-B",
            jac=True,
            callback=check,
            options={"ftol": 0, "gtol": 0, "maxls": 5},
        )
        return best


def _slope(roots: Floats, counts: Floats, chances: Floats) -> Floats:
    """The gradient of minus the log-likelihood, where each row of `chances` is `roots**2` rescaled."""
    excess = counts.sum(-1, keepdims=True) - counts / chances
    slope: Floats = 2 * roots * excess / np.square(roots).sum(-1, keepdims=True)
    return slope
