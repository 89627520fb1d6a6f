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
from exactpsr.model.alphabet import Word, numbered
from exactpsr.model.dynamics import Dynamics
from exactpsr.model.predictions import Walker, final_vectors
from exactpsr.model.rewards import Rewards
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
    units: list[Vector] = [{index: ONE} for index in range(rank)]
    columns, inverse = units, units
    if rank <= _LARGEST_RANK:
        walker = Walker(system, final_vectors(system, with_rewards=True), forward=False)
        found = [outcomes.coordinates(walker.exact(walker.path(intent))) for intent in intents.core]
        if (
            not for_floats
            or np.linalg.cond(SparseMatrix.from_rows(found, rank).rounded()) < _WORST_INTENT_CONDITION
        ):
            columns, inverse = found, express(units, found)
    # A belief times `seen` is the new state, and `beliefs` has a belief for each of its unit vectors.
    seen = SparseMatrix.from_rows(
        [times(column, outcomes.basis) for column in columns], outcomes.width
    ).transposed
    weights = SparseMatrix.from_rows(inverse, rank)
    beliefs = list(map(outcomes.placed, weights.transposed.by_row))

    def in_new_basis(outcome: Vector) -> Vector:
        return times(outcomes.coordinates(outcome), weights)

    psr = replace(
        system,
        states=numbered(rank),
        **mapped_start(system, lambda belief: times(belief, seen)),
        dynamics=tuple(_dynamics(each, beliefs, seen) for each in system.dynamics),
        final=in_new_basis(system.final),
        rewards=Rewards.by_state(list(map(in_new_basis, system.expected_rewards))),
        has_hidden_states=False,
        precision=None,
    )
    certificate = equivalence_certificate(system, psr, outcomes.beside(weights))
    return RewardPSR(psr, columns is not units, certificate)


def _dynamics(dynamics: Dynamics, beliefs: Sequence[Vector], seen: SparseMatrix) -> Dynamics:
    """The operators in the new basis."""
    rank, observations = len(beliefs), dynamics.emissions.shape[1]
    rows = [
        {
            o * rank + i: x
            for o, row in dynamics.successors(belief).items()
            for i, x in times(row, seen).items()
        }
        for belief in beliefs
    ]
    return Dynamics.side_by_side(SparseMatrix.from_rows(rows, rank * observations))
