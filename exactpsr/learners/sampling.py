"""Predictions estimated from runs of a system with reset (James, Wolfe and Singh, section 4.2).

A learner can choose actions, but not observations. So to estimate a test's prediction at a history, it runs
the actions of both from a reset, many times. A run is a *try* of the test if its first observations are the
history's, and a *success* if the rest are the test's too. One run serves every history and test whose
actions it begins with.

A learner asks in *rounds*, each a call of `Sampler.tables`. A `Request` lists the histories and tests of one
table, each as a `Word`: a tuple of steps, with a step's action and observation packed into one number.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from exactpsr.algebra.sparse import Floats, Indices
from exactpsr.learners.discovery import PredictionTable, Request
from exactpsr.model.alphabet import Alphabet, Word

# The actions of a sequence alone, or its observations alone.
Symbols = tuple[int, ...]

# The number of rounds is not known in advance. Each gets this share of the steps, and the last, which
# estimates the PSR's parameters, gets what is left.
_ROUND_SHARE = 1 / 6
# The noise threshold is raised by this factor: entries share runs, so their errors are not independent.
_DEPENDENCE_MARGIN = 1.3


class Sampler:
    """A source of estimated predictions, which runs at most `steps` steps in all.

    `run` takes actions (episodes × steps), runs each row from a reset, and returns the observations.
    """

    def __init__(
        self, alphabet: Alphabet, run: Callable[[Indices], Indices], steps: int, random: np.random.Generator
    ) -> None:
        self._alphabet, self._run, self._random = alphabet, run, random
        self._round_steps = int(steps * _ROUND_SHARE)
        self.steps_left = steps
        # How often each sequence of actions gave each sequence of observations.
        self._outcomes: defaultdict[Symbols, Counter[Symbols]] = defaultdict(Counter)

    def tables(self, requests: list[Request], last: bool) -> list[PredictionTable]:
        """Run the actions of every requested history and test, and estimate a table for each request.

        The `last` call uses up all the steps. Any other leaves at least half of those that remain.
        """
        wanted = {
            past + future
            for request in requests
            for future in self._by_actions(request.tests)
            for past in self._by_actions(request.histories)
        }
        # A run is also a run of each of its beginnings.
        wanted -= {actions[:cut] for actions in wanted for cut in range(len(actions))}
        steps = self.steps_left if last else min(self._round_steps, self.steps_left // 2)
        self._sample(sorted(wanted), steps)
        return list(map(self._estimate, requests))

    def _by_actions(self, words: Sequence[Word]) -> dict[Symbols, dict[Symbols, int]]:
        """Each word's position, by its actions and then its observations."""
        positions: dict[Symbols, dict[Symbols, int]] = {}
        for position, word in enumerate(words):
            steps = list(map(self._alphabet.pair, word))
            positions.setdefault(tuple(a for a, _ in steps), {})[tuple(o for _, o in steps)] = position
        return positions

    def _sample(self, sequences: list[Symbols], steps: int) -> None:
        """Spend up to `steps` steps on running these sequences of actions, about equally often.

        The observations are counted for every beginning of each sequence too.
        """
        lengths = np.array(list(map(len, sequences)))
        repeats, spare = divmod(steps, int(lengths.sum()))
        order = self._random.permutation(len(sequences))
        runs = np.full(len(sequences), repeats)
        # The spare steps go to one more run of as many sequences as they cover, in a random order.
        runs[order[np.cumsum(lengths[order]) <= spare]] += 1
        self.steps_left -= int(runs @ lengths)
        for length in np.unique(lengths[runs > 0]).tolist():
            chosen = np.flatnonzero(lengths == length)
            self._record([sequences[i] for i in chosen], runs[chosen])

    def _record(self, sequences: list[Symbols], runs: Indices) -> None:
        """Run each of some equally long sequences of actions so many times, and count what is observed.

        Runs are on one *branch* for as long as they have the same sequence and the same observations.
        Counting by branch leaves Python one update for each different outcome, and not one for each run.
        """
        sequence_of_run = np.repeat(np.arange(len(sequences)), runs)
        observed = self._run(np.array(sequences)[sequence_of_run])  # as runs × steps
        branches = sequence_of_run
        for length in range(1, observed.shape[1] + 1):
            keys = branches * len(self._alphabet.observations) + observed[:, length - 1]
            _, first_runs, branches, counts = np.unique(
                keys, return_index=True, return_inverse=True, return_counts=True
            )
            numbers, outcomes = sequence_of_run[first_runs].tolist(), observed[first_runs, :length].tolist()
            for number, seen, count in zip(numbers, outcomes, counts.tolist(), strict=True):
                self._outcomes[sequences[number][:length]][tuple(seen)] += count

    def _count(self, request: Request) -> tuple[Floats, Floats]:
        """How often each test was tried at each history, and how often it succeeded, as histories × tests.

        A test is tried whenever its actions follow the history, so tests with the same actions share their
        tries.
        """
        # A group is the tests with the same actions. Until the end, `tries` has a column for each group.
        futures = self._by_actions(request.tests)
        tries = np.zeros((len(request.histories), len(futures)))
        successes = np.zeros((len(request.histories), len(request.tests)))
        groups = np.empty(len(request.tests), dtype=np.int64)
        for group, columns in enumerate(futures.values()):
            groups[list(columns.values())] = group
        for past, rows in self._by_actions(request.histories).items():
            for group, (future, columns) in enumerate(futures.items()):
                for seen, count in self._outcomes.get(past + future, Counter()).items():
                    if (row := rows.get(seen[: len(past)])) is not None:
                        tries[row, group] += count
                        if (column := columns.get(seen[len(past) :])) is not None:
                            successes[row, column] = count
        return tries[:, groups], successes

    def _estimate(self, request: Request) -> PredictionTable:
        """The rates of success as histories × tests, with the weights and threshold that decide their rank.

        Kept are the first `request.known` histories, which are the core so far, the empty one, and any at
        which every test was tried. Once the rows are weighted, singular values below the threshold are noise.
        """
        tries, successes = self._count(request)
        kept = [
            row
            for row, history in enumerate(request.histories)
            if row < request.known or not history or tries[row].all()
        ]
        tries, successes = tries[kept], successes[kept]
        # What each test would predict if all observations were equally likely. An untried test gets that.
        uniform = float(len(self._alphabet.observations)) ** -np.array(list(map(len, request.tests)))
        samples = np.maximum(tries, 1)
        # One imagined try keeps a test that has always failed, or always succeeded, from looking certain.
        smoothed = (successes + uniform / 2) / (tries + 1)
        # A row's weight is the root of the harmonic mean of its tries, which makes the rows' noise alike.
        weights = np.mean(1 / samples, axis=1) ** -0.5
        variances = smoothed * (1 - smoothed) / samples * weights[:, None] ** 2
        # About the spectral norm of independent errors with these variances.
        threshold = _DEPENDENCE_MARGIN * sum(np.sqrt(variances.sum(axis).max(initial=0)) for axis in (0, 1))
        predictions = np.where(tries > 0, successes / samples, uniform)
        return PredictionTable(
            [request.histories[row] for row in kept], predictions, weights, float(threshold)
        )
