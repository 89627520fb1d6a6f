"""`score`: how far a predictor is from the true one, on sampled histories.

At each step of some episodes, the *runs*, there is a `true` distribution of the observation and a `claimed`
one. Arrays of them are steps × observations. Two scores compare them:

- the *excess log loss* is their KL divergence: how much more log loss the claimed one has on average;
- the *squared error* is averaged over the observations.

A *baseline* is the best score that a predictor with little or no memory could get on the same runs.

The runs hold each step as one number, its *letter*: action × observations + observation.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from exactpsr import limits, progress
from exactpsr.algebra.matrices import distinct_with_places
from exactpsr.algebra.sparse import Floats, Indices, spans
from exactpsr.experiment.estimates import STRETCHES, Estimate, estimate_mean
from exactpsr.experiment.predictors import SUM_TOLERANCE, Predictor
from exactpsr.experiment.tracking import TrueProcess
from exactpsr.model.alphabet import Alphabet, Steps
from exactpsr.model.logs import Episodes

# Episodes are scored in groups with about this many probabilities, which take 16 MB.
_SCORED_GROUP_ENTRIES = 2**21
# With fewer steps than this to each case that it tells apart, a baseline is fitted to noise.
_STEPS_PER_CONTEXT = 20
# With fewer episodes than this, their mean is too far from normal for the intervals to be trusted.
_MIN_EPISODES_FOR_INTERVALS = 30
# Log losses are differences of sums, which leave up to this much where they should leave 0.
_LOG_LOSS_NOISE = 1e-13
# A larger squared error, whose cube would overflow in an interval, counts as infinite. So does a NaN.
_LARGEST_SQUARED_ERROR = 1e100


class Baseline(NamedTuple):
    """The lowest scores that any predictor of a simple kind could get on the same runs.

    Attributes
    ----------
    excess_log_loss : float
        In nats for each step.
    mean_squared : float
        The mean squared error of its probabilities.

    Examples
    --------
    >>> import exactpsr
    >>> exactpsr.score("lighthouse", "lighthouse", steps=12, episode_length=6).no_memory
    Baseline(excess_log_loss=0.450..., mean_squared=0.138...)
    """

    excess_log_loss: float
    mean_squared: float


class WorstHistory(NamedTuple):
    """The sampled history with the largest excess log loss. Of several, it is a shortest.

    Attributes
    ----------
    history : Steps
        The steps so far.
    action : str
        The action whose observation was to be predicted.
    true, predicted : dict of str to float
        Each observation's probability, leaving out those that are 0 on both sides.
    excess_log_loss : float
        The KL divergence there, in nats.

    Examples
    --------
    >>> import exactpsr
    >>> worst = exactpsr.score("lighthouse", lambda history, action: [0.9, 0.1], steps=10).worst
    >>> len(worst.history), worst.true, worst.predicted
    (5, {'dark': 0.0, 'flash': 1.0}, {'dark': 0.9, 'flash': 0.1})
    """

    history: Steps
    action: str
    true: dict[str, float]
    predicted: dict[str, float]
    excess_log_loss: float


@dataclass
class Faults:
    """How many of a candidate's predictions were not fit to be used as distributions. True if any was not.

    Attributes
    ----------
    negative : int
        Predictions with an entry below 0, however slightly.
    zero : int
        Predictions that give 0 or less to an observation that can happen. Their log loss is infinite.
    unnormalised : int
        Predictions whose sum is more than 1e-5 from 1.
    not_finite : int
        Predictions with a NaN or an infinity. Both their scores are infinite.
    lowest : float
        The most negative entry, or 0.
    largest_missed : float
        The largest true probability of an observation that was given 0 or less.
    largest_sum_error : float
        The largest distance of a prediction's sum from 1.

    Examples
    --------
    >>> import exactpsr
    >>> faults = exactpsr.score("tiger", lambda history, action: [1.5, -0.5], steps=10).faults
    >>> faults.negative, faults.zero, faults.unnormalised
    (10, 10, 0)
    """

    negative: int = 0
    zero: int = 0
    unnormalised: int = 0
    not_finite: int = 0
    lowest: float = 0.0
    largest_missed: float = 0.0
    largest_sum_error: float = 0.0

    def __bool__(self) -> bool:
        return bool(self.negative or self.zero or self.unnormalised or self.not_finite)


@dataclass(frozen=True, eq=False, repr=False)
class ScoreResult:
    """The fields of `exactpsr.Score`, which describes them."""

    model: str
    steps: int
    episodes: int
    confidence: float
    excess_log_loss: Estimate
    mean_squared: Estimate
    true_log_loss: Estimate
    finite_log_loss: float | None
    no_memory: Baseline
    last_step: Baseline
    worst: WorstHistory
    faults: Faults
    notes: tuple[str, ...]


def score_episodes(
    truth: TrueProcess, predictor: Predictor, runs: Episodes, confidence: float
) -> ScoreResult:
    """The predictor's scores at every step of the runs."""
    step_numbers, faults, baselines = runs.step_numbers, Faults(), _Baselines(runs)
    # For each step. The true predictor's own log loss is on average the entropy of its prediction.
    losses, errors, entropies = np.empty((3, len(runs)))
    worst_of_groups = []
    for group in _groups(runs):
        positions = group.positions
        true, claimed = truth.probabilities(group.episodes, group.numbers), predictor(group.episodes)
        possible = _Support.of(true)
        errors[positions] = squared_errors(true, claimed)
        entropies[positions] = np.bincount(possible.steps, -possible.chances * np.log(possible.chances))
        losses[positions] = divergences = _divergences(possible, claimed, faults)
        baselines.add(positions, possible)
        # Of the group's worst predictions, the one with the shortest history.
        tied = np.flatnonzero(divergences == divergences.max())
        row = tied[step_numbers[positions[tied]].argmin()]
        at = positions[row]
        letters = runs.letters[at - step_numbers[at] : at + 1].tolist()
        worst_of_groups.append(_worst_history(runs.alphabet, letters, true[row], claimed[row], losses[at]))
    finite = losses[np.isfinite(losses)]
    no_memory, last_step = baselines.scores(entropies.mean())
    return ScoreResult(
        model=truth.name,
        steps=len(runs),
        episodes=len(runs.lengths),
        confidence=confidence,
        excess_log_loss=estimate_mean(losses, runs.lengths, step_numbers, confidence),
        mean_squared=estimate_mean(errors, runs.lengths, step_numbers, confidence),
        true_log_loss=estimate_mean(entropies, runs.lengths, step_numbers, confidence),
        finite_log_loss=float(finite.mean()) if len(finite) else None,
        no_memory=no_memory,
        last_step=last_step,
        worst=max(worst_of_groups, key=lambda worst: (worst.excess_log_loss, -len(worst.history))),
        faults=faults,
        notes=tuple(_notes(runs, baselines.context_count, faults)),
    )


