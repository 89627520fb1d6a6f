"""The default learner's search for a model, of whatever size the log supports.

A round splits states in two, fits, and removes the states that do not pay their price. The search works on
samples of the log first, each eight times the last, so that most passes are cheap. A small model is fitted
precisely in every round. A large one is annealed on the whole log, in a race with models drawn at random.
Once such rounds gain little, gentler ones look for the faint differences that their noise would drown.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from exactpsr import limits, progress
from exactpsr.algebra.sparse import Indices
from exactpsr.learners.fitting import REFIT_PASSES, Fit, Fitter
from exactpsr.learners.hidden import Form, Tables, sample_batches
from exactpsr.learners.proposals import first_guess, other_sharing, random_model, split, split_gently
from exactpsr.learners.pruning import merge_twins, prune, prune_roughly
from exactpsr.model.logs import Episodes

# In steps.
_FIRST_SAMPLE = 8_000
_GROWTH = 8
_STEPS_PER_PARAMETER = 5
_BATCH = 250_000
_MINIBATCH = 10_000
_LEAST_TO_ANNEAL = 40_000
_MOST_TO_ANNEAL = 4_000_000
_LARGE_LOG = 10**6
# The work allowed for each step of the log. A shorter log gets as much as a large one.
_PRECISE_WORK = 5_000
_ANNEALING_WORK = 48_000
# In states.
_SMALL_MODEL = 12
_LARGEST_DRAW = 64
# In score, for a round to count as a success.
_LEAST_GAIN = 10
# What a lineage's first annealed round may be hoped to add, as a share of the log-likelihood. A drawn model
# has been annealed once already, and a grown one has not.
_DRAWN_GAIN, _GROWN_GAIN = 0.01, 0.025
# A round is gentle if the one before gained less than this share of the model's price.
_SMALL_GAIN = 0.25
_ROUND_PASSES = 50
_LEAST_UPDATES, _UPDATES_PER_STATE = 300, 12


@dataclass
class _Lineage:
    """The best of the models that descend from one start, and how its last rounds went."""

    best: Fit
    gain: float = 0.0
    failures: int = 0
    out_of_work: bool = False

    @property
    def promise(self) -> float:
        """The score that more rounds might reach."""
        return self.best.score + 2 * self.gain

    def offer(self, trial: Fit) -> None:
        """Keep the `trial` if it is better."""
        self.gain = max(0, trial.score - self.best.score)
        self.failures = 0 if self.gain > max(_LEAST_GAIN, self.best.price / 100) else self.failures + 1
        if self.gain:
            self.best = trial


class Search:
    """One search on one log. `effort` multiplies the work allowed, and the tries before it gives up."""

    def __init__(self, log: Episodes, random: np.random.Generator, effort: int) -> None:
        self._log, self._random, self._effort = log, random, effort
        self._scale = max(len(log) / _LARGE_LOG, 1)
        self._most_states = min(limits.LEARNED_STATES, math.isqrt(limits.TABLE_ENTRIES // len(log.alphabet)))
        self._rounds = 0
        # Whether the work ran out while rounds were still gaining.
        self.unsettled = False
        self.fitter = Fitter()

    def run(self) -> Fit:
        """The best model found, fitted to the whole log."""
        log, fitter = self._log, self.fitter
        model = first_guess(log, self._most_states // 2, self._random)
        least = max(_FIRST_SAMPLE, _STEPS_PER_PARAMETER * model.parameters)
        stages = 1 + max(0, int(math.log(len(log) / least, _GROWTH)))
        can_anneal = len(log) >= _LEAST_TO_ANNEAL
        for later_stages in reversed(range(stages)):
            fitter.batches = sample_batches(log, len(log) // _GROWTH**later_stages, _BATCH, self._random)
            if can_anneal and not later_stages and stages > 1 and model.states > _SMALL_MODEL:
                return self._race(self._choose_sharing(fitter.fit(model, REFIT_PASSES // 4)))
            best = self._choose_sharing(fitter.fit(model, REFIT_PASSES))
            if later_stages or stages == 1:
                best = prune(fitter, best, 1)
            # A log that is too short to anneal has only these rounds, and can spend more on them.
            best = self._grow(best, 1 / 2**later_stages if can_anneal else 4)
            model = best.counts.normalized(1.0)
        if can_anneal and (self.unsettled or model.states > _SMALL_MODEL):
            return self._race(best)
        return self._choose_sharing(best)

    def _grow(self, best: Fit, share: float) -> Fit:
        """Run precise rounds until they fail, or this `share` of their work allows no other."""
        fitter, lineage, begun = self.fitter, _Lineage(best), self.fitter.work_done
        budget = share * _PRECISE_WORK * _LARGE_LOG * self._scale * self._effort
        # What only a very large sample shows is faint, and takes more tries and longer fits to find.
        faint = fitter.steps > _LARGE_LOG
        while True:
            best, spent = lineage.best, fitter.work_done - begun
            # A failed round gets more chances only while the stage is cheap.
            if lineage.failures >= (4 if faint else 2 * self._effort if spent < budget / 16 else 1):
                return best
            # Pruning adds about half as many passes again.
            work = (budget - spent) / (1.5 * _ROUND_PASSES)
            twins = self._affordable_twins(best.model, work, fitter.work_per_pass)
            if not twins:
                self.unsettled |= best.model.states > _SMALL_MODEL
                return best
            self._rounds += 1
            model = split(best.counts, self._choose(best, twins), self._rounds % 2 == 0, self._random)
            trial = fitter.fit(model, _ROUND_PASSES * (1 + faint))
            # Pruning is worth its work only if the gain could pay for one of the new states.
            if trial.likelihood - best.likelihood > (trial.price - best.price) / (2 * twins):
                trial = prune(fitter, trial, twins)
            lineage.offer(trial)
            self.unsettled = not lineage.failures

    def _race(self, first: Fit) -> Fit:
        """Run annealed rounds, each on the most promising lineage, until all fail or the work runs out."""
        fitter, log = self.fitter, self._log
        fitter.minibatches = sample_batches(log, min(len(log), _MOST_TO_ANNEAL), _MINIBATCH, self._random)
        budget = _ANNEALING_WORK * _LARGE_LOG * self._scale * self._effort
        deadline, restarts = fitter.work_done + budget, self._effort
        lineages = [_Lineage(first, _GROWN_GAIN * -first.likelihood)]
        # Automata, whose next state depends on the symbol, are far smaller in the joint form.
        if len(log.alphabet.actions) == 1 < len(log.alphabet.observations):
            lineages += self._draw(first, "joint", budget / 2)
        while True:
            best = max((lineage.best for lineage in lineages), key=lambda fit: fit.score)
            hopeful = [
                each for each in lineages if each.failures <= self._effort and each.promise >= best.score
            ]
            work = min(deadline - fitter.work_done, budget / 2)
            if running := [each for each in hopeful if not each.out_of_work]:
                self._advance(max(running, key=lambda each: each.promise), work)
            # A new start is worth one try less if no round has improved on the first model.
            elif not hopeful and restarts > (best is first):
                restarts -= 1
                lineages += self._draw(best, "shared" if len(best.model.emissions) == 1 else "pomdp", work)
            else:
                can_grow = 5 * best.model.states < 4 * self._most_states
                self.unsettled = can_grow and any(not each.failures for each in hopeful)
                return fitter.fit(best.model, REFIT_PASSES // 2)

    def _advance(self, lineage: _Lineage, work: float) -> None:
        """Run one annealed round, if the `work` allows."""
        best = lineage.best
        twins = self._affordable_twins(best.model, work, self._annealing_work)
        if not twins:
            lineage.out_of_work = True
        elif lineage.gain < _SMALL_GAIN * best.price:
            lineage.offer(self._refined(best, self._choose(best, twins)))
        else:
            model = split(best.counts, self._choose(best, twins), False, self._random)
            lineage.offer(self._choose_sharing(self._annealed(model)))

    def _draw(self, best: Fit, form: Form, work: float) -> list[_Lineage]:
        """A lineage from a random model that is larger than `best`, or none if the `work` forbids."""
        states = min(3 * best.model.states, _LARGEST_DRAW, self._most_states)
        model = random_model(self._log, states, form, self._random)
        if self._annealing_work(model, states) > work:
            return []
        fit = self._annealed(model)
        return [_Lineage(fit, _DRAWN_GAIN * -fit.likelihood)]

    def _annealed(self, model: Tables) -> Fit:
        """`model` annealed, rid of the states that do not pay their price, and annealed again more gently."""
        fitter, updates = self.fitter, self._updates(model.states)
        pruned = prune_roughly(fitter, fitter.anneal(model, updates, rate=0.25, sparse_from=0.7))
        return fitter.anneal(pruned.counts.normalized(1.0), updates, rate=0.1, sparse_from=0)

    def _refined(self, best: Fit, chosen: Indices) -> Fit:
        """`best` after a gentle round: the `chosen` states are split, and most twins are merged back."""
        fitter, model = self.fitter, split_gently(best.counts, chosen, self._random)
        updates = self._updates(model.states)
        larger = fitter.anneal(model, updates, rate=0.07, sparse_from=0.7)
        merged = merge_twins(fitter, larger, chosen, best.state_prices[chosen])
        return fitter.anneal(merged.normalized(1.0), updates, rate=0.1, sparse_from=0)

    def _updates(self, states: int) -> int:
        return int(max(_LEAST_UPDATES, _UPDATES_PER_STATE * states) * self._scale**0.5)

    def _annealing_work(self, model: Tables, states: int) -> float:
        updates = self._updates(states) * self.fitter.work_per_update(model, states)
        return 1.5 * updates + 4 * self.fitter.work_per_pass(model, states)

    def _affordable_twins(self, model: Tables, work: float, cost: Callable[[Tables, int], float]) -> int:
        """How many states a round may split: all if the `work` allows, and none if under a quarter."""
        counts = range(min(model.states, self._most_states - model.states), model.states // 4, -1)
        return next((count for count in counts if cost(model, model.states + count) < work), 0)

    def _choose(self, best: Fit, twins: int) -> Indices:
        """So many states to split, drawn with a leaning to the busier ones."""
        progress.announce(f"{best.model.states} hidden states on {self.fitter.steps:,} steps")
        visits = np.sqrt(best.counts.visits + 1)
        return self._random.choice(len(visits), twins, replace=False, p=visits / visits.sum())

    def _choose_sharing(self, best: Fit) -> Fit:
        """The better of the forms in which actions share their emissions and in which they do not."""
        if len(self._log.alphabet.actions) == 1:
            return best
        other = self.fitter.evaluate(other_sharing(best.counts))
        # One step of EM shows most of what the other form gains, and cannot undo a large loss.
        if other.score > best.score - best.price:
            other = self.fitter.evaluate(other.counts.normalized(0.01))
        return self.fitter.fit(other.model, REFIT_PASSES // 2) if other.score > best.score else best
