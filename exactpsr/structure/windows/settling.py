"""How many further steps it takes, at most, for a space of histories to shrink to one dimension.

The histories that end in a suffix span a space, and a step takes that space to the longer suffix's. The
search follows these spaces depth first, in exact numbers. Two things keep it from visiting every suffix:

- suffixes with equal spaces are followed once;
- a space lies inside that of its last observation. If that larger one is already known to settle no later
  than a sibling does, the smaller one cannot be the slowest, and is not formed.

A space has *settled* once its rank is at most 1, and its `steps` are the most steps that this can take. A
suffix whose space has rank 1 is a *landmark*: nothing before it changes any prediction. A *window* of the
last so many symbols *suffices* if every suffix of that length that can occur is a landmark.

A step is two symbols, an action and an observation, and its *letter* is the two as one number. A *node* of
the search is a `SuffixSpace`.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from exactpsr import limits
from exactpsr.algebra.exact import Subspace
from exactpsr.algebra.modular import UnluckyPrimeError
from exactpsr.algebra.sparse import ONE, Vector
from exactpsr.model.alphabet import Word
from exactpsr.model.memory import Suffix, longer_suffixes, word_symbols
from exactpsr.model.predictions import successors
from exactpsr.progress import announce
from exactpsr.structure.spaces import Spaces
from exactpsr.structure.windows.loops import lasting_span


@dataclass(eq=False)
class SuffixSpace:
    """A space of histories, whose rank is at most 1 after any `steps` further steps, but not after fewer.

    `steps` is infinite until the search has found it. `following` has, for each letter that can come next, a
    space that holds these histories after it. That may be a larger space than theirs, except for the first
    letter with the highest `steps`, which `_slowest_steps` follows.
    """

    space: Subspace
    steps: float
    following: dict[int, SuffixSpace] = field(default_factory=dict)


class Settled(NamedTuple):
    """The shortest window that suffices, and the evidence for it.

    Every long history ends in a key of `entries` and then enough steps to settle that key's space, all within
    the window. `unsettled` is a suffix of one symbol less than the window that is no landmark.
    """

    length: int
    entries: dict[Suffix, SuffixSpace]
    spaces: list[SuffixSpace]
    unsettled: Suffix


class LoopFoundError(Exception):
    """The search has met a loop, so no window suffices."""

    def __init__(self, loop: Word) -> None:
        self.loop = loop


class _Visit(NamedTuple):
    """A space on the search's path, the letter and observation that led to it, and the work left there."""

    node: SuffixSpace
    letter: int
    observation: int
    unsearched_successors: Iterator[tuple[int, SuffixSpace]]


