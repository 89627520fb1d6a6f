"""A policy that floats find best, with an exact bound on its *shortfall*: how far it is below the optimum.

The process is a finite MDP with the discount γ, and an *option* is an action in one of its states.

Take any estimates of the states' values. An option's *advantage* is its reward, plus γ times the expected
estimate of the next state, less its own state's estimate. A policy's value is then the start's estimate plus
the expected discounted sum of the advantages of the options that it takes. That has two uses:

- No policy gains more than the highest advantage in each step, and the chosen one gains at least the lowest
  among its options. So its shortfall is at most their difference, over 1 − γ.
- Solving the process with the advantages as its rewards gives what the estimates lack, to a float's
  precision again. At the first estimates, which are 0, the advantages are just the rewards.
"""

from __future__ import annotations

from decimal import ROUND_CEILING
from typing import NamedTuple

import numpy as np
from flint import fmpq

from exactpsr.algebra.matrices import Matrix
from exactpsr.algebra.sparse import ONE, ZERO, Indices, SparseMatrix, exact_value, nearest_float
from exactpsr.builders.numbers.numerals import rounded_to
from exactpsr.model.float_operators import rounded_matrix
from exactpsr.policies.decision_process import Option

# A round solves the process once, and gains about 14 digits of the largest value. A start that is far from
# any reward has a much smaller value, so it needs a second round.
_MOST_ROUNDS = 3
# A sweep of value iteration gains a factor γ, so this many reach a double's precision at the discount 0.999.
_MOST_SWEEPS = 40_000
# The interval for the policy's value is at most 8e-10 of that value wide. With a shortfall of this share of
# it, which rounding up may double, the interval is still within the 1e-9 that `value` promises.
_MOST_RELATIVE_SHORTFALL = fmpq(5, 10**11)


class NearOptimum(NamedTuple):
    """An option for each state, and a bound on that policy's shortfall, or None for no small enough bound."""

    chosen: list[Option]
    shortfall: fmpq | None


def nearly_best(options: list[list[Option]], discount: fmpq) -> NearOptimum:
    """Choose among each state's options, with no horizon and a discount below 1. The start is state 0."""
    listed = [(state, option) for state, own in enumerate(options) for option in own]
    firsts = np.cumsum([0, *map(len, options[:-1])])
    successors = SparseMatrix.from_rows([option.successors() for _, option in listed], len(options))
    step = nearest_float(discount) * rounded_matrix(successors)
    estimates, advantages = [ZERO] * len(options), [option.reward for _, option in listed]
    for _ in range(_MOST_ROUNDS):
        best, corrections = _value_iteration(step, advantages, firsts)
        chosen = [listed[index][1] for index in best]
        estimates = [old + correction for old, correction in zip(estimates, corrections, strict=True)]
        advantages = [option.worth(discount, estimates) - estimates[state] for state, option in listed]
        shortfall = (max(advantages) - min(advantages[index] for index in best)) / (1 - discount)
        if shortfall <= _MOST_RELATIVE_SHORTFALL * abs(estimates[0]):
            # One digit is enough, and lets an interval keep short decimal ends.
            return NearOptimum(chosen, rounded_to(1, shortfall, ROUND_CEILING))
    return NearOptimum(chosen, None)


def _value_iteration(step: Matrix, rewards: list[fmpq], firsts: Indices) -> tuple[list[int], list[fmpq]]:
    """For each state, the index of the option that floats find best, and their estimate of its value.

    `step` has each option's discounted chance of each next state, and `rewards` has each option's reward. The
    options of state `s` begin at the index `firsts[s]`.
    """
    # Rewards are taken in units of the largest, which need not fit in a float.
    unit = max(map(abs, rewards)) or ONE
    scaled = np.array([nearest_float(reward / unit) for reward in rewards])
    values = np.zeros(len(firsts))
    for _ in range(_MOST_SWEEPS):
        worths = scaled + step @ values
        previous, values = values, np.maximum.reduceat(worths, firsts)
        if abs(values - previous).max() <= np.spacing(abs(values).max()):
            break
    best = firsts + [own.argmax() for own in np.split(worths, firsts[1:])]
    return best.tolist(), [exact_value(value) * unit for value in values.tolist()]
