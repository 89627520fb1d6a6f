"""Floating-point models from files and from Python."""

import zipfile
from fractions import Fraction
from io import BytesIO

import numpy as np
import pytest
import sympy
from float_cases import paper_form, psr

from exactpsr import (
    ExactPSRError,
    FloatModel,
    ImpossibleHistoryError,
    LimitError,
    ModelError,
    analyze,
    load,
    verify,
)
from exactpsr.builders.candidates import as_candidate, as_float_model
from exactpsr.formats.npz import parse_npz, read_npz
from exactpsr.model.predictions import typed_prediction

COIN = {"initial": np.ones(1), "operators": np.full((1, 2, 1, 1), 0.5), "final": np.ones(1)}


def archive(**arrays):
    content = BytesIO()
    np.savez(content, **arrays)
    return content.getvalue()


@pytest.mark.parametrize("name", ["model.npz", "model.npz.gz"])
def test_round_trip(tmp_path, name):
    model = psr(load("cheese"), 1)
    model.save(tmp_path / name)
    again = read_npz(tmp_path / name)
    for field in (
        "initial",
        "operators",
        "final",
        "actions",
        "observations",
        "memories",
        "memory_of",
        "core_tests",
    ):
        assert np.array_equal(getattr(model, field), getattr(again, field))


def test_a_bad_model_leaves_the_old_file(tmp_path):
    path = tmp_path / "model.npz"
    path.write_text("old")
    with pytest.raises(ModelError, match="finite"):
        FloatModel(np.array([np.nan]), COIN["operators"], COIN["final"], ("a",), ("x", "y")).save(path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_narrow_types_count_at_their_exact_values():
    third = np.full((1, 2, 1, 1), 1 / 3, dtype=np.float32)
    model = parse_npz(archive(initial=[1], operators=third, final=[True]))
    assert model.operators[0, 0, 0, 0] == float(np.float32(1 / 3))
    assert (model.actions, model.observations) == (("0",), ("0", "1"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"operators": np.array([[[[0.5]], [[np.nan]]]])}, r"operators\[0, 1, 0, 0\] is 'nan'"),
        ({"final": [np.inf]}, "finite"),
        ({"initial": [1j]}, "complex"),
        ({"initial": ["1"]}, "must hold numbers"),
        ({"initial": np.array([1], dtype=object)}, "never unpickled"),
        ({"initial": [2**53 + 1]}, "cannot hold it exactly"),
        ({"initial": 1.0}, "must be a vector"),
        ({"final": [1, 1]}, "final has shape"),
        ({"operators": np.ones((2, 1, 1))}, "operators has shape"),
        ({"operators": np.ones((0, 2, 1, 1))}, "needs an action"),
        ({"operators": np.ones((1, 1, 3, 2))}, "axes look swapped"),
        ({"actions": ["a", "b"], "observations": ["x"]}, "axes look swapped"),
        ({"observations": ["x", "x"]}, "more than one observation"),
        ({"action": ["a"]}, "has 'action', which no model has"),
        ({"M_ao": np.ones((1, 2, 1, 1))}, "M_ao beside operators and final"),
        ({"actions": "a"}, "list of names"),
        ({"memories": ["m"], "memory_of": [1]}, "indices into memories"),
    ],
)
def test_bad_arrays(change, message):
    with pytest.raises(ModelError, match=message):
        parse_npz(archive(**COIN | change))


def test_missing_arrays():
    with pytest.raises(ModelError, match="no final"):
        parse_npz(archive(initial=[1], operators=COIN["operators"]))


@pytest.mark.parametrize(("size", "error"), [(10**6, LimitError), (5_000, ModelError)])
def test_declared_shapes_are_not_believed(size, error):
    content = BytesIO()
    with zipfile.ZipFile(content, "w") as packed, packed.open("operators.npy", "w") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (1, 1, size, size)}
        np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(error, match="operators"):
        parse_npz(content.getvalue())


def test_damage_is_refused_or_harmless():
    content, refused = archive(**COIN), 0
    for place in range(len(content)):
        for damaged in (
            content[:place],
            content[:place] + bytes([content[place] ^ 0x55]) + content[place + 1 :],
        ):
            try:
                assert parse_npz(damaged).predict("0 1") == 0.5
            except ExactPSRError:
                refused += 1
    assert refused > len(content)


def test_python_forms_agree(tmp_path):
    system = load("tiger")
    model = psr(system)
    model.save(tmp_path / "model.npz")
    form = paper_form(model)
    pairs = {(a, o): (i, j) for i, a in enumerate(model.actions) for j, o in enumerate(model.observations)}
    by_name = [
        {pair: form[key][place] for pair, place in reversed(pairs.items())} for key in ("M_ao", "m_ao")
    ]
    test = [("listen", "tiger-left")] * 3
    with np.load(tmp_path / "model.npz") as loaded:
        for candidate in (loaded, (*by_name, model.initial[None]), form | {"m_ao": form["m_ao"][..., None]}):
            assert verify(system, candidate, horizon=5).verdict == "verified"
        assert as_float_model(loaded).predict(test, test) == pytest.approx(float(system.predict(test, test)))


def test_the_papers_form_in_exact_numbers():
    system = load("tiger")
    exact = analyze(system, memory=0).psr
    pairs = [(a, o) for a in system.actions for o in system.observations]
    form = [{pair: table(*pair) for pair in pairs} for table in (exact.M_ao, exact.m_ao)]
    test = "listen tiger-left listen tiger-right"
    assert typed_prediction(as_candidate((*form, exact.initial)), test) == typed_prediction(system, test)
    assert verify(system, (*form, exact.initial)).verdict == "verified"
    left, right = pairs[:2]
    form[1][left], form[1][right] = form[1][right], form[1][left]
    assert verify(system, (*form, exact.initial)).verdict == "refuted"
    assert as_candidate(COIN).operators.dtype == np.float64
    halves = as_candidate(([1], [[[[Fraction(1, 2)]], [[sympy.Rational(1, 2)]]]], [1]))
    assert typed_prediction(halves, "0 0 0 1") * 4 == 1


@pytest.mark.parametrize(
    ("candidate", "message"),
    [
        (3, "not this int"),
        (([1], [[[[1]], [[1, 2]]]], [1]), "ragged"),
        (([1], [[[[None]]]], [1]), "operators"),
        (({(0, 0): [[1]], (1, 1): [[1]]}, {}, [1]), r"no entry for \(0, 1\)"),
        ((np.ones((3, 2, 4, 4)), np.ones((4, 3, 2)), np.ones(4)), "m_ao .* swapped"),
    ],
)
def test_bad_python_candidates(candidate, message):
    with pytest.raises(ModelError, match=message):
        as_float_model(candidate)


def test_an_impossible_history():
    with pytest.raises(ImpossibleHistoryError, match="o1"):
        as_float_model(([1], [[[[1]], [[0]]]], [1])).predict("0 0", "0 1")
