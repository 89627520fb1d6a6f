"""The mean of a loss over sampled episodes, with confidence intervals."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from scipy.special import stdtrit

from exactpsr.algebra.sparse import Floats, Indices

# A lone episode is cut into this many stretches, which are then taken to be independent. More would be
# shorter and so more dependent. With fewer, Student's quantile grows: here it is 7% above the normal one.
STRETCHES = 20


class Estimate(float):
    """A mean over sampled steps. It is a `float` that also carries its uncertainty and its course.

    Attributes
    ----------
    interval : tuple of two floats
        A confidence interval for the mean over all possible runs.
    by_step : ndarray, steps
        The mean at each step, over the episodes that get that far. Entry 0 is the first step.
    by_step_interval : ndarray, steps × 2
        A confidence interval for each of those. It is (0, inf) where only one episode gets that far.

    Examples
    --------
    >>> import exactpsr
    >>> loss = exactpsr.score("tiger", lambda history, action: [0.5, 0.5]).excess_log_loss
    >>> round(loss, 2), loss.interval[0] < loss < loss.interval[1], float(loss.by_step[0])
    (0.02, True, 0.0)
    """

    interval: tuple[float, float]
    by_step: Floats
    by_step_interval: Floats

    def __new__(
        cls, mean: float, interval: tuple[float, float], by_step: Floats, by_step_interval: Floats
    ) -> Self:
        estimate = super().__new__(cls, mean)
        estimate.interval, estimate.by_step, estimate.by_step_interval = interval, by_step, by_step_interval
        return estimate

    def __getnewargs__(self) -> tuple[Any, ...]:
        return float(self), self.interval, self.by_step, self.by_step_interval


def estimate_mean(losses: Floats, lengths: Indices, steps: Indices, confidence: float) -> Estimate:
    """The mean of non-negative losses, one for each step, given one episode after another.

    `lengths` are the episodes' lengths, and `steps` says how far into its episode each loss is, from 0. The
    steps of an episode depend on each other, so the sample is of episodes.
    """
    if len(lengths) == 1:
        # The lengths of its stretches, which stand in for episodes.
        lengths = np.bincount(steps * min(STRETCHES, len(steps)) // len(steps))
    totals = np.add.reduceat(losses, np.cumsum(lengths) - lengths)
    mean, by_step = losses.mean(keepdims=True), np.bincount(steps, losses) / np.bincount(steps)
    with np.errstate(all="ignore"):
        # The mean is a ratio of two sums over episodes. To first order, each episode moves it by this.
        deviations = (totals - mean * lengths) / lengths.mean()
        ((low, high),) = _intervals(mean, deviations, np.zeros_like(lengths), confidence).tolist()
        by_step_interval = _intervals(by_step, losses - by_step[steps], steps, confidence)
    return Estimate(mean[0], (low, high), by_step, by_step_interval)


def _intervals(means: Floats, deviations: Floats, samples: Indices, confidence: float) -> Floats:
    """A confidence interval for each of several means, as means × (low, high).

    Each mean has its own sample. `deviations` holds all their members, each less its own mean, and
    `samples[i]` says which sample `deviations[i]` belongs to.

    Losses are skewed, so each end of Student's interval moves out as far as `_skewed_quantiles` asks.
    Moving an end in would lower the coverage.
    """
    sizes, squares = np.bincount(samples), deviations * deviations
    # A sample of one shows no spread, so its mean could be anything. The rest is about the other samples.
    bounds, has_spread = np.tile([0, np.inf], (len(means), 1)), sizes > 1
    sizes, sum_of_squares = sizes[has_spread], np.bincount(samples, squares)[has_spread]
    sum_of_cubes = np.bincount(samples, squares * deviations)[has_spread]
    # Quantiles are slow to compute, and many samples have the same size.
    distinct, which = np.unique(sizes, return_inverse=True)
    quantiles = np.outer(stdtrit(distinct - 1, (1 + confidence) / 2)[which], [1, -1])
    skewness = np.nan_to_num(sum_of_cubes / sum_of_squares**1.5, posinf=0, neginf=0)[:, None]
    corrected = _skewed_quantiles(quantiles, skewness)
    is_further_out = (corrected - quantiles) * quantiles > 0
    wider = np.where(is_further_out, corrected, quantiles)
    standard_errors = np.sqrt(sum_of_squares / (sizes * (sizes - 1)))[:, None]
    bounds[has_spread] = np.maximum(means[has_spread, None] - standard_errors * wider, 0)
    # One infinite loss shows that the true mean is infinite.
    bounds[np.isinf(means)] = np.inf
    return bounds


def _skewed_quantiles(quantiles: Floats, skewness: Floats) -> Floats:
    """Student's quantiles, corrected for the `skewness` of the sample's mean.

    With `a = skewness / 3`, the statistic `t + a t² + a² t³ / 3 + a / 2` has nearly no skew (Hall, "On the
    removal of skewness by transformation", 1992). This is its inverse, in a form that allows `a = 0`.
    """
    a = skewness / 3
    shifted = quantiles - a / 2
    root = np.cbrt(1 + 3 * a * shifted)
    corrected: Floats = 3 * shifted / (root * root + root + 1)
    return corrected