def mean_log_loss(predictor: Predictor, runs: Episodes) -> float:
    """The mean log loss on the runs' own observations. Each prediction is cut off at 0 and scaled first."""
    total = 0.0
    for group in _groups(runs):
        seen = group.episodes.letters % len(runs.alphabet.observations)
        # The log loss is the divergence from the distribution that is sure of what was seen.
        certain = _Support(np.arange(len(seen)), seen, np.ones(len(seen)))
        total += float(_divergences(certain, predictor(group.episodes), Faults()).sum())
    return total / len(runs)


def _worst_history(
    alphabet: Alphabet, letters: list[int], true: Floats, claimed: Floats, loss: float
) -> WorstHistory:
    """The record of the prediction that was made for the last of the steps in `letters`."""
    shown = {alphabet.observations[o]: o for o in np.flatnonzero((true != 0) | (claimed != 0))}
    *history, last = letters
    return WorstHistory(
        alphabet.steps(tuple(history)),
        alphabet.actions[alphabet.pair(last)[0]],
        {name: float(true[o]) for name, o in shown.items()},
        {name: float(claimed[o]) for name, o in shown.items()},
        float(loss),
    )


def squared_errors(true: Floats, claimed: Floats) -> Floats:
    """For each prediction, the squared error averaged over the observations.

    This is the measure of James, Wolfe and Singh (2005).
    """
    errors = true - claimed
    means = np.einsum("so,so->s", errors, errors) / true.shape[1]
    return np.where(means < _LARGEST_SQUARED_ERROR, means, np.inf)


