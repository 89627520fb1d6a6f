"""The predictive states: the distinct vectors of predictions that histories reach.

In computational mechanics they are the mixed states of a minimal model. Most models have infinitely many. If
there are finitely many, they are the states of an equivalent model in which each step has one successor.

A test's *outcome vector* is its probability from each hidden state. Two beliefs make the same predictions
just if they have the same products with a basis of those vectors, so these products identify a predictive
state. An *intent* is a test that may end in an action's expected reward. A *letter* is a step's number.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from exactpsr.algebra.exact import Subspace
from exactpsr.algebra.extensions import Extensions
from exactpsr.algebra.matrices import dense, used_rows
from exactpsr.algebra.modular import Modulus
from exactpsr.algebra.sparse import ONE, Scalar, SparseMatrix, Vector, rows_times
from exactpsr.certificate.encoding import Record
from exactpsr.model.alphabet import numbered
from exactpsr.model.dynamics import Dynamics
from exactpsr.model.predictions import probability, successors
from exactpsr.model.rewards import Rewards
from exactpsr.model.system import LinearSystem
from exactpsr.structure.certificates import equivalence_certificate
from exactpsr.structure.retry import until_accepted
from exactpsr.structure.sequence_space import ModularSystem, SequenceSpace, outcome_space

# `has_more_states` forms this many vectors at a time: twice the limit on states, so it stops soon after that.
_PRODUCTS_PER_BATCH = 2_000


class Move(NamedTuple):
    """A step from a predictive state: its probability given its action, and the state that it leads to."""

    chance: Scalar
    successor: int


class PredictiveStates:
    """The exact predictive states of a system, numbered as `moves` comes upon them. The start's is 0.

    `outcomes` is the span of the outcome vectors of the tests, or of the intents if rewards count too.
    `beliefs` has a vector over the system's states for each predictive state so far. It makes that state's
    predictions, but it may put the weight of several hidden states on one of them.
    """

    def __init__(self, system: LinearSystem, outcomes: Subspace) -> None:
        self.system, self.outcomes = system, outcomes
        self.beliefs: list[Vector] = []
        self._numbers: dict[str, int] = {}
        self._move_to(system.start)

    def moves(self, state: int) -> dict[int, Move]:
        """The move for each letter that can follow a predictive state."""
        rows = successors(self.system, self.beliefs[state])
        return {letter: move for letter, row in rows.items() if (move := self._move_to(row))}

    def all_moves(self, most: int) -> list[dict[int, Move]] | None:
        """The moves from every predictive state, or None if there are more than `most` states."""
        found: list[dict[int, Move]] = []
        while len(found) < len(self.beliefs) <= most:
            found.append(self.moves(len(found)))
        return found if len(found) == len(self.beliefs) else None

    def _move_to(self, row: Vector) -> Move | None:
        """The probability and the predictive state of a history's vector. None if no test can follow it."""
        if not (seen := self.outcomes.pairings(row)):
            return None
        chance = probability(self.system, row)
        predictions = {place: seen[place] / chance for place in sorted(seen)}
        # Exact numbers are slow to hash, and their text is not.
        number = self._numbers.setdefault(repr(predictions), len(self.beliefs))
        if number == len(self.beliefs):
            self.beliefs.append(self.outcomes.placed(predictions))
        return Move(chance, number)


def has_more_states(histories: SequenceSpace, most: int) -> bool:
    """Whether more than `most` predictive states show modulo the prime, where numbers cannot grow long.

    In `histories`, a history's vector must be its products with a basis of the outcome vectors. Two histories
    then have the same predictive state just if their vectors are multiples of each other. Vectors that are
    not multiples of each other modulo a prime are not so exactly either, so True is always right. False is
    only very likely. On hallway this is five times as fast as reaching the limit in exact numbers.
    """
    modulus, operators = histories.modulus, histories.operators
    # A vector is known by the direction of its products with four random columns.
    probes = modulus.random(4 * operators.width).reshape(-1, 4)
    # Matrices whose rows are the vectors of states that have yet to be followed. The first has the start's.
    waiting = [histories.vectors([0])]
    known = set(modulus.directions(dense(modulus.multiply(waiting[0], probes))).tolist())
    while waiting:
        # Each of these vectors followed by each step. `form` multiplies out a batch of those products.
        source = Extensions(operators, waiting.pop(0))
        for first in range(0, len(source.possible.letters), _PRODUCTS_PER_BATCH):
            rows = source.form(source.possible.some(slice(first, first + _PRODUCTS_PER_BATCH)))
            scores = dense(modulus.multiply(rows, probes))
            possible = used_rows(scores)
            row_of = dict(zip(modulus.directions(scores[possible]).tolist(), possible.tolist(), strict=True))
            if new := [row for direction, row in row_of.items() if direction not in known]:
                waiting.append(rows[np.array(new)])
            known.update(row_of)
            if len(known) > most:
                return True
    return False


@dataclass(frozen=True)
class ProvedOutcomes:
    """A space that holds every intent's outcome vector, with the proof of that."""

    space: Subspace
    certificate: Record


def proved_intent_outcomes(system: LinearSystem) -> Subspace:
    """The span of the intents' outcome vectors, once the checker has confirmed that it holds them all.

    With too small a span, `PredictiveStates` would merge states that differ.
    """

    def attempt(modulus: Modulus) -> ProvedOutcomes:
        space = outcome_space(ModularSystem(system, modulus), with_rewards=True).outcomes
        # No kind of certificate claims just that. But one that the system is equivalent to itself, with this
        # space on both sides, is accepted only if the space holds them all.
        return ProvedOutcomes(space, equivalence_certificate(system, system, space.beside(space.basis)))

    return until_accepted(attempt, len(system.parameters)).space


def automaton_of(
    states: PredictiveStates, moves: list[dict[int, Move]], with_rewards: bool
) -> tuple[LinearSystem, Record]:
    """The model whose hidden states are all the predictive states, and its certificate of equivalence."""
    system, count = states.system, len(moves)
    width = count * len(system.observations)
    # By action and state, a row with a column for each observation and next state.
    tables: list[list[Vector]] = [[{} for _ in moves] for _ in system.actions]
    for state, own in enumerate(moves):
        for letter, move in own.items():
            action, observation = system.alphabet.pair(letter)
            tables[action][state][observation * count + move.successor] = move.chance
    rewards = [
        rows_times(states.beliefs, reward) for reward in (system.expected_rewards if with_rewards else ())
    ]
    automaton = replace(
        system,
        states=numbered(count),
        start={0: ONE},
        first_seen={},
        dynamics=tuple(Dynamics.side_by_side(SparseMatrix.from_rows(rows, width)) for rows in tables),
        final=dict.fromkeys(range(count), ONE),
        rewards=Rewards.by_state(rewards) if with_rewards else None,
        precision=None,
    )
    # Predictive states × basis vectors of `outcomes`: each one's prediction there. So column i is, in the
    # automaton, what basis vector i is in the system, and the certificate puts the two side by side.
    predictions = SparseMatrix.from_rows(
        list(map(states.outcomes.coordinates, states.beliefs)), states.outcomes.rank
    )
    compared = system if with_rewards else replace(system, rewards=None)
    return automaton, equivalence_certificate(
        compared, automaton, states.outcomes.beside(predictions.transposed)
    )
