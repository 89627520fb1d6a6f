"""How far a sum of predictions can be from zero, over all the histories of a POMDP that have one memory.

After any history that ends in the steps `w`, the belief is a mixture of those that `w` leaves from single
states. So the states bound all those histories at once, and a longer `w` bounds fewer of them more tightly.
proofs/rounding.md has the proof.
"""

from __future__ import annotations

import heapq
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from exactpsr.algebra.intervals import EPSILON, TINY, up
from exactpsr.algebra.paths import Path
from exactpsr.algebra.sparse import Floats, Indices, SparseMatrix
from exactpsr.model.alphabet import Word
from exactpsr.model.memory import Memory, is_startup, suffix_words
from exactpsr.projection.parsing import Terms
from exactpsr.rounding.float_pomdp import FloatPOMDP

# Entries of vectors that one search may compute, and steps that it may split.
_WORK = 20_000_000
_MOST_SPLITS = 2_000
# The checker repeats each split in exact numbers, at this cost for each transition.
_EXACT_COST = 20
# A product of numbers above this is far from underflow.
_SMALLEST_CHANCE = 2.0**-300
# Floats leave a sum in doubt by about this share of its terms.
_FLOAT_DOUBT = 16 * EPSILON
_BEAM = 16
_PATIENCE = 30


@dataclass(frozen=True)
class Ending:
    """The histories that end in `word`. `rows` holds `G[word] f`, and then `G[word] u` for each sum `u`."""

    word: Word
    rows: Floats


@dataclass(frozen=True)
class Bounds:
    """Each sum is at most `upper` in size. The endings in `split` were replaced by those one step longer."""

    upper: Floats
    # The part of `upper` that only allows for floating point.
    slack: Floats
    # A bound that holds in every hidden state, whether or not a history can end in it.
    in_every_state: Floats
    split: list[Word]
    # The endings that were bounded through the states, and the words that were bounded as whole histories.
    ends: list[Word]
    whole: list[Word]
    # The endings in which the sums are largest, first the most promising.
    worst: list[Ending]


