"""Loops: steps that can be repeated any number of times without the past ceasing to matter.

A *letter* is a step's number, and a *word* is a sequence of letters. A word is a *loop* if the histories that
end in any number of its repeats have rank 2 or more. A *window*, the last so many actions and observations
(*symbols*), *suffices* if the histories that end in each one have rank at most 1.

If no window suffices, there is always a loop. To see why, let the steps' matrices act on the exterior
products of two histories' vectors, which are zero just when the two are dependent. With no loop, every
product of those actions is nilpotent. By Levitzki's theorem all long products are then zero, so a long window
suffices.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from exactpsr.algebra.closure import Span
from exactpsr.algebra.matrices import Matrix, compressed, entries
from exactpsr.algebra.paths import Path
from exactpsr.algebra.sparse import Indices
from exactpsr.model.alphabet import Word
from exactpsr.model.availability import possible_steps
from exactpsr.model.memory import word_symbols
from exactpsr.structure.spaces import Spaces

# How many words are tried before the whole search, and their most steps. That takes under a second, and finds
# a loop of every standard benchmark that has one. `Settling` finds a loop that this misses, but often a
# longer one: 10 steps for the PRISM program refuel, where this finds 3.
_MOST_TRIED = 150
_MOST_STEPS_TRIED = 6


class LoopEvidence(NamedTuple):
    """Two histories that stay independent however often a loop follows them.

    `states[i]` holds the hidden states that are possible before step `i` of the loop, in any round.
    `repeated` is the span of the two histories after as many rounds as `states[0]` has states.
    """

    histories: list[Path]
    states: list[Indices]
    repeated: Span


def span_after(spaces: Spaces, symbols: tuple[int, ...]) -> Span:
    """The span of the histories that end in these symbols, of which there may be thousands."""
    # Each span comes from the one before. Finding them in order keeps the recursion shallow.
    for end in range(len(symbols) % 2, len(symbols), 2):
        spaces.suffixes[symbols[:end]]
    return spaces.suffixes[symbols]


def lasting_span(spaces: Spaces, word: Word) -> Span | None:
    """The span of the histories that end in any great number of repeats of `word`. None unless it is a loop.

    Each repeat can only shrink the span, and once one leaves it as it is, so do all the later ones.
    """
    symbols, repeats, span = word_symbols(spaces.system.alphabet, word), 1, spaces.history_span
    while (following := span_after(spaces, symbols * repeats)).rank >= 2:
        if following.rank == span.rank:
            return span
        span, repeats = following, repeats + 1
    return None


def short_loop(spaces: Spaces) -> Word | None:
    """The first loop among the shortest words that can follow themselves, if there is one."""
    words = itertools.islice(_ObservationGraph(spaces).cycles(), _MOST_TRIED)
    return next((word for word in words if lasting_span(spaces, word)), None)


class _ObservationGraph:
    """Which letters can follow which observations, among the observations that are not landmarks.

    After a *landmark* the past no longer matters, so a loop cannot pass through one. The cycles of this
    graph are the words worth trying. Row `o` of `letters_after` has the letters that can follow `o`. A
    letter modulo `count`, the number of observations, is its observation.
    """

    def __init__(self, spaces: Spaces) -> None:
        system = spaces.histories.system
        self.count, states = len(system.observations), np.arange(len(system.states))
        spaces.suffixes.prepare((observation,) for observation in range(self.count))
        is_no_landmark = np.array([spaces.suffixes.some_of((o,), 2).rank >= 2 for o in range(self.count)])
        # A column for each step that the model can take: its state, its letter and its next state.
        steps = []
        for action, dynamics in enumerate(system.dynamics):
            sources, observations, targets = possible_steps(dynamics, states)
            letters = action * self.count + observations
            steps.append(np.array([sources, letters, targets])[:, is_no_landmark[observations]])
        sources, letters, targets = np.hstack(steps)
        states_after = _pattern(letters % self.count, targets, (self.count, len(states)))  # by observation
        letters_from = _pattern(sources, letters, (len(states), len(system.alphabet)))  # by state
        self.letters_after = states_after @ letters_from
        self.letters_after.sort_indices()

    def cycles(self) -> Iterator[Word]:
        """The words that can follow their own last observation, shortest first."""
        before, letters, _ = entries(self.letters_after)
        one_step = _pattern(before, letters % self.count, (self.count, self.count))
        # Entry (i, j) of `reaches[k]` says whether observation j can come k steps after observation i.
        reaches = [_pattern(np.arange(self.count), np.arange(self.count), one_step.shape)]
        while len(reaches) <= _MOST_STEPS_TRIED:
            longer = reaches[-1] @ one_step
            for observation in np.flatnonzero(longer.diagonal()).tolist():
                yield from self._walks(observation, observation, reaches)
            reaches.append(longer)

    def _walks(self, first: int, last: int, reaches: list[Matrix]) -> Iterator[Word]:
        """The words of `len(reaches)` steps that lead from the observation `first` to `last`.

        `reaches` is as in `cycles`. It prunes the letters after which `last` cannot be reached in time.
        """
        if not reaches:
            yield ()
            return
        for letter in self.letters_after[[first]].indices.tolist():
            if reaches[-1][letter % self.count, last]:
                yield from ((letter, *rest) for rest in self._walks(letter % self.count, last, reaches[:-1]))


def _pattern(rows: Indices, columns: Indices, shape: tuple[int, int]) -> Matrix:
    """The sparse matrix that is True in these cells."""
    return compressed((np.ones(len(rows), dtype=bool), (rows, columns)), shape)


def loop_evidence(spaces: Spaces, loop: Word, lasting: Span) -> LoopEvidence:
    """The evidence for a loop, from its `lasting_span`.

    The loop's operator is invertible on that span, so any two independent histories in it stay independent.
    """
    side, nodes = spaces.histories, lasting.nodes[:2]
    histories = list(map(side.tree.path, nodes))
    # The hidden states that are possible after either history.
    first = np.array(sorted({state for node in nodes for state in side.exact_at(node)}))
    states = _states_along(spaces, loop, first)
    # The checker repeats the loop once for each state, after which the rank can fall no further.
    later = [side.tree.node(history + loop * len(states[0])) for history in histories]
    builder = side.builder()
    builder.add(side.vectors(later), later)
    return LoopEvidence(histories, states, builder.span())


def _states_along(spaces: Spaces, loop: Word, first: Indices) -> list[Indices]:
    """For each step of the loop, the states possible before it in any round, starting in `first`."""
    system = spaces.system
    # Go round the loop with the states that are new at each place, until there are none.
    found = [first[:0] for _ in loop]
    newest = first
    for place, letter in itertools.cycle(enumerate(loop)):
        newest = np.setdiff1d(newest, found[place])
        if not len(newest):
            break
        found[place] = np.union1d(found[place], newest)
        action, observation = system.alphabet.pair(letter)
        _, observations, targets = possible_steps(system.dynamics[action], newest)
        newest = targets[observations == observation]
    return found
