"""Exact vectors and predictions for many sequences, sharing the work that they have in common."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from exactpsr.algebra.paths import LazyList, Path, PathTree
from exactpsr.algebra.sparse import ONE, Scalar, Vector, dot
from exactpsr.errors import ModelError
from exactpsr.model.alphabet import Word
from exactpsr.model.system import LinearSystem


def probability(system: LinearSystem, row: Vector) -> Scalar:
    """Of a history that gives some test a non-zero joint probability, so that it must be possible."""
    if not (total := dot(row, system.final)):
        raise ModelError(f"{system.name} is not a process: a history of probability 0 has a future")
    return total


class Walker:
    """Grows the vectors of histories (`forward`) or of tests from some seeds, and remembers them."""

    def __init__(self, system: LinearSystem, seeds: Sequence[Vector], *, forward: bool) -> None:
        self.system, self.seeds, self.forward = system, seeds, forward
        self.tree = PathTree(len(seeds))
        self._vectors = dict(enumerate(seeds))

    def word(self, path: Path) -> Word:
        return path[1:] if self.forward else path[:0:-1]

    def path(self, word: Word) -> Path:
        return (0, *(word if self.forward else reversed(word)))

    def words(self, nodes: Sequence[int]) -> Sequence[Word]:
        """The words of some nodes of `tree`, each spelled out only when it is read."""
        return LazyList(self._word_at, nodes)

    def nodes(self, words: Sequence[Word]) -> Sequence[int]:
        if isinstance(words, LazyList) and words.convert == self._word_at:
            return words.keys
        return [self.tree.node(self.path(word)) for word in words]

    def exact(self, path: Path) -> Vector:
        return self.exact_at(self.tree.node(path))

    def exact_at(self, node: int) -> Vector:
        missing = []
        while node not in self._vectors:
            missing.append(node)
            node = self.tree.parents[node]
        vector = self._vectors[node]
        for node in reversed(missing):
            step = (self.tree.letters[node],)
            vector = self.system.forward(vector, step) if self.forward else self.system.backward(step, vector)
            self._vectors[node] = vector
        return vector

    def _word_at(self, node: int) -> Word:
        return self.word(self.tree.path(node))


class Predictor:
    """Takes each test's first step forwards, which rules most tests out, and the others backwards."""

    def __init__(self, outcomes: Walker, tests: Sequence[Word]) -> None:
        self._outcomes = outcomes
        self._by_first_step: dict[int, list[Word]] = defaultdict(list)
        for test in filter(None, tests):
            self._by_first_step[test[0]].append(test)

    def __call__(self, row: Vector) -> dict[Word, Scalar]:
        """The empty test's and the other non-zero predictions, at the belief that `row` is a multiple of."""
        outcomes, system = self._outcomes, self._outcomes.system
        total, found = probability(system, row), {}
        for letter, following in system.successors(row).items():
            for test in self._by_first_step.get(letter, ()):
                if value := dot(following, outcomes.exact(outcomes.path(test[1:]))):
                    found[test] = value / total
        return {(): ONE} | dict(sorted(found.items(), key=lambda item: (len(item[0]), item[0])))
