"""The spectrum's intervals hold the singular values of the matrix formed in full."""

import json
from itertools import product

import mpmath
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from exactpsr import InputError, LimitError, ModelError, System, analyze, load, spectrum
from exactpsr.model.predictions import prediction
from exactpsr.testing import systems


def true_values(system, length, keep=lambda history: True):
    """From every history and test, with 50 digits."""
    words = [word for size in range(length + 1) for word in product(range(len(system.alphabet)), repeat=size)]

    def entry(word):
        chance = prediction(system, word)
        return mpmath.mpf(int(chance.p)) / int(chance.q) / mpmath.sqrt(len(system.actions)) ** len(word)

    with mpmath.workdps(50):
        rows = [[entry(h + t) for t in words] for h in words if keep(system.alphabet.spell(h))]
        return sorted(mpmath.svd_r(mpmath.matrix(rows), compute_uv=False), reverse=True)


def assert_holds(result, values):
    shown = result.singular_values
    for (low, high), value in zip(shown, values + [0] * len(shown), strict=False):
        assert low <= value <= high < low + 1e-10
    assert all(value < 1e-40 for value in values[len(shown) :])


@settings(max_examples=25)
@given(systems(max_states=4, max_actions=2, max_observations=2), st.integers(0, 2))
def test_intervals_hold_the_true_values(system, length):
    assert_holds(spectrum(system, length), true_values(system, length))


@pytest.mark.parametrize("at", ["1", "float 0", "0 reset 1", "(start)", "(start) float 0"])
def test_one_memory(at):
    system = load("float-reset")
    at = at.replace("float", system.actions[0]).replace("reset", system.actions[1])

    def has_memory(history):
        return f"(start) {history}".removesuffix(" ε").endswith(at if at.startswith("(") else f" {at}")

    result = spectrum(system, 2, at=at)
    assert result.memory == at
    assert_holds(result, true_values(system, 2, has_memory))


def test_a_memory_of_several_suffixes_and_a_signed_model():
    system = load("tiger")
    values = true_values(system, 2, lambda history: history != "ε")
    assert_holds(spectrum(system, 2, at="tiger-left", memory="{tiger-left, tiger-right}"), values)
    signed = analyze("network", memory=0).psr.to_system()
    for (low, high), (other, _) in zip(
        *(spectrum(m).singular_values for m in (signed, "network")), strict=True
    ):
        assert low - 1e-10 <= other <= high


def test_rows_may_be_compressed_at_any_point(monkeypatch):
    expected = spectrum("cheese", 6).singular_values
    monkeypatch.setattr("exactpsr.compression.factors._MAX_WAITING_ENTRIES", 0)
    for (low, high), (least, most) in zip(spectrum("cheese", 6).singular_values, expected, strict=True):
        assert max(low, least) <= min(high, most)


def test_the_default_length_shows_the_whole_rank():
    size = 20
    ring = System.from_arrays(
        [[[int(new == (old + 1) % size) for new in range(size)] for old in range(size)]],
        [[[1, 0]] * (size - 1) + [[0, 1]]],
        [1] + [0] * (size - 1),
    )
    result = spectrum(ring)
    assert result.shows_whole_rank
    assert sum(low > 0 for low, _ in result.singular_values) == result.rank == size
    assert not spectrum(ring, 5).shows_whole_rank


def test_a_value_too_small_for_floats_is_still_not_zero():
    result = spectrum(load("tiger-p", values={"p": "0.5000000000001"}))
    assert (result.rank, result.singular_values[1][0]) == (2, 0)
    assert "the rank proves that none is 0" in str(result)


def test_the_command(run, tmp_path):
    record = json.loads(run("spectrum", "network", "--json", "--plot", tmp_path / "s.svg").stdout)
    assert (record["rank"], record["length"], len(record["singular_values"])) == (7, 15, 7)
    assert {"steps": 10**6, "directions": 4} in record["estimated_visible"]
    assert b"<svg" in (tmp_path / "s.svg").read_bytes()
    assert "(an estimate)" in run("spectrum", "network").stdout


def test_refusals():
    with pytest.raises(ModelError, match="needs numbers"):
        spectrum("tiger-p")
    with pytest.raises(InputError, match="longer --length"):
        spectrum("tiger", 0, at="tiger-left")
    with pytest.raises(LimitError, match="length"):
        spectrum("tiger", 10**6)
