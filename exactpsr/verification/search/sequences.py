"""Look for sequences on which the two models differ, without waiting for chance to produce them.

This is a beam search. At each length a few histories are kept: those with the largest errors, and those that
lead to the most different states, each by its likeliest route. That finds the far end of a long chain or of a
combination lock. A history's *point* is the model's state beside the candidate's, in one row. Long histories
would underflow, so points are scaled, and sizes are held as logarithms.

The two models are the true one and a *candidate*. An *error* is the gap between their probabilities of a
sequence. A *letter* is a step's number.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from exactpsr.algebra.pivoting import pivot_rows
from exactpsr.algebra.sparse import Floats, Indices
from exactpsr.model.alphabet import Word
from exactpsr.model.float_process import ExplicitProcess
from exactpsr.progress import announce

# The multiplications that a thorough search may cost, which is a few seconds.
_THOROUGH_WORK = 2e10
# How many histories of each length a quick search keeps, which is enough for most faults, and the most that a
# thorough one does, since the cost of choosing them grows with the square.
_QUICK_WIDTH, _MAX_WIDTH = 6, 256
# So many of them are kept for their errors, to follow a fault as it grows, and the rest for their variety.
_WORST_KEPT = 2
# Pivoting among more histories than this would cost more than extending them, so they are thinned first.
_MAX_PIVOTED = 300
# Scaling and comparing the new points takes some ten passes, which cost this many multiplications an entry.
_PASSES_COST = 150
# A random projection keeps a set of states apart if it has this many more dimensions than the set.
_OVERSAMPLING = 20


class Finding(NamedTuple):
    """The worst sequence of one length by some measure, whose value is `size`.

    It is the history at position `parent` among those kept of `length - 1` steps, and then `letter`.
    """

    size: float
    length: int
    parent: int
    letter: int


class SequenceErrors:
    """Runs the search, and holds the worst sequences found by each of four measures.

    `errors`, `step_errors`, `negatives` and `leaks` each have a `Finding` for every length from 1 on. They
    end at the horizon, when no sequence is left, or with the first error that is past `enough`. A `thorough`
    search keeps more histories of each length. Once an error is past `refuting` the verdict is settled, and
    it goes on as a quick one.
    """

    def __init__(
        self,
        model: ExplicitProcess,
        candidate: ExplicitProcess,
        horizon: int,
        *,
        thorough: bool,
        enough: float = math.inf,
        refuting: float = math.inf,
    ) -> None:
        self.model, self.candidate = model, candidate
        # The largest error in a probability.
        self.errors: list[Finding] = []
        # The largest error relative to the size of the state before the last step.
        self.step_errors: list[Finding] = []
        # The most negative probability.
        self.negatives: list[Finding] = []
        # The largest gap between the candidate's probability of a history and the sum over the observations
        # of an action after it. Here a finding's `letter` is that action.
        self.leaks: list[Finding] = []

        size = model.size + candidate.size
        passes = _PASSES_COST * len(model.operators.letters) * size
        work_per_history = model.operators.work + candidate.operators.work + passes + _MAX_PIVOTED * size
        widest = int(min(_THOROUGH_WORK / (horizon * work_per_history), size + _WORST_KEPT, _MAX_WIDTH))
        self._width = max(_QUICK_WIDTH, widest) if thorough else _QUICK_WIDTH
        # Points of many dimensions are compared by their images under this matrix, which are shorter.
        self._projection = np.random.default_rng(0).normal(size=(size, self._width + _OVERSAMPLING))

        start, sizes = _scaled_rows(np.append(model.start, candidate.start)[None])
        # For each length from 0: the kept histories' points, each with a largest entry of 1, the best first.
        self.points = [start]
        # For each length from 1: each kept history's parent and last letter.
        self._routes: list[tuple[Indices, Indices]] = []
        log_sizes = np.log(sizes)
        while len(self.points) <= horizon and len(log_sizes):
            announce(f"searching sequences of length {len(self.points):,}")
            log_sizes = self._extend(log_sizes)
            if self.errors[-1].size > enough:
                break
            if self.errors[-1].size > refuting:
                self._width = _QUICK_WIDTH

    def history(self, finding: Finding) -> Word:
        """The sequence of a finding, without its last letter."""
        letters, index = [], finding.parent
        for parents, last_letters in reversed(self._routes[: finding.length - 1]):
            letters.append(int(last_letters[index]))
            index = parents[index]
        return tuple(reversed(letters))

    def word(self, finding: Finding) -> Word:
        """The whole sequence of a finding."""
        return (*self.history(finding), finding.letter)

    def _extend(self, log_sizes: Floats) -> Floats:
        """Follow each kept history with each letter, record the findings, and keep some of these children.

        `log_sizes` has the logarithm of the factor by which each of the last `points` was scaled down. The
        result is the same for the new points.
        """
        model, candidate, count = self.model, self.candidate, len(log_sizes)
        beliefs, states = np.hsplit(self.points[-1], [model.size])
        # These tables are letters × points.
        true, claimed = model.chances @ beliefs.T, candidate.chances @ states.T
        log_errors = np.log(np.abs(true - claimed))
        leaks = claimed.reshape(model.operators.actions, -1, count).sum(axis=1) - states @ candidate.final
        self.errors.append(self._largest(log_errors + log_sizes))
        self.step_errors.append(self._largest(log_errors))
        self.negatives.append(self._largest(np.log(np.maximum(-claimed, 0)) + log_sizes))
        self.leaks.append(self._largest(np.log(np.abs(leaks)) + log_sizes))

        # The children are in the order of the tables' entries: by letter, and then by parent.
        both = np.concatenate([model.operators.forward(beliefs), candidate.operators.forward(states)], axis=2)
        children, sizes = _scaled_rows(both.reshape(-1, both.shape[2]))
        live = np.flatnonzero(np.isfinite(sizes) & (sizes > 0))
        child_log_sizes = np.log(sizes[live]) + log_sizes[live % count]
        kept = self._worth_keeping(children[live], child_log_sizes, (log_errors + log_sizes).ravel()[live])
        letters, parents = np.divmod(live[kept], count)
        self._routes.append((parents, letters))
        self.points.append(children[live[kept]])
        return np.take(child_log_sizes, kept)

    def _largest(self, logarithms: Floats) -> Finding:
        """The finding for the largest entry of a table of letters × points. An overflow counts as largest."""
        logarithms = np.where(np.isnan(logarithms), np.inf, logarithms)
        letter, parent = divmod(int(np.argmax(logarithms)), logarithms.shape[1])
        return Finding(float(np.exp(logarithms[letter, parent])), len(self.points), parent, letter)

    def _worth_keeping(self, children: Floats, log_sizes: Floats, log_errors: Floats) -> Indices:
        """The positions of the children with the largest errors, then of those whose states differ most."""
        pool = np.arange(len(children))
        if len(pool) <= self._width:
            return pool
        if len(pool) > _MAX_PIVOTED:
            # For each dimension, keep the child that is largest there before scaling.
            pool = np.unique((np.log(np.abs(children)) + log_sizes[:, None]).argmax(axis=0))
        states = children[pool]
        if self._projection.shape[1] < states.shape[1]:
            states = states @ self._projection
        # Of two histories with one state the likelier wins, but a new state wins however unlikely it is.
        # So a row shrinks only with the logarithm of its size, and pivoting picks large, independent rows.
        favoured = states / (1 + log_sizes.max() - log_sizes[pool, None])
        varied = pool[pivot_rows(favoured, self._width - _WORST_KEPT)]
        worst = np.argsort(-log_errors, kind="stable")[:_WORST_KEPT]
        return np.concatenate([worst, varied[~np.isin(varied, worst)]])


def _scaled_rows(rows: Floats) -> tuple[Floats, Floats]:
    """The rows scaled to a largest entry of 1, and their former sizes."""
    sizes = np.abs(rows).max(axis=1)
    return rows / np.where(sizes > 0, sizes, 1)[:, None], sizes
