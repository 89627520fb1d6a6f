"""Parameters that are found only to so many digits print, and round to floats, as the exact ones do."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from flint import arb, ctx, fmpq

from exactpsr import LimitError, System, analyze, equations, export, load, verify
from exactpsr.algebra.sparse import exact_value
from exactpsr.builders.numbers.numerals import approximately
from exactpsr.model import leading_digits


def dense(states):
    random = np.random.default_rng(0)
    T, O = (random.dirichlet(np.full(width, 0.5), (2, states)) for width in (states, 3))
    return System.from_arrays(T, O, [1] + [0] * (states - 1))


@pytest.fixture
def both_ways(monkeypatch):
    def results(compute):
        for bits in (10**12, 0):
            monkeypatch.setattr(leading_digits, "_MIN_LONG_BITS", bits)
            yield compute()

    return results


MODELS = [dense(5), *map(load, ["tiger", "network", "paint", "cheese"])]


@pytest.mark.parametrize("system", MODELS)
@pytest.mark.parametrize("memory", [0, 1])
def test_floats_are_those_of_the_exact_parameters(system, memory, both_ways):
    exact, in_balls = both_ways(analyze(system, memory=memory).psr.to_floats)
    for part in ("initial", "operators", "final"):
        np.testing.assert_allclose(getattr(in_balls, part), getattr(exact, part), rtol=3e-16, atol=0)


@pytest.mark.parametrize("system", MODELS[:4])
@pytest.mark.parametrize("options", [{"digits": 2}, {"digits": 4, "memory": 1}, {"digits": 40}])
def test_matrices_print_as_the_exact_ones_do(system, options, both_ways):
    exact, in_balls = both_ways(lambda: str(equations(system, matrices=True, **options)))
    assert in_balls == exact


def with_plain_quotients():
    """Two models: one with an observation that tells the state, and one with an action that tells nothing."""
    T = np.random.default_rng(0).dirichlet(np.full(4, 0.5), (2, 4))
    revealing = [[0.25, 0.25, 0.5], [0.1, 0.9, 0], [0.7, 0.3, 0], [0.4, 0.6, 0]]
    telling = [[0.25, 0.25, 0.5], [0.1, 0.8, 0.1], [0.7, 0.1, 0.2], [0.3, 0.4, 0.3]]
    return [System.from_arrays(T, O) for O in ([revealing, telling], [telling, [[0.3, 0.3, 0.4]] * 4])]


@pytest.mark.parametrize("system", [*MODELS[:2], *with_plain_quotients()])
@pytest.mark.parametrize("digits", [1, 4, 20])
def test_quotients_print_as_the_exact_ones_do(system, digits, both_ways):
    exact, in_balls = both_ways(lambda: str(equations(system, digits=digits)))
    assert in_balls == exact


def test_single_equations_print_as_the_exact_ones_do(both_ways):
    exact, in_balls = both_ways(lambda: str(equations(dense(5), "0 2, 1 1 0 2 1 0", digits=3)))
    assert in_balls == exact


@pytest.mark.parametrize("bits", [0, 10**12])
def test_the_ways_on_from_a_refusal_work(bits, monkeypatch, tmp_path):
    monkeypatch.setattr(leading_digits, "_MIN_LONG_BITS", bits)
    monkeypatch.setattr("exactpsr.limits.COEFFICIENT_DIGITS", 10**5)
    monkeypatch.setattr("exactpsr.model.psr._UNGUARDED_COEFFICIENTS", 100)
    system = dense(12)
    with pytest.raises(LimitError, match=r"an \.npz file holds it"):
        export(system, tmp_path / "model.json")
    assert len(equations(system, "0 0 1 1 0 2")) == 1
    export(system, tmp_path / "model.npz")
    assert verify(system, tmp_path / "model.npz", tolerance=1e-8)


@pytest.mark.parametrize("digits", [1, 4])
@pytest.mark.parametrize("value", ["0", "1", "-0.125", "0.00025", "1234.5", "9999.5", "0.099995"])
def test_a_stand_in_rounds_like_a_number_next_to_a_tie(value, digits):
    whole, _, places = value.partition(".")
    tie = fmpq(int(whole + places), 10 ** len(places))
    with ctx.workprec(400):
        assert leading_digits._stand_in(arb(tie), 4) is None
        for near in (tie - fmpq(1, 3 * 10**25), tie + fmpq(1, 3 * 10**25)):
            stand_in = leading_digits._stand_in(arb(near), digits)
            assert approximately(stand_in, digits) == approximately(near, digits)


def memoryless(system):
    """The PSR's own record, its one memory, its core tests, and those extended by a step."""
    psr = analyze(system, memory=0).decomposition.psr
    memory = psr.find(None)
    core = psr.blocks[memory].tests
    return psr, memory, core, [(1, *test) for test in core]


