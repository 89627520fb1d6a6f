"""A model as float computations see it: a start, operators and a final vector, with no names.

A *letter* is the number of a step, action × observations + observation. Its operator `G` is *explicit* if it
is written out, and *factored* if it is kept as transitions and emissions. A history's vector `x` goes
*forward* to `x G`, and a test's vector `u` goes *backward* to `G u`.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np

from exactpsr.algebra.paths import Path
from exactpsr.algebra.sparse import Floats
from exactpsr.model.alphabet import Word
from exactpsr.model.float_operators import ExplicitOperators, FactoredOperators
from exactpsr.model.floats import FloatSystem, rounded_vector
from exactpsr.model.system import LinearSystem

OperatorForm = TypeVar("OperatorForm", bound=ExplicitOperators | FactoredOperators)


@dataclass(frozen=True, eq=False)
class FloatProcess(Generic[OperatorForm]):
    """The probability of the letters `l1 … lk` is `start @ G[l1] @ … @ G[lk] @ final`."""

    start: Floats
    operators: OperatorForm
    final: Floats

    @property
    def size(self) -> int:
        """The number of states, or of dimensions."""
        return len(self.start)

    @cached_property
    def chances(self) -> Floats:
        """The probability of each of `operators.letters` in each state, as letters × states."""
        return self.operators.backward(self.final[None])[:, 0]

    def outcomes(self, tests: Sequence[Word]) -> Floats:
        """A row for each test, with its probability in each state."""
        return self.walk(self.final[None], [(0, *test[::-1]) for test in tests], forward=False)

    def walk(self, seeds: Floats, paths: Sequence[Path], *, forward: bool) -> Floats:
        """The vector at the end of each path, as paths × size.

        A path is the index of a row of `seeds`, and then letters in the order in which they are applied.
        Paths that begin alike share their products.
        """
        step = self.operators.forward_each if forward else self.operators.backward_each
        vectors: dict[Path, Floats] = {(index,): seed for index, seed in enumerate(seeds)}
        for length in itertools.count(2):
            level = list({path[:length] for path in paths if len(path) >= length})
            if not level:
                break
            parents = np.array([vectors[path[:-1]] for path in level])
            images = step(parents, np.array([path[-1] for path in level]))
            vectors.update(zip(level, images, strict=True))
        return np.array([vectors[path] for path in paths]).reshape(len(paths), self.size)


ExplicitProcess = FloatProcess[ExplicitOperators]
FactoredProcess = FloatProcess[FactoredOperators]


def factored_process(system: LinearSystem) -> FactoredProcess:
    """An exact system with the nearest float for each entry."""
    start, final = (rounded_vector(vector, len(system.states)) for vector in (system.start, system.final))
    return FloatProcess(start, FactoredOperators.of(system.dynamics), final)


def explicit_process(model: FloatSystem) -> ExplicitProcess:
    """A float model's own entries, held sparse if that is faster."""
    operators = ExplicitOperators.of_array(model.operators)
    return FloatProcess(model.initial, operators.with_entries(operators.stacked), model.final)


def reversed_process(process: ExplicitProcess) -> ExplicitProcess:
    """The same sequences read backwards, so that its histories are the tests of `process`."""
    return FloatProcess(process.final, process.operators.transposed, process.start)
