"""A model in floats with a radius for each entry (proofs/float-bounds.md, section 1).

A *letter* is an action with an observation, numbered `action × observations + observation`. Each has one
operator, and `operators.stacked` holds them one below the other, as (letters × size) × size.

That matrix may be sparse, so its products cannot use `Intervals`, which are dense and allow for their own
rounding. Rounding is instead allowed for in three places here: `of_system`, `absolute_step` and `_product`.
They use two tools:

- one rounding changes a number by at most half of `EPSILON` times its size;
- `up(x, n)` is an upper bound on a sum of non-negative terms that floats gave as `x`, if no term was rounded
  more than `n` times.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from exactpsr import limits
from exactpsr.algebra.intervals import EPSILON, Intervals, UpperBounds, up
from exactpsr.algebra.matrices import Matrix, dense, used_columns
from exactpsr.algebra.sparse import Floats, Indices
from exactpsr.errors import ModelError
from exactpsr.model.float_operators import ExplicitOperators
from exactpsr.model.float_process import ExplicitProcess, FloatProcess
from exactpsr.model.floats import rounded_paths, rounded_vector
from exactpsr.model.system import LinearSystem
from exactpsr.verification.bounds.trimming import trimmed


@dataclass(frozen=True, eq=False)
class IntervalModel:
    """A model whose every entry is known to lie in an interval.

    `middle` holds the intervals' centres and `radius` their half-widths, in the same layout. A model that was
    given in floats is exactly its `middle`, and has no `radius`.
    """

    middle: ExplicitProcess
    radius: ExplicitProcess | None = None

    @classmethod
    def of_system(cls, system: LinearSystem) -> IntervalModel:
        """An exact system rounded to floats, with radii that cover the rounding."""
        rows = len(system.alphabet) * len(system.states)
        limits.require(rows, limits.TABLE_ENTRIES, f"operator rows in {system.name}")
        entries = sum(dynamics.path_count for dynamics in system.dynamics)
        limits.require(entries, limits.TABLE_ENTRIES, f"non-zero operator entries in {system.name}")
        try:
            start, final = (rounded_vector(each, len(system.states)) for each in (system.start, system.final))
            operators, errors = _rounded_operators(system)
        except OverflowError:
            raise ModelError(f"{system.name} has an entry that is too large for a float") from None
        radius = FloatProcess(up(EPSILON * np.abs(start), 1), errors, up(EPSILON * np.abs(final), 1))
        return cls(FloatProcess(start, operators, final), radius)

    @property
    def size(self) -> int:
        return self.middle.size

    @property
    def operators(self) -> ExplicitOperators:
        """The middles of the operators."""
        return self.middle.operators

    @cached_property
    def radii(self) -> ExplicitProcess:
        """`radius`, or zeros if there is none."""
        zeros, no_entries = np.zeros(self.size), sparse.csr_array(self.operators.stacked.shape)
        return self.radius or FloatProcess(zeros, self.operators.with_entries(no_entries), zeros)

    @cached_property
    def start(self) -> Intervals:
        """The start vector, as a matrix of one row."""
        return Intervals(self.middle.start, self.radii.start)[None]

    @cached_property
    def final(self) -> Intervals:
        """The final vector, as a matrix of one column."""
        return Intervals(self.middle.final, self.radii.final)[:, None]

    @cached_property
    def magnitudes(self) -> ExplicitOperators:
        """The absolute values of the operators plus their radii. Each has been rounded once, maybe down."""
        return self.operators.with_entries(abs(self.operators.stacked) + self.radii.operators.stacked)

    @cached_property
    def summed_magnitudes(self) -> Matrix:
        """For each action, one below the other, the sum of `magnitudes` over the observations.

        For a POMDP these are its transition matrices. An entry is zero only if it is exactly zero in all
        the action's true operators.
        """
        rows = np.arange(self.operators.stacked.shape[0])
        letters, states = np.divmod(rows, self.size)
        row_of_sum = letters // self.operators.observations * self.size + states
        adding = sparse.csr_array((np.ones(len(rows)), (row_of_sum, rows)))
        return self.operators.with_entries(adding @ self.magnitudes.stacked).stacked

    @cached_property
    def longest_row(self) -> int:
        """The most entries that may be non-zero in one row of one operator."""
        return int((self.magnitudes.stacked != 0).sum(axis=1).max())

    @cached_property
    def in_paper_form(self) -> bool:
        """Whether the last dimension only reports a step's probability, as `FloatSystem.from_paper` arranges.

        The final vector then reads that dimension alone, and its row is zero in every operator.
        """
        final, last_rows = self.middle.final, self.summed_magnitudes[self.size - 1 :: self.size]
        return bool(self.size > 1 and final[-1] == 1 and not final[:-1].any() and last_rows.sum() == 0)

    @cached_property
    def trimmed(self) -> IntervalModel:
        """The model without dimensions that affect no probability, and with the rest on comparable scales.

        Every probability stays the same, and bounds get tighter. A model with radii is returned unchanged.
        """
        if self.radius:
            return self
        process = trimmed(self.middle, self.summed_magnitudes)
        return self if process is self.middle else IntervalModel(process)

    def used_columns(self, letters: range) -> tuple[Indices, Intervals]:
        """The columns in which some operator of these letters may be non-zero, and the entries in them.

        The entries are letters × size × columns. An entry that was rounded to zero counts as non-zero.
        """
        columns = used_columns(self.magnitudes.rows_of(letters))
        middle, radius = (
            dense(operators.rows_of(letters)[:, columns]).reshape(len(letters), self.size, len(columns))
            for operators in (self.operators, self.radii.operators)
        )
        return columns, Intervals(middle, radius)

    def absolute_step(self, column: UpperBounds) -> UpperBounds:
        """For each action, the sum over the observations of `|operator| @ column`, as actions × states."""
        # A term is rounded in `magnitudes`, in the sum over the observations, and in the product.
        roundings = self.operators.observations + self.size
        return UpperBounds(up(self.summed_magnitudes @ column.values, roundings).reshape(-1, self.size))

    def times(self, letters: range, columns: Intervals) -> Intervals:
        """The operator of each of these letters times `columns`, as letters × size × columns."""

        def multiply(operators: ExplicitOperators, vectors: Floats) -> Floats:
            products: Floats = operators.rows_of(letters) @ vectors
            return products.reshape(len(letters), *vectors.shape)

        return self._product(multiply, columns, self.longest_row)

    def backward_sums(self, rows: Intervals, letters: Indices) -> Intervals:
        """For each `i`, the sum over `j` of the operator of `letters[i, j]` times the vector `rows[i, j]`."""

        def multiply(operators: ExplicitOperators, vectors: Floats) -> Floats:
            return operators.transposed.forward_sums(vectors, letters)

        return self._product(multiply, rows, letters.shape[1] * self.longest_row)

    def _product(
        self, multiply: Callable[[ExplicitOperators, Floats], Floats], vectors: Intervals, terms: int
    ) -> Intervals:
        """Intervals that hold `multiply(operators, vectors)` for the true operators and vectors.

        No entry of that product may be a sum of more than `terms` non-zero terms.
        """
        # For operators A ± R and vectors x ± r, the product is within (|A| + R) r + R |x| of A x.
        # The rounding of the sums counts as more uncertainty in the vectors, and so is added to r.
        uncertainty = up((terms + 1) * EPSILON * np.abs(vectors.middle) + vectors.radius, 2)
        radius = multiply(self.magnitudes, uncertainty)
        if self.radius:
            radius += multiply(self.radius.operators, np.abs(vectors.middle))
        return Intervals(multiply(self.operators, vectors.middle), up(radius, terms + 2))

    def minus(self, other: IntervalModel) -> IntervalModel:
        """Both models side by side, giving the difference of their probabilities."""
        negated = FloatProcess(other.middle.start, other.operators, -other.middle.final)
        return IntervalModel(_side_by_side(self.middle, negated), _side_by_side(self.radii, other.radii))


def _rounded_operators(system: LinearSystem) -> tuple[ExplicitOperators, ExplicitOperators]:
    """The operators in floats, and a bound on the error of each entry.

    An exact entry is a sum over *paths*, each a transition's chance times an emission's. In an ordinary POMDP
    there is one, `T(s'|s,a) O(o|a,s')`. Other systems may have several that end in the same state.
    """
    size, actions, observations = len(system.states), len(system.actions), len(system.observations)
    parts = []
    for action, dynamics in enumerate(system.dynamics):
        emitted, states, targets, chances = rounded_paths(dynamics)
        parts.append(((action * observations + emitted) * size + states, targets, chances))
    rows, columns, chances = map(np.concatenate, zip(*parts, strict=True))

    def summed(terms: Floats) -> ExplicitOperators:
        """The operators with each path's term added to its cell."""
        stacked = sparse.csr_array((terms, (rows, columns)), shape=(actions * observations * size, size))
        # `with_entries` chooses between dense and sparse storage.
        return ExplicitOperators(stacked, size, actions, observations).with_entries(stacked)

    # Two entries and their product are rounded, and then the paths into one state are added.
    roundings = 3 + max(int(np.bincount(each.targets).max()) for each in system.dynamics)
    return summed(chances), summed(up(roundings * EPSILON * np.abs(chances), roundings))


def _side_by_side(first: ExplicitProcess, second: ExplicitProcess) -> ExplicitProcess:
    """The process whose states are those of both, and whose probabilities are the sums of theirs."""
    both = sparse.block_diag([sparse.csr_array(each.operators.stacked) for each in (first, second)], "csr")
    # The rows of `both` are all of the first's and then all of the second's. Each letter's belong together.
    letters = np.concatenate([np.repeat(each.operators.letters, each.size) for each in (first, second)])
    operators = first.operators.with_entries(both[np.argsort(letters, kind="stable")])
    return FloatProcess(np.append(first.start, second.start), operators, np.append(first.final, second.final))
