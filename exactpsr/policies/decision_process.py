"""A system as an ordinary Markov decision process, whose states are its predictive states with rewards.

Two histories have the same predictive state if they agree on all future observations and expected rewards,
so a best policy need not tell them apart. An *option* is an action in one of those states. A *move* is an
observation that can then follow, with its probability and the next state.

An action that is not available in a hidden state gives the observation `system.unavailable` there. It is
*legal* in a predictive state if that observation has probability 0.
"""

from __future__ import annotations

from bisect import bisect_right
from contextlib import suppress
from typing import NamedTuple

from flint import fmpq

from exactpsr import limits
from exactpsr.algebra.exact import Subspace
from exactpsr.algebra.sparse import ONE, ZERO, SparseMatrix, Vector, combine, dot, rational
from exactpsr.errors import LimitError, ModelError
from exactpsr.model.system import LinearSystem
from exactpsr.progress import announce
from exactpsr.structure.predictive_states import Move, PredictiveStates, proved_intent_outcomes

# Work is counted in operations on short fractions. A move takes about this many beside those on its belief.
_WORK_PER_MOVE = 30
# Fractions up to this length count as short. Past it, the cost of reducing one grows with the square.
_SHORT_BITS = 256
# Finding which beliefs predict alike takes as long as `analyze`: about a second for this many hidden states,
# and over 20 seconds for a queue with 10,000. Past this, it is done only if the beliefs are too many.
_MOST_STATES_MERGED_AT_ONCE = 1_000


class Option(NamedTuple):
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


def decision_process(system: LinearSystem, horizon: int | None) -> tuple[list[list[Option]], list[int]]:
    """For each predictive state in which an action is taken within the horizon, its options and its *depth*.

    The depth is the fewest steps that reach the state, and the states are in order of depth. A state that is
    first reached at the last step needs no moves, and has none. Where no action is available the task has
    ended, and every action is an option.
    """
    size = len(system.states)
    if horizon is not None and system.has_hidden_states and size > _MOST_STATES_MERGED_AT_ONCE:
        # `PredictiveStates` merges the beliefs that agree on a space of vectors. With the whole space it
        # merges only equal ones. That is just as right, and a short horizon has few beliefs.
        every_vector = Subspace(list(range(size)), SparseMatrix.from_rows([{}] * size, size))
        with suppress(LimitError):
            return _explored(PredictiveStates(system, every_vector), horizon)
    # Merge the beliefs that agree on every *intent*: a test that may end in an action's expected reward.
    return _explored(PredictiveStates(system, proved_intent_outcomes(system)), horizon)


def _explored(states: PredictiveStates, horizon: int | None) -> tuple[list[list[Option]], list[int]]:
    """The options and the depth of each of these states, which are found breadth first from the start."""
    system = states.system
    unavailable = _chances_of_unavailable(system)
    options: list[list[Option]] = []
    depths, work = [0], 0
    # The list of beliefs grows as it is walked.
    for state, belief in enumerate(states.beliefs):
        announce(f"predictive state {state + 1:,} of at least {len(depths):,}")
        legal = [action for action, chances in enumerate(unavailable) if not dot(belief, chances)]
        by_action = {
            action: Option(action, rational(dot(belief, system.expected_rewards[action])), {})
            for action in legal or range(len(system.actions))
        }
        options.append(list(by_action.values()))
        if depths[state] + 1 == horizon:
            continue
        for letter, move in states.moves(state).items():
            if rational(move.chance) < 0:
                raise ModelError(f"{system.name} is not a process: it predicts a negative probability")
            action, observation = system.alphabet.pair(letter)
            if action in by_action:
                by_action[action].moves[observation] = move
            work += _WORK_PER_MOVE + _work_on(states.beliefs[move.successor])
        depths += [depths[state] + 1] * (len(states.beliefs) - len(depths))
        # To refuse early, estimate the whole work: the mean so far, times the number of states found that
        # need moves.
        needed = len(depths) if horizon is None else bisect_right(depths, horizon - 2)
        require_little_work(work * needed // (state + 1), horizon)
    return options, depths


def _chances_of_unavailable(system: LinearSystem) -> list[Vector]:
    """For each action, the probability in each state that it is not available."""
    if system.unavailable not in system.observations:
        return [{} for _ in system.actions]
    observation = system.observations.index(system.unavailable)
    return [dynamics.backward(observation, system.final) for dynamics in system.dynamics]


def _work_on(belief: Vector) -> int:
    """The work of forming a belief, in operations on short fractions."""
    return sum(1 + (rational(entry).height_bits() // _SHORT_BITS) ** 2 for entry in belief.values())


def require_little_work(work: int, horizon: int | None) -> None:
    """Refuse a job that is expected to take this many operations on short fractions, if that is too many."""
    if work > limits.OPTIMUM_WORK:
        extent = ", perhaps infinitely many" if horizon is None else " within this horizon"
        raise LimitError(f"the model has too many predictive states{extent}", "use a smaller model")
