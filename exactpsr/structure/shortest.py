"""Prove that no shorter sequence is a counterexample, or find one that is.

The engine searches modulo a prime, so it passes over a difference that the prime divides. This search is
exact. Its numbers grow quickly, so it gives up after a fixed amount of work.

A *letter* is a step, an action with an observation, as one number. A history's *memory* is the group of
suffixes that it ends in, and a *scheme* divides all histories into memories. A history's *vector* is its
joint probability with each state.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from flint import fmpq

from exactpsr.algebra.sparse import ONE, Vector, combine, dot
from exactpsr.model.memory import Memory, Scheme
from exactpsr.model.predictions import successors
from exactpsr.model.system import LinearSystem

# In operations on short fractions: a second or two.
_SHORTENING_WORK = 3_000_000
# A fraction counts as one more operation for this many bits, and each term of a polynomial as this many.
_BITS_PER_OPERATION = 500
_FUNCTION_COST = 100


class Shorter(NamedTuple):
    """The search's answer. `path` is a shortest counterexample: the index of a start, and then its letters.

    If `path` is None, `is_proved` is true if there is no shorter counterexample, and false if the search gave
    up.
    """

    path: tuple[int, ...] | None
    is_proved: bool


class _OutOfWorkError(Exception):
    pass


def shorter_counterexample(
    system: LinearSystem,
    starts: Sequence[Vector],
    outcomes: Sequence[Vector],
    length: int,
    at: tuple[Scheme, Memory] | None = None,
) -> Shorter:
    """The first history of under `length` steps whose vector has a non-zero product with some outcome.

    Each of the `outcomes` is a column that would be zero on every history if a claim were true, such as the
    difference between the two sides of an equation. With `at`, only the histories with that memory count.
    """
    # The scheme of length 0 has one memory, that of the empty suffix, and all histories have it.
    scheme, wanted = at or (Scheme(system.alphabet, 0), ((),))
    try:
        for path, memory, row in _CounterexampleSearch(system, scheme).histories(starts, length):
            if memory == wanted and any(dot(row, outcome) for outcome in outcomes):
                return Shorter(path, True)
    except _OutOfWorkError:
        return Shorter(None, False)
    return Shorter(None, True)


class _CounterexampleSearch:
    """A breadth-first search over exact histories, which extends only those that are new to their memory."""

    def __init__(self, system: LinearSystem, scheme: Scheme) -> None:
        self._system, self._scheme, self._work = system, scheme, 0
        # For each memory, a basis of its histories so far, each row keyed by its first non-zero column.
        self._bases: dict[Memory, dict[int, Vector]] = {}

    def histories(
        self, starts: Sequence[Vector], length: int
    ) -> Iterator[tuple[tuple[int, ...], Memory, Vector]]:
        """The path, memory and vector of histories of under `length` steps, shortest first.

        One that is left out is a combination of earlier ones with its memory, so it cannot be the first
        counterexample.
        """
        level: list[tuple[tuple[int, ...], Memory, Vector]]
        level = [((index,), self._scheme.locate(()), row) for index, row in enumerate(starts) if length]
        yield from level
        for _ in range(1, length):
            # Whatever follows a combination of earlier histories is a combination of what follows those.
            parents, level = [each for each in level if self._is_new(*each[1:])], []
            for path, memory, row in parents:
                for letter, child in successors(self._system, row).items():
                    self._spend(child)
                    following = self._scheme.following(memory)[letter] if self._scheme.length else memory
                    level.append(((*path, letter), following, child))
                    yield level[-1]

    def _is_new(self, memory: Memory, row: Vector) -> bool:
        """Whether the row is independent of the memory's earlier ones. If so, it joins them."""
        basis = self._bases.setdefault(memory, {})
        while row and (first := min(row)) in basis:
            row = combine([(ONE, row), (-row[first], basis[first])])
            self._spend(row)
        if row:
            basis[first] = combine([(ONE / row[first], row)])
        return bool(row)

    def _spend(self, row: Vector) -> None:
        """Count the work of making this vector, and give up if there has been too much."""
        sample = next(iter(row.values()), ONE)
        if isinstance(sample, fmpq):
            cost = 1 + sample.height_bits() // _BITS_PER_OPERATION
        else:
            cost = _FUNCTION_COST * sample.term_count
        self._work += 1 + cost * len(row)
        if self._work > _SHORTENING_WORK:
            raise _OutOfWorkError
