"""The ranks, landmarks and core tests that a fitted model and its log support.

A model can have more states than its rank, and noise makes every rank look full. So a rank is the number of
canonical correlations between past and future that are too large to be noise: the number of independent ways
in which the belief after a history is borne out by what came next in the log. Core tests are then chosen, one
for each such *direction* of the beliefs, so that together they tell all directions apart.

The log is cut into *batches*. Baum and Welch's forward and backward passes over one give its *messages*, each
as steps × states:

- `before` and `after` are the beliefs before and after the step;
- `future` is the relative likelihood of the later steps from each new state;
- `arrival` is that for the step's own observation together with the later steps.

A *letter* is the number of a step, action × observations + observation. A model `is_joint` if it has a
transition matrix for each letter, and otherwise has one for each action.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from exactpsr.algebra.sparse import Floats, Indices
from exactpsr.learners.findings import FoundMemory
from exactpsr.learners.hidden import Batch, EventTables, Singles, as_distributions, with_messages
from exactpsr.model.alphabet import Alphabet, Steps, Word, in_order

# The number of histories times a squared correlation is a chi-square statistic. It must pass this, which
# is far above the usual thresholds because the model was fitted to the same histories.
_MIN_CHI_SQUARE = 100
# A test that is less likely than this is seen too seldom, in a log of ordinary size, to tell anything.
_RARE_TEST = 1e-4
# Added to each state's count, so that a memory that never occurs still has a mean belief.
_TINY_COUNT = 1e-6


class _Moments(NamedTuple):
    """Second moments of the past and of the future, summed over the histories of one memory or over all.

    A history's past is its belief. Its future is the likelihood, in each state, of the steps that came after
    it in the log, relative to their likelihood under `mean_belief`. `pasts` and `futures` are the sums of the
    outer products of those vectors.
    """

    mean_belief: Floats
    pasts: Floats
    futures: Floats

    @classmethod
    def empty(cls, visits: Floats) -> _Moments:
        """With no histories yet, for beliefs whose mean is in proportion to the `visits` to each state."""
        return cls(as_distributions(visits + _TINY_COUNT), *np.zeros((2, len(visits), len(visits))))

    def add(self, beliefs: Singles, likelihoods: Singles) -> None:
        """Add some histories to the sums, in place. Each has a row of `beliefs` and of `likelihoods`."""
        pasts, futures = beliefs.astype(np.float64), likelihoods.astype(np.float64)
        futures /= (futures @ self.mean_belief)[:, None]
        self.pasts[:] += pasts.T @ pasts
        self.futures[:] += futures.T @ futures

    def directions(self) -> Floats:
        """A column over the states for each canonical correlation that is too large to be noise.

        The strongest comes first, and their number is the rank. They span the beliefs, but for differences
        that the futures do not bear out.

        A past times a future is how much likelier that future is after that past than on average. So the
        squared canonical correlations are the eigenvalues of the product of the two second moments.
        """
        # Each belief sums to 1, so its outer product does too.
        histories = self.pasts.sum()
        variances, axes = np.linalg.eigh(self.pasts / histories)
        # A square root of the beliefs' second moment. In its coordinates, the beliefs are uncorrelated.
        root = axes * np.sqrt(np.maximum(variances, 0))
        # Each eigenvalue is the number of histories times a squared canonical correlation.
        statistics, eigenvectors = np.linalg.eigh(root.T @ self.futures @ root)
        rank = max(1, np.count_nonzero(statistics > _MIN_CHI_SQUARE))
        directions: Floats = root @ eigenvectors[:, ::-1][:, :rank]
        return directions


def find_structure(
    model: EventTables, counts: EventTables, batches: Sequence[Batch], alphabet: Alphabet
) -> tuple[tuple[Steps, ...], tuple[FoundMemory, ...]]:
    """The whole system's core tests, and those of each memory of length 1 that occurs in the `batches`.

    `counts` are the model's expected counts on them.
    """
    whole, memories = _Moments.empty(counts.visits), list(map(_Moments.empty, _arrivals(counts)))
    transposed = model.matrices.swapaxes(2, 3).astype(np.float32).reshape(-1, model.states, model.states)
    for batch, messages in with_messages(batches, model.states):
        batch.forward(model, messages)
        batch.backward(model, messages)
        # The whole system takes the history before each step, so its future includes that step.
        for number, rows in _groups(batch.matrix_numbers(model.is_joint)):
            whole.add(messages.before[rows], messages.arrival[rows] @ transposed[number])
        # A memory takes the history after each step that gave its observation.
        for observation, rows in _groups(batch.letters % len(memories)):
            memories[observation].add(messages.after[rows], messages.future[rows])

    pool = _TestPool(model)

    def by_name(tests: list[Word]) -> tuple[Steps, ...]:
        """The tests by name, shortest first."""
        return tuple(map(alphabet.steps, in_order(tests)))

    core = pool.choose(whole.directions(), whole.mean_belief, extend=True)
    # A memory's core tests can be found among the whole system's (James, Wolfe and Singh, 2005, Lemma 1).
    return by_name(core), tuple(
        FoundMemory(name, by_name(pool.choose(memory.directions()[:, : len(core)], memory.mean_belief)))
        for name, memory in zip(alphabet.observations, memories, strict=True)
        if memory.pasts.any()
    )


def _arrivals(counts: EventTables) -> Floats:
    """How often each observation (a row) came with each new state."""
    arrivals: Floats = counts.matrices.sum((0, 2)) if counts.is_joint else counts.emissions.sum(0).T
    return arrivals


def _groups(keys: Indices) -> Iterator[tuple[int, Indices]]:
    """Each key that occurs, with its positions."""
    # NumPy sorts short integers in linear time.
    order = np.argsort(keys.astype(np.int16), kind="stable")
    groups = np.split(order, np.cumsum(np.bincount(keys))[:-1])
    return ((key, rows) for key, rows in enumerate(groups) if len(rows))


class _TestPool:
    """Candidate tests, of which the first is the empty test `ε`.

    Each has its *outcome vector*: its probability in each of the model's states.
    """

    def __init__(self, model: EventTables) -> None:
        self._operators = model.operators()
        self._tests: list[Word] = [()]
        # As tests × states.
        self._outcomes = np.ones((1, model.states))
        # For each test, the chance that uniformly random actions are just those that it takes.
        self._try_chances = np.ones(1)

    def choose(self, directions: Floats, mean_belief: Floats, extend: bool = False) -> list[Word]:
        """As many tests as there are `directions` (states × directions), which together tell them apart.

        A test's *slopes* say how its prediction changes as the belief moves along each direction. The first
        choice is `ε`. Each later one is the test whose slopes lie furthest, for its noise, from the span of
        those chosen. With `extend`, each choice adds to the pool the tests that put one step in front of it.
        """
        chosen = [0]
        # As tests of the pool × directions. It gets new rows as the pool grows.
        slopes = self._outcomes[:0] @ directions
        while len(chosen) < directions.shape[1]:
            if extend:
                self._extend(chosen[-1])
            slopes = np.vstack([slopes, self._outcomes[len(slopes) :] @ directions])
            # An orthonormal basis, in columns, of what is orthogonal to the chosen tests' slopes.
            unexplained = np.linalg.qr(slopes[chosen].T, mode="complete")[0][:, len(chosen) :]
            # The noise in a test's prediction grows with its chance, and falls with how often it is tried.
            noise = (self._outcomes @ mean_belief + _RARE_TEST) / self._try_chances
            signal_to_noise = np.square(slopes @ unexplained).sum(1) / noise
            signal_to_noise[chosen] = -1
            chosen.append(int(np.argmax(signal_to_noise)))
        return [self._tests[position] for position in chosen]

    def _extend(self, position: int) -> None:
        """Add the tests that put one more step in front of the pool's test at `position`."""
        outcomes = (self._operators @ self._outcomes[position]).reshape(-1, self._outcomes.shape[1])
        # What the model all but rules out in every state can show nothing.
        letters = np.flatnonzero(outcomes.max(axis=1) >= _RARE_TEST * outcomes.max())
        self._tests += [(letter, *self._tests[position]) for letter in letters.tolist()]
        self._outcomes = np.vstack([self._outcomes, outcomes[letters]])
        tried = self._try_chances[position] / len(self._operators)
        self._try_chances = np.append(self._try_chances, np.full(len(letters), tried))
