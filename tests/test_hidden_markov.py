import itertools
from fractions import Fraction

import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

from exactpsr import ModelError, System, analyze, load, verify

START, MOVES, SEEN = [1, 0], [[0.9, 0.1], [0.5, 0.5]], [[1, 0, 0], [0.2, 0.3, 0.5]]
EVEN = [[[0.5, 0], [0, 0]], [[0, 0.5], [1, 0]]]


@settings(max_examples=20)
@given(st.integers(0, 10**6), st.lists(st.integers(0, 2), min_size=1, max_size=5))
def test_probabilities_are_the_forward_algorithms(seed, symbols):
    chance = np.random.default_rng(seed)
    counts = (chance.integers(1, 9, shape).tolist() for shape in ((1, 4), (4, 4), (4, 3)))
    (start,), moves, seen = (np.array([[Fraction(k, sum(row)) for k in row] for row in c]) for c in counts)
    forward = start * seen[:, symbols[0]]
    for symbol in symbols[1:]:
        forward = forward @ moves * seen[:, symbol]
    assert System.from_hmm(start, moves, seen).predict(" ".join(map(str, symbols))) == forward.sum()


def test_a_fitted_model_is_known_by_its_class_and_attributes():
    def fitted(kind, **attributes):
        return type(kind, (), {"n_components": 1, **attributes})()

    tables = {"startprob_": [1], "transmat_": [[1]], "emissionprob_": [[0.25, 0.75]]}
    assert System.from_hmm(fitted("CategoricalHMM", **tables)).predict("1 1") * 16 == 9
    with pytest.raises(ModelError, match="fit it first"):
        System.from_hmm(fitted("CategoricalHMM"))
    for other in (fitted("GaussianHMM", **tables), fitted("MultinomialHMM", n_trials=2, **tables)):
        with pytest.raises(ModelError, match="does not emit one symbol"):
            System.from_hmm(other)


def test_a_model_of_hmmlearn():
    hmm = pytest.importorskip("hmmlearn.hmm")
    model, chance = hmm.CategoricalHMM(3), np.random.default_rng(0)
    with pytest.raises(ModelError, match="fit it first"):
        System.from_hmm(model)
    with pytest.raises(ModelError, match="GaussianHMM does not emit one symbol"):
        System.from_hmm(hmm.GaussianHMM(2))
    model.startprob_, model.transmat_, model.emissionprob_ = (
        chance.dirichlet([1] * 3, n) for n in (None, 3, 3)
    )
    assert float(System.from_hmm(model).predict("2 0 1")) == pytest.approx(
        np.exp(model.score([[2], [0], [1]]))
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((START,), "give start, transitions and emissions"),
        ((START, MOVES), "emissions must be an array"),
        (([1], MOVES, SEEN), "start must have the shape"),
        ((START, [MOVES], SEEN), "transitions must have the shape"),
        ((START, np.transpose(MOVES), SEEN), r"transitions\[0\] sums to 1.4.*looks transposed"),
        ((START, MOVES, np.transpose(SEEN)), "looks transposed"),
        ((START, MOVES, np.full((2, 3, 2), 0.5)), r"shape \(states, observations\), not \(2, 3, 2\)"),
        (("uniform", MOVES, SEEN), "start is a vector or 'stationary'"),
        (("stationary", np.eye(2), SEEN), "not unique.* as `start`"),
    ],
)
def test_bad_hmms(arguments, message):
    with pytest.raises(ModelError, match=message):
        System.from_hmm(*arguments)


def test_a_stationary_start():
    system = System.from_hmm("stationary", MOVES, SEEN)
    assert list(system.belief().values()) == [Fraction(5, 6), Fraction(1, 6)]
    assert verify(system, System.from_hmm(["5/6", "1/6"], MOVES, SEEN)).verdict == "verified"


