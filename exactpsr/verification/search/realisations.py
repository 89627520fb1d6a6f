"""The true model in the coordinates that a candidate is matched with: its own states, or as few as can be.

A *candidate* is a model that is compared with the true one. To bound their distance, a linear map is sought
from the true model's coordinates to the candidate's.
"""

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
    """The true model in other coordinates, with the maps between those and its beliefs.

    `process` gives the true model's probabilities when it is in the state `belief @ to_coordinates`.
    """

    process: ExplicitProcess
    # States × coordinates.
    to_coordinates: Floats
    # Coordinates × states: for each coordinate, a vector over the true model's states that maps to it.
    to_beliefs: Floats
    # States × unreached directions: columns that give zero on every belief that a history reaches.
    excluded: Floats

    @classmethod
    def whole(cls, model: ExplicitProcess) -> Realisation:
        """The model in its own states."""
        identity = np.eye(model.size)
        return cls(model, identity, identity, np.zeros((model.size, 0)))

    @classmethod
    def minimal(cls, model: ExplicitProcess, spaces: Decomposition) -> Realisation:
        """The model in as many orthonormal coordinates as its rank. `spaces` is its exact analysis.

        Tests see only the part of a belief that lies in the span of their outcome vectors. Within that span,
        the directions that histories reach become the coordinates, and the others are `excluded`.
        """
        if spaces.rank == model.size:
            return cls.whole(model)
        outcomes, triangle = np.linalg.qr(spaces.outcomes.basis.rounded().T)
        # `history_space` has the histories' products with the exact outcome vectors. Turn those into products
        # with `outcomes`, which are orthonormal columns of the same span.
        histories = np.linalg.solve(triangle.T, spaces.history_space.basis.rounded().T)
        # A complete QR begins with columns that span the histories, and ends with those orthogonal to them.
        rotation, _ = np.linalg.qr(histories, mode="complete")
        basis, excluded = np.hsplit(outcomes @ rotation, [spaces.rank])
        operators = model.operators.projected(basis.T, basis).reshape(-1, spaces.rank)
        process = FloatProcess(
            model.start @ basis, model.operators.with_entries(operators), model.final @ basis
        )
        return cls(process, basis, basis.T, excluded)

    def of_original(self, reduced: ReducedModel, size: int) -> Realisation:
        """Turn this realisation of `reduced.system` into one of the rounded model, which has `size` states.

        The *reduced* model is a smaller, exact one. Its states are some of the rounded model's, the
        *representatives*, of which the others are mixtures. So `process` stays, and only the maps change: a
        belief first becomes a mixture of the representatives, and each of those maps back to itself.
        """
        weights = np.zeros((size, len(reduced.representatives)))
        weights[reduced.states] = reduced.weights
        to_beliefs = np.zeros((self.process.size, size))
        to_beliefs[:, reduced.representatives] = self.to_beliefs
        return Realisation(self.process, weights @ self.to_coordinates, to_beliefs, weights @ self.excluded)

    @cached_property
    def beliefs(self) -> FloatSubspace:
        """A subspace that holds every belief that a history reaches."""
        return annihilator(self.excluded)


def annihilator(columns: Floats) -> FloatSubspace:
    """The row vectors that give zero on each of some independent columns."""
    size, count = columns.shape
    if not count:
        return FloatSubspace.whole(size)
    # `x @ columns = 0` is one equation for each column, which fixes as many entries of x from the others.
    tied = pivot_rows(columns, count)
    free = np.setdiff1d(np.arange(size), tied)
    # Free × tied: `x[tied] = x[free] @ ties`.
    ties = -np.linalg.solve(columns[tied].T, columns[free].T).T
    return FloatSubspace(free, tied, np.asarray(ties, np.float64))
