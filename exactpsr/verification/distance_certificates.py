"""Certificates for verdicts on a distance. Exact arithmetic is slow, so they are made only when asked for.

A refutation needs one sequence whose own error is past the tolerance. A verification needs a map from hidden
states to the candidate's states that nearly commutes with every step (proofs/rounding.md, section 1).
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from flint import fmpq, fmpq_mat
from scipy import sparse

from exactpsr.algebra.matrices import Matrix, dense
from exactpsr.algebra.sparse import SparseMatrix, exact_value
from exactpsr.certificate import checker, encoding, fast
from exactpsr.model.alphabet import Word, numbered
from exactpsr.model.dynamics import Dynamics
from exactpsr.model.system import LinearSystem
from exactpsr.progress import announce
from exactpsr.verification.bounds.interval_model import IntervalModel
from exactpsr.verification.search.alignment import leading_rows

# A certificate spells out every entry of the candidate.
MOST_ENTRIES = 1_000_000
# The exact inverse of a map of k dimensions has numbers of k words. This bounds the products with those.
_MOST_WORK = 300_000_000


@dataclass(frozen=True, eq=False)
class DistanceClaim:
    """A verdict with what may prove it: a `sequence` if it is refuted, and an `embedding` if verified.

    `candidate` has its steps in the system's order.
    """

    system: LinearSystem
    candidate: LinearSystem | IntervalModel
    horizon: int
    tolerance: fmpq
    sequence: Word | None = None
    embedding: Matrix | None = None

    def certificate(self) -> encoding.Record | None:
        """The certificate, if the checker accepts it."""
        evidence: encoding.Record
        if self.sequence is not None:
            verdict, evidence = "refuted", {"sequence": self.system.alphabet.spell(self.sequence)}
        elif (placement := self._placement()) is not None:
            maps = {"embedding": _exactly(self.embedding), "placement": placement}
            verdict, evidence = "verified", {key: encoding.matrix(each) for key, each in maps.items()}
        else:
            return None
        certificate = encoding.header("distance") | {
            "verdict": verdict,
            "horizon": self.horizon,
            "tolerance": encoding.number(self.tolerance),
            "model": encoding.model(self.system),
            "candidate": encoding.model(self._exact_candidate()),
            "evidence": evidence,
        }
        announce("checking the certificate")
        try:
            fast.check(certificate)
        except checker.RefusedError:
            return None  # the checker's bound is simpler than ours, and so may be past the tolerance
        return certificate

    def _placement(self) -> SparseMatrix | None:
        """An exact left inverse of the embedding, from some of its rows."""
        embedding = dense(self.embedding)
        size, rank = embedding.shape
        states = leading_rows(embedding, rank)
        square = embedding[states]
        if np.array_equal(square @ square.T, np.eye(rank)) and np.count_nonzero(square) == rank:
            inverse = _exactly(square.T)
        elif len(self.system.alphabet) * size * rank**3 > _MOST_WORK or len(states) < rank:
            return None
        else:
            exact = fmpq_mat([[exact_value(entry) for entry in row] for row in square.tolist()])
            if exact.rank() < rank:
                return None
            inverse = SparseMatrix.from_rows([dict(enumerate(row)) for row in exact.inv().tolist()], rank)
        return SparseMatrix.from_codes(
            (rank, size), inverse.rows, states[inverse.columns], inverse.codes, inverse.values
        )

    def _exact_candidate(self) -> LinearSystem:
        """The candidate as an exact system, with each float at its exact value."""
        if isinstance(floats := self.candidate, LinearSystem):
            return floats
        size, count = floats.size, floats.observations
        steps = [
            _exactly(floats.operators[first : first + size])
            for first in range(0, floats.letters * size, size)
        ]
        dynamics = (
            Dynamics.from_operators(steps[first : first + count]) for first in range(0, len(steps), count)
        )
        start, final = (_exactly(row).by_row[0] for row in (floats.start.middle, floats.final.middle.T))
        return replace(self.system, states=numbered(size), start=start, dynamics=tuple(dynamics), final=final)


def _exactly(matrix: Matrix) -> SparseMatrix:
    """A matrix of floats, at their exact values."""
    cells = sparse.coo_array(matrix)
    values, codes = np.unique(cells.data, return_inverse=True)
    exact = [exact_value(value) for value in values.tolist()]
    return SparseMatrix.from_codes(cells.shape, cells.row, cells.col, codes, exact)
