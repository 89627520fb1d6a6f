"""A heuristic search for an equation with few terms. It only picks a basis: the exact solve comes after.

Exchanging one test into a basis cancels every term on which it is proportional to the target. The search
takes the exchange that cancels most, walks across ties at random, and starts again from several orders.
"""

from __future__ import annotations

import random

import numpy as np

from exactpsr import limits
from exactpsr.algebra.echelon import Echelon
from exactpsr.algebra.matrices import dense, used_rows
from exactpsr.algebra.modular import Modulus
from exactpsr.algebra.sparse import Floats, Indices
from exactpsr.model.alphabet import Word
from exactpsr.model.memory import Memory
from exactpsr.structure.decomposition import Decomposition

# The search starts again while its products stay within about this many multiplications, up to so many times.
# On network, the restarts take the update rule from 139 terms to 130.
_MULTIPLICATIONS, _MOST_STARTS = 20_000_000, 12
# A start ends after so many exchanges in a row that find no fewer terms. Stopping at the first costs up to
# one term in fifty.
_MOST_IDLE_EXCHANGES = 12


class ShortTests:
    """The tests up to some length that can succeed, as columns on one memory's histories."""

    def __init__(self, decomposition: Decomposition, memory: Memory, length: int) -> None:
        self.decomposition, self.memory = decomposition, memory
        system = decomposition.system
        longest: list[Word] = [()]
        self.tests, blocks = list(longest), [self._columns_of(longest)]
        for _ in range(length):
            count = len(self.tests) + len(longest) * len(system.alphabet)
            limits.require(count, limits.SPARSE_TESTS, "tests to search for a sparse equation")
            what, advice = "entries in the tests to search", "give a smaller --sparse"
            limits.require(count * len(system.states), limits.BASIS_ENTRIES, what, advice)
            extended = [(*test, letter) for test in longest for letter in range(len(system.alphabet))]
            columns = self._columns_of(extended)
            possible = used_rows(columns)
            longest = [extended[index] for index in possible.tolist()]
            self.tests += longest
            blocks.append(columns[possible])
        self.columns = np.concatenate(blocks)

    def support(self, target: Word) -> list[Word] | None:
        """Few other tests whose span holds the target, or None if no such tests do."""
        goal, modulus = self._columns_of([target]), self.decomposition.modulus
        others = [index for index, test in enumerate(self.tests) if test != target]
        chance, supports = random.Random(0), []
        work_per_start = self.columns.size * goal.size * _MOST_IDLE_EXCHANGES
        for start in range(min(_MOST_STARTS, 2 + _MULTIPLICATIONS // work_per_start)):
            order = np.array(chance.sample(others, len(others)) if start else others, dtype=int)
            echelon = Echelon(len(order) + 1, modulus)
            echelon.insert(np.concatenate([self.columns[order], goal]).T.copy())
            basis = echelon.basis()
            if len(order) in basis.pivots:  # the target is independent of all the others
                return None
            places = _fewest_terms(dense(basis.matrix()), basis.pivots.copy(), modulus, chance)
            supports.append(sorted(order[places].tolist()))
        # Among the smallest supports, prefer the one whose last test is the shortest.
        best = min(supports, key=lambda support: (len(support), support[::-1]))
        return [self.tests[index] for index in best]

    def _columns_of(self, tests: list[Word]) -> Floats:
        """The tests' columns modulo the prime, each as a row of the array."""
        return dense(self.decomposition.columns(self.memory, tests))


def _fewest_terms(table: Floats, basis: Indices, modulus: Modulus, chance: random.Random) -> Indices:
    """The smallest support of the target that exchanges find.

    `table` has a column for each test, in the coordinates of `basis`, and the target's last. Both change.
    """
    best, idle = basis[table[:, -1] != 0], 0
    while idle < _MOST_IDLE_EXCHANGES and len(best) > 1:
        sizes, rows = _exchanges(table, modulus)
        sizes[basis] = np.inf
        if not np.isfinite(sizes.min()):
            break
        column = chance.choice(np.flatnonzero(sizes == sizes.min()).tolist())
        row = rows[column]
        pivot_row = modulus.reduce(table[row] * modulus.inverse(table[row, column : column + 1]))
        modulus.subtract_product(table, table[:, column, None].copy(), pivot_row[None])
        table[row], basis[row] = pivot_row, column
        if sizes.min() < len(best):
            best, idle = basis[table[:, -1] != 0], 0
        else:
            idle += 1
    return np.asarray(best)


def _exchanges(table: Floats, modulus: Modulus) -> tuple[Floats, Indices]:
    """For each test, the fewest terms that the target has once it enters the basis, and the row it takes.

    It cancels all the terms on which its ratio to the target is the same, so the commonest ratio is best.
    """
    terms, tests = np.flatnonzero(table[:, -1]), table[:, :-1]
    ratios = modulus.reduce(tests[terms] * modulus.inverse(table[terms, -1])[:, None]) % modulus.prime
    # Sorted, equal ratios form runs. `run_lengths` counts each entry's run so far, unless the ratio is 0.
    ranked, places = np.sort(ratios, axis=0), np.arange(len(terms))[:, None]
    run_starts = np.maximum.accumulate(places * (ranked != np.roll(ranked, 1, axis=0)), axis=0)
    run_lengths = (places - run_starts + 1) * (ranked != 0)
    cancelled = run_lengths.max(axis=0)
    added = 1 + np.count_nonzero(tests, axis=0) - np.count_nonzero(ratios, axis=0)
    commonest = ranked[run_lengths.argmax(axis=0), np.arange(tests.shape[1])]
    sizes = np.where(cancelled > 0, len(terms) + added - cancelled, np.inf)
    return sizes, terms[np.argmax(ratios == commonest, axis=0)]