class Settling:
    """The depth-first search for the shortest window, in a system of rank 2 or more."""

    def __init__(self, spaces: Spaces) -> None:
        self.spaces, self.system, self.alphabet = spaces, spaces.histories.system, spaces.system.alphabet
        self._by_basis: dict[str, SuffixSpace] = {}
        # The spaces of the single observations that have been searched.
        self._by_observation: dict[int, SuffixSpace] = {}
        self._total_rank = 0

    def shortest_window(self) -> Settled:
        """The shortest window with its evidence. Raises `LoopFoundError` if there is none.

        If the slowest observation needs k steps to settle, a window of 2k + 1 symbols suffices, and one of
        2k − 1 does not. One of 2k is an action, an observation and k − 1 steps. It suffices if each of the
        slowest observations settles a step sooner when the action before it is known, whichever that is.
        """
        for observation in self._latest_first():
            self._by_observation[observation] = self._searched((observation,))
        entries: dict[Suffix, SuffixSpace] = {(o,): node for o, node in self._by_observation.items()}
        steps = int(max(node.steps for node in entries.values()))
        if not steps:
            return Settled(1, entries, list(self._by_basis.values()), ())
        slowest = [suffix for suffix, node in entries.items() if node.steps == steps]
        # Try a window of 2k symbols: put each action before each of the slowest observations.
        with_action = {}
        for suffix in (longer for each in slowest for longer in longer_suffixes(self.alphabet, each)):
            node = with_action[suffix] = self._searched(suffix)
            if node.steps == steps:
                unsettled = suffix + self._slowest_steps(node)
                return Settled(2 * steps + 1, entries, list(self._by_basis.values()), unsettled)
        unsettled = slowest[0] + self._slowest_steps(entries[slowest[0]])
        quicker = {suffix: node for suffix, node in entries.items() if node.steps < steps}
        return Settled(2 * steps, quicker | with_action, list(self._by_basis.values()), unsettled)

    def _latest_first(self) -> list[int]:
        """The observations, beginning with those that take longest to appear.

        In a task that only moves forwards, each space's successors are then searched before it is, so their
        bounds can be used. Without that, the model network-priorities (K = 6) takes over six times as long.
        """
        observations, suffixes = range(len(self.alphabet.observations)), self.spaces.suffixes
        suffixes.prepare((observation,) for observation in observations)
        # `depths` has the number of steps in each history of the search's tree.
        depths = self.spaces.histories.tree.depths
        earliest = [min((depths[node] for node in suffixes[o,].nodes), default=0) for o in observations]
        return sorted(observations, key=earliest.__getitem__, reverse=True)

    def _searched(self, suffix: Suffix) -> SuffixSpace:
        """The space of an observation or of a step, once all that can follow it has been searched."""
        root = self._node(self.spaces.exact(self.spaces.suffixes[suffix]))
        # The first visit needs a letter, of which only the observation is ever read. An observation's own
        # number will do, since it is the letter of the first action with that observation.
        path = [self._visit(root, suffix[-1])] if root.steps == math.inf else []
        while path:
            if successor := next(path[-1].unsearched_successors, None):
                letter, node = successor
                self._require_no_loop(path, letter, node)
                path.append(self._visit(node, letter))
            else:
                path.pop()
        return root

    def _visit(self, node: SuffixSpace, letter: int) -> _Visit:
        return _Visit(node, letter, self._observation(letter), self._unsearched_successors(node))

    def _unsearched_successors(self, node: SuffixSpace) -> Iterator[tuple[int, SuffixSpace]]:
        """Fill in a node's `following` and `steps`, and yield each successor that has yet to be searched.

        The caller must search it before asking for the next. This is recursion, without Python's limit on it.
        """
        images, longest = self._images(node.space), 0.0
        for letter in sorted(images, key=self._most_steps_after, reverse=True):
            if self._most_steps_after(letter) <= longest:
                # It cannot be the slowest, so the larger space of its observation will do.
                successor = self._by_observation[self._observation(letter)]
            else:
                successor = self._node(Subspace.spanned_by(images[letter], node.space.width))
            if successor.steps == math.inf:
                yield letter, successor
            node.following[letter] = successor
            longest = max(longest, successor.steps)
        node.steps = longest + 1

    def _require_no_loop(self, path: list[_Visit], letter: int, node: SuffixSpace) -> None:
        """Raise `LoopFoundError` if going on from `path` by `letter` to `node` closes a loop.

        A *loop* is a run of steps that leaves a rank of 2 or more however often it is repeated. The search
        would follow one for ever, and need not meet any space twice. So it tests the steps since each earlier
        visit that had the same rank, and the same observation or space. A return to the very same space is
        surely a loop. `lasting_span` tests modulo a prime, so if it denies that, the prime is unlucky.
        """
        observation = self._observation(letter)
        for place in reversed(range(len(path))):
            visit = path[place]
            if visit.observation != observation and visit.node is not node:
                continue
            if visit.node.space.rank > node.space.rank:  # no step raises a rank, so all earlier are higher
                return
            word = (*(later.letter for later in path[place + 1 :]), letter)
            if lasting_span(self.spaces, word):
                raise LoopFoundError(word)
            if visit.node is node:
                raise UnluckyPrimeError

    def _slowest_steps(self, node: SuffixSpace) -> Suffix:
        """The symbols of a longest run of steps after which the space still has rank 2 or more."""
        letters = []
        while node.steps > 1:
            letter, node = max(node.following.items(), key=lambda item: item[1].steps)
            letters.append(letter)
        return word_symbols(self.alphabet, tuple(letters))

    def _images(self, space: Subspace) -> dict[int, list[Vector]]:
        """For each letter that can follow the space, vectors that span its histories after that letter."""
        # A history is held as its products with a basis of the tests' outcome vectors. `placed` turns that
        # into a vector over the states, which can take a step, and `pairings` turns the result back.
        outcomes = self.spaces.outcomes
        images: dict[int, list[Vector]] = {}
        for pivot, rest in zip(space.pivots, space.rest.by_row, strict=True):
            for letter, image in successors(self.system, outcomes.placed({pivot: ONE} | rest)).items():
                images.setdefault(letter, []).append(outcomes.pairings(image))
        return dict(sorted(images.items()))

    def _node(self, space: Subspace) -> SuffixSpace:
        """The one node for this space, which is made when the space is first met."""
        key = repr((space.pivots, list(space.rest.entries())))
        if key not in self._by_basis:
            self._by_basis[key] = SuffixSpace(space, 0 if space.rank <= 1 else math.inf)
            self._total_rank += space.rank
            announce(f"{len(self._by_basis):,} spaces of suffixes")
            limits.require(self._total_rank, limits.WINDOW_ROWS, "or more vectors in the suffixes' spaces")
        return self._by_basis[key]

    def _most_steps_after(self, letter: int) -> float:
        """A bound on the `steps` of any space of histories that end in this letter."""
        known = self._by_observation.get(self._observation(letter))
        return known.steps if known else math.inf

    def _observation(self, letter: int) -> int:
        return self.alphabet.pair(letter)[1]
