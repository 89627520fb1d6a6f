"""The default learner's search for a model, of whatever size the log supports.

A model's *score* is its log-likelihood less its *price*, the cost of describing it (see `fitting`). A *round*
gives some states a *twin*, which is a slightly changed copy, fits the larger model, and removes the states
that add less likelihood than their price.

1. The search begins on samples of the log, each eight times the last, so that most passes are cheap. These
   *precise* rounds fit with L-BFGS, and are all that a small model needs.
2. A large model goes on with *annealed* rounds, which fit with Adam on the whole log. It races against models
   drawn at random. Each start, with what rounds make of it, is a *lineage*, and the work goes to the
   lineage that promises most.
3. Once those gain little, *gentle* rounds look for the faint differences that their noise would drown.

Work is counted in about nanoseconds, and scores in nats. Values with no other reason beside them were tuned
on the benchmarks of docs/reference/performance.md.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from exactpsr import limits, progress
from exactpsr.algebra.sparse import Indices
from exactpsr.learners.fitting import REFIT_PASSES, Fit, Fitter
from exactpsr.learners.hidden import EmissionForm, EventTables, sample_batches
from exactpsr.learners.proposals import first_guess, other_sharing, random_model, split, split_gently
from exactpsr.learners.pruning import merge_twins, prune, prune_roughly
from exactpsr.model.logs import Episodes

# The first sample has at least so many steps, and so many for each parameter, or it would fit only noise.
_FIRST_SAMPLE_STEPS, _STEPS_PER_PARAMETER = 8_000, 5
# With this ratio from one sample to the next, all the earlier ones cost a seventh of the last.
_SAMPLE_GROWTH = 8
# The forward and backward vectors of a batch of so many steps take 0.5 GB at the largest number of states.
_BATCH_STEPS = 250_000
# Adam makes a hundred updates in one pass over a million steps.
_MINIBATCH_STEPS = 10_000
# Below four minibatches, Adam has no advantage. Above 400, a round does not get through them twice.
_MIN_STEPS_TO_ANNEAL, _MAX_STEPS_TO_ANNEAL = 40_000, 4_000_000

# The work allowed for each step of the log. A log of under `_LARGE_LOG` steps gets as much as that one, in
# all about a minute.
_PRECISE_WORK, _ANNEALING_WORK = 5_000, 48_000
_LARGE_LOG = 10**6
# Up to so many states, precise rounds settle within their work.
_SMALL_MODEL = 12
# A log with so many observations that the first guess has more states than this would use all its work
# however short it is. So it gets no precise rounds, and below `_SHORT_LOG` steps only its share of the work.
_LARGE_FIRST_GUESS, _SHORT_LOG = 32, 300_000
# That share is at least this. With less, such a model could not afford its first two rounds.
_MIN_SHARE_OF_WORK = 1 / 3
# A model drawn at random has three times the states of the best so far, up to half the limit.
_MAX_DRAWN_STATES = limits.LEARNED_STATES // 2

# A round succeeds if it adds more than this to the score, and more than a hundredth of the model's price.
_MIN_GAIN_PER_ROUND = 10
# What a lineage's first annealed round may be hoped to add, as a share of the log-likelihood. A drawn model
# has been annealed once already, and a grown one has not.
_DRAWN_GAIN, _GROWN_GAIN = 0.01, 0.025
# A round is gentle if the one before gained less than this share of the model's price.
_MAX_GAIN_BEFORE_GENTLE_ROUND = 0.25
# The length of a precise round's fit, in passes over the sample, and of an annealing, in updates.
_ROUND_PASSES = 50
_MIN_UPDATES, _UPDATES_PER_STATE = 300, 12


@dataclass
class _Lineage:
    """The best of the models that descend from one start, and how its last rounds went."""

    best: Fit
    # What the last round added to the score, and how many rounds in a row have failed.
    gain: float = 0.0
    failures: int = 0
    out_of_work: bool = False

    @property
    def promise(self) -> float:
        """The score that two more rounds like the last would reach."""
        return self.best.score + 2 * self.gain

    def offer(self, trial: Fit) -> None:
        """Record how a round went, and keep its result `trial` if that is better than the best so far."""
        self.gain = max(0, trial.score - self.best.score)
        succeeded = self.gain > max(_MIN_GAIN_PER_ROUND, self.best.price / 100)
        self.failures = 0 if succeeded else self.failures + 1
        if self.gain:
            self.best = trial


class ModelSearch:
    """One search on one log. `effort` multiplies the work allowed, and the tries before it gives up."""

    def __init__(self, log: Episodes, random: np.random.Generator, effort: int) -> None:
        self._log, self._random, self._effort = log, random, effort
        self._most_states = min(limits.LEARNED_STATES, math.isqrt(limits.TABLE_ENTRIES // len(log.alphabet)))
        # The work allowed, and the length of an annealing, as multiples of those for `_LARGE_LOG` steps.
        self._work_factor = effort * max(len(log) / _LARGE_LOG, 1)
        self._updates_factor = math.sqrt(max(len(log) / _LARGE_LOG, 1))
        self._precise_rounds = 0
        # Whether the work ran out while rounds were still gaining.
        self.unsettled = False
        self.fitter = Fitter()

    def run(self) -> Fit:
        """The best model found, fitted to the whole log.

        Each *stage* runs precise rounds on a larger sample, from the model of the stage before. The last has
        the whole log. A large model, or one that has not settled, goes on to annealed rounds if the log is
        long enough for them.
        """
        log, fitter = self._log, self.fitter
        model = first_guess(log, self._most_states // 2, self._random)
        first_sample = max(_FIRST_SAMPLE_STEPS, _STEPS_PER_PARAMETER * model.parameters)
        stages = 1 + max(0, int(math.log(len(log) / first_sample, _SAMPLE_GROWTH)))
        can_anneal, starts_large = len(log) >= _MIN_STEPS_TO_ANNEAL, model.states > _LARGE_FIRST_GUESS
        if starts_large and can_anneal and len(log) < _SHORT_LOG:
            self._work_factor *= max(len(log) / _SHORT_LOG, _MIN_SHARE_OF_WORK)
            self._updates_factor = min(self._work_factor, 1)
        for later_stages in reversed(range(stages)):
            steps, is_whole_log = len(log) // _SAMPLE_GROWTH**later_stages, later_stages == 0
            fitter.batches = sample_batches(log, steps, _BATCH_STEPS, self._random)
            is_large = starts_large or (stages > 1 and model.states > _SMALL_MODEL)
            if is_whole_log and can_anneal and is_large:
                return self._race(self._choose_sharing(fitter.fit(model, REFIT_PASSES // 4)))
            best = self._choose_sharing(fitter.fit(model, REFIT_PASSES))
            # A model that paid its price on a sample does so on the whole log.
            if not is_whole_log or stages == 1:
                best = prune(fitter, best, 1)
            # A log that is too short to anneal has only these rounds, and can spend more on them.
            share = 1 / 2**later_stages if can_anneal else 4
            best = self._precise_rounds_from(best, share * _PRECISE_WORK * _LARGE_LOG * self._work_factor)
            model = best.counts.normalized(1.0)
        if can_anneal and (self.unsettled or model.states > _SMALL_MODEL):
            return self._race(best)
        return self._choose_sharing(best)

    def _precise_rounds_from(self, best: Fit, budget: float) -> Fit:
        """Run precise rounds until they fail, or the `budget` of work allows no other."""
        fitter, lineage, begun = self.fitter, _Lineage(best), self.fitter.work_done
        # What only a very large sample shows is faint, and takes more tries and longer fits to find.
        is_faint = fitter.steps > _LARGE_LOG
        passes = 2 * _ROUND_PASSES if is_faint else _ROUND_PASSES
        while True:
            best, spent = lineage.best, fitter.work_done - begun
            if is_faint:
                tries = 4
            elif spent < budget / 16:  # a failed round gets more chances while little has been spent
                tries = 2 * self._effort
            else:
                tries = 1
            if lineage.failures >= tries:
                return best
            # Pruning adds about half as many passes again.
            work_per_pass = (budget - spent) / (1.5 * _ROUND_PASSES)
            twins = self._affordable_twins(best.model, work_per_pass, fitter.work_per_pass)
            if not twins:
                self.unsettled |= best.model.states > _SMALL_MODEL
                return best
            self._precise_rounds += 1
            # In every other round twins lead to twins, which can carry one more bit through an episode.
            apart = self._precise_rounds % 2 == 0
            trial = fitter.fit(split(best.counts, self._to_split(best, twins), apart, self._random), passes)
            # Pruning is worth its work only if the gain could pay for one of the new states.
            if trial.likelihood - best.likelihood > (trial.price - best.price) / (2 * twins):
                trial = prune(fitter, trial, twins)
            lineage.offer(trial)
            self.unsettled = not lineage.failures

    def _race(self, first: Fit) -> Fit:
        """Run annealed rounds, each on the most promising lineage, until all fail or the work runs out.

        A lineage is *hopeful* while it has not failed too often and still promises to reach the best score.
        When none is, a new one may be drawn at random.
        """
        fitter, log = self.fitter, self._log
        steps = min(len(log), _MAX_STEPS_TO_ANNEAL)
        fitter.minibatches = sample_batches(log, steps, _MINIBATCH_STEPS, self._random)
        budget = _ANNEALING_WORK * _LARGE_LOG * self._work_factor
        deadline, restarts = fitter.work_done + budget, 0
        lineages = [_Lineage(first, _GROWN_GAIN * -first.likelihood)]
        # Automata, whose next state depends on the symbol, are far smaller in the joint form.
        if len(log.alphabet.actions) == 1 and len(log.alphabet.observations) > 1:
            lineages += self._draw(first, "joint", budget / 2)
        while True:
            best = max((lineage.best for lineage in lineages), key=lambda fit: fit.score)
            hopeful = [
                each for each in lineages if each.failures <= self._effort and each.promise >= best.score
            ]
            work = min(deadline - fitter.work_done, budget / 2)
            # New starts are worth one try less if no round has improved on the first model.
            most_restarts = self._effort - 1 if best is first else self._effort
            if running := [each for each in hopeful if not each.out_of_work]:
                self._advance(max(running, key=lambda each: each.promise), work)
            elif not hopeful and restarts < most_restarts:
                restarts += 1
                lineages += self._draw(best, "shared" if len(best.model.emissions) == 1 else "pomdp", work)
            else:
                can_grow = 1.25 * best.model.states < self._most_states
                self.unsettled = can_grow and any(not each.failures for each in hopeful)
                return fitter.fit(best.model, REFIT_PASSES // 2)

    def _advance(self, lineage: _Lineage, work: float) -> None:
        """Run one annealed or gentle round, if the `work` allows."""
        best = lineage.best
        twins = self._affordable_twins(best.model, work, self._annealing_work)
        if not twins:
            lineage.out_of_work = True
        elif lineage.gain < _MAX_GAIN_BEFORE_GENTLE_ROUND * best.price:
            lineage.offer(self._gentle_round(best, self._to_split(best, twins)))
        else:
            model = split(best.counts, self._to_split(best, twins), apart=False, random=self._random)
            lineage.offer(self._choose_sharing(self._annealed(model)))

    def _draw(self, best: Fit, form: EmissionForm, work: float) -> list[_Lineage]:
        """A lineage from a random model that is larger than `best`, or none if the `work` forbids."""
        states = min(3 * best.model.states, _MAX_DRAWN_STATES, self._most_states)
        model = random_model(self._log, states, form, self._random)
        if self._annealing_work(model, states) > work:
            return []
        fit = self._annealed(model)
        return [_Lineage(fit, _DRAWN_GAIN * -fit.likelihood)]

    def _annealed(self, model: EventTables) -> Fit:
        """`model` annealed, rid of the states that do not pay their price, and annealed again more gently."""
        fitter, updates = self.fitter, self._updates(model.states)
        pruned = prune_roughly(fitter, fitter.anneal(model, updates, rate=0.25, sparse_from=0.7))
        return fitter.anneal(pruned.counts.normalized(1.0), updates, rate=0.1, sparse_from=0)

    def _gentle_round(self, best: Fit, chosen: Indices) -> Fit:
        """`best` after the `chosen` states are split and fitted at a low rate, and most twins merged back."""
        fitter, model = self.fitter, split_gently(best.counts, chosen, self._random)
        updates = self._updates(model.states)
        larger = fitter.anneal(model, updates, rate=0.07, sparse_from=0.7)
        merged = merge_twins(fitter, larger, chosen, best.state_prices[chosen])
        return fitter.anneal(merged.normalized(1.0), updates, rate=0.1, sparse_from=0)

    def _updates(self, states: int) -> int:
        """The length of one annealing of a model with so many states."""
        return int(max(_MIN_UPDATES, _UPDATES_PER_STATE * states) * self._updates_factor)

    def _annealing_work(self, model: EventTables, states: int) -> float:
        """The work of a round at so many states: two annealings, of which the second is smaller."""
        updates = self._updates(states) * self.fitter.work_per_update(model, states)
        return 1.5 * updates + 4 * self.fitter.work_per_pass(model, states)

    def _affordable_twins(
        self, model: EventTables, work: float, cost: Callable[[EventTables, int], float]
    ) -> int:
        """How many states a round may split within `work`: as many as possible, but none if under a quarter.

        `cost(model, states)` is the work for a model of the same form with so many states.
        """
        counts = range(min(model.states, self._most_states - model.states), model.states // 4, -1)
        return next((count for count in counts if cost(model, model.states + count) < work), 0)

    def _to_split(self, best: Fit, twins: int) -> Indices:
        """The `twins` states to split next, drawn at random with a leaning to those that are visited more."""
        progress.announce(f"{best.model.states} hidden states on {self.fitter.steps:,} steps")
        visits = np.sqrt(best.counts.visits + 1)
        return self._random.choice(len(visits), twins, replace=False, p=visits / visits.sum())

    def _choose_sharing(self, best: Fit) -> Fit:
        """`best`, or its other form if that scores higher: with emissions for each action, or for all."""
        if len(self._log.alphabet.actions) == 1:
            return best
        other = self.fitter.evaluate(other_sharing(best.counts))
        # One step of EM shows most of what the other form gains, and cannot undo a large loss.
        if other.score > best.score - best.price:
            other = self.fitter.evaluate(other.counts.normalized(0.01))
        return self.fitter.fit(other.model, REFIT_PASSES // 2) if other.score > best.score else best
