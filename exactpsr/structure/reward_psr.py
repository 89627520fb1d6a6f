"""A PSR that also predicts rewards (Baisero and Amato, IJCAI 2021).

An *intent* is a test that may end in an action's reward, and its prediction is then that expected reward
times the test's probability. The predictions of the core intents are a state in which every reward is linear.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from exactpsr.algebra.closure import Span
from exactpsr.algebra.exact import Subspace, express
from exactpsr.algebra.sparse import ONE, SparseMatrix, Vector, times
from exactpsr.certificate.encoding import Record
from exactpsr.model.alphabet import Word
from exactpsr.model.blocks import in_echelon_basis, in_test_basis
from exactpsr.model.leading_digits import gives_long_weights
from exactpsr.model.predictions import final_vectors
from exactpsr.model.psr import any_start_psr
from exactpsr.model.system import LinearSystem, mapped_start
from exactpsr.structure.certificates import equivalence_certificate
from exactpsr.structure.retry import until_accepted
from exactpsr.structure.sequence_space import ModularSystem, SequenceSpace

# Past these, the basis of core intents has very long entries, or would lose too many digits in floats.
_LARGEST_RANK, _WORST_INTENT_CONDITION = 64, 2e4


class IntentSpace(NamedTuple):
    """The span of all intents' outcome vectors, exact and as it was found, and the first basis of intents."""

    outcomes: Subspace
    span: Span
    core: Sequence[Word]


@dataclass(frozen=True)
class RewardPSR:
    """A system with one dimension for each core intent, and the proof that it predicts as its source does."""

    system: LinearSystem
    # False if the core intents would serve badly as coordinates, and merged hidden states do instead.
    predicts_intents: bool
    certificate: Record


def intent_space(modular: ModularSystem) -> IntentSpace:
    """What one search modulo a prime finds. It is a guess until a certificate has been checked."""
    side = SequenceSpace(modular, final_vectors(modular.system, with_rewards=True), forward=False)
    span = side.closure()
    return IntentSpace(side.lift(span), span, side.words(span.nodes))


def certified_reward_psr(system: LinearSystem, for_floats: bool = False) -> RewardPSR:
    """The PSR with rewards, once the checker has accepted that it is equivalent."""
    return until_accepted(
        lambda modulus: _reward_psr(system, intent_space(ModularSystem(system, modulus)), for_floats),
        len(system.parameters),
    )


def _reward_psr(system: LinearSystem, intents: IntentSpace, for_floats: bool) -> RewardPSR:
    outcomes, rank = intents.outcomes, intents.outcomes.rank
    psr = any_start_psr(system, outcomes, intents.core, with_rewards=True)
    # Each new coordinate as a combination of the merged states, and the reverse.
    units: list[Vector] = [{index: ONE} for index in range(rank)]
    columns, inverse = units, units
    if rank <= _LARGEST_RANK:
        found = [psr.column(psr.find(None), intent) for intent in intents.core]
        if not for_floats or _suits_floats(found):
            columns, inverse = found, express(units, found)
    predicts_intents = columns is not units

    def coordinates(belief: Vector) -> Vector:
        return times(outcomes.pairings(belief), SparseMatrix.from_rows(columns, rank).transposed)

    changed = in_test_basis(psr) if predicts_intents else in_echelon_basis(psr)
    changed = replace(changed, precision=None, **mapped_start(system, coordinates))
    space = outcomes.beside(SparseMatrix.from_rows(inverse, rank))
    return RewardPSR(changed, predicts_intents, equivalence_certificate(system, changed, space))


def _suits_floats(columns: Sequence[Vector]) -> bool:
    """Whether a basis is well conditioned, and its numbers short enough for the exact proof to be quick."""
    condition = np.linalg.cond(SparseMatrix.from_rows(columns, len(columns)).rounded())
    return bool(condition < _WORST_INTENT_CONDITION) and not gives_long_weights(columns[-1])
