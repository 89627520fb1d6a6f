"""The best policy, by exact dynamic programming.

`decision_process.py` turns the model into a Markov decision process whose *states* are the predictive states,
numbered from the start, 0. An *option* is an available action in one of them, with its expected reward and a
*move* for each observation: a chance and a next state. `options[state]` lists a state's options.

To a horizon that process is finite, and is solved backwards. Without one it is solved by policy iteration, if
it is finite and the discount is below 1. Where that would be slow, `near_optimum.py` gives the answer.

No certificate shows that a policy is the best, so these three files must be right.
"""

from __future__ import annotations

import math
from bisect import bisect_right
from itertools import accumulate
from typing import NamedTuple

from flint import fmpq

from exactpsr.algebra.linear_systems import TooLongError, solve
from exactpsr.algebra.sparse import ONE, ZERO, Vector, combine, rational
from exactpsr.errors import InputError, LimitError
from exactpsr.model.availability import legal_steps
from exactpsr.model.system import require_numbers
from exactpsr.policies.controller import Controller, reachable_controller
from exactpsr.policies.decision_process import Option, decision_process, require_little_work
from exactpsr.policies.exact_sums import quick_bits
from exactpsr.policies.near_optimum import nearly_best
from exactpsr.policies.task import Task
from exactpsr.progress import announce

# A value grows with each step that is left, and this many steps add about the work of one short fraction.
_STEPS_PER_SHORT_FRACTION = 32


class Optimum(NamedTuple):
    """A deterministic controller that is the best with available actions, or within `shortfall` of that."""

    controller: Controller
    # None if the optimum was found exactly.
    shortfall: fmpq | None = None


def optimal_controller(task: Task) -> Optimum:
    """The best controller. Unless it has a shortfall, ties go to the first action."""
    require_numbers(task.model, "'optimal'")
    maximized = task.as_maximized("'optimal'")
    system, discount, horizon = maximized.model, maximized.discount, maximized.horizon
    if horizon is None and discount == 1:
        raise InputError(
            "'optimal' needs a discount below 1 or a horizon, even in a task that ends: "
            "give --discount or --horizon"
        )
    legal_steps(system)  # This refuses a model whose history does not tell which actions are available.
    try:
        if horizon is None:
            options, _ = decision_process(system, None)
            return _best_for_ever(options, discount)
        # A policy has a first action even where no step counts.
        steps = max(horizon, 1)
        options, depths = decision_process(system, steps)
        return Optimum(_controller(_best_to_horizon(options, depths, discount, steps)))
    except LimitError as error:
        wanted = "a --horizon" if horizon is None else "a shorter --horizon"
        raise LimitError(
            f"the exact optimum is out of reach: {error.problem}",
            f"give {wanted}, or export the model as .pomdp, run a solver on it, and give 'value' its policy",
        ) from None


def _best_to_horizon(
    options: list[list[Option]], depths: list[int], discount: fmpq, horizon: int
) -> list[list[Option]]:
    """For each time, the best option in each state that can have been reached by then.

    `depths[state]` is the fewest steps that reach the state, and the states are in that order.
    """
    # For each time, how many states can have been reached. They come first in `options`.
    counts = [bisect_right(depths, time) for time in range(horizon)]
    # The work is estimated first, so that a hopeless task is refused at once. It is the moves at each time.
    moves_up_to = list(accumulate(sum(len(option.moves) for option in own) for own in options))
    work = sum(
        moves_up_to[count - 1] * (1 + (horizon - time) // _STEPS_PER_SHORT_FRACTION)
        for time, count in enumerate(counts)
    )
    require_little_work(work, horizon)
    values = [ZERO] * len(options)
    best: list[list[Option]] = []
    for time in reversed(range(horizon)):
        announce(f"step {horizon - time:,} of {horizon:,}")
        chosen = [_best_option(own, discount, values) for own in options[: counts[time]]]
        values = [option.worth(discount, values) for option in chosen]
        # After the last step the controller needs no next node.
        best.append(chosen if best else [option._replace(moves={}) for option in chosen])
    return best[::-1]


def _best_option(options: list[Option], discount: fmpq, later: list[fmpq]) -> Option:
    """The first option that is worth the most, given what each predictive state is worth afterwards."""
    return max(options, key=lambda option: option.worth(discount, later))


def _best_for_ever(options: list[list[Option]], discount: fmpq) -> Optimum:
    """The best policy with no horizon.

    Floats first choose a policy, with a proved bound on its shortfall if they can. Exact policy iteration
    starts from that. If its fractions grow too long, the floats' policy is returned with its bound. Without
    a bound there is nothing to fall back on, so the fractions may then have any length.
    """
    chosen, shortfall = nearly_best(options, discount)
    try:
        most_bits = math.inf if shortfall is None else quick_bits(len(options))
        return Optimum(_controller([_policy_iteration(options, chosen, discount, most_bits)]))
    except (TooLongError, LimitError):
        if shortfall is None:
            raise
        return Optimum(_controller([chosen]), shortfall)


def _policy_iteration(
    options: list[list[Option]], chosen: list[Option], discount: fmpq, most_bits: float
) -> list[Option]:
    """Improve the `chosen` option of each state, until they are the best against their own exact values.

    Raises TooLongError if the values have more than `most_bits`.
    """
    while True:
        # The equations (I − γ P) V = r of the chosen options.
        rows = [
            combine([(ONE, {state: ONE}), (-discount, option.successors())])
            for state, option in enumerate(chosen)
        ]
        rewards: Vector = {state: option.reward for state, option in enumerate(chosen) if option.reward}
        numerators, denominator = solve(rows, rewards, most_bits)
        values = [rational(numerators.get(state, ZERO)) / denominator for state in range(len(options))]
        chosen = [_best_option(own, discount, values) for own in options]
        if values == [option.worth(discount, values) for option in chosen]:
            return chosen


def _controller(layers: list[list[Option]]) -> Controller:
    """The controller that takes the option `layers[time][state]`, whose nodes are times with states.

    The last layer serves for all later times, so one layer gives a policy with no horizon.
    """

    def behaviour(node: tuple[int, int]) -> tuple[int, dict[int, tuple[int, int]]]:
        time, state = node
        option, next_time = layers[time][state], min(time + 1, len(layers) - 1)
        return option.action, {seen: (next_time, move.successor) for seen, move in option.moves.items()}

    return reachable_controller((0, 0), behaviour)
