"""How far a sum of predictions can be from zero, over all the histories of a POMDP that have one memory.

After any history that ends in the steps `w`, the belief is a mixture of those that `w` leaves from single
states. So the states bound all those histories at once. To tighten the bound, an ending `w` is *split*: it is
replaced by the endings one step longer, and by the history that is `w` alone. proofs/rounding.md, section 3,
has the proof.

A *memory* is the set of histories that end in certain suffixes. A *start-up* memory is that of a history too
short to end in any. A *word* is a sequence of steps, each held as one number, its *letter*. `G[word]` is the
product of its steps' matrices, and `f` is the final vector. A sum of predictions is given as `Terms`, a
coefficient for each test, and its *outcome vector* is its value in each hidden state.
"""

from __future__ import annotations

import heapq
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from exactpsr.algebra.intervals import EPSILON, TINY, up
from exactpsr.algebra.sparse import Floats, Indices, SparseMatrix
from exactpsr.model.alphabet import Word
from exactpsr.model.float_process import FactoredProcess
from exactpsr.model.memory import Memory, is_startup, suffix_words
from exactpsr.model.system import LinearSystem, reachable_states
from exactpsr.projection.parsing import Terms
from exactpsr.rounding.bounds.float_errors import smallest_chance, step_error

# The entries of vectors that all splits may compute, and the most splits. Each is about a second's work.
_MAX_WORK = 20_000_000
_MAX_SPLITS = 2_000
# The checker repeats each split in exact numbers, where a transition costs as much as this many floats.
_EXACT_COST = 20
# Floats go down to 2^-1022, so a product of a few probabilities above this cannot underflow.
MIN_SAFE_CHANCE = 2.0**-300
# A bound that passes its goal by less than this share of the size of the sum's terms is not worth a split,
# since floats cannot tell the two apart.
_FLOAT_DOUBT = 16 * EPSILON


@dataclass(frozen=True)
class HistoryBounds:
    """Each of some sums of predictions is at most `upper` in size, at every history with a memory."""

    upper: Floats
    # The part of `upper` that only allows for floating point.
    slack: Floats
    # A bound that holds in every hidden state, whether or not a history can end in it.
    in_every_state: Floats
    # The endings that were bounded through the states, first those in which the sums are largest.
    endings: list[Word]
    # The words that were evaluated as whole histories: the split endings, or a start-up memory's own.
    whole: list[Word]


@dataclass(frozen=True, order=True)
class _Ending:
    """The histories that end in `word`. Endings sort with the one that is furthest past its goals first."""

    # Minus the largest ratio of a sum's size to its goal.
    priority: float
    word: Word
    # Row 0 is the word's probability from each state, `G[word] f`. Then comes `G[word] u` for the outcome
    # vector `u` of each sum. Divided by row 0, that is the sum's value after the word.
    rows: Floats = field(compare=False)