@dataclass(frozen=True, eq=False)
class Histories:
    """The histories of `model` that have `memory`. They stay within `states`."""

    model: FloatPOMDP
    states: Indices
    memory: Memory
    any_start: bool

    @cached_property
    def words(self) -> list[Word]:
        """Each history ends in one of these, or for a start-up memory is the only one."""
        suffixes = [self.memory[0][1:]] if is_startup(self.memory) else self.memory
        return [word for suffix in suffixes for word in suffix_words(self.model.system.alphabet, suffix)]

    def bounds(self, sums: Sequence[Terms], goals: Floats) -> Bounds:
        """Proved bounds on the sums, refined until they reach `goals`, cannot, or the work is spent."""
        rows, scales, roundings = self._vectors(sums)
        upper, slack, split = np.zeros(len(sums)), np.zeros(len(sums)), list[Word]()
        waiting: list[tuple[float, Word, Ending]] = []

        def count(ending: Ending, sizes: Floats) -> None:
            error = up(scales * (roundings + 4 * len(ending.word) * self.model.step_error), 4)
            np.maximum(upper, up(sizes + error, 2), out=upper)
            np.maximum(slack, 2 * error, out=slack)

        def wait(ending: Ending) -> None:
            excess = (self._in_states(ending) / (goals + _FLOAT_DOUBT * scales)).max()
            heapq.heappush(waiting, (-excess, ending.word, ending))

        everywhere = up(np.abs(rows[1:]).max(axis=1) + scales * roundings, 3)
        roots = self._endings(rows)
        if roots is None:
            return Bounds(upper + np.inf, slack, everywhere, [], [], [], [])
        for root in roots:
            count(root, self._at_start(root)) if is_startup(self.memory) else wait(root)
        entries = sum(len(each.transitions.rows) for each in self.model.system.dynamics)
        work = rows.size * len(self.model.letters) + _EXACT_COST * entries
        most = min(_MOST_SPLITS, max(len(roots), _WORK // work))
        while waiting and -waiting[0][0] > 1 and len(split) < most:
            ending = waiting[0][2]
            if (self._at_start(ending) > goals + _FLOAT_DOUBT * scales).any() or not self._can_extend(
                ending.rows
            ):
                break
            heapq.heappop(waiting)
            split.append(ending.word)
            count(ending, self._at_start(ending))
            longer = self.model.extended(ending.rows, forward=False)
            for step in np.flatnonzero(longer[:, 0, self.states].any(axis=1)).tolist():
                wait(Ending((int(self.model.letters[step]), *ending.word), longer[step]))
        for _, _, ending in waiting:
            count(ending, self._in_states(ending))
        worst = [*roots, *(ending for _, _, ending in heapq.nsmallest(_BEAM, waiting))]
        ends, whole = [word for _, word, _ in waiting], self.words if is_startup(self.memory) else split
        return Bounds(upper, slack, everywhere, split, ends, whole, worst)

    def largest_found(self, terms: Terms, goal: float, endings: Sequence[Ending] = ()) -> Path | None:
        """The history with the largest sum that a search finds. It stops at the first beyond `goal`."""
        endings = endings or self._endings(self._vectors([terms])[0], guarded=False) or []
        chances, sums = (np.array([ending.rows[row] for ending in endings]).T for row in (0, 1))
        if not len(endings):
            return None
        if self.any_start:
            state, place = _largest(_quotients(sums, chances))
            return (state, *endings[place].word)
        paths: list[Path] = [(0,)]
        beliefs, surest = self.model.start[None], np.zeros(self.model.size)
        best, found, idle, work = -1.0, None, 0, 0
        while paths and best <= goal and idle < _PATIENCE and work < 10 * _WORK:
            joint = beliefs @ chances
            sizes = np.where(joint > _SMALLEST_CHANCE, _quotients(beliefs @ sums, joint), -1)
            row, place = _largest(sizes)
            # Beliefs that are surer of some state than any before lead on to the far parts of the model.
            surer = np.unique(beliefs.argmax(axis=0)[beliefs.max(axis=0) > surest + 1e-3])[: 4 * _BEAM]
            idle = 0 if len(surer) or sizes[row, place] > best * 1.001 else idle + 1
            if sizes[row, place] > best:
                best, found = sizes[row, place], (*paths[row], *endings[place].word)
            if is_startup(self.memory):
                break
            distinct = np.unique(np.float32(sizes.max(axis=1)), return_index=True)[1]
            kept = np.union1d(surer, distinct[-_BEAM:])[: max(1, _WORK // self.model.chances.size)]
            surest = np.maximum(surest, beliefs[kept].max(axis=0))
            longer = self.model.extended(beliefs[kept], forward=True).transpose(1, 0, 2)
            totals, work = longer @ self.model.final, work + longer.size
            rows, steps = np.nonzero(totals > EPSILON * (np.abs(longer) @ np.abs(self.model.final)) * 1e3)
            beliefs, letters = longer[rows, steps] / totals[rows, steps, None], self.model.letters[steps]
            paths = [(*paths[row], letter) for row, letter in zip(kept[rows], letters.tolist(), strict=True)]
        return found

    def _vectors(self, sums: Sequence[Terms]) -> tuple[Floats, Floats, float]:
        """The final vector and each sum's vector; the sums' sizes; and their error relative to those."""
        tests, coefficients = as_matrix(sums)
        outcomes = self.model.outcomes(tests)
        scales = (np.abs(coefficients) @ (np.abs(outcomes) + TINY)).max(axis=1)
        additions = max(map(len, sums)) + 2 * len(self.model.system.start) + 4
        roundings = 2 * max(map(len, tests), default=0) * self.model.step_error + additions * EPSILON
        return np.vstack([self.model.final, coefficients @ outcomes]), scales + TINY, roundings

    def _endings(self, rows: Floats, *, guarded: bool = True) -> list[Ending] | None:
        """One for each of `words` that can occur. None if floats could take a rare one for impossible."""
        endings = []
        for word in self.words:
            ending = rows
            for letter in reversed(word):
                if guarded and not self._can_extend(ending):
                    return None
                ending = self.model.stepped(ending, np.full(len(rows), letter), forward=False)
            endings += [Ending(word, ending)] if ending[0, self.states].any() else []
        return endings

    def _can_extend(self, rows: Floats) -> bool:
        return bool(rows[0][rows[0] > 0].min(initial=1) * self.model.smallest_chance > _SMALLEST_CHANCE)

    def _in_states(self, ending: Ending) -> Floats:
        rows = ending.rows[:, self.states]
        largest: Floats = _quotients(rows[1:], rows[0]).max(axis=1)
        return largest

    def _at_start(self, ending: Ending) -> Floats:
        """The size of each sum after the ending's word alone."""
        if self.any_start:
            return self._in_states(ending)
        chance, *sums = ending.rows @ self.model.start
        return _quotients(np.array(sums), chance)


def as_matrix(sums: Sequence[Terms]) -> tuple[list[Word], Floats]:
    """The tests in some sums, and a row of their coefficients for each sum."""
    places = {test: place for place, test in enumerate({test: None for terms in sums for test in terms})}
    rows = [{places[test]: value for test, value in terms.items()} for terms in sums]
    return list(places), SparseMatrix.from_rows(rows, len(places)).rounded()


def _quotients(joint: Floats, chances: Floats) -> Floats:
    """The sizes of conditional values, and 0 where the condition is impossible."""
    sizes: Floats = np.abs(joint) / np.where(chances > 0, chances, np.inf)
    return sizes


def _largest(table: Floats) -> tuple[int, int]:
    return divmod(int(table.argmax()), len(table[0]))
