import random

import numpy as np
import pytest
from flint import fmpq, fmpq_poly, nmod_mat
from hypothesis import given
from hypothesis import strategies as st

from exactpsr.algebra import echelon
from exactpsr.algebra.exact import Subspace, express
from exactpsr.algebra.functions import variables
from exactpsr.algebra.modular import Modulus, UnluckyPrimeError, dense, primes, stack
from exactpsr.algebra.number_field import root_of
from exactpsr.algebra.sparse import SparseMatrix, combine, times

PRIME = next(primes())


def test_products_stay_exact_past_the_float_limit():
    modulus, largest, terms = Modulus(PRIME), PRIME // 2, 100_001
    row = np.full((1, terms), float(largest))
    assert modulus.multiply(row, row.T)[0, 0] % PRIME == largest * largest * terms % PRIME


def test_inverses():
    modulus = Modulus(PRIME)
    for count in (5, 500):
        residues = modulus.random(count)
        assert (modulus.entrywise(residues, modulus.inverse(residues)) == 1).all()


def test_a_denominator_that_the_prime_divides_is_bad_luck():
    with pytest.raises(UnluckyPrimeError):
        Modulus(PRIME).residue(fmpq(1, PRIME))


@pytest.mark.parametrize("density", [0.02, 0.1, 1])
@pytest.mark.parametrize("small", [0, 200, 2**16])
def test_echelon_forms_agree_with_flint(density, small, monkeypatch):
    monkeypatch.setattr(echelon, "_SMALL_GROUP", small)
    chance = np.random.default_rng(1)
    rows = chance.integers(-9, 9, (70, 90)) * (chance.random((70, 90)) < density)
    rows = chance.permutation(np.concatenate([rows, rows[:30] + 2 * rows[30:60]]))
    form, kept = echelon.Echelon(90, Modulus(PRIME)), []
    for start, end in ((0, 1), (1, 8), (8, 20), (20, 25), (25, 60), (60, 100)):
        kept += (start + form.insert(rows[start:end].astype(float))).tolist()
    reduced, rank = nmod_mat(rows.tolist(), PRIME).rref()
    ours = dense(form.basis())[np.argsort(form.pivots)] % PRIME
    assert ours.tolist() == [list(map(int, row)) for row in reduced.tolist()[:rank]]
    profile = nmod_mat(rows.T.tolist(), PRIME).rref()[0].tolist()[:rank]
    assert kept == [next(i for i, entry in enumerate(row) if entry) for row in profile]
    assert not form.modulus.multiply(rows.astype(float), form.annihilator()).any()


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


def test_a_large_sparse_solve():
    basis = [{i: fmpq(2), (i + 1) % 300: fmpq(1)} for i in range(300)]
    (weights,) = express([{0: fmpq(1)}], basis)
    assert combine((weight, basis[i]) for i, weight in weights.items()) == {0: 1}


def test_number_field_arithmetic():
    root = root_of(fmpq_poly([-2, 0, 1]))
    assert not root * root + fmpq(-2)
    assert not (root + fmpq(1)) / root * root + -root + fmpq(-1)
    assert root_of(fmpq_poly([-1, 2])) == fmpq(1, 2)
