"""Certificates for verdicts on a distance. Exact arithmetic is slow, so they are made only when asked for.

The *distance* between a model and a *candidate* is the largest sum of the candidate's absolute errors over
all sequences of one length up to the horizon, under any policy.

A refutation needs one sequence whose own error is past the tolerance. A verification needs a map from hidden
states to the candidate's states that nearly commutes with every step (proofs/rounding.md, section 1).
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from flint import fmpq, fmpq_mat
from scipy import sparse

from exactpsr.algebra.matrices import Matrix, dense
from exactpsr.algebra.pivoting import pivot_rows
from exactpsr.algebra.sparse import Floats, SparseMatrix, exact_value
from exactpsr.certificate import checker, encoding, fast
from exactpsr.model.alphabet import Word, numbered
from exactpsr.model.dynamics import Dynamics
from exactpsr.model.float_process import ExplicitProcess
from exactpsr.model.system import LinearSystem
from exactpsr.progress import announce

# A certificate spells out every entry of the candidate, in some 40 characters each.
MAX_CERTIFIED_ENTRIES = 1_000_000
# The exact inverse of a map of k dimensions has k² numbers of k machine words each. This bounds
# actions × observations × states × k³, which estimates the word operations in the checker's products with
# that inverse.
_MAX_CHECKING_WORK = 300_000_000


@dataclass(frozen=True, eq=False)
class DistanceClaim:
    """What a verdict on a distance is about. `candidate` has its steps in the system's order."""

    system: LinearSystem
    candidate: LinearSystem | ExplicitProcess
    horizon: int
    tolerance: fmpq

    def refutation(self, sequence: Word) -> encoding.Record | None:
        """The certificate that this sequence is off by more than the tolerance, or None if it is refused."""
        return self._certificate("refuted", {"sequence": self.system.alphabet.spell(sequence)})

    def verification(self, embedding: Matrix) -> encoding.Record | None:
        """The certificate that the distance is within the tolerance, or None if none is accepted.

        `embedding`, hidden states × dimensions, takes beliefs to the candidate's states. The checker also
        needs a way back, the *placement*, which takes each of the candidate's states to a vector over the
        hidden ones.
        """
        if (placement := self._left_inverse(dense(embedding))) is None:
            return None
        evidence = {
            "embedding": encoding.matrix(_exactly(embedding)),
            "placement": encoding.matrix(placement),
        }
        return self._certificate("verified", evidence)

    def _certificate(self, verdict: str, evidence: encoding.Record) -> encoding.Record | None:
        """The certificate of a verdict with this evidence, or None if the checker refuses it."""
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

    def _left_inverse(self, embedding: Floats) -> SparseMatrix | None:
        """An exact left inverse, as dimensions × states, unless there is none or it is too long to check.

        It is the inverse of as many well-separated rows as there are columns, with zeros at the other states.
        """
        size, rank = embedding.shape
        states = pivot_rows(embedding, rank)
        square = embedding[states]
        is_permutation = np.array_equal(square @ square.T, np.eye(rank)) and np.count_nonzero(square) == rank
        if is_permutation:  # up to signs, so its inverse is its transpose
            inverse = _exactly(square.T)
        elif len(self.system.alphabet) * size * rank**3 > _MAX_CHECKING_WORK:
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
        if isinstance(self.candidate, LinearSystem):
            return self.candidate
        floats, operators = self.candidate, self.candidate.operators
        # Each step's matrix, by action and then by observation.
        steps = [_exactly(operators.rows_of(range(letter, letter + 1))) for letter in operators.letters]
        dynamics = [
            Dynamics.from_operators(steps[first : first + operators.observations])
            for first in range(0, len(steps), operators.observations)
        ]
        start, final = (_exactly(vector[None]).by_row[0] for vector in (floats.start, floats.final))
        states = numbered(floats.size)
        return replace(self.system, states=states, start=start, dynamics=tuple(dynamics), final=final)


def _exactly(matrix: Matrix) -> SparseMatrix:
    """A matrix of floats, at their exact values."""
    cells = sparse.coo_array(matrix)
    values, codes = np.unique(cells.data, return_inverse=True)
    exact = [exact_value(value) for value in values.tolist()]
    return SparseMatrix.from_codes(cells.shape, cells.row, cells.col, codes, exact)
