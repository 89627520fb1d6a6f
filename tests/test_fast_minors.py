"""Each of the fast checker's ways to decide a minor, against FLINT's rank.

The constants that choose a method are set so that small matrices reach it.
"""

import numpy as np
import pytest
from flint import nmod_mat
from forgeries import coin
from test_fast_products import METHODS as PRODUCT_METHODS
from test_fast_products import NEVER, PRIME, tune

from exactpsr.certificate.checker import PRIME_LIMIT
from exactpsr.certificate.fast import dense, minors, sparse
from exactpsr.certificate.fast.minors import MinorIndices
from exactpsr.certificate.fast.model import FastModel, Questions
from exactpsr.certificate.fast.sequences import SequenceNode, Vectors
from exactpsr.certificate.fast.sparse import Sparse

STATES = 9
SMALL_PANELS = {"_SHORTEST_PANEL": 5, "_ROWS_ONE_BY_ONE": 2}
BY_ENTRIES = {"_LARGEST_FOR_FLINT": 1, "_SMALLEST_TO_SPLIT": 2, "_CELLS_PER_DENSE_ENTRY": 1}
METHODS = {
    "side by side": {"_MINOR_BATCH_ROWS": 10},
    "dense": {"_LARGEST_FOR_FLINT": 0},
    "in blocks of supports": {"_SMALLEST_TO_SPLIT": 2, "_WIDE_ROW_ENTRIES": 0},
    "in blocks of entries": BY_ENTRIES,
    "sparse": BY_ENTRIES | {"_CELLS_PER_FACTOR_ENTRY": 0, "_CELLS_PER_TERM": 0, "_CELLS_PER_SPARSE_ENTRY": 1},
}


def is_regular(table, prime):
    return nmod_mat((table % prime).tolist(), prime).rank() == len(table)


def random_square(chance, size, prime):
    """Residues on a diagonal and at random cells, shuffled. One row may be made dependent."""
    cells = np.eye(size, dtype=bool) | (chance.random((size, size)) < chance.choice([0.05, 0.2, 0.4, 1]))
    table = chance.integers(1, prime, (size, size)) * cells
    if chance.random() < 0.4:
        table[0] = chance.integers(prime, size=len(table[1:3])) @ table[1:3] % prime
    return chance.permutation(chance.permutation(table), axis=1)


def as_vectors(table, prime):
    """The rows of a table, as the vectors of as many roots."""
    model = FastModel(
        coin() | {"states": list("abcdefghi"), "start": ["1"] * STATES, "final": ["1"] * STATES}, Questions()
    )
    model.choose_modulus(prime, [])
    roots = [SequenceNode(None, 0, row) for row in range(len(table))]
    return Vectors(
        roots, model.modular, lambda row: {s: x for s, x in enumerate(table[row]) if x}, forward=True
    )


@pytest.mark.parametrize("prime", [3, PRIME])
@pytest.mark.parametrize("method", METHODS)
def test_the_singular_minors_are_found(method, prime, monkeypatch):
    tune(monkeypatch, minors, METHODS[method])
    chance = np.random.default_rng(prime)
    histories, tests, indices = [], [], []
    for size in chance.integers(1, STATES + 1, 20):
        first = len(histories)
        # Both sides use the same few states, but the tests have entries at the others too.
        states, (left, right) = chance.permutation(STATES)[:size], np.zeros((2, size, STATES), int)
        right[chance.random(right.shape) < 0.1] = 1
        left[:, states] = random_square(chance, size, prime) if chance.random() < 0.6 else np.eye(size)
        right[:, states] = random_square(chance, size, prime)
        histories += list(left)
        tests += list(right)
        indices.append(MinorIndices(*(first + chance.permutation(size) for _ in range(2))))
    indices.append(MinorIndices(indices[0].histories, indices[0].tests[[0] * len(indices[0].tests)]))
    histories, tests = np.array(histories), np.array(tests)
    expected = {i for i, (h, t) in enumerate(indices) if not is_regular(histories[h] @ tests[t].T, prime)}
    assert 3 < len(expected) < len(indices) - 3
    assert minors.singular_minors(as_vectors(histories, prime), as_vectors(tests, prime), indices) == expected


