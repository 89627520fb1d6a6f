"""Many exact predictions at once."""

from __future__ import annotations

from collections.abc import Sequence

from exactpsr.algebra.sparse import Scalar, Vector, dot, times
from exactpsr.errors import ModelError
from exactpsr.model.alphabet import Word
from exactpsr.model.system import System


class Predictor:
    """The exact predictions of many tests, sharing their common beginnings and skipping impossible ones."""

    def __init__(self, system: System, tests: Sequence[Word]) -> None:
        self.system = system
        self._wanted = set(tests)
        self._branches: dict[Word, dict[int, set[int]]] = {}
        for test in tests:
            for length in reversed(range(len(test))):
                is_known = test[:length] in self._branches
                action, observation = system.alphabet.pair(test[length])
                self._branches.setdefault(test[:length], {}).setdefault(action, set()).add(observation)
                if is_known:
                    break

    def __call__(self, row: Vector) -> dict[Word, Scalar]:
        """Those that are not zero, at the belief that `row` is a multiple of."""
        system, found = self.system, {}
        total = dot(row, system.final)
        if not total:
            raise ModelError(f"{system.name} is not a process: a history of probability 0 has a future")
        pending: list[tuple[Word, Vector]] = [((), row)]
        while pending:
            word, vector = pending.pop()
            if word in self._wanted and (value := dot(vector, system.final)):
                found[word] = value / total
            for action, observations in self._branches.get(word, {}).items():
                dynamics = system.dynamics[action]
                arrived = times(vector, dynamics.transitions)
                for observation in observations:
                    if following := dynamics.emit(arrived, observation):
                        pending.append(((*word, system.alphabet.letter(action, observation)), following))
        return dict(sorted(found.items(), key=lambda item: (len(item[0]), item[0])))
