"""The true model or the candidate as the float arrays that the searches and the bounds work on."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.linalg import matrix_balance
from scipy.sparse.csgraph import connected_components

from exactpsr import limits
from exactpsr.algebra.intervals import EPSILON, Intervals, up
from exactpsr.algebra.matrices import Matrix, dense
from exactpsr.algebra.sparse import Floats, Indices
from exactpsr.errors import ModelError
from exactpsr.model.dynamics import Dynamics
from exactpsr.model.floats import rounded_paths, rounded_vector
from exactpsr.model.system import LinearSystem

# Below this share of non-zero entries, sparse products beat BLAS.
_SPARSE_SHARE = 0.08
_SMALL_ENTRIES = 20_000
_UNEVEN_BITS = 10


@dataclass(frozen=True, eq=False)
class IntervalModel:
    """`operators` has one square block for each letter, stacked downwards.

    An exact model's entries were rounded, and `radius` bounds by how much. It is None for a float model.
    """

    start: Intervals
    operators: Matrix
    radius: Matrix | None
    final: Intervals
    observations: int

    @classmethod
    def of_arrays(cls, initial: Floats, operators: Floats, final: Floats) -> IntervalModel:
        stacked = _stored(operators.reshape(-1, len(initial)))
        return cls(
            Intervals.exact(initial[None]), stacked, None, Intervals.exact(final[:, None]), operators.shape[1]
        )

    @classmethod
    def of_system(cls, system: LinearSystem) -> IntervalModel:
        rows = len(system.alphabet) * len(system.states)
        limits.require(rows, limits.TABLE_ENTRIES, f"operator rows in {system.name}")
        entries = sum(map(_count_paths, system.dynamics))
        limits.require(entries, limits.TABLE_ENTRIES, f"non-zero operator entries in {system.name}")
        try:
            return cls._rounded(system)
        except OverflowError:
            raise ModelError(f"{system.name} has an entry that is too large for a float") from None

    @classmethod
    def _rounded(cls, system: LinearSystem) -> IntervalModel:
        size, count = len(system.states), len(system.observations)
        parts = []
        for action, dynamics in enumerate(system.dynamics):
            observations, states, targets, chances = rounded_paths(dynamics)
            parts.append(((action * count + observations) * size + states, targets, chances))
        rows, columns, chances = map(np.concatenate, zip(*parts, strict=True))
        # Two entries and their product are rounded, and then paths through several arrivals are added.
        roundings = 3 + max(int(np.bincount(each.targets).max()) for each in system.dynamics)
        operators, radius = (
            _stored(sparse.csr_array((values, (rows, columns)), shape=(len(system.alphabet) * size, size)))
            for values in (chances, up(roundings * EPSILON * np.abs(chances), roundings))
        )
        start, final = (rounded_vector(vector, size)[None] for vector in (system.start, system.final))
        start_intervals, final_intervals = (
            Intervals(each, up(EPSILON * np.abs(each), 1)) for each in (start, final)
        )
        return cls(start_intervals, operators, radius, final_intervals.T, count)

    @property
    def size(self) -> int:
        return int(self.operators.shape[1])

    @property
    def letters(self) -> int:
        return int(self.operators.shape[0] // self.size)

    @property
    def actions(self) -> int:
        return self.letters // self.observations

    @property
    def work(self) -> int:
        """About how many BLAS multiplications one vector costs, with all the operators."""
        if not isinstance(self.operators, np.ndarray):
            return int(self.operators.nnz / _SPARSE_SHARE) + 20 * self.letters * self.size
        return self.letters * self.size * (self.size + 20)

    @property
    def in_paper_form(self) -> bool:
        """Whether the last dimension only reports a step's probability: nothing leaves it but the end."""
        final, last_rows = self.final.middle[:, 0], self.spread[self.size - 1 :: self.size]
        return bool(self.size > 1 and final[-1] == 1 and not final[:-1].any() and last_rows.sum() == 0)

    def reordered(self, letters: Indices) -> IntervalModel:
        """The same float model with the operators of `letters`, in that order."""
        if np.array_equal(letters, np.arange(self.letters)):
            return self
        rows = (self.size * letters[:, None] + np.arange(self.size)).ravel()
        return replace(self, operators=self.operators[rows])

    @cached_property
    def transposed(self) -> IntervalModel:
        """The same sequences read backwards, so that its histories are this model's tests."""
        radius = None if self.radius is None else self._each_transposed(self.radius)
        operators = self._each_transposed(self.operators)
        return IntervalModel(self.final.T, operators, radius, self.start.T, self.observations)

    @cached_property
    def step_vectors(self) -> Floats:
        """For each letter, the vector that gives its probability: the paper's `m_ao`."""
        return self.before(self.final.middle)[:, :, 0]

    def before(self, columns: Floats) -> Floats:
        """Each operator times `columns`, with the letter as the first axis."""
        products: Floats = self.operators @ columns
        return products.reshape(self.letters, self.size, -1)

    def after(self, rows: Floats) -> Floats:
        """`rows` times each operator, with the letter as the first axis."""
        return self.transposed.before(rows.T).transpose(0, 2, 1)

    def advance(self, rows: Floats, letters: Indices) -> Floats:
        """Each row times the operator of its own letter."""
        return dense(self._placed(rows[:, None], letters[:, None]) @ self.operators)

    def sum_ahead(self, rows: Intervals, letters: Indices) -> Intervals:
        """For each `i`, the sum over `j` of `rows[i, j]` times the operator of `letters[i, j]`."""
        terms = letters.shape[1] * self.size
        uncertainty = up((terms + 1) * EPSILON * np.abs(rows.middle) + rows.radius, 2)
        radius = dense(self._placed(uncertainty, letters) @ self._absolute)
        if self.radius is not None:
            radius += dense(self._placed(rows.magnitude, letters) @ self.radius)
        return Intervals(dense(self._placed(rows.middle, letters) @ self.operators), up(radius, terms + 1))

    def times(self, letter: int, columns: Intervals) -> Intervals:
        """One operator times `columns`."""
        rows = self._rows(letter)
        operator = self.operators[rows]
        terms = int((operator != 0).sum(axis=1).max())
        radius = abs(operator) @ up((terms + 1) * EPSILON * np.abs(columns.middle) + columns.radius, 2)
        if self.radius is not None:
            radius += self.radius[rows] @ columns.magnitude
        return Intervals(operator @ columns.middle, up(radius, self.size + 1))

    def block(self, letter: int) -> tuple[Indices, Floats]:
        """The columns of one operator that are not zero, and their entries. A memory-PSR has few."""
        operator = self.operators[self._rows(letter)]
        columns = np.flatnonzero((operator != 0).sum(axis=0))
        return columns, dense(operator[:, columns])

    def block_intervals(self, letter: int) -> tuple[Indices, Intervals]:
        """Like `block`, with the radius. An entry that was rounded to zero counts too."""
        if self.radius is None:
            columns, block = self.block(letter)
            return columns, Intervals.exact(block)
        middle, radius = (matrix[self._rows(letter)] for matrix in (self.operators, self.radius))
        columns = np.flatnonzero((radius != 0).sum(axis=0))
        return columns, Intervals(dense(middle[:, columns]), dense(radius[:, columns]))

    @cached_property
    def spread(self) -> Matrix:
        """For each action, stacked downwards, the sum of its operators' absolute values plus their radii.

        Each term has been rounded up to `observations` times.
        """
        sizes = self._absolute if self.radius is None else self._absolute + self.radius
        rows = np.arange(self.letters * self.size)
        sums = rows // (self.observations * self.size) * self.size + rows % self.size
        return _stored(sparse.csr_array((np.ones(len(rows)), (sums, rows))) @ sizes)

    def minus(self, other: IntervalModel) -> IntervalModel:
        """Both models side by side, giving the difference of their probabilities."""
        size, sides = self.size + other.size, ((self, 0), (other, self.size))

        def joined(matrices: tuple[Matrix | None, ...]) -> Matrix:
            parts = []
            for matrix, (side, offset) in zip(matrices, sides, strict=True):
                if matrix is not None:
                    cells = sparse.coo_array(matrix)
                    letters, rows = np.divmod(cells.row.astype(np.int64), side.size)
                    parts.append((cells.data, letters * size + rows + offset, cells.col + offset))
            values, rows, columns = map(np.concatenate, zip(*parts, strict=True))
            return _stored(sparse.csr_array((values, (rows, columns)), shape=(self.letters * size, size)))

        start = Intervals.stack(self.start.T, other.start.T).T
        final = Intervals.stack(self.final, Intervals(-other.final.middle, other.final.radius))
        operators, radius = joined((self.operators, other.operators)), joined((self.radius, other.radius))
        return IntervalModel(start, operators, radius, final, self.observations)

    @cached_property
    def trimmed(self) -> IntervalModel:
        """A candidate without the dimensions that its zeros cut off from the start or from the end, and
        with the others in comparable units. Its probabilities are exactly the same."""
        if self.radius is not None:
            return self
        size, cells = self.size, sparse.coo_array(self.spread)
        links = sparse.csr_array((cells.data, (cells.row % size, cells.col)), (size, size))
        # One more node leads to the start and from the end, so what matters shares a cycle with it.
        ends = (sparse.csr_array(np.abs(vector.middle)) for vector in (self.start, self.final))
        loop: Matrix = sparse.block_array([[None, next(ends)], [next(ends), links]], format="csr")
        _, parts = connected_components(loop != 0, connection="strong")
        kept = np.flatnonzero(parts[1:] == parts[0])
        if not len(kept):
            return self
        nodes = np.append(0, kept + 1)
        _, (units, _) = matrix_balance(
            np.nan_to_num(dense(loop[nodes][:, nodes])), permute=False, separate=True
        )
        live = self if len(kept) == size else self._restricted(kept)
        shifts = np.frexp(units[1:])[1] - np.frexp(units[0])[1]
        return live.rescaled(shifts) if shifts.max(initial=0) - shifts.min(initial=0) > _UNEVEN_BITS else live

    def _restricted(self, kept: Indices) -> IntervalModel:
        rows = (self.size * np.arange(self.letters)[:, None] + kept).ravel()
        operators = _stored(self.operators[rows][:, kept])
        return IntervalModel(self.start[:, kept], operators, None, self.final[kept], self.observations)

    def rescaled(self, shifts: Indices) -> IntervalModel:
        """With each coordinate times a power of two, unless an entry would leave the range of floats."""
        cells = sparse.coo_array(self.operators)
        parts = self.start.middle, cells.data, self.final.middle
        powers = shifts, shifts[cells.col] - shifts[cells.row % self.size], -shifts[:, None]
        start, entries, final = scaled = list(map(np.ldexp, parts, powers))
        if not all(
            np.array_equal(np.ldexp(new, -power), old)
            for old, new, power in zip(parts, scaled, powers, strict=True)
        ):
            return self
        operators = _stored(sparse.csr_array((entries, (cells.row, cells.col)), cells.shape))
        return IntervalModel(
            Intervals.exact(start), operators, None, Intervals.exact(final), self.observations
        )

    @cached_property
    def _absolute(self) -> Matrix:
        return abs(self.operators)

    def _rows(self, letter: int) -> slice:
        return slice(letter * self.size, (letter + 1) * self.size)

    def _placed(self, rows: Floats, letters: Indices) -> Matrix:
        columns = (self.size * letters[:, :, None] + np.arange(self.size)).ravel()
        firsts = np.arange(len(rows) + 1) * rows[0].size
        return sparse.csr_array((rows.ravel(), columns, firsts), (len(rows), self.letters * self.size))

    def _each_transposed(self, matrix: Matrix) -> Matrix:
        if isinstance(matrix, np.ndarray):
            return matrix.reshape(-1, self.size, self.size).transpose(0, 2, 1).reshape(matrix.shape)
        cells = matrix.tocoo()
        columns = cells.row % self.size
        return sparse.csr_array((cells.data, (cells.row - columns + cells.col, columns)), matrix.shape)


def _count_paths(dynamics: Dynamics) -> int:
    emitted = np.bincount(dynamics.emissions.rows, minlength=len(dynamics.targets))
    return int(emitted[dynamics.transitions.columns].sum())


def _stored(matrix: Matrix) -> Matrix:
    entries = matrix.shape[0] * matrix.shape[1]
    filled = np.count_nonzero(matrix) if isinstance(matrix, np.ndarray) else matrix.nnz
    is_sparse = entries > _SMALL_ENTRIES and filled < _SPARSE_SHARE * entries
    return sparse.csr_array(matrix) if is_sparse else dense(matrix)
