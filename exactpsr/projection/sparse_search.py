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

_WORK = 20_000_000
_MOST_STARTS = 12
_IDLE_EXCHANGES = 12


class Dictionary:
    """The tests up to some length that can succeed, as columns on one memory's histories."""

    def __init__(self, decomposition: Decomposition, memory: Memory, length: int) -> None:
        self.decomposition, self.memory = decomposition, memory
        letters = range(len(decomposition.system.alphabet))
        level: list[Word] = [()]
        self.tests, blocks = level, [dense(decomposition.columns(memory, level))]
        for _ in range(length):
            count = len(self.tests) + len(level) * len(letters)
            limits.require(count, limits.SPARSE_TESTS, "tests to search for a sparse equation")
            limits.require(
                count * len(decomposition.system.states),
                limits.BASIS_ENTRIES,
                "entries in the tests to search",
            )
            level = [(*test, letter) for test in level for letter in letters]
            columns = dense(decomposition.columns(memory, level))
            possible = used_rows(columns)
            level = [level[index] for index in possible.tolist()]
            self.tests, blocks = self.tests + level, [*blocks, columns[possible]]
        self.columns = np.concatenate(blocks)

    def support(self, target: Word) -> list[Word] | None:
        """Few other tests whose span holds the target, or None if no such tests do."""
        goal, modulus = dense(self.decomposition.columns(self.memory, [target])), self.decomposition.modulus
        order = [index for index, test in enumerate(self.tests) if test != target]
        # A test is often its own beginning less the alternatives, so its relatives go first.
        related = sorted(
            order,
            key=lambda index: (
                -_kinship(self.tests[index], target, len(self.decomposition.system.observations))
            ),
        )
        chance, best = random.Random(0), None
        starts = min(_MOST_STARTS, 2 + _WORK // (self.columns.size * goal.size * _IDLE_EXCHANGES))
        for start in range(starts):
            tried = np.array(
                (order, related)[start] if start < 2 else chance.sample(order, len(order)), dtype=int
            )
            echelon = Echelon(len(tried) + 1, modulus)
            echelon.insert(np.concatenate([self.columns[tried], goal]).T.copy())
            basis = echelon.basis()
            if len(tried) in basis.pivots:
                return None
            table = dense(basis.matrix())
            found = sorted(tried[_descend(table, basis.pivots.copy(), modulus, chance)].tolist())
            if best is None or (len(found), found[::-1]) < (len(best), best[::-1]):
                best = found
        return [self.tests[index] for index in best or ()]


def _kinship(test: Word, target: Word, observations: int) -> int:
    """Twice the steps that begin both, and one more if the next action agrees too."""
    shared = next((i for i, (a, b) in enumerate(zip(test, target, strict=False)) if a != b), None)
    if shared is None:
        return 2 * len(target) + 1 if len(test) < len(target) else 0
    is_sibling = shared == len(test) - 1 and test[shared] // observations == target[shared] // observations
    return 2 * shared + 1 if is_sibling else 0


def _descend(table: Floats, basis: Indices, modulus: Modulus, chance: random.Random) -> Indices:
    """`table` has each test in the coordinates of `basis`, and the target last. Returns the best support."""
    best, idle = basis[table[:, -1] != 0], 0
    while idle < _IDLE_EXCHANGES and len(best) > 1:
        terms = np.flatnonzero(table[:, -1])
        ratios = (
            modulus.reduce(table[terms, :-1] * modulus.inverse(table[terms, -1])[:, None]) % modulus.prime
        )
        ranked = np.sort(ratios, axis=0)
        places = np.arange(len(terms))[:, None]
        run_starts = np.maximum.accumulate(places * (ranked != np.roll(ranked, 1, axis=0)), axis=0)
        runs = (places - run_starts + 1) * (ranked != 0)
        newcomers = np.count_nonzero(table[:, :-1], axis=0) - np.count_nonzero(ratios, axis=0)
        sizes = np.where(runs.any(axis=0), len(terms) + 1 + newcomers - runs.max(axis=0), np.inf)
        sizes[basis] = np.inf
        if not np.isfinite(sizes.min()):
            break
        column = chance.choice(np.flatnonzero(sizes == sizes.min()).tolist())
        row = terms[np.argmax(ratios[:, column] == ranked[runs[:, column].argmax(), column])]
        pivot_row = modulus.reduce(table[row] * modulus.inverse(table[row, column : column + 1]))
        modulus.subtract_product(table, table[:, column, None].copy(), pivot_row[None])
        table[row], basis[row] = pivot_row, column
        best, idle = (basis[table[:, -1] != 0], 0) if sizes.min() < len(best) else (best, idle + 1)
    return np.asarray(best)
