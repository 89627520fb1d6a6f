"""Can a PSR represent the reward?

It can if each action's expected reward is linear in the core tests' predictions. If not, *intents*, which are
tests that may end in a reward, span more than tests do. See Baisero and Amato, "Reconciling Rewards with
Predictive State Representations", IJCAI 2021.

The *outcome vector* of a test is its probability from each hidden state. That of an intent is its expected
final reward from each state, with 0 where its observations do not occur.
"""

from __future__ import annotations

from collections.abc import Sequence

from exactpsr.algebra.echelon import Echelon
from exactpsr.algebra.exact import Subspace, express
from exactpsr.algebra.exact_elimination import from_flint, to_flint
from exactpsr.algebra.matrices import dense, stack, transpose
from exactpsr.algebra.sparse import ONE, ZERO, Scalar, SparseMatrix, Vector, combine, magnitude, times
from exactpsr.certificate import encoding
from exactpsr.model.alphabet import EMPTY
from exactpsr.structure.certificates import CertificateWriter, ExtraClaim
from exactpsr.structure.decomposition import Decomposition
from exactpsr.structure.sequence_space import OutcomeSpace, SequenceSpace

# A basis counts as dense if at least one entry in this many is not zero. Projecting in FLINT then makes
# `--rewards` three times as fast on 200 states with long fractions.
_SPARSEST_DENSE = 10


def reward_claim(writer: CertificateWriter, intents: OutcomeSpace) -> ExtraClaim:
    """A certificate's claim of the reward rank: the dimension that the intents' outcome vectors span.

    The evidence is that span, for the upper bound, and a minor of states × intents, for the lower one.
    """
    endings = [EMPTY, *(f"[{action}]" for action in writer.found.system.actions)]
    evidence = {"space": encoding.space(intents.outcomes), **writer.state_minor(intents.span, endings)}
    return ExtraClaim("rewards", "reward_rank", intents.span.rank, evidence)


def reward_memories_claim(with_rewards: Decomposition) -> ExtraClaim:
    """A certificate's claim of the ranks and memories that were found with intents in place of tests."""
    return ExtraClaim("reward_memories", "reward_memories", *CertificateWriter(with_rewards).analysis())


def rewards_need_more(found: Decomposition) -> bool:
    """Whether, over the histories, some expected reward is not linear in the predictions of tests.

    It is decided modulo the search's prime, so it is almost surely right, but has no certificate.
    """
    spaces, modulus = found.spaces, found.modulus
    if found.outcomes.rank == found.outcomes.width:  # the outcome vectors span everything, rewards included
        return False
    # One random mixture of the actions' rewards stands for them all.
    rewards = modulus.image(SparseMatrix.from_rows(found.system.expected_rewards, found.outcomes.width))
    reward = dense(modulus.multiply(modulus.random(rewards.shape[0])[None], rewards))
    if not len(Echelon.of(spaces.test_span.basis).insert(reward.copy())):  # it is in the tests' span
        return False
    # Over the hidden states, the reward is no combination of tests. It may still be one over the beliefs that
    # occur. It is, unless its column raises the rank of the matrix of histories × tests.
    histories = SequenceSpace(spaces.modular, spaces.histories.seeds, forward=True)
    columns = transpose(stack([spaces.test_span.basis.matrix(), reward]))
    tests_only, with_reward = Echelon(found.outcomes.rank, modulus), Echelon(found.outcomes.rank + 1, modulus)
    # Each round gives the independent histories of one more step, as rows over the states.
    for vectors, _ in histories.seeded().grow(histories.operators, letter_first=False):
        predictions = modulus.multiply(vectors, columns)  # new histories × (tests, then the reward)
        if len(tests_only.insert(predictions[:, :-1].copy())) < len(with_reward.insert(predictions)):
            return True
    return False


def reward_error(rewards: Sequence[Vector], outcomes: Subspace) -> Scalar:
    """The largest entry of |R − U U⁺ R|: how far the rewards R are from the span U of the outcome vectors.

    The residual is found by projecting on that span or on its orthogonal complement, whichever is the
    smaller.
    """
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
