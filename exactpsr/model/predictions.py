"""Exact vectors and predictions: of one sequence, or of many that share the work they have in common.

A *letter* is the number of a step (an action with an observation), and a *word* is a tuple of letters: a
history or a test. With `G[word]` for the product of the matrices of its steps:

- a history's *row* is `start G[history]`, the joint probability of the history and each state;
- a test's *outcome vector* is `G[test] final`, the probability of the test from each state;
- their product is the probability of the history and then the test.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Mapping, Sequence

from exactpsr.algebra.paths import LazyList, Path, PathTree
from exactpsr.algebra.sparse import ONE, Scalar, Vector, dot, in_whole_numbers
from exactpsr.errors import ImpossibleHistoryError, ModelError, SequenceError
from exactpsr.model.alphabet import SequenceLike, Steps, Word, excerpt
from exactpsr.model.system import LinearSystem, require_hidden_states

# After about this many steps, putting long fractions in lowest terms takes most of the time. That is then
# done only once in so many steps, which takes 1,000 steps of hallway2 from over 5 s to 0.4 s.
_LONG_WORD = 32


def row_after(system: LinearSystem, row: Vector, word: Word) -> Vector:
    """`row G[word]`. From the start, that is the joint probability of a history and each state."""
    if len(word) < _LONG_WORD or system.parameters:
        for action, observation in map(system.alphabet.pair, word):
            row = system.dynamics[action].forward(row, observation)
        return row
    # A long word is taken in runs of steps, in whole numbers. Before each run the true row is `row * scale`.
    row, scale = in_whole_numbers(row)
    for first in range(0, len(word), _LONG_WORD):
        denominator = ONE
        for action, observation in map(system.alphabet.pair, word[first : first + _LONG_WORD]):
            dynamics, factor = system.dynamics[action].without_fractions
            row, denominator = dynamics.forward(row, observation), denominator * factor
        row, common_factor = in_whole_numbers(row)
        scale *= common_factor / denominator
    return {state: weight * scale for state, weight in row.items()}


def column_before(system: LinearSystem, word: Word, column: Vector) -> Vector:
    """`G[word] column`. With `final` as the column, that is the test's outcome vector."""
    for action, observation in map(system.alphabet.pair, reversed(word)):
        column = system.dynamics[action].backward(observation, column)
    return column


def successors(system: LinearSystem, row: Mapping[int, Scalar]) -> dict[int, Vector]:
    """`row G[letter]` for each letter where that is not zero, in the declared order."""
    return {
        system.alphabet.letter(action, observation): vector
        for action, dynamics in enumerate(system.dynamics)
        for observation, vector in dynamics.successors(row).items()
    }


def prediction(system: LinearSystem, test: Word) -> Scalar:
    """The probability that a test succeeds from the start."""
    return dot(row_after(system, system.start, test), system.final)


def typed_prediction(system: LinearSystem, test: SequenceLike, history: SequenceLike = ()) -> Scalar:
    """The probability that a test succeeds after a history. Both are as a user gives them, such as text."""
    word = system.alphabet.word(test)
    return dot(row_after(system, typed_belief(system, history), word), system.final)


def typed_belief(system: LinearSystem, history: SequenceLike) -> Vector:
    """The belief after a history as a user gives it, which may begin in a state, as `[left] go wall` does."""
    state = history.state if isinstance(history, Steps) else None
    if isinstance(history, str) and history.strip():
        first, *rest = history.split()
        if first == f"[{first[1:-1]}]" and first not in system.actions and first[1:-1] in system.states:
            state, history = first[1:-1], " ".join(rest)
    if state is None:
        return _conditioned(system, system.start, system.alphabet.word(history))
    require_hidden_states(system, "a history that begins in a state")
    if state not in system.states:
        raise SequenceError(f"the history begins in {excerpt(state)}, which is no state of {system.name}")
    return _conditioned(system, {system.states.index(state): ONE}, system.alphabet.word(history))