@pytest.mark.parametrize("prime", [3, PRIME])
@pytest.mark.parametrize("cells_per_sparse_entry", [1, NEVER])
def test_invertibility_by_blocks(cells_per_sparse_entry, prime, monkeypatch):
    tune(monkeypatch, minors, BY_ENTRIES | {"_CELLS_PER_SPARSE_ENTRY": cells_per_sparse_entry})
    chance = np.random.default_rng(prime)
    for size in chance.integers(2, 12, 15):
        table = random_square(chance, size, prime)
        assert minors.is_invertible(Sparse.of_dense(table, prime)) == is_regular(table, prime)


def test_pivots_that_are_eliminated_together_form_a_diagonal_matrix():
    chance = np.random.default_rng(0)
    for size in chance.integers(2, 12, 30):
        table = np.eye(size, dtype=int) + (chance.random((size, size)) < 0.3)
        square = Sparse.of_dense(chance.permutation(table), PRIME)
        pivots = minors._diagonal_pivots(square)
        crossing = square.dense(int)[np.ix_(square.entry_rows()[pivots], square.columns[pivots])]
        assert len(pivots) and ((crossing != 0) == np.eye(len(pivots))).all()


def test_sparse_elimination_gives_floats_only_residues(monkeypatch):
    tune(monkeypatch, sparse, PRODUCT_METHODS["dense"])
    for factors in np.random.default_rng(0).integers(1, PRIME, (10, 2, 2)):
        of_rank_1 = Sparse.of_dense(np.outer(*factors) % PRIME, PRIME)
        assert not len(minors._schur_complement(of_rank_1).values)


@pytest.mark.parametrize(("height", "column_of"), [(3, [0, 0, 2]), (4, [0, 1, 2])])
def test_a_matching_is_not_trusted_to_be_one(height, column_of, monkeypatch):
    monkeypatch.setattr(minors, "_matching", lambda links, sizes: np.array(column_of))
    assert minors._blocks(Sparse.of_dense(np.ones((height, 3), int), PRIME), np.ones(3, int)) is None


@pytest.mark.parametrize("prime", [3, PRIME])
@pytest.mark.parametrize("panels", [{}, SMALL_PANELS], ids=["one panel", "small panels"])
def test_dense_elimination(panels, prime, monkeypatch):
    tune(monkeypatch, dense, panels)
    chance = np.random.default_rng(prime)
    for size in chance.integers(1, 14, 30):
        table = random_square(chance, size, prime)
        assert dense.is_dense_invertible(table.astype(float), prime) == is_regular(table, prime)


@pytest.mark.parametrize("prime", [3, PRIME])
def test_residues_in_floats_are_exact_and_small_up_to_the_longest_sum(prime):
    longest_sum = (max(dense._TALLEST_PANEL, dense._ROWS_ONE_BY_ONE) + 1) * (PRIME_LIMIT - 1) ** 2
    assert longest_sum < 2**50
    numbers = np.random.default_rng(0).integers(-(2**50), 2**50, 1000)
    residues = dense._residues(numbers.astype(float), prime)
    assert abs(residues).max() < prime and not ((numbers - residues) % prime).any()


def test_a_matrix_that_elimination_has_used_up_is_invertible():
    assert dense.is_dense_invertible(np.zeros((0, 0)), PRIME)


def test_no_panel_is_taller_than_its_sums_allow(monkeypatch):
    heights, echelon = [], dense._echelon
    tune(monkeypatch, dense, {"_TALLEST_PANEL": 2})
    monkeypatch.setattr(
        dense, "_echelon", lambda rows, prime: heights.append(len(rows)) or echelon(rows, prime)
    )
    assert dense.is_dense_invertible(np.ones((18, 18)) + np.eye(18), PRIME)
    assert max(heights) == 2
