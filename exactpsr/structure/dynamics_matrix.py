"""A corner of the system-dynamics matrix, which has the prediction of each test after each history."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from exactpsr import limits
from exactpsr.algebra.sparse import Scalar, Vector, dot
from exactpsr.algebra.symbolic import to_sympy
from exactpsr.errors import ImpossibleHistoryError
from exactpsr.model.alphabet import Steps, Word, excerpt
from exactpsr.model.memory import read_suffixes, word_symbols
from exactpsr.model.predictions import Walker, probability, successors
from exactpsr.model.system import LinearSystem

if TYPE_CHECKING:
    from sympy import Expr, ImmutableMatrix


@dataclass(frozen=True, eq=False)
class MatrixResult:
    """A corner of the system-dynamics matrix. `matrix[i, j]` predicts `tests[j]` after `histories[i]`."""

    histories: list[Steps]
    tests: list[Steps]
    raw_entries: list[list[Scalar]] = field(repr=False)

    @cached_property
    def entries(self) -> ImmutableMatrix:
        """The probabilities, as a SymPy matrix."""
        import sympy

        return sympy.ImmutableMatrix([list(map(to_sympy, row)) for row in self.raw_entries])

    def __getitem__(self, place: int | slice | tuple[int | slice, int | slice]) -> Expr | ImmutableMatrix:
        return self.entries[place]


def matrix_corner(system: LinearSystem, length: int, at: str | None) -> MatrixResult:
    """Every test against every possible history, both of up to `length` steps.

    With `at`, only the histories with certain ends are kept. It is the text of one such suffix, or of several
    that share a memory.
    """
    alphabet = system.alphabet
    limits.require(length, limits.MATRIX_LENGTH, "steps in the tests of a matrix")
    width = sum(len(alphabet) ** steps for steps in range(length + 1))
    limits.require(width, limits.MATRIX_ENTRIES, "tests in the matrix")
    suffixes = [()] if at is None else read_suffixes(alphabet, at)
    # For each history that is shown, its vector: the joint probability of that history and each state.
    rows: dict[Word, Vector] = {}
    pending: list[tuple[Word, Vector]] = [((), system.start)]
    for history, row in pending:  # the list grows as it is read
        # A history is a tuple of *letters*, one number for each step. Its *symbols* are its actions and
        # observations in turn, as those of a suffix are.
        symbols = word_symbols(alphabet, history)
        if any(not suffix or symbols[-len(suffix) :] == suffix for suffix in suffixes):
            rows[history] = row
            limits.require(len(rows) * width, limits.MATRIX_ENTRIES, "or more entries in the matrix")
        following = successors(system, row).items() if len(history) < length else ()
        pending += (((*history, letter), after) for letter, after in following if dot(after, system.final))
    if not rows:
        raise ImpossibleHistoryError(
            f"no possible history of up to {length} steps ends in {excerpt(str(at))}"
        )
    letters = range(len(alphabet))
    tests = [test for steps in range(length + 1) for test in itertools.product(letters, repeat=steps)]
    walker = Walker(system, [system.final], forward=False)
    # For each test, its probability in each state.
    outcomes = [walker.exact(walker.path(test)) for test in tests]
    chances = [probability(system, row) for row in rows.values()]
    return MatrixResult(
        list(map(alphabet.steps, rows)),
        list(map(alphabet.steps, tests)),
        [
            [dot(row, outcome) / chance for outcome in outcomes]
            for row, chance in zip(rows.values(), chances, strict=True)
        ],
    )
