"""The best policy, by exact dynamic programming over the predictive states with rewards.

Histories with the same predictive state have the same future, so those states form an ordinary decision
process. To a horizon it is finite, and is solved backwards. Without one it is solved by policy iteration, if
it is finite and the discount is below 1.
"""

from __future__ import annotations

from bisect import bisect_right
from typing import NamedTuple

import numpy as np
from flint import fmpq

from exactpsr import limits
from exactpsr.algebra.linear_systems import solve
from exactpsr.algebra.sparse import ONE, ZERO, SparseMatrix, Vector, combine, dot, nearest_float, rational
from exactpsr.errors import InputError, LimitError, ModelError
from exactpsr.model.alphabet import numbered
from exactpsr.model.availability import legal_steps
from exactpsr.model.float_operators import rounded_matrix
from exactpsr.model.system import LinearSystem, require_numbers
from exactpsr.policies.controller import Choice, Controller
from exactpsr.policies.task import Task
from exactpsr.progress import announce
from exactpsr.structure.predictive_states import Move, PredictiveStates, proved_intent_outcomes

# Work is counted in operations on short fractions. A move takes about this many beside those on its belief.
_WORK_PER_MOVE = 30
# Fractions up to this length count as short. Past it, the cost of reducing one grows with the square.
_SHORT_BITS = 256
# Float sweeps only choose where policy iteration begins. So many carry a reward across a large grid.
_FLOAT_SWEEPS = 500


class _Option(NamedTuple):
    """A legal action in a predictive state: its expected reward, and the move for each observation."""

    action: int
    reward: fmpq
    moves: dict[int, Move]

    def worth(self, discount: fmpq, later: list[fmpq]) -> fmpq:
        """The value of taking it, given what each predictive state is worth afterwards."""
        onward = sum((move.chance * later[move.successor] for move in self.moves.values()), ZERO)
        return self.reward + discount * rational(onward)

    def successors(self) -> Vector:
        """The probability of each next predictive state."""
        return combine((move.chance, {move.successor: ONE}) for move in self.moves.values())


def optimal_controller(task: Task) -> Controller:
    """A deterministic controller whose value no legal policy beats. Ties go to the first action."""
    require_numbers(task.model, "'optimal'")
    plain = task.as_maximized("'optimal'")
    system, discount, horizon = plain.model, plain.discount, plain.horizon
    if horizon is None and discount == 1:
        raise InputError(
            "'optimal' needs a discount below 1 or a horizon, even in a task that ends: "
            "give --discount or --horizon"
        )
    legal_steps(system)  # This refuses a model whose history does not tell which actions are available.
    try:
        if horizon is None:
            options, _ = _decision_process(system, None)
            return _controller([_best_for_ever(options, discount)])
        # A policy has a first action even where no step counts.
        steps = max(horizon, 1)
        return _controller(_best_to_horizon(*_decision_process(system, steps), discount, steps))
    except LimitError as error:
        wanted = "a --horizon" if horizon is None else "a shorter --horizon"
        raise LimitError(
            f"the exact optimum is out of reach: {error.problem}",
            f"give {wanted}, or export the model as .pomdp, run a solver on it, and give 'value' its policy",
        ) from None


