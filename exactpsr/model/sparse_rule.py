"""The exact update rule of a large model, in which nearly all of the parameters are zero.

The rule gives, for each memory and step, the matrix `M_ao` that takes the predictions of the memory's core
tests to those of the next memory's. Each column of `M_ao` holds the weights of one test: the step, and then a
core test of the next memory.

In a large model such a test seldom can succeed after a given memory, and then only from a few states. So the
steps are taken forwards from each memory's histories, and only the tests that they reach are solved for.

The weights come from a linear system whose rows are `psr.beliefs(memory)`: as many vectors over the states as
the memory's rank, which span its histories and need not be distributions. A test's *column* has the product
of its outcome vector with each of those. Its *weights* write that column as a combination of the core tests'
columns.

A *letter* is the number of a step, and a `Vector` is a dict of the non-zero entries.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from exactpsr import limits
from exactpsr.algebra.exact import express_sparse
from exactpsr.algebra.sparse import SparseMatrix, Vector, rows_times, times
from exactpsr.model.alphabet import Word
from exactpsr.model.memory import Memory
from exactpsr.model.predictions import successors
from exactpsr.model.psr import PredictiveModel

# The core tests' outcome vectors count as sparse if at most this share of their entries is not zero.
# The large models of the benchmarks have under 0.02, and those that fill their matrices over 0.5.
_MAX_OUTCOME_SHARE = 0.1


class StepColumn(NamedTuple):
    """A column of a step's matrix `M_ao`: the one for the coordinate `place` of the next memory."""

    letter: int
    place: int


def ending_columns(psr: PredictiveModel, memory: Memory) -> list[Vector]:
    """For each of `psr.endings`, which are ε and any rewards, its value at each of `psr.beliefs(memory)`."""
    beliefs = psr.beliefs(memory)
    return [rows_times(beliefs, outcome) for outcome in map(psr.outcome, psr.endings)]


def step_columns(
    psr: PredictiveModel, memory: Memory, coordinates: Callable[[Memory, Vector], Vector]
) -> dict[StepColumn, Vector]:
    """What each step makes of `psr.beliefs(memory)`, in the coordinates of the next memory.

    The result has a column for each step and coordinate, in order, unless that column is zero. Its entry `i`
    is that coordinate of `beliefs[i] @ G[step]`.

    `coordinates(memory, vector)` gives the coordinates that a vector over the states has in a memory.
    """
    following = psr.scheme.following(memory)
    columns: dict[tuple[int, int], Vector] = defaultdict(dict)
    for row, belief in enumerate(psr.beliefs(memory)):
        for letter, image in successors(psr.system, belief).items():
            if following[letter] in psr.blocks:
                for place, value in coordinates(following[letter], image).items():
                    columns[letter, place][row] = value
    return {StepColumn(*key): columns[key] for key in sorted(columns)}


class SparseRule:
    """Solves for the non-zero part of a memory-PSR's parameters, one memory at a time."""

    def __init__(self, psr: PredictiveModel, tests: dict[Word, int], outcomes: SparseMatrix) -> None:
        """`outcomes[state, tests[test]]` is the probability of a core test, of any memory, in a state."""
        self._psr, self._outcomes = psr, outcomes
        # The count of non-zero weights so far, which has a limit.
        self._coefficients = 0
        # For each memory: from each core test's column in `outcomes`, to its place among the memory's tests.
        self._places = {
            memory: {tests[test]: place for place, test in enumerate(block.tests)}
            for memory, block in psr.blocks.items()
        }

    @classmethod
    def if_needed(cls, psr: PredictiveModel) -> SparseRule | None:
        """None if the parameters are few enough to solve for all of them, or if the model is not sparse."""
        if psr.parameters <= limits.COEFFICIENTS:
            return None
        tests = dict.fromkeys(test for block in psr.blocks.values() for test in block.tests)
        states, outcomes, entries = len(psr.system.states), [], 0
        for test in tests:
            outcomes.append(psr.outcome(test))
            entries += len(outcomes[-1])
            if entries > min(_MAX_OUTCOME_SHARE * len(tests) * states, limits.COEFFICIENTS):
                return None
        columns = {test: column for column, test in enumerate(tests)}
        return cls(psr, columns, SparseMatrix.from_rows(outcomes, states).transposed)

    def weights(self, memory: Memory) -> tuple[list[Vector], dict[StepColumn, Vector]]:
        """The weights, over the memory's core tests, of two sorts of test.

        First come those of each of `psr.endings`, which are ε and any rewards. Then come those of each step
        followed by a core test of the next memory, unless that test cannot succeed here.
        """
        psr = self._psr
        beliefs = psr.beliefs(memory)
        # Each core test's column. There are as many core tests as beliefs.
        core: list[Vector] = [{} for _ in beliefs]
        for row, belief in enumerate(beliefs):
            for place, value in self._core_predictions(memory, belief).items():
                core[place][row] = value
        endings = ending_columns(psr, memory)
        steps = step_columns(psr, memory, self._core_predictions)
        solved = express_sparse([*endings, *steps.values()], core)
        self._coefficients += sum(map(len, solved))
        limits.require(self._coefficients, limits.COEFFICIENTS, "or more non-zero coefficients")
        return solved[: len(endings)], dict(zip(steps, solved[len(endings) :], strict=True))

    def _core_predictions(self, memory: Memory, row: Vector) -> Vector:
        """A `row` over the states times the outcome vector of each of the memory's core tests, by place."""
        places = self._places[memory]
        return {places[test]: value for test, value in times(row, self._outcomes).items() if test in places}
