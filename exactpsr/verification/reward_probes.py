"""Rewards turned into observations, so that a bound on probabilities also bounds the errors in rewards.

Each action `a` gets a *probe*, `reward:a`, which ends the episode and gives `reward+` with the probability
`1/2 + R[a] / (2 S)`, and otherwise `reward-`. `S` is a power of two no less than any expected reward. So
an error of `e` in a history's probability times its expected reward adds at least `e / S` to the distance.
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
    """The `e` for which `S = 2 ** e` is no less than any expected reward."""
    require_numbers(system, "checking a floating-point candidate")
    largest = max(
        (magnitude(value) for vector in system.expected_rewards for value in vector.values()), default=ONE
    )
    return int(largest.p.bit_length() - largest.q.bit_length() + 1)


def probed_model(system: LinearSystem, exponent: int) -> LinearSystem:
    """The POMDP with a probe for each action, and one more state, in which episodes end."""
    size, width = len(system.states), len(system.observations)

    def ending(moves: list[Vector], emissions: list[Vector], targets: list[int]) -> Dynamics:
        """These dynamics with the last state added, which stays as it is and gives `reward+`."""
        return Dynamics(
            SparseMatrix.from_rows([*moves, {len(targets): ONE}], len(targets) + 1),
            SparseMatrix.from_rows([*emissions, {width: ONE}], width + 2),
            np.array([*targets, size]),
        )

    dynamics = [ending(d.transitions.by_row, d.emissions.by_row, d.targets.tolist()) for d in system.dynamics]
    for rewards in system.expected_rewards:
        shares = [rewards.get(state, ZERO) / fmpq(2) ** (exponent + 1) for state in range(size)]
        moves = [{0: ONE / 2 + share, 1: ONE / 2 - share} for share in shares]
        dynamics.append(ending(moves, [{width: ONE}, {width + 1: ONE}], [size, size]))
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

    The two terms of a probe's probability each go to a new dimension, so that no sum is rounded.
    """
    if candidate.rewards is None:
        raise ModelError(
            "comparing rewards needs the candidate's: give it the array rewards, actions × dimensions"
        )
    count, width, size, _ = candidate.operators.shape
    require_float_sizes(2 * count * (width + 2), size + 2)
    operators = np.zeros((2 * count, width + 2, size + 2, size + 2))
    operators[:count, :width, :size, :size] = candidate.operators
    # Once the episode has ended, every action gives `reward+`.
    operators[:, width, size:, size] = 1
    shares, halves = np.ldexp(candidate.rewards, -exponent - 1), candidate.final / 2
    if not (
        np.array_equal(np.ldexp(shares, exponent + 1), candidate.rewards)
        and np.array_equal(2 * halves, candidate.final)
    ):
        raise ModelError(
            "the candidate's rewards or final vector are too near the limits of floats to be compared"
        )
    operators[count:, width:, :size, size] = halves
    operators[count:, width, :size, size + 1], operators[count:, width + 1, :size, size + 1] = shares, -shares
    ends = np.append(candidate.initial, [0, 0]), np.append(candidate.final, [1, 1])
    return FloatSystem(ends[0], operators, ends[1], _with_probes(system), system.observations + _ANSWERS)


def _with_probes(system: LinearSystem) -> tuple[str, ...]:
    return system.actions + tuple(f"reward:{action}" for action in system.actions)
