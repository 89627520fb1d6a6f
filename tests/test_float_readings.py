"""What a candidate is compared with: the model as read or as typed, and within the options given."""

import json
import os
import platform
import subprocess
import sys
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from float_cases import chain, coin, nudged, paper_form, psr
from hypothesis import given, settings
from hypothesis import strategies as st

from exactpsr import FloatModel, FloatVerdict, InputError, ModelError, load, verify
from exactpsr.testing import assert_equivalent, assert_predictor


def typed_model(path, T, O, start):
    """Save the rows of text as a file, and return the floats that a plain reader would take from it."""
    lines = [f"discount: 0.9\nvalues: reward\nstates: {len(T)}\nactions: 1\nobservations: {len(O[0])}"]
    for heading, rows in (("start:", [start]), ("T: 0", T), ("O: 0", O)):
        lines += [heading, *map(" ".join, rows)]
    path.write_text("\n".join(lines))
    T, O, start = (np.array(rows, dtype=float) for rows in (T, O, start))
    return FloatModel.from_arrays(start, (T * O.T[:, None])[None], np.ones(len(T)))


@pytest.fixture
def thirds(tmp_path):
    row, path = ["0.333333"] * 3, tmp_path / "thirds.pomdp"
    return path, typed_model(path, [row, ["1", "0", "0"], row], [["1", "0"], ["0", "1"], ["1", "0"]], row)


def test_either_reading_verifies_and_the_verdict_says_which(thirds):
    path, typed = thirds
    for candidate in (typed, paper_form(typed)):
        verdict = verify(path, candidate)
        assert (verdict.verdict, verdict.reading) == ("verified", "as typed")
        assert isinstance(verdict.as_read, FloatVerdict)
        assert verdict.bound < 1e-10 < 1e-6 < verdict.as_read.lower_bound
        assert "unadjusted" in verdict.summary
        assert "Distance to the adjusted numbers: at least" in str(verdict)
    verdict = verify(path, psr(load(path)))
    assert (verdict.verdict, verdict.reading, " adjusted" in verdict.summary) == ("verified", "as read", True)


def test_a_refutation_needs_both_readings(thirds, run):
    path, typed = thirds
    verdict = verify(path, nudged(typed, (0, 0, 0, 0), 1e-3))
    assert (verdict.verdict, verdict.reading) == ("refuted", "as read")
    assert "unadjusted" in verdict.notes[0]
    # Rounding alone is past this tolerance in the upper bound, but not in the lower one.
    typed.save("typed.npz")
    record = json.loads(run("verify", path, "typed.npz", "--tolerance", "3e-14", "--json").stdout)
    assert (record["verdict"], record["reading"]) == ("undecided", "as typed")
    assert record["as_read"]["lower_bound"] > 1e-6


def test_the_typed_start_replaces_only_the_added_1_of_the_papers_form(thirds):
    path, typed = thirds
    scales = np.array([1, 1, typed.initial[-1]])
    operators = typed.operators * scales[:, None] / scales
    ends_in_1 = FloatModel.from_arrays(typed.initial / scales, operators, typed.final * scales)
    assert verify(path, ends_in_1, tolerance=1e-9).verdict == "verified"
    paper = FloatModel.from_paper(**paper_form(typed))
    halved = replace(paper, initial=np.append(typed.initial, 0.5))
    assert verify(path, halved).verdict != "verified"


def test_the_typed_numbers_do_not_count_for_an_exact_candidate(thirds):
    path, typed = thirds
    exact = np.vectorize(lambda value: Fraction(str(round(value, 6))), otypes=[object])
    assert verify(path, tuple(map(exact, (typed.initial, typed.operators, typed.final)))).verdict == "refuted"


def test_the_testing_kit_takes_either_reading(thirds):
    path, typed = thirds

    def predict(history, action, bias=0):
        return [typed.predict([(action, each)], history) + bias for each in typed.observations]

    assert_equivalent(path, typed)
    assert_predictor(path, predict, tolerance=1e-12, exhaustive=5, horizon=3)
    with pytest.raises(AssertionError):
        assert_predictor(path, lambda *given: predict(*given, bias=1e-9), tolerance=1e-12)


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.integers(1, 4), st.sampled_from(["%.5f", "%.6f", "%g", "%r"]), st.booleans())
def test_a_model_is_verified_against_its_own_typed_numbers(tmp_path_factory, seed, size, style, is_simple):
    random, path = np.random.default_rng(seed), tmp_path_factory.mktemp("typed") / "model.pomdp"

    def rows(count, width):
        weights = random.integers(1, 4, (count, width)) if is_simple else random.random((count, width)) + 0.1
        return [[style % value for value in (row / row.sum()).tolist()] for row in weights]

    assert_equivalent(path, typed_model(path, rows(size, size), rows(size, 3), *rows(1, size)))


