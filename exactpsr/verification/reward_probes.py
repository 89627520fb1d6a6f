"""Rewards turned into observations, so that a bound on probabilities also bounds the errors in rewards.

Each action `a` gets a *probe*, `reward:a`, which ends the episode and gives `reward+` with the probability
`1/2 + R[a] / (2 S)`, and otherwise `reward-`. `S` is a power of two no less than any expected reward. So
an error of `e` in a history's probability times its expected reward adds at least `e / S` to the distance.
The *distance* is the largest sum of the errors in the probabilities of all sequences of one length.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from flint import fmpq

from exactpsr.algebra.sparse import ONE, ZERO, SparseMatrix, Vector, magnitude
from exactpsr.builders.assembly import all_ones
from exactpsr.errors import ModelError
from exactpsr.model.alphabet import numbered
from exactpsr.model.dynamics import Dynamics
from exactpsr.model.float_arrays import require_float_sizes
from exactpsr.model.floats import FloatSystem
from exactpsr.model.system import LinearSystem, require_numbers

_ANSWERS = ("reward+", "reward-")


def reward_scale(system: LinearSystem) -> int:
    """An exponent `e` for which `S = 2 ** e` is no less than any expected reward, and not far above all."""
    require_numbers(system, "checking a floating-point candidate")
    largest = max(
        (magnitude(value) for vector in system.expected_rewards for value in vector.values()), default=ONE
    )
    return int(largest.p.bit_length() - largest.q.bit_length() + 1)


def probed_model(system: LinearSystem, exponent: int) -> LinearSystem:
    """The POMDP with a probe for each action, and one more state, in which episodes end."""
    size = end_state = len(system.states)
    plus, minus = len(system.observations), len(system.observations) + 1

    def with_end_state(moves: list[Vector], emissions: list[Vector], targets: list[int]) -> Dynamics:
        """The `Dynamics` with these rows and one more state, which stays as it is and gives `reward+`.

        An action leads from a state to an *arrival*, which gives an observation and lies in a new state.
        `moves` is states × arrivals, `emissions` is arrivals × observations, and `targets` has those states.
        """
        return Dynamics(
            SparseMatrix.from_rows([*moves, {len(targets): ONE}], len(targets) + 1),
            SparseMatrix.from_rows([*emissions, {plus: ONE}], minus + 1),
            np.array([*targets, end_state]),
        )

    dynamics = [
        with_end_state(old.transitions.by_row, old.emissions.by_row, old.targets.tolist())
        for old in system.dynamics
    ]
    for rewards in system.expected_rewards:
        shares = [rewards.get(state, ZERO) / fmpq(2) ** (exponent + 1) for state in range(size)]
        # A probe has two arrivals, one for each answer.
        moves = [{0: ONE / 2 + share, 1: ONE / 2 - share} for share in shares]
        dynamics.append(with_end_state(moves, [{plus: ONE}, {minus: ONE}], [end_state, end_state]))
    return replace(
        system,
        states=numbered(size + 1),
        actions=_with_probes(system),
        observations=system.observations + _ANSWERS,
        dynamics=tuple(dynamics),
        final=all_ones(size + 1),
        rewards=None,
    )


def probed_candidate(system: LinearSystem, candidate: FloatSystem, exponent: int) -> FloatSystem:
    """A float candidate with the probes of `probed_model`. Its steps must be in the model's order.

    A probe's answers have the probabilities `final / 2 ± rewards / (2 S)`. Adding those two terms in floats
    would round, so each goes to a new dimension, and the final vector adds them.
    """
    if candidate.rewards is None:
        raise ModelError(
            "comparing rewards needs the candidate's: give it the array rewards, actions × dimensions"
        )
    halves, shares = candidate.final / 2, np.ldexp(candidate.rewards, -exponent - 1)
    if (2 * halves != candidate.final).any() or (np.ldexp(shares, exponent + 1) != candidate.rewards).any():
        raise ModelError(
            "the candidate's rewards or final vector are too near the limits of floats to be compared"
        )
    actions, observations, size, _ = candidate.operators.shape
    require_float_sizes(2 * actions * (observations + 2), size + 2)
    operators = np.pad(candidate.operators, ((0, actions), (0, 2), (0, 2), (0, 2)))
    probes, plus, minus = operators[actions:], observations, observations + 1
    # The two new dimensions both stand for the end state.
    of_half, of_share = size, size + 1
    probes[:, plus, :size, of_half] = probes[:, minus, :size, of_half] = halves
    probes[:, plus, :size, of_share], probes[:, minus, :size, of_share] = shares, -shares
    # Once the episode has ended, every action gives `reward+`.
    operators[:, plus, size:, of_half] = 1
    initial, final = np.append(candidate.initial, [0, 0]), np.append(candidate.final, [1, 1])
    return FloatSystem(initial, operators, final, _with_probes(system), system.observations + _ANSWERS)


def _with_probes(system: LinearSystem) -> tuple[str, ...]:
    return system.actions + tuple(f"reward:{action}" for action in system.actions)