def _conditioned(system: LinearSystem, start: Vector, history: Word) -> Vector:
    """`start G[history]`, scaled to have probability 1. An impossible history is refused."""
    if not history:
        return start
    row, show = row_after(system, start, history), system.alphabet.show
    if chance := dot(row, system.final):
        return {state: weight / chance for state, weight in row.items()}
    # The shortest beginning of the history that cannot occur.
    length = bisect_left(
        range(len(history)),
        True,
        lo=1,
        key=lambda end: not dot(row_after(system, start, history[:end]), system.final),
    )
    raise ImpossibleHistoryError(
        f"the history {excerpt(show(history))} has probability 0: "
        f"step {length}, {show(history[length - 1 : length])}, cannot happen there"
    )


def probability(system: LinearSystem, row: Vector) -> Scalar:
    """The probability of the history with this `row`, for a history that some test is known to follow.

    In a true process such a history is possible, so a system that gives it 0 is refused.
    """
    if not (total := dot(row, system.final)):
        raise ModelError(f"{system.name} is not a process: a history of probability 0 has a future")
    return total


def final_vectors(system: LinearSystem, with_rewards: bool) -> list[Vector]:
    """What a test can end in: the final vector and, `with_rewards`, each action's expected reward."""
    return [system.final, *(system.expected_rewards if with_rewards else ())]


class Walker:
    """Computes the exact vectors of many sequences, each from that of the sequence one step shorter.

    With `forward` they are the rows of histories, which grow at their end from the start vectors in `seeds`.
    Otherwise they are the outcome vectors of tests, which grow at their front from `final_vectors`.

    A *path* is a seed's index and then letters, in the order in which they are applied. So a test's path
    lists its steps in reverse: the test `(x, y)` has the path `(0, y, x)`. A test that ends in the reward of
    the action `a` has the seed `1 + a`. `tree` numbers the paths as *nodes*, so that long ones share their
    beginnings.
    """

    def __init__(self, system: LinearSystem, seeds: Sequence[Vector], *, forward: bool) -> None:
        self.system, self.seeds, self.forward = system, seeds, forward
        self.tree = PathTree(len(seeds))
        # The vectors so far, by node. The seeds are the first nodes.
        self._vectors = dict(enumerate(seeds))

    def word(self, path: Path) -> Word:
        """The history or test of a path. A test that grew from a reward's vector ends in that reward."""
        if self.forward:
            return path[1:]
        ending = (self.system.alphabet.reward_letter(path[0] - 1),) if path[0] else ()
        return path[:0:-1] + ending

    def path(self, word: Word) -> Path:
        """The path of a history from the first seed, or of a test."""
        if self.forward:
            return (0, *word)
        steps, rewarded = self.system.alphabet.split_reward(word)
        return (0 if rewarded is None else 1 + rewarded, *reversed(steps))

    def words(self, nodes: Sequence[int]) -> Sequence[Word]:
        """The words of some nodes of `tree`, each spelled out only when it is read."""
        return LazyList(self._word_at, nodes)

    def nodes(self, words: Sequence[Word]) -> Sequence[int]:
        """The nodes of some words. A list from the method `words` has them, and is not spelled out."""
        if isinstance(words, LazyList) and words.convert == self._word_at:
            return words.sources
        return [self.tree.node(self.path(word)) for word in words]

    def exact(self, path: Path) -> Vector:
        """The exact vector of a path."""
        return self.exact_at(self.tree.node(path))

    def exact_at(self, node: int) -> Vector:
        """The exact vector of a node, grown from that of its nearest known ancestor."""
        missing = []
        while node not in self._vectors:
            missing.append(node)
            node = self.tree.parents[node]
        vector = self._vectors[node]
        for node in reversed(missing):
            step = (self.tree.letters[node],)
            vector = (
                row_after(self.system, vector, step)
                if self.forward
                else column_before(self.system, step, vector)
            )
            self._vectors[node] = vector
        return vector

    def _word_at(self, node: int) -> Word:
        return self.word(self.tree.path(node))
