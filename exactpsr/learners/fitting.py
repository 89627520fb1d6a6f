"""Two ways to fit a model with a given number of hidden states, and the score by which fits are compared.

Plain EM crawls where states are hard to tell apart. `Fitter.fit` runs L-BFGS on the square roots of the
expected counts: it starts in EM's direction, learns the curvature that EM ignores, and converges precisely.
`Fitter.anneal` runs Adam on small batches: it moves a hundred times for each pass over a large log, and its
noise carries it out of poor local optima.

A fit's *price* is the cost, in nats, of writing its model down. Its *score* is its log-likelihood less that,
so a larger model must earn its size. A *pass* is one E step, over all the batches.

A model is three *tables* of probabilities: of starts, transitions and emissions (observations). The last axis
of each has a distribution. An *event* is one entry of a table, and its *count* is how often it is expected to
have happened in the log. *Work* is an estimate of running time, in nanoseconds.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.optimize import OptimizeResult, minimize
from scipy.special import gammaln

from exactpsr.algebra.sparse import Floats
from exactpsr.learners.hidden import SMALL_PSEUDOCOUNT, Batch, EventTables, Singles, as_distributions, expect

# The price in nats of a free probability, and the share of the cost of saying which entries of a row are not
# zero. States that fit only noise gain about half of the resulting price, and Akaike's argument says to
# charge twice what noise gains.
_PARAMETER_PRICE, _CHOICE_PRICE = 1.0, 0.65
# A model that has changed a little is refitted in at most so many passes, and one that was nearly fitted
# already in half as many.
REFIT_PASSES, SHORT_REFIT_PASSES = 20, 10
# A fit has stalled if so many passes add less than this each, which is a third of a parameter's price.
_STALLED_PASSES, _MIN_GAIN_PER_PASS = 5, 0.3
# A fit with a goal gives up if it would need more than so many stretches of `_STALLED_PASSES` like the last.
_MAX_STRETCHES_TO_GOAL = 3
# L-BFGS tries at most so many lengths for a step. Each costs a pass, and a whole refit has only 20.
_MAX_LINE_SEARCH_PASSES = 5
# An annealing's rate falls over this last share of its updates, to this share of what it was.
_COOLING_SHARE, _LAST_RATE_SHARE = 1 / 3, 0.01
# How many counts annealing takes off every event. Below 1, an event that was seen once survives.
_COUNT_DISCOUNT = 0.7
# Adam's decay rates for its averages of the gradient and of its square. The second is less than the usual
# 0.999 because an annealing has only hundreds of updates.
_MEAN_DECAY, _SQUARE_DECAY = 0.9, 0.98
# Adam's usual guard against division by 0.
_ADAM_EPSILON = 1e-8
# A probability that fell further below its row's largest would take too many updates to come back.
_MIN_LOGIT = -13
# The optimisers' own work, in nanoseconds for each parameter, as `Batch.work` is.
_LBFGS_WORK, _ADAM_WORK = 200, 20


@dataclass(frozen=True, eq=False)
class Fit:
    """A model with its expected counts and log-likelihood on some batches."""

    model: EventTables
    counts: EventTables
    likelihood: float

    @cached_property
    def state_prices(self) -> Floats:
        """For each state, the cost in nats of saying what can happen there, and how likely that is."""
        # A state has several rows in each table, along the first axis.
        prices: Floats = _row_prices(self.counts.transitions).sum(0)
        prices += _row_prices(self.counts.emissions).sum(0)
        return prices

    @cached_property
    def price(self) -> float:
        """The cost in nats of describing the model."""
        return float(self.state_prices.sum() + _row_prices(self.counts.starts).sum())

    @property
    def score(self) -> float:
        """The log-likelihood less the price, which is what the search maximises."""
        return self.likelihood - self.price


def _row_prices(counts: Floats) -> Floats:
    """The price of each distribution: of saying which outcomes it has, and of their probabilities."""
    # An outcome is in use if it is expected at least half a time, and partly in use below that.
    size, used = counts.shape[-1], np.maximum(np.minimum(2 * counts, 1).sum(-1), 1)
    # The logarithm of the number of ways to choose `used` outcomes out of `size`.
    choices = gammaln(size + 1) - gammaln(used + 1) - gammaln(size - used + 1)
    prices: Floats = _CHOICE_PRICE * choices + _PARAMETER_PRICE * (used - 1)
    return prices


class Schedule(NamedTuple):
    """How an annealing runs."""

    # Adam's learning rate, until it falls near the end.
    rate: float
    # After this share of the updates, `_COUNT_DISCOUNT` is taken off every event's count, which drives
    # needless probabilities to zero. Taking it sooner would rule out what the model has yet to use.
    discount_from: float


class _Adam:
    """Adam (Kingma and Ba), on the logits of one table. The largest logit of each row is kept at 0."""

    def __init__(self, logits: Singles) -> None:
        self.logits = logits
        # Moving averages of the gradient and of its square.
        self._mean, self._square = np.zeros_like(logits), np.zeros_like(logits)

    def climb(self, gradient: Floats, rate: float, update: int) -> None:
        """Move the logits up the `gradient`. `update` counts the calls, from 1."""
        self._mean += (1 - _MEAN_DECAY) * (gradient - self._mean)
        self._square += (1 - _SQUARE_DECAY) * (gradient**2 - self._square)
        # This corrects for the averages' start at 0.
        rate *= (1 - _SQUARE_DECAY**update) ** 0.5 / (1 - _MEAN_DECAY**update)
        self.logits += rate * self._mean / (np.sqrt(self._square) + _ADAM_EPSILON)
        self.logits -= self.logits.max(-1, keepdims=True)
        np.maximum(self.logits, _MIN_LOGIT, out=self.logits)


@dataclass
class Fitter:
    """Fits models to `batches`, which are parts of a log, and adds up the work.

    The search is limited by that estimate and not by a clock, so that it gives the same model on every run.
    """

    batches: list[Batch] = field(default_factory=list)
    # For `anneal`: the same steps, or a large sample of them, in small batches.
    minibatches: list[Batch] = field(default_factory=list)
    work_done: float = 0.0

    @property
    def steps(self) -> int:
        """The number of steps in all the batches."""
        return sum(map(len, self.batches))

    def work_per_pass(self, model: EventTables, states: int) -> float:
        """The work of one step of `fit`, for a model of this form with so many `states`."""
        return _work(model, states, self.batches, _LBFGS_WORK)

    def work_per_update(self, model: EventTables, states: int) -> float:
        """The work of one update of `anneal`, for a model of this form with so many `states`."""
        return _work(model, states, self.minibatches[:1], _ADAM_WORK)

    def evaluate(self, model: EventTables) -> Fit:
        """The model's likelihood and expected counts, from one pass."""
        self.work_done += self.work_per_pass(model, model.states)
        likelihood, counts = expect(model, self.batches)
        return Fit(model, counts, likelihood)

    def anneal(self, model: EventTables, updates: int, schedule: Schedule) -> Fit:
        """`model` after so many `updates` of its logits by Adam, each on the next minibatch."""
        self.work_done += updates * self.work_per_update(model, model.states)
        # One optimiser for each table.
        optimisers, steps = [_Adam(np.log(table, dtype=np.float32)) for table in model], self.steps
        for update in range(1, updates + 1):
            batch = self.minibatches[update % len(self.minibatches)]
            share = len(batch) / steps
            rate = schedule.rate * min(1, (1 - update / updates) / _COOLING_SHARE + _LAST_RATE_SHARE)
            _, all_counts = expect(model, [batch])
            for optimiser, counts, chances in zip(optimisers, all_counts, model, strict=True):
                if update > schedule.discount_from * updates:
                    # An event that the model expects n times in the whole log loses n / (n + 1) of the
                    # discount, so a rare one loses little. This batch takes its `share` of that loss, and
                    # `expected` is n × share.
                    expected = chances * counts.sum(-1, keepdims=True)
                    counts -= _COUNT_DISCOUNT * share * expected / (expected + share)
                # The gradient of the log-likelihood in the logits.
                optimiser.climb(counts - chances * counts.sum(-1, keepdims=True), rate, update)
            model = EventTables(*(as_distributions(np.exp(each.logits)) for each in optimisers))
        # A logit within 1 of the floor stands for probability 0. Left as it is, it would cost a little
        # likelihood at every step.
        tables = (
            np.exp(each.logits, dtype=np.float64) * (each.logits > _MIN_LOGIT + 1) for each in optimisers
        )
        return self.evaluate(EventTables(*tables).normalized())

    def fit(self, model: EventTables, passes: int, goal: float | None = None) -> Fit:
        """`model` improved by L-BFGS, in about `passes` passes over the batches at most.

        It stops sooner if it stalls, or if a `goal` for the score is met or out of reach. The variables are
        *roots*: each row of probabilities is their squares, scaled to sum to 1, so they need no constraints.
        """
        best = self.evaluate(model)
        if goal is not None and best.score > goal:
            return best
        # The best likelihood so far, after each pass.
        history = [best.likelihood]
        # L-BFGS wants one vector, so the three tables are laid end to end. It is split at these.
        edges = np.cumsum([table.size for table in model])[:-1]

        def objective(roots: Floats) -> tuple[float, Floats]:
            """Minus the log-likelihood, and its gradient. It also keeps the best fit that it has seen."""
            nonlocal best
            parts = [part.reshape(t.shape) for part, t in zip(np.split(roots, edges), model, strict=True)]
            trial = self.evaluate(EventTables(*map(np.square, parts)).normalized())
            if trial.likelihood > best.likelihood:
                best = trial
            history.append(best.likelihood)
            slopes = list(map(_slope, parts, trial.counts, trial.model))
            return -trial.likelihood, np.concatenate(slopes, axis=None)

        def stop_if_finished(intermediate_result: OptimizeResult) -> None:
            """SciPy calls this after each step of L-BFGS, and stops if it raises `StopIteration`."""
            # What the last `_STALLED_PASSES` passes must have added for the fit to go on. With a goal, that
            # is a share of the gap that is left: a slower fit would not get there.
            wanted = _MIN_GAIN_PER_PASS * _STALLED_PASSES
            if goal is not None:
                wanted = max(_MIN_GAIN_PER_PASS, (goal - best.score) / _MAX_STRETCHES_TO_GOAL)
            # The first two entries are the given model and its smoothed start.
            recent = history[2:][-1 - _STALLED_PASSES :]
            stalled = len(recent) > _STALLED_PASSES and recent[-1] - recent[0] < wanted
            if stalled or len(history) >= passes or (goal is not None and best.score > goal):
                raise StopIteration

        # With roots of counts, and not of probabilities, the first step has the direction of EM's.
        roots = [
            np.sqrt(chances * (counts.sum(-1, keepdims=True) + 1))
            for chances, counts in zip(best.counts.normalized(SMALL_PSEUDOCOUNT), best.counts, strict=True)
        ]
        minimize(
            objective,
            np.concatenate(roots, axis=None),
            method="L-BFGS-B",
            jac=True,
            callback=stop_if_finished,
            options={"ftol": 0, "gtol": 0, "maxls": _MAX_LINE_SEARCH_PASSES},
        )
        return best


def _work(model: EventTables, states: int, batches: list[Batch], per_parameter: float) -> float:
    """The work of one pass over the batches and one update, for a model of this form with so many states."""
    # Most parameters are transitions, whose number goes with the square of the states.
    parameters = model.parameters * (states / model.states) ** 2
    return sum(batch.work(states, model.is_joint) for batch in batches) + per_parameter * parameters


def _slope(roots: Floats, counts: Floats, chances: Floats) -> Floats:
    """The gradient of minus the log-likelihood, where each row of `chances` is `roots**2` rescaled."""
    excess = counts.sum(-1, keepdims=True) - counts / chances
    slope: Floats = 2 * roots * excess / np.square(roots).sum(-1, keepdims=True)
    return slope
