"""A heuristic search for an equation with few terms. It only picks tests: the exact solve comes after.

Each test is its column of the system-dynamics matrix, modulo a prime. The *target* is the test that needs an
equation. Once some tests are chosen as a *basis*, the target is a combination of those, and its *support* is
the ones that it uses. An *exchange* brings another test into the basis, as a pivot of the simplex method
does. If the target is `2a + 2b + c` and `d = a + b`, then exchanging `d` for `a` leaves `2d + c`.

The search takes the exchange that leaves fewest terms, breaks ties at random, and starts again from several
orders of the tests.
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
# On network, with tests of two steps, the restarts take the update rule from 145 terms to 130.
_MULTIPLICATIONS, _MOST_STARTS = 20_000_000, 12
# A start ends after so many exchanges in a row that find no fewer terms. On network, with tests of three
# steps, stopping at the first leaves 72 terms in place of 67.
_MOST_IDLE_EXCHANGES = 12


class ShortTests:
    """The tests of up to `length` steps that can succeed at one memory: after histories that end alike.

    `tests` has the shortest first. `columns` is [test, history], over a basis of that memory's histories.
    """

    def __init__(self, decomposition: Decomposition, memory: Memory, length: int) -> None:
        self.decomposition, self.memory = decomposition, memory
        system = decomposition.system
        # Only a test that can succeed is extended, since no extension of another one can.
        longest: list[Word] = [()]
        self.tests, blocks = list(longest), [self._columns_of(longest)]
        for _ in range(length):
            count = len(self.tests) + len(longest) * len(system.alphabet)
            limits.require(count, limits.SPARSE_TESTS, "tests to search for a sparse equation")
            limits.require(count * len(system.states), limits.BASIS_ENTRIES, "entries in the tests to search")
            # A test is a tuple of *letters*, which are the numbers of its steps.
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
        rng, supports = random.Random(0), []
        work_per_start = self.columns.size * goal.size * _MOST_IDLE_EXCHANGES
        for start in range(min(_MOST_STARTS, 2 + _MULTIPLICATIONS // work_per_start)):
            order = np.array(rng.sample(others, len(others)) if start else others, dtype=int)
            # Row-reduce the matrix [history, test], whose last column is the target's. The pivots are then
            # the first independent tests, and each column holds its test's weights on those.
            echelon = Echelon(len(order) + 1, modulus)
            echelon.insert(np.concatenate([self.columns[order], goal]).T.copy())
            basis = echelon.basis()
            if len(order) in basis.pivots:  # the target is independent of all the others
                return None
            places = _fewest_terms(dense(basis.matrix()), basis.pivots.copy(), modulus, rng)
            supports.append(sorted(order[places].tolist()))
        # Among the smallest supports, prefer the one whose longest test comes first in `self.tests`.
        best = min(supports, key=lambda support: (len(support), support[::-1]))
        return [self.tests[index] for index in best]

    def _columns_of(self, tests: list[Word]) -> Floats:
        """The tests' columns modulo the prime, each as a row of the array."""
        return dense(self.decomposition.columns(self.memory, tests))


def _fewest_terms(table: Floats, basis: Indices, modulus: Modulus, rng: random.Random) -> Indices:
    """The smallest support of the target that exchanges find, as columns of `table`.

    `table[row, column]` is the weight of the test `basis[row]` in the test `column`, and the last column is
    the target's. Both arrays are changed in place.
    """
    best, idle = basis[table[:, -1] != 0], 0
    while idle < _MOST_IDLE_EXCHANGES and len(best) > 1:
        sizes, rows = _exchanges(table, modulus)
        sizes[basis] = np.inf
        fewest = sizes.min()
        if fewest == np.inf:
            break
        column = rng.choice(np.flatnonzero(sizes == fewest).tolist())
        row = rows[column]
        # One step of Gauss-Jordan elimination makes the column a unit vector.
        pivot_row = modulus.reduce(table[row] * modulus.inverse(table[row, column : column + 1]))
        modulus.subtract_product(table, table[:, column, None].copy(), pivot_row[None])
        table[row], basis[row] = pivot_row, column
        if fewest < len(best):
            best, idle = basis[table[:, -1] != 0], 0
        else:
            idle += 1
    return np.asarray(best)


def _exchanges(table: Floats, modulus: Modulus) -> tuple[Floats, Indices]:
    """For each test: the target's fewest terms once the test is in the basis, and the row that it takes.

    A multiple of the test cancels all the target's terms on which the two have the same ratio, so the
    commonest ratio is best. The target then gains the test as a term, and those of the test's terms that it
    lacked. If the test shares no term with the target, the count is infinite.
    """
    terms, tests = np.flatnonzero(table[:, -1]), table[:, :-1]
    # [term, test]
    ratios = modulus.reduce(tests[terms] * modulus.inverse(table[terms, -1])[:, None]) % modulus.prime
    commonest, cancelled = _commonest_nonzero(ratios)
    added = 1 + np.count_nonzero(tests, axis=0) - np.count_nonzero(ratios, axis=0)
    sizes = np.where(cancelled > 0, len(terms) + added - cancelled, np.inf)
    return sizes, terms[np.argmax(ratios == commonest, axis=0)]


def _commonest_nonzero(table: Floats) -> tuple[Floats, Indices]:
    """For each column, its commonest entry besides 0, and how often that occurs."""
    # Once a column is sorted, equal entries form runs. Each entry gets the length of its run so far.
    ranked, rows = np.sort(table, axis=0), np.arange(len(table))[:, None]
    begins_run = ranked != np.roll(ranked, 1, axis=0)
    run_starts = np.maximum.accumulate(rows * begins_run, axis=0)
    run_lengths = (rows - run_starts + 1) * (ranked != 0)
    return ranked[run_lengths.argmax(axis=0), np.arange(table.shape[1])], run_lengths.max(axis=0)
