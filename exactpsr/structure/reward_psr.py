"""A PSR that also predicts rewards (Baisero and Amato, IJCAI 2021).

An *intent* is a test that may end in an action's reward, and its prediction is then that expected reward
times the test's probability. The *core intents* are the first ones whose outcome vectors (their predictions
from each hidden state) are independent. Their predictions are a state in which every reward is linear.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from exactpsr.algebra.exact import express
from exactpsr.algebra.modular import Modulus
from exactpsr.algebra.sparse import ONE, SparseMatrix, Vector, times
from exactpsr.certificate.encoding import Record
from exactpsr.model.blocks import in_echelon_basis, in_test_basis
from exactpsr.model.leading_digits import gives_long_weights
from exactpsr.model.psr import any_start_psr
from exactpsr.model.system import LinearSystem, mapped_start
from exactpsr.structure.certificates import equivalence_certificate
from exactpsr.structure.retry import until_accepted
from exactpsr.structure.sequence_space import ModularSystem, OutcomeSpace, outcome_space

# Past these, the basis of core intents has very long entries, or would lose too many digits in floats.
_LARGEST_RANK, _WORST_INTENT_CONDITION = 64, 2e4


@dataclass(frozen=True)
class RewardPSR:
    """A system with one dimension for each core intent, and the proof that it predicts as its source does."""

    system: LinearSystem
    # False if the core intents would serve badly as coordinates, and merged hidden states do instead.
    predicts_intents: bool
    certificate: Record


def certified_reward_psr(system: LinearSystem, for_floats: bool = False) -> RewardPSR:
    """The PSR with rewards, once the checker has accepted that it is equivalent.

    `for_floats` says that it will be rounded, so its coordinates must be well conditioned.
    """

    def attempt(modulus: Modulus) -> RewardPSR:
        intents = outcome_space(ModularSystem(system, modulus), with_rewards=True)
        return _reward_psr(system, intents, for_floats)

    return until_accepted(attempt, len(system.parameters))


def _reward_psr(system: LinearSystem, intents: OutcomeSpace, for_floats: bool) -> RewardPSR:
    """The PSR whose coordinates are the core intents' predictions or, if those do not suit, merged states.

    The *merged states* are a belief's products with the echelon basis of the intents' outcome vectors. If two
    hidden states are alike, for example, one coordinate is the sum of their probabilities. Those numbers stay
    short where the intents' do not.
    """
    outcomes, rank = intents.outcomes, intents.outcomes.rank
    psr = any_start_psr(system, outcomes, intents.core, with_rewards=True)
    # `columns[i]` is coordinate i as a combination of the merged states, and `inverse` gives the reverse.
    # Both are the identity if the merged states are the coordinates.
    units: list[Vector] = [{index: ONE} for index in range(rank)]
    columns, inverse = units, units
    if rank <= _LARGEST_RANK:
        # `find(None)` is the only memory of this plain PSR.
        found = [psr.column(psr.find(None), intent) for intent in intents.core]
        if not for_floats or _suits_floats(found):
            columns, inverse = found, express(units, found)
    predicts_intents = columns is not units

    def coordinates(belief: Vector) -> Vector:
        """A belief over the hidden states, taken to the merged states and then to the new coordinates."""
        return times(outcomes.pairings(belief), SparseMatrix.from_rows(columns, rank).transposed)

    changed = in_test_basis(psr) if predicts_intents else in_echelon_basis(psr)
    changed = replace(changed, precision=None, **mapped_start(system, coordinates))
    # The evidence of equivalence: each basis vector of the outcomes over the hidden states, beside the same
    # vector in the new coordinates.
    space = outcomes.beside(SparseMatrix.from_rows(inverse, rank))
    return RewardPSR(changed, predicts_intents, equivalence_certificate(system, changed, space))


def _suits_floats(columns: Sequence[Vector]) -> bool:
    """Whether the core intents are well conditioned, with numbers short enough for a quick exact proof.

    The last intent has the most steps, so its numbers are taken as the longest.
    """
    condition = np.linalg.cond(SparseMatrix.from_rows(columns, len(columns)).rounded())
    return bool(condition < _WORST_INTENT_CONDITION) and not gives_long_weights(columns[-1])
