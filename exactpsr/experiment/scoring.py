"""`score`: how far a predictor is from the true one, on sampled histories."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from exactpsr import limits, progress
from exactpsr.algebra.sparse import Floats, Indices
from exactpsr.experiment.episodes import step_numbers
from exactpsr.experiment.estimates import STRETCHES, Estimate, estimate_mean
from exactpsr.experiment.predictors import Predictor
from exactpsr.experiment.tracking import TrueProcess
from exactpsr.model.alphabet import Steps
from exactpsr.model.logs import Episodes

# A softmax in float32 sums to 1 within this.
SUM_TOLERANCE = 1e-5
# Episodes are scored in groups with about this many probabilities.
_GROUP_ENTRIES = 2**21
# With fewer steps than this to each case that it tells apart, a baseline is fitted to noise.
_STEPS_PER_CONTEXT = 20
_FEW_EPISODES = 30
# Log losses are differences of sums, which leave up to this much where they should leave 0.
_ROUNDING = 1e-13
# A larger squared error, whose cube would overflow in an interval, counts as infinite. So does a NaN.
_LARGEST_ERROR = 1e100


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
    steps, faults, baselines = step_numbers(runs), Faults(), _Baselines(runs)
    losses, errors = np.empty(len(runs)), np.empty(len(runs))
    worst: list[tuple[float, int, int, Floats, Floats]] = []
    for numbers, positions, group in groups(runs):
        true, claimed = truth.probabilities(group, numbers), predictor(group)
        errors[positions] = squared_errors(true, claimed)
        possible = _Support.of(true)
        losses[positions] = divergences = _divergences(possible, claimed, faults)
        baselines.add(positions, possible)
        tied = np.flatnonzero(divergences == divergences.max())
        row = tied[steps[positions[tied]].argmin()]
        worst.append(
            (-divergences[row], steps[positions[row]], positions[row], *np.array([true[row], claimed[row]]))
        )
    finite = losses[np.isfinite(losses)]
    _, step, position, true, claimed = min(worst)
    names, shown = runs.alphabet.observations, np.flatnonzero((true != 0) | (claimed != 0))
    return ScoreResult(
        truth.name,
        len(runs),
        len(runs.lengths),
        confidence,
        estimate_mean(losses, runs.lengths, steps, confidence),
        estimate_mean(errors, runs.lengths, steps, confidence),
        float(finite.mean()) if len(finite) else None,
        *baselines.scores(),
        WorstHistory(
            runs.alphabet.steps(runs.letters[position - step : position].tolist()),
            runs.alphabet.actions[runs.letters[position] // len(names)],
            {names[o]: float(true[o]) for o in shown},
            {names[o]: float(claimed[o]) for o in shown},
            float(losses[position]),
        ),
        faults,
        tuple(_notes(runs, baselines.contexts)),
    )


def squared_errors(true: Floats, claimed: Floats) -> Floats:
    """For each prediction, the squared error averaged over the observations: the paper's measure."""
    errors = true - claimed
    means = np.einsum("so,so->s", errors, errors) / true.shape[1]
    return np.where(means < _LARGEST_ERROR, means, np.inf)


