"""Correct candidates, however they are written, get a proof."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from float_cases import TABLE_1, chain, mixed, padded, paper_form, psr
from hypothesis import given, settings
from hypothesis import strategies as st

from exactpsr import FloatModel, System, load, verify
from exactpsr.testing import assert_equivalent, rewritings, systems


@pytest.mark.parametrize("name", TABLE_1)
@pytest.mark.parametrize("memory", [0, 1, 2])
def test_exports_are_verified_in_any_basis(name, memory, tmp_path):
    system = load(name)
    psr(system, memory).save(tmp_path / "model.npz")
    verdict = verify(system, tmp_path / "model.npz")
    assert verdict.verdict == "verified"
    assert verdict.lower_bound <= verdict.bound <= 1e-6
    assert verdict.witness is None
    assert_equivalent(system, mixed(psr(system, memory)))


@pytest.mark.parametrize("name", TABLE_1)
def test_other_forms_of_the_model(name):
    system = load(name)
    hidden, minimal = FloatModel.from_system(system), psr(system)
    for candidate in (
        hidden,
        mixed(hidden),
        paper_form(hidden),
        paper_form(minimal),
        paper_form(mixed(hidden)),
    ):
        assert_equivalent(system, candidate)


@pytest.mark.parametrize("memory", [3, 4])
def test_long_memories_fade_in_another_basis(memory):
    assert_equivalent("tiger", mixed(psr(load("tiger"), memory)))


@pytest.mark.parametrize("name", ["tiger", "paint", "shuttle"])
@pytest.mark.parametrize(("unreached", "unseen"), [(3, 0), (0, 3), (2, 2)])
def test_padding(name, unreached, unseen):
    minimal = psr(load(name))
    assert_equivalent(name, padded(minimal, unreached, unseen, scale=1e6))
    assert_equivalent(name, mixed(padded(minimal, unreached, unseen)))


@pytest.mark.parametrize("name", ["tiger", "paint"])
def test_a_pomdp_with_a_hidden_counter_that_never_shows(name):
    hidden, counter = FloatModel.from_system(load(name)), np.roll(np.eye(3), 1, axis=0)
    parts = (hidden.initial, [1, 0, 0]), (hidden.operators, counter), (hidden.final, [1, 1, 1])
    assert_equivalent(name, tuple(np.kron(*pair) for pair in parts))


def test_badly_scaled_coordinates():
    minimal = psr(load("cheese"))
    assert_equivalent("cheese", minimal.in_basis(np.diag(10.0 ** np.linspace(-20, 20, 11))))


@pytest.mark.parametrize("advance", [1, Fraction(1, 10)])
def test_long_chains_in_another_basis(advance):
    system = chain(30, ["1/2", "1/2"], advance=advance)
    assert_equivalent(system, mixed(FloatModel.from_system(system)))


def test_rank_below_the_any_start_rank():
    # The two hidden coins are equally likely for ever, which makes one fair coin.
    system = System.from_arrays(
        [[["1/2", "1/2", 0], ["1/2", "1/2", 0], [0, 0, 1]]], [[[1, 0], [0, 1], [1, 0]]], [1, 0, 0]
    )
    assert_equivalent(system, ([1.0], [[[[0.5]], [[0.5]]]], [1.0]))
    assert_equivalent(system, mixed(FloatModel.from_system(system)))


def test_too_few_dimensions_can_be_near_enough():
    tiny = Fraction(1, 10**12)
    system = System.from_arrays(
        [[[1, 0], [0, 1]]], [[[0.5, 0.5], [Fraction(1, 2) + tiny, Fraction(1, 2) - tiny]]]
    )
    assert_equivalent(system, ([1.0], [[[[0.5]], [[0.5]]]], [1.0]))


def test_float32_needs_a_wider_tolerance():
    hidden = FloatModel.from_system(load("tiger"))
    single = replace(hidden, operators=hidden.operators.astype(np.float32))
    assert verify("tiger", single, tolerance=1e-4).verdict == "verified"
    assert verify("tiger", single, tolerance=1e-7).verdict == "refuted"


def test_names_decide_the_order():
    hidden = FloatModel.from_system(load("tiger"))
    turned = replace(hidden, operators=hidden.operators[::-1], actions=hidden.actions[::-1])
    assert verify("tiger", turned).verdict == "verified"
    assert verify("tiger", turned, by_position=True).verdict == "refuted"


def test_longest_horizon():
    assert_equivalent("tiger", psr(load("tiger")), horizon=10_000)


@settings(max_examples=15)
@given(systems(), st.data())
def test_unseen_systems(system, data):
    other = data.draw(rewritings(system))
    for model, source in ((system, other), (other, system)):
        assert_equivalent(model, FloatModel.from_system(source))
        assert_equivalent(model, mixed(FloatModel.from_system(model)))
    assert_equivalent(system, mixed(psr(system, 1)))