def _decision_process(system: LinearSystem, horizon: int | None) -> tuple[list[list[_Option]], list[int]]:
    """The options in each predictive state in which an action counts, and the fewest steps that reach it.

    The states are in the order of those steps. Where an action can only be the last, it has no moves.
    """
    states = PredictiveStates(system, proved_intent_outcomes(system))
    refusals = _chances_of_unavailable(system)
    options: list[list[_Option]] = []
    depths, work = [0], 0
    # The list of beliefs grows as it is walked.
    for state, belief in enumerate(states.beliefs):
        announce(f"predictive state {state + 1:,} of at least {len(depths):,}")
        legal = [action for action, refusal in enumerate(refusals) if not dot(belief, refusal)]
        own = {
            action: _Option(action, rational(dot(belief, system.expected_rewards[action])), {})
            for action in legal or range(len(system.actions))
        }
        options.append(list(own.values()))
        if depths[state] + 1 == horizon:
            continue
        for letter, move in states.moves(state).items():
            if rational(move.chance) < 0:
                raise ModelError(f"{system.name} is not a process: it predicts a negative probability")
            action, observation = system.alphabet.pair(letter)
            if action in own:
                own[action].moves[observation] = move
            work += _WORK_PER_MOVE + _work_on(states.beliefs[move.successor])
        depths += [depths[state] + 1] * (len(states.beliefs) - len(depths))
        # The states that are known to need their moves will cost about as much as those so far.
        needed = len(depths) if horizon is None else bisect_right(depths, horizon - 2)
        _require_little_work(work * needed // (state + 1), horizon)
    return options, depths


def _chances_of_unavailable(system: LinearSystem) -> list[Vector]:
    """For each action, the probability in each state that it is not available."""
    if system.unavailable not in system.observations:
        return [{} for _ in system.actions]
    observation = system.observations.index(system.unavailable)
    return [dynamics.backward(observation, system.final) for dynamics in system.dynamics]


def _work_on(belief: Vector) -> int:
    return sum(1 + (rational(entry).height_bits() // _SHORT_BITS) ** 2 for entry in belief.values())


def _require_little_work(work: int, horizon: int | None) -> None:
    if work > limits.OPTIMUM_WORK:
        extent = ", perhaps infinitely many" if horizon is None else " within this horizon"
        raise LimitError(f"the model has too many predictive states{extent}", "use a smaller model")


def _best_to_horizon(
    options: list[list[_Option]], depths: list[int], discount: fmpq, horizon: int
) -> list[list[_Option]]:
    """For each time, the best option in each state that can have been reached by then."""
    counts = [bisect_right(depths, time) for time in range(horizon)]
    moves = np.cumsum([sum(len(option.moves) for option in own) for own in options]).tolist()
    # Values grow longer with the steps that are left: 32 of them cost about as much as a short fraction.
    work = sum(moves[count - 1] * (1 + (horizon - time) // 32) for time, count in enumerate(counts))
    _require_little_work(work, horizon)
    values = [ZERO] * len(options)
    best: list[list[_Option]] = []
    for time in reversed(range(horizon)):
        announce(f"step {horizon - time:,} of {horizon:,}")
        chosen = [_best_option(own, discount, values) for own in options[: counts[time]]]
        values = [option.worth(discount, values) for option in chosen]
        best.append(chosen if best else [option._replace(moves={}) for option in chosen])
    return best[::-1]


def _best_option(options: list[_Option], discount: fmpq, later: list[fmpq]) -> _Option:
    return max(options, key=lambda option: option.worth(discount, later))


def _best_for_ever(options: list[list[_Option]], discount: fmpq) -> list[_Option]:
    """Policy iteration: a policy that is best against its own exact values is optimal."""
    chosen = _nearly_best(options, nearest_float(discount))
    while True:
        rows = [
            combine([(ONE, {state: ONE}), (-discount, option.successors())])
            for state, option in enumerate(chosen)
        ]
        rewards: Vector = {state: option.reward for state, option in enumerate(chosen) if option.reward}
        numerators, denominator = solve(rows, rewards)
        values = [rational(numerators.get(state, ZERO)) / denominator for state in range(len(options))]
        chosen = [_best_option(own, discount, values) for own in options]
        if values == [option.worth(discount, values) for option in chosen]:
            return chosen


def _nearly_best(options: list[list[_Option]], discount: float) -> list[_Option]:
    """What value iteration in floats chooses, which spares most of the exact solves."""
    listed = [option for own in options for option in own]
    firsts = np.cumsum([0, *map(len, options[:-1])])
    moves = rounded_matrix(SparseMatrix.from_rows([option.successors() for option in listed], len(options)))
    unit = max(abs(option.reward) for option in listed) or ONE
    rewards = worths = np.array([nearest_float(option.reward / unit) for option in listed])
    for _ in range(_FLOAT_SWEEPS):
        worths = rewards + discount * (moves @ np.maximum.reduceat(worths, firsts))
    return [own[worth.argmax()] for own, worth in zip(options, np.split(worths, firsts[1:]), strict=True)]


def _controller(layers: list[list[_Option]]) -> Controller:
    """The controller that takes the option `layers[time][state]`, with a node for each such pair reached.

    The last layer serves for all later times, so one layer gives a policy with no horizon.
    """
    nodes, number_of, choices = [(0, 0)], {(0, 0): 0}, []
    # The list grows as it is walked.
    for time, state in nodes:
        option, following = layers[time][state], {}
        for observation, move in option.moves.items():
            successor = (min(time + 1, len(layers) - 1), move.successor)
            following[observation] = Vector({number_of.setdefault(successor, len(nodes)): ONE})
            if len(number_of) > len(nodes):
                nodes.append(successor)
        choices.append({option.action: Choice(ONE, following)})
    return Controller(numbered(len(nodes)), choices, [0])