def groups(runs: Episodes) -> Iterator[tuple[Indices, Indices, Episodes]]:
    """The runs in groups of similar lengths, each with its episodes' numbers and its steps' positions."""
    width, firsts = len(runs.alphabet.observations), np.cumsum(runs.lengths) - runs.lengths
    waiting = np.argsort(-runs.lengths, kind="stable")
    what, advice = "probabilities to keep over one episode", "use shorter episodes"
    limits.require(int(runs.lengths.max()) * width, limits.TRACKED_ENTRIES, what, advice)
    while len(waiting):
        progress.announce(f"{len(waiting):,} episodes to go")
        numbers, waiting = np.split(waiting, [max(1, _GROUP_ENTRIES // (runs.lengths[waiting[0]] * width))])
        lengths = runs.lengths[numbers]
        positions = np.arange(lengths.sum()) + np.repeat(
            firsts[numbers] - np.cumsum(lengths) + lengths, lengths
        )
        yield numbers, positions, Episodes(runs.alphabet, runs.letters[positions], lengths)


class _Support(NamedTuple):
    """The true probabilities that are not zero, with the step and the observation of each."""

    steps: Indices
    observations: Indices
    chances: Floats

    @classmethod
    def of(cls, true: Floats) -> _Support:
        cells = np.flatnonzero(true > 0)
        steps = cells // true.shape[1]
        return cls(steps, cells - steps * true.shape[1], true.take(cells))


def _divergences(true: _Support, claimed: Floats, faults: Faults) -> Floats:
    """The KL divergence of each prediction, once it is cut off at 0 and scaled. `faults` counts the need."""
    ones = np.ones(claimed.shape[1])
    with np.errstate(all="ignore"):
        sums = claimed @ ones
        if (broken := ~np.isfinite(sums)).any():
            claimed, sums = np.where(broken[:, None], 0, claimed), np.where(broken, 1, sums)
            faults.not_finite += int(broken.sum())
        faults.unnormalised += int((np.abs(sums - 1) > SUM_TOLERANCE).sum())
        faults.largest_sum_error = max(faults.largest_sum_error, float(np.abs(sums - 1).max()))
        if (lowest := float(claimed.min())) < 0:
            faults.negative += int((claimed < 0).any(axis=1).sum())
            faults.lowest = min(faults.lowest, lowest)
            claimed = np.maximum(claimed, 0)
            sums = claimed @ ones
        given = claimed.take(true.steps * len(ones) + true.observations)
        terms = true.chances * (np.log(true.chances) - np.log(given))
        divergences: Floats = np.log(np.where(sums, sums, 1))
        divergences += np.bincount(true.steps, terms, len(claimed))
    faults.zero += int(np.isinf(divergences).sum())
    faults.largest_missed = float(true.chances[given == 0].max(initial=faults.largest_missed))
    return np.where(divergences > _ROUNDING, divergences, 0)


class _Baselines:
    """Adds up the true predictions by context: the action, and the step before it.

    Under both scores, the best prediction for a context is the mean of the true ones.
    """

    def __init__(self, runs: Episodes) -> None:
        self._actions, self._width = len(runs.alphabet.actions), len(runs.alphabet.observations)
        previous = np.roll(runs.letters, 1) + 1
        previous[np.cumsum(runs.lengths) - runs.lengths] = 0
        self._contexts = previous * self._actions + runs.letters // self._width
        self._cells, self._sums = np.zeros(0, dtype=np.int64), np.zeros(0)
        self._log_terms = self._squares = 0.0

    @property
    def contexts(self) -> int:
        return len(np.unique(self._cells // self._width))

    def add(self, positions: Indices, true: _Support) -> None:
        cells = self._contexts[positions][true.steps] * self._width + true.observations
        self._cells, self._sums = _totals(np.append(self._cells, cells), np.append(self._sums, true.chances))
        self._log_terms += float(true.chances @ np.log(true.chances))
        self._squares += float(true.chances @ true.chances)

    def scores(self) -> tuple[Baseline, Baseline]:
        """Those of the best predictor that sees only the action, and of the best that sees the context."""
        by_action = _totals(self._cells % (self._actions * self._width), self._sums)
        return self._best(*by_action), self._best(self._cells, self._sums)

    def _best(self, cells: Indices, sums: Floats) -> Baseline:
        contexts = np.unique(cells // self._width, return_inverse=True)[1]
        visits, steps = np.bincount(contexts, sums)[contexts], len(self._contexts)
        loss = (self._log_terms - sums @ (np.log(sums) - np.log(visits))) / steps
        error = (self._squares - sums @ (sums / visits)) / (steps * self._width)
        return Baseline(*(float(value) if value > _ROUNDING else 0.0 for value in (loss, error)))


def _totals(keys: Indices, weights: Floats) -> tuple[Indices, Floats]:
    """The distinct keys, and the sum of each one's positive weights."""
    if keys.max() > 4 * len(keys):
        distinct, which = np.unique(keys, return_inverse=True)
        return distinct, np.bincount(which, weights).astype(np.float64)
    sums = np.bincount(keys, weights).astype(np.float64)
    return np.flatnonzero(sums), sums[sums > 0]


def _notes(runs: Episodes, contexts: int) -> Iterator[str]:
    if len(runs.lengths) == 1:
        yield (
            f"there is one episode, so the intervals take {STRETCHES} stretches of it to be independent: "
            "they are too narrow if the model remembers for longer"
        )
    elif len(runs.lengths) < _FEW_EPISODES:
        yield f"intervals from fewer than {_FEW_EPISODES} episodes are rough"
    if contexts * _STEPS_PER_CONTEXT > len(runs):
        yield "the last-step baseline is fitted to few visits of each step, so it would do worse on new runs"
