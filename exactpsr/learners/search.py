"""The default learner's search for a model, of whatever size the log supports.

The model is a POMDP without rewards. Its *score* is its log-likelihood less its *price*, the cost of
describing it (see `fitting`). A *round* *splits* some states, giving each a *twin* that is a slightly changed
copy. It then fits the larger model, and *prunes* the states that add less likelihood than their price. A fit
consists of *passes*: forward-backward runs over the data, which give the expected `counts` of Baum and Welch.

1. The search begins on samples of the log, each eight times the last, so that most passes are cheap. These
   *precise* rounds fit with L-BFGS, and are all that a small model needs.
2. A large model goes on with *annealed* rounds, which fit with Adam on the whole log. It races against models
   drawn at random. Each start, with what rounds make of it, is a *lineage*, and the work goes to the
   lineage that promises most.
3. Once those gain little, *gentle* rounds look for the faint differences that their noise would drown.

*Work* is counted, not timed, so that a seed always gives the same model. Its unit is about a nanosecond, and
scores are in nats. Constants with no other reason beside them were tuned on the benchmarks of
docs/reference/performance.md.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from exactpsr import limits, progress
from exactpsr.algebra.sparse import Indices
from exactpsr.learners.fitting import REFIT_PASSES, SHORT_REFIT_PASSES, Fit, Fitter, Schedule
from exactpsr.learners.hidden import (
    LARGE_PSEUDOCOUNT,
    TINY_PSEUDOCOUNT,
    EmissionForm,
    EventTables,
    sample_batches,
)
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
# A log that is too short to anneal has only precise rounds, and can spend so many times as much on them.
_PRECISE_WORK_FACTOR_WITHOUT_ANNEALING = 4
# Up to so many states, precise rounds settle within their work.
_SMALL_MODEL = 12
# The first guess has a state for each common observation. If those are more than this, the search would use
# all its work however short the log is. So where annealing is possible, the last stage has no precise rounds,
# and a log of under `_SHORT_LOG` steps gets only a share of the work, in proportion to its length.
_LARGE_FIRST_GUESS, _SHORT_LOG = 32, 300_000
# That share is at least this. With less, such a model could not afford its first two rounds.
_MIN_SHARE_OF_WORK = 1 / 3

# A round succeeds if it adds more than this to the score, and more than this share of the model's price.
_MIN_GAIN_PER_ROUND, _MIN_GAIN_PER_PRICE = 10, 0.01
# A round splits more than this share of the states, or none. A smaller one costs nearly as much, and gains
# little. So a model that is within this share of the limit has no room to grow.
_MIN_SHARE_TO_SPLIT = 0.25
# The length of a precise round's fit, in passes over the sample, and of an annealing, in steps of Adam.
_ROUND_PASSES = 50
_MIN_UPDATES, _UPDATES_PER_STATE = 300, 12
# The second half of a round, a pruning or the annealing of a pruned model, adds about half the work again.
_WORK_PER_FIRST_FIT = 1.5
# An annealed round also takes about so many passes over the whole log, to evaluate and to prune.
_PASSES_PER_ANNEALED_ROUND = 4
# A failed precise round gets a second try while less than this share of the work is spent. Every other round
# splits in a different way (see `_precise_round`), and the second way may succeed where the first has failed.
_MAX_SHARE_SPENT_FOR_RETRY = 1 / 16
# What only a sample of over `_LARGE_LOG` steps shows is faint, and takes more tries and longer fits to find.
_TRIES_ON_LARGE_SAMPLE, _ROUND_PASSES_ON_LARGE_SAMPLE = 4, 100

# A large model is only brought near its fit on the whole log, since annealing will move it anyway.
_PASSES_BEFORE_ANNEALING = 5
# A model drawn at random has so many times the states of the best so far, up to half the limit.
_DRAWN_STATES_FACTOR, _MAX_DRAWN_STATES = 3, limits.LEARNED_STATES // 2
# What a lineage's first annealed round may be hoped to add, as a share of the log-likelihood. A drawn model
# has been annealed once already, and a grown one has not.
_DRAWN_GAIN, _GROWN_GAIN = 0.01, 0.025
# A round is gentle if the one before gained less than this share of the model's price.
_MAX_GAIN_BEFORE_GENTLE_ROUND = 0.25
# A round's first annealing is noisy enough to leave a poor optimum, unless the round is gentle. The second
# settles the pruned model.
_EXPLORING = Schedule(rate=0.25, discount_from=0.7)
_EXPLORING_GENTLY = Schedule(rate=0.07, discount_from=0.7)
_SETTLING = Schedule(rate=0.1, discount_from=0)


@dataclass
class _Lineage:
    """The best of the models that descend from one start, and how its last rounds went."""

    best: Fit
    # What the last round added to the score, and how many rounds in a row have failed.
    gain: float = 0.0
    failures: int = 0
    # Whether its next round would cost more than is left.
    out_of_work: bool = False

    @property
    def promise(self) -> float:
        """The score that two more rounds like the last would reach."""
        return self.best.score + 2 * self.gain

    def offer(self, trial: Fit) -> None:
        """Record how a round went, and keep its result `trial` if that is better than the best so far."""
        self.gain = max(0, trial.score - self.best.score)
        succeeded = self.gain > max(_MIN_GAIN_PER_ROUND, _MIN_GAIN_PER_PRICE * self.best.price)
        self.failures = 0 if succeeded else self.failures + 1
        if self.gain:
            self.best = trial


class ModelSearch:
    """One search on one log. `effort` multiplies the work allowed, and gives failed rounds more tries."""

    def __init__(self, log: Episodes, random: np.random.Generator, effort: int) -> None:
        self._log, self._random, self._effort = log, random, effort
        # The final model has a matrix of states × states for each action and observation.
        self._most_states = min(limits.LEARNED_STATES, math.isqrt(limits.TABLE_ENTRIES // len(log.alphabet)))
        # The work allowed, and the length of an annealing, as multiples of those for `_LARGE_LOG` steps.
        self._work_factor = effort * max(len(log) / _LARGE_LOG, 1)
        self._updates_factor = math.sqrt(max(len(log) / _LARGE_LOG, 1))
        self._precise_round_count = 0
        # Whether the work ran out while rounds were still gaining.
        self.unsettled = False
        self.fitter = Fitter()

    def run(self) -> Fit:
        """The best model found, fitted to the whole log.

        Each *stage* runs precise rounds on a larger sample, from the model of the stage before. The last has
        the whole log. A large model, or one that has not settled, goes on to annealed rounds if the log is
        long enough for them. A log of 512,000 steps has stages of 8,000, 64,000 and 512,000 steps.
        """
        log, fitter = self._log, self.fitter
        # The first guess leaves room for one round that splits every state.
        model = first_guess(log, self._most_states // 2, self._random)
        first_sample = max(_FIRST_SAMPLE_STEPS, _STEPS_PER_PARAMETER * model.parameters)
        stages = 1 + max(0, int(math.log(len(log) / first_sample, _SAMPLE_GROWTH)))
        can_anneal, starts_large = len(log) >= _MIN_STEPS_TO_ANNEAL, model.states > _LARGE_FIRST_GUESS
        # A short log with many observations gets only a share of the work, and shorter annealings.
        if starts_large and can_anneal and len(log) < _SHORT_LOG:
            self._work_factor *= max(len(log) / _SHORT_LOG, _MIN_SHARE_OF_WORK)
            self._updates_factor = min(self._work_factor, 1)
        for later_stages in reversed(range(stages)):
            steps, is_whole_log = len(log) // _SAMPLE_GROWTH**later_stages, later_stages == 0
            fitter.batches = sample_batches(log, steps, _BATCH_STEPS, self._random)
            # With one stage, `model` is still the first guess, and no sample has shown what size is needed.
            is_large = starts_large or (stages > 1 and model.states > _SMALL_MODEL)
            # For a large model, annealed rounds take the place of the last stage's precise ones.
            if is_whole_log and can_anneal and is_large:
                return self._race(self._choose_sharing(fitter.fit(model, _PASSES_BEFORE_ANNEALING)))
            best = self._choose_sharing(fitter.fit(model, REFIT_PASSES))
            # The last of several stages needs no pruning: a state that adds more likelihood than its price on
            # a sample does so on the whole log too.
            if not is_whole_log or stages == 1:
                best = prune(fitter, best, suspects=1)
            # Each stage gets half the work of the next, unless there is no annealing to save work for.
            share = 1 / 2**later_stages if can_anneal else _PRECISE_WORK_FACTOR_WITHOUT_ANNEALING
            best = self._precise_rounds_from(best, share * _PRECISE_WORK * _LARGE_LOG * self._work_factor)
            model = best.counts.normalized(LARGE_PSEUDOCOUNT)
        if can_anneal and (self.unsettled or model.states > _SMALL_MODEL):
            return self._race(best)
        return self._choose_sharing(best)

    def _precise_rounds_from(self, start: Fit, budget: float) -> Fit:
        """Run precise rounds until they fail, or the `budget` of work allows no other.

        The search is left `unsettled` if the last round succeeded, or if a model that is not small was
        stopped for lack of work or of room for more states.
        """
        fitter, lineage, work_before = self.fitter, _Lineage(start), self.fitter.work_done
        while True:
            best, spent = lineage.best, fitter.work_done - work_before
            if lineage.failures >= self._precise_tries(spent / budget):
                return best
            # The most that a pass may cost, if one whole round is to fit in what is left.
            work_per_pass = (budget - spent) / (_WORK_PER_FIRST_FIT * _ROUND_PASSES)
            twins = self._affordable_twins(best.model, work_per_pass, fitter.work_per_pass)
            if not twins:
                self.unsettled |= best.model.states > _SMALL_MODEL
                return best
            lineage.offer(self._precise_round(best, twins))
            self.unsettled = not lineage.failures

    def _precise_tries(self, share_spent: float) -> int:
        """How many precise rounds in a row may fail, once this share of the stage's work is spent."""
        if self.fitter.steps > _LARGE_LOG:
            return _TRIES_ON_LARGE_SAMPLE
        return 2 * self._effort if share_spent < _MAX_SHARE_SPENT_FOR_RETRY else 1

    def _precise_round(self, best: Fit, twins: int) -> Fit:
        """`best` with so many states split, fitted by L-BFGS, and pruned."""
        self._precise_round_count += 1
        # Every other round splits *apart*: twins lead to twins, and old states to old ones. The half that
        # the model is in can then remember one more yes-or-no fact for a whole episode.
        apart = self._precise_round_count % 2 == 0
        passes = _ROUND_PASSES_ON_LARGE_SAMPLE if self.fitter.steps > _LARGE_LOG else _ROUND_PASSES
        trial = self.fitter.fit(split(best.counts, self._to_split(best, twins), apart, self._random), passes)
        # If all twins together gain less than half the price of one, pruning is not worth its work.
        if trial.likelihood - best.likelihood > (trial.price - best.price) / twins / 2:
            return prune(self.fitter, trial, suspects=twins)
        return trial

    def _race(self, first: Fit) -> Fit:
        """Run annealed rounds, each on the most promising lineage, until all fail or the work runs out.

        A lineage is *hopeful* while it has not failed too often and still promises to reach the best score.
        Each turn does the first of these that it can:

        1. run a round on a hopeful lineage that has not run out of work;
        2. if none is hopeful, *restart*: draw a new lineage at random, up to `effort` times;
        3. polish the best model and return it. The search is unsettled if a hopeful one was still gaining.
        """
        fitter, log = self.fitter, self._log
        steps = min(len(log), _MAX_STEPS_TO_ANNEAL)
        fitter.minibatches = sample_batches(log, steps, _MINIBATCH_STEPS, self._random)
        budget = _ANNEALING_WORK * _LARGE_LOG * self._work_factor
        deadline, restarts = fitter.work_done + budget, 0
        lineages = [_Lineage(first, _GROWN_GAIN * -first.likelihood)]
        # A log with one action may come from an automaton, whose next state depends on the observation. That
        # needs far fewer states in the *joint* form, which draws the observation and the new state together.
        if len(log.alphabet.actions) == 1 and len(log.alphabet.observations) > 1:
            lineages += self._draw(first, "joint", budget / 2)
        while True:
            best = max((lineage.best for lineage in lineages), key=lambda fit: fit.score)
            hopeful = [
                each for each in lineages if each.failures <= self._effort and each.promise >= best.score
            ]
            # No round gets over half of all the work.
            work = min(deadline - fitter.work_done, budget / 2)
            # If nothing has improved on the first model, one restart less is allowed.
            most_restarts = self._effort - 1 if best is first else self._effort
            if running := [each for each in hopeful if not each.out_of_work]:
                self._advance(max(running, key=lambda each: each.promise), work)
            elif not hopeful and restarts < most_restarts:
                restarts += 1
                # Like the best model, it has one table of emissions for all actions, or one for each.
                lineages += self._draw(best, "shared" if len(best.model.emissions) == 1 else "pomdp", work)
            else:
                can_grow = (1 + _MIN_SHARE_TO_SPLIT) * best.model.states < self._most_states
                self.unsettled = can_grow and any(not each.failures for each in hopeful)
                return fitter.fit(best.model, SHORT_REFIT_PASSES)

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
        states = min(_DRAWN_STATES_FACTOR * best.model.states, _MAX_DRAWN_STATES, self._most_states)
        model = random_model(self._log, states, form, self._random)
        if self._annealing_work(model, states) > work:
            return []
        fit = self._annealed(model)
        return [_Lineage(fit, _DRAWN_GAIN * -fit.likelihood)]

    def _annealed(self, model: EventTables) -> Fit:
        """`model` annealed, rid of the states that do not pay their price, and annealed again more gently."""
        fitter, updates = self.fitter, self._updates(model.states)
        pruned = prune_roughly(fitter, fitter.anneal(model, updates, _EXPLORING))
        return fitter.anneal(pruned.counts.normalized(LARGE_PSEUDOCOUNT), updates, _SETTLING)

    def _gentle_round(self, best: Fit, chosen: Indices) -> Fit:
        """`best` after the `chosen` states are split and fitted at a low rate, and most twins merged back."""
        fitter, model = self.fitter, split_gently(best.counts, chosen, self._random)
        updates = self._updates(model.states)
        larger = fitter.anneal(model, updates, _EXPLORING_GENTLY)
        merged = merge_twins(fitter, larger, chosen, best.state_prices[chosen])
        return fitter.anneal(merged.normalized(LARGE_PSEUDOCOUNT), updates, _SETTLING)

    def _updates(self, states: int) -> int:
        """The length of one annealing of a model with so many states."""
        return int(max(_MIN_UPDATES, _UPDATES_PER_STATE * states) * self._updates_factor)

    def _annealing_work(self, model: EventTables, states: int) -> float:
        """The work of a round at so many states: two annealings, of which the second is smaller."""
        annealing = self._updates(states) * self.fitter.work_per_update(model, states)
        passes = _PASSES_PER_ANNEALED_ROUND * self.fitter.work_per_pass(model, states)
        return _WORK_PER_FIRST_FIT * annealing + passes

    def _affordable_twins(
        self, model: EventTables, work: float, cost: Callable[[EventTables, int], float]
    ) -> int:
        """How many states a round may split within `work`: as many as possible, or none if that is too few.

        `cost(model, states)` is the work for a model of the same form with so many states.
        """
        most = min(model.states, self._most_states - model.states)
        counts = range(most, int(_MIN_SHARE_TO_SPLIT * model.states), -1)
        return next((count for count in counts if cost(model, model.states + count) < work), 0)

    def _to_split(self, best: Fit, twins: int) -> Indices:
        """The `twins` states to split next, drawn at random with a leaning to those that are visited more."""
        progress.announce(f"{best.model.states} hidden states on {self.fitter.steps:,} steps")
        # The root leaves rare states a chance. Uniform draws waste rounds that can split only some.
        weights = np.sqrt(best.counts.visits + 1)
        return self._random.choice(len(weights), twins, replace=False, p=weights / weights.sum())

    def _choose_sharing(self, best: Fit) -> Fit:
        """`best` with one table of emissions for all actions, or one for each: whichever scores higher."""
        if len(self._log.alphabet.actions) == 1:
            return best
        other = self.fitter.evaluate(other_sharing(best.counts))
        # One step of EM shows most of what the other form gains. It cannot undo a large loss, so it is spared
        # if the other form is behind by more than the model's price.
        if other.score > best.score - best.price:
            other = self.fitter.evaluate(other.counts.normalized(TINY_PSEUDOCOUNT))
        return self.fitter.fit(other.model, SHORT_REFIT_PASSES) if other.score > best.score else best
