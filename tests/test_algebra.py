import itertools
import random

import numpy as np
import pytest
from flint import fmpq, fmpq_poly, nmod_mat
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import block_diag
from scipy.sparse import random_array

from exactpsr.algebra import echelon, elimination, matrices, modular
from exactpsr.algebra.exact import Subspace, express
from exactpsr.algebra.functions import variables
from exactpsr.algebra.matrices import compressed, dense, stack
from exactpsr.algebra.modular import Modulus, UnluckyPrimeError, primes
from exactpsr.algebra.number_field import root_of
from exactpsr.algebra.sparse import SparseMatrix, combine, times
from exactpsr.certificate.fast.sparse import Sparse

PRIME = next(primes())


def shuffled_blocks(chance, shapes, density):
    blocks = [chance.integers(-9, 9, shape) * (chance.random(shape) < density) for shape in shapes]
    return chance.permutation(chance.permutation(block_diag(*blocks)), axis=1).astype(float)


def test_products_stay_exact_past_the_float_limit():
    modulus, largest, terms = Modulus(PRIME), PRIME // 2, 100_001
    row = np.full((1, terms), float(largest))
    for left, right in itertools.product((row, compressed(row)), (row.T, compressed(row.T))):
        assert modulus.multiply(left, right)[0, 0] % PRIME == largest * largest * terms % PRIME


def test_dense_blocks_of_a_sparse_product(monkeypatch):
    monkeypatch.setattr(modular, "_MANY_TERMS", 0)
    chance, modulus = np.random.default_rng(0), Modulus(PRIME)
    left, right = (shuffled_blocks(chance, [(60, 50), (70, 40), (1, 1), (2, 3)], 1) for _ in range(2))
    left[0] = 1
    product = modulus.multiply(compressed(left), compressed(left.T + right.T))
    assert (dense(product) % PRIME == left @ (left.T + right.T) % PRIME).all()


def test_inverses():
    modulus = Modulus(PRIME)
    for count in (5, 500):
        residues = modulus.random(count)
        assert (modulus.reduce(residues * modulus.inverse(residues)) == 1).all()


def test_a_denominator_that_the_prime_divides_is_bad_luck():
    with pytest.raises(UnluckyPrimeError):
        Modulus(PRIME).residues([fmpq(1, PRIME)])


@pytest.mark.parametrize("density", [0.05, 0.3, 1])
@pytest.mark.parametrize("form", [np.asarray, compressed])
@pytest.mark.parametrize("most_wide", [None, 2, 64])
def test_echelon_forms_agree_with_flint(density, form, most_wide, monkeypatch):
    monkeypatch.setattr(elimination, "_ALWAYS_DENSE_ENTRIES", 100)
    monkeypatch.setattr(elimination, "_TINY_WORK", 500)
    monkeypatch.setattr(elimination, "_DENSE_SHARE", 0.2)
    if most_wide:
        monkeypatch.setattr(echelon, "_LARGE_WIDTH", 0)
        monkeypatch.setattr(echelon, "_WIDE_ROW", 12)
        monkeypatch.setattr(echelon, "_MOST_WIDE_ROWS", most_wide)
    chance = np.random.default_rng(1)
    rows = shuffled_blocks(chance, [(60, 70), (30, 9), *chance.integers(1, 6, (30, 2))], density)
    # Sums of many rows tie the blocks together, and make a later row dependent.
    sums = (chance.random((8, len(rows))) < 0.3) @ rows
    rows = chance.permutation(np.concatenate([rows, sums, sums[:2] + sums[2:4]]))
    space, kept = echelon.Echelon(rows.shape[1], Modulus(PRIME)), []
    for start, end in itertools.pairwise([0, 1, 8, 20, 150, len(rows)]):
        kept += (start + space.insert(form(rows[start:end]))).tolist()
        assert not space.modulus.multiply(rows[:end], space.annihilators()).any()
    reduced, rank = nmod_mat(rows.astype(int).tolist(), PRIME).rref()
    ours = dense(space.basis().matrix()) % PRIME
    assert ours.tolist() == [list(map(int, row)) for row in reduced.tolist()[:rank]]
    profile = nmod_mat(rows.T.astype(int).tolist(), PRIME).rref()[0].tolist()[:rank]
    assert kept == [next(i for i, entry in enumerate(row) if entry) for row in profile]


def test_large_sparse_rows_stay_sparse():
    assert stack([np.eye(600), np.eye(600)]).nnz == 1200


@given(st.integers(0, 10**6))
def test_function_fields_reduce_like_their_values(seed):
    chance, (p, q) = random.Random(seed), variables(["p", "q"])
    entries = [fmpq(0), fmpq(1), p, q, 1 - p, p / (q + 1)]
    rows = [{c: value for c in range(4) if (value := chance.choice(entries))} for _ in range(3)]
    space = Subspace.spanned_by([*rows, combine([(p, rows[0]), (q, rows[1])])], 4)

    def at(row):
        return {c: v if isinstance(v, fmpq) else v.at([fmpq(101, 7), fmpq(53, 11)]) for c, v in row.items()}

    assert list(map(at, space.basis.by_row)) == Subspace.spanned_by(list(map(at, rows)), 4).basis.by_row
    assert not any(map(space.remainder, rows))


def test_dense_products_in_flint_agree_with_the_loop():
    rows = [{j: fmpq(i - j, 1 + (i * j) % 7) for j in range(30) if i != j} for i in range(30)]
    matrix = SparseMatrix.from_rows(rows, 30)
    assert times(rows[3], matrix) == combine((weight, rows[i]) for i, weight in rows[3].items())
    assert "in_flint" in vars(matrix)


def test_products_with_a_denominator_for_each_row_agree_with_the_loop():
    rows = [{j: fmpq(1 + i * j, 10**20 + i) for j in range(60)} for i in range(60)]
    matrix, vector = SparseMatrix.from_rows(rows, 60), {i: fmpq(i - 7, 10**90 + i) for i in range(8, 60)}
    expected = combine((weight, rows[i]) for i, weight in vector.items())
    assert times(vector, matrix) == expected and matrix.in_flint is None
    assert (Sparse.of_vectors([vector], 60) @ Sparse.of_vectors(rows, 60)).as_matrix([0])[0] == expected


def test_a_large_sparse_solve():
    basis = [{i: fmpq(2), (i + 1) % 300: fmpq(1)} for i in range(300)]
    (weights,) = express([{0: fmpq(1)}], basis)
    assert combine((weight, basis[i]) for i, weight in weights.items()) == {0: 1}


def test_number_field_arithmetic():
    root = root_of(fmpq_poly([-2, 0, 1]))
    assert not root * root + fmpq(-2)
    assert not (root + fmpq(1)) / root * root + -root + fmpq(-1)
    assert root_of(fmpq_poly([-1, 2])) == fmpq(1, 2)


def test_a_wide_product_with_few_terms_is_scipys():
    left = random_array((6, 9), density=0.3, format="csr", rng=0)
    right = random_array((9, 5000), density=0.002, format="csr", rng=1)
    found = matrices.product(left, right)
    assert found.nnz and np.allclose(found.toarray(), left.toarray() @ right.toarray())
    assert not matrices.product(compressed(np.zeros((6, 9))), right).nnz
    used, narrow = matrices.without_zero_columns(right)
    assert narrow.toarray().any(axis=0).all() and narrow.nnz == right.nnz
    assert (narrow.toarray() == right.toarray()[:, used]).all()
