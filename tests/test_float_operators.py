"""The float forms of the operators against plain products, and the pivoted choice of rows."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

import exactpsr
from exactpsr.algebra.pivoting import pivot_rows
from exactpsr.model.float_operators import ExplicitOperators
from exactpsr.model.float_process import factored_process
from exactpsr.model.floats import FloatSystem


def held_as(form, system, array):
    if form == "factored":
        return factored_process(system).operators
    operators = ExplicitOperators.of_array(array)
    return operators if form == "dense" else replace(operators, stacked=sparse.csr_array(operators.stacked))


@pytest.mark.parametrize("form", ["dense", "sparse", "factored"])
@pytest.mark.parametrize("name", ["tiger", "shuttle", "float-reset"])
@pytest.mark.parametrize("count", [3, 2_000])
def test_every_form_gives_the_plain_products(form, name, count):
    system, random = exactpsr.load(name), np.random.default_rng(0)
    array = FloatSystem.from_system(system).operators
    operators, matrices = held_as(form, system, array), array.reshape(-1, *array.shape[2:])
    rows, letters = random.normal(size=(count, operators.size)), random.integers(len(matrices), size=count)
    held = matrices[operators.letters]
    assert not np.delete(matrices, operators.letters, axis=0).any()
    assert np.allclose(operators.forward(rows), rows @ held)
    assert np.allclose(operators.backward(rows), rows @ held.swapaxes(1, 2))
    assert np.allclose(
        operators.forward_each(rows, letters), np.einsum("ri,rij->rj", rows, matrices[letters])
    )
    assert np.allclose(
        operators.backward_each(rows, letters), np.einsum("rij,rj->ri", matrices[letters], rows)
    )


def test_outcomes_are_the_probabilities_of_tests():
    tiger = exactpsr.load("tiger")
    tests = [tiger.alphabet.word(test) for test in ("", "listen tiger-left listen tiger-left")]
    assert np.allclose(factored_process(tiger).outcomes(tests), [[1, 1], [0.85**2, 0.15**2]])


def test_full_eagerness_is_pivoted_qr_even_among_rows_that_are_nearly_dependent():
    random = np.random.default_rng(0)
    rows = (random.normal(size=(40, 12)) * 10.0 ** -np.arange(12)) @ random.normal(size=(12, 12))
    assert pivot_rows(rows, 12, min_distance=0).tolist() == pivot_rows(rows, 12).tolist()


def test_less_eagerness_favours_early_rows_and_a_least_distance_stops_the_choice():
    rows = np.array([[1.0, 0, 0], [1, 0.01, 0], [0, 3, 0], [0, 0, 0], [0, 0, 0.1]])
    assert pivot_rows(rows, 2, eagerness=0.3).tolist() == [0, 2]
    assert pivot_rows(rows, 9, eagerness=0.3).tolist() == [0, 2, 4, 1, 3]
    assert pivot_rows(rows, 9, eagerness=0, min_distance=0.001).tolist() == [0, 1, 4]
    assert pivot_rows(rows, 9, eagerness=0, min_distance=0.5).tolist() == [0, 2]
