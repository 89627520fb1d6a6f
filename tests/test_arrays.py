from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse
import sympy
from model_checks import assert_same_model, assert_same_tables, steps

from exactpsr import InputError, ModelError, System, load

T = [[[0.9, 0.1], [1 / 3, 2 / 3]]]
O = [[[0.85, 1 - 0.85], [0, 1]]]
EXACT = System.from_arrays([[["9/10", "1/10"], ["1/3", "2/3"]]], [[["17/20", "3/20"], [0, 1]]], [1, 0])


@pytest.mark.parametrize(
    "transitions",
    [
        T,
        np.array(T),
        np.array(T, dtype=np.float32),
        [[np.float32(row) for row in T[0]]],
        [scipy.sparse.csr_array(T[0])],
        [scipy.sparse.lil_matrix(T[0])],
        [sympy.Matrix(T[0])],
        (((Fraction(9, 10), sympy.Rational(1, 10)), (0.333333, 0.666667)),),
    ],
)
def test_arrays_of_any_kind(transitions):
    assert_same_model(System.from_arrays(transitions, O, np.array([True, False])), EXACT)


@pytest.mark.parametrize("name", ["tiger", "cheese", "bridge", "float-reset", "float-reset-p"])
def test_arrays_go_straight_back(name):
    system = load(name)
    arrays = system.to_arrays()
    assert all(isinstance(entry, sympy.Expr) for table in arrays for entry in table.flat)
    assert_same_model(System.from_arrays(**arrays), system)
    assert steps(System.from_arrays(*arrays)) == steps(system)


def test_arrays_of_floats():
    arrays = load("4x3").to_arrays(floats=True)
    assert (arrays.T.dtype, arrays.O.shape, arrays.rewards.shape) == (float, (4, 11, 6), (4, 11))
    assert_same_tables(System.from_arrays(**arrays), load("4x3"))
    with pytest.raises(ModelError, match="needs numbers"):
        load("tiger-p").to_arrays(floats=True)


def test_an_observation_that_ignores_the_old_state_stays_ordinary():
    system = System.from_arrays(T, [[O[0], O[0]]], [1, 0])
    assert system.dynamics[0].is_ordinary
    assert_same_model(system, EXACT)


def test_rewards_by_observation():
    system = System.from_arrays(T, O, rewards=np.broadcast_to([0, 0.1 + 0.2], (1, 2, 2, 2)))
    assert system.to_arrays().rewards[0, 1, 0, 1] == sympy.Rational(3, 10)


def test_computed_floats_make_a_rounded_model_unless_their_bits_are_wanted():
    chance = np.sin(1)
    rows = [[[chance, 1 - chance], [0, 1]]]
    assert System.from_arrays(rows, O).precision.digits == 15
    system = System.from_arrays(rows, O, binary_floats=True)
    assert system.precision is None
    assert system.to_arrays().T[0, 0, 0] == sympy.Rational(*chance.as_integer_ratio())


BUILDERS = {
    "arrays": lambda row: System.from_arrays([[[1]]], [[row]]),
    "hmm": lambda row: System.from_hmm([1], [[1]], [row]),
    "operators": lambda row: System.from_operators([1], row[:, None, None]),
    "step": lambda row: System.from_function(
        lambda state, action: [(chance, 0, seen) for seen, chance in enumerate(row)], start=0, actions=["a"]
    ),
}


@pytest.mark.parametrize("build", BUILDERS.values(), ids=BUILDERS)
@pytest.mark.parametrize(
    ("kind", "miss"), [("d", 2e-14), ("d", -3e-11), ("d", 1e-5), ("f", -2e-5), ("f", 9e-5)]
)
def test_a_fitted_row_is_scaled_and_its_precision_covers_the_miss(build, kind, miss):
    meant = np.random.default_rng(0).dirichlet([1, 1, 1])
    system = build((meant * (1 + miss)).astype(kind))
    assert system.scaled
    assert float(system.predict([(0, 0)])) == pytest.approx(meant[0], rel=1e-6)
    uncertain = system.precision.transitions, system.precision.emissions
    assert max(float(table.relative) for table in uncertain) >= 0.9 * abs(miss)
    with pytest.raises(ModelError, match=r"sums? to 1\.000[12]"):
        build((meant * (1 + 2e-4)).astype(kind))


@pytest.mark.parametrize("row", [[1 + 2e-14, 0], [1 + 3.1e-9, 0], [0.3, 0.7 + 2.5e-12]])
def test_simple_floats_may_carry_more_than_their_last_bits_of_noise(row):
    held = System.from_arrays([[[1]]], [[row]]).to_arrays(floats=True).O
    assert held.ravel() == pytest.approx(row, abs=1e-8)


@pytest.mark.parametrize("row", [[1.00001, 0], [1 / 3, 2 / 3, 1e-5], [1.001, 0]])
def test_a_typing_error_among_simple_floats_is_refused(row):
    with pytest.raises(ModelError, match=r"sums to 1\.0000|1\.001, which is not a probability"):
        System.from_arrays([[[1]]], [[row]])


def test_rows_are_scaled_only_on_request():
    with pytest.raises(ModelError, match=r"start sums to 0\.99999,.*row_tolerance"):
        System.from_arrays(T, O, [0.5, 0.49999])
    assert System.from_arrays(T, O, [0.5, 0.49999], row_tolerance=1e-4).scaled


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"T": T[0]}, "shape"),
        ({"T": None}, "must be an array"),
        ({"T": [[[1, 0], [1]]]}, r"T\[0\]\[1\] has the shape \(1,\)"),
        ({"T": [[[1, 0], [0.5, 0.4]]]}, r"T\[0\]\[1\] sums to 0.9"),
        ({"T": [[[1, 0], [1.5, -0.5]]]}, r"T\[0\]\[1\] holds 1.5, which is not a probability"),
        ({"T": np.full((1, 2, 2), np.nan)}, "not a finite number"),
        ({"T": np.zeros((0, 0, 0))}, "empty"),
        ({"T": [[[1, 0], [1, None]]]}, r"T\[0\]\[1\]: None is not a number"),
        ({"T": [[[1, 0], [1, [0]]]]}, "not a number"),
        ({"O": []}, "empty"),
        ({"O": [O[0], O[0]]}, "O must have the shape"),
        ({"O": np.zeros((1, 2, 2, 2))}, r"O\[0\]\[0\]\[0\] sums to 0"),
        ({"start": [1]}, "start must have the shape"),
        ({"start": ["__import__('os')", 0]}, "expected a number"),
        ({"rewards": [1, 2]}, "rewards must have the shape"),
        ({"states": ["a"]}, "2 states, but 1 names"),
        ({"observations": ["a b", "a_b"]}, "more than one observation"),
        ({"discount": 2}, "between 0 and 1"),
    ],
)
def test_bad_arrays(changes, message):
    with pytest.raises(InputError, match=message):
        System.from_arrays(**{"T": T, "O": O, **changes})


def test_a_misspelt_option_is_not_ignored():
    with pytest.raises(TypeError, match="discont"):
        System.from_arrays(T, O, discont=0.9)
