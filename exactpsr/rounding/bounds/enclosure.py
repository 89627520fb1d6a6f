"""Intervals that hold the vectors of histories and tests in every model within a precision.

A *precision* bounds how far each entry of the start, the transitions and the emissions (the observation
probabilities) can be from what was meant. A history's vector is its joint probability with each state, and a
test's is its probability from each state.

Those vectors are sums of products of the model's entries. So raising the size of every entry by its rounding
bounds how far they can move, and for a POMDP lowering every entry bounds them from below
(proofs/rounding.md, section 2). A *signed* model, such as a PSR, has no hidden states, and its entries may be
negative.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from exactpsr.algebra.intervals import EPSILON, TINY, up
from exactpsr.algebra.matrices import dense
from exactpsr.algebra.paths import Path
from exactpsr.algebra.sparse import ZERO, Floats, nearest_float
from exactpsr.model.alphabet import Word
from exactpsr.model.float_operators import FloatDynamics
from exactpsr.model.float_process import FactoredProcess, FloatProcess, factored_process
from exactpsr.model.precision import Precision, Uncertainty
from exactpsr.model.system import LinearSystem
from exactpsr.projection.parsing import Terms
from exactpsr.rounding.bounds.float_errors import step_error

# Entries are raised or lowered by this many times the float error of a step. That covers the error of the
# changed model's vectors and of the model's own, twice over.
STEP_ERRORS_OF_MARGIN = 4


class Range(NamedTuple):
    """Each entry of some real array is at least `low` and at most `high`."""

    low: Floats
    high: Floats


@dataclass(frozen=True, eq=False)
class ModelEnclosure:
    """All the models that are within `precision` of `system`. With `any_start`, they begin in any state."""

    system: LinearSystem
    precision: Precision
    any_start: bool

    @cached_property
    def model(self) -> FactoredProcess:
        """The system itself, in floats."""
        return factored_process(self.system)

    @cached_property
    def widened(self) -> FactoredProcess:
        """The model with each entry's size raised by its rounding, and by more than floats lose in a step.

        Its vectors bound the sizes of those of every model within the precision. `rounding.zeros` says that
        the transitions' zeros were rounded too, as 0.000000 is. Then every cell has to be raised, and not
        only those stored.
        """
        rounding = self.precision.transitions
        growth = 1 + STEP_ERRORS_OF_MARGIN * step_error(self.system)
        if rounding.zeros:
            # Every transition may then be off by the absolute part, which makes the sums full length.
            longest_sum = max(max(each.transitions.shape) for each in self.system.dynamics)
            growth += STEP_ERRORS_OF_MARGIN * longest_sum * EPSILON

        def raised(values: Floats, uncertainty: Uncertainty) -> Floats:
            return (np.abs(values) + uncertainty.bounds(np.abs(values))) * growth

        if not rounding.zeros:
            return self.with_entries(raised, self.precision)
        # To keep the tables sparse, the absolute part is not stored in them but added at each step.
        relative_part = self.precision._replace(transitions=rounding._replace(absolute=ZERO))
        process = self.with_entries(raised, relative_part)
        fill = float(raised(np.zeros(1), rounding)[0])  # the most that a printed zero can hide
        filled: list[FloatDynamics] = [
            _FilledDynamics(each.transitions, each.emissions, each.targets, each.observations, fill)
            for each in process.operators.dynamics
        ]
        return replace(process, operators=replace(process.operators, dynamics=filled))

    def with_entries(
        self, change: Callable[[Floats, Uncertainty], Floats], precision: Precision
    ) -> FactoredProcess:
        """The model with `change(entries, uncertainty)` in place of the entries of each of its tables.

        `uncertainty` is that table's part of `precision`. The zeros of sparse transitions stay zero.
        """

        def changed(dynamics: FloatDynamics) -> FloatDynamics:
            moves = dynamics.transitions.copy()
            entries = moves if isinstance(moves, np.ndarray) else moves.data
            entries[:] = change(entries, precision.transitions)
            emissions = change(dense(dynamics.emissions), precision.emissions)
            return replace(dynamics, transitions=moves, emissions=emissions)

        model = self.model
        operators = replace(model.operators, dynamics=list(map(changed, model.operators.dynamics)))
        # A POMDP's final vector is all ones. That of a signed model was rounded like its start.
        final = model.final if self.system.has_hidden_states else change(model.final, precision.start)
        return FloatProcess(change(model.start, precision.start), operators, final)

    def history_vectors(self, process: FactoredProcess, histories: Sequence[Path]) -> Floats:
        """A row for each history: its joint probability with each state, in the model or a changed one."""
        return process.walk(starts(process, self.any_start), histories, forward=True)

    def radii(self, vectors_in: Callable[[FactoredProcess], Floats]) -> Floats:
        """How far each entry of `vectors_in(model)` can be from its value in any model within the precision.

        `vectors_in` computes the vectors of some histories or tests in the model that it is given.
        """
        return up(vectors_in(self.widened) - vectors_in(self._without_signs), 1)

    def range_of_sum(self, terms: Terms) -> Range:
        """What a sum of predictions can be in each state, over all the models within the precision.

        `terms` maps each test in the sum to its coefficient.
        """
        tests: list[Word] = list(terms)
        coefficients = np.array([nearest_float(value) for value in terms.values()])[:, None]
        return _sum_of_products(Range(coefficients, coefficients), self._range(lambda m: m.outcomes(tests)))

    def excludes_zero(self, history: Path, in_states: Range) -> bool:
        """Whether a sum with this range in each state is non-zero after the history, in every model."""
        joint = self._range(lambda process: self.history_vectors(process, [history])[0])
        low, high = _sum_of_products(joint, in_states)
        return bool(low > 0 or high < 0)

    def _range(self, vectors_in: Callable[[FactoredProcess], Floats]) -> Range:
        """The range of each entry of `vectors_in(model)`, over all the models within the precision."""
        if self.system.has_hidden_states:
            low = np.maximum(vectors_in(self._narrowed) - TINY, 0)
            return Range(low, vectors_in(self.widened) + TINY)
        held, radii = vectors_in(self.model), self.radii(vectors_in)
        return Range(held - radii, held + radii)

    @cached_property
    def _without_signs(self) -> FactoredProcess:
        """The model with the absolute value of each entry."""
        if self.system.has_hidden_states:
            return self.model
        return self.with_entries(lambda values, _: np.abs(values), self.precision)

    @cached_property
    def _narrowed(self) -> FactoredProcess:
        """The POMDP with each entry lowered by its rounding, and by more than floats add in a step."""
        shrinkage = 1 - STEP_ERRORS_OF_MARGIN * step_error(self.system)

        def lowered(values: Floats, uncertainty: Uncertainty) -> Floats:
            return np.maximum(values * shrinkage - uncertainty.bounds(values), 0)

        return self.with_entries(lowered, self.precision)


@dataclass(frozen=True, eq=False)
class _FilledDynamics(FloatDynamics):
    """Dynamics with `fill` added to every transition, the zeros of a sparse table included.

    The two methods multiply rows by the transitions and by their transpose. An *arrival* is a column of the
    transitions, which in an ordinary POMDP is a new state.
    """

    fill: float

    def to_arrivals(self, rows: Floats) -> Floats:
        arrived: Floats = super().to_arrivals(rows) + self.fill * rows.sum(axis=1, keepdims=True)
        return arrived

    def from_arrivals(self, rows: Floats) -> Floats:
        departed: Floats = super().from_arrivals(rows) + self.fill * rows.sum(axis=1, keepdims=True)
        return departed


def starts(model: FactoredProcess, any_start: bool) -> Floats:
    """The vectors that histories begin with, as rows."""
    return np.eye(model.size) if any_start else model.start[None]


def _sum_of_products(left: Range, right: Range) -> Range:
    """What the sum of `left × right` along the first axis can be."""
    products = np.array([one * other for one in left for other in right])
    least, most = products.min(axis=0), products.max(axis=0)
    # The sum rounds once for each term. The rest allows for the products and for rounded factors.
    error = (len(least) + 4) * EPSILON
    return Range(
        least.sum(axis=0) - up(error * np.abs(least).sum(axis=0), 0),
        most.sum(axis=0) + up(error * np.abs(most).sum(axis=0), 0),
    )
