"""Can a PSR represent the reward? (Baisero and Amato, "Reconciling Rewards with Predictive State
Representations", IJCAI 2021.)"""

from __future__ import annotations

from collections.abc import Sequence

from exactpsr.algebra.exact import Subspace, express, from_flint, to_flint
from exactpsr.algebra.sparse import ONE, ZERO, Scalar, SparseMatrix, Vector, combine, magnitude, times
from exactpsr.certificate import encoding
from exactpsr.model.alphabet import EMPTY
from exactpsr.structure.certificates import CertificateWriter, ExtraClaim
from exactpsr.structure.reward_psr import IntentSpace, intent_space

# A basis counts as dense if at least one entry in this many is not zero.
_SPARSEST_DENSE = 10


def reward_claim(writer: CertificateWriter) -> tuple[IntentSpace, ExtraClaim]:
    """The intents' outcome vectors, and the claim about their dimension."""
    intents = intent_space(writer.spaces.modular)
    endings = [EMPTY, *(f"[{action}]" for action in writer.found.system.actions)]
    evidence = {"space": encoding.space(intents.outcomes), **writer.state_minor(intents.span, endings)}
    return intents, ExtraClaim("rewards", "reward_rank", len(intents.core), evidence)


def reward_error(rewards: Sequence[Vector], outcomes: Subspace) -> Scalar:
    """The largest entry of |R − U U⁺ R|, where the columns of U span `outcomes`."""
    if 2 * outcomes.rank > outcomes.width:
        residuals = _projections(rewards, outcomes.annihilators(), outcomes.width)
    else:
        nearest = _projections(rewards, outcomes.basis.by_row, outcomes.width)
        residuals = [combine([(ONE, r), (-ONE, near)]) for r, near in zip(rewards, nearest, strict=True)]
    return max((magnitude(value) for residual in residuals for value in residual.values()), default=ZERO)


def _projections(vectors: Sequence[Vector], basis: Sequence[Vector], width: int) -> list[Vector]:
    """The nearest point to each vector in the span of `basis`."""
    matrix = SparseMatrix.from_rows(basis, width)
    if len(basis) * width < _SPARSEST_DENSE * len(matrix.codes):
        # FLINT's products clear the denominators once, where sums of fractions would reduce at every term.
        rows, given = to_flint(basis, range(width)), to_flint(vectors, range(width))
        nearest = (rows * rows.transpose()).solve(rows * given.transpose())
        return from_flint(nearest.transpose() * rows, range(width))
    gram = [times(row, matrix.transposed) for row in basis]
    return [
        times(weights, matrix) for weights in express([times(v, matrix.transposed) for v in vectors], gram)
    ]