def test_a_stationary_start_of_rounded_moves_has_a_precision():
    meant = np.random.default_rng(0).dirichlet(np.ones(4), 4)
    system = System.from_hmm("stationary", meant.round(6), np.eye(4))
    held = system.to_arrays(floats=True).start
    errors = np.abs(held - np.linalg.matrix_power(meant, 500)[0])
    assert (errors <= system.precision.start.bounds(held)).all()
    assert system.as_typed.start == system.start


@pytest.mark.parametrize("seen", [SEEN, MOVES])
def test_emissions_may_have_an_axis_for_their_one_symbol(seen):
    system = System.from_hmm(START, MOVES, np.array(seen)[:, None])
    assert verify(system, System.from_hmm(START, MOVES, seen)).verdict == "verified"


def test_mess3_is_its_published_operators():
    x, alpha = sympy.symbols("x alpha")
    moves = sympy.Matrix(3, 3, lambda i, j: 1 - 2 * x if i == j else x)
    operators = [
        moves * sympy.diag(*(alpha if s == o else (1 - alpha) / 2 for s in range(3))) for o in range(3)
    ]
    built = System.from_operators("stationary", operators, observations="A B C", parameters={x: (0, "1/2")})
    assert verify("mess3", built).verdict == "verified"
    assert analyze("mess3", memory=0).rank == 3


def test_rrxor_is_blocks_of_two_bits_and_their_sum_from_any_place():
    blocks = [f"{a}{b}{a ^ b}" for a in (0, 1) for b in (0, 1)]
    windows = [(first + second)[at : at + 4] for first in blocks for second in blocks for at in range(3)]
    for word in map("".join, itertools.product("01", repeat=4)):
        assert load("rrxor").predict(word) == sympy.Rational(windows.count(word), len(windows))
    assert analyze("rrxor", memory=0).rank == 5


def test_a_signed_basis_gives_the_same_process():
    change = sympy.Matrix([[1, 2], [3, -1]])
    operators = [change.inv() * sympy.Matrix(step).applyfunc(sympy.Rational) * change for step in EVEN]
    signed = System.from_operators("stationary", [operators], change.inv() * sympy.ones(2, 1))
    assert not signed.has_hidden_states
    assert verify(System.from_operators(["2/3", "1/3"], EVEN), signed).verdict == "verified"


def test_a_stationary_start_of_rounded_operators_has_a_precision():
    meant = np.random.default_rng(0).dirichlet(np.ones(8), 4).reshape(4, 2, 4).transpose(1, 0, 2)
    system = System.from_operators("stationary", meant.round(6))
    start = np.linalg.matrix_power(meant.sum(axis=0), 500)[0]
    held = system.to_arrays(floats=True).start
    assert (np.abs(held - start) <= system.precision.start.bounds(held)).all()
    assert system.precision.start.bounds(held).max() < 1e-4
    assert system.as_typed.start == system.start


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("stationary", [np.eye(2)]), "not unique.* 2 dimensions"),
        (("uniform", EVEN), "a vector or 'stationary'"),
        (([1, 0], EVEN[0]), "operators must have the shape"),
        (([1, 0], EVEN[:1]), r"operators\[:\]\[0\] sums to 0.5"),
        (("stationary", np.transpose(EVEN, (0, 2, 1))), "operators looks transposed"),
        (("stationary", [[[2, 0.5], [-1, 0.5]]]), "operators looks transposed"),
        (("stationary", dict(enumerate(EVEN))), "operators must be an array"),
        (([2, -1], EVEN, [1, 2]), "must be exact"),
        (("stationary", [[[2, -1], [0, 0.5]]]), "do not sum to 1"),
        (("stationary", [[[2, -1], [1, 0]]]), "no stationary vector"),
        (("stationary", EVEN, [0, 0]), "empty test"),
    ],
)
def test_bad_operators(arguments, message):
    with pytest.raises(ModelError, match=message):
        System.from_operators(*arguments)


def test_a_list_of_observations_is_a_test():
    system = System.from_hmm(START, MOVES, SEEN, observations=["a", "b", "c"])
    assert system.predict(["a", "c"]) == system.predict(np.array([0, 2])) == Fraction(1, 20)