@pytest.mark.parametrize("name", ["4x3.95", "4x4.95", "4x5x2.95", "1d", "aloha.30"])
def test_real_files_against_their_own_numbers(data, name):
    (path,) = (data / "corpus").glob(f"{name}.POMDP*")
    system = load(path)
    verdict = verify(system, FloatModel.from_system(system.as_typed), horizon=20, tolerance=1e-9)
    assert (verdict.verdict, verdict.reading) == ("verified", "as typed")


def test_a_tolerance_counts_for_an_exact_candidate(run):
    command = ["verify", "tiger", "tiger-p", "--set", "p=0.850000001"]
    statuses = [run(*command, *more).exit_code for more in ([], ["--tolerance", 0.1], ["--tolerance", 1e-10])]
    assert statuses == [1, 0, 1]
    assert_equivalent("tiger", load("tiger-p", values={"p": "0.850000001"}), tolerance=0.1)
    with pytest.raises(AssertionError):
        assert_equivalent("tiger", load("tiger-p", values={"p": "0.850000001"}))
    with pytest.raises(InputError, match="cannot go with --rewards"):
        verify("tiger", "tiger", tolerance=0.1, rewards=True)
    with pytest.raises(InputError, match="tolerance"):
        verify("tiger", "tiger", tolerance="tight")


def test_a_horizon_counts_for_an_exact_candidate():
    pair = chain(5, ["1/2", "1/2"]), chain(5, ["3/5", "2/5"])
    assert [verify(*pair, horizon=steps).verdict for steps in (4, 5)] == ["verified", "refuted"]
    assert "up to horizon 4" in verify(*pair, horizon=4).summary


@pytest.mark.parametrize("option", [{"horizon": 3}, {"rewards": True}, {"by_position": True}])
def test_options_for_a_candidate_are_refused_elsewhere(option):
    with pytest.raises(InputError, match="with a candidate"):
        verify("tiger", core="ε", **option)


def test_no_array_is_ignored():
    model = psr(load("tiger"))
    linear = {"initial": model.initial, "operators": model.operators, "final": model.final}
    with pytest.raises(ModelError, match="two forms"):
        verify("tiger", linear | {"M_ao": 0 * model.operators})
    with pytest.raises(ModelError, match="'observation', which no model has"):
        verify("tiger", linear | {"observation": model.observations[::-1]})
    with pytest.raises(ModelError, match="core_tests has shape"):
        verify("tiger", paper_form(model) | {"core_tests": ["ε"]})


@pytest.mark.parametrize("memory", [0, 1])
def test_wrong_labels_get_a_note(memory):
    model = psr(load("cheese"), memory)
    labels = {key: getattr(model, key) for key in ("actions", "observations", "memory_of", "core_tests")}
    for right in (model, paper_form(model) | labels):
        assert len(verify("cheese", right).notes) == 1
    verdict = verify("cheese", replace(model, core_tests=model.core_tests[::-1]))
    assert verdict
    assert "does not predict its core test" in verdict.notes[-1]


def test_no_bound_above_2_is_given():
    verdict = verify(coin(0.5), ([1.0], [[[[30.0]], [[0.5]]]], [1.0]))
    assert (verdict.verdict, verdict.bound) == ("refuted", None)
    verdict = verify("network", nudged(psr(load("network")), (0, 0, 0, 0), 0.01))
    assert "e+" not in str(verdict).partition("One-step")[0]


FLUSHING = """
import ctypes, ctypes.util, sys
libm, state = ctypes.CDLL(ctypes.util.find_library("m")), (ctypes.c_uint32 * 8)()
libm.fegetenv(state)
usual = state[7]
state[7] |= int(sys.argv[1])
libm.fesetenv(state)
import numpy as np
np.ones((500, 500)) @ np.ones((500, 500))
if sys.argv[2] == "other threads":
    state[7] = usual
    libm.fesetenv(state)
import exactpsr
coin = exactpsr.System.from_arrays([[[1]]], [[["1/2", "1/2"]]])
print(exactpsr.verify(coin, ([1.0], [[[[0.5]], [[0.5]]]], [1.0])).verdict)
"""


@pytest.mark.skipif(
    (platform.machine(), platform.libc_ver()[0]) != ("x86_64", "glibc") or os.cpu_count() < 2,
    reason="sets the processor's flags through glibc",
)
@pytest.mark.parametrize(("flag", "where"), [(0x8000, "other threads"), (0x40, "all threads")])
def test_no_bound_is_claimed_when_tiny_floats_are_flushed(flag, where):
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    command = [sys.executable, "-W", "ignore", "-c", FLUSHING, str(flag), where]
    assert subprocess.check_output(command, env=environment, text=True) == "undecided\n"
