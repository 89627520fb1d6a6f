"""Two ways to fit a model with a given number of hidden states, and the score by which fits are compared.

Plain EM crawls where states are hard to tell apart. `Fitter.fit` runs L-BFGS on the square roots of the
expected counts: it starts in EM's direction, learns the curvature that EM ignores, and converges precisely.
`Fitter.anneal` runs Adam on small batches: it moves a hundred times for each pass over a large log, and its
noise carries it out of poor local optima.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.optimize import OptimizeResult, minimize
from scipy.special import gammaln

from exactpsr.algebra.sparse import Floats
from exactpsr.learners.hidden import Batch, EventTables, as_distributions, expect

# The price in nats of a free probability, and the share of the cost of saying which entries of a row are not
# zero. States that fit only noise gain about half of the resulting price, and Akaike's argument says to
# charge twice what noise gains.
_PARAMETER_PRICE, _CHOICE_PRICE = 1.0, 0.65
# A model that has changed a little is refitted in at most so many passes over the sample.
REFIT_PASSES = 20
# A fit has stalled if so many passes add less than this each, which is a third of a parameter's price.
_STALLED_PASSES, _MIN_GAIN_PER_PASS = 5, 0.3
# How many counts annealing takes off every event. Below 1, an event that was seen once survives.
_COUNT_DISCOUNT = 0.7
# Adam's decay rates for its averages of the gradient and of its square. The second is less than the usual
# 0.999 because an annealing has only hundreds of updates.
_MEAN_DECAY, _SQUARE_DECAY = 0.9, 0.98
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


@dataclass
class Fitter:
    """Fits models to `batches`, and counts the work: a clock would not give the same model twice."""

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

    def anneal(self, model: EventTables, updates: int, rate: float, sparse_from: float) -> Fit:
        """`model` after so many `updates` of its logits by Adam, whose `rate` falls to nothing at the end.

        After the share `sparse_from` of them, each event is charged for the logarithm of its count, which
        drives needless probabilities to zero. Charging sooner would rule out what the model has yet to use.
        """
        self.work_done += updates * self.work_per_update(model, model.states)
        logits = [np.log(table, dtype=np.float32) for table in model]
        means, squares = ([np.zeros_like(table) for table in logits] for _ in range(2))
        steps = self.steps
        for update in range(1, updates + 1):
            batch = self.minibatches[update % len(self.minibatches)]
            share = len(batch) / steps
            # The rate falls over the last third. The second factor is Adam's correction for its start at 0.
            stride = rate * min(1, 3 * (1 - update / updates) + 0.01)
            stride *= (1 - _SQUARE_DECAY**update) ** 0.5 / (1 - _MEAN_DECAY**update)
            _, counts = expect(model, [batch])
            for logit, mean, square, seen, chances in zip(logits, means, squares, counts, model, strict=True):
                if update > sparse_from * updates:
                    expected = chances * seen.sum(-1, keepdims=True)
                    seen -= _COUNT_DISCOUNT * share * expected / (expected + share)
                # The gradient of the log-likelihood in the logits, and then Adam's update.
                slope = seen - chances * seen.sum(-1, keepdims=True)
                mean += (1 - _MEAN_DECAY) * (slope - mean)
                square += (1 - _SQUARE_DECAY) * (slope**2 - square)
                logit += stride * mean / (np.sqrt(square) + 1e-8)
                logit -= logit.max(-1, keepdims=True)
                np.maximum(logit, _MIN_LOGIT, out=logit)
            model = EventTables(*(as_distributions(np.exp(logit)) for logit in logits))
        # What rests on the floor is zero, and would leak likelihood at every step.
        model = EventTables(*(np.exp(logit, dtype=np.float64) * (logit > _MIN_LOGIT + 1) for logit in logits))
        return self.evaluate(model.normalized())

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
            # With a goal, a fit that would need over three more stretches like the last one gives up.
            wanted = _MIN_GAIN_PER_PASS * _STALLED_PASSES
            if goal is not None:
                wanted = max(_MIN_GAIN_PER_PASS, (goal - best.score) / 3)
            # The first two entries are the given model and its smoothed start.
            recent = history[2:][-1 - _STALLED_PASSES :]
            stalled = len(recent) > _STALLED_PASSES and recent[-1] - recent[0] < wanted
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
            callback=stop_if_finished,
            options={"ftol": 0, "gtol": 0, "maxls": 5},
        )
        return best


def _work(model: EventTables, states: int, batches: list[Batch], per_parameter: float) -> float:
    """The work of one pass over the batches and one update, for a model of this form with so many states."""
    parameters = model.parameters * (states / model.states) ** 2
    return sum(batch.work(states, model.is_joint) for batch in batches) + per_parameter * parameters


def _slope(roots: Floats, counts: Floats, chances: Floats) -> Floats:
    """The gradient of minus the log-likelihood, where each row of `chances` is `roots**2` rescaled."""
    excess = counts.sum(-1, keepdims=True) - counts / chances
    slope: Floats = 2 * roots * excess / np.square(roots).sum(-1, keepdims=True)
    return slope
