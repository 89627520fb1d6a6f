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
from exactpsr.algebra.paths import LazyList, Path
from exactpsr.algebra.sparse import ONE, SparseMatrix, Vector, times
from exactpsr.certificate.encoding import Record
from exactpsr.model.alphabet import Word, numbered
from exactpsr.model.dynamics import Dynamics
from exactpsr.model.predictions import column_before
from exactpsr.model.rewards import Rewards
from exactpsr.model.system import LinearSystem, mapped_start
from exactpsr.structure.certificates import equivalence_certificate
from exactpsr.structure.retry import until_accepted
from exactpsr.structure.sequence_space import ModularSystem, SequenceSpace

# Past these, the basis of core intents has very long entries, or would lose too many digits in floats.
_LARGEST_RANK, _WORST_CONDITION = 64, 2e4


class Intent(NamedTuple):
    """A test, and the action whose expected reward ends it, if any."""

    test: Word
    rewarded: int | None

    def spell(self, system: LinearSystem, as_shown: bool = False) -> str:
        """As in a certificate, or `as_shown` to people: the action stands last, in square brackets."""
        test = (system.alphabet.show if as_shown else system.alphabet.spell)(self.test)
        if self.rewarded is None:
            return test
        ending = f"[{system.actions[self.rewarded]}]"
        return f"{test} {ending}" if self.test else ending


class IntentSpace(NamedTuple):
    """The span of all intents' outcome vectors, exact and as it was found, and the first basis of intents."""

    outcomes: Subspace
    span: Span
    core: Sequence[Intent]


@dataclass(frozen=True)
class RewardPSR:
    """A system with one dimension for each core intent, and the proof that it predicts as its source does."""

    system: LinearSystem
    # False if the core intents would serve badly as coordinates, and merged hidden states do instead.
    predicts_intents: bool
    certificate: Record


def intent_space(modular: ModularSystem) -> IntentSpace:
    """What one search modulo a prime finds. It is a guess until a certificate has been checked."""
    system = modular.system
    side = SequenceSpace(modular, [system.final, *system.expected_rewards], forward=False)
    span = side.closure()

    def intent(path: Path) -> Intent:
        return Intent(side.word(path), path[0] - 1 if path[0] else None)

    return IntentSpace(side.lift(span), span, LazyList(intent, span.paths))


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
        ends: dict[int | None, Vector] = dict([(None, system.final), *enumerate(system.expected_rewards)])
        found = [
            outcomes.coordinates(column_before(system, test, ends[action])) for test, action in intents.core
        ]
        if not for_floats or np.linalg.cond(SparseMatrix.from_rows(found, rank).rounded()) < _WORST_CONDITION:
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
    # Each outcome vector, beside its form in the new basis.
    both = [
        rest | {outcomes.width + index: value for index, value in own.items()}
        for rest, own in zip(outcomes.rest.by_row, inverse, strict=True)
    ]
    space = Subspace(outcomes.pivots, SparseMatrix.from_rows(both, outcomes.width + rank))
    return RewardPSR(psr, columns is not units, equivalence_certificate(system, psr, space))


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