@dataclass(frozen=True, eq=False)
class Histories:
    """The histories of `system` that have `memory`. `model` is the system in floats."""

    system: LinearSystem
    model: FactoredProcess
    memory: Memory
    any_start: bool

    @cached_property
    def states(self) -> Indices:
        """The states that a history can end in."""
        return reachable_states(self.system, self.any_start)

    @cached_property
    def words(self) -> list[Word]:
        """The endings that the memory allows. A start-up memory's histories are these words themselves."""
        # A memory is a tuple of suffixes. A start-up memory has just one, whose first symbol marks the start.
        suffixes = [self.memory[0][1:]] if is_startup(self.memory) else self.memory
        return [word for suffix in suffixes for word in suffix_words(self.system.alphabet, suffix)]

    def before(self, word: Word, rows: Floats) -> Floats:
        """Outcome vectors with `word` put in front of their tests: `G[word] u` for each row `u`."""
        # A path is a row's index and then the steps in the order of applying, which for a test is last first.
        paths = [(index, *word[::-1]) for index in range(len(rows))]
        return self.model.walk(rows, paths, forward=False)

    def bounds(self, sums: Sequence[Terms], goals: Floats) -> HistoryBounds:
        """Proved bounds on the size of each sum of predictions, at all these histories.

        Endings are split until each bound is within its entry of `goals`, a history shows that one cannot be,
        or the work is spent. The bounds are infinite if a word of the memory is too rare for floats.
        """
        tests, coefficients = as_matrix(sums)
        outcomes = self.model.outcomes(tests)  # tests × states
        in_states = coefficients @ outcomes  # sums × states
        # A sum's *scale* is the largest total size of its terms in any state. Float errors are relative to
        # that.
        scales = (np.abs(coefficients) @ (outcomes + TINY)).max(axis=1) + TINY
        # The relative error of `in_states`: from the tests' steps, and from adding up terms and states.
        additions = max(map(len, sums)) + 2 * len(self.system.start) + 4
        sum_error = 2 * max(map(len, tests), default=0) * self._step_error + additions * EPSILON
        in_every_state = up(np.abs(in_states).max(axis=1) + scales * sum_error, 3)
        upper, slack = np.zeros(len(sums)), np.zeros(len(sums))
        if not all(map(self._is_safe, self.words)):
            return HistoryBounds(upper + np.inf, slack, in_every_state, [], [])
        rows = np.vstack([self.model.final, in_states])  # `_Ending.rows` of the empty word
        endings, whole = self._refined(rows, goals + _FLOAT_DOUBT * scales)
        # Every history has one of `endings` or is one of `whole`, so the largest size among those bounds all.
        sizes_by_word = [(each.word, self._sizes_from_states(each.rows)) for each in endings]
        sizes_by_word += [(each.word, self._sizes_from_start(each.rows)) for each in whole]
        for word, sizes in sizes_by_word:
            # Each step of the word adds an error to both parts of a quotient.
            error = up(scales * (sum_error + 4 * len(word) * self._step_error), 4)
            upper = np.maximum(upper, up(sizes + error, 2))
            slack = np.maximum(slack, 2 * error)
        worst_first = [each.word for each in sorted(endings)]
        return HistoryBounds(upper, slack, in_every_state, worst_first, [each.word for each in whole])

    def _refined(self, rows: Floats, goals: Floats) -> tuple[list[_Ending], list[_Ending]]:
        """Endings and whole histories that together cover all the histories.

        `rows` are those of the empty ending. The ending that is furthest past its goals is split first.
        """

        def ending(word: Word, images: Floats) -> _Ending:
            return _Ending(-(self._sizes_from_states(images) / goals).max(), word, images)

        # A sorted list is a heap. Endings that no reachable state can produce are left out.
        waiting = sorted(ending(word, self.before(word, rows)) for word in self.words)
        waiting = [each for each in waiting if each.rows[0, self.states].any()]
        if is_startup(self.memory):  # its words are whole histories
            return [], waiting
        letters, split = self.model.operators.letters, list[_Ending]()
        transitions = sum(len(each.transitions.rows) for each in self.system.dynamics)
        work_per_split = rows.size * len(letters) + _EXACT_COST * transitions
        max_splits = min(_MAX_SPLITS, max(len(waiting), _MAX_WORK // work_per_split))
        while waiting and len(split) < max_splits and self._is_worth_splitting(waiting[0], goals):
            worst = heapq.heappop(waiting)
            split.append(worst)
            longer = self.model.operators.backward(worst.rows)  # steps × rows × states
            for step in np.flatnonzero(longer[:, 0, self.states].any(axis=1)).tolist():
                heapq.heappush(waiting, ending((int(letters[step]), *worst.word), longer[step]))
        return waiting, split

    def _is_worth_splitting(self, ending: _Ending, goals: Floats) -> bool:
        """Whether splitting the ending may bring its bounds within the goals.

        No split can help if the history that is its word alone is already past a goal.
        """
        is_past = bool((self._sizes_from_states(ending.rows) > goals).any())
        is_hopeless = bool((self._sizes_from_start(ending.rows) > goals).any())
        return is_past and not is_hopeless and self._can_extend(ending.rows[0])

    def _is_safe(self, word: Word) -> bool:
        """Whether the word's probabilities are safe from underflow, which would make it look impossible."""
        chances = self.model.final[None]
        for letter in reversed(word):
            if not self._can_extend(chances):
                return False
            chances = self.before((letter,), chances)
        return True

    def _can_extend(self, chances: Floats) -> bool:
        """Whether one more step leaves every positive one of these probabilities clear of underflow."""
        return bool(chances[chances > 0].min(initial=1) * self._smallest_chance > MIN_SAFE_CHANCE)

    def _sizes_from_states(self, rows: Floats) -> Floats:
        """The largest size of each sum after an ending's word, from any state. `rows` are the ending's."""
        largest: Floats = _conditional_sizes(rows[1:, self.states], rows[0, self.states]).max(axis=1)
        return largest

    def _sizes_from_start(self, rows: Floats) -> Floats:
        """The size of each sum after the history that is an ending's word alone. `rows` are the ending's."""
        if self.any_start:
            return self._sizes_from_states(rows)
        return _conditional_sizes(rows[1:] @ self.model.start, rows[0] @ self.model.start)

    @cached_property
    def _step_error(self) -> float:
        return step_error(self.system)

    @cached_property
    def _smallest_chance(self) -> float:
        return smallest_chance(self.system)


def as_matrix(sums: Sequence[Terms]) -> tuple[list[Word], Floats]:
    """The tests in some sums, and a row of their coefficients for each sum."""
    tests = list(dict.fromkeys(test for terms in sums for test in terms))
    places = {test: place for place, test in enumerate(tests)}
    rows = [{places[test]: value for test, value in terms.items()} for terms in sums]
    return tests, SparseMatrix.from_rows(rows, len(tests)).rounded()


def _conditional_sizes(joint: Floats, chances: Floats) -> Floats:
    """The sizes of conditional values, and 0 where the condition is impossible."""
    sizes: Floats = np.abs(joint) / np.where(chances > 0, chances, np.inf)
    return sizes
