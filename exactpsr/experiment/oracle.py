"""An oracle: the true prediction of any test at any history, for a learner that may not see the model.

A prediction is the product of the history's *belief*, its distribution over the states, with the test's
*outcome vector*, its probability in each state. So a table of predictions is one matrix product.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from flint import fmpq_mat

from exactpsr import limits
from exactpsr.algebra.sparse import SparseMatrix, Vector, dot
from exactpsr.learners.discovery import PredictionArray, PredictionTable, Request
from exactpsr.model.alphabet import Word
from exactpsr.model.predictions import Walker
from exactpsr.model.system import LinearSystem, require_numbers

# Singular values below this share of a table's norm are taken to be rounding. Doubles lose about 1e-16
# in each operation, and this leaves room for long sums.
_SINGULAR_VALUE_NOISE = 1e-11


class Oracle:
    """A source of predictions, as fractions or as floats. It counts the different ones it is asked for."""

    def __init__(self, system: LinearSystem, exact: bool) -> None:
        require_numbers(system, "an oracle")
        self._system, self._exact = system, exact
        # These multiply out the start row along a history, and the final column back along a test, with
        # `exact(path(steps))`. They keep the products, which longer sequences then extend.
        self._histories = Walker(system, [system.start], forward=True)
        self._tests = Walker(system, [system.final], forward=False)
        # For each history, the set of tests asked about. There are millions of such pairs, so a set is an
        # integer, in which `_bits` gives each test a bit.
        self._asked: defaultdict[Word, int] = defaultdict(int)
        self._bits: dict[Word, int] = {}

    @property
    def queries(self) -> int:
        """How many different predictions have been asked for."""
        return sum(tests.bit_count() for tests in self._asked.values())

    def tables(self, requests: list[Request], last: bool) -> list[PredictionTable]:
        """A table of predictions for each request.

        `last` tells a source that no more requests will come. An oracle has no samples to save for them.
        """
        return list(map(self._table, requests))

    def _table(self, request: Request) -> PredictionTable:
        """The predictions of a request's tests, at those of its histories that can occur."""
        size = (len(request.histories) + len(request.tests)) * len(self._system.states)
        limits.require(size, limits.TABLE_ENTRIES, "entries in the oracle's beliefs and outcomes")
        # To learn whether a history occurs is to ask for the prediction of its last step.
        for history in filter(None, request.histories):
            self._count([history[:-1]], [history[-1:]])
        belief_after = {history: belief for history in request.histories if (belief := self._belief(history))}
        histories = list(belief_after)
        if self._exact:
            size = len(histories) * len(request.tests)
            limits.require(size, limits.EXACT_ORACLE_TABLE, "exact predictions in one table")
        self._count(histories, request.tests)
        # As histories × states, and states × tests.
        beliefs = self._matrix(list(belief_after.values()))
        outcomes = self._matrix([self._tests.exact(self._tests.path(test)) for test in request.tests]).T
        # A row's weight says how reliable it is. An oracle's rows are all alike.
        weights = np.ones(len(histories))
        if self._exact and histories:
            product = fmpq_mat(beliefs.tolist()) * fmpq_mat(outcomes.tolist())
            predictions = np.array(product.tolist(), dtype=object)
            return PredictionTable(histories, predictions, weights, threshold=0.0)
        predictions = beliefs @ outcomes
        norm = np.sqrt(float((predictions**2).sum()))
        return PredictionTable(histories, predictions, weights, threshold=_SINGULAR_VALUE_NOISE * norm)

    def _count(self, histories: Sequence[Word], tests: Sequence[Word]) -> None:
        """Note that each of these tests was asked about at each of these histories."""
        bits = sum(1 << self._bits.setdefault(test, len(self._bits)) for test in tests)
        for history in histories:
            self._asked[history] |= bits

    def _matrix(self, vectors: Sequence[Vector]) -> PredictionArray:
        """Exact vectors over the states, as the rows of an array of fractions or of floats."""
        sparse = SparseMatrix.from_rows(vectors, len(self._system.states))
        return sparse.as_objects() if self._exact else sparse.rounded()

    def _belief(self, history: Word) -> Vector:
        """The belief after a history. It is empty if the history cannot occur."""
        row = self._histories.exact(self._histories.path(history))
        chance = dot(row, self._system.final)
        return {state: weight / chance for state, weight in row.items()} if chance else {}
