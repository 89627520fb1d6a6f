"""Find the matrix `X` that takes the states of a `source` model to those of a `target` model.

If both are the same process, stepping and then mapping is the same as mapping and then stepping: `A X = X M`
for each *letter* (an action with an observation), where `A` is the source's operator and `M` the target's.
`followed_map` is quick, and `fitted_map` is robust. States are rows, so `X` is source dimensions × target
dimensions.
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
# A fit has two rounds, so that the second starts from a residual that is free of the first one's rounding.
_FIT_ROUNDS = 2
# Rounding a map's entries leaves a residual of a few units of 2e-16 times its norm, so a fit aims no lower.
_MIN_RELATIVE_RESIDUAL = 1e-15
# Eigenvalues are known only to about this share of the largest, so no unknown is scaled by a smaller one.
_MIN_RELATIVE_EIGENVALUE = 1e-14


def followed_map(source: ExplicitProcess, target: ExplicitProcess) -> Floats:
    """Run both models in step, and map what `source` reaches to what `target` then holds.

    This is Arnoldi's method on `source`, with every combination applied to `target` as well. A direction's
    *strength* is its singular value among the states that have been reached but are not yet in the basis.
    The search ends when none is stronger than `MIN_STRENGTH`. Raises `ValueError` if the map overflows.
    """
    # Orthonormal states of `source`, and their partners in `target`.
    basis, partners = np.zeros((0, source.size)), np.zeros((0, target.size))
    # States of `source` that have been reached and are orthogonal to the basis, and their partners.
    ours, theirs = source.start[None], target.start[None]
    while len(basis) < source.size:
        mixing, strengths, directions = np.linalg.svd(ours, full_matrices=False)
        strengths = strengths[: source.size - len(basis)]
        if not strengths[0] > MIN_STRENGTH:
            break
        # The first `strong` directions join the basis, and the others up to `kept` wait.
        strong = np.count_nonzero(strengths >= _MIN_SHARE_OF_STRONGEST * strengths[0])
        kept = np.count_nonzero(strengths >= _MIN_SHARE_OF_STRONGEST * MIN_STRENGTH)
        # The combinations that turn `ours` into `strengths × directions` are applied to the partners too.
        theirs = mixing.T[:kept] @ theirs
        new, new_partners = directions[:strong], theirs[:strong] / strengths[:strong, None]
        basis, partners = np.vstack([basis, new]), np.vstack([partners, new_partners])

        waiting = directions[strong:kept] * strengths[strong:kept, None]
        ours = np.vstack([waiting, *source.operators.forward(new)])
        theirs = np.vstack([theirs[strong:], *target.operators.forward(new_partners)])
        # Take out the parts along the basis. Once would leave the rounding of the strong directions.
        for _ in range(2):
            overlaps = ours @ basis.T
            ours, theirs = ours - overlaps @ basis, theirs - overlaps @ partners
    return np.asarray_chkfinite(basis.T @ partners)


def fitted_map(source: ExplicitProcess, target: ExplicitProcess, guess: Floats) -> Floats:
    """The map nearest to `guess` that fits the operators and both end vectors in the least-squares sense.

    It is slow, but `followed_map` multiplies its noise at each further step from the start, which long
    chains and weak signals make large. Raises `ValueError` if the map overflows.
    """
    equations = _MapEquations(source, target)
    work = source.operators.work * target.size + target.operators.work * source.size
    iterations = min(_FIT_ITERATIONS, int(_FIT_WORK / work)) // _FIT_ROUNDS
    mapping = guess
    for _ in range(_FIT_ROUNDS):
        residual = equations.wanted - equations.left_sides(mapping)
        size, goal = np.linalg.norm(residual), _MIN_RELATIVE_RESIDUAL * np.linalg.norm(mapping)
        if not goal < size < np.inf:
            break
        # LSQR stops at the goal, or when floats allow no progress. The zeros turn off its other tests.
        unknowns, *_ = lsqr(
            equations.operator, residual / size, btol=goal / size, atol=0, conlim=0, iter_lim=iterations
        )
        mapping = mapping + size * equations.as_map(unknowns)
    return np.asarray_chkfinite(mapping)


class _MapEquations:
    """`A X − X M = 0` for each letter, `start X = start` and `X final = final`, as LSQR takes them.

    The unknowns are the entries of `X` in bases that make the normal equations nearly diagonal, scaled by
    that diagonal. Without this, LSQR does not converge.
    """

    def __init__(self, source: ExplicitProcess, target: ExplicitProcess) -> None:
        self.source, self.target = source, target
        # The normal equations are about `(Σ AᵀA) X + X (Σ M Mᵀ)`, so the bases are the eigenvectors of those.
        left_sizes, self.left = _gram_eigenvectors(source.operators, source.start)
        right_sizes, self.right = _gram_eigenvectors(target.operators.transposed, target.final)
        diagonal = np.abs(left_sizes[:, None] + right_sizes)
        self.scales = 1 / np.sqrt(diagonal + _MIN_RELATIVE_EIGENVALUE * diagonal.max())
        zeros = np.zeros(len(source.operators.letters) * diagonal.size)
        # The right sides of the equations.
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
        # `A X − X M`, as letters × source dimensions × target dimensions.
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
