"""Find the map `X` from one model's states to another's, with `A X = X M` for every letter."""

import numpy as np
from scipy.sparse.linalg import LinearOperator, lsqr

from exactpsr.algebra.matrices import dense
from exactpsr.algebra.sparse import Floats
from exactpsr.verification.bounds.interval_model import IntervalModel

# Directions this much weaker than the strongest wait, since a later step may reach them with less noise.
_STRONG = 0.2
_POLISH_WORK = 6e10
_POLISH_STEPS = 3_000


def follow(source: IntervalModel, target: IntervalModel, noise: float = 1e-13) -> Floats:
    """Run both models in step, and map what `source` reaches to what `target` then holds.

    This is Arnoldi's method on `source`, with every combination applied to `target` as well.
    """
    # Orthonormal states of `source`, of which the first `done` are found, and their partners in `target`.
    basis, partners, done = np.zeros((source.size, source.size)), np.zeros((source.size, target.size)), 0
    # States of `source` that are orthogonal to those, and their partners.
    ours, theirs = source.start.middle, target.start.middle
    while done < source.size:
        mixing, strengths, directions = np.linalg.svd(ours, full_matrices=False)
        strengths = strengths[: source.size - done]
        if not strengths[0] > noise:
            break
        count, kept = (int((strengths >= least).sum()) for least in (_STRONG * strengths[0], _STRONG * noise))
        new, theirs, done = slice(done, done + count), mixing.T[:kept] @ theirs, done + count
        basis[new], partners[new] = directions[:count], theirs[:count] / strengths[:count, None]
        waiting = directions[count:kept] * strengths[count:kept, None]
        ours = np.vstack([waiting, *source.after(basis[new])])
        theirs = np.vstack([theirs[count:], *target.after(partners[new])])
        for _ in range(2):  # one projection leaves the rounding error of the strong directions
            overlaps = ours @ basis[:done].T
            ours, theirs = ours - overlaps @ basis[:done], theirs - overlaps @ partners[:done]
    return basis.T @ partners


def polish(source: IntervalModel, target: IntervalModel, mapping: Floats) -> Floats:
    """The nearest map that fits the operators and both end vectors in the least-squares sense.

    `follow` multiplies its noise at each level, which long chains and weak signals make large. This does not.
    """
    rows, columns, letters = source.size, target.size, source.letters
    start, final = source.start.middle, target.final.middle
    # In these bases the normal equations are nearly diagonal, which is what makes LSQR converge.
    left_sizes, left = np.linalg.eigh(_gram(source) + start.T @ start)
    right_sizes, right = np.linalg.eigh(_gram(target.transposed) + final @ final.T)
    sizes = np.abs(left_sizes[:, None] + right_sizes)
    scales = 1 / np.sqrt(sizes + 1e-14 * sizes.max())

    def expand(unknowns: Floats) -> Floats:
        expanded: Floats = left @ (unknowns.reshape(rows, columns) * scales) @ right.T
        return expanded

    def apply(guess: Floats) -> Floats:
        parts = source.before(guess) - target.after(guess), start @ guess, guess @ final
        return np.concatenate([part.ravel() for part in parts])

    def adjoint(residuals: Floats) -> Floats:
        steps, first, last = np.split(residuals, [letters * mapping.size, letters * mapping.size + columns])
        table = steps.reshape(letters, rows, columns)
        total = source.operators.T @ table.reshape(-1, columns)
        total -= (target.transposed.operators.T @ table.transpose(0, 2, 1).reshape(-1, rows)).T
        total += start.T * first + last[:, None] * final.T
        flat: Floats = (left.T @ total @ right * scales).ravel()
        return flat

    wanted = np.concatenate(
        [np.zeros(letters * mapping.size), target.start.middle[0], source.final.middle[:, 0]]
    )
    operator = LinearOperator(
        (len(wanted), mapping.size), lambda unknowns: apply(expand(unknowns)), adjoint, dtype=np.float64
    )
    steps = min(_POLISH_STEPS, int(_POLISH_WORK / (source.work * columns + target.work * rows)))
    # The second round starts from a residual that is free of the first round's rounding.
    for _ in range(2):
        residual = wanted - apply(mapping)
        size = np.linalg.norm(residual)
        floor = 1e-15 * np.linalg.norm(mapping)
        if not floor < size < np.inf:
            break
        change = lsqr(
            operator, residual / size, atol=1e-12, btol=floor / size, conlim=0, iter_lim=steps // 2
        )[0]
        mapping = mapping + size * expand(change)
    return mapping


def _gram(model: IntervalModel) -> Floats:
    return dense(model.operators.T @ model.operators)
