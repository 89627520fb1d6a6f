"""The true model in the coordinates that a candidate is matched with: its own states, or as few as can be."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from exactpsr.algebra.pivoting import pivot_rows
from exactpsr.algebra.sparse import Floats
from exactpsr.model.float_process import ExplicitProcess, FloatProcess
from exactpsr.structure.decomposition import Decomposition
from exactpsr.verification.bounds.upper import FloatSubspace
from exactpsr.verification.judgements import ReducedModel


@dataclass(frozen=True, eq=False)
class Realisation:
    """A `process` that gives the true model's probabilities, in the state `belief @ to_coordinates`."""

    process: ExplicitProcess
    to_coordinates: Floats
    # A vector over the true model's states for each coordinate.
    to_beliefs: Floats
    # Columns that give zero on every belief that a history reaches.
    excluded: Floats

    @classmethod
    def whole(cls, model: ExplicitProcess) -> Realisation:
        """The model in its own states."""
        identity = np.eye(model.size)
        return cls(model, identity, identity, np.zeros((model.size, 0)))

    @classmethod
    def minimal(cls, model: ExplicitProcess, spaces: Decomposition) -> Realisation:
        """The model in as many orthonormal coordinates as its rank."""
        if spaces.rank == model.size:
            return cls.whole(model)
        # First the outcome vectors' span, and within it the histories' span and what is orthogonal to that.
        outcomes, triangle = np.linalg.qr(spaces.outcomes.basis.rounded().T)
        histories = np.linalg.solve(triangle.T, spaces.history_space.basis.rounded().T)
        basis, excluded = np.hsplit(outcomes @ np.linalg.qr(histories, mode="complete")[0], [spaces.rank])
        operators = model.operators.projected(basis.T, basis).reshape(-1, spaces.rank)
        process = FloatProcess(
            model.start @ basis, model.operators.with_entries(operators), model.final @ basis
        )
        return cls(process, basis, basis.T, excluded)

    def of_original(self, reduced: ReducedModel, size: int) -> Realisation:
        """This realisation of a reduced model, as one of the rounded model of `size` states behind it."""
        weights, to_beliefs = (
            np.zeros((size, len(reduced.representatives))),
            np.zeros((self.process.size, size)),
        )
        weights[reduced.states] = reduced.weights
        to_beliefs[:, reduced.representatives] = self.to_beliefs
        return Realisation(self.process, weights @ self.to_coordinates, to_beliefs, weights @ self.excluded)

    @cached_property
    def beliefs(self) -> FloatSubspace:
        """Where the beliefs stay."""
        return annihilator(self.excluded)


def annihilator(columns: Floats) -> FloatSubspace:
    """The row vectors that give zero on each of some independent columns."""
    size, count = columns.shape
    if not count:
        return FloatSubspace.whole(size)
    tied = pivot_rows(columns, count)
    free = np.setdiff1d(np.arange(size), tied)
    return FloatSubspace(
        free, tied, np.asarray(-np.linalg.solve(columns[tied].T, columns[free].T).T, np.float64)
    )
