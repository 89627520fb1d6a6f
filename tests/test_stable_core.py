"""Well-conditioned core tests: in equations, in float exports, and in the diagnosis of a candidate."""

import numpy as np
import pytest
from float_cases import paper_form
from hypothesis import given, settings

from exactpsr import FloatModel, LimitError, ModelError, System, analyze, equations, export, load, verify
from exactpsr.testing import systems


def faint_at_first(gap="1/10000000000"):
    """Looking tells two states apart by `gap`, and the later action `probe` tells them apart plainly."""
    T, half = [[[1, 0], [0, 1]]] * 2, "1/2"
    O = [[[half, half], [f"1/2 + {gap}", f"1/2 - {gap}"]], [["9/10", "1/10"], ["1/5", "4/5"]]]
    return System.from_arrays(T, O, actions=["look", "probe"], observations=["x", "y"])


def core_of(rule):
    return {str(symbol)[3:-1] for equation in rule for symbol in equation.rhs.free_symbols}


def largest_coefficient(rule):
    return max(abs(value) for equation in rule for value in equation.rhs.as_coefficients_dict().values())


def test_stable_tests_have_small_coefficients(run):
    assert largest_coefficient(equations(faint_at_first())) > 10**9
    for system in (faint_at_first(), load("network")):
        rule = equations(system, core="stable")
        assert largest_coefficient(rule) < 2
        assert verify(system, core=["ε", *core_of(rule)])
    assert run("equations", "network", "--core", "stable", "--memory", "1").exit_code == 0
    with pytest.raises(ModelError, match="needs numbers"):
        equations("tiger-p", core="stable")


@settings(max_examples=20)
@given(systems())
def test_stable_tests_are_a_core_set_even_where_floats_fail(system):
    tests = core_of(equations(system, core="stable"))
    assert not verify(system, core=["ε", *tests]).dependent


@pytest.mark.parametrize("memory", [0, 1])
@pytest.mark.parametrize("solved", [0, 10**6])
def test_an_export_keeps_a_basis_of_core_tests(tmp_path, monkeypatch, memory, solved):
    monkeypatch.setattr("exactpsr.model.blocks._MOST_SOLVED_PARAMETERS", solved)
    system = faint_at_first()
    assert "core_tests" in export(system, tmp_path / "model.npz", memory).notes[0]
    model = FloatModel.load(tmp_path / "model.npz")
    assert verify(system, model, tolerance=1e-10)
    for index in np.flatnonzero(model.initial):
        assert model.initial[index] == pytest.approx(float(system.predict(model.core_tests[index])))
    assert np.abs(model.operators).max() < 2


def test_right_tests_that_are_ill_conditioned_are_diagnosed():
    system = faint_at_first("1/100000000000000")
    first = analyze(system, memory=0).psr
    model = FloatModel.from_system(first.to_system())
    labels = {"core_tests": list(map(str, first.core_tests()))}
    for candidate in (model, paper_form(model), paper_form(model) | labels):
        assert verify(system, candidate, horizon=10).diagnoses[0].kind == "ill-conditioned"
    assert "are a core set" in verify(system, candidate, horizon=10).diagnoses[0].message
    wrong = paper_form(model) | {"core_tests": ["look x", "look x"]}
    assert verify(system, wrong, horizon=10).diagnoses[0].kind == "not-core-tests"


def test_hallway_keeps_core_tests(data):
    system = load(data / "corpus" / "hallway.POMDP")
    model = analyze(system, memory=0).psr.to_floats()
    assert verify(system, core=model.core_tests)
    assert verify(system, model, tolerance=1e-9)


def test_verify_takes_the_stable_tests_by_name():
    line = next(line for line in str(equations("network", core="stable")).splitlines() if line[:4] == "q_1 ")
    assert verify("network", equation=line, core="stable")
    assert verify("network", equation=line).verdict == "refuted"
    assert verify("network", core="stable").rank == 7


def test_too_much_work_is_refused_at_once(monkeypatch):
    monkeypatch.setattr("exactpsr.limits.STABLE_CORE_WORK", 100)
    with pytest.raises(LimitError, match="multiplications for stable core tests"):
        equations("network", core="stable")
