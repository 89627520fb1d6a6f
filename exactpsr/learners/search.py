"""The default learner's search for a model, of whatever size the log supports.

It works on a small part of the log first, and on four times as much in each later stage, so that most passes
are cheap. A round splits states, fits, and removes the states that do not pay their price.
"""

from __future__ import annotations

import math

import numpy as np

from exactpsr import limits, progress
from exactpsr.learners.fitting import Fit, Fitter
from exactpsr.learners.hidden import Batch, Pieces, Tables
from exactpsr.learners.reshaping import dispensable, remove, split, substitutes
from exactpsr.model.logs import Episodes

_GROWTH = 4
_FIRST_STAGE_STEPS = 10_000
_STEPS_PER_PARAMETER = 10
_BATCH_STEPS = 125_000
# The work allowed for each step of the log. A shorter log gets as much as one of a million steps.
_WORK_PER_STEP = 7_000
# While a model larger than this keeps gaining, the work allowed grows with its states, up to a point.
_SMALL_MODEL = 4
_MOST_OVERRUN = 4
# In score: for a round to count as a success, and for each step of a stage that gained much.
_LEAST_GAIN = 10
_LARGE_GAIN = 1e-3
_LARGE_SAMPLE = 10**6
_ROUND_PASSES = 50
_REFIT_PASSES = 20


class Search:
    def __init__(self, log: Episodes, random: np.random.Generator, effort: float) -> None:
        self._log, self._random = log, random
        self._budget = effort * _WORK_PER_STEP * max(len(log), _LARGE_SAMPLE)
        self._most_states = min(limits.LEARNED_STATES, math.isqrt(limits.TABLE_ENTRIES // len(log.alphabet)))
        # Whether more rounds would probably find more states.
        self.unsettled = True
        self.fitter = Fitter()

    def run(self) -> Fit:
        """The best model found, fitted to the whole log."""
        log, fitter, model = self._log, self.fitter, self._first_guess()
        pieces = Pieces.cut(log)
        pieces = pieces.select(self._random.permutation(len(pieces.firsts)))
        least = max(_FIRST_STAGE_STEPS, _STEPS_PER_PARAMETER * sum(table.size for table in model))
        shares = 1 / _GROWTH ** np.arange(max(0, int(math.log(len(log) / least, _GROWTH))), -1, -1)
        ends = np.searchsorted(np.cumsum(pieces.lengths), len(log) * shares) + 1
        for stage, chosen in enumerate(np.split(np.arange(ends[-1]), ends[:-1]), 1):
            count = math.ceil(pieces.lengths[chosen].sum() / _BATCH_STEPS)
            fitter.batches += [Batch(log, pieces.select(part)) for part in np.array_split(chosen, count)]
            best = fitter.fit(model, _REFIT_PASSES)
            if stage == 1 or stage < len(ends):
                best = self._prune(best, 1)
            grown = self._grow(best, len(ends) - stage)
            # What a stage gained, four times the steps will probably add to.
            self.unsettled |= stage < len(ends) and grown.score > best.score + _LARGE_GAIN * fitter.steps
            best = grown
            model = best.counts.normalized(1.0)
        return best

    def _first_guess(self) -> Tables:
        """A state for each of the commonest observations: a model that remembers the last one."""
        actions, observations = len(self._log.alphabet.actions), len(self._log.alphabet.observations)
        shares = self._log.counts.sum(0) / len(self._log)
        commonest = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
        sizes = range(min(max(len(commonest), _SMALL_MODEL), self._most_states // 2), 0, -1)
        # More parameters than half the steps could not pay their price.
        states = next((n for n in sizes if 2 * actions * n * (n + observations) <= len(self._log)), 1)
        signals = 0.3 * shares * np.ones((actions, states, 1))
        signals[:, np.arange(states), np.resize(commonest, states)] += 1
        moves = 0.5 + self._random.random((actions, states, states))
        return Tables(np.ones((2, states)), moves, signals).normalized()

    def _grow(self, best: Fit, later_stages: int) -> Fit:
        """Run rounds until they fail, or this stage's share of the work allows no other."""
        fitter, failures, earlier_work = self.fitter, 0, self.fitter.work_done
        # What only a very large sample shows is faint, and takes more tries and longer fits to find.
        faint = fitter.steps > _LARGE_SAMPLE
        # Otherwise a failed round gets a second chance, but only while the stage is cheap.
        while faint or failures < (2 if fitter.work_done - earlier_work < self._budget / 5 else 1):
            states = best.model.states
            progress.announce(f"{states} hidden states on {fitter.steps:,} steps")
            twins = self._affordable_twins(best.model, earlier_work, later_stages)
            if not twins:
                break
            visits = np.sqrt(best.counts.moves.sum((0, 1)) + 1)
            chosen = self._random.choice(states, twins, replace=False, p=visits / visits.sum())
            trial = fitter.fit(split(best.counts, chosen, self._random), _ROUND_PASSES * (1 + faint))
            # Pruning is worth its work only if the gain could pay for one of the new states.
            if trial.likelihood - best.likelihood > (trial.price - best.price) / (2 * twins):
                trial = self._prune(trial, twins)
            self.unsettled = trial.score > best.score + _LEAST_GAIN
            failures = 0 if self.unsettled else failures + 1
            if trial.score > best.score:
                best = trial
        return best

    def _affordable_twins(self, model: Tables, earlier_work: float, later_stages: int) -> int:
        """How many states the next round may split: all if the work allows, and none if under a third."""
        fitter, states = self.fitter, model.states
        overrun = min(max(1, states / _SMALL_MODEL), _MOST_OVERRUN) if self.unsettled and later_stages else 1
        allowance = self._budget * overrun - earlier_work
        if later_stages:
            last_fit = _REFIT_PASSES * fitter.work_per_pass(model, states) * _GROWTH**later_stages
            allowance = (allowance - min(last_fit, allowance / 3)) / later_stages**1.5
        # Pruning adds about half as many passes again.
        per_pass = (earlier_work + allowance - fitter.work_done) / (1.5 * _ROUND_PASSES)
        counts = range(min(states, self._most_states - states), states // 3, -1)
        return next((count for count in counts if fitter.work_per_pass(model, states + count) < per_pass), 0)

    def _prune(self, best: Fit, suspects: int) -> Fit:
        """Remove states while the score rises: half of the `suspects` at once, and fewer when that fails."""
        fitter, batch, failed = self.fitter, self.fitter.batches[0], 0
        while best.model.states > 1 and failed < 2:
            if not failed:
                fitter.work_done += 2 * batch.work(best.model.states)
                mixtures, losses = substitutes(best.model, batch)
            leaving = dispensable(mixtures, np.argsort(losses)[failed:])[: max(1, suspects // 2)]
            smaller = fitter.fit(remove(best.counts, leaving, mixtures), _REFIT_PASSES, goal=best.score)
            suspects -= len(leaving)
            if smaller.score > best.score:
                # A fit that stopped just past its goal would make the next removal look too good.
                narrow = best.likelihood - smaller.likelihood > (best.price - smaller.price) / 2
                best, failed = fitter.fit(smaller.model, _REFIT_PASSES // 2) if narrow else smaller, 0
            elif len(leaving) == 1:
                failed, suspects = failed + 1, 0
            else:
                suspects = len(leaving)
        return fitter.fit(best.model, _REFIT_PASSES)
