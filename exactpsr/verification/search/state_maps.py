"""Find the matrix `X` that takes the states of a `source` model to those of a `target` model.

If both are the same process, stepping and then mapping is the same as mapping and then stepping: `A X = X M`
for each letter, where `A` is the source's operator and `M` the target's. `followed_map` is quick, and
`fitted_map` refines a guess.
"""

import numpy as np
from scipy.sparse.linalg import LinearOperator, lsqr

from exactpsr.algebra.matrices import dense
from exactpsr.algebra.sparse import Floats
from exactpsr.model.float_operators import ExplicitOperators
from exactpsr.model.float_process import ExplicitProcess

# A direction that is weaker than this, among states of size 1, is the rounding of a few hundred products.
MIN_STRENGTH = 1e-13
# Directions below this share of the strongest wait, since a later step may reach them with less noise.
_MIN_SHARE_OF_STRONGEST = 0.2
# The most multiplications, which take some ten seconds, and the most iterations of a least-squares fit.
_FIT_WORK, _FIT_ITERATIONS = 6e10, 3_000


def followed_map(
    source: ExplicitProcess, target: ExplicitProcess, min_strength: float = MIN_STRENGTH
) -> Floats:
    """Run both models in step, and map what `source` reaches to what `target` then holds.

    This is Arnoldi's method on `source`, with every combination applied to `target` as well. A direction's
    *strength* is its singular value among the states that have been reached but are not yet in the basis.
    The search ends when none is stronger than `min_strength`.
    """
    # Orthonormal states of `source`, of which the first `found` are known, and their partners in `target`.
    basis, partners, found = np.zeros((source.size, source.size)), np.zeros((source.size, target.size)), 0
    # States of `source` that are orthogonal to those, and their partners.
    ours, theirs = source.start[None], target.start[None]
    while found < source.size:
        mixing, strengths, directions = np.linalg.svd(ours, full_matrices=False)
        strengths = strengths[: source.size - found]
        if not strengths[0] > min_strength:
            break
        # The first `strong` directions join the basis, and the others up to `kept` wait.
        strong = np.count_nonzero(strengths >= _MIN_SHARE_OF_STRONGEST * strengths[0])
        kept = np.count_nonzero(strengths >= _MIN_SHARE_OF_STRONGEST * min_strength)
        theirs = mixing.T[:kept] @ theirs
        new = slice(found, found + strong)
        basis[new], partners[new] = directions[:strong], theirs[:strong] / strengths[:strong, None]
        found += int(strong)

        waiting = directions[strong:kept] * strengths[strong:kept, None]
        ours = np.vstack([waiting, source.operators.forward(basis[new]).reshape(-1, source.size)])
        theirs = np.vstack(
            [theirs[strong:], target.operators.forward(partners[new]).reshape(-1, target.size)]
        )
        for _ in range(2):  # one projection leaves the rounding error of the strong directions
            overlaps = ours @ basis[:found].T
            ours, theirs = ours - overlaps @ basis[:found], theirs - overlaps @ partners[:found]
    return basis.T @ partners


def fitted_map(source: ExplicitProcess, target: ExplicitProcess, guess: Floats) -> Floats:
    """The map nearest to `guess` that fits the operators and both end vectors in the least-squares sense.

    `followed_map` multiplies its noise at each level, which long chains and weak signals make large.
    """
    equations = _MapEquations(source, target)
    work = source.operators.work * target.size + target.operators.work * source.size
    iterations = min(_FIT_ITERATIONS, int(_FIT_WORK / work))
    mapping = guess
    # The second round starts from a residual that is free of the first round's rounding.
    for _ in range(2):
        residual = equations.wanted - equations.left_sides(mapping)
        size, rounding = np.linalg.norm(residual), 1e-15 * np.linalg.norm(mapping)
        if not rounding < size < np.inf:
            break
        unknowns, *_ = lsqr(
            equations.operator,
            residual / size,
            atol=1e-12,
            btol=rounding / size,
            conlim=0,
            iter_lim=iterations // 2,
        )
        mapping = mapping + size * equations.as_map(unknowns)
    return mapping


class _MapEquations:
    """`A X − X M = 0` for each letter, `start X = start` and `X final = final`, as LSQR takes them.

    The unknowns are the entries of `X` in bases that make the normal equations nearly diagonal, scaled by
    that diagonal. Without this, LSQR does not converge.
    """

    def __init__(self, source: ExplicitProcess, target: ExplicitProcess) -> None:
        self.source, self.target = source, target
        left_sizes, self.left = _gram_eigenvectors(source.operators, source.start)
        right_sizes, self.right = _gram_eigenvectors(target.operators.transposed, target.final)
        diagonal = np.abs(left_sizes[:, None] + right_sizes)
        self.scales = 1 / np.sqrt(diagonal + 1e-14 * diagonal.max())
        zeros = np.zeros(len(source.operators.letters) * diagonal.size)
        self.wanted = np.concatenate([zeros, target.start, source.final])
        self.operator = LinearOperator(
            (len(self.wanted), diagonal.size),
            matvec=lambda unknowns: self.left_sides(self.as_map(unknowns)),
            rmatvec=self._adjoint,
            dtype=np.float64,
        )

    def as_map(self, unknowns: Floats) -> Floats:
        """The map `X` that a vector of LSQR's unknowns stands for."""
        mapping: Floats = self.left @ (unknowns.reshape(self.scales.shape) * self.scales) @ self.right.T
        return mapping

    def left_sides(self, mapping: Floats) -> Floats:
        """The left sides of all the equations at this `X`, as one vector in the order of `wanted`."""
        steps = self.source.operators.backward(mapping.T).mT - self.target.operators.forward(mapping)
        return np.concatenate([steps.ravel(), self.source.start @ mapping, mapping @ self.target.final])

    def _adjoint(self, residuals: Floats) -> Floats:
        """The transpose of the linear function from the unknowns to the left sides, which LSQR needs too."""
        rows, columns = self.scales.shape
        of_steps, of_start, of_final = np.split(residuals, [-rows - columns, -rows])
        by_letter = of_steps.reshape(-1, rows, columns)
        total = self.source.operators.stacked.T @ by_letter.reshape(-1, columns)
        total -= (self.target.operators.transposed.stacked.T @ by_letter.mT.reshape(-1, rows)).T
        total += np.outer(self.source.start, of_start) + np.outer(of_final, self.target.final)
        unknowns: Floats = self.left.T @ total @ self.right * self.scales
        return unknowns.ravel()


def _gram_eigenvectors(operators: ExplicitOperators, vector: Floats) -> tuple[Floats, Floats]:
    """The eigenvalues and eigenvectors of the Gram matrix of all the operators' rows and one more."""
    return np.linalg.eigh(dense(operators.stacked.T @ operators.stacked) + np.outer(vector, vector))