@pytest.fixture
def in_balls(monkeypatch):
    monkeypatch.setattr(leading_digits, "_MIN_LONG_BITS", 0)


def test_stand_ins_are_short_and_round_as_the_weights_do(in_balls):
    psr, memory, core, tests = memoryless(dense(4))
    exact = psr.weights(memory, tests[-1:])
    assert leading_digits.weights_to_digits(psr, memory, tests[-1:], core, None) == exact
    (short,) = leading_digits.weights_to_digits(psr, memory, tests[-1:], core, 3)
    for index, weight in exact[0].items():
        assert short[index].height_bits() < 40 < weight.height_bits()
        assert approximately(short[index], 3) == approximately(weight, 3)
    (floats,) = leading_digits.weights_for_floats(psr, memory, tests[-1:])
    assert floats == {index: exact_value(int(each.p) / int(each.q)) for index, each in exact[0].items()}


def test_predictions_that_share_a_stand_in_are_given_exactly(in_balls):
    near = [Fraction(1, 7), Fraction(1, 7) + Fraction(1, 10**9)]
    O = [[[chance - Fraction(1, 10), 1 - chance + Fraction(1, 10)], [0, 1], [0, 1]] for chance in near]
    O[0][1] = O[1][2] = [Fraction(1, 10), Fraction(9, 10)]
    for system, exact_count in ((System.from_arrays([np.eye(3)] * 2, O), 3), (dense(3), 1)):
        psr, *_ = memoryless(system)
        exact, short = (leading_digits.start_to_digits(psr, digits) for digits in (None, 2))
        assert len(set(short)) == 3
        assert sum(ours == theirs for ours, theirs in zip(exact, short, strict=True)) == exact_count


@pytest.mark.parametrize("bits", [0, 10**12])
def test_core_columns_have_a_column_for_each_test(bits, monkeypatch):
    monkeypatch.setattr(leading_digits, "_MIN_LONG_BITS", bits)
    psr, memory, core, _ = memoryless(dense(3))
    expected = [[float(psr.column(memory, test)[row]) for test in core] for row in range(3)]
    np.testing.assert_allclose(leading_digits.core_columns(psr, memory), expected, rtol=1e-15)


@pytest.mark.parametrize("gap", [25, 40, 100])
def test_the_precision_rises_until_nearly_dependent_tests_give_narrow_balls(gap):
    chances = [Fraction(1, 3), Fraction(1, 3) + Fraction(1, 10**gap)]
    psr, memory, core, tests = memoryless(System.from_arrays([np.eye(2)], [[[p, 1 - p] for p in chances]]))
    balls, exact = leading_digits._weights(psr, [core[0], *tests], core, 4), psr.weights(memory, tests)
    assert all(ball.rad() < 1e-34 for ball in balls.flat)
    assert float(balls[0, -1]) == pytest.approx(float(exact[-1][0]))


def test_balls_are_only_for_long_numbers_without_parameters_or_rewards(monkeypatch):
    def uses_balls(system):
        return leading_digits.has_long_weights(*memoryless(system)[:2])

    assert not uses_balls(load("tiger"))
    monkeypatch.setattr(leading_digits, "_MIN_LONG_BITS", 0)
    assert uses_balls(load("tiger"))
    assert not uses_balls(load("tiger-p"))
    psr, memory, *_ = memoryless(load("tiger"))
    assert not leading_digits.has_long_weights(replace(psr, with_rewards=True), memory)


def test_too_many_digits_are_refused(in_balls, set_limits):
    psr, memory, core, tests = memoryless(dense(3))
    set_limits(COEFFICIENT_DIGITS=2 * 3 * 5 - 1)
    with pytest.raises(LimitError, match="30 digits"):
        leading_digits.weights_to_digits(psr, memory, tests[:2], core, 5)


def test_weights_stay_exact_with_parameters_or_in_a_memory_of_lower_rank(in_balls):
    symbolic, *_ = memoryless(load("tiger-p"))
    assert leading_digits.start_to_digits(symbolic, 2) == leading_digits.start_to_digits(symbolic, None)
    psr = analyze("cheese", memory=1).decomposition.psr
    memory = max(psr.blocks, key=lambda each: len(psr.blocks[each].tests) % psr.outcomes.rank)
    core = psr.blocks[memory].tests
    tests = [(letter,) for letter in psr.possible_letters(memory)]
    assert leading_digits.weights_for_floats(psr, memory, tests) == psr.weights(memory, tests)
    assert leading_digits.weights_to_digits(psr, memory, tests, core, 2) == psr.weights(memory, tests)
    assert leading_digits.core_columns(psr, memory).shape == (len(core), len(core))
