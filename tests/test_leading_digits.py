"""Parameters that are found only to so many digits print, and round to floats, as the exact ones do."""

import numpy as np
import pytest
from flint import arb, ctx, fmpq

from exactpsr import LimitError, System, analyze, equations, export, load, verify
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
