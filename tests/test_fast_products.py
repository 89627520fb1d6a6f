"""Each of the fast checker's ways to multiply sparse matrices, against NumPy's arrays of exact numbers.

The constants that choose a method are set so that small matrices reach it.
"""

import numpy as np
import pytest
from flint import fmpq
from forgeries.reading import GENERIC, RIGHT

from exactpsr.certificate.checker import PRIME_LIMIT
from exactpsr.certificate.fast import sparse
from exactpsr.certificate.fast.model import FastModel, Questions
from exactpsr.certificate.fast.sparse import Sparse

PRIME = 1048573  # the largest that a certificate may have
NEVER = 10**9
CHOOSING = {"_SETUP_TERMS": 0, "_FEW_TERMS_PER_ENTRY": 0}
METHODS = {
    "by terms": {},
    "in halves": {"_MOST_TERMS": 2, "_FEW_TERMS_PER_ENTRY": 0},
    "dense": CHOOSING | {"_dense_cost": lambda left, right, speed: 0, "_FLOAT_TERMS": 2},
    "SciPy": CHOOSING | {"_NUMPY_TERM_COST": 0, "_SCIPY_TERMS": 0, "_COUNTED_RANGE": -NEVER},
    "over one denominator": CHOOSING | {"_LONG_BITS": 2},
}


def tune(monkeypatch, module, constants):
    for name, value in constants.items():
        monkeypatch.setattr(module, name, value)


def random_matrix(chance, shape, prime, is_ones=False):
    """A sparse matrix and its dense array. Its few values often cancel, and some of its columns are empty."""
    values = [1] if is_ones else [1, prime - 1, prime - 2] if prime else [fmpq(1, 2), fmpq(-1, 2), fmpq(2, 3)]
    table = np.array(values, object)[chance.integers(len(values), size=shape)]
    table[chance.random(shape) < chance.choice([0, 0.3, 0.7])] = 0
    table[:, chance.random(shape[1]) < 0.15] = 0
    matrix = Sparse.of_dense(table.astype(np.int64 if prime else object), prime)
    matrix.is_ones = is_ones
    return matrix, table


def assert_is(matrix, table):
    """The matrix has exactly the non-zero cells of the array, in order, as later lookups need."""
    table = table % matrix.prime if matrix.prime else table
    rows, columns = np.nonzero(table)
    assert (matrix.height, matrix.width) == table.shape
    assert (matrix.entry_rows().tolist(), matrix.columns.tolist()) == (rows.tolist(), columns.tolist())
    assert matrix.values.tolist() == table[rows, columns].tolist()


@pytest.mark.parametrize("prime", [0, 3, PRIME])
@pytest.mark.parametrize("method", METHODS)
def test_products(method, prime, monkeypatch):
    tune(monkeypatch, sparse, METHODS[method])
    chance = np.random.default_rng(0)
    for case in range(20):
        height, inner, width = chance.integers(1, 8, 3)
        left, left_table = random_matrix(chance, (height, inner), prime, is_ones=case % 5 == 1)
        right, right_table = random_matrix(chance, (inner, width), prime, is_ones=case % 5 == 2)
        assert_is(left @ right, left_table @ right_table)


@pytest.mark.parametrize("method", METHODS)
def test_products_of_rational_functions(method, monkeypatch):
    tune(monkeypatch, sparse, METHODS[method])
    p = FastModel(GENERIC["model"], Questions()).number(RIGHT)
    rationals = np.full((4, 4), fmpq(1, 2))
    for place in (0, 1):
        mixed = rationals.copy()
        mixed[0, place] = p
        for left, right in ((mixed, rationals), (rationals, mixed)):
            product = Sparse.of_dense(left, 0) @ Sparse.of_dense(right, 0)
            assert not any((product.dense(object) - left @ right).flat)


@pytest.mark.parametrize("table_cells", [0, NEVER])
def test_entrywise_products(table_cells, monkeypatch):
    monkeypatch.setattr(sparse, "_MOST_TABLE_CELLS", table_cells)
    chance = np.random.default_rng(1)
    for case in range(20):
        left, left_table = random_matrix(chance, (3, 4), PRIME, is_ones=case % 4 == 1)
        right, right_table = random_matrix(chance, (2, 4), PRIME, is_ones=case % 4 == 2)
        left_rows, right_rows = chance.integers(3, size=5), chance.integers(2, size=5)
        product = sparse.entrywise(left, left_rows, right, right_rows)
        assert_is(product, left_table[left_rows] * right_table[right_rows])


def test_nothing_is_found_among_no_keys():
    assert sparse.locate(np.array([], int), np.array([0, 3]))[1].tolist() == [False, False]


def test_the_longest_sums_of_residues_are_exact():
    largest_product = (PRIME_LIMIT - 1) ** 2
    assert sparse._FLOAT_TERMS * largest_product < 2**53
    assert sparse._INTEGER_TERMS * largest_product < 2**63


def test_scipy_is_not_given_a_sum_that_could_overflow(monkeypatch):
    tune(monkeypatch, sparse, METHODS["SciPy"] | {"_INTEGER_TERMS": 3})
    monkeypatch.delattr(sparse, "as_scipy")
    table = np.full((3, 3), PRIME - 1)
    assert_is(Sparse.of_dense(table, PRIME) @ Sparse.of_dense(table, PRIME), table @ table)


def test_a_large_item_begins_a_batch():
    work = np.array([1, 1, 9, 0, 2, 2, 2])
    assert [list(work[batch]) for batch in sparse.batches(work, 4)] == [[1, 1], [9], [0, 2], [2, 2]]