class _Group(NamedTuple):
    """Some of the runs, with the number of each episode and the position of each step among them all."""

    episodes: Episodes
    numbers: Indices
    positions: Indices


def _groups(runs: Episodes) -> Iterator[_Group]:
    """The runs in groups that fit in memory. Lengths in a group are similar, so that little is padded."""
    width, starts = len(runs.alphabet.observations), runs.starts
    what, advice = "probabilities to keep over one episode", "use shorter episodes"
    limits.require(int(runs.lengths.max()) * width, limits.TRACKED_ENTRIES, what, advice)
    waiting = np.argsort(-runs.lengths, kind="stable")
    while len(waiting):
        progress.announce(f"{len(waiting):,} episodes to go")
        longest = runs.lengths[waiting[0]]
        numbers, waiting = np.split(waiting, [max(1, _SCORED_GROUP_ENTRIES // (longest * width))])
        _, positions = spans(starts[numbers], runs.lengths[numbers])
        episodes = Episodes(runs.alphabet, runs.letters[positions], runs.lengths[numbers])
        yield _Group(episodes, numbers, positions)


class _Support(NamedTuple):
    """The true probabilities that are not zero, with the step and the observation of each."""

    steps: Indices
    observations: Indices
    chances: Floats

    @classmethod
    def of(cls, true: Floats) -> _Support:
        """From an array of steps × observations."""
        cells = np.flatnonzero(true > 0)
        steps = cells // true.shape[1]
        return cls(steps, cells - steps * true.shape[1], true.take(cells))


def _divergences(true: _Support, claimed: Floats, faults: Faults) -> Floats:
    """The KL divergence from the truth of each `claimed` prediction, once it is cut off at 0 and scaled.

    Whatever is wrong with the predictions is added to `faults`.
    """
    with np.errstate(all="ignore"):
        claimed, sums = _non_negative(claimed, faults)
        given = claimed.take(true.steps * claimed.shape[1] + true.observations)
        terms = true.chances * (np.log(true.chances) - np.log(given))
        # Dividing a prediction by its sum adds the logarithm of that to the divergence.
        divergences = np.log(np.where(sums, sums, 1)) + np.bincount(true.steps, terms, len(claimed))
    faults.zero += int(np.isinf(divergences).sum())
    faults.largest_missed = float(true.chances[given == 0].max(initial=faults.largest_missed))
    return np.where(divergences > _LOG_LOSS_NOISE, divergences, 0)


def _non_negative(claimed: Floats, faults: Faults) -> tuple[Floats, Floats]:
    """The predictions cut off at 0, and the sum of each. One that is not finite becomes all zeros.

    Those that were not finite, were negative or did not sum to 1 are counted in `faults`.
    """
    ones = np.ones(claimed.shape[1])  # a product sums short rows faster than `sum` does
    sums = claimed @ ones
    if (not_finite := ~np.isfinite(sums)).any():
        claimed, sums = np.where(not_finite[:, None], 0, claimed), np.where(not_finite, 1, sums)
        faults.not_finite += int(not_finite.sum())
    faults.unnormalised += int((np.abs(sums - 1) > SUM_TOLERANCE).sum())
    faults.largest_sum_error = max(faults.largest_sum_error, float(np.abs(sums - 1).max()))
    if (lowest := float(claimed.min())) < 0:
        faults.negative += int((claimed < 0).any(axis=1).sum())
        faults.lowest = min(faults.lowest, lowest)
        claimed = np.maximum(claimed, 0)
        sums = claimed @ ones
    return claimed, sums


class _Baselines:
    """Adds up the true predictions by *context*: the action, and the step before it.

    Under both scores, the best prediction for a context is the mean of the true ones. A *cell* is a context
    and an observation, as the integer `(previous step × actions + action) × observations + observation`.
    """

    def __init__(self, runs: Episodes) -> None:
        self._actions, self._observations = len(runs.alphabet.actions), len(runs.alphabet.observations)
        # The step before, counted from 1. At the start of an episode it is 0.
        previous = np.roll(runs.letters, 1) + 1
        previous[runs.starts] = 0
        self._contexts = previous * self._actions + runs.letters // self._observations
        # The cells that can occur, and the sum of each one's true probabilities.
        self._cells, self._sums = np.zeros(0, dtype=np.int64), np.zeros(0)
        # The sum of the squares of all true probabilities.
        self._squares = 0.0

    @property
    def context_count(self) -> int:
        """How many different contexts have occurred."""
        return len(np.unique(self._cells // self._observations))

    def add(self, positions: Indices, true: _Support) -> None:
        """Add the true predictions for the steps at these positions in the runs."""
        cells = self._contexts[positions][true.steps] * self._observations + true.observations
        self._cells, self._sums = _totals(np.append(self._cells, cells), np.append(self._sums, true.chances))
        self._squares += float(true.chances @ true.chances)

    def scores(self, true_log_loss: float) -> tuple[Baseline, Baseline]:
        """The scores of the best predictors that see only the action, and that see the context."""
        by_action = _totals(self._cells % (self._actions * self._observations), self._sums)
        return self._best(*by_action, true_log_loss), self._best(self._cells, self._sums, true_log_loss)

    def _best(self, cells: Indices, sums: Floats, true_log_loss: float) -> Baseline:
        """The scores of the predictor that gives each cell its sum, divided by its context's visits."""
        _, contexts = np.unique(cells // self._observations, return_inverse=True)
        # Each true prediction sums to 1, so a context's sums add up to its visits.
        visits, steps = np.bincount(contexts, sums)[contexts], len(self._contexts)
        loss = sums @ (np.log(visits) - np.log(sums)) / steps - true_log_loss
        # The squared distances from a mean add up to the sum of squares, less the sum times the mean.
        error = (self._squares - sums @ (sums / visits)) / (steps * self._observations)
        return Baseline(*(float(value) if value > _LOG_LOSS_NOISE else 0.0 for value in (loss, error)))


def _totals(keys: Indices, weights: Floats) -> tuple[Indices, Floats]:
    """The distinct keys, and the sum of each one's weights."""
    distinct, places = distinct_with_places(keys)
    return distinct, np.bincount(places, weights).astype(np.float64)


def _notes(runs: Episodes, contexts: int, faults: Faults) -> Iterator[str]:
    """Cautions on reading the scores. `contexts` is how many cases the last-step baseline tells apart."""
    if 2 * faults.unnormalised > len(runs):
        yield "most predictions do not sum to 1: if they are logits, or logs, return their softmax"
    if len(runs.lengths) == 1:
        yield (
            f"there is one episode, so the intervals take {STRETCHES} stretches of it to be independent: "
            "they are too narrow if the model remembers for longer"
        )
    elif len(runs.lengths) < _MIN_EPISODES_FOR_INTERVALS:
        yield f"intervals from fewer than {_MIN_EPISODES_FOR_INTERVALS} episodes are rough"
    if contexts * _STEPS_PER_CONTEXT > len(runs):
        yield "the last-step baseline is fitted to few visits of each step, so it would do worse on new runs"
